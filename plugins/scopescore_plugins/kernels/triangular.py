"""Products, solves and extreme singular values of the sparse triangular factor R from `frontal`.

Vectors are flat, with an entry for each emitter and axis.
"""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.compiler import kernel

Triangle = tuple[NDArray[np.void], Integers, Integers, int, Floats, int]
"""Nodes, fronts, where each node's rows start, where this piece of them starts, its values, dimensions."""

SOLVE, SOLVE_TRANSPOSED, TRANSPOSED, GRAM, DIAGONAL = range(5)
"""out = R^-1 out; out = R^-T out; out += R^T x; out += R^T R x; out += the diagonal of R^T R."""

_MOST_STEPS = 1000


@kernel(inner=True, fastmath={"reassoc", "contract"})
def _solve(rows: Floats, pivots: int, size: int, backwards: bool, found: Floats) -> None:
    for turn in range(pivots):
        row = uint64(pivots - 1 - turn if backwards else turn)
        start, beyond, total = row * size, row + uint64(1), 0.0
        if backwards:
            for i in range(beyond, size):
                total += rows[start + i] * found[i]
            found[row] = (found[row] - total) / rows[start + row]
        else:
            found[row] = total = found[row] / rows[start + row]
            for i in range(beyond, size):
                found[i] -= total * rows[start + i]


@kernel(inner=True, fastmath={"reassoc", "contract"})
def _multiply(rows: Floats, pivots: int, size: int, operation: int, given: Floats, found: Floats) -> None:
    """Four rows at a time, which are 0 left of the diagonal. Beyond the last, it repeats with no weight."""
    for first in range(0, pivots, 4):
        second, third, fourth = (
            min(first + 1, pivots - 1),
            min(first + 2, pivots - 1),
            min(first + 3, pivots - 1),
        )
        a, b, c, d = uint64(first) * size, uint64(second) * size, uint64(third) * size, uint64(fourth) * size
        p = q = r = s = 1.0
        if operation == TRANSPOSED:
            p, q, r, s = given[first], given[second], given[third], given[fourth]
        elif operation == GRAM:
            p = q = r = s = 0.0
            for i in range(uint64(first), size):
                p += rows[a + i] * given[i]
                q += rows[b + i] * given[i]
                r += rows[c + i] * given[i]
                s += rows[d + i] * given[i]
        q, r, s = q if second > first else 0.0, r if third > second else 0.0, s if fourth > third else 0.0
        for i in range(uint64(first), size):
            w, x, y, z = rows[a + i], rows[b + i], rows[c + i], rows[d + i]
            if operation == DIAGONAL:
                found[i] += p * w * w + q * x * x + r * y * y + s * z * z
            else:
                found[i] += p * w + q * x + r * y + s * z


@kernel(fastmath={"reassoc", "contract"})
def apply(factor: Triangle, first: int, last: int, operation: int, x: Floats, out: Floats) -> None:
    """One of the operations above, on the whole groups whose nodes run from `first` to `last`."""
    nodes, fronts, stored, base, values, dimensions = factor
    most = 0
    for index in range(first, last):
        most = max(most, nodes[index].members)
    given, found = np.empty(most * dimensions), np.empty(most * dimensions)
    for step in range(last - first):
        index = last - 1 - step if operation == SOLVE_TRANSPOSED else first + step
        node = nodes[index]
        size, pivots = uint64(node.members * dimensions), node.pivots * dimensions
        for at in range(node.members if pivots else 0):
            for axis in range(dimensions):
                entry = fronts[node.front + at] * dimensions + axis
                given[at * dimensions + axis], found[at * dimensions + axis] = x[entry], out[entry]
        rows = values[stored[index] - base :]
        if operation in (SOLVE, SOLVE_TRANSPOSED):
            _solve(rows, pivots, size, operation == SOLVE, found)
        else:
            _multiply(rows, pivots, size, operation, given, found)
        for at in range(node.members if pivots else 0):
            for axis in range(dimensions):
                out[fronts[node.front + at] * dimensions + axis] = found[at * dimensions + axis]


@kernel(inner=True)
def _top_ritz_pair(diagonal: Floats, beside: Floats, count: int, below: float) -> tuple[float, float]:
    """A tridiagonal matrix's top eigenvalue, known to exceed `below`, and its unit vector's last entry."""
    value = max(below, diagonal[count - 1]) + beside[count - 1]
    # From above, Newton's steps on the characteristic polynomial fall straight to its largest root.
    for _ in range(200):
        pivot, slope, total = 1.0, 0.0, 0.0
        for i in range(count):
            ratio = beside[i] / pivot
            slope, pivot = 1 + ratio * ratio * slope, value - diagonal[i] - ratio * beside[i]
            total += slope / pivot if pivot > 0 else math.inf
        if not 1 / total > 1e-15 * value:
            break
        value -= 1 / total
    # The vector grows from its last entry upwards, which is the stable way to run the recurrence.
    entry, later, square = 1.0, 0.0, 1.0
    for i in range(count - 1, 0, -1):
        entry, later = ((value - diagonal[i]) * entry - beside[i + 1] * later) / beside[i], entry
        square += entry * entry
    return value, 1 / math.sqrt(square)


@kernel()
def extreme_eigenvalues(
    factor: Triangle, roots: Integers, groups: Integers, chosen: Integers, vectors: Floats, out: Floats
) -> None:
    """The largest eigenvalue of F = R^T R and that of its inverse, for the `chosen` groups, by Lanczos.

    Group g has the nodes from roots[g] and the emitters from groups[g]. `vectors` has three rows of scratch.
    """
    diagonal, beside = np.empty(_MOST_STEPS), np.empty(_MOST_STEPS + 1)
    previous, current, following = vectors[0], vectors[1], vectors[2]
    for group in chosen:
        start, stop = groups[group] * factor[5], groups[group + 1] * factor[5]
        for inverse in range(2):
            square, state = 0.0, 1
            for i in range(start, stop):
                # Any start serves that has no symmetry in common with the emitters.
                state = state * 48271 % 2147483647
                current[i], following[i] = 0.0, state * 16807 % 2147483647 / 2147483647 - 0.5
                square += following[i] * following[i]
            length, value, beside[0] = math.sqrt(square), 0.0, 0.0
            for step in range(_MOST_STEPS):
                for i in range(start, stop):
                    previous[i], current[i] = current[i], following[i] / length
                    following[i] = current[i] * inverse
                for turn in range(1 + inverse):
                    operation = SOLVE_TRANSPOSED - turn if inverse else GRAM
                    apply(factor, roots[group], roots[group + 1], operation, current, following)
                along = square = 0.0
                for i in range(start, stop):
                    following[i] -= beside[step] * previous[i]
                    along += following[i] * current[i]
                for i in range(start, stop):
                    following[i] -= along * current[i]
                    square += following[i] * following[i]
                if not square < math.inf:
                    value = math.inf
                    break
                length = math.sqrt(square)
                diagonal[step], beside[step + 1] = along, length
                value, last_entry = _top_ritz_pair(diagonal, beside, step + 1, value)
                if length * last_entry <= 1e-8 * value:
                    break
            out[group, inverse] = value
