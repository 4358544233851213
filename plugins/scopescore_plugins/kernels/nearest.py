"""Exact nearest neighbours in any number of dimensions.

Among equally near points the lowest row wins. A squared distance is the sum, axis by axis, of squared
differences in float64, so it equals brute force to the last bit, on any processor and number of threads.
Coordinates must be finite and at most 1e100 in size, as those of `Points` are.
"""

import math
import operator
from collections.abc import Callable
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.errors import InputError
from scopescore_plugins.kernels import nearest_sieve, nearest_tree, nearest_walk
from scopescore_plugins.kernels.compiler import read_only
from scopescore_plugins.kernels.nearest_tree import LEAF, SPREAD_BITS, STOP

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
One = TypeVar("One")
Other = TypeVar("Other")

MOST_POINTS = 2**30
_SHARE = 2**15
"""The points in one piece of work: enough to be worth a thread, and few enough to be cancelled soon."""
_SPARSE = 12
"""With this many points for each query, neighbouring queries have too little of their walks in common."""
_DENSE = 48
"""With this many queries for each point, sifting the points is quicker than walking to them."""
LEAST_SIFTED = 2**13
"""Fewer queries do not repay compiling and loading another kernel."""
_NO_GROUPS, _NO_REACH = read_only(np.empty(0, np.int64)), np.empty(0)


class Nearest(NamedTuple):
    """Each query's nearest point, in the order of the queries."""

    row: Integers
    """-1 where there is none."""
    squared: Floats
    """The squared distance; infinite where there is none."""


class Found(NamedTuple):
    """The same with both sides in their index's own order, which is quicker to fill and to use."""

    place: Integers
    squared: Floats

    def by_row(self, query_rows: Integers, rows: Integers) -> Nearest:
        """Given the row at each place, for both sides."""
        nearest = Nearest(np.full(len(query_rows), -1), np.empty(len(query_rows)))
        if len(rows):
            nearest.row[query_rows] = np.where(self.place < 0, -1, rows.take(self.place))
        nearest.squared[query_rows] = self.squared
        return nearest


