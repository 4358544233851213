"""The search for a swap, mirror, scale and shift that lays a result on its truth.

All candidates take their steps together, so that each step is one search for nearest points.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from scopescore.data.arrays import Floats
from scopescore_plugins.localization.mistakes.excerpt import median, spread_rows
from scopescore_plugins.localization.mistakes.fix import roundings
from scopescore_plugins.localization.mistakes.sample import Sample

_ORIENTATIONS = np.array(list(itertools.product((0, 1), (1, -1), (1, -1))), float)
"""Whether to swap, and the signs of x and y."""
_SWAP, _SIGNS, _FACTOR, _SHIFT, _RESCALES = 0, slice(1, 3), 3, slice(4, 6), 6
"""The columns of a candidate. The last says whether its factor may change."""
_AS_GIVEN = np.array([[0.0, 1, 1, 1, 0, 0, 0]])


class Placement(NamedTuple):
    swap: bool
    signs: Floats
    factor: float
    shift: Floats
    positions: Floats
    """Of the probes."""


def best_placement(sample: Sample, from_afar: bool, offset: bool) -> Placement | None:
    """The simplest of the best. Unless it is sought `from_afar`, it is only a shift.

    Without the sign of an `offset`, the search ends early if its first steps come upon nothing promising.
    """
    search = _Search(sample)
    candidates = _AS_GIVEN
    if from_afar:
        candidates = search.refined(search.starts(), 48, 5)
        misfit = search.misfit(np.concatenate([candidates, _AS_GIVEN]), 128)
        if not offset and misfit.min() > 0.72 * misfit[-1]:
            return None
        candidates = np.concatenate([_AS_GIVEN, candidates[misfit[:-1].argsort(kind="stable")[:5]]])
    candidates = search.refined(candidates, 256, 20)
    changes = (candidates[:, : _FACTOR + 1] != _AS_GIVEN[:, : _FACTOR + 1]).sum(axis=1)
    best = candidates[[(search.misfit(candidates) * 1.1**changes).argmin()]]
    best = search.rounded(search.refined(search.best_site(best), 512, 10))
    swap, x, y, factor = best[0, : _FACTOR + 1]
    return Placement(bool(swap), np.array([x, y]), factor, best[0, _SHIFT], search.moved(best)[0])


def spread(points: Floats) -> float:
    """The lateral root mean square distance from the mean, without far outliers."""
    return math.sqrt(_bulk(points).var(axis=1).sum())


def _bulk(points: Floats) -> Floats:
    """The x and the y, as two rows, of all but far outliers."""
    some = points[spread_rows(len(points), 512), :2]
    centre = median(some, 0)
    reach = 6 * median(np.abs(some - centre).sum(axis=1))
    axes = np.ascontiguousarray(points.T[:2])
    return axes.compress(np.abs(axes[0] - centre[0]) + np.abs(axes[1] - centre[1]) <= reach, axis=1)


class _Search:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._probes = sample, sample.probes[:, :2]
        self._floor = 1e-9 * np.abs(self._probes).max() + 1e-30
        self._least_factor = 0.0

    def starts(self) -> Floats:
        """Each orientation with the origins, the means and the middles aligned, and at two other scales."""
        truth, result = map(_bulk, self._sample.outlines)
        means = truth.mean(axis=1), result.mean(axis=1)
        middles = tuple((side.min(axis=1) + side.max(axis=1)) / 2 for side in (truth, result))
        origins = np.zeros(2), np.zeros(2)
        starts = [(1.0, origins), (1.0, means), (1.0, middles)]
        for sizes, anchors in (
            ([side.var(axis=1).sum() for side in (truth, result)], means),
            ([mean @ mean for mean in means], origins),
        ):
            if 1e-12 * sizes[1] < sizes[0] < 1e12 * sizes[1]:
                starts.append((math.sqrt(sizes[0] / sizes[1]), anchors))
                self._least_factor = self._least_factor or starts[-1][0] / 2
        if len(starts) > 3 and not 1 / 2 < starts[-1][0] < 2:
            starts.append((self._unit_near(starts[-1][0]), origins))
        candidates = np.zeros((len(starts), len(_ORIENTATIONS), _RESCALES + 1))
        for group, (factor, (wanted, found)) in zip(candidates, starts, strict=True):
            group[:, :_FACTOR], group[:, _FACTOR], group[:, _RESCALES] = _ORIENTATIONS, factor, factor != 1
            group[:, _SHIFT] = wanted - _moved(group, found[None])[:, 0]
        return candidates.reshape(-1, _RESCALES + 1)

    def _unit_near(self, factor: float) -> float:
        """Means tell a unit only roughly when the two sides hold different emitters."""
        candidates = _AS_GIVEN.repeat(121, axis=0)
        candidates[:, _FACTOR] = [roundings(factor)[0], *factor * np.geomspace(0.8, 1.25, 120)]
        return float(candidates[self.misfit(candidates, 48).argmin(), _FACTOR])

    def moved(self, candidates: Floats, probes: int | None = None) -> Floats:
        return _moved(candidates, self._probes[:probes])

    def misfit(self, candidates: Floats, probes: int | None = None) -> Floats:
        """The geometric mean of the distances, which false positives barely move."""
        distances = self._sample.nearest(self.moved(candidates, probes))[0]
        # A result that is far too small would otherwise fit well inside any one cluster.
        handicap = np.maximum(1, self._least_factor / candidates[:, _FACTOR])
        return np.asarray(handicap * np.exp(np.log(distances + self._floor).mean(axis=1)))

    def refined(self, candidates: Floats, probes: int, steps: int) -> Floats:
        """After adding, again and again, the median vector to the nearest true points."""
        candidates = candidates.copy()
        for _ in range(steps):
            positions = self.moved(candidates, probes)
            distances, rows = self._sample.nearest(positions)
            errors = self._sample.truth[rows, :2] - positions
            step = median(errors, 1)
            candidates[:, _SHIFT] += step
            stretch = 0.0
            if candidates[:, _RESCALES].any():
                centre = median(positions, 1)
                arms = positions - centre[:, None]
                along = ((errors - step[:, None]) * arms).sum(axis=2) / ((arms**2).sum(axis=2) + 1e-300)
                growth = np.clip(median(along), -0.05, 0.05) * candidates[:, _RESCALES]
                candidates[:, _FACTOR] *= 1 + growth
                candidates[:, _SHIFT] += growth[:, None] * (candidates[:, _SHIFT] - centre)
                stretch = np.abs(growth) * np.abs(arms).mean(axis=(1, 2))
            if (np.abs(step).sum(axis=1) + stretch <= 0.01 * median(distances)).all():
                break
        return candidates

    def best_site(self, best: Floats) -> Floats:
        """On a regular pattern the steps stop at any site, so try those that the worst probes point to."""
        for _ in range(6):
            positions = self.moved(best)[0]
            distances, rows = self._sample.nearest(positions)
            pulls = distances.argsort()[len(distances) * np.arange(24, 32) // 32]
            candidates = best.repeat(len(pulls) + 1, axis=0)
            candidates[1:, _SHIFT] += self._sample.truth[rows[pulls], :2] - positions[pulls]
            candidates[1:] = self.refined(candidates[1:], 64, 3)
            misfit = self.misfit(candidates)
            if misfit.min() > 0.9 * misfit[0]:
                break
            best = candidates[[misfit.argmin()]]
        return best

    def rounded(self, best: Floats) -> Floats:
        """With the roundest numbers that fit about as well: 130 and not 129.98, and no idle shift."""
        allowed = 1.03 * self.misfit(best)[0]

        def first_allowed(candidates: Floats) -> Floats:
            first = int(np.append(self.misfit(candidates[:-1]) <= allowed, True).argmax())
            return candidates[first : first + 1]

        if (factor := best[0, _FACTOR]) != 1:
            factors = [*roundings(factor), factor]
            candidates = best.repeat(len(factors), axis=0)
            candidates[:, _FACTOR] = factors
            candidates[:, _SHIFT] += self.moved(best).mean(axis=1) - self.moved(candidates).mean(axis=1)
            best = first_allowed(self.refined(candidates * [1, 1, 1, 1, 1, 1, 0], 512, 2))
        digits = -math.floor(math.log10(allowed / 10 / min(best[0, _FACTOR], 1)))
        candidates = best.repeat(5, axis=0)
        candidates[:-1, _SHIFT] *= [[0, 0], [0, 1], [1, 0], [1, 1]]
        # A result that must shrink is in the right unit, so its shift is round before the shrinking.
        unit = min(best[0, _FACTOR], 1)
        candidates[:, _SHIFT] = np.round(candidates[:, _SHIFT] / unit, digits) * unit
        return first_allowed(candidates)


def _moved(candidates: Floats, points: Floats) -> Floats:
    """Candidates x points x 2."""
    swapped = np.where(candidates[:, _SWAP, None, None], points[:, ::-1], points)
    scale = candidates[:, _SIGNS] * candidates[:, _FACTOR, None]
    return np.asarray(swapped * scale[:, None] + candidates[:, None, _SHIFT])
