"""Spots as patches of pixels, each within its window: (left, right, top, bottom)."""

import math

import numpy as np

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.compiler import kernel


@kernel(inner=True)
def _profile(first: int, count: int, pixel: float, centre: float, sigma: float, out: Floats) -> None:
    """Along one axis: each pixel's share of the light, and its derivatives by the centre and by the width."""
    last_u = last_tail = last_density = 0.0
    for edge in range(count + 1):
        u = ((first + edge) * pixel - centre) / sigma
        # The smaller tail keeps its precision where the distribution function rounds to 1.
        tail = 0.5 * math.erfc(abs(u) * math.sqrt(0.5))
        density = math.exp(-0.5 * u * u) / (math.sqrt(2 * math.pi) * sigma)
        if edge:
            out[0, edge - 1] = 1 - tail - last_tail if last_u < 0 < u else abs(tail - last_tail)
            out[1, edge - 1] = last_density - density
            out[2, edge - 1] = last_u * last_density - u * density
        last_u, last_tail, last_density = u, tail, density


@kernel()
def gaussian_patches(
    positions: Floats,
    widths: Floats,
    pixel: Floats,
    windows: Integers,
    starts: Integers,
    layers: int,
    out: Floats,
) -> None:
    """Each spot's window of shares at `starts`, followed by their derivatives by x, y and z up to `layers`.

    A row of `widths` holds sigma along x and y, then the slopes of both against z.
    """
    longest = 0
    for spot in range(len(windows)):
        longest = max(longest, windows[spot, 1] - windows[spot, 0], windows[spot, 3] - windows[spot, 2])
    along_x, along_y = np.empty((3, longest)), np.empty((3, longest))
    for spot in range(len(windows)):
        left, top = windows[spot, 0], windows[spot, 2]
        width, height = windows[spot, 1] - left, windows[spot, 3] - top
        _profile(left, width, pixel[0], positions[spot, 0], widths[spot, 0], along_x)
        _profile(top, height, pixel[1], positions[spot, 1], widths[spot, 1], along_y)
        at, columns = np.uint64(starts[spot]), np.uint64(width)
        for layer in range(layers):
            for row in range(height):
                if layer < 3:
                    of_x, factor = np.uint64(layer == 1), along_y[int(layer == 2), row]
                    for column in range(columns):
                        out[at + np.uint64(column)] = along_x[of_x, column] * factor
                else:
                    by_x, by_y = widths[spot, 2] * along_y[0, row], widths[spot, 3] * along_y[2, row]
                    for column in range(columns):
                        out[at + np.uint64(column)] = along_x[2, column] * by_x + along_x[0, column] * by_y
                at += columns


@kernel(allocates=False)
def add_patches(
    images: Floats, image: Integers, windows: Integers, starts: Integers, shares: Floats, photons: Floats
) -> None:
    for spot in range(len(windows)):
        at, left = np.uint64(starts[spot]), np.uint64(windows[spot, 0])
        width, count = np.uint64(windows[spot, 1]) - left, photons[spot]
        for row in range(windows[spot, 2], windows[spot, 3]):
            line = images[image[spot], row]
            for column in range(width):
                line[left + column] += count * shares[at + column]
            at += width
