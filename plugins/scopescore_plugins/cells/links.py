"""The links of one side of a comparison, and which of them the other side has too."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from scopescore.data.arrays import Flags, Floats, Integers
from scopescore_plugins.cells.cells import Cells
from scopescore_plugins.cells.forest import looked_up
from scopescore_plugins.cells.pairing import Paired
from scopescore_plugins.kernels.compiler import kernel, read_only


@dataclass(frozen=True, eq=False)
class Links:
    """For each cell, the link that ends in it."""

    exists: Flags
    correct: Flags
    counts: Integers
    """A row of all links and a row of correct links, for each frame but the first."""


@dataclass(frozen=True, eq=False)
class Tracked:
    """The cells that count. Their `frames` are the scored ones."""

    cells: Cells
    partner_track: Integers
    """-1 for a cell without a partner."""

    @classmethod
    def of(cls, side: Paired, other: Paired, frames: Integers) -> Self:
        cells, partner_track = side.cells, looked_up(other.cells.track, side.partner)
        if side.counted.all() and np.array_equal(cells.frames, frames):
            return cls(cells, partner_track)
        return cls(replace(cells.take(side.counted), frames=frames), partner_track[side.counted])

    def one_frame(self, which: slice) -> Self:
        """A copy of the first or last frame, which keeps no other alive."""
        frames = self.cells.frames[which]
        rows = (
            np.arange(*self.cells.frame.searchsorted([frames[0], frames[0] + 1])) if len(frames) else frames
        )
        return type(self)(replace(self.cells.take(rows), frames=frames), self.partner_track[rows])

    def followed_by(self, later: Self) -> Self:
        columns = [
            (side.partner_track, cells.frames, cells.frame, cells.position, cells.label, cells.track)
            for side in (self, later)
            for cells in [side.cells]
        ]
        partner_track, frames, frame, position, label, track = map(np.concatenate, zip(*columns, strict=True))
        return type(self)(Cells(frames, frame, position, label, track), partner_track)

    @cached_property
    def links(self) -> Links:
        cells, count = self.cells, len(self.cells)
        counts = np.zeros((2, max(len(cells.frames) - 1, 0)), np.int64)
        links = Links(np.zeros(count, bool), np.zeros(count, bool), counts)
        _link(np.append(cells.begins, count), cells.earlier, self.partner_track, *vars(links).values())
        return links

    def lengths(self) -> Floats:
        """For each cell, the distance from where its track was last seen."""
        lengths = np.empty(len(self.cells))
        _measure(read_only(self.cells.position), self.cells.earlier, lengths)
        return lengths


@kernel(allocates=False)
def _link(
    bounds: Integers,
    earlier: Integers,
    partner_track: Integers,
    exists: Flags,
    correct: Flags,
    counts: Integers,
) -> None:
    """A link is correct when both its ends have partners of one track, for that is a link there too."""
    for frame in range(counts.shape[1]):
        found = agreed = 0
        for end in range(np.uint64(bounds[frame + 1]), np.uint64(bounds[frame + 2])):
            start = np.uint64(max(earlier[end], 0))
            linked = earlier[end] >= bounds[frame]
            same = linked & (partner_track[end] >= 0) & (partner_track[end] == partner_track[start])
            exists[end], correct[end] = linked, same
            found += linked
            agreed += same
        counts[0, frame], counts[1, frame] = found, agreed


@kernel(allocates=False)
def _measure(position: Floats, earlier: Integers, lengths: Floats) -> None:
    for end in range(len(lengths)):
        start = np.uint64(max(earlier[end], 0))
        dx = position[end, 0] - position[start, 0]
        dy = position[end, 1] - position[start, 1]
        dz = position[end, 2] - position[start, 2] if position.shape[1] > 2 else 0.0
        lengths[end] = np.sqrt(dx * dx + dy * dy + dz * dz)
