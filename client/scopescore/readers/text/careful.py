"""Reading a block row by row. This defines what a table may hold, and names the line that breaks it."""

import csv
import io
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from scopescore.errors import InputError
from scopescore.readers.soundness import are_sound
from scopescore.readers.text.decimals import GROUPED
from scopescore.readers.text.header import COMMENT, ROW_NAMES, is_blank, is_number, key, rows_of
from scopescore.readers.text.request import Columns, Request

Refuse = Callable[[str, int, str], InputError]
"""Makes the error from a reason, a line's position in the block and what is wrong with it."""

_RESAVE = "save the file with decimal points and no thousands separators"
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}


def split_rows(block: bytes, request: Request, refuse: Refuse) -> tuple[list[list[str]], list[int], int]:
    """The block's rows, the position of each one's line, and the number of lines."""
    rows: list[list[str]] = []
    width, lines, done = len(request.names), [], 0
    text = io.StringIO(block.decode(errors="replace"), newline=None)
    reader = rows_of(
        ("\n" if line.startswith(("# ", "% ")) else line for line in text), request.separator, strict=True
    )
    try:
        for cells in reader:
            line, done = done, reader.line_num
            if len(cells) != width or not cells[0].strip():
                if is_blank("".join(cells).strip()) or (len(cells) == 1 and COMMENT.match(cells[0])):
                    continue
                if len(cells) < request.least_cells or (
                    not request.ragged and "".join(cells[width:]).strip()
                ):
                    raise refuse("DAMAGED_ROW", line, _wrong_width(cells, request, not rows))
                cells += [""] * (width - len(cells))
            rows.append(cells)
            lines.append(line)
    except csv.Error as error:
        raise refuse("DAMAGED_ROW", done, f"the row cannot be split ({error}); check its quotes") from None
    return rows, lines, done


def read_block(block: bytes, request: Request, refuse: Refuse) -> tuple[Columns, int]:
    """The wanted columns, and the number of lines."""
    rows, lines, count = split_rows(block, request, refuse)
    columns: Columns = {at: request.codes([row[at] for row in rows]) for at in request.text}
    faults = []
    for at in request.numbers:
        columns[at], readable = _numbers([row[at] for row in rows], request.decimal)
        if not (sound := are_sound(columns[at], at in request.whole, at in request.gaps) & readable).all():
            faults.append((int(sound.argmin()), at))
    if faults:
        row, at = min(faults)
        reason, problem = _fault(rows[row][at].strip(), at, request)
        raise refuse(reason, lines[row], problem)
    return columns, count


def _numbers(cells: Sequence[str], decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_] | bool]:
    """The cells' values, and which of them are numbers or marked as missing."""
    if decimal == "." and "_" not in "".join(cells):
        try:
            return np.fromiter(map(float, cells), np.float64, len(cells)), True
        except ValueError:
            pass
    values = [_number(cell, decimal) for cell in cells]
    return np.array(values, np.float64), np.array([value is not None for value in values], bool)


def _number(cell: str, decimal: str) -> float | None:
    if is_number(cell) and ("," if decimal == "." else ".") not in cell:
        return float(cell.strip().replace(",", ".").replace("\u2212", "-"))
    return math.nan if key(cell) in _MISSING else None


def _wrong_width(cells: list[str], request: Request, is_first: bool) -> str:
    width = len(request.names)
    problem = f"the row has {len(cells)} cell{'s' * (len(cells) != 1)} where the table has {width} columns"
    advice = ["mend or remove it"]
    if len(cells) > width and request.separator == ",":
        advice = [f"if its numbers hold commas, {_RESAVE}"]
    if is_first and len(cells) == width + 1 and any(request.names):
        advice.append(f"if {ROW_NAMES}")
    return "; ".join([problem, *advice])


def _fault(cell: str, at: int, request: Request) -> tuple[str, str]:
    name, value = request.names[at], _number(cell, request.decimal)
    found = f"{name or f'column {at + 1}'} is {f'{cell!r:.40}' if cell else 'empty'}"
    if value is not None and at in request.whole:
        return "DAMAGED_ROW", f"{found}, but must be a whole number below 2^53; mend or remove the row"
    if value is not None:
        return "NON_FINITE_COORDINATE", f"{found}, but must be a finite number; mend or remove the row"
    if is_number(cell) or GROUPED.fullmatch(cell):
        mark = "," if request.decimal == "." else "."
        setting = (
            f", or set decimal to '{mark}' if that is every number's decimal mark" if is_number(cell) else ""
        )
        return "AMBIGUOUS_NUMBER", (
            f"{found}, which may hold a thousands separator, "
            f"or a decimal mark other than '{request.decimal}'; "
            f"{_RESAVE}{setting}"
        )
    if name and key(cell) == key(name):
        return "DAMAGED_ROW", "the header appears again; keep one table in a file"
    return "DAMAGED_ROW", f"{found}, which is not a number; mend or remove the row"
