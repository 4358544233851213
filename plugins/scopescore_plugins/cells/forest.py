"""A side's objects joined to its track table, which must agree with them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Lineage, Masks
from scopescore.data.arrays import Integers
from scopescore.errors import InputError
from scopescore.plugin import Block
from scopescore_plugins.growing import Column
from scopescore_plugins.kernels.overlap import Side, block_objects


@dataclass(frozen=True, eq=False)
class Forest:
    """Tracks are rows by rising label, and objects are rows by frame and then label. -1 means none."""

    begin: Integers
    end: Integers
    parent: Integers
    track: Integers
    """Each object's."""
    frame: Integers
    """Each object's."""

    def __len__(self) -> int:
        return len(self.begin)

    @cached_property
    def length(self) -> Integers:
        return self.end - self.begin + 1

    @cached_property
    def children(self) -> Integers:
        return np.bincount(self.parent + 1, minlength=len(self) + 1)[1:]

    @cached_property
    def along_tracks(self) -> Integers:
        """The objects, by track and then frame."""
        order = np.empty_like(self.track)
        order[(self._starts - self.begin)[self.track] + self.frame] = np.arange(len(order))
        return order

    @cached_property
    def first(self) -> Integers:
        """Each track's first object."""
        return self.along_tracks[self._starts]

    @cached_property
    def last(self) -> Integers:
        return self.along_tracks[self._starts + self.length - 1]

    @cached_property
    def earlier(self) -> Integers:
        """For each object, where the edge that ends in it starts."""
        earlier = np.empty_like(self.track)
        earlier[self.along_tracks[1:]] = self.along_tracks[:-1]
        earlier[self.first] = looked_up(self.last, self.parent)
        return earlier

    @cached_property
    def _starts(self) -> Integers:
        starts: Integers = self.length.cumsum() - self.length
        return starts


def looked_up(values: NDArray[Any], rows: Integers, none: int = -1) -> NDArray[Any]:
    """`values[rows]`, with `none` where a row is -1."""
    return np.append(values, none).take(rows)


class Census:
    """For `block.accumulated`: every object of one side, and the latest track table that came with them."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self.lineage: Lineage | None = None
        self.label = Column(np.int64)
        self.frames: list[int] = []
        self.counts: list[int] = []

    def add(self, block: Block[Masks]) -> None:
        masks: Masks = getattr(block, self._side)
        if masks.lineage is not None:
            self.lineage = masks.lineage
        if len(masks):
            labels = block.shared(block_objects, self._side).label
            self.label.extend(labels)
            self.frames.append(int(masks.frame[0]))
            self.counts.append(len(labels))
            if masks.lineage is not None and not masks.lineage.lists(labels, self.frames[-1]):
                self.forest(whole=False)  # Refuses it now, and finds the label to name.

    def frame(self) -> Integers:
        """Each object's."""
        return np.array(self.frames, np.int64).repeat(self.counts)

    def forest(self, whole: bool) -> Forest | None:
        """None without a table. Unless the movie is `whole`, the table is cut to the frames so far."""
        if (table := self.lineage) is None:
            return None
        if not whole:
            table = table.cut(self.frames[0], self.frames[-1]) if self.frames else Lineage([])
        label, frame = self.label.values, self.frame()
        track = table.rows(label)
        begin, end = looked_up(table.begin, track, 1), looked_up(table.end, track, 0)
        for stray in np.flatnonzero((frame < begin) | (frame > end))[:1]:
            self._refuse_stray(label[stray], frame[stray])
        forest = Forest(table.begin, table.end, table.rows(table.parent), track, frame)
        for short in np.flatnonzero(np.bincount(track, minlength=len(table)) < forest.length)[:1]:
            present = frame[track == short] - table.begin[short]
            self._refuse_absent(
                table.label[short], table.begin[short] + (present == np.arange(len(present))).sum()
            )
        return forest

    def _refuse_stray(self, label: int, frame: int) -> NoReturn:
        table = self.lineage
        assert table is not None
        row = table.rows(np.array([label]))[0]
        listed = f"has it in frames {table.begin[row]} to {table.end[row]}" if row >= 0 else "lacks it"
        raise InputError(
            "INVALID_LINEAGE",
            f"the {self._side} has label {label} in frame {frame}, but its track table {listed}; "
            "mend the table or the masks",
        )

    def _refuse_absent(self, label: int, frame: int) -> NoReturn:
        listed = f"the {self._side}'s track table has label {label} in frame {frame}"
        if frame not in self.frames:
            raise InputError("FRAMES_MISSING", f"{listed}, but there is no image of that frame; add it")
        raise InputError(
            "INVALID_LINEAGE",
            f"{listed}, but the image does not; a track has no gaps, so end it there, "
            "and go on with a new label whose parent is the old one",
        )
