"""Adding rows to a dense QR factor. Unsigned indices spare the inner loops the test for negative ones."""

import math

from numba import uint64

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.compiler import kernel

_NOTHING = 1e-180
"""A squared length that counts as 0, which keeps products clear of underflow."""


@kernel(allocates=False, fastmath={"reassoc", "contract"})
def fold(triangle: Floats, size: int, block: Floats, stride: int, heights: Integers) -> None:
    """Replace the upper `triangle` R by the QR factor of R stacked on further rows. Destroys `block`.

    Column j of those rows starts at block[j * stride]. Only its first heights[j] entries may be other than 0.
    """
    height, step = uint64(0), uint64(stride)
    for pivot in range(size):
        height = max(height, uint64(heights[pivot]))
        v, row = uint64(pivot) * step, pivot * size
        square = 0.0
        for i in range(height):
            square += block[v + i] * block[v + i]
        if square < _NOTHING:
            continue
        # The reflector is (head, v), and leaves -/+ length on the diagonal.
        old = triangle[row + pivot]
        length = math.copysign(math.sqrt(old * old + square), old)
        head = old + length
        scale = 1 / (length * head)
        triangle[row + pivot] = -length
        column = pivot + 1
        while column + 4 <= size:
            a = uint64(column) * step
            b, c, d = a + step, a + step + step, a + step + step + step
            at = row + column
            p = q = r = s = 0.0
            for i in range(height):
                x = block[v + i]
                p += x * block[a + i]
                q += x * block[b + i]
                r += x * block[c + i]
                s += x * block[d + i]
            p, q = (p + head * triangle[at]) * scale, (q + head * triangle[at + 1]) * scale
            r, s = (r + head * triangle[at + 2]) * scale, (s + head * triangle[at + 3]) * scale
            triangle[at] -= p * head
            triangle[at + 1] -= q * head
            triangle[at + 2] -= r * head
            triangle[at + 3] -= s * head
            for i in range(height):
                x = block[v + i]
                block[a + i] -= p * x
                block[b + i] -= q * x
                block[c + i] -= r * x
                block[d + i] -= s * x
            column += 4
        for rest in range(column, size):
            a, p = uint64(rest) * step, 0.0
            for i in range(height):
                p += block[v + i] * block[a + i]
            p = (p + head * triangle[row + rest]) * scale
            triangle[row + rest] -= p * head
            for i in range(height):
                block[a + i] -= p * block[v + i]


@kernel(inner=True)
def clear(values: Floats, count: int) -> None:
    for i in range(uint64(count)):
        values[i] = 0.0
