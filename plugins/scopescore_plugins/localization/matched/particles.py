"""The scorer of `particles`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.data.arrays import Columns, Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Undefined, log, ratio
from scopescore_plugins.growing import Table
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.kernels.keys import earlier_rows, numbered, sorted_by, totals
from scopescore_plugins.kernels.matching import heaviest
from scopescore_plugins.kernels.pairs import Pairs, by_runs
from scopescore_plugins.localization.frames import FramePairing
from scopescore_plugins.localization.matched.declarations import ParticlesParameters

MOST_FILLED = 2**24
"""Points that may be added to the true tracks to fill their gaps."""


class Particles:
    """Any later frame can change which tracks pair, so each report starts over."""

    def __init__(self, parameters: ParticlesParameters) -> None:
        self._gate = parameters.gate
        self._sides = {"truth": Table(), "result": Table()}

    def add(self, block: Block[Points]) -> None:
        block.accumulated(FramePairing)
        self._dimensions = block.result.dimensions
        for table, points in zip(self._sides.values(), (block.truth, block.result), strict=True):
            track, frame = (
                np.empty(0, np.int64) if each is None else each for each in (points.id, points.frame)
            )
            table.extend(track=track, frame=frame, position=points.coordinates.ravel())

    def report(self) -> Report:
        gate = self._gate
        truth, result = (_Tracks(side, table.view(), self._dimensions) for side, table in self._sides.items())
        _doubt_numbering(truth, result)
        truth.fill_gaps()
        own, other, hits, squares, distances = _meetings(truth, result, gate)
        # Tracks with a hit overlap, so the frames in either span are those from the first to the last.
        ends = np.maximum(truth.last[own], result.last[other])
        frames = ends - np.minimum(truth.first[own], result.first[other]) + 1
        gain = gate * (truth.spans[own] - frames + hits) - distances
        chosen = heaviest(own, other, gain)

        saved, tp, paired = float(gain[chosen].sum()), int(hits[chosen].sum()), len(chosen)
        unpaired_cost = gate * len(truth.track)
        spurious_cost = gate * float(np.delete(result.spans, other[chosen]).sum(dtype=np.float64))
        no_tracks = "neither side has a track"
        values = {
            "alpha": ratio(saved, unpaired_cost, "the truth has no track"),
            "beta": ratio(saved, unpaired_cost + spurious_cost, no_tracks),
            "rmse": math.sqrt(squares[chosen].sum() / tp) if tp else Undefined("no tracks pair"),
            "tp": tp,
            "fp": len(result.track) - tp,
            "fn": len(truth.track) - tp,
            "jsc": ratio(tp, len(truth.track) + len(result.track) - tp, no_tracks),
            "tp_tracks": paired,
            "fp_tracks": len(result.ids) - paired,
            "fn_tracks": len(truth.ids) - paired,
            "jsc_theta": ratio(paired, len(truth.ids) + len(result.ids) - paired, no_tracks),
        }
        cost = gate * (frames - hits) + distances
        pairs = {"truth": truth.ids[own], "result": result.ids[other], "hits": hits, "cost": cost}
        return Report(values, {"pairs": {name: column[chosen] for name, column in pairs.items()}})


class _Tracks:
    """One side's points in order of frame. `track` is each point's place in `ids`."""

    def __init__(self, side: str, columns: Columns, dimensions: int) -> None:
        frame, track, position = (
            columns["frame"],
            columns["track"],
            columns["position"].reshape(-1, dimensions),
        )
        if loose := np.count_nonzero(track == -1):
            message = f"{loose:,} point(s) of the {side} belong to no track, and are left out"
            log.warning("points_without_track", input=side, rows=loose, message=message)
            frame, track, position = (values[track != -1] for values in (frame, track, position))
        self.frame, track, self.position = sorted_by(frame, [track, position])
        self.ids, self.track = numbered(track)
        self.first, self.last = np.empty_like(self.ids), np.full_like(self.ids, np.iinfo(np.int64).min)
        if (at := _find_spans(read_only(self.frame), self.track, self.first, self.last)) >= 0:
            raise InputError(
                "DUPLICATE_ID",
                f"the {side}'s track {track[at]} has two points in frame {self.frame[at]}; "
                "give each particle a track id of its own",
            )
        self.spans = self.last - self.first + 1

    def fill_gaps(self) -> None:
        """Add points on the straight line across each gap."""
        if not (lacking := self.spans.sum(dtype=np.float64) - len(self.track)):
            return
        if lacking > MOST_FILLED:
            raise InputError(
                "TOO_LARGE",
                f"gaps in the true tracks span more than {MOST_FILLED:,} frames; number frames one by one",
            )
        earlier = earlier_rows(self.track)
        missing = np.where(earlier < 0, 0, self.frame - self.frame[earlier] - 1)
        after = np.arange(len(missing)).repeat(missing)
        before = earlier[after]
        since = 1 + np.arange(len(after)) - (missing.cumsum() - missing)[after]
        start, end = self.position[before], self.position[after]
        between = start + (end - start) * (since / (missing[after] + 1))[:, None]
        self.frame, self.track, self.position = sorted_by(
            np.concatenate([self.frame, self.frame[before] + since]),
            [np.concatenate([self.track, self.track[before]]), np.concatenate([self.position, between])],
        )


def _doubt_numbering(truth: _Tracks, result: _Tracks) -> None:
    """Filling the truth's gaps invents points where frames are numbered in steps, or by their times."""
    if truth.spans.sum(dtype=np.float64) < 2 * len(truth.track) - len(truth.ids):
        return
    steps = np.diff(np.union1d(truth.frame, result.frame))
    if len(steps) > 1 and steps.min() > 1 and len(truth.track) > len(truth.ids):
        log.warning(
            "frames_not_consecutive",
            message=f"frame numbers rise by {steps.min()} or more on both sides, and the true tracks are "
            "filled in between, where all their points count as missed; number the frames one by one",
        )


def _meetings(
    truth: _Tracks, result: _Tracks, gate: float
) -> tuple[Integers, Integers, Integers, Floats, Floats]:
    """The pairs of tracks that come within the gate: how often, and the sums of squares and of distances."""
    width = max(len(result.ids), 1)

    def in_run(near: Pairs) -> list[NDArray[Any]]:
        keys = truth.track.take(near.truth) * width + result.track.take(near.result)
        return totals(keys, None, near.squared, np.sqrt(near.squared))

    runs = by_runs(in_run, truth.position, result.position, gate, truth.frame, result.frame, strict=True)
    keys, hits, squares, distances = (
        runs[0] if len(runs) == 1 else totals(*map(np.concatenate, zip(*runs, strict=True)))
    )
    return keys // width, keys % width, hits.astype(np.int64), squares, distances


@kernel(allocates=False)
def _find_spans(frame: Integers, track: Integers, first: Integers, last: Integers) -> int:
    """Each track's first and last frame. Returns the first row that repeats a track in a frame, or -1."""
    for row in range(len(frame)):
        if last[track[row]] == frame[row]:
            return row
        last[track[row]] = frame[row]
    for row in range(len(frame) - 1, -1, -1):
        first[track[row]] = frame[row]
    return -1
