"""One-to-one matchings among candidate pairs.

Every function takes the candidates as three columns (truth row, result row, cost), with no pair twice, and
returns the positions of the chosen candidates by rising truth row. A choice depends only on the connected
group of candidates that it lies in, and not on their order, so a whole movie can be matched in one call.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore.data.ordering import distinct, ranks
from scopescore.errors import InputError
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.kernels.lanes import prefetch

MOST_STEPS = 2**33
"""Candidates that an optimal matching may look at, counting every visit."""

Nodes = NDArray[np.int32]

_STEPS_PER_CALL = 2**24
_UNSEEN, _SETTLED, _CLOSED = -1, -2, -3
"""A column's state in a search, where it is not a place in the heap."""


def greedy(truth: Integers, result: Integers, cost: Floats) -> Integers:
    """Go through the candidates by rising cost, and keep those whose two ends are still free.

    Ties go to the lower truth row, then the lower result row.
    """
    graph = _graph(truth, result, cost)
    chosen = np.full(len(graph.starts) - 1, -1)
    _propose(graph.starts, graph.column, graph.cost, np.full(graph.columns, -1), chosen)
    return graph.candidate.take(chosen[chosen >= 0])


def optimal(truth: Integers, result: Integers, cost: Floats) -> Integers:
    """As many pairs as possible, and among those the least total cost. Costs may be negative."""
    # Searches end soonest when they start from the scarcer side of their group.
    rows, columns = int(truth.max(initial=-1)) + 1, int(result.max(initial=-1)) + 1
    row, column = np.empty(len(truth), np.int64), np.empty(len(truth), np.int64)
    groups = np.arange(rows + columns, dtype=np.int32), np.ones(rows + columns, np.int32)
    groups[1][rows:] = -1
    _orient(read_only(truth, np.int64), read_only(result, np.int64), rows, *groups, row, column)
    chosen, crowded = _assign(row, column, cost)
    # Where rows still outnumber their columns, it is the columns that can all be served.
    if len(rest := crowded.take(row).nonzero()[0]):
        turned = rest[_assign(ranks(column[rest]), ranks(row[rest]), cost[rest])[0]]
        chosen = np.concatenate([chosen[~crowded.take(row.take(chosen))], turned])
    by_truth = np.full(rows, -1)
    by_truth[truth[chosen]] = chosen
    return by_truth.compress(by_truth >= 0)


def heaviest(truth: Integers, result: Integers, weight: Floats) -> Integers:
    """The greatest total weight, however few pairs that takes. No pair of weight 0 or less is chosen."""
    useful = np.flatnonzero(weight > 0)
    rows = distinct(truth[useful])
    # Each truth row gets a result of its own, at no cost, that stands for staying unpaired.
    chosen = optimal(
        np.concatenate([truth[useful], rows]),
        np.concatenate([result[useful], result.max(initial=0) + 1 + np.arange(len(rows))]),
        np.concatenate([-weight[useful].astype(np.float64), np.zeros(len(rows))]),
    )
    return useful[chosen[chosen < len(useful)]]


class _Graph(NamedTuple):
    """Row r's edges are starts[r]:starts[r + 1], by rising cost and then column."""

    starts: Integers
    column: Integers
    cost: Floats
    candidate: Integers
    columns: int


def _graph(row: Integers, column: Integers, cost: Floats) -> _Graph:
    edges = len(row)
    starts = np.zeros(row.max(initial=-1) + 2, np.int64)
    columns = int(column.max(initial=-1)) + 1
    graph = _Graph(starts, np.empty(edges, np.int64), np.empty(edges), np.empty(edges, np.int64), columns)
    _arrange(read_only(row, np.int64), read_only(column, np.int64), read_only(cost, np.float64), *graph[:4])
    return graph


