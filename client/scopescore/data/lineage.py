"""Who descends from whom."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scopescore.data.numbers import real_numbers, whole_numbers
from scopescore.data.part import Part
from scopescore.errors import InputError

COLUMNS = ("label", "begin", "end", "parent")


class Lineage(Part):
    """A track table, with a row (label, begin, end, parent) for each track, kept by rising label.

    A label is in every frame from its begin to its end. Its parent is 0, or a track that ended earlier.
    """

    def __init__(self, rows: ArrayLike) -> None:
        table = real_numbers(rows, "a lineage")
        if table.shape == (len(COLUMNS),) or not table.size:
            table = table.reshape(-1, len(COLUMNS))
        if table.ndim != 2 or table.shape[1] != len(COLUMNS):
            raise InputError(
                "INVALID_LINEAGE", f"a lineage has rows of {', '.join(COLUMNS)}, not shape {table.shape}"
            )
        columns = [whole_numbers(values, name) for name, values in zip(COLUMNS, table.T, strict=True)]
        order = columns[0].argsort(kind="stable")
        self.label, self.begin, self.end, self.parent = (values[order] for values in columns)
        if problem := self._broken_rule():
            raise InputError("INVALID_LINEAGE", f"in the track table, {problem}")

    def __len__(self) -> int:
        return len(self.label)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        return np.column_stack([self.label, self.begin, self.end, self.parent])

    def rows(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each label's row, or -1."""
        if not len(self):
            return np.full(len(labels), -1)
        rows = self.label.searchsorted(labels)
        return np.where(self.label.take(rows, mode="clip") == labels, rows, -1)

    def lists(self, labels: NDArray[np.int64], frame: int) -> bool:
        """Whether these distinct labels are exactly those of the tracks in a frame."""
        begins, ends = self._rising_bounds
        if len(labels) != begins.searchsorted(frame, "right") - ends.searchsorted(frame):
            return False
        rows = self.rows(labels)
        return bool(((rows >= 0) & (self.begin[rows] <= frame) & (frame <= self.end[rows])).all())

    def cut(self, first: int, last: int) -> Self:
        """The table of a movie that has only the frames from `first` to `last`."""
        kept = (self.end >= first) & (self.begin <= last)
        table = self.replace(
            label=self.label[kept],
            begin=np.maximum(self.begin[kept], first),
            end=np.minimum(self.end[kept], last),
        )
        return table.replace(parent=self.parent[kept] * (table.rows(self.parent[kept]) >= 0))

    def during(self, first: int, last: int) -> Self:
        """The whole table, because a track makes sense only with its relatives."""
        return self

    def renumbered(self, shift: int) -> Self:
        return self.replace(begin=self.begin + shift, end=self.end + shift)

    def sealed(self) -> Self:
        """In place, since the columns are its own and every frame's block shares the table."""
        for name in COLUMNS:
            getattr(self, name).setflags(write=False)
        return self

    @cached_property
    def _rising_bounds(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return np.sort(self.begin), np.sort(self.end)

    def _broken_rule(self) -> str | None:
        label, begin, end, parent = self.label, self.begin, self.end, self.parent
        mother = self.rows(parent)

        def track(row: int) -> str:
            return f"label {label[row]}, which begins in frame {begin[row]},"

        for row in np.flatnonzero(label < 1)[:1]:
            return f"{track(row)} is no label of an object; labels start at 1"
        for row in np.flatnonzero(label[1:] == label[:-1])[:1]:
            return (
                f"{track(row)} has a second row, from frame {begin[row + 1]}; "
                "after a gap, go on with a new label whose parent is the old one"
            )
        for row in np.flatnonzero(end < begin)[:1]:
            return f"{track(row)} ends earlier, in frame {end[row]}; a row is {', '.join(COLUMNS)}"
        for row in np.flatnonzero((parent != 0) & (mother < 0))[:1]:
            return f"{track(row)} has the parent {parent[row]}, which has no row; write 0 for no parent"
        for row in np.flatnonzero((parent != 0) & (end[mother] >= begin))[:1]:
            return (
                f"{track(row)} has the parent {parent[row]}, which lasts until frame {end[mother[row]]}; "
                "a parent must end before its children begin, so give each daughter a new label"
            )
        return None
