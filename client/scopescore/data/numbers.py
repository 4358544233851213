"""Checked conversion of a caller's arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scopescore.errors import InputError

LARGEST_WHOLE = 2**53
"""Frames and ids stay below this, so that they survive JSON and clients that have only doubles."""


def real_numbers(values: ArrayLike, what: str) -> NDArray[Any]:
    """`values` as an array of booleans, integers or floats, copied only when that is needed."""
    if isinstance(values, np.ndarray) and type(values) is not np.ndarray and np.ma.is_masked(values):
        raise InputError("INVALID_ARRAY", f"{what} has masked entries; fill or remove them")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("INVALID_ARRAY", f"{what} must be a regular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError("INVALID_ARRAY", f"{what} must be real numbers, not {array.dtype.name}")
    return array


def lie_within(values: NDArray[Any], bound: float) -> bool:
    """Whether no value is NaN or further from 0 than `bound`."""
    low, high = extremes(values) if values.size else (0, 0)
    return bool(-bound <= low and high <= bound)


def extremes(values: NDArray[Any]) -> tuple[Any, Any]:
    """The least and the greatest value, or NaN if there is one, as Python's numbers."""
    if values.size < 4096:
        # Finding their places has a quarter of the fixed cost, but may copy the array.
        return values.item(values.argmin()), values.item(values.argmax())
    return values.min().item(), values.max().item()


def column(values: NDArray[Any], what: str, rows: int | None) -> NDArray[Any]:
    """`values`, once it is known to be one-dimensional with `rows` entries."""
    if values.ndim != 1 or rows not in (None, len(values)):
        wanted = "a list" if rows is None else f"one value for each of {rows} rows"
        raise InputError("INVALID_ARRAY", f"{what} must be {wanted}, but has shape {values.shape}")
    return values


def whole_numbers(values: ArrayLike, what: str, rows: int | None = None) -> NDArray[np.int64]:
    """`values` as a column of int64. Floats pass only if they are whole."""
    array = column(real_numbers(values, what), what, rows)
    if array.dtype.kind == "f" or not lie_within(array, LARGEST_WHOLE - 1):
        wide = array.astype(np.float64, copy=False)
        bad = ~(np.abs(wide) < LARGEST_WHOLE) | (wide != np.rint(wide))
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                "INVALID_ARRAY",
                f"{what} must be whole numbers below 2^53, but row {row} (from 0) is {array[row]}",
            )
    return np.ascontiguousarray(array, dtype=np.int64)
