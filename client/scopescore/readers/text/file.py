"""A text file as blocks of whole lines in UTF-8."""

import codecs
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from scopescore.errors import InputError
from scopescore.readers.location import digest_of

HEAD_BYTES = 2**17
"""The header must lie within so many bytes of the start."""
LONGEST_LINE = 2**20

_LONGEST_QUOTE = 2**16
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size
        self.digest = ""
        """Set when `blocks` has reached the end."""
        with path.open("rb") as file:
            start = file.read(HEAD_BYTES)
            while start[-1:] >= b"\x80" and len(start) < HEAD_BYTES + 64 and (more := file.read(4)):
                start += more  # Never cut a character in two.
        match = from_bytes(start, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
        text = str(match or "")
        self._encoding = match.encoding if match else "utf_8"
        self._is_native = self._encoding in ("ascii", "utf_8")
        if "\r" in text:
            text = text.replace("\r\n", "\n")
            self._is_native &= "\r" not in text[:-1]
            text = text.replace("\r", "\n")
        lines = text.split("\n")
        self.head = lines if len(start) >= self.size else lines[:-1]
        """The first lines."""

    def blocks(self, skip: int, size: int) -> Iterator[tuple[bytes, int]]:
        """All but the first `skip` lines, about `size` bytes at a time, with the bytes read so far."""
        rest, done = b"", 0
        for piece, done in self._pieces(skip, size):
            start = 0
            while skip and (after := piece.find(b"\n", start) + 1):
                skip, start = skip - 1, after
            if skip:
                continue
            if len(rest) + (piece.find(b"\n", start) + 1 or len(piece)) - start > LONGEST_LINE:
                raise InputError("TOO_LARGE", f"{self.path} has a line of over {LONGEST_LINE:,} characters")
            end = len(piece) if done >= self.size else _end_of_rows(piece, start, rest.count(b'"'))
            if end > start:
                block = rest + memoryview(piece)[start:end] if rest else piece[start:end]
                yield block.removeprefix(codecs.BOM_UTF8), done
                rest = b""
            rest += piece[end:]
        if rest:
            yield rest.removeprefix(codecs.BOM_UTF8), done

    def _pieces(self, skip: int, size: int) -> Iterator[tuple[bytes, int]]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)("replace"), True)
        hashed, done = hashlib.sha256(), 0
        with self.path.open("rb") as file:
            # Skipped lines come apart, so that the first block need not be copied out of its piece.
            length = sum(len(file.readline()) for _ in range(skip)) if self._is_native else 0
            file.seek(0)
            # What is appended meanwhile is left out, so that the digest is that of what was read.
            while raw := file.read(length or self._length(file, done, size)):
                done, length = done + len(raw), 0
                yield raw if self._is_native else decoder.decode(raw, done >= self.size).encode(), done
                # Afterwards, so that other threads parse meanwhile.
                hashed.update(raw)
        self.digest = digest_of(hashed)

    def _length(self, file: IO[bytes], start: int, size: int) -> int:
        """Of the next piece. One that stops at a line end is a block as it is, with no copy."""
        if self._is_native and start + size < self.size:
            file.seek(start + size)
            size += len(file.readline(LONGEST_LINE))
            file.seek(start)
        return min(size, self.size - start)


def _end_of_rows(piece: bytes, start: int, quotes: int) -> int:
    """Where the piece's last whole row ends, or else `start`. A quoted cell may hold line ends."""
    end = last = piece.rfind(b"\n", start) + 1 or start
    if b'"' in piece:
        quotes += piece.count(b'"', start, end)
    while quotes % 2 and end > start and last - end < _LONGEST_QUOTE:
        earlier = piece.rfind(b"\n", start, end - 1) + 1 or start
        quotes, end = quotes - piece.count(b'"', earlier, end), earlier
    # No cell is so long, so the quote is a stray one.
    return last if last - end >= _LONGEST_QUOTE else end
