"""The header of a .npy file, which may hold points or labels."""

import math
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, Self

import numpy as np

from scopescore.errors import InputError


class Header(NamedTuple):
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype[Any]

    @classmethod
    def read(cls, path: Path, file: BinaryIO) -> Self:
        """Leaves the file at its first value, once it is known to hold them all."""
        npy = np.lib.format
        read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_transposed, dtype = read(file)
        if dtype.hasobject:
            raise pickled(path)
        header = cls(shape, "F" if is_transposed else "C", dtype)
        if min(shape, default=0) < 0 or file.tell() + header.size * dtype.itemsize > path.stat().st_size:
            raise EOFError("its values do not fill its shape")
        return header

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def pickled(path: Path) -> InputError:
    return InputError(
        "UNKNOWN_FORMAT",
        f"{path} holds pickled objects, which can run code and are never loaded; save an array of numbers "
        "or, from Cellpose, give the mask image (--save_png or --save_tif)",
    )
