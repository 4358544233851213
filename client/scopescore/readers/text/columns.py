"""What tables have in common, whether they are text or arrays."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from scopescore.errors import InputError
from scopescore.readers.text.header import key
from scopescore.readers.text.request import Columns

AXES = ("x", "y", "z")
POSITION = -1
"""Where `Table.read` puts the columns that it reads side by side."""


class Table(ABC):
    """Named columns, addressed by position from 0."""

    names: list[str]
    """Empty strings when the table has no header."""

    @abstractmethod
    def read(
        self,
        numbers: Collection[int] = (),
        *,
        whole: Collection[int] = (),
        text: Collection[int] = (),
        gaps: Collection[int] = (),
        position: Sequence[int] = (),
    ) -> Columns:
        """The chosen columns. A row that does not fit is an InputError that names it.

        Args:
            numbers: read as finite float64.
            whole: read as int64; "3.0" counts.
            text: read as values that stand for labels, which `label` gives.
            gaps: those that may be empty or not finite. A whole number is then -1, as is any below 0.
            position: read like `numbers`, but as one N x d array, under POSITION.
        """

    def read_roles(
        self,
        places: Mapping[str, int],
        whole: Collection[str],
        gaps: Collection[str],
        text: Collection[str] = (),
    ) -> dict[str, NDArray[Any]]:
        """As `read`, by the role of each column. The axes come together, as "position"."""
        others = {role: at for role, at in places.items() if role not in AXES}
        columns = self.read(
            [at for role, at in others.items() if role not in whole and role not in text],
            whole=[at for role, at in others.items() if role in whole],
            text=[at for role, at in others.items() if role in text],
            gaps=[at for role, at in places.items() if role in gaps],
            position=[places[axis] for axis in AXES if axis in places],
        )
        return {role: columns[at] for role, at in (others | {"position": POSITION}).items() if at in columns}

    def label(self, value: Any) -> str:
        """The text that a value in a `text` column of the last `read` stands for."""
        return str(value).strip()

    @abstractmethod
    def place(self, row: int | None = None) -> str:
        """The table, and a row of the last `read`, for a message."""

    def error(self, reason: str, row: int, problem: str) -> InputError:
        return InputError(reason, f"{self.place(row)}: {problem}")

    def find(self, *names: str) -> int | None:
        """The column with the first of the `names` that the table has, ignoring case and spacing."""
        keys = list(map(key, self.names))
        for name in map(key, names):
            if keys.count(name) > 1:
                raise InputError("AMBIGUOUS_COLUMNS", f"{self.place()} has two columns {name!r}; rename one")
            if name in keys:
                return keys.index(name)
        return None
