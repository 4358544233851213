"""The sending side of deferred data."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Images
from scopescore.errors import ScopescoreError
from scopescore.v1 import data_pb2
from scopescore.wire import arrays

PIECE_BYTES = 2**19
MESSAGE_BYTES = 2**22
"""gRPC's default limit, which we keep so that no client has to raise it."""

_WORTH_THREADS_SECONDS = 0.002
"""Quicker images are mostly Python, for which further threads only queue, along with gRPC's."""

Step = TypeVar("Step")
ImageMaker = Callable[[int, data_pb2.Image, "Packer"], None]
"""Writes the image at a position into a message."""


@cache
def keep_freed_memory() -> None:
    """Spare each piece the page faults of its copies, which otherwise cost more than sending it.

    glibc gives free memory back to the system beyond twice the largest block that it has seen freed.
    """
    np.empty(16 * PIECE_BYTES, np.uint8)


class Packer:
    """Puts arrays into a message while there is room, and holds the rest back as pieces to send after it.

    It fills in messages that are in their place already, because protobuf copies one that is put there.
    """

    def __init__(self, room: int = PIECE_BYTES, prefix: str = "") -> None:
        self._room, self._prefix = room, prefix
        self._held: dict[str, Callable[[str], Iterator[data_pb2.Piece]]] = {}
        self._count = 0
        """Of the pieces that have the names in `_held`."""

    @property
    def defers(self) -> bool:
        return bool(self._held)

    def array(self, array: NDArray[Any], message: data_pb2.Array, *, runs: bool = False) -> None:
        data = arrays.as_bytes(array, message, runs=runs)
        if len(data) <= self._room:
            self._room -= len(data)
            message.data = data.tobytes()
        else:
            self._hold(message.deferred, len(data), PIECE_BYTES, partial(_slices, data))

    def images(self, count: int, make: ImageMaker, promise: data_pb2.Deferred) -> None:
        """Promise images, each of which is made only when its turn comes."""
        self._hold(promise, count, 1, partial(_images, count, make))

    def stack(self, images: Images, message: data_pb2.Array) -> None:
        """Promise images of one shape and type as a single array, which is never held whole."""
        first = images[0] if len(images) else np.empty(0)
        size = len(images) * len(arrays.as_bytes(first, message))
        message.shape.insert(0, len(images))
        self._hold(message.deferred, size, PIECE_BYTES, partial(_stacked, images, first))

    def pieces(self, stage: str = "") -> Iterator[data_pb2.Piece]:
        """Everything that was held back. With a `stage`, progress is reported."""
        keep_freed_memory()
        done = itertools.count()
        for name, cut in self._held.items():
            for piece in cut(name):
                if stage and piece.name == name:
                    work.progress(stage, next(done), self._count)
                yield piece

    def _hold(
        self,
        promise: data_pb2.Deferred,
        size: int,
        at_once: int,
        cut: Callable[[str], Iterator[data_pb2.Piece]],
    ) -> None:
        promise.name, promise.size = f"{self._prefix}{len(self._held)}", size
        self._held[promise.name] = cut
        self._count += -(-size // at_once)


def carrying(step: Callable[[], Step], piece: data_pb2.Piece) -> Step:
    """As `step(piece=piece)`, which would serialize the piece and parse it again."""
    message = step()
    cast(Any, message).piece.CopyFrom(piece)
    return message


def _slices(data: arrays.Bytes, name: str) -> Iterator[data_pb2.Piece]:
    for start in range(0, len(data), PIECE_BYTES):
        yield data_pb2.Piece(name=name, data=data[start : start + PIECE_BYTES].tobytes())


def _images(count: int, make: ImageMaker, name: str) -> Iterator[data_pb2.Piece]:
    def pack(position: int) -> tuple[data_pb2.Piece, Packer]:
        piece, packer = data_pb2.Piece(name=name), Packer(prefix=f"{name}.{position}.")
        make(position, piece.image, packer)
        return piece, packer

    def packed() -> Iterator[tuple[data_pb2.Piece, Packer]]:
        spent = 0.0
        for position in range(count):
            if spent > position * _WORTH_THREADS_SECONDS:
                yield from work.ahead(pack, range(position, count))
                return
            start = time.perf_counter()
            made = pack(position)
            spent += time.perf_counter() - start
            yield made

    for piece, packer in packed():
        yield piece
        yield from packer.pieces()


def _stacked(images: Images, first: NDArray[Any], name: str) -> Iterator[data_pb2.Piece]:
    waiting, dtype = bytearray(), arrays.wire_type(first)
    for image in images:
        if (image.shape, image.dtype) != (first.shape, first.dtype):
            raise ScopescoreError("SIMULATOR_FAILED", "a simulator's images must all have one shape and type")
        waiting += image.astype(dtype, copy=False).tobytes()
        while len(waiting) >= PIECE_BYTES:
            yield data_pb2.Piece(name=name, data=bytes(waiting[:PIECE_BYTES]))
            del waiting[:PIECE_BYTES]
    if waiting:
        yield data_pb2.Piece(name=name, data=bytes(waiting))
