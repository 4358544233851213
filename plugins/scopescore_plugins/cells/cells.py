"""One side's cells as a table, whether they came as positions or as masks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Input, Masks, Points
from scopescore.data.arrays import Flags, Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block
from scopescore_plugins.cells.label_check import LabelCheck
from scopescore_plugins.kernels.keys import earlier_rows, sorted_by
from scopescore_plugins.kernels.overlap import Objects, Side, block_objects, find_overlap, frame_objects

SIDES: tuple[Side, Side] = ("truth", "result")


@dataclass(frozen=True, eq=False)
class Cells:
    """A row for each cell, in order of frame. Within a frame, rows keep their order and labels rise."""

    frames: Integers
    """The frames that were looked at, empty ones included."""
    frame: Integers
    position: Floats
    """x, y and perhaps z."""
    given_label: Integers | None
    track: Integers
    """Negative for a cell without one."""
    attributes: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def label(self) -> Integers:
        """What the input calls the cell within its frame, or else its place there, from 1."""
        return self._labels(np.arange(len(self)))

    @cached_property
    def begins(self) -> Integers:
        """The first row of each of `frames`."""
        return self.frame.searchsorted(self.frames)

    @cached_property
    def earlier(self) -> Integers:
        """The row in which each cell's track was last seen, or -1."""
        rows = earlier_rows(self.track)
        if self.track.min(initial=0) < 0:
            rows[self.track < 0] = -1
        return rows

    def take(self, rows: Flags | Integers) -> Self:
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        position = self.position.take(rows, axis=0)
        attributes = {name: values[rows] for name, values in self.attributes.items()}
        return type(self)(
            self.frames, self.frame[rows], position, self._labels(rows), self.track[rows], attributes
        )

    def counts(self, frames: Integers) -> Integers:
        """The number of cells in each of `frames`."""
        return count_in(self.frame, frames)

    def _labels(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self.given_label is not None:
            return self.given_label.take(rows)
        return np.asarray(rows + 1 - self.frame.searchsorted(self.frame.take(rows)))


def count_in(frame: Integers, frames: Integers) -> Integers:
    """How often each of `frames` occurs in the rising `frame`."""
    return frame.searchsorted(frames, "right") - frame.searchsorted(frames)


def block_cells(block: Block[Input], side: Side) -> Cells:
    """One side's cells, for `block.shared`."""
    data = getattr(block, side)
    if isinstance(data, Masks):
        block.accumulated(LabelCheck, side)
        return _from_masks(data, block.shared(block_objects, side))
    cells = _from_points(data, _frame_numbers(block, side))
    if data.id is not None:
        _refuse_repeated_tracks(cells, side, data.source.name)
    return cells


def _from_masks(masks: Masks, objects: Objects) -> Cells:
    attributes: dict[str, NDArray[Any]] = {"size": objects.size}
    if isinstance(marked := masks.parts.get("facultative"), Masks):
        overlap = find_overlap(objects, frame_objects(marked))
        attributes["facultative"] = (
            2 * np.bincount(overlap.truth_row, overlap.pixels, len(objects)) > objects.size
        )
    track = objects.label if masks.labels_are_tracks else np.full(len(objects), -1)
    return Cells(
        masks.frame, masks.frame.repeat(len(objects)), objects.centroid, objects.label, track, attributes
    )


def _frame_numbers(block: Block[Any], side: Side) -> tuple[Integers, Integers]:
    """(frames, each row's frame). Points without frame numbers are the other side's one frame."""
    points, other = (block.truth, block.result) if side == "truth" else (block.result, block.truth)
    if points.frame is not None:
        return points.frames, points.frame
    if len(other.frames) > 1 and len(points):
        raise InputError(
            "FRAMES_MISSING",
            f"the {side} has no frame numbers, so it cannot be paired with {len(other.frames)} frames; "
            "give it a frame column",
        )
    frames = other.frames if len(other.frames) else np.zeros(1, np.int64)
    return frames, np.full(len(points), frames[0])


def _from_points(points: Points, numbers: tuple[Integers, Integers]) -> Cells:
    frames, frame = numbers
    position, names = points.coordinates, points.axis_names
    if set(names) <= set("xyz") and list(names) != sorted(names):
        position = position.take(np.argsort(names), axis=1)
    given = points.attributes
    columns: dict[str, NDArray[Any]] = {"position": position}
    if points.id is not None:
        columns["track"] = points.id
    for name in given.keys() & {"label", "parent"}:
        columns[name] = np.nan_to_num(given[name], nan=-1).astype(np.int64)
    if "facultative" in given:
        columns["facultative"] = np.nan_to_num(given["facultative"]) != 0
    frame, *ordered = sorted_by(frame, list(columns.values()))
    columns = dict(zip(columns, ordered, strict=True))
    track = np.full(len(frame), -1) if points.id is None else columns.pop("track")
    return Cells(frames, frame, columns.pop("position"), columns.pop("label", None), track, columns)


def _refuse_repeated_tracks(cells: Cells, side: str, file: str) -> None:
    begins = cells.begins[cells.begins < cells.frame.searchsorted(cells.frames, "right")]
    for begin in begins[np.maximum.reduceat(cells.earlier, begins) >= begins][:1]:
        row = begin + (cells.earlier[begin:] >= begin).argmax()
        raise InputError(
            "DUPLICATE_ID",
            f"the {side} has track {cells.track[row]} twice in frame {cells.frame[row]}"
            f"{f' of {file}' if file else ''}; an id names one cell, so give the other a new id or -1",
        )
