"""What goes to the terminal: results to standard output, warnings and progress to standard error."""

import logging
import re
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from shutil import get_terminal_size
from typing import Any

import typer

from scopescore.errors import InputError, ScopescoreError
from scopescore.work import Watcher

_COLOURS = {"error": "red", "warning": "yellow"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CLEAR_LINE = "\r\x1b[K"


def exit_status(error: ScopescoreError) -> int:
    return 2 if isinstance(error, InputError) else 1


def inert(text: str) -> str:
    """Text from a file or a server must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub("?", text)


def show(text: str = "", *, bold: bool = False) -> None:
    typer.secho(inert(text), bold=bold or None)


def show_json(data: Any) -> None:
    # The standard library indents in Python, which takes longer than scoring when there are tables.
    from pydantic_core import to_json

    print(to_json(data, indent=2, ensure_ascii=True, inf_nan_mode="null").decode())


def show_rows(rows: Iterable[Sequence[str]], indent: int = 2) -> None:
    """Aligned columns, of which the last wraps. A row may leave out its last cells."""
    table = [list(row) for row in rows]
    count = max(map(len, table), default=1)
    widths = [max((len(row[i]) for row in table if len(row) > i + 1), default=0) for i in range(count - 1)]
    for *cells, last in table:
        start = " " * indent + "".join(
            cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=False)
        )
        room = max(40, get_terminal_size((120, 0)).columns - len(start))
        lines = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False)
        show((start + f"\n{' ' * len(start)}".join(lines)).rstrip())


def complain(level: str, message: str) -> None:
    label = typer.style(f"{level}:", fg=_COLOURS.get(level), bold=True)
    typer.echo(f"{_CLEAR_LINE if sys.stderr.isatty() else ''}{label} {inert(message)}", err=True)


@contextmanager
def reporting() -> Iterator[Watcher]:
    """Print warnings as they are logged, and give a watcher that shows the progress of long work."""
    from scopescore.events import take_over_structlog

    take_over_structlog()
    logger, handler, line = logging.getLogger("scopescore"), _Complaints(logging.WARNING), _ProgressLine()
    logger.addHandler(handler)
    try:
        yield line.update
    finally:
        line.clear()
        logger.removeHandler(handler)


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.levelname.lower(), self.format(record))


class _ProgressLine:
    """One line that rewrites itself on a terminal; elsewhere, a line now and then. Silent for quick work."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._due = time.monotonic() + (0.5 if self._live else 2)
        self._lock = threading.Lock()

    def update(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            if (now := time.monotonic()) < self._due:
                return
            self._due = now + (0.1 if self._live else 10)
            text = inert(stage) + (f": {done / total:.0%} ({done:,} of {total:,})" if total else " ...")
            typer.echo(_CLEAR_LINE + text if self._live else text, nl=not self._live, err=True)

    def clear(self) -> None:
        if self._live:
            typer.echo(_CLEAR_LINE, nl=False, err=True)
