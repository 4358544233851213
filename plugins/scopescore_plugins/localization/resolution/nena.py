"""The scorer of `nena`."""

import math

import numpy as np
from scipy.optimize import least_squares

from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore.plugin import Block, Report, Undefined, log
from scopescore_plugins.field import UnitCheck
from scopescore_plugins.kernels.pairs import Pairs, by_runs
from scopescore_plugins.localization.axes import in_xyz
from scopescore_plugins.localization.frames import is_merged
from scopescore_plugins.localization.resolution.declarations import NenaParameters
from scopescore_plugins.localization.resolution.fiducials import doubt_fiducials

BINS = 1000
LEAST_DISTANCES = 100

_CENTRES = (np.arange(BINS) + 0.5) / BINS
"""The fit measures lengths in radii, and scales the histogram to an area of 1."""
_MEDIAN_PER_SIGMA = 1.665
_NARROWEST = 0.1 / BINS


class Nena:
    def __init__(self, parameters: NenaParameters) -> None:
        self._radius = parameters.radius
        self._counts = np.zeros(BINS, np.int64)
        self._latest = np.empty((0, 2)), np.empty(0, np.int64)
        self._merged = False

    def add(self, block: Block[Points]) -> None:
        frame = block.result.frame
        if frame is None or not len(frame):
            return
        self._merged |= is_merged(block.result)
        block.accumulated(UnitCheck)
        block.shared(doubt_fiducials)
        points = in_xyz(block.result, block.truth)[:, :2]
        earlier = np.concatenate([self._latest[0], points])
        earlier_frame = np.concatenate([self._latest[1], frame])
        runs = by_runs(self._histogram, earlier, points, self._radius, earlier_frame + 1, frame, strict=True)
        self._counts += sum(runs)
        last = frame == frame.max()
        self._latest = points[last], frame[last]

    def _histogram(self, near: Pairs) -> Integers:
        bins = (np.sqrt(near.squared) * (BINS / self._radius)).astype(np.int64)
        return np.bincount(np.minimum(bins, BINS - 1), minlength=BINS)

    def report(self) -> Report:
        counts, total = self._counts.copy(), int(self._counts.sum())
        sigma: float | Undefined | None = self._obstacle(total)
        fitted = np.full(BINS, np.nan)
        if sigma is None:
            fit = _fit(counts)
            sigma, fitted = self._judged(fit), _model(fit)[0] * total / BINS
        table = {"distance": _CENTRES * self._radius, "count": counts, "fit": fitted}
        return Report({"sigma": sigma, "distances": total}, {"histogram": table})

    def _judged(self, fit: Floats) -> float | Undefined:
        share, width = fit[0] + fit[1], float(fit[3])
        # With no surplus, a small peak was widened only to allow a larger bump, which bends the background.
        inflated = share < 1 / 4 and fit[0] < share / 1000
        if width > 1 / 2 or inflated or _is_swapped(fit):
            return Undefined(
                "no peak stands out of the background: frames are too crowded, or nena.radius is too small"
            )
        if width > 1 / 4:
            log.warning(
                "nena_radius_small",
                message=f"the radius cuts off the peak that a sigma of {width * self._radius:.3g} makes; "
                f"use --set nena.radius={10 * width * self._radius:.0f}",
            )
        elif share < 1 / 4:
            log.warning(
                "nena_crowded",
                message=f"only {share:.0%} of the distances are in the peak, so sigma depends on the fit of "
                "the background and may be too high; use sparser frames",
            )
        return width * self._radius

    def _obstacle(self, total: int) -> Undefined | None:
        if self._merged:
            return Undefined("detections in consecutive frames were merged; export them unmerged")
        if total < LEAST_DISTANCES:
            return Undefined(f"it takes {LEAST_DISTANCES} distances below the radius, and there are {total}")
        # Chance alone exceeds this bound, that of the Kolmogorov-Smirnov test, in 1 of 3,000 histograms.
        if (peak := _excess(self._counts).max()) < 2 * math.sqrt(total):
            return Undefined(
                "short distances are no more common than by chance: blinks do not span frames, "
                "or nena.radius is too small"
            )
        # The density rises from 0. Rounding to 0.4 sigma piles this much there, and misleads the fit.
        if self._counts[:3].sum() - self._counts[3:6].sum() > max(peak / 75, 3):
            return Undefined(
                "too many distances lie in the first three bins: positions are coarsely rounded or repeat "
                "from frame to frame, or nena.radius is far too large"
            )
        return None


def _excess(counts: Integers) -> Floats:
    """How many more distances lie below each bin's end than would among unrelated points."""
    return np.asarray(counts.cumsum() - counts.sum() * (np.arange(1, BINS + 1) / BINS) ** 2)


def _fit(counts: Integers) -> Floats:
    """The parameters of `_model`."""
    running = counts.cumsum()
    density = counts * (BINS / running[-1])

    def solve(share: float, width: float) -> tuple[bool, float, Floats]:
        found = least_squares(
            lambda guess: _model(guess)[0] - density,
            [0.8 * share, 0.1 * share, 2 * (1 - share), width, 2 * width, width],
            lambda guess: _model(guess)[1],
            ([0, 0, 0, _NARROWEST, 0, _NARROWEST], np.inf),
            x_scale=[1, 1, 1, width, width, width],
            ftol=1e-6,
            max_nfev=200,
        )
        return _is_swapped(found.x), found.cost, found.x

    def width_at(quantile: float) -> float:
        return float(_CENTRES[running.searchsorted(quantile * running[-1])] / _MEDIAN_PER_SIGMA)

    solutions = [solve(1, width_at(1 / 2))]
    # Among many unrelated neighbours the median lies far from the peak, so a second start discounts them.
    if (share := float(_excess(counts).max() / running[-1])) < 1 / 2:
        solutions.append(solve(share, width_at(share / 2)))
    return min(solutions, key=lambda solution: solution[:2])[2]


def _is_swapped(fit: Floats) -> bool:
    """Whether the neighbours' bump has taken the real peak, and the peak's term bends the background."""
    _, _, _, sigma, centre, width = fit
    return bool(sigma > 1 / 4 and centre + width < sigma)


def _model(guess: Floats) -> tuple[Floats, Floats]:
    """The density and its derivatives. The peak's area is `surplus + bump`, so it is never the smaller."""
    surplus, bump, slope, sigma, centre, width = guess
    squared, off = (_CENTRES / sigma) ** 2, (_CENTRES - centre) / width
    peak = _CENTRES / (2 * sigma**2) * np.exp(-squared / 4)
    normal = np.exp(-(off**2) / 2) / (math.sqrt(2 * math.pi) * width)
    own, near = (surplus + bump) * peak, bump * normal
    by_shape = own * (squared / 2 - 2) / sigma, near * off / width, near * (off**2 - 1) / width
    return own + near + slope * _CENTRES, np.column_stack([peak, peak + normal, _CENTRES, *by_shape])
