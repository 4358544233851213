"""What a report says in words and numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from scopescore.comparison.advice import for_plan, for_result
from scopescore.comparison.results import Comparison, Estimate
from scopescore.report import messages, methods, tables
from scopescore.report.cards import MOST_ROWS, Card, cards
from scopescore.report.subject import DataSet, best_first, described
from scopescore.report.tables import Cell, Grid
from scopescore.report.wording import percent
from scopescore.scores import Scores
from scopescore.sweeps.results import Sweep, label

_MOST_TABLES = 12


@dataclass(frozen=True, kw_only=True)
class Overview:
    title: str
    subtitle: str
    warnings: list[str]
    notes: list[str]
    by: str = ""
    verdict: str = ""
    cards_title: str = ""
    cards: list[Card]
    grids: dict[str, Grid]
    """By title; the first is shown open."""
    methods: methods.Methods


def overview(thing: object, sets: list[DataSet], backend: Any) -> Overview:
    declarations = backend.metrics()["metrics"]
    if isinstance(thing, Comparison):
        return _of_comparison(thing, declarations)
    if isinstance(thing, Sweep):
        return _of_sweep(thing, declarations)
    return _of_scores(sets[0].results[0].scores, declarations)


def _of_scores(scores: Scores, declarations: Mapping[str, Any]) -> Overview:
    declared = {
        f"{metric}.{name}": value
        for metric in scores
        for name, value in declarations.get(metric, {}).get("values", {}).items()
    }
    estimates = {
        f"{metric}.{name}": Estimate(value, score.units.get(name, ""))
        for metric, score in scores.items()
        for name, value in score.values.items()
        if not score.error
    }
    name, named = described(scores, "result").get("name"), {"": scores}
    return Overview(
        title=f"Scores of {name}" if name else "Scores",
        subtitle=_against([scores]),
        warnings=messages.warnings(named),
        notes=messages.notes(named),
        cards=cards({"": estimates}, declared),
        grids={"All values": tables.of_scores(scores, declared)},
        methods=methods.of(named, declarations),
    )


def _of_comparison(comparison: Comparison, declarations: Mapping[str, Any]) -> Overview:
    overall, ranking, names = comparison.overall, comparison.ranking, best_first(comparison)
    named = {_with_data(entry.result, entry.data): entry for entry in comparison.entries}
    scored = {name: entry.scores for name, entry in named.items() if entry.scores}
    failures = [
        f"{name} was not scored: {for_result(each.error.message, each.result)}"
        for name, each in named.items()
        if each.error
    ]
    failures += [f"Not comparable: {why}" for why in dict.fromkeys(overall.incomparable.values())]
    notes = messages.notes(scored)

    grids = {"All values, pooled" if comparison.pooled else "All values": tables.of_standings(comparison)}
    for data in list(comparison.by_data)[: _MOST_TABLES if comparison.pooled else 0]:
        grids[f"Values on {data}"] = tables.of_standings(comparison, data, brief=True)
    if len(comparison.by_data) > _MOST_TABLES:
        notes.append(f"Only the first {_MOST_TABLES} data sets have a table of their own.")
    intervals = (
        f"{percent(comparison.confidence)} confidence intervals come from a jackknife over blocks of frames, "
        "paired between results and widened for errors that persist from block to block."
    ) * any(each.interval for own in overall.estimates.values() for each in own.values())
    by, estimates = ranking.by if ranking else "", {name: overall.estimates[name] for name in names}
    unranked = "No winner is named, since values can disagree. Rank by one with --by METRIC.VALUE."
    sets = f" on {len(comparison.by_data)} data sets" * bool(comparison.pooled)
    return Overview(
        title=f"Comparison of {' and '.join(names) if len(names) < 3 else f'{len(names)} results'}{sets}",
        subtitle=_against(scored.values()),
        warnings=messages.warnings(scored, failures, lambda text, name: for_result(text, named[name].result)),
        notes=notes,
        by=by,
        verdict=ranking.verdict if ranking else unranked,
        cards_title=f"The first {MOST_ROWS} results" * (len(names) > MOST_ROWS),
        cards=cards(estimates, comparison.declared, by, overall.incomparable),
        grids=grids,
        methods=methods.of(scored, declarations, intervals),
    )


def _of_sweep(sweep: Sweep, declarations: Mapping[str, Any]) -> Overview:
    scored = {f"trial {trial.id}": trial.scores for trial in sweep.trials if trial.scores}
    failures = [
        f"trial {trial.id} ({_with_data(label(trial.parameters), trial.data)}), "
        f"{trial.state.replace('_', ' ')}: {trial.message}"
        for trial in sweep.trials
        if trial.state != "scored"
    ]
    best, settings = sweep.best, len({label(trial.parameters) for trial in sweep.trials})
    shown = cards({"": best.values}, sweep.declared, sweep.by) if best else []
    if best and best.held_out:
        key = f"{sweep.by}, without the tuning frames"
        shown[:0] = cards({"": {key: best.held_out}}, {key: sweep.declared[sweep.by]}, key)
    frames = ", ".join(_with_data(f"frame {frame}", data) for data, frame in sweep.tuning_frames.items())
    plan = [[Cell(key), Cell(methods.spelt(value))] for key, value in sweep.plan.items()]
    return Overview(
        title=f"Sweep over {settings:,} setting{'s' * (settings != 1)}",
        subtitle=f"{len(scored):,} of {len(sweep.trials):,} trials scored",
        warnings=messages.warnings(scored, failures, lambda text, _: for_plan(text)),
        notes=messages.notes(scored),
        by=sweep.by,
        verdict=sweep.ranking.verdict,
        cards_title=f"The best settings: {label(best.parameters)}" if best else "",
        cards=shown,
        grids={"All trials": tables.of_trials(sweep), "The plan": Grid([Cell("key"), Cell("value")], plan)},
        methods=methods.of(scored, declarations, f"The settings were chosen on {frames}." * bool(frames)),
    )


def _with_data(name: str, data: str) -> str:
    return f"{name} on {data}" if data else name


def _against(every: Iterable[Scores]) -> str:
    truths = filter(None, (described(scores, "truth") for scores in every))
    names = list(dict.fromkeys(truth.get("name", "a ground truth") for truth in truths))
    return f"Against {tables.some(names)}" if names else "Without a ground truth"
