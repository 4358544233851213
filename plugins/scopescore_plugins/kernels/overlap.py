"""The objects of label images and their overlaps, from which every mask score follows.

Each image is read once, into runs of equal labels. All further work is on the runs, so nothing is sized by
the largest label, or by truth objects times result objects.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Masks
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.kernels.keys import numbered
from scopescore_plugins.kernels.lanes import first_lane, prefetch

MOST_RUNS = 2**26
"""In one image: stretches of one nonzero label along x."""

Side = Literal["truth", "result"]

_Sides = tuple[NDArray[np.int32], Integers, NDArray[np.int32], Integers]
"""The truth's `runs` and `run_object`, then the result's."""
_Table = tuple[Integers, Integers, int]
"""A hash table's keys, 0 where it is free, their pixels, and the bits of a hash that it has no use for."""
_NO_PAIR = 1
"""The key for runs that do not meet, which spares a branch. The keys of pairs follow."""


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one image, by rising label. It keeps no reference to the pixels."""

    name: str
    shape: tuple[int, ...]
    label: Integers
    size: Integers
    """In pixels."""
    runs: NDArray[np.int32]
    """The start and stop of each run, in the flattened image."""
    run_object: Integers

    def __len__(self) -> int:
        return len(self.label)

    @cached_property
    def centroid(self) -> Floats:
        """A row of x (the column), y and, in a volume, z for each object."""
        sums = np.zeros((len(self), 3))
        _sum_positions(self.runs, self.run_object, self.shape[-1], self.shape[-2], sums)
        return sums[:, : len(self.shape)] / self.size[:, None]


@dataclass(frozen=True, eq=False)
class Overlap:
    """The pairs of objects that share pixels, by rising truth and then result label."""

    truth: Objects
    result: Objects
    truth_row: Integers
    result_row: Integers
    pixels: Integers

    @cached_property
    def iou(self) -> Floats:
        union = self.truth.size[self.truth_row] + self.result.size[self.result_row] - self.pixels
        return self.pixels / union

    @cached_property
    def covers(self) -> Integers:
        """The pairs in which the result object holds more than half of the truth object."""
        return (2 * self.pixels > self.truth.size[self.truth_row]).nonzero()[0]

    @cached_property
    def splits(self) -> Integers:
        """The truth objects that hold more than half of each of two or more result objects."""
        holders = self.truth_row[2 * self.pixels > self.result.size[self.result_row]]
        return (np.bincount(holders) > 1).nonzero()[0]

    @cached_property
    def merges(self) -> Integers:
        """The result objects that hold more than half of each of two or more truth objects."""
        return (np.bincount(self.result_row[self.covers]) > 1).nonzero()[0]


def find_objects(image: NDArray[Any], name: str = "the image") -> Objects:
    """The objects of a uint8, uint16 or uint32 image or volume, as `Masks` gives them."""
    lines = read_only(image).reshape(-1 if image.size else 0, image.shape[-1])
    flags = np.zeros((image.shape[-1] + 63) // 64 * 64, np.uint8)
    runs, labels = np.empty((0, 2), np.int32), np.empty(0, np.int64)
    done, count, room = 0, 0, image.size // 16 + 64
    while done < len(lines):
        room = min(room, MOST_RUNS) + 1
        more_runs, more_labels = np.empty((room, 2), np.int32), np.empty(room, np.int64)
        more_runs[:count], more_labels[:count] = runs[:count], labels[:count]
        runs, labels = more_runs, more_labels
        done, count = _find_runs(lines, done, count, flags, flags.view(np.uint64), runs, labels)
        if done < len(lines) and room > MOST_RUNS:
            raise InputError(
                "TOO_LARGE", f"{name} changes label more than 2^26 times, the limit. Is it a label image?"
            )
        room = room * len(lines) // (done + 1) * 5 // 4
    runs = runs[:count]
    label, run_object = numbered(labels[:count])
    size = np.zeros(len(label), np.int64)
    _sum_lengths(runs, run_object, size)
    return Objects(name, image.shape, label, size, runs, run_object)


def find_overlap(truth: Objects, result: Objects) -> Overlap:
    """The overlaps of two images of one shape."""
    if truth.shape != result.shape and all(truth.shape) and all(result.shape):
        sizes = [" x ".join(map(str, side.shape)) for side in (truth, result)]
        raise InputError(
            "SHAPE_MISMATCH",
            f"the truth's {truth.name} has {sizes[0]} pixels and the result's {result.name} {sizes[1]}; "
            "label images must have the same shape",
        )
    sides = truth.runs, truth.run_object, result.runs, result.run_object
    # A table that is nearly empty is quickest, as long as it stays in the cache.
    bits = (len(truth) + len(result)).bit_length() + 1
    bits = max(bits, min(bits + 3, 16))
    while True:
        keys, pixels = np.zeros(1 << bits, np.int64), np.zeros(1 << bits, np.int64)
        if _intersect(sides, (keys, pixels, 64 - bits)):
            break
        bits += 2
    slots = (keys > _NO_PAIR).nonzero()[0]
    slots = slots[keys[slots].argsort()]
    pairs = keys[slots] - (_NO_PAIR + 1)
    return Overlap(truth, result, pairs >> 32, pairs & 0xFFFFFFFF, pixels[slots])


def frame_objects(masks: Masks) -> Objects:
    """The objects of a block's masks. A side that lacks the frame has none, and a shape of zeros."""
    if len(masks) > 1:
        raise InputError(
            "DUPLICATE_FRAME", f"{masks.names[0]} and {masks.names[1]} are slices of one frame; give it whole"
        )
    if not len(masks):
        return find_objects(np.empty((0,) * masks.dimensions, np.uint16))
    return find_objects(masks[0], masks.names[0])


