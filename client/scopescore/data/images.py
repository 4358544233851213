"""Movies whose frames are read or drawn only when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Loader = Callable[[], NDArray[Any]]
"""Gives one image. It may be called again, and from any thread."""


def ends_in_channels(shape: Sequence[int]) -> bool:
    """Whether the last axis is too short to be x, whatever a file calls it."""
    return len(shape) > 2 and shape[-1] <= 4


class Images:
    """A lazy sequence of images. `numpy.asarray` stacks them all."""

    def __init__(self, loaders: Sequence[Loader]) -> None:
        self.loaders = loaders

    def __len__(self) -> int:
        return len(self.loaders)

    def __getitem__(self, position: int) -> NDArray[Any]:
        return self.loaders[position]()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[position] for position in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.stack(list(self), dtype=dtype)
