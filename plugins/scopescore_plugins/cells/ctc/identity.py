"""HOTA, CHOTA, MOTA and IDF1. An identity is a chain of only children, named by its first track.

Tracks are numbered depth first, so that a track and its descendants are one span of numbers. Two identities
are on one line exactly when their spans overlap, which spares CHOTA any walk along the lines.
"""

import math
from typing import NamedTuple

import numpy as np

from scopescore.data.arrays import Floats, Integers
from scopescore.plugin import Undefined, ratio
from scopescore_plugins.cells.ctc.graph import Matches
from scopescore_plugins.cells.forest import Forest
from scopescore_plugins.kernels import matching
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.keys import earlier_rows, totals


class Spans(NamedTuple):
    """Both ends are included."""

    low: Integers
    high: Integers

    def take(self, rows: Integers) -> "Spans":
        return Spans(self.low[rows], self.high[rows])


def identity_scores(truth: Forest, result: Forest, matches: Matches) -> dict[str, float | Undefined]:
    (wanted, wanted_spans), (found, found_spans) = _identities(truth), _identities(result)
    covered = matches.cover >= 0
    own, other = wanted[covered], found[matches.cover[covered]]
    before = earlier_rows(own)
    switches = int(((before >= 0) & (other[before] != other)).sum())

    pairs, shared = totals(own << 32 | other, None)
    own, other = pairs >> 32, pairs & 0xFFFFFFFF
    sizes = np.bincount(wanted, minlength=len(truth))
    other_sizes = np.bincount(found, np.maximum(matches.load, 1), len(result))
    alone = shared / (sizes[own] + other_sizes[other] - shared)
    on_lines = _shared_by_lines(wanted_spans.take(own), found_spans.take(other), shared)
    line_sizes = _line_totals(wanted_spans, sizes)[own] + _line_totals(found_spans, other_sizes)[other]
    with_relatives = on_lines / (line_sizes - on_lines)

    vertices, tp, fp = len(covered), int(covered.sum()), int((matches.load == 0).sum())
    ns = tp - (len(matches.load) - fp)
    idtp = _best_pairing(own, other, shared)
    nothing = Undefined("neither side has an object")
    events = vertices + fp
    return {
        "hota": math.sqrt((shared * alone).sum() / events) if events else nothing,
        "chota": math.sqrt((shared * with_relatives).sum() / events) if events else nothing,
        "idsw": switches,
        "mota": ratio(tp - fp - ns - switches, vertices, "the truth has no object"),
        "idtp": idtp,
        "idf1": ratio(2 * idtp, events + tp, nothing.reason),
    }


def _best_pairing(own: Integers, other: Integers, shared: Floats) -> int:
    """Its matches. Most identities have a single candidate, and are spared the search."""
    contested = (np.bincount(own)[own] > 1) | (np.bincount(other)[other] > 1)
    chosen = matching.heaviest(own[contested], other[contested], shared[contested])
    return int(shared[~contested].sum() + shared[contested][chosen].sum())


def _identities(side: Forest) -> tuple[Integers, Spans]:
    """Each object's identity, and each track's span."""
    head, low, size = np.arange(len(side)), np.empty(len(side), np.int64), np.ones(len(side), np.int64)
    _number_depth_first(
        side.begin.argsort(kind="stable"), side.parent, side.children, head, low, size, np.empty_like(low)
    )
    return head[side.track], Spans(low, low + size - 1)


def _line_totals(spans: Spans, weights: Floats | Integers) -> Floats:
    """For each span, the weight of those that begin by its end, less those that end before it."""
    begun = np.bincount(spans.low, weights, len(weights)).cumsum()
    ended = np.bincount(spans.high + 1, weights, len(weights) + 1).cumsum()
    total: Floats = begun[spans.high] - ended[spans.low]
    return total


def _shared_by_lines(own: Spans, other: Spans, shared: Floats) -> Floats:
    """For each pair, the matches of all pairs that overlap it on both sides: `_line_totals` in two axes."""
    total = np.zeros(len(shared))
    for keys, limits, sign in ((own.low, own.high, 1.0), (own.high + 1, own.low, -1.0)):
        trees = np.zeros((2, other.high.max(initial=0) + 3))
        _sweep(keys.argsort(), keys, limits.argsort(), limits, *other, sign * shared, trees, total)
    return total


@kernel(allocates=False)
def _number_depth_first(
    eldest_first: Integers,
    parent: Integers,
    children: Integers,
    head: Integers,
    low: Integers,
    size: Integers,
    free: Integers,
) -> None:
    for place in range(len(eldest_first) - 1, -1, -1):
        track = eldest_first[place]
        if parent[track] >= 0:
            size[parent[track]] += size[track]
    numbered = 0
    for place in range(len(eldest_first)):
        track = eldest_first[place]
        mother = parent[track]
        if mother < 0:
            low[track] = numbered
            numbered += size[track]
        else:
            low[track] = free[mother]
            free[mother] += size[track]
            if children[mother] == 1:
                head[track] = head[mother]
        free[track] = low[track] + 1


@kernel(allocates=False)
def _sweep(
    by_key: Integers,
    keys: Integers,
    by_limit: Integers,
    limits: Integers,
    low: Integers,
    high: Integers,
    weights: Floats,
    trees: Floats,
    total: Floats,
) -> None:
    """Add to each pair the weights of those whose key is within its limit and whose span overlaps its own.

    `trees` are two Fenwick trees, of the spans' beginnings and of their ends.
    """
    entered = 0
    for place in range(len(by_limit)):
        pair = by_limit[place]
        while entered < len(by_key) and keys[by_key[entered]] <= limits[pair]:
            new = by_key[entered]
            entered += 1
            for tree in range(2):
                node = high[new] + 2 if tree else low[new] + 1
                while node < trees.shape[1]:
                    trees[tree, node] += weights[new]
                    node += node & -node
        for tree in range(2):
            node = low[pair] + 1 if tree else high[pair] + 1
            while node:
                total[pair] += (1 - 2 * tree) * trees[tree, node]
                node -= node & -node
