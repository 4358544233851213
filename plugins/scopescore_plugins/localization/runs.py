"""Long movies are scored in runs of frames, which fit the cache and can share the threads."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.keys import sorted_by

ROWS_PER_RUN = 2**15


class Ordered(NamedTuple):
    """One side's points and the places of their frames, in frame order if they fill more than one run."""

    points: Floats
    places: Integers
    former_rows: Integers | None
    """None if no row has moved."""

    def original(self, rows: Integers) -> Integers:
        return rows if self.former_rows is None else self.former_rows.take(rows)

    def during(self, first: int, stop: int, frames: int) -> tuple[Floats, Integers]:
        """The points of a run among so many frames, and their places within it."""
        if stop - first == frames:
            return self.points, self.places
        rows = slice(*self.places.searchsorted([first, stop]))
        return self.points[rows], self.places[rows] - first


def in_frame_order(points: Floats, places: Integers, rows_in_all: int) -> Ordered:
    if rows_in_all <= 2 * ROWS_PER_RUN or not np.count_nonzero(places[1:] < places[:-1]):
        return Ordered(points, places, None)
    places, points, rows = sorted_by(places, [points, np.arange(len(places))])
    return Ordered(points, places, rows)


def runs(sides: list[Ordered], frames: int, rows_in_all: int) -> list[tuple[int, int]]:
    """The place of each run's first frame, and of the one after its last."""
    if rows_in_all <= 2 * ROWS_PER_RUN:
        return [(0, frames)]
    longer = max((side.places for side in sides), key=len)
    return list(pairwise(sorted({0, *longer[ROWS_PER_RUN::ROWS_PER_RUN].tolist(), frames})))
