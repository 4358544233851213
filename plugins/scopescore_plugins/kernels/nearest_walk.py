"""Kernels that walk a tree of boxes for the nearest point.

Candidates are ranked by (squared distance, row). A box is skipped only when its gap and its lowest row
rank no better than the best so far. Gaps are summed in the same order as distances, so rounding cannot lift
a gap above the distance of a point inside.
"""

from typing import Any

import numpy as np

from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.nearest_tree import CHILD, GROUP, LEAF, START, STOP, Array, signed

Tree = tuple[Array, Array, Array]
"""Columns, nodes and boxes."""
Pair = tuple[float, float]

NONE = -1.0
"""The row of no point. It wins every tie, so a limit has to be beaten outright."""
PATIENCE = 3
"""The leaves that a joint walk may scan for each of its queries, before they go on alone."""


@kernel(allocates=False)
def search(
    queries: Tree,
    tree: Tree,
    unrolled: tuple[int, ...],
    jointly: bool,
    first_place: int,
    limited: bool,
    places: Array,
    squared: Array,
    stack: Array,
    gaps: Array,
    best: Array,
    first: int,
    last: int,
) -> None:
    """Answer the leaves among the query nodes from `first` to `last`.

    A non-empty `unrolled` has one entry per axis, which makes their number a constant of the compiled code.
    If `limited`, only answers that beat what `squared` holds are written.
    `best` has room for a leaf's distances, then their rows, then their places.
    """
    columns, nodes, _ = queries
    dims = len(unrolled) if len(unrolled) else len(columns) - 1
    for leaf in range(first, last):
        if nodes[leaf, CHILD]:
            continue
        start, stop, size = signed(nodes[leaf, START]), signed(nodes[leaf, STOP]), _size(nodes, leaf)
        inside = lanes.numbers(0) < size
        held = (
            lanes.load_where(inside, squared, start, -1.0) if limited else lanes.where(inside, np.inf, -1.0)
        )
        lanes.store(best, 0, held)
        lanes.store(best, LEAF, lanes.full(NONE))
        lanes.store(best, 2 * LEAF, lanes.full(NONE))
        root = signed(nodes[leaf, GROUP])
        if size and root < len(tree[1]) and tree[1][root, GROUP] == root and _size(tree[1], root):
            done = jointly and _walk_jointly(queries, leaf, tree, root, dims, stack, gaps, best)
            for lane in range(0 if done else size):
                _walk_alone(columns, start + lane, tree, root, dims, stack, gaps, best, lane)

        found, place = lanes.load(best, 0), lanes.load(best, 2 * LEAF)
        if limited:
            inside = found < held
        lanes.store_where(inside, places, start, place + first_place)
        lanes.store_where(inside, squared, start, found)
        for in_pile in range(start + size, stop):
            places[in_pile], squared[in_pile] = places[start], squared[start]


@kernel(inner=True)
def _size(nodes: Array, node: int) -> int:
    """The points of a leaf that need looking at. The first stands for a pile."""
    size = signed(nodes[node, STOP]) - signed(nodes[node, START])
    return int(size if size <= LEAF else 1)


@kernel(inner=True)
def _beats(squared: Any, row: Any, best: Any, best_row: Any) -> Any:
    return (squared < best) | ((squared == best) & (row < best_row))


@kernel(inner=True)
def _fork(
    boxes: Array, child: int, rank: Pair, gap: Pair, stack: Array, gaps: Array, height: int
) -> tuple[Any, float]:
    """Stack the child that ranks behind the other, and return the other with its gap."""
    top = np.uint64(height)
    if rank[1] < rank[0] or (rank[1] == rank[0] and boxes[child + 1, -1] < boxes[child, -1]):
        stack[top], gaps[top] = child, gap[0]
        return np.uint32(child + 1), gap[1]
    stack[top], gaps[top] = child + 1, gap[1]
    return child, gap[0]


