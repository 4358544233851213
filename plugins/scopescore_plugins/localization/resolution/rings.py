"""The ring-by-ring correlation of two rendered point sets.

Both images share one complex array, as its real and its imaginary part, so one transform serves both.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from scopescore import work
from scopescore.data.arrays import Floats
from scopescore.errors import InputError
from scopescore_plugins.kernels.compiler import kernel, read_only

THRESHOLD = 1 / 7
LARGEST_IMAGE = 6145
FOLDED_IMAGE = 4096
MOST_PIXELS = 2**40
"""Along one side, before folding."""

_LINES_PER_TASK = 64


class Curve(NamedTuple):
    pixel: float
    size: int
    """The pixels along a side of the image."""
    period: int
    """Those of the transform: fewer, if the image was folded."""
    raw: Floats
    smoothed: Floats

    def crossing(self) -> float | None:
        """The ring at which the curve first falls to the threshold: 0 if it starts below, None if never."""
        below = np.flatnonzero(self.smoothed[1:] < THRESHOLD) + 1
        if not len(below):
            return None
        above, under = self.smoothed[below[0] - 1 : below[0] + 1]
        return 0.0 if below[0] == 1 else float(below[0] - (THRESHOLD - under) / (above - under))

    def length(self, ring: float) -> float:
        return self.period * self.pixel / ring


class Halves:
    """Two point sets, neither empty: all N x 2 `points`, and whether each is in the second."""

    def __init__(self, points: Floats, second: NDArray[np.bool_]) -> None:
        self._points, self._second = read_only(points), read_only(second)
        self._low = np.array([axis.min() for axis in points.T])
        spans = [axis.max() for axis in points.T] - self._low
        self.extent, self._longer = float(spans.max()), int(spans.argmax())

    def are_tapered_away(self) -> bool:
        """Whether nearly all points lie in one outer eighth of the longer side."""
        along = self._points[:: len(self._points) // 256 + 1, self._longer] - self._low[self._longer]
        at_an_end = map(np.count_nonzero, (along < self.extent / 8, along > self.extent * 7 / 8))
        return bool(max(at_an_end) > 0.95 * len(along))

    def curve(self, pixel: float, fold_to: int | None = None) -> Curve:
        """A wide image is folded, by adding up its tiles, which samples the same spectrum less densely."""
        if self.extent / pixel > MOST_PIXELS:
            raise InputError(
                "TOO_LARGE",
                f"the points spread over {self.extent:g}, which is too far for pixels of {pixel:g}; "
                "remove far outliers, or raise frc.pixel",
            )
        size = (math.floor(self.extent / pixel) + 1) | 1
        period = min(size, fold_to or (size if size <= LARGEST_IMAGE else FOLDED_IMAGE))
        # Rows that are a power of two apart would all fall into the same lines of the cache.
        layers = np.zeros((period, period | 8, 2), np.float32)
        _render(self._points, self._second, self._low, pixel, size, layers)
        image = layers.view(np.complex64)[:, :period, 0]
        for lines in (image, image.T):
            strips = [lines[at : at + _LINES_PER_TASK] for at in range(0, period, _LINES_PER_TASK)]
            work.parallel(_transform, strips, "Fourier transform")
        rings = (period + 1) // 2

        def add_up(first: int) -> Floats:
            sums = np.zeros((rings, 3))
            _add_rings(layers, first, min(first + _LINES_PER_TASK, rings), sums)
            return sums

        cross, power_a, power_b = np.sum(work.parallel(add_up, range(0, rings, _LINES_PER_TASK)), axis=0).T
        scale = np.sqrt(power_a * power_b)
        raw = np.divide(cross, scale, out=np.zeros(rings), where=scale > 0)
        return Curve(pixel, size, period, raw, _smoothed(raw))


def _transform(lines: NDArray[np.complex64]) -> None:
    if lines.any():
        lines[:] = scipy.fft.fft(lines, overwrite_x=True)


def _smoothed(raw: Floats) -> Floats:
    ring, last = np.arange(len(raw)), len(raw) - 1
    reach = np.minimum(math.ceil(last / 40), np.minimum(ring, last - ring))
    running = np.append(0, raw.cumsum())
    return np.asarray((running[ring + reach + 1] - running[ring - reach]) / (2 * reach + 1))


@kernel(inner=True)
def _taper(index: int, size: int) -> float:
    place = (index + 0.5) / size - 0.5
    return 1.0 if abs(place) <= 3 / 8 else (1 - math.cos(8 * math.pi * place)) / 2


@kernel(allocates=False)
def _render(
    points: Floats,
    second: NDArray[np.bool_],
    low: Floats,
    pixel: float,
    size: int,
    layers: NDArray[np.float32],
) -> None:
    period = len(layers)
    for row in range(len(points)):
        x, y = int((points[row, 0] - low[0]) / pixel), int((points[row, 1] - low[1]) / pixel)
        weight = _taper(x, size) * _taper(y, size)
        if size > period:
            x, y = x % period, y % period
        layers[y, x, int(second[row])] += weight


@kernel(allocates=False)
def _add_rings(layers: NDArray[np.float32], first: int, stop: int, sums: Floats) -> None:
    """Each image's spectrum follows from the joint one at opposite frequencies, so half the rows suffice."""
    period = len(layers)
    for v in range(first, stop):
        weight, opposite_row = 2.0 if v else 1.0, period - v if v else 0
        for column in range(period):
            u, opposite = min(column, period - column), period - column if column else 0
            ring = int(math.sqrt(u * u + v * v) + 0.5)
            if ring < len(sums):
                real, imaginary = np.float64(layers[v, column, 0]), np.float64(layers[v, column, 1])
                far_real, far_imaginary = layers[opposite_row, opposite, 0], layers[opposite_row, opposite, 1]
                a_real, a_imaginary = real + far_real, imaginary - far_imaginary
                b_real, b_imaginary = imaginary + far_imaginary, far_real - real
                sums[ring, 0] += weight * (a_real * b_real + a_imaginary * b_imaginary)
                sums[ring, 1] += weight * (a_real * a_real + a_imaginary * a_imaginary)
                sums[ring, 2] += weight * (b_real * b_real + b_imaginary * b_imaginary)
