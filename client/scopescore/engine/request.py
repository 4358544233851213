"""Which metrics run, with which parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scopescore.data import Input, Kind
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.plugin import Metric, Parameters
from scopescore.plugin.registry import SIDES, Registry


@dataclass(frozen=True)
class Job:
    metric: Metric
    parameters: Parameters


class Request:
    """The caller's choice of metrics, checked before any data is read or uploaded."""

    def __init__(
        self, registry: Registry, metrics: Sequence[str], parameters: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self.registry = registry
        self.uses_defaults = not metrics
        if parameters.keys() & SIDES:
            raise InputError(
                "INVALID_PARAMETER", "reader settings are for the client to apply before it sends"
            )
        for name in [*metrics, *parameters]:
            if registry.metric(name) and metrics and name not in metrics:
                raise InputError("INVALID_PARAMETER", f"{name} has parameters, but is not among the metrics")
        # Setting a metric's parameters asks for it.
        self.named = {name: self._job(name, parameters.get(name, {})) for name in metrics or parameters}

    def jobs(self, truth: Input | None, result: Input) -> list[Job]:
        """The named metrics and, if the caller named none, the defaults for this kind of input."""
        if not self.uses_defaults:
            return list(self.named.values())
        kind = kind_of(truth, result)
        jobs, others = [], []
        for name, metric in self.registry.metrics.items():
            inputs = metric.inputs
            if name in self.named:
                jobs.append(self.named[name])
            elif kind in (*inputs.suits, *inputs.default_for) and result.type in inputs.types:
                obstacle = _obstacle_to_default(metric, truth, result)
                if not obstacle and kind in inputs.default_for and inputs.truth == (truth is not None):
                    jobs.append(self._job(name, {}))
                else:
                    others.append((name, obstacle or self._needs(name)))
        if not jobs:
            choices = "; ".join(needs or f"{name} is ready to run" for name, needs in others)
            raise InputError("NO_METRIC", f"no metric runs on this input by default, so name one. {choices}")
        for name, needs in others:
            log.info("metric_available", metric=name, needs=needs)
        return jobs

    def _job(self, name: str, given: Mapping[str, Any]) -> Job:
        metric = self.registry.metric(name)
        return Job(metric, metric.parameters.parse(name, given))

    def _needs(self, name: str) -> str:
        """What the caller would have to set for this metric."""
        try:
            self._job(name, {})
        except InputError as error:
            # Without the explanation in brackets: this is only a hint.
            return error.message.removeprefix(f"{name}: ").partition(" (")[0]
        return ""


def kind_of(truth: Input | None, result: Input) -> Kind:
    """What a pair holds. A side of unknown kind follows the other."""
    kinds = {side.source.kind for side in (truth, result) if side is not None} - {"unknown"}
    if "markers" in kinds:
        return "markers"
    return kinds.pop() if len(kinds) == 1 else "unknown"


def _obstacle_to_default(metric: Metric, truth: Input | None, result: Input) -> str | None:
    if error := refusal(metric, truth, result):
        return error.message
    unsuited = metric.inputs.unsuited
    return unsuited(result if truth is None else truth, result) if unsuited else None


def refusal(metric: Metric, truth: Input | None, result: Input) -> InputError | None:
    """Why the metric's declaration rules out this input, if it does."""
    inputs, name = metric.inputs, metric.name
    if inputs.truth and truth is None:
        return InputError("TRUTH_MISSING", f"{name} needs a ground truth")
    for side in (truth, result) if inputs.truth and truth is not None else (result,):
        if side.type not in inputs.types:
            return InputError(
                "WRONG_INPUT_TYPE", f"{name} needs {' or '.join(inputs.types)}, not {side.type}"
            )
        if inputs.dimensions and side.dimensions not in inputs.dimensions:
            allowed = " or ".join(f"{count}-D" for count in inputs.dimensions)
            return InputError("DIMENSION_MISMATCH", f"{name} needs {allowed} input, not {side.dimensions}-D")
        if inputs.in_nm and side.unit == "px":
            return InputError(
                "PIXEL_SIZE_MISSING",
                f"{name} needs nm, not pixels; set truth.pixel_size and result.pixel_size",
            )
    if inputs.lacks and (lacking := inputs.lacks(result if truth is None else truth, result)):
        return InputError("INPUT_INCOMPLETE", f"{name} needs {lacking}")
    return None
