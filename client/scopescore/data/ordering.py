"""Sorting and numbering frames, ids and rows: what NumPy gives, but quicker where they span little."""

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Integers
from scopescore.data.numbers import extremes

_SPAN_PER_VALUE = 4
"""Up to this, a table with an entry for each number in the span is cheaper than sorting."""


def distinct(values: Integers) -> Integers:
    """As `numpy.unique`."""
    # Rows mostly come in order, so dropping repeats first leaves little to do.
    if 4 * np.count_nonzero(changes := values[1:] != values[:-1]) < len(values):
        values = np.concatenate([values[:1], values[1:][changes]])
    low, span = _extent(values)
    if span > _SPAN_PER_VALUE * len(values):
        values = np.sort(values)
        return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])
    return _present(values - low, span).nonzero()[0] + low


def ranks(values: Integers) -> Integers:
    """Each value's place among the `distinct` ones."""
    places, span = compact(values)
    rank: Integers = _present(places, span).cumsum() - 1
    return rank.take(places)


def compact(values: Integers) -> tuple[Integers, int]:
    """Numbers from 0 that are ordered like the values, and a bound on them that suits a table."""
    low, span = _extent(values)
    if span <= _SPAN_PER_VALUE * len(values):
        return values - low, span
    unique, places = np.unique(values, return_inverse=True)
    return places, len(unique)


def stable_order(values: Integers) -> Integers:
    """As a stable `argsort`. Packing each row under its value lets NumPy sort with vector instructions."""
    (low, span), bits = _extent(values), len(values).bit_length()
    if span.bit_length() + bits > 63:
        return values.argsort(kind="stable")
    packed = np.subtract(values, low, dtype=np.int64)
    packed <<= bits
    packed |= np.arange(len(values))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def order_by(major: Integers, minor: Integers) -> Integers:
    """The stable order by `major`, and within that by `minor`."""
    if not np.count_nonzero(minor[1:] < minor[:-1]):
        return stable_order(major)
    order = stable_order(minor)
    return order.take(stable_order(major.take(order)))


def _extent(values: Integers) -> tuple[int, int]:
    if not len(values):
        return 0, 0
    low, high = extremes(values)
    return low, high - low + 1


def _present(places: Integers, span: int) -> NDArray[np.bool_]:
    present = np.zeros(span, bool)
    present[places] = True
    return present
