"""Whether every line of a block is one row of the same length.

The bulk parsers check none of this when they read only some columns: they pad, cut and even join rows.
Each byte is a bit here, so that NumPy looks at 64 of them in one step.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.readers.text.request import Request

Bits = NDArray[Any]
"""Words of 64 bits."""

_CACHED_BYTES = 2**18


def shape(block: bytes, request: Request) -> tuple[int, int] | None:
    """The rows and columns of a block that ends with a line end, or None unless all its rows are plain."""
    separator = request.separator.encode()
    width = block.count(separator, 0, block.index(b"\n")) + 1
    if width < request.least_cells or (separator == b" " and b"\t" in block):
        return None
    newlines, separators = _where(block, b"\n"), _where(block, separator)
    rows, ends = _count(newlines), newlines
    if b"\r" in block:
        returns = _where(block, b"\r")
        if (_after(returns) & ~newlines).any():
            return None
        ends = ends | returns
    if b'"' in block:
        quotes = _where(block, b'"')
        inside = _quoted(quotes)
        goes_on = _after(quotes & ~inside) & ~(separators | ends | quotes)
        # The bulk parsers would keep the quotes of a cell that is padded before them.
        starts_late = quotes & inside & _after(~(separators | newlines | quotes))
        if (goes_on | starts_late | inside & (separators | newlines)).any():
            return None
    # A line that starts so is a comment, or is padded.
    for sign in (b"#", b"%", b" ") if separator == b" " else (b"#", b"%"):
        marked = separators if sign == separator else _where(block, sign) if sign in block else None
        if marked is not None and (block.startswith(sign) or (_after(newlines) & marked).any()):
            return None
    if separator == b" " and (_after(separators) & (separators | ends)).any():
        return None
    if (unnamed := width - len(request.names)) > 0:
        empty = _after(separators)
        for _ in range(unnamed - 1):
            empty = _after(empty & separators)
        if _count(empty & ends) != rows:
            return None
    return (rows, width) if _each_line_has(width - 1, separators, newlines) else None


def _where(block: bytes, byte: bytes) -> Bits:
    data, words = np.frombuffer(block, np.uint8), np.zeros(-(-len(block) // 64), "<u8")
    for start in range(0, len(block), _CACHED_BYTES):
        bits = np.packbits(data[start : start + _CACHED_BYTES] == byte[0], bitorder="little")
        words.view(np.uint8)[start // 8 :][: len(bits)] = bits
    return words


def _count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def _after(bits: Bits) -> Bits:
    """The bytes that follow the marked ones."""
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def _quoted(quotes: Bits) -> Bits:
    """The bytes with an odd number of quotes up to them."""
    for shift in (1, 2, 4, 8, 16, 32):
        quotes = quotes ^ (quotes << shift)
    quotes[1:] ^= -np.bitwise_xor.accumulate(quotes[:-1] >> 63)
    return quotes


def _each_line_has(count: int, marked: Bits, newlines: Bits) -> bool:
    gain = np.bitwise_count(marked) - np.bitwise_count(newlines) * np.int32(count)
    # How many marks there are before each word, beyond those that the finished lines should have.
    surplus = gain.cumsum(dtype=np.int32) - gain
    # Every word's first line end, then its second, and so on.
    while np.count_nonzero(left := newlines != 0):
        below = newlines - 1
        surplus -= count
        if np.count_nonzero((surplus + np.bitwise_count(marked & below & ~newlines) != 0) & left):
            return False
        newlines = newlines & below
    return True