@kernel(inner=True)
def _walk_jointly(
    queries: Tree,
    leaf: int,
    tree: Tree,
    root: int,
    dims: int,
    stack: Array,
    gaps: Array,
    out: Array,
) -> bool:
    """One walk for a whole leaf, a query in each lane. Gives up when they turn out to lie far apart."""
    columns, nodes, boxes = tree
    own, start, stride = queries[0], queries[1][leaf, START], queries[0].shape[1]
    best, best_row, best_place = lanes.load(out, 0), lanes.load(out, LEAF), lanes.load(out, 2 * LEAF)
    worst, patience = lanes.largest(best), PATIENCE * (_size(queries[1], leaf) + 2)
    stack[0], gaps[0], height = root, 0.0, 1
    while height and patience:
        height -= 1
        top = np.uint64(height)
        node = stack[top]
        if gaps[top] > worst:
            continue
        if worst < np.inf and nodes[node, CHILD]:
            total = lanes.full(0.0)
            for axis in range(dims):
                at = lanes.load(own, axis * stride + start)
                step = at - lanes.minimum(lanes.maximum(at, boxes[node, axis]), boxes[node, dims + axis])
                total = total + step * step if axis else step * step
            if not lanes.bits(_beats(total, lanes.full(boxes[node, 2 * dims]), best, best_row)):
                continue
        while nodes[node, CHILD]:
            child = nodes[node, CHILD]
            left = right = left_centre = right_centre = 0.0
            for axis in range(dims):
                low, high = queries[2][leaf, axis], queries[2][leaf, dims + axis]
                centre = (low + high) / 2
                left += _gap(low, high, boxes, child, axis, dims)
                right += _gap(low, high, boxes, child + 1, axis, dims)
                left_centre += _gap(centre, centre, boxes, child, axis, dims)
                right_centre += _gap(centre, centre, boxes, child + 1, axis, dims)
            node, gap = _fork(boxes, child, (left_centre, right_centre), (left, right), stack, gaps, height)
            height += 1
            if gap > worst:
                break
        if nodes[node, CHILD]:
            continue
        near = _near(tree, node, queries[2], leaf, dims, worst)
        while near:
            place = np.uint64(nodes[node, START] + lanes.first_lane(near))
            near &= near - 1
            total, row = lanes.full(0.0), lanes.full(columns[dims, place])
            for axis in range(dims):
                step = lanes.load(own, axis * stride + start) - columns[axis, place]
                total = total + step * step if axis else step * step
            nearer = _beats(total, row, best, best_row)
            best_row = lanes.where(nearer, row, best_row)
            best_place = lanes.where(nearer, signed(place), best_place)
            best = lanes.minimum(total, best)
        worst, patience = lanes.largest(best), patience - 1
    lanes.store(out, 0, best)
    lanes.store(out, LEAF, best_row)
    lanes.store(out, 2 * LEAF, best_place)
    return not height


@kernel(inner=True)
def _walk_alone(
    own: Array,
    place: int,
    tree: Tree,
    root: int,
    dims: int,
    stack: Array,
    gaps: Array,
    out: Array,
    lane: int,
) -> None:
    """One query's walk, with a point of the scanned leaf in each lane."""
    columns, nodes, boxes = tree
    best, best_row, stride = out[lane], out[LEAF + lane], columns.shape[1]
    stack[0], gaps[0], height = root, 0.0, 1
    while height:
        height -= 1
        top = np.uint64(height)
        node = stack[top]
        if gaps[top] > best or not _beats(gaps[top], boxes[node, 2 * dims], best, best_row):
            continue
        while nodes[node, CHILD]:
            child = nodes[node, CHILD]
            left = right = 0.0
            for axis in range(dims):
                left += _gap(own[axis, place], own[axis, place], boxes, child, axis, dims)
                right += _gap(own[axis, place], own[axis, place], boxes, child + 1, axis, dims)
            node, gap = _fork(boxes, child, (left, right), (left, right), stack, gaps, height)
            height += 1
            if gap > best:
                break
        if nodes[node, CHILD]:
            continue
        start, total = nodes[node, START], lanes.full(0.0)
        for axis in range(dims):
            step = lanes.load(columns, axis * stride + start) - own[axis, place]
            total = total + step * step if axis else step * step
        rows = lanes.load(columns, dims * stride + start)
        total = lanes.where(lanes.numbers(0) < _size(nodes, node), total, np.inf)
        if lanes.bits(_beats(total, rows, best, best_row)):
            best = lanes.smallest(total)
            best_row = lanes.smallest(lanes.where(total == best, rows, np.inf))
            out[2 * LEAF + lane] = start + lanes.first_lane(lanes.bits(rows == best_row))
    out[lane], out[LEAF + lane] = best, best_row


@kernel(inner=True)
def _near(tree: Tree, leaf: int, boxes: Array, box: int, dims: int, reach: float) -> int:
    """A bit for each point of a leaf whose squared distance to a box is at most `reach`.

    Without a reach yet, no query in the box has further to go than from its far corner to the best point.
    """
    columns, nodes, _ = tree
    total, farthest, size = lanes.full(0.0), lanes.full(0.0), _size(nodes, leaf)
    for axis in range(dims):
        at = lanes.load(columns, axis * columns.shape[1] + nodes[leaf, START])
        step = at - lanes.minimum(lanes.maximum(at, boxes[box, axis]), boxes[box, dims + axis])
        total = total + step * step if axis else step * step
    if reach == np.inf:
        for axis in range(dims):
            at = lanes.load(columns, axis * columns.shape[1] + nodes[leaf, START])
            step = lanes.maximum(at - boxes[box, axis], lanes.full(boxes[box, dims + axis]) - at)
            farthest = farthest + step * step
        reach = lanes.smallest(lanes.where(lanes.numbers(0) < size, farthest, np.inf))
    return int(~lanes.bits(total > reach) & (1 << size) - 1)


@kernel(inner=True)
def _gap(low: float, high: float, boxes: Array, node: int, axis: int, dims: int) -> float:
    """The square of the distance from an interval to a box, along one axis."""
    gap: float = max(boxes[node, axis] - high, low - boxes[node, dims + axis], 0.0)
    return gap * gap
