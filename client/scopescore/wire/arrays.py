"""Arrays as bytes and back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data.masks import check_pixels
from scopescore.v1 import data_pb2
from scopescore.wire.status import malformed

TEXT = data_pb2.DATA_TYPE_TEXT
RUNS = data_pb2.ENCODING_RUNS

_DTYPES = {
    number: np.dtype(name.removeprefix("DATA_TYPE_").lower()).newbyteorder("<")
    for name, number in data_pb2.DataType.items()
    if number not in (data_pb2.DATA_TYPE_UNSPECIFIED, TEXT)
}
_TYPES = {(dtype.kind, dtype.itemsize): number for number, dtype in _DTYPES.items()}
_RUN_LENGTH = np.dtype("<u4")
_MOST_AXES = 4
_WORTH_NARROWING = 2**13

Bytes = NDArray[np.uint8]


def as_numbers(array: NDArray[Any]) -> data_pb2.Array:
    """The array as plain numbers or texts, for people and simple clients."""
    if array.dtype.kind == "U":
        return data_pb2.Array(shape=array.shape, type=TEXT, texts=array.tolist())
    numbers = array.astype(np.float64).ravel().tolist()
    return data_pb2.Array(shape=array.shape, type=_type_of(array), numbers=numbers)


def as_bytes(array: NDArray[Any], message: data_pb2.Array, *, runs: bool = False) -> Bytes:
    """The data, which `message` is made to describe. With `runs`, as runs where that is much shorter."""
    message.shape.extend(array.shape)
    if array.dtype.kind == "U":
        message.type = TEXT
        text = "".join(entry.replace("\0", "\ufffd") + "\0" for entry in array.tolist())
        return np.frombuffer(text.encode(errors="replace"), np.uint8)
    message.type = kind = _type_of(array)
    flat = np.ascontiguousarray(array, _DTYPES[kind]).reshape(-1)
    if runs and flat.size and (data := _as_runs(flat)) is not None:
        message.encoding = RUNS
        return data
    return flat.view(np.uint8)


def _as_runs(flat: NDArray[Any]) -> Bytes | None:
    is_last = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_last[:-1])
    is_last[-1] = True
    count = np.count_nonzero(is_last)
    if (size := count * (_RUN_LENGTH.itemsize + flat.itemsize)) >= flat.nbytes // 2:
        return None
    (lasts,), data = is_last.nonzero(), np.empty(size, np.uint8)
    lengths, values = _halves(data, flat.dtype)
    lengths[0] = lasts[0] + 1
    np.subtract(lasts[1:], lasts[:-1], out=lengths[1:], casting="unsafe")
    flat.take(lasts, out=values, mode="clip")
    return data


def _halves(runs: bytes | Bytes, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    count = len(runs) // (_RUN_LENGTH.itemsize + dtype.itemsize)
    lengths = np.frombuffer(runs, _RUN_LENGTH, count)
    return lengths, np.frombuffer(runs, dtype, count, lengths.nbytes)


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in fewer bytes, if there are many and that loses nothing."""
    if array.size < _WORTH_NARROWING:
        return array
    if array.dtype.kind == "i":
        # The type that holds -n - 1 holds n too.
        return array.astype(np.min_scalar_type(min(int(array.min()), -int(array.max()) - 1)), copy=False)
    with np.errstate(over="ignore", under="ignore"):
        # Most doubles are no singles, which the first few tell.
        if (array[:16].astype(np.float32) != array[:16]).any():
            return array
        singles = array.astype(np.float32)
    return singles if (singles == array).all() else array


def check_layout(message: data_pb2.Array, size: int, what: str) -> tuple[int, ...]:
    """The array's shape. Refuses a `size` in bytes that cannot be right, without looking at those bytes."""
    shape, kind, encoding = tuple(message.shape[: _MOST_AXES + 1]), message.type, message.encoding
    if (encoding and encoding != RUNS) or len(shape) > _MOST_AXES:
        raise malformed(f"{what} has an unknown encoding or more than {_MOST_AXES} axes")
    if not shape:
        raise malformed(f"{what} is sent as bytes, so it needs a shape")
    if kind == TEXT:
        return shape
    if kind not in _DTYPES:
        raise malformed(f"{what} is sent as bytes, so it needs a type")
    width = _DTYPES[kind].itemsize
    if encoding:
        check_pixels(shape, what)
        if size % (_RUN_LENGTH.itemsize + width):
            raise malformed(f"{what} has {size} bytes, which is no whole number of runs")
    elif size != (expected := math.prod(shape) * width):
        raise malformed(f"{what} has {size} bytes, but its shape {message.shape} and type need {expected}")
    return shape


def from_bytes(message: data_pb2.Array, data: bytes | Bytes, what: str, expand: bool = True) -> NDArray[Any]:
    """Unless it is to `expand` them, each run gives one pixel, in a single row."""
    shape = check_layout(message, len(data), what)
    if message.type == TEXT:
        return _shaped(np.array(bytes(data).decode(errors="replace").split("\0")[:-1], str), shape, what)
    dtype = _DTYPES[message.type]
    if message.encoding:
        lengths, flat = _halves(data, dtype)
        if (covered := int(lengths.sum(dtype=np.uint64))) != (count := math.prod(shape)):
            raise malformed(
                f"the runs of {what} cover {covered} pixels, but its shape {message.shape} has {count}"
            )
        if expand:
            flat = flat.repeat(lengths)
        else:
            flat, shape = flat[lengths > 0], (*[1] * (len(shape) - 1), -1)
    elif not (flat := np.frombuffer(data, dtype)).flags.aligned:
        flat = flat.copy()
    return _shaped(flat.view(np.uint8) != 0 if dtype.kind == "b" else flat, shape, what)


def from_numbers(message: data_pb2.Array, what: str) -> NDArray[Any]:
    if message.encoding or message.type not in data_pb2.DataType.values():
        raise malformed(f"{what} has an unknown type, or an encoding though it is not sent as bytes")
    if message.type == TEXT or message.texts:
        return _shaped(np.array(list(message.texts), str), message.shape, what)
    numbers = np.fromiter(message.numbers, np.float64, len(message.numbers))
    with np.errstate(invalid="ignore", over="ignore"):
        typed = numbers.astype(_DTYPES.get(message.type, np.float64), copy=False)
    if typed.dtype.kind != "f" and (typed != numbers).any():
        raise malformed(f"{what} holds {numbers[typed != numbers][0]}, which is no {typed.dtype.name}")
    return _shaped(typed, message.shape, what)


def _shaped(flat: NDArray[Any], shape: Sequence[int], what: str) -> NDArray[Any]:
    try:
        return flat.reshape(shape or -1)
    except ValueError:
        raise malformed(f"{what} has {len(flat)} values, which do not fill its shape {[*shape]}") from None


def wire_type(array: NDArray[Any]) -> np.dtype[Any]:
    """The type in which the array's numbers travel."""
    return _DTYPES[_type_of(array)]


def _type_of(array: NDArray[Any]) -> data_pb2.DataType.ValueType:
    return _TYPES.get((array.dtype.kind, array.itemsize), data_pb2.DATA_TYPE_FLOAT64)
