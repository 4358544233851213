"""Scoring one request from start to end."""

from typing import Any

from scopescore import events, work
from scopescore.data import Input
from scopescore.engine.blocks import blocks
from scopescore.engine.conventions import Conventions
from scopescore.engine.numbering import pair_frames
from scopescore.engine.provenance import provenance
from scopescore.engine.request import Request, refusal
from scopescore.engine.task import Task
from scopescore.events import log
from scopescore.scores import Score, Scores


def score(request: Request, truth: Input | None, result: Input) -> Scores:
    """Every metric's score. A metric that fails carries its error; if all fail, the first error is raised."""
    inputs = {"result": result} if truth is None else {"truth": truth, "result": result}
    with events.collect() as logs:
        for side, data in inputs.items():
            for event in data.source.events:
                events.retell(event, input=side)
        truth, result = reconciled(truth, result)
        tasks = [
            Task(job, result.unit, refusal(job.metric, truth, result)) for job in request.jobs(truth, result)
        ]
        if truth is not None and not all(task.error for task in tasks):
            check_inputs(request, truth, result)
        for block in blocks(truth, result, {}, whole=True):
            for task in tasks:
                task.add(block)
            if all(task.error for task in tasks):
                break
        return finish(tasks, logs, provenance(request.registry, inputs))


def reconciled(truth: Input | None, result: Input) -> tuple[Input | None, Input]:
    """The pair as metrics get it: in the same axes, unit, origin and frame numbers."""
    conventions = Conventions(truth, result)
    result = conventions.apply(result, "result")
    return (None, result) if truth is None else pair_frames(conventions.apply(truth, "truth"), result)


def finish(tasks: list[Task], logs: list[events.Event], origin: dict[str, Any]) -> Scores:
    """The tasks' final scores, or the first error if all of them failed."""
    scores = {task.metric.name: _final_score(task) for task in tasks}
    errors = [task.error for task in tasks if task.error]
    if len(errors) == len(tasks):
        raise errors[0]
    seeds = {name: score.parameters["seed"] for name, score in scores.items() if "seed" in score.parameters}
    return Scores(scores, logs, origin | ({"seeds": seeds} if seeds else {}))


def check_inputs(request: Request, truth: Input, result: Input) -> None:
    try:
        request.registry.hook.scopescore_check_inputs(truth=truth, result=result)
    except Exception as error:
        log.warning("check_failed", message=f"a check for mistakes failed: {error}", exc_info=error)


def _final_score(task: Task) -> Score:
    name = task.metric.name
    work.progress(name)
    score = task.score()
    if score.error:
        log.info("metric_failed", metric=name, reason=score.error.reason, message=score.error.message)
    else:
        log.info("metric_finished", metric=name, duration_s=round(task.seconds, 6))
    return score
