"""Confidence intervals from leaving out one block of consecutive frames after another.

Many values are worked on at once, a row for each, since a step costs little more for all than for one.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import hypot

import numpy as np

from scopescore.comparison import persistence
from scopescore.comparison.terms import SAME
from scopescore.data.arrays import Floats

FEWEST_FRAMES = 20

_MOST_BLOCKS = 64
_FEWEST_WITH_VALUE = 10
_SLOW_WAVES, _MOST_IN_SLOW_WAVES = 2, 2 / 3
"""Beyond this share of the variation, a movie shows one change and not how often such changes come."""

_SPARSE = "too few frames have this value"
_CONSTANT = "it is the same in every block of frames, which shows nothing of its spread"
_DRIFTING = "it drifts through the movie, which leaves too few independent stretches"

Interval = tuple[float, float]


class Blocks:
    """The blocks of one or more movies, which are the same for every result.

    Each movie varies about its own level, so an interval is about these movies. If one is too short for that,
    all are put end to end as one series. There must be `FEWEST_FRAMES` in all.
    """

    def __init__(self, lengths: Sequence[int]) -> None:
        lengths = lengths if min(lengths) >= FEWEST_FRAMES else [sum(lengths)]
        counts = [length // -(-length // _MOST_BLOCKS) for length in lengths]
        self._movies = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self._sizes = np.concatenate(
            [np.diff(np.arange(count + 1) * n // count) for n, count in zip(lengths, counts, strict=True)]
        )
        self._starts = self._sizes.cumsum() - self._sizes

    def sums(self, terms: Floats) -> Floats:
        """The terms of all frames, which lie along the last axis, summed block by block."""
        return (
            terms if terms.shape[-1] == len(self._starts) else np.add.reduceat(terms, self._starts, axis=-1)
        )

    def without_each(self, sums: Floats) -> Floats:
        """The totals when one block after another is replaced by the rest of its movie."""
        totals: Floats = sums.sum(axis=-1, keepdims=True) - sums
        for movie in self._movies:
            own, sizes = sums[..., movie], self._sizes[movie]
            totals[..., movie] += (own.sum(axis=-1, keepdims=True) - own) * (sizes / (sizes.sum() - sizes))
        return totals

    def margins(
        self, within_each: Floats, without_each: Floats, confidence: float, pairs: int = 1
    ) -> list[float | str]:
        """For each row, half the width of its interval or why it has none, given its value by block."""
        sparse = np.isfinite(within_each).sum(axis=1) < _FEWEST_WITH_VALUE
        sparse |= ~np.isfinite(without_each).all(axis=1)
        without_each = np.where(sparse[:, None], 0, without_each)
        # In units of each row's largest, so that no square overflows.
        largest = np.abs(without_each).max(axis=1, initial=SAME)
        movies = [
            persistence.powers(without_each[:, movie] / largest[:, None])
            * (1 - 1 / len(self._sizes[movie])) ** 2
            for movie in self._movies
        ]
        whole = sum(power.sum(axis=1) for power in movies)
        slow = sum(power[:, :_SLOW_WAVES].sum(axis=1) for power in movies)
        constant = np.sqrt(whole) * largest <= SAME**1.25 * np.maximum(largest, 1)
        whys = np.select([sparse, constant, slow > _MOST_IN_SLOW_WAVES * whole], [1, 2, 3])
        found = np.zeros(len(whys))
        found[whys == 0] = persistence.margins([power[whys == 0] for power in movies], 1 - confidence, pairs)
        return [
            (margin, _SPARSE, _CONSTANT, _DRIFTING)[why]
            for margin, why in zip((found * largest).tolist(), whys.tolist(), strict=True)
        ]


def interval(value: float, margin: float, floor: float, ceiling: float) -> Interval:
    """Wilson's interval, in which the spread shrinks towards either bound as a count's or a share's does."""
    below, above = margin / max(value - floor, SAME * margin), margin / max(ceiling - value, SAME * margin)
    root, scale = hypot(below + above, 2), margin / 2 / (1 + below * above)
    middle = value + scale * (below - above)
    return float(max(middle - scale * root, floor)), float(min(middle + scale * root, ceiling))
