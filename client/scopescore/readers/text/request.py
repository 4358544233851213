"""What is wanted from a table's rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[int, NDArray[Any]]
"""Values by the position of their column."""


@dataclass(frozen=True, kw_only=True)
class Request:
    names: list[str]
    separator: str
    decimal: str
    least_cells: int
    """A row may leave out the unnamed columns at its end."""
    ragged: bool
    numbers: frozenset[int]
    whole: frozenset[int]
    """Those of `numbers` that must be whole."""
    gaps: frozenset[int]
    """Those of `numbers` that may be empty or not finite."""
    text: frozenset[int]
    labels: dict[str, int] = field(default_factory=lambda: defaultdict(count().__next__))
    """A number for each text that was met so far."""

    def codes(self, texts: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.labels.__getitem__, texts), np.int32, len(texts))
