"""How the objects of a label image hang together, from their runs."""

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Integers
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.overlap import Objects


def stray_pixels(objects: Objects) -> int:
    """The pixels outside the largest piece of their object. Pixels that touch at a corner are connected."""
    root, size = np.arange(len(objects.runs)), np.zeros(len(objects.runs), np.int64)
    largest = np.zeros(len(objects), np.int64)
    height, width = objects.shape[-2:]
    for slices_back, rows_back in ((0, 1), (1, -1), (1, 0), (1, 1))[: 4 if len(objects.shape) > 2 else 1]:
        _join(objects.runs, objects.run_object, width, height, slices_back, rows_back, root)
    return _outside_largest(objects.runs, objects.run_object, root, size, largest)


@kernel(inner=True)
def _root_of(root: Integers, run: int) -> int:
    while root[run] != run:
        root[run] = root[root[run]]
        run = root[run]
    return run


@kernel(allocates=False)
def _join(
    runs: NDArray[np.int32],
    owner: Integers,
    width: int,
    height: int,
    slices_back: int,
    rows_back: int,
    root: Integers,
) -> None:
    """Join each run to those of its object that it touches in one earlier line."""
    back, first = (slices_back * height + rows_back) * width, 0
    for run in range(len(runs)):
        line = runs[run, 0] // width
        if not 0 <= line % height - rows_back < height:
            continue
        left = max(runs[run, 0] - 1, line * width) - back
        right = min(runs[run, 1] + 1, (line + 1) * width) - back
        while runs[first, 1] <= left:
            first += 1
        other = first
        while runs[other, 0] < right:
            if owner[other] == owner[run]:
                root[_root_of(root, run)] = _root_of(root, other)
            other += 1


@kernel(allocates=False)
def _outside_largest(
    runs: NDArray[np.int32], owner: Integers, root: Integers, size: Integers, largest: Integers
) -> int:
    outside = 0
    for run in range(len(runs)):
        piece, length = _root_of(root, run), runs[run, 1] - runs[run, 0]
        size[piece] += length
        growth = max(size[piece] - largest[owner[run]], 0)
        largest[owner[run]] += growth
        outside += length - growth
    return outside
