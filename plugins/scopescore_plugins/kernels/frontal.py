"""The multifrontal QR factor of a whitened Jacobian, and the square roots of its covariance blocks.

Only orthogonal transformations and triangular solves are used, so errors grow with the condition of the
Jacobian, not with its square. There is no BLAS call, whose sums would depend on its threads.
The trees come from `dissection`.
"""

import math
from typing import Any

import numpy as np
from numba import uint64

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.compiler import kernel
from scopescore_plugins.kernels.householder import clear, fold
from scopescore_plugins.kernels.triangular import Triangle

Light = tuple[Integers, Integers, Floats, Floats, float]
"""Spots' windows, where their patches start, the patches, their photons, and a dark pixel's variance."""

_STRIP = 256
"""How many pixels are folded in at a time: few enough to stay in the cache."""


@kernel(inner=True)
def _places(fronts: Integers, child: Any, parent: Any, dimensions: int, places: Integers) -> None:
    """The parent's column for each of the child's columns after its pivots."""
    found = 0
    for at in range(child.members - child.pivots):
        while fronts[parent.front + found] != fronts[child.front + child.pivots + at]:
            found += 1
        for axis in range(dimensions):
            places[at * dimensions + axis] = found * dimensions + axis


@kernel()
def _join(
    whole: Floats, size: int, empty: bool, part: Floats, width: int, count: int, places: Integers
) -> None:
    """Fold the last `count` rows of the triangle `part` into `whole`, at the rising columns `places`."""
    corner = (width - count) * (width + 1)
    if empty:
        clear(whole, size * size)
        for row in range(count):
            for column in range(row, count):
                whole[places[row] * size + places[column]] = part[corner + row * width + column]
        return
    block, heights = np.empty(size * count), np.empty(size, np.int64)
    clear(block, size * count)
    for column in range(size):
        heights[column] = 0
    for column in range(count):
        heights[places[column]] = column + 1
        for row in range(column + 1):
            block[places[column] * count + row] = part[corner + row * width + column]
    fold(whole, size, block, count, heights)


