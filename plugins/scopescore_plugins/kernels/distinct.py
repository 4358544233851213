"""Telling new positions from repeated ones."""

import numpy as np
from numpy.typing import NDArray

from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel, read_only


class Positions:
    """A growing set of exact positions, in a hash table."""

    def __init__(self, dimensions: int) -> None:
        self._points, self._count = np.empty((0, dimensions)), 0
        self._slots = np.zeros(1, np.uint32)

    def add(self, points: NDArray[np.float64], places: NDArray[np.int64] | None = None) -> NDArray[np.int64]:
        """Take in N x d points, and return the rising rows of those that were not seen before.

        `places` gets the place of each point's position among all, in the order in which they came.
        """
        if self._count + len(points) > len(self._points):
            known, room = self._points[: self._count], 2 * self._count + len(points)
            self._points, self._count = np.empty((room, known.shape[1])), 0
            self._slots = np.zeros(1 << (2 * room).bit_length(), np.uint32)
            self.add(known)
        rows = np.empty(len(points), np.int64)
        places = rows[:0] if places is None else places
        new = _insert(read_only(points, np.float64), self._slots, self._points, self._count, rows, places)
        self._count += new
        return rows[:new]


def distinct_positions(points: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first row at each distinct position, and for every row the place of its position among those."""
    places = np.empty(len(points), np.int64)
    return Positions(points.shape[1]).add(points, places), places


@kernel(allocates=False)
def _insert(
    points: NDArray[np.float64],
    slots: NDArray[np.uint32],
    known: NDArray[np.float64],
    count: int,
    rows: NDArray[np.int64],
    places: NDArray[np.int64],
) -> int:
    """A slot is 0 when free. Its low bits hold a row of `known` plus one, and the others part of its hash."""
    dims, mask, new = points.shape[1], len(slots) - 1, 0
    # `rows` first holds the hashes, so that slots can be fetched ahead of their turn.
    for row in range(len(points)):
        mixed = np.uint64(0)
        for axis in range(dims):
            # Adding zero turns -0.0 into 0.0.
            mixed ^= np.float64(points[row, axis] + 0.0).view(np.uint64)
            mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
        rows[row] = mixed >> np.uint64(32)
    for row in range(len(points)):
        lanes.prefetch(slots, rows[min(row + 32, len(rows) - 1)] & mask)
        slot, tag = rows[row] & mask, rows[row] & ~mask
        while slots[slot] and not (
            slots[slot] & ~mask == tag and _same(known, (slots[slot] & mask) - 1, points, row)
        ):
            slot = (slot + 1) & mask
        if not slots[slot]:
            for axis in range(dims):
                known[count + new, axis] = points[row, axis]
            rows[new] = row
            new += 1
            slots[slot] = tag | count + new
        if len(places):
            places[row] = (slots[slot] & mask) - 1
    return new


@kernel(inner=True)
def _same(first: NDArray[np.float64], row: int, second: NDArray[np.float64], other: int) -> bool:
    same = True
    for axis in range(first.shape[1]):
        same &= first[row, axis] == second[other, axis]
    return same
