"""Warnings about the extent of the points: against a stated size, and against an assumed unit."""

from collections.abc import Sequence

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats
from scopescore.plugin import Block, log

_NARROWEST_FIELD = 1024
"""In nm. No camera sees less, and many have no more pixels."""


def doubt_size(truth: Floats, size: Sequence[float], border: float, parameter: str) -> bool:
    """Warn, and say so, if true points lie well beyond it, as after swapping its axes or its unit."""
    beyond = bool((truth[:, :2] > np.add(size, border)).any())
    if beyond:
        x, y = truth[:, :2].max(axis=0)
        log.warning(
            "truth_beyond_field",
            message=f"the truth reaches x = {x:g} and y = {y:g}, but {parameter} is "
            f"[{size[0]:g}, {size[1]:g}], and nothing beyond it is scored; check its order and its unit",
        )
    return beyond


def looks_like_pixels(points: Points) -> bool:
    """Whether points without a unit would, in nm, shine several at a time within one small field."""
    if points.unit or len(points) < 50:
        return False
    sample = points.coordinates[:: len(points) // 256 + 1, :2]
    return bool(np.abs(sample).max() <= _NARROWEST_FIELD) and len(points) >= 3 * len(points.frames)


class UnitCheck:
    """For `block.accumulated`, in metrics that take points without a unit to be in nm."""

    def __init__(self) -> None:
        self._warned = False

    def add(self, block: Block[Points]) -> None:
        if not self._warned and looks_like_pixels(block.result):
            self._warned = True
            log.warning(
                "unit_looks_wrong",
                message="the positions name no unit and are taken to be in nm, but span only about a "
                "micrometre; if they are in pixels, set pixel_size, and if in um, set it to 1000",
            )
