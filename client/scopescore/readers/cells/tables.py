"""Which files may be tables of cells, from a glance at their start."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scopescore.errors import InputError
from scopescore.readers.location import Location, head_of

if TYPE_CHECKING:
    from scopescore.readers.text import TextTable

_TELLING_COLUMNS = {
    "yit": (b"cell_number", b"cell number", b"frame_number", b"frame number"),
    "trackmate": (b"position_x", b"spot_source_id"),
    "cellprofiler": (b"imagenumber",),
}
_TRACKMATE_ROOT = re.compile(rb"<(TrackMate[\s>]|Tracks\s+nTracks)")


def table_formats(location: Location, paths: Sequence[Path]) -> dict[str, list[Path]]:
    """For each format, the files that may be its tables."""
    found: dict[str, list[Path]] = {}
    for path in paths:
        start = np.frombuffer(location.head if location.is_file else head_of(path), np.uint8)
        # Letters and spaces are few, and show the names in UTF-16 too.
        letters = start[(start >= ord("A")) | (start == ord(" "))].tobytes().lower()
        for name, columns in _TELLING_COLUMNS.items():
            if any(column in letters for column in columns):
                found.setdefault(name, []).append(path)
    return found


def is_trackmate_xml(start: bytes) -> bool:
    if not start.lstrip(b"\0\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<"):
        return False
    return _TRACKMATE_ROOT.search(start[:4096].replace(b"\0", b"")) is not None


def only_one(tables: Sequence["TextTable"], things: str) -> "TextTable":
    if len(tables) > 1:
        raise InputError(
            "AMBIGUOUS_COLUMNS", f"{tables[0].path} and {tables[1].path} both list {things}; name one of them"
        )
    return tables[0]
