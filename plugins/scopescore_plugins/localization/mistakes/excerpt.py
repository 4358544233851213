"""A bounded part of a pair in which the estimates keep their true partners."""

import math
from typing import Any, NamedTuple

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.localization.axes import in_xyz
from scopescore_plugins.localization.mistakes.fix import Fix

MOST_LAG = 2
PROBES = 512
"""The most estimates that are looked at closely."""

_ROWS = 4096


class Excerpt(NamedTuple):
    truth: Floats
    result: Floats
    frames: tuple[Integers, Integers] | None
    """Of both sides, if partners share a frame."""
    is_patch: bool


def excerpt(truth: Points, result: Points, fix: Fix | None, framed: bool, wide: bool = False) -> Excerpt:
    """The pair after the `fix`. If `framed`, a run of frames from the middle of the movie.

    What is still too large is cut down to a patch, unless a partner may lie anywhere and it must be `wide`.
    """
    true, found, frames = in_xyz(truth, result), in_xyz(result, truth), None
    if framed and truth.frame is not None and result.frame is not None:
        shift = fix.frame_shift if fix else 0
        first, last = _run_of_frames(truth, result, shift)
        found, found_frame = _during(found, result, first, last)
        true, true_frame = _during(true, truth, first + shift - MOST_LAG, last + shift + MOST_LAG)
        frames = true_frame, found_frame + shift
    if fix:
        true, found = fix.on_truth(true), fix.on_result(found)
    if wide or len(true) <= 2 * _ROWS or not len(found):
        return Excerpt(true, found, frames, False)
    other, own = _patch(true, found)
    frames = frames and (frames[0][other], frames[1][own])
    return Excerpt(true.take(other, axis=0), found.take(own, axis=0), frames, True)


def median(values: Floats, axis: int = -1) -> Any:
    """`numpy.median`, without its overhead."""
    ordered, count = np.sort(values, axis), values.shape[axis]
    return (ordered.take(count // 2, axis) + ordered.take((count - 1) // 2, axis)) / 2


def spread_rows(count: int, most: int) -> Integers:
    """Distinct rows in an order of which every beginning is spread over the whole table."""
    # Steps in the golden ratio fall in with no pattern in the rows.
    step = int(count * (math.sqrt(5) - 1) / 2) or 1
    while count and math.gcd(step, count) > 1:
        step += 1
    return np.arange(0, min(count, most) * step, step) % (count or 1)


def _run_of_frames(truth: Points, result: Points, shift: int) -> tuple[int, int]:
    """The first and last of the result's frames to look at."""
    wanted, found = truth.frames, result.frames
    start = int(found.searchsorted(int(wanted[0]) - shift - MOST_LAG))
    stop = int(found.searchsorted(int(wanted[-1]) - shift + MOST_LAG + 1))
    count = min(math.ceil(_ROWS / max(len(truth) / len(wanted), len(result) / len(found))), stop - start)
    first = (start + stop - count) // 2
    return (int(found[first]), int(found[first + count - 1])) if count else (1, 0)


def _during(coordinates: Floats, points: Points, first: int, last: int) -> tuple[Floats, Integers]:
    assert points.frame is not None
    if first <= points.frames[0] and points.frames[-1] <= last:
        return coordinates, points.frame
    rows = np.flatnonzero((points.frame >= first) & (points.frame <= last))
    return coordinates.take(rows, axis=0), points.frame.take(rows)


def _patch(truth: Floats, result: Floats) -> tuple[Integers, Integers]:
    """The rows in a square about a central estimate. The truth's is the wider, to hold all partners."""
    x, y = result.take(spread_rows(len(result), PROBES), axis=0).T[:2]
    central = (np.abs(x - median(x)) + np.abs(y - median(y))).argmin()
    x, y, some = x[central], y[central], truth.take(spread_rows(len(truth), _ROWS), axis=0)
    rank = max(_ROWS * len(some) // len(truth), 8)
    reach = np.partition(np.maximum(np.abs(some[:, 0] - x), np.abs(some[:, 1] - y)), rank)[rank]
    own, other = np.empty(_ROWS, np.int64), np.empty(8 * _ROWS, np.int64)
    # A part of the result will do, but any row of the truth may be a probe's partner.
    step = max(1, len(result) * rank // len(some) // PROBES // 2)
    return (
        other[: _rows_within(read_only(truth), 1, x, y, reach, other)],
        own[: _rows_within(read_only(result), step, x, y, 0.8 * reach, own)],
    )


@kernel(allocates=False)
def _rows_within(points: Floats, step: int, x: float, y: float, reach: float, rows: Integers) -> int:
    count = 0
    for row in range(np.uint64(0), np.uint64(len(points)), np.uint64(step)):
        rows[np.uint64(count)] = row
        count += (abs(points[row, 0] - x) <= reach) & (abs(points[row, 1] - y) <= reach)
        if count == len(rows):
            break
    return count
