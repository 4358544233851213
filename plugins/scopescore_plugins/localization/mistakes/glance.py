"""Clearing a right pair in one kernel, where the diagnosis would cost more than the score.

It asks what `Diagnosis` first asks, of 32 probes and then twice as many each time, and stops as soon as all
answers are plain. What it cannot clear is diagnosed, so it decides nothing about a doubtful pair.
"""

import math

import numpy as np

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.kernels.nearest_tree import signed
from scopescore_plugins.localization.mistakes.excerpt import MOST_LAG, PROBES, Excerpt, spread_rows

LEAST_PROBES = 8
DECOY_STEP = 5
"""How far a decoy lies from its estimate, in median distances to the truth."""
NEGLIGIBLE_NM = 7.0
"""A median error up to this is no sign of an offset, even in dense data that understates it."""
CLOSE_NM = 50.0
"""How near a true point an estimate must lie to speak for a numbering of the frames."""
LEAST_GAIN = 1.25
"""How many times as many must do so for another numbering to be suggested."""
MOST_SLOPE = 1.25
"""Of one side's z on the other's."""

_FIRST_PROBES = 32
_MOST_FRAMES = 2**16
_X, _Y, _Z, _FRAME, _SQUARED, _PARTNER, _OTHER = range(7)
"""The rows of the probes' table."""
_NO_FRAMES = read_only(np.empty(0, np.int64))


def plainly_right(pair: Excerpt, in_nm: bool, begin_together: bool) -> bool:
    """Unless the tables `begin_together`, their numbering must be so good that no other could beat it."""
    if min(len(pair.result), 2 * len(pair.truth)) < LEAST_PROBES:
        return False
    frames, first, span = (_NO_FRAMES, _NO_FRAMES), 0, 1
    if pair.frames:
        frames = read_only(pair.frames[0]), read_only(pair.frames[1])
        first = int(frames[0].min())
        if (span := int(frames[0].max()) - first + 1) > _MOST_FRAMES:
            return False
    truth, starts = np.empty((3, len(pair.truth) + lanes.WIDTH)), np.zeros(span + 2, np.int64)
    rows = spread_rows(len(pair.result), PROBES)
    probes = np.empty((_OTHER + 1, len(rows)))
    _arrange(read_only(pair.truth), read_only(pair.result), *frames, first, rows, truth, starts, probes)
    deep, framed = pair.truth.shape[1] == 3, bool(pair.frames)
    fits, right = _glance(truth, starts, probes, in_nm, deep, framed, begin_together)
    if fits or framed or pair.is_patch or len(rows) < _FIRST_PROBES:
        return right
    return _unrelated(truth, starts, probes, read_only(pair.result))


@kernel(allocates=False)
def _arrange(
    true: Floats,
    found: Floats,
    true_frame: Integers,
    found_frame: Integers,
    first: int,
    rows: Integers,
    truth: Floats,
    starts: Integers,
    probes: Floats,
) -> None:
    """Give each axis a row, and sort the truth so that frame f, from the `first`, begins at starts[f]."""
    last_axis = true.shape[1] - 1
    for row in range(len(true_frame)):
        starts[true_frame[row] - first + 2] += 1
    for frame in range(2, len(starts)):
        starts[frame] += starts[frame - 1]
    for row in range(len(true)):
        place = row
        if len(true_frame):
            place = starts[true_frame[row] - first + 1]
        starts[true_frame[row] - first + 1 if len(true_frame) else 1] = place + 1
        truth[_X, place], truth[_Y, place], truth[_Z, place] = (
            true[row, 0],
            true[row, 1],
            true[row, last_axis],
        )
    for probe in range(len(rows)):
        row = rows[probe]
        probes[_X, probe], probes[_Y, probe] = found[row, 0], found[row, 1]
        probes[_Z, probe] = found[row, last_axis]
        probes[_FRAME, probe] = found_frame[row] - first if len(found_frame) else 0


