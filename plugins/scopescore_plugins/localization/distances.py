"""The scorers of `rmsmd`."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from scopescore import work
from scopescore.data import Points
from scopescore.data.arrays import Columns, Floats, Integers
from scopescore.plugin import Block, Report, Scorer, Undefined
from scopescore_plugins.growing import Column, Table
from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.nearest import Index, Nearest, side_by_side
from scopescore_plugins.localization.alignment import Aligned
from scopescore_plugins.localization.declarations import RmsmdParameters
from scopescore_plugins.localization.frames import FramePairing, frames_of, places
from scopescore_plugins.localization.neighbours import Partners, empty_side
from scopescore_plugins.localization.runs import ROWS_PER_RUN, in_frame_order, runs
from scopescore_plugins.localization.sides import Sides


def open_rmsmd(parameters: RmsmdParameters) -> Scorer:
    scorer = ByFrame if parameters.mode == "frame" else Pooled
    return Aligned(parameters, scorer) if parameters.align == "rigid" else scorer(parameters)


class Pooled:
    """The modes `movie` and `time`, in which a partner may come from any frame."""

    def __init__(self, parameters: RmsmdParameters) -> None:
        self._parameters = parameters

    def add(self, block: Block[Points]) -> None:
        time_scale = self._parameters.time_scale
        sides = self._sides = block.accumulated(Sides, time_scale)
        truth = self._truth = block.accumulated(Partners, time_scale, "truth").found
        result = block.accumulated(Partners, time_scale, "result").found
        if not (first := sides.result.first):
            self._result_sum, self._result_partners, self._result_rows = 0.0, Table(), Column(np.int64)
            self._paired = np.full(sides.truth.count + 1, -1.0)
        self._result_sum += float(result.squared.sum())
        _mark_pairs(*result, first, truth.place, self._paired)
        if self._parameters.partners:
            partner, squared = result.by_row(sides.result.rows - first, sides.truth_rows[sides.truth.rows])
            rows = np.arange(first, sides.result.count)
            self._result_partners.extend(**_partners(rows, Nearest(partner, squared)))
            self._result_rows.extend(sides.result.rows)

    def report(self) -> Report:
        sides, truth, sums = self._sides, self._truth, np.empty((3, 1))
        counts = sides.truth.count, sides.result.count
        _add_up(truth.squared, self._paired, np.array([0, counts[0]]), sums)
        total, pairs, kernel_total = sums.ravel().tolist()
        values = _values(*counts, total + self._result_sum, int(pairs), kernel_total, empty_side(*counts))
        values["frames_left_out"] = 0
        if not self._parameters.partners:
            return Report(values)
        rows = sides.truth.rows
        own = _partners(sides.truth_rows.copy(), truth.by_row(rows, self._result_rows.values))
        tables = {"truth_partners": own, "result_partners": self._result_partners.view()}
        return Report(
            values, tables | {"kernel_pairs": _pairs(own, rows[self._paired[:-1] == truth.squared])}
        )


class ByFrame:
    """The mode `frame`, in which partners share a frame."""

    def __init__(self, parameters: RmsmdParameters) -> None:
        self._partners = parameters.partners
        extra = ("truth_partners", "result_partners", "kernel_pairs") if parameters.partners else ()
        self._tables = {name: Table() for name in ("frames", *extra)}
        self._truth_rows = self._result_rows = self._frames_left_out = 0
        self._sums = np.zeros(5)

    def add(self, block: Block[Points]) -> None:
        block.accumulated(FramePairing)
        own = block.shared(_score_frames, self._partners)
        self._tables["frames"].extend(**own.table)
        if own.partners:
            forth, back, paired = own.partners
            truth = _partners(self._truth_rows + np.arange(len(block.truth)), forth, self._result_rows)
            result = _partners(self._result_rows + np.arange(len(block.result)), back, self._truth_rows)
            self._tables["truth_partners"].extend(**truth)
            self._tables["result_partners"].extend(**result)
            self._tables["kernel_pairs"].extend(**_pairs(truth, paired))
        self._truth_rows += len(block.truth)
        self._result_rows += len(block.result)
        self._frames_left_out += own.left_out
        self._sums += own.sums

    def report(self) -> Report:
        truth_points, result_points, total, pairs, kernel_total = self._sums.tolist()
        counts = int(truth_points), int(result_points)
        undefined = empty_side(self._truth_rows, self._result_rows)
        if not undefined and not any(counts):
            undefined = Undefined("no frame has points on both sides")
        values = _values(*counts, total, int(pairs), kernel_total, undefined) | {
            "frames_left_out": self._frames_left_out,
            "points_left_out": self._truth_rows + self._result_rows - sum(counts),
        }
        return Report(values, {name: table.view() for name, table in self._tables.items()})


class _FrameScores(NamedTuple):
    table: Columns
    sums: Floats
    """Over the scored frames: the points of each side, the squares, the kernel pairs and their squares."""
    left_out: int
    partners: tuple[Nearest, Nearest, Integers] | None
    """Those of the truth and of the result, and the truth's rows that are in a kernel pair."""


