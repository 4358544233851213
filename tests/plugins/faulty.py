"""A plugin whose metrics, but for `sound`, have one fault each."""

import itertools
from dataclasses import replace

import numpy as np
from pydantic import Field

from scopescore import InputError, work
from scopescore.plugin import LENGTH, Inputs, Metric, Parameters, Report, Undefined, Value, hookimpl

_calls = itertools.count()


class Counter:
    """Counts the result's points, unless another way to add or report is given."""

    def __init__(self, add, report):
        self._add, self._report, self._count = add, report, 0

    def add(self, block):
        self._count = self._add(self._count, block)

    def report(self):
        report = self._report(self._count)
        return report if isinstance(report, Report) else Report({"n": report})


def metric(name, add=lambda count, block: count + len(block.result), report=lambda count: count, **changes):
    sound = Metric(
        name=name,
        summary="Counts",
        scorer=lambda parameters: Counter(add, report),
        values={"n": Value("a count")},
        tables={"t": "a table"},
    )
    return replace(sound, **changes)


def table(**columns):
    return lambda count: Report({"n": count}, {"t": columns})


def refuse(count, block):
    raise InputError("INPUT_INCOMPLETE", "needs more")


def sort_in_place(count, block):
    block.result.coordinates.sort(axis=0)
    return 0


def rewrite_unchanged(count, block):
    block.result.coordinates[:] += 0
    return 0


def erase_labels(count, block):
    block.result[0][:] = 0
    return 0


def rows(block):
    return list(range(len(block.result)))


def spoil_shared_work(count, block):
    block.shared(rows).append(0)
    return len(block.shared(rows))


def force_a_write(count, block):
    block.result.coordinates.setflags(write=True)
    block.result.coordinates[:] += 1
    return 0


class Draining(Counter):
    def report(self):
        report, self._count = super().report(), 0
        return report


class Undescribed(Parameters):
    radius: float = 1


class Required(Parameters):
    radius: float = Field(description="in nm")


class Unbounded(Parameters):
    radius: float = Field(np.inf, description="in nm")


@hookimpl
def scopescore_metrics():
    return [
        metric("sound"),
        metric("Bad-Name"),
        metric("no_summary", summary=""),
        metric("undescribed_value", values={"n": Value("")}),
        metric("undescribed_parameter", parameters=Undescribed),
        metric("infinite_default", parameters=Unbounded),
        metric("unset_parameter", parameters=Required),
        metric("needy_default", parameters=Required, inputs=Inputs(default_for=("markers",))),
        metric("always_refuses", add=refuse),
        metric("never_defined", report=lambda count: Undefined("too few points")),
        metric("admits_no_scene", inputs=Inputs(dimensions=(7,))),
        metric("undeclared", report=lambda count: Report({"n": 1, "extra": 2})),
        metric("ragged", report=table(a=[1], b=[1, 2])),
        metric("bare_nan", report=lambda count: count or np.nan),
        metric("no_reason", report=lambda count: Undefined("")),
        metric("infinite_entry", report=table(a=[np.inf])),
        metric("divides_by_zero", report=lambda count: 1 / count),
        metric("perfect_when_empty", values={"n": Value("an error", LENGTH, "lower")}),
        metric("sorts_in_place", add=sort_in_place),
        metric("needs_writable", add=rewrite_unchanged),
        metric("erases_labels", add=erase_labels, inputs=Inputs(types=("masks",))),
        metric("remembers", report=lambda count: next(_calls)),
        metric("counts_threads", report=lambda count: work.threads()),
        metric("last_block_only", add=lambda count, block: len(block.result)),
        metric("drains", scorer=lambda _: Draining(lambda count, block: count + len(block.result), int)),
        metric("huge_count", report=lambda count: 2**70),
        metric("zero_byte", report=table(a=["a\0b"])),
        metric("spoils_shared_work", add=spoil_shared_work),
        metric("forces_a_write", add=force_a_write),
    ]
