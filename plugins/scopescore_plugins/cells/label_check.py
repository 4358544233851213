"""The warnings for an image whose values do not look like one for each cell."""

from math import prod
from typing import Any

import numpy as np

from scopescore.plugin import Block, log
from scopescore_plugins.kernels.overlap import Objects, Side, block_objects
from scopescore_plugins.kernels.pieces import stray_pixels

_MOST_CLASSES = 32
_SPECKS = 0.02
"""The share of pixels that a segmenter may leave apart from their cells."""


class LabelCheck:
    """For `block.accumulated`: warns once a side."""

    def __init__(self, side: Side) -> None:
        self._side, self._warned = side, False

    def add(self, block: Block[Any]) -> None:
        if not self._warned and (
            doubt := _doubt(objects := block.shared(block_objects, self._side), self._side)
        ):
            self._warned = True
            log.warning(doubt[0], input=self._side, message=f"{objects.name} {doubt[1]}")


def _doubt(objects: Objects, side: str) -> tuple[str, str] | None:
    count, runs = len(objects), len(objects.runs)
    if runs <= count:
        return None
    labelled = int(objects.size.sum())
    if runs > 1000 and runs > 20 * count and 1.5 * runs > labelled:
        return (
            "labels_look_like_intensities",
            "changes value at almost every pixel; is it a raw image, not labels?",
        )
    fills_a_byte = count == 255 == objects.label[-1]
    stray = stray_pixels(objects) / labelled if count <= _MOST_CLASSES or fills_a_byte else 0
    # The one label of a confluent binary mask holds the rim too, but not in one piece.
    if (count > 1 or stray <= 0.5) and _surrounds(objects, largest := int(objects.size.argmax()), labelled):
        return (
            "background_looks_labelled",
            f"has the label {objects.label[largest]} all around, which counts as a cell; "
            "if that is the background, save the masks with 0 there",
        )
    if count == 1 and stray > _SPECKS:
        return (
            "mask_looks_binary",
            "has a single label in separate pieces, which count as one object; "
            f"if it is a binary mask, set {side}.components=true",
        )
    if fills_a_byte and stray > _SPECKS:
        return (
            "labels_look_cut_to_8_bits",
            "has all the labels up to 255, some of them in separate pieces; "
            "if it had more cells than that, save it with 16 bits",
        )
    if stray > 0.5:
        return (
            "labels_look_like_classes",
            f"has {count} labels in many separate pieces, which count as {count} objects; "
            "if they are classes of pixels, give each cell a label of its own",
        )
    return None


def _surrounds(objects: Objects, row: int, labelled: int) -> bool:
    """Whether an object lies around others and holds most of the rim or, if nothing is 0, meets each side."""
    pixels, (height, width) = prod(objects.shape), objects.shape[-2:]
    if 20 * objects.size[row] < pixels or min(height, width) < 16:
        return False
    start, stop = objects.runs[objects.run_object == row].T
    if len(start) <= (lines := pixels // width):
        return False
    y, length = start // width % height, stop - start
    at_sides = np.count_nonzero(start % width == 0), np.count_nonzero(stop % width == 0)
    held = *at_sides, length[y == 0].sum(), length[y == height - 1].sum()
    return bool(sum(held) > lines + pixels // height or (labelled == pixels and all(held)))
