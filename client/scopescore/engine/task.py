"""One metric at work, kept apart so that its failure costs no other metric its result."""

import math
import time
from collections.abc import Callable, Hashable, Mapping
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from scopescore.data import Input
from scopescore.engine.blocks import nothing_like
from scopescore.engine.request import Job
from scopescore.errors import ScopescoreError, not_installed
from scopescore.events import current_metric, log
from scopescore.plugin import LENGTH, Block, Report, Scorer, Undefined
from scopescore.scores import Score, Table

Outcome = TypeVar("Outcome")


class Task:
    def __init__(self, job: Job, unit: str | None, refusal: ScopescoreError | None = None) -> None:
        self.metric, self.parameters, self.unit = job.metric, job.parameters, unit
        self.error = refusal
        self.seconds = 0.0
        self._totals_without_truth: dict[Hashable, Any] = {}
        self._attempt(self._open)

    def add(self, block: Block[Input]) -> None:
        if block.truth.type not in (inputs := self.metric.inputs).types and not inputs.truth:
            # That truth is there for other metrics.
            block = Block(nothing_like(block.result), block.result, self._totals_without_truth)
        self._attempt(lambda: self._scorer.add(block))

    def score(self, *, brief: bool = False) -> Score:
        """The score of all blocks so far, or the error that ended this metric. If `brief`, only values."""
        return self._attempt(self._report, brief) or Score(
            version=self.metric.version,
            parameters={} if brief else self.parameters.model_dump(mode="json"),
            values=dict.fromkeys(self.metric.values),
            undefined=dict.fromkeys(self.metric.values, "the metric failed"),
            error=self.error,
        )

    def _open(self) -> None:
        self._scorer: Scorer = self.metric.open(self.parameters)

    def _attempt(self, step: Callable[..., Outcome], *arguments: Any) -> Outcome | None:
        if self.error:
            return None
        start, outer = time.perf_counter(), current_metric.set(self.metric.name)
        try:
            return step(*arguments)
        except ScopescoreError as error:
            self.error = error
        except ModuleNotFoundError as error:
            self.error = not_installed(error)
        except (Exception, SystemExit) as error:
            self.error = ScopescoreError(
                "METRIC_FAILED", f"{self.metric.name} failed with {type(error).__name__}: {error}"
            )
            self.error.__cause__ = error
            log.error("metric_crashed", message=self.error.message, exc_info=error)
        finally:
            current_metric.reset(outer)
            self.seconds += time.perf_counter() - start
        return None

    def _report(self, brief: bool) -> Score:
        scorer, declared = self._scorer, self.metric.values
        report = getattr(scorer, "interim", scorer.report)() if brief else scorer.report()
        if not isinstance(report, Report):
            raise TypeError(f"its report() must return a Report(values), not {type(report).__name__}")
        if extra := (report.values.keys() - declared.keys()) | (
            report.tables.keys() - self.metric.tables.keys()
        ):
            raise TypeError(f"it reported {', '.join(sorted(extra))} without declaring it")
        values: dict[str, float | None] = {}
        units, undefined = {}, {}
        for name in filter(report.values.__contains__, declared):
            value = report.values[name]
            if not isinstance(value, float | int | Undefined) and not _is_number(value):
                raise TypeError(
                    f"its value {name} must be one number or Undefined(reason), not {value!r:.60}"
                )
            if isinstance(value, Undefined) or not math.isfinite(value):
                values[name] = None
                undefined[name] = value.reason if isinstance(value, Undefined) else f"it came out as {value}"
            else:
                values[name] = int(value) if isinstance(value, int | Integral) else float(value)
            if (unit := declared[name].unit) and (self.unit or LENGTH not in unit):
                units[name] = unit.replace(LENGTH, self.unit or "")
        return Score(
            version=self.metric.version,
            parameters={} if brief else self.parameters.model_dump(mode="json"),
            values=values,
            units=units,
            undefined=undefined,
            tables={} if brief else {name: _table(name, columns) for name, columns in report.tables.items()},
        )


def _is_number(value: Any) -> bool:
    return np.ndim(value) == 0 and hasattr(value, "__float__")


def _table(name: str, columns: Mapping[str, ArrayLike]) -> Table:
    table = {heading: np.asarray(values) for heading, values in columns.items()}
    shapes = {values.shape for values in table.values()}
    if len(shapes) > 1 or any(
        values.ndim != 1 or values.dtype.kind not in "biufU" for values in table.values()
    ):
        raise TypeError(f"its table {name} is not equally long columns of numbers, booleans or text")
    return table