class Index:
    """N x d points, arranged once for any number of searches, as queries or as the points searched.

    With `groups`, a number from 0 for each point in any order, a point meets only those of the same group.
    Memory grows with the highest group, so number them densely, as `numpy.searchsorted` does with frames.
    """

    def __init__(self, points: Floats, groups: Integers | None = None) -> None:
        count, self.dimensions = points.shape
        group_count = int(groups.max()) + 1 if groups is not None and count else 1
        if max(count, group_count) > MOST_POINTS:
            raise InputError("TOO_LARGE", f"a search takes at most {MOST_POINTS:,} points; split the input")
        self._groups = group_count
        if groups is not None and (len(groups) != count or groups.min(initial=0) < 0):
            raise ValueError("groups must hold a number from 0 for each point")
        points = read_only(points, np.float64)
        row_bits = count.bit_length()
        bits = min(2 * SPREAD_BITS, (63 - row_bits - group_count.bit_length()) // self.dimensions)
        keys = _sorted_keys(
            points, _NO_GROUPS if groups is None else read_only(groups, np.int64), bits, row_bits
        )

        # Lanes are loaded whole, so they may reach past the last point.
        size = (self.dimensions + 1) * count
        columns = np.empty(size + LEAF)[:size].reshape(self.dimensions + 1, count)
        _in_shares(lambda *span: nearest_tree.gather(points, keys, row_bits, columns, *span), count)

        # Room for the worst case, of which the pages that stay untouched cost nothing.
        nodes, stack = np.empty((2 * count + group_count, 4), np.uint32), np.empty((count + 2, 2), np.uint32)
        group_shift = row_bits + bits * self.dimensions
        used, self._depth = nearest_tree.split(
            keys, row_bits, group_shift, group_count, columns, nodes, stack
        )
        nodes, boxes = nodes[:used].copy(), np.empty((used, 2 * self.dimensions + 1))
        _in_shares(lambda *span: nearest_tree.enclose_leaves(columns, nodes, boxes, *span), used, count)
        nearest_tree.enclose_children(nodes, boxes)
        self.tree = columns, nodes, boxes
        """As `nearest_tree` describes them."""

    def __len__(self) -> int:
        return int(self.tree[0].shape[1])

    @property
    def axes(self) -> Floats:
        """The points in this index's order, as d x N."""
        return self.tree[0][:-1]

    @cached_property
    def rows(self) -> Integers:
        """The row of the point at each place."""
        return self.tree[0][-1:].astype(np.int64).ravel()

    def edges(self, groups: int) -> Integers:
        """The place at which each of so many groups begins, and then the end."""
        edges = np.full(groups + 1, len(self))
        edges[0], edges[1 : self._groups + 1] = 0, self.tree[1][: min(groups, self._groups), STOP]
        return edges

    def nearest(self, queries: "Index | Floats") -> Nearest:
        """Each query's nearest point of this index."""
        queries = queries if isinstance(queries, Index) else Index(queries)
        return self.search(queries).by_row(queries.rows, self.rows)

    def search(self, queries: "Index") -> Found:
        found = Found(np.empty(len(queries), np.int64), np.empty(len(queries)))
        self._search(queries, found, 0, _NO_REACH)
        return found

    def improve(self, queries: "Index", held: Found, first_place: int, reach: Floats | None = None) -> None:
        """Overwrite `held` where this index has a strictly nearer point, with places from `first_place` on.

        Equal queries must hold equal answers. To improve the same `held` again and again, pass the same
        `queries.new_reach()` each time. It learns which parts of the queries are too well served to look at.
        """
        reach = queries.new_reach() if reach is None else reach
        if not held.place.shape == held.squared.shape == (len(queries),) or len(reach) != len(
            queries.tree[1]
        ):
            raise ValueError("what is held must belong to these queries")
        self._search(queries, held, first_place, reach)

    def new_reach(self) -> Floats:
        return np.full(len(self.tree[1]), np.inf)

    def _search(self, queries: "Index", found: Found, first_place: int, reach: Floats) -> None:
        if queries.dimensions != self.dimensions:
            raise ValueError("queries must have the dimensions of the index")
        count, nodes = len(queries), len(queries.tree[1])
        unrolled = (0,) * self.dimensions if self.dimensions in (2, 3) else ()
        ungrouped = self._groups == queries._groups == 1
        dense = len(self) > 0 and count >= max(_DENSE * len(self), LEAST_SIFTED)
        if dense and ungrouped and self.dimensions <= nearest_sieve.MOST_DIMENSIONS:
            room = (
                np.empty((self.dimensions + 1, 8 * len(self) + 1000)),
                np.empty((queries._depth + 2, 3), np.int64),
            )
            if nearest_sieve.sift(queries.tree, self.tree[0], unrolled, first_place, reach, *found, *room):
                return
        jointly = len(self) < _SPARSE * count
        given = (unrolled, jointly, first_place, len(reach) > 0)

        def answer(first: int, last: int) -> None:
            scratch = np.empty(self._depth + 2, np.uint32), np.empty(self._depth + 2), np.empty(3 * LEAF)
            nearest_walk.search(queries.tree, self.tree, *given, *found, *scratch, first, last)

        # Improving on what is held is little work for each query. Walking alone is much, as are many axes.
        effort = count // 4 if len(reach) else count if jointly else 4 * count
        _in_shares(answer, nodes, effort * max(1, self.dimensions - 3) ** 2, "nearest neighbours")


def side_by_side(first: Callable[[], One], second: Callable[[], Other], *sizes: int) -> tuple[One, Other]:
    """The outcomes of two steps that each index so many points. Only even shares are worth a thread each."""
    if min(sizes) < _SHARE or max(sizes) > 2 * min(sizes):
        return first(), second()
    return work.both(first, second)


def _sorted_keys(points: Floats, groups: Integers, bits: int, row_bits: int) -> Integers:
    count, dims = points.shape
    keys = np.empty(count, np.int64)
    if not count:
        return keys
    # The grid spans the bulk of a sample with room to spare, so that far outliers do not coarsen it.
    sample = np.sort(points[:: count // 200 | 1].T)
    lows, highs = sample[:, len(sample[0]) // 100].tolist(), sample[:, -1 - len(sample[0]) // 100].tolist()
    # All grids share their lines, so that a leaf of queries mostly faces one leaf of points. Zero lies a
    # third of the way into its cell at every scale, which keeps flat data about z = 0 in one piece.
    exponent = math.frexp(max(*map(operator.sub, highs, lows), 1e-200))[1]
    step, offset = 2.0**exponent / 4, (1 + exponent % 2) / 3
    middles = ((low + high) / 2 for low, high in zip(lows, highs, strict=True))
    corner = np.array([((middle / step + offset - 3.5) // 1 - offset) * step for middle in middles])
    grid = (corner, (1 << bits) / (8 * step), _spread(min(dims, 64)), bits, row_bits)
    _in_shares(lambda *span: nearest_tree.morton_keys(points, groups, *grid, keys, *span), count)
    _sort(keys)
    return keys


def _sort(keys: Integers) -> None:
    if work.threads() == 1 or len(keys) < 4 * _SHARE:
        keys.sort()
        return
    middle = len(keys) // 2
    keys.partition(middle)
    work.parallel(_sort, (keys[:middle], keys[middle:]))


@cache
def _spread(dims: int) -> Integers:
    """Each number of SPREAD_BITS bits, with its bits moved `dims` places apart."""
    numbers, bits = np.arange(1 << SPREAD_BITS)[:, None], np.arange(min(SPREAD_BITS, 62 // dims + 1))
    return np.asarray(((numbers >> bits & 1) << bits * dims).sum(axis=1), np.int64)


def _in_shares(task: Callable[[int, int], None], items: int, points: int = 0, stage: str = "") -> None:
    """Run `task(start, stop)` over `items`, which stand for as much work as `points` if that is given."""
    shares = min(items, (points or items) // _SHARE)
    if shares < 2:
        task(0, items)
        return
    edges = [items * share // shares for share in range(shares + 1)]
    work.parallel(lambda span: task(*span), list(pairwise(edges)), stage)