def _score_frames(block: Block[Points], partners: bool) -> _FrameScores:
    frames = block.shared(frames_of)
    # Partners are listed from one run of all rows, as they come.
    rows = 0 if partners else len(block.truth) + len(block.result)
    sides = [
        in_frame_order(side.coordinates, places(frames, side), rows) for side in (block.truth, block.result)
    ]
    sums = np.empty((5, len(frames)))

    def score(run: tuple[int, int]) -> tuple[Nearest, Nearest, Integers] | None:
        one, other = (side.during(*run, len(frames)) for side in sides)
        true, found = side_by_side(partial(Index, *one), partial(Index, *other), len(one[0]), len(other[0]))
        truth, result, paired = found.search(true), true.search(found), np.full(len(true) + 1, -1.0)
        _mark_pairs(*result, 0, truth.place, paired)
        span, count = slice(*run), run[1] - run[0]
        edges, own = (true.edges(count), found.edges(count)), np.empty((2, 3, count))
        _add_up(truth.squared, paired, edges[0], own[0])
        _add_up(result.squared, result.squared, edges[1], own[1])
        sums[0, span], sums[1, span] = (side[1:] - side[:-1] for side in edges)
        sums[2:, span] = own[0]
        sums[2, span] += own[1, 0]
        if not partners:
            return None
        in_kernel = true.rows[paired[:-1] == truth.squared]
        return truth.by_row(true.rows, found.rows), result.by_row(found.rows, true.rows), in_kernel

    listed = work.parallel(score, runs(sides, len(frames), rows), "frames" if rows > 2 * ROWS_PER_RUN else "")
    scored, counts = sums[0] * sums[1] > 0, sums[[0, 1, 3]].astype(np.int64)
    table = {
        "frame": frames,
        "truth_points": counts[0],
        "result_points": counts[1],
        "rmsmd": np.sqrt(np.where(scored, sums[2], np.nan) / (sums[0] + sums[1])),
        "kernel_pairs": counts[2],
    }
    left_out = len(frames) - int(np.count_nonzero(scored))
    return _FrameScores(table, sums.compress(scored, axis=1).sum(axis=1), left_out, listed[0])


@kernel(allocates=False)
def _mark_pairs(places: Integers, squared: Floats, first: int, back: Integers, paired: Floats) -> None:
    """Note the distance at each true point that forms a kernel pair with an estimate, numbered from `first`.

    A true point only ever takes a nearer partner, so the pair lasts as long as the note equals its distance.
    """
    for estimate in range(len(places) if len(back) else 0):
        place = max(places[estimate], 0)
        # Arithmetic in place of a branch that cannot be predicted. All other estimates write a spare entry.
        spare = back[np.uint64(place)] != first + estimate
        paired[np.uint64(place + spare * (len(back) - place))] = squared[estimate]


@kernel(allocates=False)
def _add_up(squared: Floats, paired: Floats, edges: Integers, sums: Floats) -> None:
    """Between each two edges: the sum of all distances, the number of kernel pairs, and the sum of theirs."""
    for group in range(len(edges) - 1):
        total = pairs = kernel_total = lanes.full(0.0)
        for start in range(edges[group], edges[group + 1], lanes.WIDTH):
            inside = lanes.numbers(start) < edges[group + 1]
            distance = lanes.load_where(inside, squared, start, 0.0)
            in_kernel = distance == lanes.load_where(inside, paired, start, -1.0)
            total, pairs = total + distance, pairs + lanes.where(in_kernel, 1.0, 0.0)
            kernel_total = kernel_total + lanes.where(in_kernel, distance, 0.0)
        sums[0, group], sums[1, group], sums[2, group] = (
            lanes.total(total),
            lanes.total(pairs),
            lanes.total(kernel_total),
        )


def _values(
    truth_points: int,
    result_points: int,
    total: float,
    pairs: int,
    kernel_total: float,
    undefined: Undefined | None,
) -> dict[str, float | Undefined]:
    return {
        "rmsmd": undefined or math.sqrt(total / (truth_points + result_points)),
        "msmd": undefined or total / (truth_points + result_points),
        "kernel_msmd": undefined or kernel_total / pairs,
        "kernel_pairs": pairs,
        "truth_points": truth_points,
        "result_points": result_points,
    }


def _partners(rows: Integers, nearest: Nearest, first_partner: int = 0) -> Columns:
    found = nearest.row >= 0
    return {
        "row": rows,
        "partner": np.where(found, nearest.row + first_partner, -1),
        "distance": np.where(found, np.sqrt(nearest.squared), np.nan),
    }


def _pairs(truth_partners: Columns, rows: Integers) -> Columns:
    names = {"truth": "row", "result": "partner", "distance": "distance"}
    rows = np.sort(rows)
    return {name: truth_partners[source][rows] for name, source in names.items()}
