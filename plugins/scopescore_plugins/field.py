"""Whether the size that a border is measured from can be that of the image."""

from collections.abc import Sequence

import numpy as np

from scopescore.data.arrays import Floats
from scopescore.plugin import log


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