@kernel(inner=True, fastmath={"reassoc", "contract"})
def _fold_pixels(
    triangle: Floats,
    node: Any,
    spots: Integers,
    dimensions: int,
    light: Light,
    block: Floats,
    heights: Integers,
) -> None:
    """The factor of one frame's rows of the Jacobian within a leaf, which `spots` reach."""
    windows, starts, patches, photons, floor = light
    size = len(spots) * dimensions
    clear(triangle, size * size)
    width = min(node.right - node.left, _STRIP)
    for left in range(node.left, node.right, width):
        for top in range(node.top, node.bottom, _STRIP // width):
            right, bottom = min(left + width, node.right), min(top + _STRIP // width, node.bottom)
            pixels = (bottom - top) * width
            stride = (pixels + 7) // 8 * 8
            clear(block, (size + 1) * stride)
            weights = uint64(size * stride)
            # The first sweep sums the light, from which the second takes each pixel's weight.
            for sweep in range(2):
                for at in range(len(spots)):
                    spot = spots[at]
                    x0, x1, y0, y1 = windows[spot, 0], windows[spot, 1], windows[spot, 2], windows[spot, 3]
                    first, count = max(x0, left), photons[spot]
                    run = uint64(max(min(x1, right) - first, 0))
                    for layer in range(sweep, 1 + sweep * dimensions):
                        column = at * dimensions + layer - 1
                        for y in range(max(y0, top), min(y1, bottom)):
                            source = uint64(
                                starts[spot] + (layer * (y1 - y0) + y - y0) * (x1 - x0) + first - x0
                            )
                            pixel = uint64((y - top) * width + first - left)
                            if sweep:
                                target = uint64(column * stride) + pixel
                                for i in range(run):
                                    block[target + i] = (
                                        count * patches[source + i] * block[weights + pixel + i]
                                    )
                            else:
                                for i in range(run):
                                    block[weights + pixel + i] += count * patches[source + i]
                        if sweep:
                            heights[column] = (max(min(y1, bottom) - top, 0) * width + 7) // 8 * 8
                for i in range(uint64(0 if sweep else pixels)):
                    variance = block[weights + i] + floor
                    block[weights + i] = 1 / math.sqrt(variance) if variance > 0 else 0.0
            fold(triangle, size, block, stride, heights)


@kernel()
def factor_nodes(
    factor: Triangle,
    first: int,
    last: int,
    schedule: tuple[Integers, Integers, int],
    light: Light,
    scratch: Floats,
) -> None:
    """Work out the nodes from `last` - 1 down to `first`, and keep their pivots' rows of R in `factor`.

    `schedule` holds where each emitter's spots start, each spot's frame, and the first spot in `light`.
    `scratch` carries unfinished parents from one call to the next.
    """
    nodes, fronts, stored, base, values, dimensions = factor
    spots_of, frames, first_spot = schedule
    most = most_in_leaf = 0
    for index in range(first, last):
        most = max(most, nodes[index].members)
        most_in_leaf = max(most_in_leaf, nodes[index].members * nodes[index].leaf)
    places, heights = np.empty(most * dimensions, np.int64), np.empty(most * dimensions, np.int64)
    cursors, spots = np.empty(most, np.int64), np.empty(most, np.int64)
    block = np.empty((most_in_leaf * dimensions + 1) * _STRIP + 8)
    # Its columns then start on cache lines, so that no vector straddles two.
    block = block[8 - np.int64(block.ctypes.data) // 8 % 8 :]
    own = np.empty(most_in_leaf * most_in_leaf * dimensions * dimensions)
    for index in range(last - 1, first - 1, -1):
        node = nodes[index]
        size, front = node.members * dimensions, fronts[node.front :]
        triangle = scratch[node.scratch * dimensions * dimensions :]
        for at in range(node.members):
            cursors[at] = spots_of[front[at]]
        folded = 0
        while node.leaf:
            frame, count = 2**62, 0
            for at in range(node.members):
                if cursors[at] < spots_of[front[at] + 1]:
                    frame = min(frame, frames[cursors[at]])
            for at in range(node.members):
                if cursors[at] < spots_of[front[at] + 1] and frames[cursors[at]] == frame:
                    spots[count] = cursors[at] - first_spot
                    cursors[at] += 1
                    for axis in range(dimensions):
                        places[count * dimensions + axis] = at * dimensions + axis
                    count += 1
            if not count:
                break
            is_whole = count == node.members and not folded
            _fold_pixels(
                triangle if is_whole else own, node, spots[:count], dimensions, light, block, heights
            )
            if not is_whole:
                _join(triangle, size, not folded, own, count * dimensions, count * dimensions, places)
            folded += 1
        kept = values[stored[index] - base :]
        for i in range(uint64(node.pivots * dimensions * size)):
            kept[i] = triangle[i]
        if node.parent >= 0:
            parent = nodes[node.parent]
            _places(fronts, node, parent, dimensions, places)
            above, passed = (
                scratch[parent.scratch * dimensions * dimensions :],
                size - node.pivots * dimensions,
            )
            _join(
                above, parent.members * dimensions, index != node.parent + 1, triangle, size, passed, places
            )


@kernel(fastmath={"reassoc", "contract"})
def covariance_roots(factor: Triangle, first: int, last: int, scratch: Floats, roots: Floats) -> None:
    """For each pivot of these nodes, a triangle U whose U^T U is its diagonal block of the covariance.

    Each front's errors are written as a square matrix S times independent normal numbers, parents first.
    Passing on S, not the covariance S S^T, keeps a nearly singular cluster from spoiling its neighbours.
    """
    nodes, fronts, stored, base, values, dimensions = factor
    most = 0
    for index in range(first, last):
        parent = nodes[index].parent
        most = max(most, nodes[index].members, nodes[parent].members if parent >= 0 else 0)
    most *= dimensions
    places, heights = np.empty(most, np.int64), np.empty(most, np.int64)
    block, triangle = np.empty(most * most), np.empty(most * most)
    for index in range(first, last):
        node = nodes[index]
        if node.leaf and not node.pivots:
            continue
        size, pivots = node.members * dimensions, node.pivots * dimensions
        root, rows = scratch[node.scratch * dimensions * dimensions :], values[stored[index] - base :]
        clear(root, size * size)
        if node.parent >= 0:
            parent = nodes[node.parent]
            above, width = scratch[parent.scratch * dimensions * dimensions :], parent.members * dimensions
            _places(fronts, node, parent, dimensions, places)
            # S is upper triangular, so with its rows and columns reversed it is a staircase for `fold`.
            count = size - pivots
            for at in range(count):
                place = places[count - 1 - at]
                heights[at] = width - place
                for i in range(width):
                    block[at * width + i] = above[(place + 1) * width - 1 - i]
            clear(triangle, count * count)
            fold(triangle, count, block, width, heights)
            for row in range(count):
                for column in range(row, count):
                    root[(size - 1 - column) * size + size - 1 - row] = triangle[row * count + column]
        for row in range(pivots - 1, -1, -1):
            target = uint64(row * size)
            root[row * size + row] = 1.0
            for later in range(row + 1, size):
                weight, source = rows[row * size + later], uint64(later * size)
                for i in range(uint64(later), uint64(size)):
                    root[target + i] -= weight * root[source + i]
            inverse = 1 / rows[row * size + row]
            for i in range(uint64(row), uint64(size)):
                root[target + i] *= inverse
        for at in range(node.pivots):
            for axis in range(dimensions):
                heights[axis] = size
            for i in range(dimensions * size):
                block[i] = root[at * dimensions * size + i]
            clear(triangle, dimensions * dimensions)
            fold(triangle, dimensions, block, size, heights)
            for i in range(dimensions * dimensions):
                roots[fronts[node.front + at], i // dimensions, i % dimensions] = triangle[i]
