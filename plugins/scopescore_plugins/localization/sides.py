"""The points of both sides over all frames so far, indexed as they arrive."""

from typing import NamedTuple

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, log
from scopescore_plugins.growing import Column
from scopescore_plugins.kernels.distinct import Positions
from scopescore_plugins.kernels.nearest import Index, side_by_side
from scopescore_plugins.localization.frames import FramePairing


class Part(NamedTuple):
    """Points that were indexed together. Their rows and their places both count from `start`."""

    start: int
    points: Index


class Side:
    """A few parts, the oldest first."""

    def __init__(self) -> None:
        self.count = 0
        self.parts: list[Part] = []
        self.new: Part | None = None
        """The last part, if the latest block brought it."""
        self.moves: list[tuple[int, Integers]] = []
        """How that block reordered older points: a start, and from there on the former place of each."""

    def admit(self, points: Index | None) -> None:
        self.new, self.moves, parts = None, [], self.parts
        if not points:
            return
        # Parts of like size are merged, so that there are few and each point is sorted again only rarely.
        while len(parts) > 1 and len(parts[-2].points) <= 2 * len(parts[-1].points):
            start, places = parts[-2].start, _rows(parts[-2:]).argsort()
            merged = Index(np.hstack([part.points.axes for part in parts[-2:]]).T[places])
            self.moves.append((start, start + places.take(merged.rows)))
            parts[-2:] = [Part(start, merged)]
        self.new = Part(self.count, points)
        parts.append(self.new)
        self.count += len(points)

    def forget(self) -> None:
        """Hold only the points that come from now on."""
        self.parts = []

    @property
    def first(self) -> int:
        """The first place that is held."""
        return self.parts[0].start if self.parts else self.count

    @property
    def rows(self) -> Integers:
        """The order of arrival of the point at each place that is held."""
        return _rows(self.parts)


def _rows(parts: list[Part]) -> Integers:
    return np.concatenate([np.empty(0, np.int64), *(part.start + part.points.rows for part in parts)])


class Sides:
    """For `block.accumulated(Sides, time_scale)`. With a time scale the frame is one more axis."""

    def __init__(self, time_scale: float | None) -> None:
        self.truth, self.result = Side(), Side()
        self.settled = False
        """Whether the truth came whole. An estimate's partner is then final, and `result` holds only the
        latest block's estimates."""
        self._time_scale, self._explained = time_scale, False
        self._emitters: _Emitters | None = None

    def add(self, block: Block[Points]) -> None:
        if self.settled and len(block.truth):
            raise InputError(
                "FRAMES_MISSING", "a truth without frame numbers must be given whole, at the start"
            )
        if not self.truth.count and not self.result.count and self._time_scale is None and len(block.truth):
            self.settled = block.whole_truth or block.truth.frame is None
        if self.settled:
            self.result.forget()
        truth, result = coordinates(block, self._time_scale)
        indexes = side_by_side(
            lambda: self._index_truth(block.truth, truth) if len(truth) else None,
            lambda: self._index_result(block, result) if len(result) else None,
            len(truth),
            len(result),
        )
        self.truth.admit(indexes[0])
        self.result.admit(indexes[1])
        if self._emitters and not self._explained:
            rows, positions = self._emitters.seen, len(self._emitters.rows)
            self._explained = positions < rows or len(block.truth.frames) > 1
            if self._explained:
                log.info(
                    "truth_positions_counted_once",
                    rows=rows,
                    positions=positions,
                    message="the truth has frames, so over the whole movie each distinct position counts "
                    f"once: {positions:,} in {rows:,} rows",
                )

    @property
    def truth_rows(self) -> Integers:
        """The row of the input at which each true point first appears, in order of arrival."""
        return self._emitters.rows.values if self._emitters else np.arange(self.truth.count)

    def _index_truth(self, points: Points, truth: Floats) -> Index:
        if self.settled:
            self._emitters, index = points.derived(_index_whole)
            return index
        if self._time_scale is None and not self.truth.count and points.frame is not None:
            self._emitters = _Emitters(truth.shape[1])
        return Index(self._emitters.new(truth) if self._emitters else truth)

    def _index_result(self, block: Block[Points], result: Floats) -> Index:
        if self._time_scale is None and not block.whole_truth:
            return block.result.derived(_index)
        return Index(result)


class _Emitters:
    """The distinct positions of a truth that lists an emitter once for each frame in which it shines."""

    def __init__(self, dimensions: int) -> None:
        self.rows, self.seen = Column(np.int64), 0
        self._positions = Positions(dimensions)

    def new(self, points: Floats) -> Floats:
        rows = self._positions.add(points)
        self.rows.extend(self.seen + rows)
        self.seen += len(points)
        return points if len(rows) == len(points) else points.take(rows, axis=0)


def _index(result: Points) -> Index:
    """A live frame's own scores and its session's totals share this."""
    return Index(result.coordinates)


def _index_whole(truth: Points) -> tuple[_Emitters | None, Index]:
    if truth.frame is None:
        return None, Index(truth.coordinates)
    emitters = _Emitters(truth.dimensions)
    return emitters, Index(emitters.new(truth.coordinates))


def coordinates(block: Block[Points], time_scale: float | None) -> tuple[Floats, Floats]:
    """Those of the truth and the result. With a time scale, the frame is a last column."""
    if time_scale is None:
        return block.truth.coordinates, block.result.coordinates
    only_frame = block.accumulated(FramePairing).frames[:1].sum()

    def in_time(points: Points) -> Floats:
        timed = np.empty((len(points), points.dimensions + 1))
        # A row copied as one item is quicker than its numbers copied one by one.
        row = f"V{8 * points.dimensions}"
        timed[:, :-1].view(row)[:] = np.ascontiguousarray(points.coordinates).view(row)
        np.multiply(only_frame if points.frame is None else points.frame, float(time_scale), out=timed[:, -1])
        return timed

    return in_time(block.truth), in_time(block.result)
