"""Numbering arbitrary integers, such as labels and track ids, without an array as long as the largest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Floats, Integers
from scopescore.data.ordering import ranks
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.kernels.lanes import prefetch


def numbered(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct keys, rising, and each key's place among them: `numpy.unique`, in linear time."""
    distinct, codes = _as_met(keys)
    order = distinct.argsort()
    _renumber(codes, order, np.empty_like(order))
    return distinct[order], codes


def totals(keys: Integers, *weights: Floats | None) -> list[NDArray[Any]]:
    """The distinct keys, rising, and each one's sum of each of `weights`. None counts its rows."""
    distinct, codes = _as_met(keys)
    order = distinct.argsort()
    return [distinct[order], *(np.bincount(codes, each)[order].astype(np.float64) for each in weights)]


def earlier_rows(keys: Integers) -> Integers:
    """For each row, the last row before it with the same key, or -1."""
    distinct, codes = _as_met(keys)
    _chain(codes, np.full(len(distinct), -1))
    return codes


def sorted_by(keys: Integers, columns: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """The keys and then the columns, with their rows in the stable order of the keys.

    Rows are dealt out to their keys, which keeps to the cache where fetching them in order would not.
    """
    if (keys[1:] >= keys[:-1]).all():
        return [keys, *columns]
    places = ranks(keys)
    _count_off(places, np.zeros(places.max() + 1, np.int64))
    dealt = []
    for column in (keys, *columns):
        out = np.empty(column.shape, column.dtype)
        if column.itemsize == 8:
            _deal(read_only(column).reshape(-1).view(np.int64), places, out.reshape(-1).view(np.int64))
        else:
            out[places] = column
        dealt.append(out)
    return dealt


def _as_met(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct keys in the order in which they first occur, and each key's place among them."""
    keys, codes = read_only(keys, np.int64), np.empty(len(keys), np.int64)
    bits = min(len(keys).bit_length() + 1, 16)
    while True:
        distinct = np.empty(1 << (bits - 1), np.int64)
        count = _number(keys, np.zeros(1 << bits, np.uint32), 64 - bits, distinct, codes)
        if count >= 0:
            return distinct[:count], codes
        bits = min(len(keys).bit_length() + 1, bits + 3)


@kernel(allocates=False)
def _number(
    keys: Integers, slots: NDArray[np.uint32], shift: int, distinct: Integers, codes: Integers
) -> int:
    """Fill a hash table of codes plus one. Returns the number of distinct keys, or -1 if they do not fit."""
    count, one, mask = 0, np.uint64(1), np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        key = keys[row]
        slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(shift)
        while slots[slot] and distinct[slots[slot] - one] != key:
            slot = (slot + one) & mask
        if not slots[slot]:
            if count == len(distinct):
                return -1
            distinct[count] = key
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - one
    return count


@kernel(allocates=False)
def _renumber(codes: Integers, order: Integers, places: Integers) -> None:
    for place in range(len(order)):
        places[order[place]] = place
    for row in range(len(codes)):
        codes[row] = places[np.uint64(codes[row])]


@kernel(allocates=False)
def _count_off(codes: Integers, starts: Integers) -> None:
    """Replace each code by its row's place in their stable order."""
    for row in range(len(codes)):
        starts[np.uint64(codes[row])] += 1
    total = 0
    for code in range(len(starts)):
        starts[code], total = total, total + starts[code]
    for row in range(len(codes)):
        at = np.uint64(codes[row])
        codes[row] = starts[at]
        starts[at] += 1


@kernel(allocates=False)
def _deal(values: Integers, places: Integers, out: Integers) -> None:
    width = len(values) // len(places)
    for row in range(len(places)):
        prefetch(out, places[min(row + 24, len(places) - 1)] * width)
        source, target = row * width, places[row] * width
        out[np.uint64(target)] = values[np.uint64(source)]
        if width > 1:
            out[np.uint64(target + 1)] = values[np.uint64(source + 1)]
            for axis in range(2, width):
                out[np.uint64(target + axis)] = values[np.uint64(source + axis)]


@kernel(allocates=False)
def _chain(codes: Integers, latest: Integers) -> None:
    for row in range(len(codes)):
        code = codes[row]
        codes[row], latest[code] = latest[code], row
