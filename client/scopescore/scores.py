"""What scoring returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.errors import ScopescoreError
from scopescore.events import Event, plain
from scopescore.report.notebook import Tabular

Table = dict[str, NDArray[Any]]
"""Named columns of equal length, which `pandas.DataFrame` and `polars.DataFrame` take as they are."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Score(Tabular):
    """One metric's result."""

    version: str
    parameters: dict[str, Any]
    """As they were used, defaults included."""
    values: dict[str, float | None]
    """None where a value is undefined."""
    units: dict[str, str] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    """Why each None is one."""
    tables: dict[str, Table] = field(default_factory=dict, repr=False)
    error: ScopescoreError | None = None
    """Set when this metric failed and others did not. All its values are then undefined."""

    def table(self) -> Table:
        """A row for each value."""
        return {name: column for name, column in _values({"": self}).items() if name != "metric"}

    def to_dict(self) -> dict[str, Any]:
        fields = {name: plain(value) for name, value in vars(self).items() if name != "error"}
        if self.error:
            fields["error"] = self.error.to_dict()
        return fields


@dataclass(frozen=True, eq=False)
class Scores(Mapping[str, Score], Tabular):
    """Each metric's Score by name, with the events of the request and what is needed to repeat it."""

    metrics: dict[str, Score]
    logs: list[Event] = field(repr=False)
    provenance: dict[str, Any] = field(repr=False)

    def __getitem__(self, name: str) -> Score:
        return self.metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def table(self) -> Table:
        """A row for each value of each metric."""
        return _values(self)

    def to_dict(self) -> dict[str, Any]:
        """The scores as strict JSON data."""
        return {
            "metrics": {name: score.to_dict() for name, score in self.items()},
            "logs": plain(self.logs),
            "provenance": plain(self.provenance),
        }


@dataclass(frozen=True, eq=False)
class Update:
    """A live session's answer to one frame. Both Scores hold values only; the tables come at the end."""

    first: int
    """The frame's number, as the truth counts."""
    last: int
    """The same, unless several frames were added at once."""
    frame: Scores
    """The scores of this frame alone, with its events."""
    total: Scores
    """The scores of all frames so far. A metric that reports only every so many frames is absent between."""


def _values(scores: Mapping[str, Score]) -> Table:
    rows = [(metric, name, score) for metric, score in scores.items() for name in score.values]
    return {
        "metric": np.array([metric for metric, _, _ in rows], str),
        "name": np.array([name for _, name, _ in rows], str),
        "value": np.array([score.values[name] for _, name, score in rows], np.float64),
        "unit": np.array([score.units.get(name, "") for _, name, score in rows], str),
        "note": np.array([score.undefined.get(name, "") for _, name, score in rows], str),
    }
