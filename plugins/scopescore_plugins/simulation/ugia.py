"""The errors of the unbiased Gaussian information-achieving estimators, which never read a pixel."""

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import log
from scopescore_plugins.kernels.triangular import DIAGONAL, GRAM, SOLVE, TRANSPOSED
from scopescore_plugins.simulation.camera import Camera, Spots
from scopescore_plugins.simulation.fisher import Plan

_MOST_STEPS = 300
_SHORTFALL = 1e-6
"""How far a draw of UGIA-M may be from the exact one, in standard deviations."""


class Ugia:
    """Every frame of a movie, factored once for any number of draws."""

    def __init__(self, camera: Camera, spots: Spots) -> None:
        self._camera, self._spots = camera, spots
        self._plan = plan = Plan(camera, spots)
        self._factor = plan.factor()
        singular = self._factor.singular_scenes()
        self.singular_frames = plan.scene_frames[singular]
        self.bounded: NDArray[np.bool_] = plan.in_callers_order(~singular[plan.scenes])
        """Whether each activation lies in a frame that is not singular."""

    def frame_errors(self, random: np.random.Generator) -> Floats:
        """UGIA-F: an error for each activation. Only those that are `bounded` mean anything."""
        noise = random.standard_normal(self._spots.positions.shape)
        return self._plan.in_callers_order(self._factor.apply(SOLVE, noise))

    def movie_errors(self, emitters: Integers, random: np.random.Generator) -> Floats | None:
        """UGIA-M: an error for each emitter, numbered from 0 without gaps; None if the movie is singular."""
        activations = np.bincount(emitters)
        if not len(emitters) or np.bincount(emitters, self.bounded).all():
            if activations.max(initial=1) == 1:
                return self.frame_errors(random)[np.argsort(emitters)]
            if (errors := self._least_squares(emitters[self._plan.order], random)) is not None:
                return errors
        try:
            plan = Plan(self._camera, self._spots, emitters)
            factor = plan.factor()
        except InputError as error:
            raise InputError(error.reason, f"set ugia_m to false, because for it {error.message}") from None
        if factor.singular_scenes().any():
            return None
        noise = random.standard_normal((len(activations), plan.dimensions))
        return plan.in_callers_order(factor.apply(SOLVE, noise))

    def _least_squares(self, emitters: Integers, random: np.random.Generator) -> Floats | None:
        """The errors e that best fit R e = noise in all frames at once, whose covariance is the movie's F^-1.

        Emitters blink apart, so a movie is mostly far better conditioned than its frames, and conjugate
        gradients need few steps where a factor of the movie would be dense. None if they need many.
        """
        factor, shape = self._factor, self._spots.positions.shape
        unknowns = (emitters[:, None] * shape[1] + np.arange(shape[1])).ravel()

        def summed(operation: int, vector: Floats) -> Floats:
            return np.asarray(np.bincount(unknowns, factor.apply(operation, vector).ravel()), np.float64)

        noise = random.standard_normal(shape)
        # The movie's variance is at most that of any one frame, so the trace of F^-1 is below about this.
        variances = np.where(self.bounded[self._plan.order], factor.probed_variances, np.inf)
        least = np.full(emitters.max() + 1, np.inf)
        np.minimum.at(least, emitters, variances)
        trace = float((least * np.bincount(emitters)).sum())

        scale, residual = 1 / summed(DIAGONAL, noise), summed(TRANSPOSED, noise)
        errors, direction, last = np.zeros_like(residual), np.zeros_like(residual), 1.0
        for step in range(_MOST_STEPS):
            if np.square(residual).sum() * trace < _SHORTFALL**2:
                return errors.reshape(-1, shape[1])
            work.progress("UGIA-M", step)
            size = (residual * scale * residual).sum()
            direction, last = scale * residual + size / last * direction, size
            pull = summed(GRAM, direction.take(unknowns))
            length = size / (direction * pull).sum()
            errors += length * direction
            residual -= length * pull
        return None


def report_singular(frames: Integers, consequence: str) -> None:
    if len(frames):
        log.warning(
            "singular_frames",
            count=len(frames),
            frames=frames[:100],
            message=f"{singular_reason(frames)}; {consequence}",
        )


def singular_reason(frames: Integers) -> str:
    listed = ", ".join(map(str, frames[:5].tolist())) + (
        f" and {len(frames) - 5} more" if len(frames) > 5 else ""
    )
    subject = f"frame {listed} is" if len(frames) == 1 else f"frames {listed} are"
    return f"{subject} singular (emitters coincide, crowd too closely or lie far outside the frame)"
