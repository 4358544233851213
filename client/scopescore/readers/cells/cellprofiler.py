"""CellProfiler's object tables."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scopescore.data import Points, Source
from scopescore.data.arrays import Columns
from scopescore.errors import InputError, unknown_name
from scopescore.readers.cells.files import note_unused
from scopescore.readers.cells.graph import with_families, with_tracks
from scopescore.readers.cells.ids import find_cells, found_heirs
from scopescore.readers.cells.positions import (
    cell_points,
    chosen_rows,
    named_columns,
    read_columns,
    without_flat_z,
)
from scopescore.readers.cells.tables import only_one
from scopescore.readers.location import Location
from scopescore.readers.settings import CELL_FILE_SETTINGS, MASK_SETTINGS, ReaderSettings
from scopescore.readers.text import TextTable, key
from scopescore.readers.text.header import split

_CENTRE = re.compile(r"(.*?)_?(location|areashape)_center_x")
_SHARED = {0: "imagenumber", 1: "objectnumber"}
"""The columns that serve every kind of object in a table."""
_TRACKING = {"family": "label", "from_frame": "parentimagenumber", "from_cell": "parentobjectnumber"}


def read_objects(location: Location, paths: Sequence[Path], settings: ReaderSettings) -> Points | None:
    """None if none of the files is such a table."""
    tables = [table for path in paths if (table := TextTable.open(path, _names_objects))]
    if not tables:
        return None
    settings.refuse([*MASK_SETTINGS, *CELL_FILE_SETTINGS], "CellProfiler's tables")
    table = only_one(tables, "objects")
    note_unused(location, [table.path])
    _join_headers(table)
    names = _headers(table, settings.channel)
    table.decimal = settings.decimal
    cells, headers = read_columns(table, named_columns(table, names), gaps=names.keys() - {"frame"})
    frames = cells["frame"]
    # A table of several kinds of object pads the scarcer ones.
    numbered, placed = cells["cell"] >= 0, ~np.isnan(cells["position"][:, 0])
    cells = chosen_rows(cells, numbered & placed if settings.channel else numbered | placed)
    if {"from_frame", "from_cell"} <= cells.keys():
        cells = _with_parents(cells, table.path)
    elif "family" in cells:
        advice = "export TrackObjects' ParentImageNumber and ParentObjectNumber too"
        cells = with_families(cells, cells["family"], table.path, advice)
    source = Source(
        kind="cells",
        format="cellprofiler",
        digest=table.file.digest,
        columns=headers,
        first_frame=1,
        settings=settings.given("channel", "decimal"),
    )
    return cell_points(without_flat_z(cells), frames, source, table.path.name)


def _names_objects(keys: list[str]) -> bool:
    return "imagenumber" in keys and bool(_kinds(keys))


def _kinds(keys: list[str]) -> list[str]:
    """The names of the objects that have a centre. Images and parents may hold averages of centres."""
    kinds = {found[1] for name in keys if (found := _CENTRE.fullmatch(name))}
    return sorted(kind for kind in kinds if not re.search(r"(^|_)(mean|median|stdev)_", kind))


def _join_headers(table: TextTable) -> None:
    """Take in a row of object names above the header, as prefixes like those of a database export."""
    owners = split(table.titles[-1], table.separator) if table.titles else []
    if len(owners) == len(table.names) and all(map(str.isidentifier, owners)):
        table.titles.pop()
        table.names = [
            name if key(name) == _SHARED.get(at) else f"{owner}_{name}"
            for at, (owner, name) in enumerate(zip(owners, table.names, strict=True))
        ]


def _headers(table: TextTable, wanted: str | None) -> dict[str, str]:
    """By role, for the one kind of object that is read."""
    keys = [key(name) for name in table.names]
    kinds = _kinds(keys) or [""]
    if wanted and key(wanted) not in kinds:
        raise unknown_name("INVALID_PARAMETER", f"object in {table.path}", wanted, filter(None, kinds))
    if not wanted and len(kinds) > 1:
        raise InputError(
            "AMBIGUOUS_COLUMNS",
            f"{table.path} has the objects {', '.join(kinds)}; set channel to one of them",
        )
    kind = key(wanted or kinds[0])
    prefix = f"{kind}_" if kind else ""
    centre = f"{prefix}{'location' if f'{prefix}location_center_x' in keys else 'areashape'}_center_"
    numbers = (f"{prefix}number_object_number", f"{prefix}objectnumber", "objectnumber")
    number = next((name for name in numbers if name in keys), None)
    if number is None or f"{centre}y" not in keys:
        raise InputError("UNKNOWN_FORMAT", f"{table.path} needs an ObjectNumber, and a centre's X and Y")
    names = {"frame": "imagenumber", "cell": number} | {axis: centre + axis for axis in "xyz"}
    for role, feature in _TRACKING.items():
        pattern = re.compile(rf"{re.escape(prefix)}trackobjects_{feature}(_.*)?")
        if len(fitting := [name for name in keys if pattern.fullmatch(name)]) > 1:
            raise InputError(
                "AMBIGUOUS_COLUMNS",
                f"{table.path} has both {fitting[0]} and {fitting[1]}; export one tracking",
            )
        if fitting:
            names[role] = fitting[0]
    return names


def _with_parents(cells: Columns, path: Path) -> Columns:
    """An object that the filter by lifetime rejected keeps its parent but loses its label, and its track."""
    tracked = cells.get("family", cells["cell"]) >= 0
    earlier = find_cells(cells, cells["from_frame"], cells["from_cell"], path)
    heirs = found_heirs(tracked & (cells["from_cell"] > 0), earlier, path)
    heirs = heirs[tracked.take(earlier.take(heirs))]
    return with_tracks(cells, earlier.take(heirs), heirs, tracked, path)
