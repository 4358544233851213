"""The nearest of a few points for very many queries, such as one frame's estimates for a whole truth.

The points are sifted down the queries' tree, and each node keeps those that can be the nearest somewhere in
its box. A point is dropped only if it is farther by more than rounding, so the answers are a walk's.
"""

import numpy as np

from scopescore_plugins.kernels import lanes
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.nearest_tree import CHILD, START, STOP, Array, signed
from scopescore_plugins.kernels.nearest_walk import Tree

MOST_DIMENSIONS = 4
_FEW_PAIRS = 3500
"""So few pairs of a query and a point are not worth another sifting."""
_STEPS_PER_AXIS = 4
"""What a sieve may spend on each query before a walk would have been about as quick."""
_ROUNDING, _UNDERFLOW = 1e-12, 1e-300


@kernel(allocates=False)
def sift(
    queries: Tree,
    points: Array,
    unrolled: tuple[int, ...],
    first_place: int,
    reach: Array,
    places: Array,
    squared: Array,
    kept: Array,
    stack: Array,
) -> bool:
    """As `nearest_walk.search`, without groups. Gives up, and says so, when too few points drop out.

    With a `reach`, only answers that beat what `squared` holds are written. The reach bounds what each node
    holds, and shrinks with it. `kept` has axes and places, of each node's points after its parent's, and
    always by rising row.
    """
    columns, nodes, boxes = queries
    dims, count = len(unrolled) if len(unrolled) else len(columns) - 1, points.shape[1]
    for place in range(count):
        for axis in range(dims + 1):
            kept[axis, signed(points[dims, place])] = (
                points[axis, place] if axis < dims else first_place + place
            )
    stack[0, 0], stack[0, 1], stack[0, 2], height = 0, 0, count, 1
    steps = _STEPS_PER_AXIS * dims * columns.shape[1]
    while height:
        height -= 1
        node, first, last = stack[height, 0], stack[height, 1], stack[height, 2]
        if steps < 0 or 2 * last - first + lanes.WIDTH > kept.shape[1]:
            return False
        end = _keep(boxes, node, dims, reach[node] if len(reach) else np.inf, kept, first, last)
        start, stop, child = signed(nodes[node, START]), signed(nodes[node, STOP]), nodes[node, CHILD]
        steps -= last - first
        if end == last:
            continue
        if child and (stop - start) * (end - last) > _FEW_PAIRS:
            if len(reach):
                reach[node] = min(reach[node], max(reach[child], reach[child + 1]))
            for side in (1, 0):
                stack[height, 0], stack[height, 1], stack[height, 2] = child + side, last, end
                height += 1
            continue
        steps -= (end - last) * ((stop - start) // lanes.WIDTH)
        worst = lanes.full(0.0)
        for at in range(start, stop if steps >= 0 else start, lanes.WIDTH):
            inside = lanes.numbers(at) < stop
            held = (
                lanes.load_where(inside, squared, at, 0.0) if len(reach) else lanes.where(inside, np.inf, 0.0)
            )
            best, best_place = held, lanes.full(0.0)
            for index in range(np.uint64(last), np.uint64(end)):
                total = lanes.full(0.0)
                for axis in range(dims):
                    step = lanes.load(columns, axis * columns.shape[1] + at) - kept[axis, index]
                    total = total + step * step if axis else step * step
                best_place = lanes.where(total < best, kept[dims, index], best_place)
                best = lanes.minimum(total, best)
            lanes.store_where(best < held, places, at, best_place)
            lanes.store_where(best < held, squared, at, best)
            worst = lanes.maximum(best, worst)
        if steps < 0:
            return False
        if len(reach):
            reach[node] = lanes.largest(worst)
    return True


@kernel(inner=True)
def _keep(boxes: Array, node: int, dims: int, reach: float, kept: Array, first: int, last: int) -> int:
    """Append those from `first` to `last` that are within reach and that the most central cannot beat."""
    stride, least, least_index = kept.shape[1], lanes.full(np.inf), lanes.full(0.0)
    for start in range(first, last, lanes.WIDTH):
        total, index = lanes.full(0.0), lanes.numbers(start)
        for axis in range(dims):
            step = (
                lanes.load(kept, axis * stride + start) - (boxes[node, axis] + boxes[node, dims + axis]) / 2
            )
            total = total + step * step if axis else step * step
        nearer = (total < least) & (index < last)
        least, least_index = lanes.where(nearer, total, least), lanes.where(nearer, index, least_index)
    central = np.uint64(lanes.smallest(lanes.where(least == lanes.smallest(least), least_index, np.inf)))
    margin, end = _UNDERFLOW, last
    for axis in range(dims):
        other = kept[axis, central]
        margin += _ROUNDING * max(other - boxes[node, axis], boxes[node, dims + axis] - other) ** 2
    for start in range(first, last, lanes.WIDTH):
        gap = own = rival = lanes.full(0.0)
        for axis in range(dims):
            at, other = lanes.load(kept, axis * stride + start), kept[axis, central]
            low, high = boxes[node, axis], boxes[node, dims + axis]
            # Two squared distances differ linearly, so a point does best in the corner that it leans to.
            corner, step = (
                lanes.where(at > other, high, low),
                at - lanes.minimum(lanes.maximum(at, low), high),
            )
            gap, own = gap + step * step, own + (corner - at) * (corner - at)
            rival = rival + (corner - other) * (corner - other)
        matter = (lanes.numbers(start) < last) & (gap < reach) & (own * (1 - _ROUNDING) < rival + margin)
        for axis in range(dims + 1):
            count = lanes.pack(matter, kept, axis * stride + end, lanes.load(kept, axis * stride + start))
        end += count
    return end
