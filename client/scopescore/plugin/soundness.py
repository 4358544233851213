"""Slips in a declaration, which would otherwise give a wrong ranking or a crash far from their cause."""

from collections.abc import Collection, Mapping
from typing import get_args

from scopescore.data import Kind
from scopescore.errors import ScopescoreError
from scopescore.plugin.metric import Inputs, Live, Metric, Value
from scopescore.plugin.parameters import Parameters
from scopescore.plugin.pooling import Pooling
from scopescore.plugin.simulator import Simulator


def check_declared(declared: Metric | Simulator) -> None:
    if not isinstance(declared, Metric | Simulator):
        _require(f"{declared!r:.60}", False, "a hook must give a Metric(...) or a Simulator(...)")
    name, model = declared.name, declared.parameters
    _require(name, isinstance(name, str) and "." not in name, "the name must be text without a dot")
    _require(
        name,
        isinstance(declared.version, str) and bool(declared.version),
        'the version must be text, such as "1"',
    )
    is_model = isinstance(model, type) and issubclass(model, Parameters)
    _require(name, is_model, "parameters must be a subclass of scopescore.plugin.Parameters")
    if isinstance(declared, Metric):
        _check_metric(declared)
    else:
        _require_described(name, outputs=declared.outputs, inputs=declared.inputs)


def check_pooling(metric: Metric, pooling: Pooling) -> None:
    name, values = metric.name, metric.values
    _require(name, isinstance(pooling, Pooling), "pooling must be a Pooling, or a function that gives one")
    _require_among(name, "pooling.sums", pooling.sums, values)
    for field, means in (("means", pooling.means), ("root_means", pooling.root_means)):
        _require(name, isinstance(means, Mapping), f'pooling.{field} must be like {{"recall": ("tp", "fn")}}')
        _require_among(name, f"pooling.{field}", tuple(means), values)
        for value, weights in means.items():
            _require_among(name, f"the weights of {value}", weights, values)


def _check_metric(metric: Metric) -> None:
    name, inputs, live = metric.name, metric.inputs, metric.live
    _require_described(name, values=metric.values, tables=metric.tables)
    for key, value in metric.values.items():
        _require(name, isinstance(value, Value), f"{key} must be declared as Value(description)")
        _require(name, value.better in ("lower", "higher", None), f"better must be lower or higher for {key}")
    _require(name, isinstance(inputs, Inputs), "inputs must be an Inputs(...)")
    _require_among(name, "inputs.types", inputs.types, ("points", "masks"))
    _require(name, bool(inputs.types), "inputs.types must list points, masks or both")
    _require_among(name, "inputs.suits", inputs.suits, get_args(Kind))
    _require_among(name, "inputs.default_for", inputs.default_for, get_args(Kind))
    _require(name, isinstance(inputs.dimensions, tuple | list), "inputs.dimensions must be like (2, 3)")
    _require(name, isinstance(live, Live), "live must be a Live(...)")
    _require(name, live.span >= 0 and live.every >= 1, "live.span starts at 0, and live.every at 1")
    for field, test in (("lacks", inputs.lacks), ("unsuited", inputs.unsuited)):
        _require(
            name, test is None or callable(test), f"inputs.{field} must be a function of (truth, result)"
        )
    _require(name, callable(live.pools), "live.pools must be a function, such as lambda parameters: True")
    if metric.pooling is not None and not callable(metric.pooling):
        check_pooling(metric, metric.pooling)


def _require_described(name: str, **fields: object) -> None:
    for field, given in fields.items():
        _require(name, isinstance(given, Mapping), f"{field} must be a dict that describes each by its name")


def _require_among(name: str, what: str, given: object, allowed: Collection[str]) -> None:
    if not isinstance(given, tuple | list) or not all(each in allowed for each in given):
        _require(name, False, f"{what} must be a tuple of some of {', '.join(allowed)}; not {given!r}")


def _require(name: str, holds: bool, rule: str) -> None:
    if not holds:
        raise ScopescoreError("INVALID_DECLARATION", f"{name}: {rule}")
