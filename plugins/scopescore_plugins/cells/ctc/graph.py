"""The matches between two movies, and the edits that turn the result's graph into the truth's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scopescore.data.arrays import Integers
from scopescore_plugins.cells.forest import Forest, looked_up


@dataclass(frozen=True, eq=False)
class Matches:
    cover: Integers
    """For each true object, the result object that holds more than half of it, or -1."""
    load: Integers
    """For each result object, how many true objects it covers."""

    @classmethod
    def of(cls, cover: Integers, results: int) -> Self:
        return cls(cover, np.bincount(cover + 1, minlength=results + 1)[1:])

    @cached_property
    def result_of(self) -> Integers:
        """For each true object, the cover that it has to itself, or -1."""
        return np.where(looked_up(self.load, self.cover) == 1, self.cover, -1)

    @cached_property
    def truth_of(self) -> Integers:
        """The inverse of `result_of`."""
        inverse = np.full(len(self.load) + 1, -1)
        inverse[self.result_of] = np.arange(len(self.cover))
        return inverse[:-1]

    @cached_property
    def first_covered(self) -> Integers:
        """For each result object, the first true object that it covers, or -1."""
        first = np.full(len(self.load) + 1, len(self.cover))
        np.minimum.at(first, self.cover, np.arange(len(self.cover)))
        return np.where(self.load > 0, first[:-1], -1)


def object_errors(matches: Matches) -> dict[str, Integers]:
    """The objects at fault: the result's for `fp`, otherwise the truth's."""
    merged = np.flatnonzero(matches.cover != matches.result_of)
    return {
        "ns": merged[matches.first_covered[matches.cover[merged]] != merged],
        "fn": np.flatnonzero(matches.cover < 0),
        "fp": np.flatnonzero(matches.load == 0),
    }


def edge_errors(truth: Forest, result: Forest, matches: Matches) -> dict[str, Integers]:
    """The objects in which the edges at fault end: the result's for `ed`, otherwise the truth's."""
    ends, start, end = _carried_over(truth, matches.result_of)
    kept = (start >= 0) & (end >= 0) & (looked_up(result.earlier, end) == start)
    is_parent_edge = truth.track[ends[kept]] != truth.track[truth.earlier[ends[kept]]]
    changed = is_parent_edge != (result.track[end[kept]] != result.track[start[kept]])
    own_ends, start, end = _carried_over(result, matches.truth_of)
    return {
        "ed": own_ends[(start >= 0) & (end >= 0) & (looked_up(truth.earlier, end) != start)],
        "ea": ends[~kept],
        "ec": ends[kept][changed],
    }


def _carried_over(side: Forest, partner: Integers) -> tuple[Integers, Integers, Integers]:
    """The object in which each edge ends, and the partners of the edge's start and end."""
    ends = np.flatnonzero(side.earlier >= 0)
    return ends, partner[side.earlier[ends]], partner[ends]
