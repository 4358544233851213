"""The receiving side of deferred data."""

import math
from functools import partial
from typing import Any, NamedTuple

from google.protobuf.message import Message
from numpy.typing import NDArray

from scopescore.data import Images
from scopescore.data.masks import check_images
from scopescore.errors import InputError
from scopescore.v1 import data_pb2
from scopescore.wire import arrays
from scopescore.wire.spool import Spool, promises
from scopescore.wire.status import malformed

_LONGEST_NAME = 200


class Limits(NamedTuple):
    """On what one message may defer, in bytes."""

    arrays: float = math.inf
    """These are held in memory together."""
    images: float = math.inf
    """These stay on disk, and are read a frame at a time."""


_NO_LIMITS = Limits()


class Unpacker:
    """Checks pieces against what was declared, spools them, and decodes the arrays that they belong to."""

    def __init__(self, spool: Spool | None = None, limits: Limits = _NO_LIMITS) -> None:
        self.spool = spool or Spool()
        self.expands = True
        """If not, an image that came as runs has one pixel for each, which is enough to check its labels."""
        self._limits = limits
        self._awaited: dict[str, int] = {}
        """How many bytes or images are still to come, for each name that is not complete."""
        self._array_bytes = self._image_count = 0

    def expect(self, head: Message) -> None:
        """Make room for everything that `head` defers."""
        for owner, deferred in promises(head):
            if isinstance(owner, data_pb2.Array):
                self._array_bytes += deferred.size
                _check_size(self._array_bytes, self._limits.arrays, "points and tables")
                self._reserve(owner)
            else:
                self._image_count += deferred.size
                check_images(self._image_count, "the upload")
                self._await(deferred)
                self.spool.images[deferred.name] = []

    def add(self, piece: data_pb2.Piece) -> None:
        is_image = piece.HasField("image")
        if piece.name not in (self.spool.images if is_image else self.spool.spans):
            raise malformed(f"no deferred {'masks' if is_image else 'array'} was named {piece.name!r:.80}")
        if is_image:
            self._add_image(piece.name, piece.image)
        else:
            self._add_bytes(piece.name, piece.data)

    @property
    def complete(self) -> bool:
        return not self._awaited

    def check_complete(self) -> None:
        for name, lacking in self._awaited.items():
            what = "images" if name in self.spool.images else "bytes"
            raise InputError("UPLOAD_INCOMPLETE", f"the data ended early: {name!r} lacks {lacking} {what}")

    def array(self, message: data_pb2.Array, what: str, *, image: bool = False) -> NDArray[Any]:
        if message.encoding and not image:
            raise malformed(f"{what} must be sent raw; only images may be sent as runs")
        data, deferred = message.data, message.HasField("deferred")
        if bool(data) + deferred + bool(message.numbers or message.texts) > 1:
            raise malformed(f"{what} has its values in more than one field")
        if not data and not deferred:
            return arrays.from_numbers(message, what)
        content = data or self.spool.read(_known(message.deferred, self.spool.spans))
        return arrays.from_bytes(message, content, what, self.expands)

    def stack(self, message: data_pb2.Array, what: str) -> Images:
        """A deferred array, as images along its first axis that are read when they are asked for."""
        name, (count, *shape) = _known(message.deferred, self.spool.spans), message.shape
        one, size = data_pb2.Array(shape=shape, type=message.type), message.deferred.size // max(count, 1)

        def load(position: int) -> NDArray[Any]:
            return arrays.from_bytes(one, self.spool.read(name, position * size, size), what)

        return Images([partial(load, position) for position in range(count)])

    def images(self, deferred: data_pb2.Deferred) -> list[data_pb2.Image]:
        return self.spool.images[_known(deferred, self.spool.images)]

    def _add_image(self, name: str, image: data_pb2.Image) -> None:
        self._count_off(name, 1, "images")
        sequence, pixels, data = self.spool.images[name], image.pixels, image.pixels.data
        if pixels.numbers or pixels.texts:
            numbers, pixels = self.array(pixels, "an image"), data_pb2.Array()
            data = arrays.as_bytes(numbers, pixels).tobytes()
        # A fresh message, because one that was parsed holds on to the memory of its data.
        kept = data_pb2.Image(
            frame=image.frame if image.HasField("frame") else None,
            name=image.name[:255],
            plane=image.plane if image.HasField("plane") else None,
        )
        layout, deferred = kept.pixels, kept.pixels.deferred
        layout.type, layout.encoding = pixels.type, pixels.encoding
        layout.shape.extend(pixels.shape[:])
        if data or not pixels.HasField("deferred"):
            deferred.name, deferred.size = f"{name}#{len(sequence)}", len(data)
        else:
            deferred.name, deferred.size = pixels.deferred.name, pixels.deferred.size
        _check_size(self.spool.size - self._array_bytes + deferred.size, self._limits.images, "images")
        self._reserve(layout)
        sequence.append(kept)
        self._add_bytes(deferred.name, data)

    def _add_bytes(self, name: str, data: bytes) -> None:
        if data:
            offset = self.spool.spans[name][1] - self._count_off(name, len(data), "bytes")
            self.spool.write(name, offset, data)

    def _count_off(self, name: str, amount: int, what: str) -> int:
        """How much was awaited before this much came."""
        awaited = self._awaited.pop(name, 0)
        if amount > awaited:
            raise InputError("UPLOAD_TOO_LONG", f"{name!r} has more {what} than it was declared with")
        if amount < awaited:
            self._awaited[name] = awaited - amount
        return awaited

    def _reserve(self, array: data_pb2.Array) -> None:
        self._await(array.deferred)
        arrays.check_layout(array, array.deferred.size, repr(array.deferred.name))
        self.spool.reserve(array.deferred.name, array.deferred.size)

    def _await(self, deferred: data_pb2.Deferred) -> None:
        name = deferred.name
        if name in self.spool.spans or name in self.spool.images or len(name) > _LONGEST_NAME:
            raise malformed(f"the deferred name {name!r:.80} is used twice, or is too long")
        if deferred.size:
            self._awaited[name] = deferred.size


def _known(deferred: data_pb2.Deferred, names: dict[str, Any]) -> str:
    if deferred.name not in names:
        raise malformed(f"{deferred.name!r:.80} is deferred, which works only in a stream")
    return deferred.name


def _check_size(size: int, limit: float, what: str) -> None:
    if size > limit:
        raise InputError(
            "TOO_LARGE",
            f"the upload has {size / 2**20:,.1f} MiB of {what}; the limit is {limit / 2**20:,.1f} MiB",
        )
