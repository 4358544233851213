"""The built-in readers of point tables. They go last, and load only when a file reaches them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module

from scopescore import work
from scopescore.data import Points
from scopescore.plugin.hooks import hookimpl
from scopescore.readers.location import Location, digest
from scopescore.readers.settings import CELL_FILE_SETTINGS, MASK_SETTINGS, ReaderSettings

_HASHED_ASIDE = range(2**19, 2**30)
"""In bytes. Less is not worth a thread, and more would delay a refusal."""


@hookimpl(trylast=True)
def scopescore_read(location: Location, settings: ReaderSettings) -> Points | None:
    if not location.is_file:
        return None
    module = import_module(f"scopescore.readers.tables.{location.container or 'delimited'}")
    reading: Callable[[], Points | None] = partial(module.read, location, settings)
    if (points := _while_hashing(reading, location) if location.container else reading()) is not None:
        settings.refuse([*MASK_SETTINGS, *CELL_FILE_SETTINGS], "a table of points")
    return points


def _while_hashing(reading: Callable[[], Points | None], location: Location) -> Points | None:
    """Hashing a binary file takes about as long as reading it. Text is hashed block by block."""
    if location.path.stat().st_size not in _HASHED_ASIDE:
        return reading()
    points, known = work.both(reading, partial(digest, location.files))
    return None if points is None else points.replace(source=replace(points.source, digest=known))
