"""The scorer of `limit`."""

import math

import numpy as np

from scopescore import work
from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Undefined, log, ratio
from scopescore_plugins.kernels.distinct import Positions
from scopescore_plugins.kernels.nearest import Index
from scopescore_plugins.localization.frames import require_shared_frame
from scopescore_plugins.localization.neighbours import empty_side
from scopescore_plugins.simulation.camera import Camera
from scopescore_plugins.simulation.chance import Purpose, generator
from scopescore_plugins.simulation.collected import Collected
from scopescore_plugins.simulation.parameters import LimitParameters
from scopescore_plugins.simulation.ugia import Ugia, report_singular, singular_reason

MOST_DRAWS = 10**9
"""Movies times activations."""

_LEVELS = {"limit_median": 0.5, "limit_low": 0.05, "limit_high": 0.95}


class Limit:
    def __init__(self, parameters: LimitParameters) -> None:
        self._parameters, self._camera = parameters, Camera(parameters)

    def add(self, block: Block[Points]) -> None:
        self._blocks = block.accumulated(Collected)

    def report(self) -> Report:
        truth, result = self._blocks.whole()
        self._check(truth)
        ugia = Ugia(self._camera, self._camera.spots(truth, "truth"))
        singular, rows = ugia.singular_frames, np.arange(len(truth))
        undefined = None
        if len(singular) and self._parameters.singular == "skip":
            report_singular(singular, "such frames are left out of both the limit and the result")
            rows, result = rows[ugia.bounded], _without(singular, truth, result)
        elif len(singular):
            advice = "set limit.singular=skip to leave such frames out of both sides"
            report_singular(singular, f"the limit is infinite, so {advice}")
            undefined = Undefined(f"{singular_reason(singular)}; {advice}")

        activations = truth.coordinates[rows]
        emitters = Index(activations[Positions(truth.dimensions).add(activations)])
        rmsmd = empty_side(len(emitters), len(result)) or _rmsmd(emitters, result.coordinates)
        undefined = undefined or empty_side(len(emitters), 1)
        columns = ["xyz".index(axis) for axis in truth.axis_names]

        def draw(movie: int) -> float:
            errors = ugia.frame_errors(generator(self._parameters.seed, Purpose.LIMIT, movie))
            return _rmsmd(emitters, activations + errors.take(rows, axis=0).take(columns, axis=1))

        movies = np.array(
            work.parallel(draw, range(0 if undefined else self._parameters.movies), "UGIA-F movies")
        )
        limits = {name: undefined or float(np.quantile(movies, level)) for name, level in _LEVELS.items()}
        values = {
            "rmsmd": rmsmd,
            **limits,
            "ratio": _quotient(rmsmd, limits["limit_median"]),
            "truth_points": len(emitters),
            "activations": len(activations),
            "result_points": len(result),
            "singular_frames": len(singular),
        }
        return Report(values, {"movies": {"rmsmd": movies}, "singular_frames": {"frame": singular}})

    def _check(self, truth: Points) -> None:
        if len(truth) * self._parameters.movies > MOST_DRAWS:
            raise InputError(
                "TOO_LARGE",
                f"limit draws at most {MOST_DRAWS:,} estimates; for {len(truth):,} activations set "
                f"limit.movies to {MOST_DRAWS // len(truth)} or fewer",
            )
        if truth.frame is None and "activations" in truth.attributes:
            raise InputError(
                "FRAMES_MISSING",
                "this truth lists emitters, but limit needs a row for each activation, with its frame, "
                "as in a simulation's truth.csv",
            )
        if truth.frame is None and len(truth) > 1:
            log.warning(
                "one_frame_assumed", message="the truth has no frames, so all its emitters shine at once"
            )


def _without(frames: Integers, truth: Points, result: Points) -> Points:
    if truth.frame is None or not len(result):
        return result.take(slice(0))
    if result.frame is None:
        raise InputError(
            "FRAMES_MISSING", "singular frames can only be skipped if the result has frame numbers"
        )
    require_shared_frame(truth, result)
    return result.take(~np.isin(result.frame, frames))


def _rmsmd(emitters: Index, estimates: Floats) -> float:
    """With one index of the emitters for all the movies."""
    found = Index(estimates)
    total = found.search(emitters).squared.sum() + emitters.search(found).squared.sum()
    return math.sqrt(total / (len(emitters) + len(found)))


def _quotient(rmsmd: float | Undefined, limit: float | Undefined) -> float | Undefined:
    if isinstance(rmsmd, Undefined):
        return rmsmd
    return limit if isinstance(limit, Undefined) else ratio(rmsmd, limit, "the limit is 0")
