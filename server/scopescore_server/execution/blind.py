"""Scoring against a hidden reference. The answer is built from nothing, so only what is listed here leaks."""

from contextvars import copy_context
from typing import cast

import numpy as np

from scopescore import engine, work
from scopescore.data import Input, Masks, Points
from scopescore.engine.provenance import described
from scopescore.errors import InputError, ScopescoreError
from scopescore.events import log
from scopescore.plugin import LENGTH
from scopescore.scores import Score, Scores
from scopescore.wire.hidden import Hidden

_GRID = 16
_LEAST_COVERAGE = 0.1


def score_blind(request: engine.Request, truth: Input, result: Input, rules: Hidden, name: str) -> Scores:
    if _objects(result, rules.min_objects) < rules.min_objects:
        raise InputError(
            "RESULT_TOO_SMALL", f"a submission to {name} needs at least {rules.min_objects} objects"
        )
    outside = copy_context()
    try:
        # True progress would tell the number of frames, but a job that reports none cannot be cancelled.
        with work.limit(watcher=lambda *_: outside.copy().run(work.progress, "scoring")):
            _require_coverage(truth, result)
            scores = engine.score(request, truth, result)
    except Exception as error:
        log.warning("blind_scoring_failed", reference=name, message=str(error))
        raise withheld(name) from None
    if any(score.error for score in scores.values()):
        raise withheld(name)
    origin = {"inputs": {"truth": {"name": f"ref:{name}", "hidden": True}, "result": described(result)}}
    shown = {metric: _shown(metric, scores[metric], rules, request, result) for metric in rules.metrics}
    return Scores(shown, [], origin | {"versions": request.registry.versions})


def withheld(name: str) -> ScopescoreError:
    """One answer for every failure, since each particular one would say something about the reference."""
    return InputError(
        "NOT_SCORED_BLIND",
        f"the result could not be scored against the hidden reference {name}; check that its type, axes, "
        "unit and frames are as the owner describes them, and that it spreads over the whole field",
    )


def _shown(metric: str, score: Score, rules: Hidden, request: engine.Request, result: Input) -> Score:
    names = [value.partition(".")[2] for value in rules.values if value.partition(".")[0] == metric]
    values = {name: _rounded(score.values.get(name), rules.digits) for name in names}
    declared = {name: request.registry.metric(metric).values[name].unit for name in names}
    return Score(
        version=score.version,
        parameters=score.parameters,
        values=values,
        units={
            name: score.units[name]
            for name in names
            if name in score.units and (result.unit or LENGTH not in declared[name])
        },
        undefined={name: "withheld" for name, value in values.items() if value is None},
    )


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else type(value)(float(f"{value:.{digits}g}"))


def _objects(data: Input, enough: int) -> int:
    """How many distinct objects there are, counted only until there are `enough`."""
    if isinstance(data, Points):
        first = len(np.unique(data.coordinates[: 4 * enough], axis=0))
        return first if first >= enough else len(np.unique(data.coordinates, axis=0))
    assert isinstance(data, Masks)
    count = 0
    for image in data:
        if (count := count + int(np.count_nonzero(np.unique(image)))) >= enough:
            break
    return count


def _require_coverage(truth: Input, result: Input) -> None:
    """One probe, padded with near copies of itself or with points that are far off, is still one probe."""
    if not isinstance(truth, Points) or not isinstance(result, Points) or not len(truth):
        return
    truth, result = cast(tuple[Points, Points], engine.reconciled(truth, result))
    known, found = truth.coordinates, result.coordinates
    if result.frame is not None and len(truth.frames) > 1:
        found = found[np.isin(result.frame, truth.frames)]
    low, high = known.min(axis=0), known.max(axis=0)
    width, plane = (high - low).max() or 1.0, np.argsort(low - high)[:2]
    found = found[((found >= low - width / 4) & (found <= high + width / 4)).all(axis=1)]

    def cells(points: np.ndarray) -> np.ndarray:
        # The grid reaches half a cell past the truth, so that estimates of its outermost points count.
        cell = np.floor((points[:, plane] - low[plane]) / width * (_GRID - 1) + 0.5)
        return np.unique(cell[((cell >= 0) & (cell < _GRID)).all(axis=1)] @ _GRID ** np.arange(len(plane)))

    if (covered := np.isin(cells(known), cells(found)).mean()) < _LEAST_COVERAGE:
        raise InputError("RESULT_TOO_SMALL", f"the result reaches only {covered:.0%} of the reference's area")