@kernel(allocates=False)
def _glance(
    truth: Floats,
    starts: Integers,
    probes: Floats,
    in_nm: bool,
    deep: bool,
    framed: bool,
    begin_together: bool,
) -> tuple[bool, bool]:
    """Whether the pair fits, and whether it is right. Probes that meet any true point move to the front."""
    most, seen, count = probes.shape[1], signed(0), signed(0)
    fits, centred, numbered, level = False, False, not framed, not deep
    while seen < most:
        known, seen = seen, min(max(2 * seen, _FIRST_PROBES), most)
        for probe in range(known, seen):
            for row in range(_SQUARED):
                probes[row, count], probes[row, probe] = probes[row, probe], probes[row, count]
            x, y, frame = probes[_X, count], probes[_Y, count], probes[_FRAME, count]
            probes[_SQUARED, count], probes[_PARTNER, count] = _nearest(truth, starts, x, y, frame)
            count += probes[_SQUARED, count] < np.inf
        if count < min(most, _FIRST_PROBES // 2):
            continue
        typical = math.sqrt(_median(probes[_SQUARED, :count]))
        # Standard errors to allow for the probes that were not seen.
        doubt = 2 * math.sqrt(1 - seen / most)
        if not fits:
            lead, by_chance = _decoys(truth, starts, probes, count, typical)
            fits = lead >= 4 * math.sqrt(count) or by_chance >= 2.5 * (1 + LEAST_PROBES / count) * typical
            if lead < 0:
                break
            if not fits:
                continue
        least = NEGLIGIBLE_NM if in_nm else typical / 2
        centred = centred or _is_centred(truth, probes, count, 2.5 * typical, least, doubt)
        level = level or _is_level(truth, probes, count, typical, 1.5 * doubt)
        close = CLOSE_NM if in_nm else typical
        numbered = numbered or _is_numbered(truth, starts, probes, seen, close, begin_together, doubt)
        if centred and numbered and level:
            return True, True
    return fits, False


@kernel(allocates=False)
def _unrelated(truth: Floats, starts: Integers, probes: Floats, result: Floats) -> bool:
    """Whether two sets fill the same box and meet only by chance, however one of them is turned in it."""
    typical = math.sqrt(_median(probes[_SQUARED, :_FIRST_PROBES]))
    if not 0 <= _decoys(truth, starts, probes, signed(_FIRST_PROBES), typical)[1] < 1.5 * typical:
        return False
    left, right = _ends(truth[_X, : starts[1]])
    bottom, top = _ends(truth[_Y, : starts[1]])
    x, y = _ends(result[:, 0]), _ends(result[:, 1])
    if max(abs(x[0] - left), abs(x[1] - right), abs(y[0] - bottom), abs(y[1] - top)) > 0.7 * typical:
        return False
    across, up = (left + right) / 2, (bottom + top) / 2
    for orientation in range(1, 8):
        for probe in range(_FIRST_PROBES):
            u, v = probes[_X, probe] - across, probes[_Y, probe] - up
            u, v = (v, u) if orientation & 4 else (u, v)
            u, v = -u if orientation & 1 else u, -v if orientation & 2 else v
            probes[_OTHER, probe] = _nearest(truth, starts, across + u, up + v, 0.0)[0]
        if math.sqrt(_median(probes[_OTHER, :_FIRST_PROBES])) < 0.6 * typical:
            return False
    return True


@kernel(inner=True)
def _decoys(truth: Floats, starts: Integers, probes: Floats, count: int, typical: float) -> tuple[int, float]:
    """As in `Sample.fits`: the probes' lead over their decoys, and the decoys' median distance; or -1."""
    step, apart, lead = DECOY_STEP * typical, 0, 0
    for probe in range(count):
        x, y, before, turn = probes[_X, probe], probes[_Y, probe], (probe or count) - 1, probe % 2 * 2 - 1
        dx, dy = probes[_X, before] - x, probes[_Y, before] - y
        length = math.sqrt(dx * dx + dy * dy)
        apart += length >= 2 * step
        share = step / (math.sqrt(2) * length) if length else 0.0
        x, y = x + share * (dx - turn * dy), y + share * (dy + turn * dx)
        squared = probes[_OTHER, probe] = _nearest(truth, starts, x, y, probes[_FRAME, probe])[0]
        lead += (squared > probes[_SQUARED, probe]) - (squared < probes[_SQUARED, probe])
    return (lead, math.sqrt(_median(probes[_OTHER, :count]))) if 2 * apart > count else (-1, -1.0)


@kernel(inner=True)
def _is_centred(truth: Floats, probes: Floats, count: int, close: float, least: float, doubt: float) -> bool:
    """Whether plainly under half of the close probes err by over `least`, in each of the four directions."""
    centred = True
    for axis in range(2):
        taken = above = below = 0
        for probe in range(count):
            error = probes[axis, probe] - truth[axis, int(probes[_PARTNER, probe])]
            near = probes[_SQUARED, probe] <= close * close
            taken, above, below = (
                taken + near,
                above + (near & (error > least)),
                below + (near & (error < -least)),
            )
        centred &= 2 * max(above, below) < taken - doubt * math.sqrt(taken)
    return centred


@kernel(inner=True)
def _is_level(truth: Floats, probes: Floats, count: int, close: float, doubt: float) -> bool:
    """Whether, over the close probes, the two sides' z plainly rise together and neither is the steeper."""
    taken = true_sum = found_sum = true_squares = found_squares = products = 0.0
    for probe in range(count):
        # A margin for the rounding of the root, so that the median itself is close.
        if probes[_SQUARED, probe] <= 1.01 * close * close:
            true, found = (
                truth[_Z, int(probes[_PARTNER, probe])] - truth[_Z, 0],
                probes[_Z, probe] - probes[_Z, 0],
            )
            taken, true_sum, found_sum = taken + 1, true_sum + true, found_sum + found
            true_squares, found_squares = true_squares + true * true, found_squares + found * found
            products += true * found
    if not true_squares or not found_squares:
        return True
    true_size = math.sqrt(true_squares - true_sum * true_sum / taken)
    found_size = math.sqrt(found_squares - found_sum * found_sum / taken)
    correlation = (products - true_sum * found_sum / taken) / true_size / found_size
    margin = doubt * math.sqrt(max(1 - correlation * correlation, 0.0) / taken)
    ratio = max(true_size / found_size, found_size / true_size)
    return correlation > margin and ratio * (correlation + margin) < MOST_SLOPE


@kernel(inner=True)
def _is_numbered(
    truth: Floats,
    starts: Integers,
    probes: Floats,
    seen: int,
    close: float,
    begin_together: bool,
    doubt: float,
) -> bool:
    """Whether no other numbering could plainly gain. One that is not tried may bring every probe close."""
    own, rival = 0, 0 if begin_together else seen
    for turn in range(2 * MOST_LAG + 1):
        lag, within = (turn + 1) // 2 * (turn % 2 * 2 - 1), 0
        for probe in range(seen):
            x, y, frame = probes[_X, probe], probes[_Y, probe], probes[_FRAME, probe] + lag
            within += _nearest(truth, starts, x, y, frame)[0] <= close * close
        own, rival = (own, max(rival, within)) if turn else (within, rival)
    return rival + doubt * math.sqrt(max(seen - own, seen // 4)) <= LEAST_GAIN * own


@kernel(inner=True)
def _nearest(truth: Floats, starts: Integers, x: float, y: float, frame: float) -> tuple[float, float]:
    """The squared lateral distance to the nearest true point of a frame, and its place; or infinity."""
    if not 0 <= frame < len(starts) - 2:
        return np.inf, 0.0
    best, best_place, stop = lanes.full(np.inf), lanes.full(0.0), starts[int(frame) + 1]
    places = lanes.numbers(starts[int(frame)])
    for place in range(starts[int(frame)], stop, lanes.WIDTH):
        dx, dy = lanes.load(truth, place) - x, lanes.load(truth, truth.shape[1] + place) - y
        squared = dx * dx + dy * dy
        nearer = (squared < best) & (places < stop)
        best, best_place = lanes.where(nearer, squared, best), lanes.where(nearer, places, best_place)
        places = places + lanes.WIDTH
    least = lanes.smallest(best)
    return least, lanes.smallest(lanes.where(best == least, best_place, np.inf))


@kernel(inner=True)
def _median(values: Floats) -> float:
    median = np.inf
    for value in values:
        within = 0
        for other in range(len(values) if value < median else 0):
            within += values[other] <= value
        if 2 * within > len(values):
            median = value
    return median


@kernel(inner=True)
def _ends(values: Floats) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for row in range(0, len(values), len(values) // 2**14 + 1):
        low, high = min(low, values[row]), max(high, values[row])
    return low, high
