"""All pairs of points that share a frame and lie within a distance.

Each frame's result points are sorted into a grid, in which a point's partners lie within two short strips
(four in 3-D), and a strip is tested in vector lanes. The grid wraps around, so its size follows the number
of points and not how far they spread. Time and memory follow the points and the pairs.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore.data.ordering import stable_order
from scopescore.errors import InputError
from scopescore_plugins.kernels import grid
from scopescore_plugins.kernels.compiler import read_only

Outcome = TypeVar("Outcome")

MOST_PAIRS = 2**25
PAIRS_PER_POINT = 4
"""A call may find MOST_PAIRS, or this many for each point if that is more."""
_MOST_POINTS = 2**30
_TESTS_PER_PAIR = 256
_POINTS_PER_TASK = 2**16
_MARGIN = 1.0013
"""Cells are a little too wide, so that rounding hides no pair and no round lattice folds onto one cell."""
_NARROWEST_CELL = 1e-6


class Pairs(NamedTuple):
    """Rows of both sides and their squared distance, by rising frame and then truth row."""

    truth: Integers
    result: Integers
    squared: Floats


def by_runs(
    task: Callable[[Pairs], Outcome],
    truth: Floats,
    result: Floats,
    radius: float,
    truth_frame: Integers | None,
    result_frame: Integers | None,
    *,
    axial: float | None = None,
    strict: bool = False,
) -> list[Outcome]:
    """`task` applied to the pairs of each run of frames, on threads, while they are in the cache.

    A pair is at most `radius` apart or, if `strict`, less than that.

    Args:
        truth: N x d coordinates with d up to 3, in any order of frames.
        result: M x d.
        truth_frame: each row's frame. Give it for both sides, or for neither if all is one frame.
        axial: makes the region a cylinder in 3-D: `radius` applies to the first two axes and this to the
            third. The squared distance is still over all three.
    """
    search = _Search(truth, result, truth_frame, result_frame, radius, axial, strict)

    def run(frames: slice) -> Outcome:
        hits, count = search.hits(frames)
        columns = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
        grid.expand(search.points[0], search.points[1], search.in_grid, hits, *columns)
        return task(Pairs(*columns))

    return work.parallel(run, search.tasks, "pairing" if len(search.tasks) > 1 else "")


def neighbour_counts(points: Floats, frame: Integers | None, radius: float, most: int) -> Integers:
    """For each point, how many others of its frame are at most `radius` away, counted up to `most`."""
    search = _Search(points, points, frame, frame, radius, None, False)
    # Asking in the grid's own order keeps the strips in the cache.
    search.orders = search.in_grid, *search.orders[1:]
    search.counts = np.zeros(len(points), np.int64)
    work.parallel(lambda task: search.run(task, 0, most + 1), search.tasks)
    search.counts -= 1
    return search.counts


class _Search:
    def __init__(
        self,
        truth: Floats,
        result: Floats,
        truth_frame: Integers | None,
        result_frame: Integers | None,
        radius: float,
        axial: float | None,
        strict: bool,
    ) -> None:
        if not truth.shape[1] == result.shape[1] <= 3:
            raise InputError(
                "DIMENSION_MISMATCH", "points pair only if both sides have the same one to three axes"
            )
        if max(len(truth), len(result)) > _MOST_POINTS:
            raise InputError("TOO_LARGE", f"pairing takes at most {_MOST_POINTS:,} points; split the input")
        truth_order, frames, truth_edges = _by_frame(truth_frame, len(truth))
        result_order, result_frames, result_edges = _by_frame(result_frame, len(result))
        # For each frame, where its rows begin and end in `truth_order` and in `result_order`.
        self.spans = np.empty((len(frames), 4), np.int64)
        self.spans[:, 0], self.spans[:, 1] = truth_edges[:-1], truth_edges[1:]
        self.spans[:, 2] = result_edges.take(result_frames.searchsorted(frames))
        self.spans[:, 3] = result_edges.take(result_frames.searchsorted(frames, "right"))
        task = (self.spans[:, 0] + self.spans[:, 2]) // _POINTS_PER_TASK
        cuts = (task[1:] != task[:-1]).nonzero()[0] + 1
        self.tasks = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(frames)])]
        self.points = read_only(truth, np.float64), read_only(result, np.float64)
        self.in_grid = np.empty(len(result), np.uint32)
        self.orders = truth_order, result_order, self.in_grid
        self.radius = radius
        depth = axial if axial is not None and truth.shape[1] == 3 else None
        widths = np.array([radius, 2 * radius, 2 * (radius if depth is None else depth)])
        crowded = np.count_nonzero(result_edges[1:] - result_edges[:-1] > grid.FEW)
        self.region = (
            1 / np.maximum(widths * _MARGIN, _NARROWEST_CELL) if crowded else None,
            squared_bound(radius, strict),
            -1.0 if depth is None else float(depth) if strict else math.nextafter(depth, math.inf),
        )
        self.counts = np.empty(0, np.int64)
        self.limit = max(MOST_PAIRS, PAIRS_PER_POINT * (len(truth) + len(result)))
        self.found: list[int] = []

    def hits(self, task: slice) -> tuple[Integers, int]:
        """The task's hits, and how many pairs they hold."""
        spans = self.spans[task]
        room = 2 * int((spans[:, 1] - spans[:, 0]).sum()) + 1
        hits, count, pairs = self.run(task, room, self.limit + 1)
        self.found.append(pairs)
        if sum(self.found) > self.limit:
            raise self._refusal()
        if count > room:
            hits, count, pairs = self.run(task, count, self.limit + 1)
        return hits[:count], pairs

    def run(self, task: slice, room: int, enough: int) -> tuple[Integers, int, int]:
        hits, tests = np.empty((room + 1, 2), np.int64), _TESTS_PER_PAIR * self.limit
        limits = enough, self.limit if room else tests, tests
        spans = self.spans[task]
        question: tuple[Any, ...] = (*self.points, *self.orders, spans, *self.region, *limits)
        room_to_answer: tuple[Any, ...] = (self.counts, hits, *grid.scratch(spans))
        count, pairs = grid.search(*question, *room_to_answer)
        if count < 0:
            raise self._refusal()
        return hits, count, pairs

    def _refusal(self) -> InputError:
        return InputError(
            "TOO_LARGE",
            f"too many points lie within {self.radius:g} of each other (the limit is {self.limit:,} "
            "pairs); lower that distance, and check the unit and the frame numbers",
        )


def squared_bound(radius: float, strict: bool) -> float:
    """The least square whose rounded root is too far, so that no root need be taken."""
    too_far = float(radius) if strict else math.nextafter(radius, math.inf)
    bound = too_far * too_far
    while bound > 0 and math.sqrt(math.nextafter(bound, 0)) >= too_far:
        bound = math.nextafter(bound, 0)
    while math.sqrt(bound) < too_far:
        bound = math.nextafter(bound, math.inf)
    return bound


def _by_frame(frame: Integers | None, count: int) -> tuple[grid.Order, Integers, Integers]:
    """The rows in order of frame, the distinct frames, and where among those rows each begins and ends."""
    order = np.arange(count, dtype=np.uint32)
    if frame is None or not count:
        return order, np.zeros(min(count, 1), np.int64), np.array([0, count] if count else [0])
    if np.count_nonzero(frame[1:] < frame[:-1]):
        rows = stable_order(frame)
        order, frame = rows.astype(np.uint32), frame.take(rows)
    edges = np.concatenate([[0], (frame[1:] != frame[:-1]).nonzero()[0] + 1, [count]])
    return order, frame.take(edges[:-1]), edges
