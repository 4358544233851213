"""Exact nearest neighbours in any number of dimensions.

Among equally near points the lowest row wins. A squared distance is the sum, axis by axis, of squared
differences in float64, so it equals brute force to the last bit, on any processor and number of threads.
Coordinates must be finite and at most 1e100 in size, as those of `Points` are.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore_plugins.kernels import nearest_sieve, nearest_walk
from scopescore_plugins.kernels.compiler import read_only
from scopescore_plugins.kernels.nearest_build import SHARE, build, in_shares
from scopescore_plugins.kernels.nearest_tree import LEAF, STOP

One = TypeVar("One")
Other = TypeVar("Other")

MOST_POINTS = 2**30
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
        groups = _NO_GROUPS if groups is None else read_only(groups, np.int64)
        self.tree, self._depth = build(read_only(points, np.float64), groups, group_count)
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
        # As one allocation, which glibc then keeps from frame to frame. Two it would fetch anew each time.
        both = np.empty((2, len(queries)))
        found = Found(both[0].view(np.int64), both[1])
        self._search(queries, found, 0, _NO_REACH)
        return found

    def improve(self, queries: "Index", held: Found, first_place: int, reach: Floats | None = None) -> None:
        """Overwrite `held` where this index has a strictly nearer point, with places from `first_place` on.

        Equal queries must hold equal answers. To improve the same `held` again and again, pass the same
        `queries.new_reach()` each time. It learns which parts of the queries are too well served to look at.
        """
        reach = queries.new_reach() if reach is None else reach
        fitting = held.place.shape == held.squared.shape == (len(queries),)
        if not fitting or len(reach) != len(queries.tree[1]):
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
        in_shares(answer, nodes, effort * max(1, self.dimensions - 3) ** 2, "nearest neighbours")


def side_by_side(first: Callable[[], One], second: Callable[[], Other], *sizes: int) -> tuple[One, Other]:
    """The outcomes of two steps that each index so many points. Only even shares are worth a thread each."""
    if min(sizes) < SHARE or max(sizes) > 2 * min(sizes):
        return first(), second()
    return work.both(first, second)
