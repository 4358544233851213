"""Building the tree that `nearest_tree` describes, on threads."""

import math
import operator
import threading
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from scopescore import work
from scopescore_plugins.kernels import nearest_tree
from scopescore_plugins.kernels.nearest_tree import CHILD, LEAF, SPREAD_BITS, START, STOP, Array
from scopescore_plugins.kernels.nearest_walk import Tree

SHARE = 2**15
"""The points in one piece of work: enough to be worth a thread, and few enough to be cancelled soon."""


def build(points: Array, groups: Array, group_count: int) -> tuple[Tree, int]:
    """The tree and a bound on its depth. Both arrays are `read_only`, and `groups` may be empty."""
    count, dims = points.shape
    row_bits = count.bit_length()
    bits = min(2 * SPREAD_BITS, (63 - row_bits - group_count.bit_length()) // dims)
    keys, group_shift = _sorted_keys(points, groups, bits, row_bits), row_bits + bits * dims
    # Lanes are loaded whole, so they may reach past the last point.
    columns = np.empty((dims + 1) * count + LEAF)[:-LEAF].reshape(dims + 1, count)

    def split(size: int, most: int, roots: Array | None = None) -> tuple[Array, int]:
        first, shift = (group_count, group_shift) if roots is None else (len(roots), -1)
        # Room for the worst case, of which the pages that stay untouched cost nothing.
        nodes, stack = np.empty((2 * size + first, 4), np.uint32), np.empty((size + 2, 2), np.uint32)
        if roots is not None:
            nodes[:first] = roots
        used, depth = nearest_tree.split(keys, row_bits, shift, first, most, columns, nodes, stack)
        return nodes[:used].copy(), depth

    def grow(start: int, stop: int, roots: Array | None = None) -> tuple[Array, Array, int]:
        nearest_tree.gather(points, keys, row_bits, columns, start, stop)
        nodes, depth = split(stop - start, LEAF, roots)
        nearest_tree.enclose(columns, nodes, boxes := np.empty((len(nodes), 2 * dims + 1)), True)
        return nodes, boxes, depth

    if count < 2 * SHARE:
        nodes, boxes, depth = grow(0, count)
        return (columns, nodes, boxes), depth

    # The tips of a coarse tree are grown a few at a time, each lot while its points are in the cache.
    trunk, depth = split(count, SHARE)
    tips = np.flatnonzero(trunk[:, CHILD] == 0)
    tips = tips[np.lexsort((trunk[tips, STOP], trunk[tips, START]))]
    lots = np.split(tips, np.flatnonzero(np.diff(trunk[tips, START] // SHARE)) + 1)
    whole = _Grafting(trunk, dims, count // 4)

    def grow_lot(lot: Array) -> int:
        nodes, boxes, below = grow(int(trunk[lot[0], START]), int(trunk[lot[-1], STOP]), trunk[lot])
        whole.graft(lot, nodes, boxes)
        return below

    depth += max(work.parallel(grow_lot, lots))
    nearest_tree.enclose(columns, trunk, whole.boxes, False)
    return (columns, whole.nodes[: whole.used], whole.boxes[: whole.used]), depth


class _Grafting:
    """A tree that takes its branches in any order, on which no answer depends."""

    def __init__(self, trunk: Array, dims: int, room: int) -> None:
        self.used, self._lock = len(trunk), threading.Lock()
        self.nodes, self.boxes = _widened(trunk, room), np.empty((len(trunk) + room, 2 * dims + 1))

    def graft(self, tips: Array, nodes: Array, boxes: Array) -> None:
        """The first of `nodes` replace the `tips`."""
        with self._lock:
            start, roots = self.used, len(tips)
            stop = self.used = start + len(nodes) - roots
            if stop > len(self.nodes):
                self.nodes, self.boxes = _widened(self.nodes, stop), _widened(self.boxes, stop)
            children = nodes[:, CHILD].astype(np.int64)
            nodes[:, CHILD] = np.where(children, children + (start - roots), 0)
            self.nodes[tips], self.nodes[start:stop] = nodes[:roots], nodes[roots:]
            self.boxes[tips], self.boxes[start:stop] = boxes[:roots], boxes[roots:]


def _widened(table: Array, more: int) -> Array:
    wider = np.empty((len(table) + more, table.shape[1]), table.dtype)
    wider[: len(table)] = table
    return wider


def _sorted_keys(points: Array, groups: Array, bits: int, row_bits: int) -> Array:
    count, dims = points.shape
    keys = np.empty(count, np.int64)
    if not count:
        return keys
    # The grid spans the bulk of a sample at least twice over, so that far outliers do not coarsen it.
    sample = np.sort(points[:: count // 200 | 1].T)
    lows, highs = sample[:, len(sample[0]) // 100].tolist(), sample[:, -1 - len(sample[0]) // 100].tolist()
    # All grids share their lines, so that a leaf of queries mostly faces one leaf of points. Zero lies a
    # third of the way into its cell at every scale, which keeps flat data about z = 0 in one piece.
    exponent = math.frexp(max(*map(operator.sub, highs, lows), 1e-200))[1]
    step, offset = 2.0**exponent / 4, (1 + exponent % 2) / 3
    middles = ((low + high) / 2 for low, high in zip(lows, highs, strict=True))
    corner = np.array([((middle / step + offset - 3.5) // 1 - offset) * step for middle in middles])
    grid = (corner, (1 << bits) / (8 * step), _spread(min(dims, 64)), bits, row_bits)
    in_shares(lambda *span: nearest_tree.morton_keys(points, groups, *grid, keys, *span), count)
    _sort(keys)
    return keys


def _sort(keys: Array) -> None:
    if work.threads() == 1 or len(keys) < 4 * SHARE:
        keys.sort()
        return
    middle = len(keys) // 2
    keys.partition(middle)
    work.parallel(_sort, (keys[:middle], keys[middle:]))


@cache
def _spread(dims: int) -> Array:
    """Each number of SPREAD_BITS bits, with its bits moved `dims` places apart."""
    numbers, bits = np.arange(1 << SPREAD_BITS)[:, None], np.arange(min(SPREAD_BITS, 62 // dims + 1))
    return np.asarray(((numbers >> bits & 1) << bits * dims).sum(axis=1), np.int64)


def in_shares(task: Callable[[int, int], None], items: int, points: int = 0, stage: str = "") -> None:
    """Run `task(start, stop)` over `items`, which stand for as much work as `points` if that is given."""
    shares = min(items, (points or items) // SHARE)
    if shares < 2:
        task(0, items)
        return
    edges = [items * share // shares for share in range(shares + 1)]
    work.parallel(lambda span: task(*span), list(pairwise(edges)), stage)
