"""Scores, a comparison and a sweep in the one form that a report needs: results, by data set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from scopescore import arguments
from scopescore.comparison.results import Comparison, Loaded
from scopescore.data import Input
from scopescore.errors import InputError
from scopescore.scores import Score, Scores
from scopescore.sweeps.results import Sweep, label

Load = Callable[[], tuple[Loaded, Loaded]]

MOST_RESULTS = 8
"""That are plotted and overlaid: more cannot be told apart."""
MOST_DATA_SETS = 4
_BEST_SETTINGS = 3


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    scores: Scores
    load: Load | None = None
    """Gives (truth, result)."""


@dataclass(frozen=True, eq=False)
class DataSet:
    name: str
    """Empty if there is only the one."""
    results: list[Result]
    """Those that were scored, the best first."""
    images: str = ""


def data_sets(thing: object, truth: object = None, result: object = None) -> list[DataSet]:
    if isinstance(thing, Score):
        thing = Scores({"": thing}, [], {})
    if isinstance(thing, Scores):
        load = None if result is None else partial(_read_again, thing, truth, result)
        return [DataSet("", [Result(described(thing, "result").get("name", "result"), thing, load)])]
    if isinstance(thing, Comparison):
        return _of_comparison(thing)
    if isinstance(thing, Sweep):
        return _of_sweep(thing)
    raise InputError(
        "INVALID_PARAMETER",
        f"a report shows what score, compare or sweep returns, not {type(thing).__name__}",
    )


def described(scores: Scores, side: str) -> dict[str, Any]:
    """What the scores recorded about an input; empty if there was none."""
    return dict(scores.provenance.get("inputs", {}).get(side, {}))


def best_first(comparison: Comparison) -> list[str]:
    return list(
        dict.fromkeys([*(comparison.ranking.order if comparison.ranking else ()), *comparison.results])
    )


def _of_comparison(comparison: Comparison) -> list[DataSet]:
    places = {name: place for place, name in enumerate(best_first(comparison))}
    found = {name: DataSet(name, []) for name in comparison.by_data}
    for entry in sorted(comparison.entries, key=lambda entry: places[entry.result]):
        if entry.scores:
            found[entry.data].results.append(Result(entry.result, entry.scores, entry.load))
    return list(found.values())


def _of_sweep(sweep: Sweep) -> list[DataSet]:
    """The best few settings, on the least degraded images."""
    found: dict[str, DataSet] = {}
    for name in sweep.ranking.order[:_BEST_SETTINGS] if sweep.best else ():
        for trial in sweep.trials:
            as_ranked = sweep.best and (trial.blur, trial.every) == (sweep.best.blur, sweep.best.every)
            if as_ranked and trial.scores and label(trial.parameters) == name:
                data = found.setdefault(trial.data, DataSet(trial.data, [], trial.images))
                data.results.append(Result(name, trial.scores, trial.load))
    return list(found.values())


def _read_again(scores: Scores, truth: object, result: object) -> tuple[Loaded, Loaded]:
    """With the reader settings that the scores recorded, except those that an input has been through."""
    settings, types = {}, set()
    for side, data in (("truth", truth), ("result", result)):
        applied = data.source.settings if isinstance(data, Input) else {}
        recorded = described(scores, side)
        if data is not None and not arguments.is_reference(data):
            settings[side] = {
                key: each for key, each in recorded.get("settings", {}).items() if key not in applied
            }
            types.add(recorded.get("type", ""))
    # A bare array, or a folder with both tables and masks, is read as the type that it was scored as.
    loader = arguments.Loader(list(scores), settings, lambda _: types)
    return loader.pair(
        truth,
        result,
        lambda data, side: str(data) if arguments.is_reference(data) else loader.load(data, side),
    )
