"""Running statistics of tracks. A frame costs what its cells cost, however many tracks went before."""

import numpy as np

from scopescore.data import Lineage
from scopescore.data.arrays import Integers
from scopescore.plugin import Undefined
from scopescore_plugins.cells.cells import Cells
from scopescore_plugins.kernels.keys import numbered

_FIRST, _LAST, _LENGTH, _CHILDREN = range(4)
"""What is kept of a track. Its first and last frame are counted among the frames seen, from 0."""


class Tracks:
    def __init__(self) -> None:
        self._row_of: dict[int, int] = {}
        self._tracks = np.zeros((0, 4), np.int64)
        self._by_length = np.zeros(2, np.int64)
        self._frames = self._with_gaps = self._appear = self._parents = self._divisions = 0
        self._in_last_frame = np.empty(0, np.int64)
        self._knows_parents = False
        self._lineage: Lineage | None = None
        self._parent_of: dict[int, int] = {}

    def add(self, cells: Cells, lineage: Lineage | None) -> None:
        self._knows_parents |= lineage is not None or "parent" in cells.attributes
        if not len(cells.frames):
            return
        cells = cells.take(cells.track >= 0)
        time = self._frames + np.arange(len(cells.frames)).repeat(cells.counts(cells.frames))
        self._frames += len(cells.frames)
        ids, codes = numbered(cells.track)
        first, last = np.full(len(ids), len(cells)), np.zeros(len(ids), np.int64)
        np.minimum.at(first, codes, np.arange(len(cells)))
        np.maximum.at(last, codes, time)

        rows = self._rows(ids)
        new = self._tracks[rows, _LENGTH] == 0
        self._count(rows[~new], -1)
        self._tracks[rows[new], _FIRST] = time[first[new]]
        self._tracks[rows, _LAST] = last
        self._tracks[rows, _LENGTH] += np.bincount(codes)
        self._count(rows, 1)
        self._in_last_frame = rows[last == self._frames - 1]

        if lineage is not None:
            parents = self._listed_parents(ids[new], lineage)
        else:
            parents = cells.attributes.get("parent", np.full(len(cells), -1))[first[new]]
        self._begin(rows[new], parents, listed=lineage is not None)

    def values(self) -> dict[str, float | Undefined]:
        count, lengths = len(self._row_of), np.flatnonzero(self._by_length)
        summary: list[float | Undefined] = [Undefined("there are no tracks")] * 4
        if count:
            tracks = self._by_length[lengths]
            middle = lengths[tracks.cumsum().searchsorted([(count + 1) // 2, count // 2 + 1])]
            summary = [int(lengths[0]), middle.mean(), int(tracks @ lengths) / count, int(lengths[-1])]
        lasting = int((self._tracks[self._in_last_frame, _CHILDREN] == 0).sum())
        return dict(
            zip(("length_min", "length_median", "length_mean", "length_max"), summary, strict=True)
        ) | {
            "tracks": count,
            "single_frame": int(self._by_length[1]),
            "with_gaps": self._with_gaps,
            "appear": self._appear,
            "vanish": count - self._parents - lasting,
            "divisions": self._divisions if self._knows_parents else Undefined("the tracks name no parents"),
        }

    def _rows(self, ids: Integers) -> Integers:
        """Each track's row, after making room for new tracks and for greater lengths."""
        rows = [self._row_of.setdefault(track, len(self._row_of)) for track in ids.tolist()]
        if len(self._row_of) > len(self._tracks):
            self._tracks = np.pad(self._tracks, ((0, len(self._row_of)), (0, 0)))
        if self._frames >= len(self._by_length):
            self._by_length = np.pad(self._by_length, (0, self._frames))
        return np.array(rows, np.int64)

    def _count(self, rows: Integers, sign: int) -> None:
        """Add tracks to the totals, or take them out before they change."""
        first, last, length, _ = self._tracks[rows].T
        np.add.at(self._by_length, length, sign)
        self._with_gaps += sign * int((length <= last - first).sum())

    def _listed_parents(self, ids: Integers, lineage: Lineage) -> Integers:
        if lineage is not self._lineage:
            self._lineage = lineage
            self._parent_of = dict(zip(lineage.label.tolist(), lineage.parent.tolist(), strict=True))
        return np.array([self._parent_of.get(track, 0) for track in ids.tolist()], np.int64)

    def _begin(self, rows: Integers, parents: Integers, listed: bool) -> None:
        """Take in new tracks. A parent is a track that began earlier, or one that a lineage lists."""
        begins = self._tracks[rows, _FIRST]
        parent_rows = np.array([self._row_of.get(track, -1) for track in parents.tolist()], np.int64)
        born = (parent_rows >= 0) & (self._tracks[parent_rows, _FIRST] < begins)
        self._appear += int(((begins > 0) & ~(parents > 0 if listed else born)).sum())
        mothers, children = np.unique(parent_rows[born], return_counts=True)
        before = self._tracks[mothers, _CHILDREN]
        self._tracks[mothers, _CHILDREN] += children
        self._parents += int((before == 0).sum())
        self._divisions += int(((before < 2) & (before + children >= 2)).sum())
