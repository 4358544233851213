"""Checks of what a metric does, on every scene that its declaration admits."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore import local
from scopescore.data import Input, Lineage, Masks, Part, Points
from scopescore.engine.request import kind_of, refusal
from scopescore.plugin import LENGTH, Block, Report, Scorer, Undefined
from scopescore.scores import Score, Scores
from scopescore.testing.subject import TWIN, Subject, during, offering, require, require_same
from scopescore.v1 import scores_pb2
from scopescore.wire.packing import Packer
from scopescore.wire.results import decode_scores, encode_scores
from scopescore.wire.unpacking import Unpacker

LIVE_TOLERANCE = 1e-9
"""Sums that are taken frame by frame may round differently."""

Check = Callable[[Subject], None]


def _on_every_scene(check: Callable[[Subject, Input | None, Input], None]) -> Check:
    @wraps(check)
    def on_all(subject: Subject) -> None:
        for name, truth, result in subject.scenes():
            with during(f"scene {name}"):
                check(subject, truth, result)

    return on_all


def some_scene_gets_a_number(subject: Subject) -> None:
    """For the first declared value. Otherwise the other checks would pass without seeing the metric work."""
    seen, headline = {}, next(iter(subject.metric.values), "")
    for name, truth, result in subject.scenes():
        with during(f"scene {name}"):
            outcome = subject.score(truth, result)
        if isinstance(outcome, Score) and outcome.values.get(headline) is not None:
            return
        seen[name] = outcome.undefined.get(headline) if isinstance(outcome, Score) else outcome.message
    raise AssertionError(f"no scene gets a number for {headline}; pass one of your own as `scenes`: {seen}")


@_on_every_scene
def reports_only_what_it_declares(subject: Subject, truth: Input | None, result: Input) -> None:
    """The engine fails a metric for an undeclared name or a ragged table, as it does for a crash."""
    subject.score(truth, result)


@_on_every_scene
def values_are_strict_json(subject: Subject, truth: Input | None, result: Input) -> None:
    """JSON has neither NaN nor infinity, and a user who gets no number wants to know why."""
    for report in _reports(subject, truth, result):
        for name, value in report.values.items():
            if isinstance(value, Undefined):
                require(value.reason, f"{name} is undefined without a reason")
            else:
                require(math.isfinite(value), f"{name} is {value}; report Undefined(reason)")
        for table, columns in report.tables.items():
            for name, column in columns.items():
                entries = np.asarray(column)
                infinite = entries.dtype.kind == "f" and np.isinf(entries).any()
                require(not infinite, f"{table}.{name} holds an infinity, which JSON loses; use NaN")


@_on_every_scene
def empty_input_gets_a_deliberate_answer(subject: Subject, truth: Input | None, result: Input) -> None:
    """A number, Undefined or an InputError. A distance of 0 would rank finding nothing as perfect."""
    if _is_empty(result) or (truth is not None and _is_empty(truth)):
        outcome = subject.score(truth, result)
        if isinstance(outcome, Score) and truth is not None and _is_empty(truth) != _is_empty(result):
            for name, value in outcome.values.items():
                declared = subject.metric.values[name]
                is_error_length = declared.better == "lower" and declared.unit.startswith(
                    (LENGTH, "nm", "px")
                )
                require(value != 0 or not is_error_length, f"{name} is a perfect 0 though a side is empty")


@_on_every_scene
def inputs_are_not_modified(subject: Subject, truth: Input | None, result: Input) -> None:
    """Inputs are the caller's own memory, behind read-only views."""
    before = [array.copy() for array in _arrays(truth, result)]
    subject.score(truth, result)
    after = list(_arrays(truth, result))
    unchanged = len(before) == len(after) and all(
        old.tobytes() == new.tobytes() for old, new in zip(before, after, strict=True)
    )
    require(unchanged, "it changed its input")


@_on_every_scene
def is_repeatable(subject: Subject, truth: Input | None, result: Input) -> None:
    """A worker serves many requests. Chance comes from a `seed` parameter."""
    first = subject.score(truth, result, threads=1)
    require_same(subject.score(truth, result, threads=1), first, "the second time")


@_on_every_scene
def is_independent_of_threads(subject: Subject, truth: Input | None, result: Input) -> None:
    """A laptop and a server give the same digits."""
    require_same(subject.score(truth, result, threads=1), subject.score(truth, result), "on one thread")


