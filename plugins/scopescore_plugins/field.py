"""Warnings about the extent of the points: against a stated size, and against an assumed unit."""

from collections.abc import Sequence

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats
from scopescore.plugin import Block, log

_WITH_MARGIN = 1.1
"""A simulator also places emitters just outside the frame, for the light that they shed into it."""
_NARROWEST_FIELD = 1024
"""In nm. No camera sees less, and many have no more pixels."""


def doubt_size(truth: Floats, size: Sequence[float], parameter: str) -> bool:
    """Warn, and say so, if true points lie well beyond it, as after swapping its axes or its unit."""
    beyond = bool((truth[:, :2] > np.multiply(size, _WITH_MARGIN)).any())
    if beyond:
        x, y = truth[:, :2].max(axis=0)
        log.warning(
            "truth_beyond_field",
            message=f"the truth reaches x = {x:g} and y = {y:g}, but {parameter} is "
            f"[{size[0]:g}, {size[1]:g}], and nothing beyond it is scored; check its order and its unit",
        )
    return beyond


def looks_like_pixels(points: Points) -> bool:
    """Whether points without a unit would, in nm, shine together more closely than a fitter can resolve."""
    if points.unit or len(points) < 50:
        return False
    reach = float(np.abs(points.coordinates[:: len(points) // 256 + 1, :2]).max()) / _NARROWEST_FIELD
    return reach <= 1 and len(points) > (1 + 2 * reach) * len(points.frames)


def warn_of_unit(evidence: str, inputs: Sequence[str]) -> None:
    def each(setting: str) -> str:
        return " and ".join(f"{name}.{setting}" for name in inputs)

    log.warning(
        "unit_looks_wrong",
        message=f"the positions name no unit and are taken to be in nm, but {evidence}; if they are in "
        f"pixels, set {each('pixel_size')}; if in um, set {each('scale=1000')}; "
        "and if in nm, say so, as in the header x [nm]",
    )


class UnitCheck:
    """For `block.accumulated`, in metrics that take points without a unit to be in nm."""

    def __init__(self) -> None:
        self._warned = False

    def add(self, block: Block[Points]) -> None:
        if not self._warned and looks_like_pixels(block.result):
            self._warned = True
            inputs = ("truth", "result") if len(block.truth) else ("result",)
            warn_of_unit("lie within about a micrometre of 0", inputs)
