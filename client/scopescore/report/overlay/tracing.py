"""The outlines of labelled objects, in the form that the viewer's script takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray

from scopescore.data.arrays import Integers

Outline = list[list[Any]]
"""Closed lines, each as [x, y, steps] in half pixels.

A step is one letter, from a for (-2, -2) to y for (2, 2), with y running fastest.
"""

_STRIP_PIXELS = 2**16


def outlines(image: NDArray[Any], boxes: Integers) -> list[Outline]:
    """Each object as seen along z. A box is its value in `image`, then the start and stop along each axis."""
    found: list[Outline] = [[] for _ in boxes]
    for rows in _strips(boxes):
        for place, line in _lines(image, boxes[rows]):
            found[rows[place]].append(line)
    return found


def _strips(boxes: Integers) -> Iterator[list[int]]:
    """Objects of like width, to be traced one below the other: a call costs more than a small object does."""
    heights, widths = (boxes[:, -3] - boxes[:, -4] + 1).tolist(), (boxes[:, -1] - boxes[:, -2]).tolist()
    rows: list[int] = []
    height = 0
    for row in np.argsort(widths, kind="stable").tolist():
        if rows and (height + heights[row]) * widths[row] > _STRIP_PIXELS:
            yield rows
            rows, height = [], 0
        rows.append(row)
        height += heights[row]
    if rows:
        yield rows


def _lines(image: NDArray[Any], boxes: Integers) -> Iterator[tuple[int, list[Any]]]:
    """Each line, after its object's place in `boxes`."""
    tops = np.cumsum([1, *(boxes[:, -3] - boxes[:, -4] + 1)])
    strip = np.zeros((tops[-1], (boxes[:, -1] - boxes[:, -2]).max() + 2))
    for top, (value, *ends) in zip(tops.tolist(), boxes.tolist(), strict=False):
        inside = image[tuple(map(slice, ends[::2], ends[1::2]))] == value
        height, width = inside.shape[-2:]
        strip[top : top + height, 1 : 1 + width] = inside.any(axis=0) if inside.ndim == 3 else inside
    traced: Any = contour_generator(z=strip, line_type="ChunkCombinedOffset").lines(0.5)
    (points,), (offsets,) = traced
    halves = (2 * points).astype(np.int64)
    letters = (np.diff(halves, axis=0) @ (5, 1) + ord("m")).astype(np.uint8).tobytes()
    x, y = halves[offsets[:-1]].T
    owners = (2 * tops - 1).searchsorted(y, "right") - 1
    x, y = x + 2 * (boxes[owners, -2] - 1), y + 2 * (boxes[owners, -4] - tops[owners])
    columns = (each.tolist() for each in (owners, x, y, offsets[:-1], offsets[1:]))
    for owner, left, top, start, stop in zip(*columns, strict=True):
        yield owner, [left, top, letters[start : stop - 1].decode()]
