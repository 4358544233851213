"""A table in a text file."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from scopescore import work
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers import limits
from scopescore.readers.text import bulk, careful
from scopescore.readers.text.columns import POSITION, Table
from scopescore.readers.text.decimals import decimal_mark
from scopescore.readers.text.file import TextFile
from scopescore.readers.text.header import (
    ROW_NAMES,
    Header,
    IsHeader,
    find_header,
    have_row_names,
    is_blank,
    split,
)
from scopescore.readers.text.request import Columns, Request

SMALL_BYTES = 2**19
"""Below this, loading polars takes longer than it saves."""
MOST_BLOCKS = 8
"""Parsed at once. More would only wait for the hash, and hold memory."""

_TAIL_BYTES = 4096
_SUMMARY = re.compile(
    rb'\n(?:\d*[,;\t])?"?(total|summ?e?|mean|average|median|mittelwert|moyenne|somme)s?:?"?[,;\t ]+"?[-\d]',
    re.IGNORECASE,
)


class TextTable(Table):
    """Rows of separated cells under an optional header."""

    def __init__(self, file: TextFile, header: Header) -> None:
        self.file, self.path = file, file.path
        self.names, self.separator = header.names, header.separator
        self.titles = header.titles
        """The lines above the header. `read` logs them, so clear any that you have understood."""
        self.end = b""
        """A byte at which the table stops, for formats with a footer."""
        self.ragged = False
        """Whether rows may go on past the named columns."""
        self.decimal: str | None = None
        """"." or ","; by default the numbers themselves decide."""
        self._start = header.lines
        self._blocks: list[tuple[int, int]] = []

    @classmethod
    def open(cls, source: Path | TextFile, is_header: IsHeader, headerless: bool = False) -> Self | None:
        """The file's table, or None if it has none that starts as asked.

        Args:
            is_header: judges a line by its cells, which are given as `key` makes them.
            headerless: also take a table whose first row is all numbers. Its names are empty.
        """
        file = source if isinstance(source, TextFile) else TextFile(source)
        header = find_header(file.head, is_header, headerless)
        if header is None:
            return None
        table = cls(file, header)
        # R puts its header in quotes whenever it does so with the row names.
        is_quoted = file.head[header.lines - 1].startswith('"')
        if any(table.names) and (not table.names[-1] or (is_quoted and table.has_row_names())):
            table._name_row_names()
        return table

    def has_row_names(self) -> bool:
        """Whether the rows start as R's do."""
        if not any(line.startswith('"') for _, line in islice(self._first_lines(), 1)):
            return False
        return have_row_names([line for _, line in islice(self._first_lines(), 100)], self.separator)

    def peek(self, rows: int) -> list[list[str]]:
        """The cells of the first few rows."""
        return [split(line, self.separator) for _, line in islice(self._first_lines(), rows)]

    def skip(self, rows: int) -> None:
        """Pass over the first few rows, which are further headers."""
        for at, _ in list(islice(self._first_lines(), rows)):
            self._start = at + 1

    def read(
        self,
        numbers: Collection[int] = (),
        *,
        whole: Collection[int] = (),
        text: Collection[int] = (),
        gaps: Collection[int] = (),
        position: Sequence[int] = (),
    ) -> Columns:
        limits.check_bytes(self.file.size, self.path)
        numeric = frozenset((*numbers, *whole, *position))
        named = max((at + 1 for at, name in enumerate(self.names) if name), default=len(self.names))
        request = self._request = Request(
            names=self.names,
            separator=self.separator,
            decimal=self.decimal
            or decimal_mark(self.file.head[self._start :], self.separator, numeric, self.path.name),
            ragged=self.ragged,
            least_cells=max(named, max((*numeric, *text), default=0) + 1),
            numbers=numeric,
            whole=frozenset(whole),
            gaps=frozenset(gaps),
            text=frozenset(text),
        )
        if self.titles:
            log.info(
                "title_skipped",
                lines=len(self.titles),
                message=f"{self.path.name}: skipped {len(self.titles)} line(s) of text above the header, "
                f"starting with {self.titles[0]!r:.60}",
            )
        kinds: dict[int, Any] = dict.fromkeys(numbers, np.float64) | dict.fromkeys(text, np.int32)
        kinds |= dict.fromkeys(whole, np.int64)
        self._block_bytes = bulk.block_bytes()
        with work.limit(min(work.threads(), MOST_BLOCKS)):
            columns = _joined(self._parts(request), kinds, position, self.file.size)
        self._labels = {code: label for label, code in request.labels.items()}
        return columns

    def label(self, value: Any) -> str:
        return self._labels[value].strip()

    def line(self, row: int) -> int:
        """The line number, from 1, of a row of the last `read`."""
        for (block, _), (first, rows) in zip(self._body(), self._blocks, strict=False):
            if row < rows:
                return first + careful.split_rows(block, self._request, partial(self._refuse, first))[1][row]
            row -= rows
        raise IndexError(row)

    def place(self, row: int | None = None) -> str:
        return str(self.path) if row is None else f"{self.path}, line {self.line(row)}"

    def _refuse(self, first: int, reason: str, line: int, problem: str) -> InputError:
        return InputError(reason, f"{self.path}, line {first + line}: {problem}")

    def _first_lines(self) -> Iterator[tuple[int, str]]:
        lines = islice(enumerate(self.file.head), self._start, None)
        return ((at, line) for at, line in lines if not is_blank(line))

    def _name_row_names(self) -> None:
        """R's `write.table` leaves the column of row names out of the header."""
        rows = self.peek(100)
        if not rows or any(len(row) != len(self.names) + 1 for row in rows):
            return
        if self.names[-1] and any(row[-1] for row in rows):
            self.names = ["", *self.names]
            message = f"{self.path.name}: the header is one name short, so the first cells are R's row names"
            log.info("row_names_skipped", message=message)
        # An empty last cell may be a missing value, or come from a separator that ends each row.
        elif all(row[0].isdigit() for row in rows) and (self.names[-1] or any(row[-2] for row in rows)):
            raise InputError(
                "AMBIGUOUS_COLUMNS",
                f"{self.path} has one more cell in its rows than in its header; if {ROW_NAMES}; "
                "if not, give every column a name, and remove any separator that ends a row",
            )

    def _body(self) -> Iterator[tuple[bytes, int]]:
        blocks = self.file.blocks(self._start, self._block_bytes)
        for block, done in blocks:
            if self.end and self.end in block:
                rows, _, footer = block.partition(self.end)
                yield rows, done
                self._refuse_rows_in(chain([footer], (later for later, _ in blocks)))
                return
            yield block, done

    def _refuse_rows_in(self, footer: Iterator[bytes]) -> None:
        row = re.compile(rb"\n[-\d.,]+%b[-\d]" % re.escape(self.separator.encode()))
        if any(row.search(b"\n" + block.lstrip(self.end)) for block in footer):
            raise InputError(
                "DAMAGED_FILE", f"{self.path} has rows after its footer or a gap; keep one table in a file"
            )

    def _parts(self, request: Request) -> Iterator[tuple[Columns, int, int]]:
        """Each block's columns, with the rows and the bytes read so far."""

        def attempt(item: tuple[bytes, int]) -> tuple[bytes, int, tuple[Columns, int] | None]:
            return *item, bulk.read_block(item[0], request, large)

        large = self.file.size > SMALL_BYTES
        attempts = work.ahead(attempt, self._body()) if large else map(attempt, self._body())
        self._blocks, first, total = [], self._start + 1, 0
        recent = b""
        for block, done, outcome in attempts:
            columns, lines = outcome or careful.read_block(block, request, partial(self._refuse, first))
            rows = len(next(iter(columns.values()), ()))
            self._blocks.append((first, rows))
            first, total = first + lines, total + rows
            limits.check_rows(total, self.path)
            if large:
                work.progress(f"reading {self.path.name}", done, self.file.size)
            for at in request.whole & request.gaps:
                columns[at] = np.fmax(columns[at], -1)
            yield columns, total, done
            recent = block if len(block) > _TAIL_BYTES else recent[-_TAIL_BYTES:] + block
        self._refuse_summary(recent, first)

    def _refuse_summary(self, block: bytes, next_line: int) -> None:
        """Spreadsheets and ImageJ append such rows, which would pass for points. A repeated label is data."""
        tail = block[-_TAIL_BYTES:]
        has_letters = tail.lower() != tail.upper()
        summary = has_letters and _SUMMARY.search(tail)
        if summary and block.count(summary[1]) == 1:
            back = tail.count(b"\n", summary.end()) + (not block.endswith(b"\n"))
            problem = f"a row of {summary[1].decode()!r} sums up the others; remove it, and any like it"
            raise self._refuse(next_line, "DAMAGED_ROW", -back, problem)


def _joined(
    parts: Iterator[tuple[Columns, int, int]], kinds: dict[int, Any], position: Sequence[int], size: int
) -> Columns:
    """Whole columns. They are sized from the rows per byte so far, so that no block has to be kept."""
    if position:
        kinds = kinds | {POSITION: (np.float64, (len(position),))}
    columns: Columns = {at: np.empty(0, kind) for at, kind in kinds.items()}
    filled = room = 0
    for part, rows, done in parts:
        if rows > room:
            room = rows if done == size else int(1.1 * rows * size / done)
            for at, column in columns.items():
                columns[at] = np.empty(room, kinds[at])
                columns[at][:filled] = column[:filled]
        for at in kinds.keys() - {POSITION}:
            columns[at][filled:rows] = part[at]
        for axis, at in enumerate(position):
            columns[POSITION][filled:rows, axis] = part[at]
        filled = rows
    return {at: column[:filled] for at, column in columns.items()}
