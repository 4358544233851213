"""What scores the results of a comparison or a sweep, here or on a server, and knows its metrics."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

from scopescore import arguments, engine, local
from scopescore.comparison.terms import Terms
from scopescore.data import Input, Masks
from scopescore.errors import InputError, ScopescoreError, unknown_name
from scopescore.plugin import Pooling
from scopescore.plugin.registry import SIDES, Registry, installed
from scopescore.plugin.soundness import check_pooling
from scopescore.scores import Score, Scores

if TYPE_CHECKING:
    from scopescore.remote.client import Remote

HELD_BYTES = 2**30
"""True masks up to this size are decoded once and held. Larger ones are decoded for each result."""

_FAULTS_OF_ONE_RESULT = ("METRIC_FAILED", "TIME_LIMIT", "MEMORY_LIMIT", "WORKER_CRASHED")


class Judge:
    def __init__(
        self,
        remote: "Remote | None" = None,
        registry: Registry | None = None,
        confidence: float = 0.95,
    ) -> None:
        if not isinstance(confidence, float | Real) or not 0.5 <= confidence <= 0.99:
            raise InputError("INVALID_PARAMETER", f"confidence must be from 0.5 to 0.99, not {confidence!r}")
        self.remote, self._registry = remote, registry or installed()
        self.confidence = float(confidence)
        self._declarations: dict[str, dict[str, Any]] = {}
        self._poolings: dict[str, tuple[Mapping[str, Any], Pooling]] = {}

    @cached_property
    def catalog(self) -> dict[str, Any]:
        return self.remote.metrics() if self.remote else self._registry.describe()

    @property
    def metrics(self) -> Iterable[str]:
        return self.catalog["metrics"] if self.remote else self._registry.metrics

    def declared(self, key: str) -> dict[str, Any]:
        """A value's description, unit and better direction."""
        metric, _, name = key.partition(".")
        values: dict[str, dict[str, Any]] = self._metric(metric)["values"]
        if name not in values:
            raise unknown_name("UNKNOWN_VALUE", f"{metric} value", name, values)
        return values[name]

    def needs_truth(self, metric: str) -> bool:
        return bool(self._metric(metric)["inputs"]["truth"])

    def check_suits(self, metric: str, truth: Input) -> None:
        """Refuse a truth that the metric could not score any result against."""
        inputs = self._metric(metric)["inputs"]
        if inputs["truth"] and truth.type not in inputs["types"]:
            wanted = " or ".join(inputs["types"])
            raise InputError("WRONG_INPUT_TYPE", f"{metric} needs {wanted}, but the truth is {truth.type}")

    def check_known(self, metrics: Iterable[str]) -> None:
        for name in metrics:
            self._metric(name)

    def check_rankable(self, by: str) -> None:
        if not isinstance(by, str) or "." not in by:
            raise InputError("INVALID_PARAMETER", f"rank by METRIC.VALUE, such as rmsmd.rmsmd, not {by!r}")
        if not self.declared(by)["better"]:
            values = self._metric(by.partition(".")[0])["values"]
            choices = ", ".join(name for name, value in values.items() if value["better"]) or "none"
            raise InputError(
                "INVALID_PARAMETER", f"neither more nor less of {by} is better; values that rank: {choices}"
            )

    def checked(
        self, metrics: str | Sequence[str] | None, parameters: arguments.Settings | None, by: str | None
    ) -> tuple[list[str], dict[str, Mapping[str, Any]]]:
        """The metrics and parameters, with the metric of `by` among them. A faulty request is refused."""
        names, given = arguments.metric_names(metrics), dict(parameters or {})
        if by is not None:
            self.check_rankable(by)
            metric = by.partition(".")[0]
            if not names:
                given.setdefault(metric, {})
            elif metric not in names:
                names.append(metric)
        own = self._loader(names, given).parameters
        self.check_known([*names, *own])
        if here := [name for name in names or own if self._is_here(name)]:
            engine.Request(self._registry, here, {name: own[name] for name in own if self._is_here(name)})
        return names, given

    def _loader(self, metrics: Sequence[str], parameters: arguments.Settings) -> arguments.Loader:
        return arguments.Loader(
            metrics, parameters, lambda name: self._metric(name)["inputs"]["types"], self._registry
        )

    def read(
        self,
        data: object,
        side: str,
        metrics: Sequence[str],
        parameters: arguments.Settings,
        settings: Mapping[str, Any],
    ) -> Input | str:
        """The input, or "ref:NAME" for one that the server holds. `settings` replace those of its side."""
        loader = self._loader(metrics, {**parameters, side: settings} if settings else parameters)
        loaded = (loader.load_or_name if self.remote else loader.load)(data, side)
        return str(data) if isinstance(loaded, str) else loaded

    def score(
        self,
        truth: Input | str | None,
        result: Input | str,
        metrics: Sequence[str],
        parameters: arguments.Settings,
        **options: Any,
    ) -> Scores:
        own = {name: values for name, values in parameters.items() if name not in SIDES}
        if self.remote:
            return self.remote.score(truth, result, metrics, own, **options)
        return local.score(truth, result, metrics, own, registry=self._registry)

    def pooling(self, metric: str, parameters: Mapping[str, Any]) -> Pooling:
        if not self._is_here(metric):
            return Pooling(inseparable=f"the server's version of {metric} is not installed here")
        declared = self._registry.metric(metric)
        if declared.pooling is None:
            return Pooling(inseparable=f"{metric} does not say how it falls apart into frames")
        if isinstance(declared.pooling, Pooling):
            return declared.pooling
        check_pooling(declared, pooling := declared.pooling(declared.parameters.parse(metric, parameters)))
        return pooling

    def terms(self, metric: str, score: Score) -> Terms:
        """Results that were scored alike, as most are, share one `Pooling`."""
        if metric not in self._poolings or self._poolings[metric][0] != score.parameters:
            self._poolings[metric] = score.parameters, self.pooling(metric, score.parameters)
        return Terms(score, self._poolings[metric][1])

    def _is_here(self, metric: str) -> bool:
        """Whether the installed declaration is that of the metric that scores."""
        own = self._registry.metrics.get(metric)
        return own is not None and own.version == self._metric(metric)["version"]

    def _metric(self, name: str) -> dict[str, Any]:
        if name not in self._declarations:
            if name not in self.metrics:
                raise unknown_name("UNKNOWN_METRIC", "metric", name, self.metrics)
            self._declarations[name] = (
                self.catalog["metrics"][name]
                if self.remote
                else self._registry.metric(name).describe(with_parameters=False)
            )
        return self._declarations[name]


def held(truth: Input) -> Input:
    """A truth that is about to meet many results: decoded if it fits, and keeping its index."""
    if isinstance(truth, Masks) and len(truth):
        first = truth[0]
        if first.nbytes * len(truth) * (1 + len(truth.parts)) <= HELD_BYTES:
            truth = truth.replace(loaders=[first.view, *truth.loaders[1:]]).loaded()
    return truth.kept()


def spoils_only_one(error: ScopescoreError) -> bool:
    """Whether the other results can still be scored, as they cannot when a server is out of reach."""
    return isinstance(error, InputError) or error.reason in _FAULTS_OF_ONE_RESULT
