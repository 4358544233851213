"""Point sets."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scopescore.data.arrays import read_only
from scopescore.data.numbers import column, lie_within, real_numbers, whole_numbers
from scopescore.data.ordering import distinct, stable_order
from scopescore.data.part import Input, Part, Source
from scopescore.errors import InputError

LARGEST_COORDINATE = 1e100
"""Keeps every sum of squared distances finite."""

UNITS = ("nm", "px")


class Points(Input):
    """N positions in d dimensions, such as localizations or cell centres.

    Args:
        coordinates: N x d. A flat list is N points on a line.
        frame: each point's frame number.
        id: each point's track, or -1 for none.
        axes: a name for each column, such as "xyz". Only named axes are matched up between two inputs.
        unit: "nm", "px", or None when it is not known.
        attributes: further columns of N values, such as `photons`, `parent` or `facultative`.
        empty_frames: frames that were looked at and hold no point.
    """

    type = "points"

    def __init__(
        self,
        coordinates: ArrayLike,
        frame: ArrayLike | None = None,
        id: ArrayLike | None = None,
        *,
        axes: Sequence[str] | None = None,
        unit: str | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
        empty_frames: ArrayLike = (),
        parts: Mapping[str, Part] | None = None,
        source: Source | None = None,
    ) -> None:
        self.axes = None if axes is None else tuple(axis.lower() for axis in axes)
        self.coordinates = _coordinates(coordinates, self.axes)
        rows = len(self.coordinates)
        self.frame = None if frame is None else whole_numbers(frame, "frame", rows)
        self.id = None if id is None else whole_numbers(id, "id", rows)
        if unit is not None and unit not in UNITS:
            raise InputError("INVALID_UNIT", f"the unit must be 'nm' or 'px', not {unit!r}; convert to nm")
        self.unit = unit
        self.attributes = {
            name: column(real_numbers(values, name), name, rows)
            for name, values in (attributes or {}).items()
        }
        self.empty_frames = whole_numbers(empty_frames, "empty_frames") if np.size(empty_frames) else _NONE
        self.parts = parts or {}
        self.source = source or _NO_SOURCE

    def __len__(self) -> int:
        return len(self.coordinates)

    def __repr__(self) -> str:
        unit = f" in {self.unit}" if self.unit else ""
        frames = "" if self.frame is None else f", {len(self.frames)} frames"
        return f"<Points: {len(self)} x {self.dimensions}{unit}{frames}>"

    @property
    def dimensions(self) -> int:
        return int(self.coordinates.shape[1])

    @property
    def axis_names(self) -> tuple[str, ...]:
        """`axes`, or else the usual names."""
        usual = "xyz" if self.dimensions <= 3 else [f"x{axis}" for axis in range(self.dimensions)]
        return self.axes or tuple(usual[: self.dimensions])

    @cached_property
    def frames(self) -> NDArray[np.int64]:
        """The rising frame numbers, empty frames included. Points without `frame` have none."""
        if self.frame is None:
            return _NONE
        frames = distinct(self.frame)
        return read_only(np.union1d(frames, self.empty_frames) if len(self.empty_frames) else frames)

    def take(self, rows: NDArray[Any] | slice) -> Self:
        """The chosen rows, with all their columns."""
        return self.replace(
            coordinates=np.ascontiguousarray(self.coordinates[rows]),
            frame=None if self.frame is None else self.frame[rows],
            id=None if self.id is None else self.id[rows],
            attributes={name: values[rows] for name, values in self.attributes.items()},
        )

    def during(self, first: int, last: int) -> Self:
        if self.frame is None:
            raise InputError("FRAMES_MISSING", "these points have no frame numbers; add a frame column")
        order, frame = self._by_frame
        start, stop = np.searchsorted(frame, (first, last + 1))
        return self.take(np.sort(order[start:stop])).replace(
            empty_frames=self.empty_frames[(self.empty_frames >= first) & (self.empty_frames <= last)],
            parts=self._each_part(lambda part: part.during(first, last)),
        )

    def renumbered(self, shift: int) -> Self:
        return self.replace(
            frame=None if self.frame is None else self.frame + shift,
            empty_frames=self.empty_frames + shift,
            parts=self._each_part(lambda part: part.renumbered(shift)),
        )

    def sealed(self) -> Self:
        twin = super().sealed()
        twin.attributes = {name: read_only(values) for name, values in self.attributes.items()}
        return twin

    @cached_property
    def _by_frame(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        assert self.frame is not None
        order = stable_order(self.frame)
        return order, self.frame[order]


def joined(parts: list[Points]) -> Points:
    """One set of all rows, without ids.

    A column that some rows lack is NaN there. Frames are kept only if all rows have them.
    """
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    frames = [part.frame for part in parts if part.frame is not None]
    return parts[0].replace(
        coordinates=np.concatenate([part.coordinates for part in parts]),
        frame=np.concatenate(frames) if len(frames) == len(parts) else None,
        id=None,
        attributes={
            name: np.concatenate([part.attributes.get(name, np.full(len(part), np.nan)) for part in parts])
            for name in {name for part in parts for name in part.attributes}
        },
    )


_NONE = np.empty(0, np.int64)
_NO_SOURCE = Source()


def _coordinates(values: ArrayLike, axes: tuple[str, ...] | None) -> NDArray[np.float64]:
    array = real_numbers(values, "coordinates")
    if array.ndim == 1:
        array = array.reshape(-1, len(axes) if axes and not array.size else 1)
    if array.ndim != 2 or not array.shape[1]:
        raise InputError("INVALID_ARRAY", f"coordinates must be N x d, a row per point, not {array.shape}")
    if axes is not None and not len(set(axes)) == len(axes) == array.shape[1]:
        raise InputError("INVALID_ARRAY", f"{array.shape[1]} columns need as many different axes, not {axes}")
    array = np.ascontiguousarray(array, dtype=np.float64)
    if not lie_within(array, LARGEST_COORDINATE):
        row = int((np.abs(array) <= LARGEST_COORDINATE).all(axis=1).argmin())
        raise InputError(
            "NON_FINITE_COORDINATE",
            f"row {row} (from 0) is {array[row, :8].tolist()}; coordinates must be finite, and at most 1e100",
        )
    return array