def block_objects(block: Block[Masks], side: Side) -> Objects:
    """One side's objects. Ask for them with `block.shared(block_objects, side)`."""
    return frame_objects(getattr(block, side))


def block_overlap(block: Block[Masks]) -> Overlap:
    """The overlaps of a block's two sides. Ask for them with `block.shared(block_overlap)`."""
    sides = ("truth", "result")
    large = len(block.truth) and block.truth[0].size > 2**20

    def objects(side: str) -> Objects:
        return block.shared(block_objects, side)

    return find_overlap(*(work.parallel(objects, sides) if large else map(objects, sides)))


@kernel(allocates=False)
def _find_runs(
    lines: NDArray[Any],
    first: int,
    count: int,
    flags: NDArray[np.uint8],
    words: NDArray[np.uint64],
    runs: NDArray[np.int32],
    labels: Integers,
) -> tuple[int, int]:
    """Go on from line `first` and run `count`, while whole lines fit before the last place. Returns both."""
    height, width = lines.shape
    # A flag marks the last pixel of a run. They are set in vector lanes, and read 64 at a time as `words`.
    flags[width - 1] = 1
    last = len(labels) - 1
    for y in range(first, height):
        line, offset, start, before = lines[y], y * width, 0, count
        following = line[1:]
        for x in range(width - 1):
            flags[x] = line[x] != following[x]
        for group in range(len(words) // 8):
            # The next line is fetched while this one's runs are stored.
            for quarter in range(4):
                prefetch(lines, offset + width + 64 * group + 16 * quarter)
            bits = np.uint64(0)
            for word in range(8):
                gathered = (words[8 * group + word] * np.uint64(0x0102040810204080)) >> np.uint64(56)
                bits |= gathered << np.uint64(8 * word)
            while bits:
                end = 64 * group + first_lane(np.int64(bits))
                bits &= bits - np.uint64(1)
                label, place = line[np.uint64(end)], np.uint64(min(count, last))
                runs[place, 0], runs[place, 1], labels[place] = offset + start, offset + end + 1, label
                count += label != 0
                start = end + 1
        if count > last:
            return y, before
    return height, count


@kernel(allocates=False)
def _sum_lengths(runs: NDArray[np.int32], run_object: Integers, size: Integers) -> None:
    for run in range(len(runs)):
        size[np.uint64(run_object[run])] += runs[run, 1] - runs[run, 0]


@kernel(allocates=False)
def _sum_positions(
    runs: NDArray[np.int32], run_object: Integers, width: int, height: int, sums: Floats
) -> None:
    y = z = offset = 0
    for run in range(len(runs)):
        while runs[run, 0] >= offset + width:
            offset += width
            y, z = (0, z + 1) if y + 1 == height else (y + 1, z)
        length, row = runs[run, 1] - runs[run, 0], run_object[run]
        sums[row, 0] += length * (runs[run, 0] - offset + (length - 1) / 2)
        sums[row, 1] += length * y
        sums[row, 2] += length * z


@kernel(allocates=False)
def _intersect(sides: _Sides, table: _Table) -> bool:
    """Sum the pixels that each pair of objects shares. False if the table is too small."""
    truth, _, result, _ = sides
    truths, results, free = np.uint64(len(truth)), np.uint64(len(result)), len(table[0]) // 2
    # Each step along the runs waits for the one before, so the processor is given two halves at once.
    left = right = later_right = np.uint64(0)
    later_left = middle = truths >> np.uint64(1)
    while middle and later_right < results and result[later_right, 1] <= truth[middle, 0]:
        later_right += np.uint64(1)
    while free > 0:
        early, late = left < middle and right < results, later_left < truths and later_right < results
        if early:
            left, right, free = _step(sides, table, left, right, free)
        if late:
            later_left, later_right, free = _step(sides, table, later_left, later_right, free)
        if not (early or late):
            return True
    return False


@kernel(inner=True)
def _step(
    sides: _Sides, table: _Table, left: np.uint64, right: np.uint64, free: int
) -> tuple[np.uint64, np.uint64, int]:
    """Count what two runs share, and move on from the one that ends first."""
    (truth, truth_object, result, result_object), (keys, pixels, unused) = sides, table
    left_stop, right_stop = truth[left, 1], result[right, 1]
    length = min(left_stop, right_stop) - max(truth[left, 0], result[right, 0])
    key = _NO_PAIR + (length > 0) * (1 + (truth_object[left] << 32 | result_object[right]))
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(unused)
    while keys[slot] != key:
        if keys[slot]:
            slot = (slot + np.uint64(1)) & np.uint64(len(keys) - 1)
        else:
            keys[slot], free = key, free - 1
    pixels[slot] += length
    return left + np.uint64(left_stop <= right_stop), right + np.uint64(right_stop <= left_stop), free