@_on_every_scene
def live_totals_equal_batch(subject: Subject, truth: Input | None, result: Input) -> None:
    """With the truth up front and with each frame, and with a report after every frame."""
    sides = [side for side in (truth, result) if side is not None]
    batch = subject.score(truth, result)
    if isinstance(batch, Score) and all(len(side.frames) for side in sides):
        frames = sorted({frame for side in sides for frame in side.frames.tolist()})
        ways = {"live": truth}
        # A frame without an image is never sent, so its truth could not come with it.
        if truth is not None and all(_frame_of(result, frame) is not None for frame in frames):
            ways["live with the truth in each frame"] = None
        for way, known in ways.items():
            with during(way):
                final = _live(subject, known, truth if known is None else None, result, frames)
            require_same(final, batch, way, LIVE_TOLERANCE)


@_on_every_scene
def survives_the_wire(subject: Subject, truth: Input | None, result: Input) -> None:
    """Counts fit 64 bits, and columns have types that the wire has."""
    if isinstance(score := subject.score(truth, result), Score):
        try:
            sent = encode_scores(Scores({subject.name: score}, [], {}), Packer(room=sys.maxsize))
        except (TypeError, ValueError) as error:
            raise AssertionError(f"the result cannot be sent: {error}") from None
        received = decode_scores(scores_pb2.Scores.FromString(sent.SerializeToString()), Unpacker())
        require_same(received[subject.name], score, "after the wire")


@_on_every_scene
def is_unaffected_by_other_metrics(subject: Subject, truth: Input | None, result: Input) -> None:
    """Nor does it affect them. Metrics of one request share their input and their common work."""
    metric, kind = subject.metric, kind_of(truth, result)
    others = [
        other
        for other in subject.registry.metrics.values()
        if other is not metric and kind in other.inputs.default_for and not refusal(other, truth, result)
    ]
    company = [metric, *others, replace(metric, name=TWIN)]
    alone = {one.name: subject.score_together([one], truth, result)[one.name] for one in company}
    if any(isinstance(outcome, Score) for outcome in alone.values()):
        for name, outcome in subject.score_together(company, truth, result).items():
            with during(name):
                require_same(outcome, alone[name], f"in one request with {subject.name}")


class _Watched:
    """Keeps a scorer's reports as it made them, before the engine tidies them."""

    def __init__(self, scorer: Scorer, reports: list[Report]) -> None:
        self._scorer, self._reports = scorer, reports

    def add(self, block: Block[Any]) -> None:
        self._scorer.add(block)

    def report(self) -> Report:
        self._reports.append(self._scorer.report())
        return self._reports[-1]


def _reports(subject: Subject, truth: Input | None, result: Input) -> list[Report]:
    reports: list[Report] = []
    subject.score(truth, result, scorer=lambda parameters: _Watched(subject.metric.open(parameters), reports))
    return reports


def _live(
    subject: Subject, known: Input | None, truth: Input | None, result: Input, frames: list[int]
) -> Score:
    name, registry = subject.name, offering([subject.metric])
    with local.live(known, [name], {name: subject.parameters}, every={name: 1}, registry=registry) as session:
        for frame in frames:
            if (found := _frame_of(result, frame)) is None:
                continue
            update = session.add(found, None if truth is None else _frame_of(truth, frame), number=frame)
            for score in (*update.frame.values(), *update.total.values()):
                if score.error:
                    raise score.error
        return session.finish()[name]


def _frame_of(data: Input, frame: int) -> Input | None:
    """None for masks that have no image of it."""
    part = data.during(frame, frame)
    return None if isinstance(part, Masks) and not len(part) else part


def _is_empty(data: Input) -> bool:
    return not (any(image.any() for image in data) if isinstance(data, Masks) else len(data))


def _arrays(*parts: Part | None) -> Iterator[NDArray[Any]]:
    for part in parts:
        if isinstance(part, Points):
            yield from (column for column in (part.coordinates, part.frame, part.id) if column is not None)
            yield from part.attributes.values()
        elif isinstance(part, Masks):
            yield from part
        elif isinstance(part, Lineage):
            yield from (part.label, part.begin, part.end, part.parent)
        if isinstance(part, Input):
            yield from _arrays(*part.parts.values())
