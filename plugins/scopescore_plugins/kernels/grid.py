"""The compiled half of `pairs`.

A search notes hits and not pairs. A hit is two numbers: a truth row with a bit for each lane that holds a
partner, and the place in the grid of the first lane. So neither kernel branches on whether points pair.
"""

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.nearest_tree import signed

Order = NDArray[np.uint32]

_FARTHEST_CELL = 2.0**40
_CELLS_PER_POINT = 4
FEW = 4 * lanes.WIDTH
"""A frame of no more result points is tested whole, as one strip."""
_LANE_BITS = 2**lanes.WIDTH - 1


@kernel(inner=True)
def _cell(place: float) -> int:
    return int(np.floor(min(max(place, -_FARTHEST_CELL), _FARTHEST_CELL)))


@kernel(inner=True)
def _position(points: Floats, row: int) -> tuple[float, float, float]:
    at, axes = np.uint64(row), points.shape[1]
    return points[at, 0], points[at, 1] if axes > 1 else 0.0, points[at, 2] if axes > 2 else 0.0


@kernel(inner=True)
def _shape(points: Floats, rows: Order, scale: Floats) -> tuple[int, int, int]:
    """The cells in a line, in a plane and in all: powers of two that cover the points, if few enough do."""
    spans_x = spans_y = spans_z = 1
    for axis in range(points.shape[1]):
        low, high = np.inf, -np.inf
        # A sample will do, since points outside it wrap around.
        for index in range(0, len(rows), len(rows) // 64 + 1):
            low, high = min(low, points[rows[index], axis]), max(high, points[rows[index], axis])
        # With at least four cells, a cell's neighbours differ.
        span, cells = min((high - low) * scale[axis] + 1, 2.0**20), 4
        while cells < span:
            cells *= 2
        spans_x, spans_y, spans_z = (
            cells if axis == 0 else spans_x,
            cells if axis == 1 else spans_y,
            cells if axis == 2 else spans_z,
        )
    while spans_x * spans_y * spans_z > max(_CELLS_PER_POINT * len(rows), 64):
        if spans_x >= max(spans_y, spans_z):
            spans_x //= 2
        elif spans_y >= spans_z:
            spans_y //= 2
        else:
            spans_z //= 2
    return spans_x, spans_x * spans_y, spans_x * spans_y * spans_z


@kernel(inner=True)
def _count_cells(
    points: Floats,
    rows: Order,
    scale: Floats,
    width: int,
    plane: int,
    cells: int,
    starts: Order,
    homes: Order,
) -> None:
    """Note each point's cell, and where each cell's points will start."""
    for cell in range(cells):
        starts[cell] = 0
    for index in range(len(rows)):
        x, y, z = _position(points, rows[index])
        home = _cell(x * scale[0]) + _cell(y * scale[1]) * width
        homes[index] = (home + (_cell(z * scale[2]) * plane if points.shape[1] > 2 else 0)) & (cells - 1)
        starts[homes[index]] += 1
    total = 0
    for cell in range(cells):
        starts[cell], total = total, total + starts[cell]


def scratch(spans: Integers) -> tuple[Order, Order, Floats]:
    """Room for the grid of the largest frame: each cell's start, each point's cell, and x, y and z apart."""
    largest = int((spans[:, 3] - spans[:, 2]).max(initial=0))
    starts = np.empty(max(_CELLS_PER_POINT * largest, 64) + 3, np.uint32)
    return starts, np.empty(largest, np.uint32), np.zeros(3 * (largest + lanes.WIDTH))


@kernel(allocates=False)
def search(
    truth: Floats,
    result: Floats,
    truth_order: Order,
    result_order: Order,
    in_grid: Order,
    spans: Integers,
    scale: Floats | None,
    bound: float,
    axial: float,
    enough: int,
    most_pairs: int,
    most_tests: int,
    counts: Integers,
    hits: Integers,
    starts: Order,
    homes: Order,
    near: Floats,
) -> tuple[int, int]:
    """Store the hits that fit before the last row. Returns the numbers of hits and pairs; -1 past a limit.

    `in_grid` gets the result rows in the grid's order. `counts`, unless it is empty, gets each truth
    point's pairs, of which no more are sought than `enough`. A pair's squared distance is below `bound`
    and, unless `axial` is negative, z is left out of that and differs by less than `axial`.
    Without a `scale`, the cells for each unit of length, there is no grid and none is compiled.
    """
    stride = len(near) // 3
    deep = truth.shape[1] > 2
    count, pairs, tests = 0, 0, np.int64(0)
    for frame in range(len(spans)):
        offset, size = spans[frame, 2], spans[frame, 3] - spans[frame, 2]
        if not size:
            continue
        members = result_order[offset : offset + size]
        strips, width, plane, cells = 1, 0, 0, 0
        if scale is not None and size > FEW:
            strips, (width, plane, cells) = 1 << (truth.shape[1] - 1), _shape(result, members, scale)
            _count_cells(result, members, scale, width, plane, cells, starts, homes)
        for index in range(size):
            slot, row = index, members[index]
            if scale is not None and cells:
                slot = starts[homes[index]]
                starts[homes[index]] += 1
            in_grid[np.uint64(offset + slot)] = row
            near[slot], near[np.uint64(stride + slot)], near[np.uint64(2 * stride + slot)] = _position(
                result, row
            )
        # Each entry has moved on to where its cell ends. A strip may run past the last cell into the first.
        for cell in range(3 if cells else 0):
            starts[cells + cell] = size + starts[cell]

        for query in range(spans[frame, 0], spans[frame, 1]):
            # Unsorted rows lie all over memory.
            coming = np.int64(truth_order[np.uint64(min(query + 8, len(truth_order) - 1))])
            lanes.prefetch(truth, coming * truth.shape[1])
            lanes.prefetch(truth, (coming + 1) * truth.shape[1] - 1)
            row = truth_order[np.uint64(query)]
            x, y, z = _position(truth, row)
            corner = found = 0
            if scale is not None and cells:
                corner = _cell(x * scale[0]) - 2 + (_cell(y * scale[1] - 0.5) * width if strips > 1 else 0)
                corner += _cell(z * scale[2] - 0.5) * plane if deep else 0
            for strip in range(strips):
                turn, stop = 0, size
                if scale is not None and cells:
                    before = (corner + (strip & 1) * width + (strip >> 1) * plane) & (cells - 1)
                    turn, stop = signed(starts[np.uint64(before)]), signed(starts[np.uint64(before + 3)])
                tests += stop - turn
                while True:
                    place = turn if turn < size else turn - size
                    filled = min(stop - turn, size - place, lanes.WIDTH)
                    dx, dy = lanes.load(near, place) - x, lanes.load(near, stride + place) - y
                    squared = dx * dx + dy * dy
                    if not deep:
                        bits = lanes.bits(squared < bound)
                    else:
                        dz = lanes.load(near, 2 * stride + place) - z
                        if axial < 0:
                            bits = lanes.bits(squared + dz * dz < bound)
                        else:
                            bits = lanes.bits((squared < bound) & (dz < axial) & (dz > -axial))
                    bits &= (1 << filled) - 1
                    hit = np.uint64(min(count, len(hits) - 1))
                    hits[hit, 0], hits[hit, 1] = np.int64(row) << lanes.WIDTH | bits, offset + place
                    count += bits != 0
                    found += _set_bits(bits)
                    turn += filled
                    if turn >= stop:
                        break
                    if found >= enough:
                        tests -= stop - turn
                        break
            if len(counts):
                counts[row] = min(found, enough)
            pairs += found
            if pairs > most_pairs or tests > most_tests:
                return -1, -1
    return count, pairs


@kernel(inner=True)
def _set_bits(bits: int) -> int:
    """LLVM knows this sum as one instruction."""
    word = np.uint64(bits)
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(signed((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@kernel(allocates=False)
def expand(
    truth: Floats,
    result: Floats,
    in_grid: Order,
    hits: Integers,
    truth_rows: Integers,
    result_rows: Integers,
    squared: Floats,
) -> None:
    """Use up the hits, a pair for each bit."""
    hit = np.uint64(0)
    for pair in range(len(squared)):
        word = hits[hit, 0]
        row, partner = word >> lanes.WIDTH, in_grid[np.uint64(hits[hit, 1] + lanes.first_lane(word))]
        hits[hit, 0] = word & (word - 1)
        hit += np.uint64(not word & (word - 1) & _LANE_BITS)
        x, y, z = _position(truth, row)
        other_x, other_y, other_z = _position(result, partner)
        dx, dy, dz = other_x - x, other_y - y, other_z - z
        truth_rows[pair], result_rows[pair], squared[pair] = row, partner, dx * dx + dy * dy + dz * dz
