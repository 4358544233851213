"""Arrays and tables that are added to frame by frame."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scopescore.data.arrays import read_only


class Column:
    """An array that grows at its end, at a constant cost for each value."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.values: NDArray[Any] = np.empty(0, dtype)
        self._room = self.values

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, more: NDArray[Any]) -> None:
        """The first values are kept without a copy, so the caller must leave them alone.

        The type widens to hold what comes, such as longer text.
        """
        if not len(more):  # Even a write of nothing fails where the first values came read-only.
            return
        size, dtype = len(self.values), self._room.dtype
        needed = size + len(more)
        if more.dtype != dtype:
            dtype = np.promote_types(dtype, more.dtype)
        if not size:
            self._room = more.astype(dtype, copy=False)
        else:
            if needed > len(self._room) or dtype != self._room.dtype:
                self._room = np.empty(2 * needed, dtype)
                self._room[:size] = self.values
            self._room[size:needed] = more
        self.values = self._room[:needed]


class Table:
    """Named columns that grow together."""

    def __init__(self) -> None:
        self._columns: dict[str, Column] = {}

    def extend(self, **more: NDArray[Any]) -> None:
        if not self._columns:
            self._columns = {name: Column(values.dtype) for name, values in more.items()}
        if more.keys() != self._columns.keys():
            raise ValueError(f"a table of {', '.join(self._columns)} cannot take {', '.join(more)}")
        for name, values in more.items():
            self._columns[name].extend(values)

    def view(self) -> dict[str, NDArray[Any]]:
        """The rows so far, without a copy. They are read-only, because later views share them."""
        return {name: read_only(column.values) for name, column in self._columns.items()}
