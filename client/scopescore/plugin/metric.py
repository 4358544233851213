"""What a metric declares, and what it hands back."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from numpy.typing import ArrayLike

from scopescore.data import Input, Kind
from scopescore.plugin.block import Block
from scopescore.plugin.parameters import Parameters
from scopescore.plugin.pooling import Pooling

LENGTH = "{length}"
"""Stands for the input's own unit in a value's unit, as in `LENGTH` or `LENGTH + "^2"`."""


@dataclass(frozen=True)
class Value:
    """One number that a metric reports."""

    description: str
    unit: str = ""
    better: Literal["lower", "higher"] | None = None


@dataclass(frozen=True)
class Undefined:
    """Stands in for a value that this input does not have."""

    reason: str


def ratio(numerator: float, denominator: float, reason: str) -> float | Undefined:
    """The quotient, or undefined for `reason` when the denominator is 0."""
    return numerator / denominator if denominator else Undefined(reason)


@dataclass(frozen=True)
class Report:
    """A metric's answer. Declared values and tables that do not apply to the request are left out."""

    values: Mapping[str, float | Undefined]
    tables: Mapping[str, Mapping[str, ArrayLike]] = field(default_factory=dict)
    """Columns of equal length: numbers, booleans or text. NaN marks an undefined entry."""


class Scorer(Protocol):
    """A metric at work on one request. It gets at least one block before it is asked to report.

    It may also have `interim()`, which a live session then calls in place of `report` for a frame's own
    score and for the running totals. Those need no tables, and their input is not complete yet.
    """

    def add(self, block: Block[Any]) -> None:
        """Take in further frames. Raise InputError for input that cannot be scored."""

    def report(self) -> Report:
        """The scores of all blocks so far. More blocks may follow."""


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What a metric can score. The engine refuses anything else before the metric sees it."""

    types: tuple[Literal["points", "masks"], ...] = ("points",)
    truth: bool = True
    """False for a metric that looks at the result alone."""
    dimensions: tuple[int, ...] = ()
    """The numbers of spatial axes that it takes; empty for any."""
    in_nm: bool = False
    """Whether its parameters are in nm, so that positions in pixels must be refused."""
    suits: tuple[Kind, ...] = ()
    """The kinds of input for which it is suggested."""
    default_for: tuple[Kind, ...] = ()
    """The kinds of input on which it runs when the caller names no metric."""
    lacks: Callable[[Input, Input], str | None] | None = None
    """Given (truth, result), names anything else it needs and they lack, such as "track ids"."""
    unsuited: Callable[[Input, Input], str | None] | None = None
    """Given (truth, result), says why it should not run on them unless the caller names it."""


@dataclass(frozen=True, kw_only=True)
class Live:
    """How a metric takes part in a live session."""

    span: int = 1
    """How many of the latest frames make up a frame's own score: 2 for links, 0 if there is no such score."""
    every: int = 1
    """The running total is reported after every so many frames, for a metric that is costly to report."""
    pools: Callable[[Any], bool] = lambda parameters: False
    """Whether, with these parameters, it pools frames, and so gets a truth that is known up front at once."""


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric's declaration, from which its help, checks and documentation follow."""

    name: str
    summary: str
    scorer: Callable[[Any], Scorer] | str
    """Makes a Scorer from the parameters. As "module:name" it is imported only when it is used."""
    values: Mapping[str, Value]
    tables: Mapping[str, str] = field(default_factory=dict)
    """What each table holds."""
    parameters: type[Parameters] = Parameters
    inputs: Inputs = Inputs()
    live: Live = Live()
    pooling: Pooling | Callable[[Any], Pooling] | None = None
    """How the values combine over frames and data sets; a function if that depends on the parameters."""
    version: str = "1"
    """Changes whenever the same request would give other numbers."""

    def open(self, parameters: Parameters) -> Scorer:
        make: Callable[[Any], Scorer] = (
            pkgutil.resolve_name(self.scorer) if isinstance(self.scorer, str) else self.scorer
        )
        return make(parameters)

    def describe(self, with_parameters: bool = True) -> dict[str, Any]:
        """The declaration as JSON data. The parameters' schema is the slow part."""
        inputs = self.inputs
        return {
            "name": self.name,
            "version": self.version,
            "summary": self.summary,
            "inputs": {
                "types": list(inputs.types),
                "truth": inputs.truth,
                "dimensions": list(inputs.dimensions),
                "default_for": list(inputs.default_for),
            },
            "parameters": self.parameters.model_json_schema() if with_parameters else {},
            "values": {name: dict(vars(value)) for name, value in self.values.items()},
            "tables": dict(self.tables),
        }
