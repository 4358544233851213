"""Reading a block at once, when it is plain that the careful reader would give the same."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.readers.soundness import all_sound
from scopescore.readers.text.request import Columns, Request
from scopescore.readers.text.shape import shape

if TYPE_CHECKING:
    import polars

BLOCK_BYTES = 2**23
ONE_THREAD_BYTES = 5 * 2**17
"""Polars has one pool for the process, and no cap for a call. But it gives so few bytes to one thread."""


def block_bytes() -> int:
    return BLOCK_BYTES if work.threads() == work.cores() else min(BLOCK_BYTES, ONE_THREAD_BYTES)


def read_block(block: bytes, request: Request, large: bool) -> tuple[Columns, int] | None:
    """The wanted columns and the number of lines, or None if the block needs the careful reader.

    Polars parses the blocks of a `large` file. NumPy parses others, as it is loaded already.
    """
    if not block.endswith(b"\n"):
        block += b"\n"
    if columns := _parse(block, request, large):
        return columns, len(next(iter(columns.values())))
    if b"\r" in block and block.count(b"\r") > block.count(b"\r\n"):
        return None
    tidy = _tidy(block, request.separator.encode())
    if tidy and tidy != block and (columns := _parse(tidy, request, large)):
        return columns, block.count(b"\n")
    return None


def _parse(block: bytes, request: Request, large: bool) -> Columns | None:
    rows, width = shape(block, request) or (0, 0)
    if not rows or (request.decimal == "," and _has_point(block, request, width)):
        return None
    columns = _by_polars(block, request, width) if large else _by_numpy(block, request)
    if not columns or any(len(values) != rows for values in columns.values()):
        return None
    sound = (all_sound(columns[at], at in request.whole, at in request.gaps) for at in request.numbers)
    return columns if all(sound) else None


def _by_numpy(block: bytes, request: Request) -> Columns | None:
    if b'"' in block or not block.isascii() or block.isspace():
        return None
    if request.decimal == ",":
        if request.text or request.separator == ",":
            return None
        block = block.replace(b",", b".")
    wanted = sorted(request.numbers | request.text)
    row = [(str(at), float if at in request.numbers else object) for at in wanted]
    try:
        table = np.loadtxt(
            io.BytesIO(block), row, None, request.separator, usecols=wanted, ndmin=1, encoding="ascii"
        )
    except ValueError:
        return None
    columns = {at: table[str(at)] for at in wanted}
    return columns | {at: request.codes(columns[at].tolist()) for at in request.text}


def _by_polars(block: bytes, request: Request, width: int) -> Columns | None:
    import polars as pl

    wanted = sorted(request.numbers | request.text)
    try:
        table = pl.read_csv(
            block,
            has_header=False,
            separator=request.separator,
            quote_char='"' if b'"' in block else None,
            schema={str(at): pl.Float64 if at in request.numbers else pl.String for at in range(width)},
            columns=wanted,
            decimal_comma=request.decimal == ",",
        )
    except pl.exceptions.PolarsError:
        return None
    # A row of empty cells may be a blank line.
    if all(column.null_count() for column in table):
        return None
    return {
        at: column.to_numpy() if at in request.numbers else _codes(column, request)
        for at, column in zip(wanted, table, strict=True)
    }


def _codes(labels: "polars.Series", request: Request) -> NDArray[Any]:
    import polars as pl

    if labels.null_count():
        labels = labels.fill_null("")
    if (labels == labels[0]).all():
        return np.broadcast_to(request.codes([labels[0]]), len(labels))
    different = labels.unique().to_list()
    return request.codes(different).take(labels.cast(pl.Enum(different)).to_physical().to_numpy())


def _has_point(block: bytes, request: Request, width: int) -> bool:
    """Whether a wanted number holds a point, which polars accepts beside decimal commas."""
    if b"." not in block:
        return False
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero((data == ord(request.separator)) | (data == ord("\n")))
    columns = np.searchsorted(ends, np.flatnonzero(data == ord("."))) % width
    return bool(np.isin(columns, list(request.numbers)).any())


def _tidy(block: bytes, separator: bytes) -> bytes:
    """The block without padding and blank lines."""
    block = b"\n" + block.replace(b"\r", b"")
    if separator == b" ":
        block = block.replace(b"\t", b" ")
        changes = {b"  ": b" ", b"\n ": b"\n"}
    else:
        changes = {b" " + separator: separator, separator + b' "': separator + b'"'}
    for old, new in (changes | {b" \n": b"\n", b"\n\n": b"\n"}).items():
        while len(shorter := block.replace(old, new)) < len(block):
            block = shorter
    return block[1:]
