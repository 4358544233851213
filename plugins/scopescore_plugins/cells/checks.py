"""Warnings about likely mistakes in the inputs. They change nothing."""

from math import prod
from typing import TYPE_CHECKING

import numpy as np

from scopescore.data import Input
from scopescore.plugin import log

if TYPE_CHECKING:
    from scopescore_plugins.kernels.overlap import Objects

_MOST_CLASSES = 32


def check_frames(truth: Input, result: Input) -> None:
    """Say which frames only one side has."""
    kinds = {truth.source.kind, result.source.kind}
    if (
        "cells" not in kinds
        or not kinds <= {"cells", "unknown"}
        or np.array_equal(truth.frames, result.frames)
    ):
        return
    if not len(truth.frames) or not len(result.frames):
        return
    if len(extra := np.setdiff1d(result.frames, truth.frames, assume_unique=True)):
        log.info(
            "frames_without_truth",
            count=len(extra),
            message=f"{len(extra)} of the result's {len(result.frames)} frames have no truth, "
            "and are left out by default",
        )
    if len(lost := np.setdiff1d(truth.frames, result.frames, assume_unique=True)):
        names = truth.source.frame_names
        first = names[truth.frames.searchsorted(lost[0])] if names else f"frame {lost[0]}"
        log.warning(
            "frames_without_result",
            count=len(lost),
            message=f"the result has nothing for {len(lost)} of the truth's {len(truth.frames)} frames, "
            f"beginning with {first}, so by default their cells count as missed; "
            "if the two are numbered differently, set result.frame_shift",
        )


def doubt_labels(objects: "Objects", side: str) -> bool:
    """Warn of an image whose values do not look like one for each cell, and say whether it did."""
    if doubt := _doubt(objects, side):
        log.warning(doubt[0], input=side, message=f"{objects.name} {doubt[1]}")
    return bool(doubt)


def _doubt(objects: "Objects", side: str) -> tuple[str, str] | None:
    count, runs = len(objects), len(objects.runs)
    if runs <= count:
        return None
    labelled = int(objects.size.sum())
    if runs > 1000 and runs > 20 * count and 1.5 * runs > labelled:
        return (
            "labels_look_like_intensities",
            "changes value at almost every pixel; is it a raw image, not labels?",
        )
    if _surrounds(objects, largest := int(objects.size.argmax()), labelled):
        return (
            "background_looks_labelled",
            f"has the label {objects.label[largest]} all around, which counts as a cell; "
            "if that is the background, save the masks with 0 there",
        )
    fills_a_byte = count == 255 == objects.label[-1]
    if count > _MOST_CLASSES and not fills_a_byte:
        return None
    from scopescore_plugins.kernels.pieces import stray_pixels

    stray = stray_pixels(objects)
    if count == 1 and stray:
        return (
            "mask_looks_binary",
            "has a single label in separate pieces, which count as one object; "
            f"if it is a binary mask, set {side}.components=true",
        )
    if fills_a_byte and 50 * stray > labelled:
        return (
            "labels_look_cut_to_8_bits",
            "has all the labels up to 255, some of them in separate pieces; "
            "if it had more cells than that, save it with 16 bits",
        )
    if 2 * stray > labelled:
        return (
            "labels_look_like_classes",
            f"has {count} labels in many separate pieces, which count as {count} objects; "
            "if they are classes of pixels, give each cell a label of its own",
        )
    return None


def _surrounds(objects: "Objects", row: int, labelled: int) -> bool:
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
