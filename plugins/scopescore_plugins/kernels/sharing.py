"""Sharing estimates out among emitters of limited room, nearest pairs first, without listing the pairs.

Taking pairs by rising distance has the same outcome as taking, in any order, pairs whose two points are
each other's nearest among those still free. Following nearest neighbours from point to point ends at such a
pair, and all chains together take at most three searches for each estimate.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.nearest import Index
from scopescore_plugins.kernels.nearest_tree import CHILD, LEAF, START, STOP

Tree = tuple[Floats, NDArray[Any], Floats, Integers, Integers]
"""An index's columns, nodes and boxes, then each node's parent and each row's leaf."""

_AT_ONCE = 50_000


def share(estimates: Floats, emitters: Floats, room: Integers) -> tuple[Integers, Floats]:
    """Each estimate's emitter, or -1, and their squared distance. Ties go to the lower rows.

    An emitter takes as many as its `room`, and any number if that is 0.
    """
    trees = _shrinking(estimates), _shrinking(emitters)
    owners, squared = np.full(len(estimates), -1), np.full(len(estimates), np.inf)
    chain, room = np.zeros(2 * len(emitters) + 3, np.int64), room.copy()
    waiting = np.empty(max(len(tree[1]) for tree in trees) + 1, np.int64)
    points = np.array(estimates, order="C"), np.array(emitters, order="C")
    for first in range(0, len(estimates), _AT_ONCE):
        work.progress("sharing out the estimates", first, len(estimates))
        _follow_chains(points, trees, room, first, first + _AT_ONCE, chain, waiting, owners, squared)
    return owners, squared


def _shrinking(points: Floats) -> Tree:
    columns, nodes, boxes = Index(points).tree
    inner, leaves = np.flatnonzero(nodes[:, CHILD]), np.flatnonzero(nodes[:, CHILD] == 0)
    parents = np.full(len(nodes), -1)
    parents[nodes[inner, CHILD]] = parents[nodes[inner, CHILD] + 1] = inner
    leaves = leaves[np.argsort(nodes[leaves, START])]
    sizes = (nodes[leaves, STOP] - nodes[leaves, START]).astype(np.int64)
    # A pile of equal points is used up from its lowest row on, so only its first point is ever looked at.
    for pile in leaves[sizes > LEAF]:
        columns[-1, nodes[pile, START] : nodes[pile, STOP]].sort()
    leaf_of = np.empty(len(points), np.int64)
    leaf_of[columns[-1].astype(np.int64)] = np.repeat(leaves, sizes)
    return columns, nodes, boxes, parents, leaf_of


@kernel(allocates=False)
def _follow_chains(
    points: tuple[Floats, Floats],
    trees: tuple[Tree, Tree],
    room: Integers,
    first: int,
    last: int,
    chain: Integers,
    waiting: Integers,
    owners: Integers,
    squared: Floats,
) -> None:
    """A chain holds estimates at its even places and emitters at its odd ones."""
    for start in range(first, min(last, len(owners))):
        chain[0], length = start, int(owners[start] < 0)
        while length:
            side = (length - 1) % 2
            found, distance = _nearest(trees[1 - side], points[side][chain[length - 1]], waiting)
            if found < 0:
                return
            if length == 1 or found != chain[length - 2]:
                chain[length] = found
                length += 1
                continue
            estimate, emitter = chain[length - 1 - side], chain[length - 2 + side]
            owners[estimate], squared[estimate] = emitter, distance
            room[emitter] -= 1
            for used_up in range(1 + (room[emitter] == 0)):
                _remove(trees[used_up], emitter if used_up else estimate)
            length -= 2


@kernel(inner=True)
def _gap(boxes: Floats, node: int | np.int64, point: Floats) -> float:
    """The squared distance to a node's box; infinite when that is empty."""
    total = 0.0
    for axis in range(len(point)):
        gap = max(boxes[node, axis] - point[axis], point[axis] - boxes[node, len(point) + axis], 0.0)
        total += gap * gap
    return total


@kernel(inner=True)
def _nearest(tree: Tree, point: Floats, waiting: Integers) -> tuple[int, float]:
    columns, nodes, boxes, _, _ = tree
    dims, best, best_row = len(point), np.inf, -1.0
    waiting[0], height = 0, 1
    while height:
        height -= 1
        node = waiting[height]
        gap, child = _gap(boxes, node, point), np.int64(nodes[node, CHILD])
        if gap > best or (gap == best and boxes[node, 2 * dims] > best_row):
            continue
        if child:
            second_is_nearer = _gap(boxes, child + 1, point) < _gap(boxes, child, point)
            waiting[height], waiting[height + 1] = child + 1 - second_is_nearer, child + second_is_nearer
            height += 2
            continue
        start, stop = np.int64(nodes[node, START]), np.int64(nodes[node, STOP])
        for place in range(np.uint64(start), np.uint64(start + 1 if stop - start > LEAF else stop)):
            total = 0.0
            for axis in range(dims):
                total += (columns[axis, place] - point[axis]) * (columns[axis, place] - point[axis])
            if total < best or (total == best and columns[dims, place] < best_row):
                best, best_row = total, columns[dims, place]
    return int(best_row), best


@kernel(inner=True)
def _remove(tree: Tree, row: int) -> None:
    """Take a point out of its leaf, and shrink the boxes around what is left."""
    columns, nodes, boxes, parents, leaf_of = tree
    dims, node = len(columns) - 1, leaf_of[row]
    place = start = np.int64(nodes[node, START])
    while columns[dims, place] != row:
        place += 1
    for axis in range(dims + 1):
        columns[axis, place] = columns[axis, start]
    nodes[node, START] = start + 1
    while node >= 0:
        child, changed = np.int64(nodes[node, CHILD]), False
        for axis in range(dims + 1):
            # The row numbers are one more axis, of which only the low end is kept.
            bottom, low, high = axis if axis < dims else 2 * dims, np.inf, -np.inf
            if child:
                low = min(boxes[child, bottom], boxes[child + 1, bottom])
                high = max(boxes[child, dims + axis], boxes[child + 1, dims + axis])
            else:
                for rest in range(start + 1, min(np.int64(nodes[node, STOP]), start + 1 + LEAF)):
                    low, high = min(low, columns[axis, rest]), max(high, columns[axis, rest])
            changed |= low != boxes[node, bottom] or (axis < dims and high != boxes[node, dims + axis])
            boxes[node, dims + axis] = high
            boxes[node, bottom] = low
        node = parents[node] if changed else -1
