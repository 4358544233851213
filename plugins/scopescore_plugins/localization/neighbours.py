"""Each point's nearest partner over all frames so far, kept up to date as frames arrive."""

from typing import Literal

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats
from scopescore.plugin import Block, Undefined
from scopescore_plugins.growing import Column
from scopescore_plugins.kernels.nearest import Found, Index
from scopescore_plugins.localization.sides import Part, Side, Sides


class Partners:
    """One way of the search, for `block.accumulated(Partners, time_scale, side)`.

    Each way runs only if a metric asks for it, and once however many do.
    """

    def __init__(self, time_scale: float | None, side: Literal["truth", "result"]) -> None:
        self._time_scale, self._of_truth = time_scale, side == "truth"
        self._first = 0
        self._place, self._squared = Column(np.int64), Column(np.float64)
        self._reaches: dict[Part, Floats] = {}

    @property
    def found(self) -> Found:
        """For the places that the side holds. Later blocks change these arrays."""
        return Found(self._place.values, self._squared.values)

    def add(self, block: Block[Points]) -> None:
        sides = block.accumulated(Sides, self._time_scale)
        own, other = (sides.truth, sides.result) if self._of_truth else (sides.result, sides.truth)
        if own.first != self._first:
            self._first, self._place, self._squared = own.first, Column(np.int64), Column(np.float64)
        self._follow_moves(own, other)
        if other.new and (known := own.parts[: -1 if own.new else None]):
            reaches = self._reaches
            self._reaches = {
                part: reaches[part] if part in reaches else part.points.new_reach() for part in known
            }
            for part, reach in self._reaches.items():
                span = slice(part.start - own.first, part.start - own.first + len(part.points))
                held = Found(self._place.values[span], self._squared.values[span])
                other.new.points.improve(part.points, held, other.new.start, reach)
        if own.new:
            if sides.settled and not self._of_truth and not block.whole_truth:
                found = block.result.derived(_final_partners, other.parts[0].points, own.new.points)
            else:
                found = _search(other, own.new.points)
            self._place.extend(found.place)
            self._squared.extend(found.squared)

    def _follow_moves(self, own: Side, other: Side) -> None:
        place, squared = self.found
        for start, former in own.moves:
            span = slice(start, start + len(former))
            place[span], squared[span] = place.take(former), squared.take(former)
        for start, former in other.moves:
            now, moved = np.empty_like(former), np.flatnonzero(place >= start)
            now[former - start] = np.arange(start, start + len(former))
            place[moved] = now.take(place.take(moved) - start)


def _final_partners(result: Points, truth: Index, queries: Index) -> Found:
    """A live frame's own scores and its session's totals share these."""
    return truth.search(queries)


def _search(side: Side, queries: Index) -> Found:
    if not side.parts:
        return Found(np.full(len(queries), -1), np.full(len(queries), np.inf))
    oldest, *later = side.parts
    found = oldest.points.search(queries)
    if oldest.start:
        np.add(found.place, oldest.start, out=found.place)
    for part in later:
        part.points.improve(queries, found, part.start)
    return found


def empty_side(truth_points: int, result_points: int) -> Undefined | None:
    """Why these counts leave nothing to score, if they do."""
    if truth_points and result_points:
        return None
    if truth_points or result_points:
        return Undefined(f"the {'result' if truth_points else 'truth'} has no points")
    return Undefined("neither the truth nor the result has any points")
