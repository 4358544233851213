"""Where deferred data waits: in a file, so that memory stays flat however much comes."""

import base64
import hashlib
import json
import tempfile
import threading
import weakref
from collections.abc import Iterator
from functools import cache
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from scopescore.v1 import data_pb2
from scopescore.wire.arrays import Bytes
from scopescore.wire.packing import PIECE_BYTES, keep_freed_memory


class Spool:
    """Named spans of one file, and named sequences of images whose pixels are among those spans."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        """None for a nameless temporary file. Either is made only when the first byte comes."""
        self.size = 0
        self.spans: dict[str, tuple[int, int]] = {}
        """Start and size."""
        self.images: dict[str, list[data_pb2.Image]] = {}
        self._file: BufferedIOBase | None = None
        self._lock = threading.Lock()

    @classmethod
    def reopen(cls, path: Path | None, layout: str) -> "Spool":
        """The spool whose `layout()` this was."""
        spool = cls(path)
        if layout:
            saved = json.loads(layout)
            spool.spans = {name: (start, size) for name, (start, size) in saved["spans"].items()}
            spool.size = sum(size for _, size in spool.spans.values())
            for name, images in saved["images"].items():
                spool.images[name] = list(data_pb2.Masks.FromString(base64.b64decode(images)).images)
        if path:
            spool._hold(path.open("rb"))
        return spool

    def layout(self) -> str:
        """What is where in the file, as text. Servers store it, so it may only grow."""
        images = {
            name: base64.b64encode(data_pb2.Masks(images=images).SerializeToString()).decode()
            for name, images in self.images.items()
        }
        return json.dumps({"spans": self.spans, "images": images}) if self.spans or images else ""

    def reserve(self, name: str, size: int) -> None:
        self.spans[name] = self.size, size
        self.size += size

    def write(self, name: str, offset: int, data: bytes) -> None:
        if self._file is None and self.path:
            self.path.parent.mkdir(exist_ok=True)
        file = self._file or self._hold(self.path.open("x+b") if self.path else tempfile.TemporaryFile())  # noqa: SIM115
        file.seek(self.spans[name][0] + offset)
        file.write(data)
        file.flush()

    def read(self, name: str, offset: int = 0, most: int | None = None) -> Bytes:
        start, size = self.spans[name]
        data = np.empty(min(size - offset, most or size), np.uint8)
        if len(data):
            with self._lock:
                if self._file:
                    self._file.seek(start + offset)
                if not self._file or self._file.readinto(data.data) != len(data):
                    raise OSError(f"{self.path or 'a temporary file'} is shorter than what was written to it")
        return data

    def close(self) -> None:
        """Let go of the file now. A traceback can keep this object, and a deleted file's space, for long."""
        if self._file:
            self._file.close()

    @property
    def has_file(self) -> bool:
        return self._file is not None

    def pieces(self, head: Message) -> Iterator[data_pb2.Piece]:
        """What `head` defers, to be sent on."""
        for owner, deferred in promises(head):
            if isinstance(owner, data_pb2.Array):
                for data in self._portions(deferred.name):
                    yield data_pb2.Piece(name=deferred.name, data=data.tobytes())
            else:
                for image in self.images[deferred.name]:
                    piece = data_pb2.Piece(name=deferred.name, image=image)
                    if image.pixels.deferred.size <= PIECE_BYTES:
                        piece.image.pixels.data = self.read(image.pixels.deferred.name).tobytes()
                        piece.image.pixels.ClearField("deferred")
                    yield piece
                    yield from self.pieces(piece.image)

    def digest(self, head: Message) -> str:
        """A hash of `head` with all that it defers."""
        digest = hashlib.sha256(head.SerializeToString(deterministic=True))
        for owner, deferred in promises(head):
            names = [deferred.name]
            if not isinstance(owner, data_pb2.Array):
                images = self.images[deferred.name]
                digest.update(data_pb2.Masks(images=images).SerializeToString(deterministic=True))
                names = [image.pixels.deferred.name for image in images]
            for name in names:
                for data in self._portions(name):
                    digest.update(data.data)
        return f"sha256:{digest.hexdigest()}"

    def _portions(self, name: str) -> Iterator[Bytes]:
        return (self.read(name, offset, PIECE_BYTES) for offset in range(0, self.spans[name][1], PIECE_BYTES))

    def _hold(self, file: BufferedIOBase) -> BufferedIOBase:
        keep_freed_memory()
        self._file = file
        weakref.finalize(self, file.close)
        return file


def promises(message: Message) -> Iterator[tuple[Message, data_pb2.Deferred]]:
    """Every Deferred inside `message`, in a fixed order, with the message that holds it."""
    if isinstance(message, data_pb2.Array):
        if message.HasField("deferred"):
            yield message, message.deferred
        return
    for field, value in message.ListFields():
        if not _may_defer(field):
            continue
        if isinstance(value, data_pb2.Deferred):
            yield message, value
        elif isinstance(value, Message):
            yield from promises(value)
        else:
            for child in [value[key] for key in sorted(value)] if hasattr(value, "keys") else value[:]:
                yield from promises(child)


@cache
def _may_defer(field: FieldDescriptor) -> bool:
    """Whether a Deferred can be anywhere inside this field."""
    kinds = [field.message_type]
    for kind in kinds:
        kinds += {inner.message_type for inner in (kind.fields if kind else ())} - {*kinds}
    return data_pb2.Deferred.DESCRIPTOR in kinds
