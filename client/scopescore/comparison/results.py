"""What a comparison returns. A value is known by its key, "METRIC.VALUE"."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scopescore.data import Input
from scopescore.errors import ScopescoreError
from scopescore.events import plain
from scopescore.report.notebook import Tabular
from scopescore.scores import Scores, Table

DATA = "{data}"
"""Stands for a data set's name in a path."""

Loaded = Input | str | None
"""An input as it was read, "ref:NAME" for one that a server holds, or None for no truth."""


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval."""

    value: float | None
    unit: str = ""
    interval: tuple[float, float] | None = None
    why: str = ""
    """Why there is no value or, if there is one, no interval."""


@dataclass(frozen=True)
class Lead:
    """How far the first of a ranking is ahead of another result."""

    over: str
    size: Estimate
    """Never negative. The interval is paired, and allows for the number of pairs in the ranking."""
    within_noise: bool | None
    """None if that cannot be told."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    by: str
    better: str
    """Either "lower" or "higher"."""
    order: list[str] = field(default_factory=list)
    """The best first; empty if the results cannot be ranked."""
    winner: str | None = None
    """The first, unless it is tied. Its lead may still be within the noise."""
    leads: list[Lead] = field(default_factory=list)
    """Over each of the others, in order."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The results that lack the value, with the reason."""
    verdict: str
    """The outcome in a sentence, or why there is no ranking."""


@dataclass(frozen=True, kw_only=True)
class Standings:
    """All results on one data set, or on all of them pooled."""

    estimates: dict[str, dict[str, Estimate]]
    """By result and key. A result that could not be scored has none."""
    incomparable: dict[str, str]
    """The keys whose values must not be set against each other, with the reason."""
    ranking: Ranking | None
    """None unless a value to rank by was named."""

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for estimates in self.estimates.values() for key in estimates))


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One result on one data set, with either its scores or its error."""

    result: str
    data: str
    """The data set's name; empty if there is only the one."""
    scores: Scores | None = None
    error: ScopescoreError | None = None
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """Under "truth" and "result": the `points` or `images` that were read, and their `frames`."""
    load: Callable[[], tuple[Loaded, Loaded]] = field(repr=False)
    """Reads (truth, result) again."""

    def to_dict(self) -> dict[str, Any]:
        fields = {"result": self.result, "data": self.data, "counts": self.counts}
        if self.error:
            return {**plain(fields), "error": self.error.to_dict()}
        return {**plain(fields), "scores": self.scores.to_dict() if self.scores else None}


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Tabular):
    entries: list[Entry]
    """By data set, then by result."""
    by_data: dict[str, Standings]
    pooled: Standings | None
    """None if there is only one data set."""
    declared: dict[str, dict[str, Any]] = field(repr=False)
    """Each key's `description`, `unit` and which direction is `better`."""
    confidence: float

    @property
    def results(self) -> list[str]:
        return list(self.overall.estimates)

    @property
    def overall(self) -> Standings:
        """The pooled standings, or those of the only data set."""
        return self.pooled or next(iter(self.by_data.values()))

    @property
    def ranking(self) -> Ranking | None:
        return self.overall.ranking

    def entry(self, result: str, data: str = "") -> Entry:
        return {(entry.result, entry.data): entry for entry in self.entries}[result, data]

    def table(self) -> Table:
        """A row for each data set, result and value. Pooled rows have `pooled` set and no `data`."""
        named = [*self.by_data.items(), *([("", self.pooled)] if self.pooled else [])]
        rows = [
            {"data": data, "pooled": standings is self.pooled, "result": result}
            | dict(zip(("metric", "name"), key.split(".", 1), strict=True))
            | dict(zip(("value", "low", "high"), (each.value, *(each.interval or (None, None))), strict=True))
            | {"unit": each.unit, "note": each.why}
            for data, standings in named
            for result, estimates in standings.estimates.items()
            for key, each in estimates.items()
        ]
        return as_table(rows)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as strict JSON data."""
        summary = {
            "results": self.results,
            "ranking": self.ranking and asdict(self.ranking),
            "by_data": {name: asdict(standings) for name, standings in self.by_data.items()},
            "pooled": self.pooled and asdict(self.pooled),
            "confidence": self.confidence,
        }
        return {**plain(summary), "entries": [entry.to_dict() for entry in self.entries]}


def as_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    """Rows as columns. What a row lacks is NaN among numbers, and empty among text."""
    names: Iterable[str] = dict.fromkeys(name for row in rows for name in row)
    return {name: _column([row.get(name) for row in rows]) for name in names}


def _column(cells: list[Any]) -> Any:
    if any(isinstance(cell, str) for cell in cells):
        return np.array(["" if cell is None else plain(str(cell)) for cell in cells])
    return np.array([np.nan if cell is None else cell for cell in cells])
