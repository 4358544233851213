"""Which numbers a table may hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data.numbers import LARGEST_WHOLE, lie_within
from scopescore.data.points import LARGEST_COORDINATE


def are_sound(values: NDArray[np.float64], whole: bool, gaps: bool) -> NDArray[np.bool_]:
    """Which values are usable: `whole` if they must be, and finite unless `gaps` are allowed.

    An infinite id is no gap.
    """
    size = np.abs(values)
    sound = (size < LARGEST_WHOLE) & (values == np.rint(values)) if whole else size <= LARGEST_COORDINATE
    return sound | (np.isnan(values) if whole else ~np.isfinite(values)) if gaps else sound


def all_sound(values: NDArray[Any], whole: bool, gaps: bool) -> bool:
    """Whether all values `are_sound`, which their extremes mostly tell. They may be integers."""
    if lie_within(values, LARGEST_WHOLE - 1 if whole else LARGEST_COORDINATE):
        return not (whole and values.dtype.kind == "f" and np.count_nonzero(values != np.rint(values)))
    return bool(are_sound(values.astype(np.float64, copy=False), whole, gaps).all())
