"""A message with the data that it defers, in a form that can be stored or handed to a worker."""

from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from google.protobuf.message import Message

from scopescore.wire.spool import Spool
from scopescore.wire.unpacking import Unpacker

Head = TypeVar("Head", bound=Message)


class Parcel(NamedTuple):
    head: bytes
    layout: str = ""
    file: Path | None = None

    @classmethod
    def of(cls, head: Message, spool: Spool) -> Self:
        return cls(head.SerializeToString(), spool.layout(), spool.path if spool.has_file else None)

    def open(self, kind: type[Head]) -> tuple[Head, Unpacker]:
        return kind.FromString(self.head), Unpacker(Spool.reopen(self.file, self.layout))

    @property
    def size(self) -> int:
        return len(self.head) + len(self.layout) + (self.file.stat().st_size if self.file else 0)
