"""Kernels that sort points along a Morton curve and cut the curve into a tree of boxes.

The sorted points are `columns`: one row of the array per axis, and a last one with each point's own row
number. A node is (start, stop, first child or 0, group), and group g has its root at node g. A node's box is
its lowest corner, its highest corner and its lowest row number.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel

Array = NDArray[Any]
signed: Any = np.int64
"""Unsigned indexes spare numba a check for negative ones, but turn into floats when mixed with signed."""

LEAF = lanes.WIDTH
"""The most points in a leaf. Only a pile of equal points is larger, and its lowest row comes first."""
START, STOP, CHILD, GROUP = range(4)
SPREAD_BITS = 11


@kernel(allocates=False)
def morton_keys(
    points: Array,
    groups: Array,
    corner: Array,
    scale: float,
    spread: Array,
    bits: int,
    row_bits: int,
    keys: Array,
    start: int,
    stop: int,
) -> None:
    """One sortable integer per point: its group, then its cell's interleaved bits, then its row."""
    dims = points.shape[1]
    last_cell = float((1 << bits) - 1)
    upper = min(SPREAD_BITS * dims, 63)
    for row in range(np.uint64(start), np.uint64(stop)):
        code = groups[row] << (bits * dims) if len(groups) else 0
        for axis in range(dims if bits else 0):
            cell = np.uint32(min(max((points[row, axis] - corner[axis]) * scale, 0.0), last_cell))
            code |= (spread[cell & (1 << SPREAD_BITS) - 1] | spread[cell >> SPREAD_BITS] << upper) << axis
        keys[row] = code << row_bits | signed(row)


@kernel(allocates=False)
def gather(points: Array, keys: Array, row_bits: int, columns: Array, start: int, stop: int) -> None:
    dims, mask = points.shape[1], (1 << row_bits) - 1
    for place in range(np.uint64(start), np.uint64(stop)):
        coming = (keys[min(signed(place) + 48, stop - 1)] & mask) * dims
        lanes.prefetch(points, coming)
        lanes.prefetch(points, coming + dims - 1)
        row = np.uint64(keys[place] & mask)
        for axis in range(dims):
            columns[axis, place] = points[row, axis]
        columns[dims, place] = signed(row)


@kernel(allocates=False)
def split(
    keys: Array,
    row_bits: int,
    group_shift: int,
    roots: int,
    most: int,
    columns: Array,
    nodes: Array,
    stack: Array,
) -> tuple[int, int]:
    """Fill `nodes` down to leaves of at `most` so many points; return their number and the greatest depth.

    The roots are the groups or, with a negative `group_shift`, the nodes that are there. Larger leaves than
    LEAF are cut by the keys alone, and so may hold more.
    """
    count, deepest, end = roots, 0, signed(0)
    for root in range(roots):
        if group_shift >= 0:
            begin, end = end, _first_from(keys, end, len(keys), (root + 1) << group_shift)
            _set_node(nodes, root, begin, end, root)
        group = signed(nodes[root, GROUP])
        stack[0, 0], stack[0, 1], height = root, 0, 1
        while height:
            height -= 1
            node, depth = stack[height, 0], stack[height, 1]
            deepest = max(deepest, depth)
            start, stop = signed(nodes[node, START]), signed(nodes[node, STOP])
            if stop - start <= most:
                continue
            differing = keys[start] ^ keys[stop - 1]
            if differing >> row_bits:
                for shift in (1, 2, 4, 8, 16, 32):
                    differing |= differing >> shift
                middle = _first_from(keys, start, stop, keys[stop - 1] & ~(differing >> 1))
            else:
                middle = _split_cell(columns, start, stop) if most == LEAF else stop
                if middle == stop:
                    continue
            nodes[node, CHILD] = count
            _set_node(nodes, count, start, middle, group)
            _set_node(nodes, count + 1, middle, stop, group)
            stack[height, 0], stack[height, 1] = count + 1, depth + 1
            stack[height + 1, 0], stack[height + 1, 1] = count, depth + 1
            count, height = count + 2, height + 2
    return count, deepest


@kernel(inner=True)
def _set_node(nodes: Array, node: int, start: int, stop: int, group: int) -> None:
    nodes[node, START], nodes[node, STOP], nodes[node, CHILD], nodes[node, GROUP] = start, stop, 0, group


@kernel(inner=True)
def _first_from(keys: Array, start: int, stop: int, key: int) -> int:
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (keys[np.uint64(start + half - 1)] < key)
        size -= half
    return start + 1 if size and keys[start] < key else start


@kernel(inner=True)
def _split_cell(columns: Array, start: int, stop: int) -> int:
    """Halve points that the keys cannot tell apart along their widest axis. A pile stays whole."""
    dims = len(columns) - 1
    widest, width, cut = 0, 0.0, 0.0
    for axis in range(dims):
        low, high = _extent(columns, axis, start, stop)
        if high - low > width:
            widest, width, cut = axis, high - low, (low + high) / 2
            cut = cut if cut < high else low
    if not width:
        for place in range(start + 1, stop):
            if columns[dims, place] < columns[dims, start]:
                columns[dims, place], columns[dims, start] = columns[dims, start], columns[dims, place]
        return stop
    middle = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        below = columns[widest, place] <= cut
        # Swapping every point costs less than a branch that cannot be predicted.
        for axis in range(dims + 1):
            columns[axis, place], columns[axis, middle] = columns[axis, middle], columns[axis, place]
        middle += np.uint64(below)
    return int(signed(middle))


@kernel(inner=True)
def _extent(columns: Array, axis: int, start: int, stop: int) -> tuple[float, float]:
    low, high = lanes.full(np.inf), lanes.full(-np.inf)
    for place in range(start, stop, lanes.WIDTH):
        values, inside = lanes.load(columns, axis * columns.shape[1] + place), lanes.numbers(place) < stop
        low = lanes.where(inside & (values < low), values, low)
        high = lanes.where(inside & (values > high), values, high)
    return lanes.smallest(low), lanes.largest(high)


@kernel(allocates=False)
def enclose(columns: Array, nodes: Array, boxes: Array, with_leaves: bool) -> None:
    """Fill in the boxes of the parents and, unless they are there, first those of the leaves."""
    dims = len(columns) - 1
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        if child:
            for side in range(2 * dims + 1):
                left, right = boxes[child, side], boxes[child + 1, side]
                boxes[node, side] = max(left, right) if dims <= side < 2 * dims else min(left, right)
        elif with_leaves:
            start, stop = signed(nodes[node, START]), signed(nodes[node, STOP])
            for axis in range(dims):
                boxes[node, axis], boxes[node, dims + axis] = _extent(columns, axis, start, stop)
            boxes[node, 2 * dims] = _extent(columns, dims, start, stop)[0]
