"""Tables whose columns are arrays already: data frames, records, and what binary files hold."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.data.numbers import real_numbers
from scopescore.errors import InputError
from scopescore.readers import limits
from scopescore.readers.cells.yit import read_arrays
from scopescore.readers.settings import ReaderSettings
from scopescore.readers.soundness import all_sound, are_sound
from scopescore.readers.tables.assembly import to_points
from scopescore.readers.tables.catalogue import GENERIC, HEADERLESS, recognise
from scopescore.readers.text import POSITION, Table


class ArrayTable(Table):
    """Named columns, which are fetched by their positions only when they are wanted."""

    def __init__(
        self, owner: object, names: Sequence[str], fetch: Callable[[list[int]], Iterable[Any]]
    ) -> None:
        self.names, self._owner, self._fetch = list(names), str(owner), fetch

    @classmethod
    def of(cls, owner: object, names: Sequence[str], column: Callable[[int], Any]) -> "ArrayTable":
        """From a way to get one column."""
        return cls(owner, names, partial(map, column))

    @classmethod
    def of_array(cls, owner: object, array: NDArray[Any]) -> "ArrayTable":
        if fields := array.dtype.names:
            return cls.of(owner, fields, lambda at: array[fields[at]])
        if array.ndim != 2:
            raise InputError(
                "INVALID_ARRAY", f"{owner} must have rows and columns, not the shape {array.shape}"
            )
        return cls.of(owner, [""] * array.shape[1], lambda at: array[:, at])

    def place(self, row: int | None = None) -> str:
        return self._owner if row is None else f"{self._owner}, row {row} (from 0)"

    def read(
        self,
        numbers: Collection[int] = (),
        *,
        whole: Collection[int] = (),
        text: Collection[int] = (),
        gaps: Collection[int] = (),
        position: Sequence[int] = (),
    ) -> dict[int, NDArray[Any]]:
        wanted = [*position, *numbers, *whole, *text]
        columns = dict(zip(wanted, map(np.asanyarray, self._fetch(wanted)), strict=True))
        shapes = {column.shape for column in columns.values()}
        if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
            listed = ", ".join(f"{self._name(at)} {column.shape}" for at, column in columns.items())
            raise InputError("INVALID_ARRAY", f"{self._owner} needs columns of one length, but has {listed}")
        limits.check_rows(shape[0], self._owner)
        for at in text:
            kind = columns[at].dtype.kind
            if kind not in "biu":
                labels = np.char.decode(columns[at], errors="replace") if kind == "S" else columns[at]
                columns[at] = np.nan_to_num(labels, nan=-1) if kind == "f" else labels.astype(str)
        # A signalling NaN would make NumPy warn.
        with np.errstate(invalid="ignore", over="ignore"):
            if position:
                together = columns[POSITION] = np.empty((shape[0], len(position)))
                for axis, at in enumerate(position):
                    together[:, axis] = self._numbers(at, columns.pop(at))
                if not all_sound(together, False, False):
                    for at, values in zip(position, together.T, strict=True):
                        self._check(at, values, False, at in gaps)
            for at in (*numbers, *whole):
                values = self._numbers(at, columns[at])
                kind = np.int64 if at in whole else np.float64
                # The copy is checked, as its values lie side by side.
                values = np.array(values, kind if np.can_cast(values.dtype, kind) else np.float64)
                self._check(at, values, at in whole, at in gaps)
                filled = np.fmax(values, -1) if at in whole and at in gaps else values
                columns[at] = filled.astype(kind, copy=False)
        return columns

    def _check(self, at: int, values: NDArray[Any], whole: bool, gaps: bool) -> None:
        if not all_sound(values, whole, gaps):
            row = int(are_sound(values.astype(np.float64), whole, gaps).argmin())
            reason, wanted = ("DAMAGED_ROW", "whole") if whole else ("NON_FINITE_COORDINATE", "finite")
            problem = f"{self._name(at)} is {values[row]}, but must be a {wanted} number"
            raise self.error(reason, row, f"{problem}; mend or remove the row")

    def _name(self, at: int) -> str:
        return self.names[at] or f"column {at + 1}"

    def _numbers(self, at: int, column: NDArray[Any]) -> NDArray[Any]:
        if column.dtype.kind not in "OUS":
            return real_numbers(column, f"{self._owner}: {self._name(at)}")
        values = np.empty(len(column))
        for row, cell in enumerate(column.tolist()):
            try:
                values[row] = np.nan if cell is None or str(cell) == "<NA>" else float(cell)
            except (TypeError, ValueError, OverflowError):
                problem = f"{self._name(at)} is {cell!r:.40}, which is not a number"
                raise self.error("DAMAGED_ROW", row, problem) from None
        return values


def read_table(table: ArrayTable, settings: ReaderSettings, container: str = "") -> Points:
    """The points, by the same column rules as a text table. A file is reported under its `container`."""
    if settings.columns is None and (cells := read_arrays(table)) is not None:
        return cells
    format = recognise(table.names) or (GENERIC if any(table.names) else HEADERLESS)
    return to_points(table, replace(format, name=container or format.name), settings)


def read_object(data: Any, settings: ReaderSettings) -> Points:
    """A pandas or polars data frame, an Arrow table, a dictionary of columns, or an array."""
    return read_table(_as_table(data), settings)


def _as_table(data: Any) -> ArrayTable:
    if isinstance(data, Mapping):
        return ArrayTable.of("the dictionary", list(map(str, data)), list(data.values()).__getitem__)
    if hasattr(data, "collect_schema"):
        frame = data.lazy().collect()
        names, column = frame.columns, lambda at: frame.to_series(at).to_numpy()
    elif hasattr(data, "column_names"):
        names, column = data.column_names, data.column
    elif hasattr(data, "columns") and hasattr(data, "iloc"):
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        frame = data.reset_index(levels) if levels else data
        names, column = list(map(str, frame.columns)), lambda at: frame.iloc[:, at].to_numpy()
    else:
        is_records = isinstance(data, np.ndarray) and data.dtype.names
        return ArrayTable.of_array("the array", data if is_records else real_numbers(data, "the array"))
    unnamed = all(name in (str(at), f"column_{at}") for at, name in enumerate(names))
    return ArrayTable.of("the data frame", [""] * len(names) if unnamed else names, column)