def _assign(row: Integers, column: Integers, cost: Floats) -> tuple[Integers, NDArray[np.bool_]]:
    """A largest matching, and the crowded rows: those that some largest matching leaves out.

    The pairs of all other rows have the least total cost.
    """
    graph = _graph(row, column, cost)
    chosen, owner = np.full(len(graph.starts) - 1, -1), np.full(graph.columns, -1)
    _take_cheapest(graph.starts, graph.column, owner, chosen)
    roots = np.flatnonzero((chosen < 0) & (graph.starts[1:] > graph.starts[:-1]))
    scratch = np.empty((4, graph.columns), np.int64), np.empty((2, graph.columns))
    state, price = np.full(graph.columns, _UNSEEN), np.zeros(graph.columns)
    for _ in range(MOST_STEPS // _STEPS_PER_CALL):
        roots = roots[_augment(*graph[:3], roots, owner, chosen, price, state, *scratch) :]
        if not len(roots):
            crowded = chosen < 0
            crowded[owner[state == _CLOSED]] = True
            return graph.candidate[chosen[chosen >= 0]], crowded
        work.progress("matching")
    raise InputError(
        "TOO_LARGE", "too many candidates compete for an optimal matching; narrow the tolerance or use greedy"
    )


@kernel(inner=True)
def _group(leader: Nodes, node: np.uint32) -> np.uint32:
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = np.uint32(leader[node])
    return node


@kernel(allocates=False)
def _orient(
    truth: Integers,
    result: Integers,
    truths: int,
    leader: Nodes,
    surplus: Nodes,
    row: Integers,
    column: Integers,
) -> None:
    """Number the results after the truths, and make each connected group's scarcer side its rows."""
    for edge in range(len(truth)):
        first, second = (
            _group(leader, np.uint32(truth[edge])),
            _group(leader, np.uint32(truths + result[edge])),
        )
        low, high = min(first, second), max(first, second)
        leader[high] = low
        surplus[low] += surplus[high] if low != high else 0
    for node in range(truths):
        surplus[node] = surplus[leader[node]]
    for edge in range(len(truth)):
        ends = truth[edge], truths + result[edge]
        row[edge], column[edge] = (ends[1], ends[0]) if surplus[np.uint64(ends[0])] > 0 else ends


@kernel(allocates=False)
def _arrange(
    row: Integers,
    column: Integers,
    cost: Floats,
    starts: Integers,
    columns: Integers,
    costs: Floats,
    candidates: Integers,
) -> None:
    for edge in range(len(row)):
        starts[row[edge]] += 1
    for index in range(len(starts) - 1):
        starts[index + 1] += starts[index]
    for edge in range(len(row) - 1, -1, -1):
        starts[row[edge]] -= 1
        place = starts[row[edge]]
        columns[place], costs[place], candidates[place] = column[edge], cost[edge], edge
    for index in range(len(starts) - 1):
        first, stop = starts[index], starts[index + 1]
        # Shell sort, which is insertion sort on the few edges that most rows have.
        gap = stop - first
        while gap > 1:
            gap = 1 if gap < 12 else (gap * 2 // 5) | 1
            for edge in range(first + gap, stop):
                own, value, candidate, place = columns[edge], costs[edge], candidates[edge], edge
                while place - gap >= first:
                    other = place - gap
                    if costs[other] < value or (costs[other] == value and columns[other] < own):
                        break
                    columns[place], costs[place] = columns[other], costs[other]
                    candidates[place] = candidates[other]
                    place = other
                columns[place], costs[place], candidates[place] = own, value, candidate


@kernel(allocates=False)
def _propose(starts: Integers, column: Integers, cost: Floats, owner: Integers, chosen: Integers) -> None:
    """Deferred acceptance. Both sides rank by one order, so it is greedy without a full sort."""
    for newcomer in range(len(chosen)):
        row, edge = newcomer, starts[newcomer]
        while edge < starts[row + 1]:
            rival = owner[column[edge]]
            if rival < 0:
                owner[column[edge]], chosen[row] = row, edge
                break
            held = chosen[rival]
            if cost[edge] < cost[held] or (cost[edge] == cost[held] and row < rival):
                owner[column[edge]], chosen[row], chosen[rival] = row, edge, -1
                row, edge = rival, held
            edge += 1


@kernel(allocates=False)
def _take_cheapest(starts: Integers, column: Integers, owner: Integers, chosen: Integers) -> None:
    """Give each column to the first row that likes it best."""
    for row in range(len(chosen)):
        edge = starts[row]
        if edge < starts[row + 1] and owner[column[edge]] < 0:
            owner[column[edge]], chosen[row] = row, edge


@kernel(allocates=False)
def _augment(
    starts: Integers,
    column: Integers,
    cost: Floats,
    roots: Integers,
    owner: Integers,
    chosen: Integers,
    price: Floats,
    state: Integers,
    whole_scratch: Integers,
    real_scratch: Floats,
) -> int:
    """Pair each root along the cheapest path to a free column. Returns how many roots it got through.

    The columns that a failed search reaches can never be on such a path, and are closed to later searches.
    """
    heap, via_edge, via_row, settled = whole_scratch[0], whole_scratch[1], whole_scratch[2], whole_scratch[3]
    key, distance = real_scratch[0], real_scratch[1]
    steps = 0
    for done in range(len(roots)):
        if steps > _STEPS_PER_CALL:
            return done
        row, base, waiting, reached, end, bound = roots[done], 0.0, 0, 0, -1, np.inf
        while True:
            for edge in range(starts[row], starts[row + 1]):
                steps += 1
                if base + cost[edge] >= bound:
                    break
                target = column[edge]
                place, length = state[target], base + cost[edge] + price[target]
                if place < _UNSEEN or length >= bound or (place >= 0 and length >= key[place]):
                    continue
                via_edge[target], via_row[target] = edge, row
                if owner[target] < 0:
                    end, bound = target, length
                    continue
                if place < 0:
                    place = waiting
                    waiting += 1
                    prefetch(starts, owner[target])
                    prefetch(chosen, owner[target])
                while place and key[(place - 1) >> 1] > length:
                    parent = (place - 1) >> 1
                    heap[place], key[place] = heap[parent], key[parent]
                    state[heap[place]], place = place, parent
                heap[place], key[place], state[target] = target, length, place
            if not waiting or key[0] >= bound:
                break
            nearest = heap[0]
            distance[nearest], settled[reached] = key[0], nearest
            reached += 1
            waiting -= 1
            last, length, place = heap[waiting], key[waiting], 0
            while 2 * place + 1 < waiting:
                child = 2 * place + 1
                child += key[child + 1] < key[child]
                if key[child] >= length:
                    break
                heap[place], key[place] = heap[child], key[child]
                state[heap[place]], place = place, child
            heap[place], key[place], state[last] = last, length, place
            state[nearest] = _SETTLED
            # Neighbours lie all over memory, so the likely next turn's edges are fetched during this one.
            coming = starts[owner[heap[0]]]
            prefetch(column, coming)
            prefetch(cost, coming)
            row = owner[nearest]
            base = distance[nearest] - cost[chosen[row]] - price[nearest]
        for place in range(waiting):
            state[heap[place]] = _UNSEEN
        for target in settled[:reached]:
            state[target] = _CLOSED if end < 0 else _UNSEEN
            if end >= 0:
                price[target] += max(bound - distance[target], 0.0)
        while end >= 0:
            row = via_row[end]
            freed = column[chosen[row]] if chosen[row] >= 0 else -1
            owner[end], chosen[row] = row, via_edge[end]
            end = freed
    return len(roots)
