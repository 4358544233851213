"""TrackMate's tables of spots and of edges, and what its XML has in common with them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scopescore.data import Points, Source
from scopescore.data.arrays import Columns
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.cells.files import note_unused
from scopescore.readers.cells.graph import with_families, with_tracks
from scopescore.readers.cells.ids import find_rows
from scopescore.readers.cells.positions import (
    cell_points,
    chosen_rows,
    named_columns,
    read_columns,
    without_flat_z,
)
from scopescore.readers.cells.tables import only_one
from scopescore.readers.location import Location, at_home, digest
from scopescore.readers.settings import MASK_SETTINGS, ReaderSettings
from scopescore.readers.tables.names import NANOMETRES, unit_named
from scopescore.readers.text import TextTable, is_number
from scopescore.readers.text.file import TextFile

SPOT = {"cell": "ID", "frame": "FRAME", "x": "POSITION_X", "y": "POSITION_Y", "z": "POSITION_Z"}
EDGE = {"source": "SPOT_SOURCE_ID", "target": "SPOT_TARGET_ID"}

_OPTIONAL = {"family": "TRACK_ID", "visible": "VISIBILITY"}
_NANOMETRES = NANOMETRES | {"cm": 1e7, "inch": 2.54e7}
"""ImageJ takes these units from the resolution that a TIFF states."""


def read_exports(location: Location, paths: Sequence[Path], settings: ReaderSettings) -> Points | None:
    """None if none of the files is such a table."""
    files = list(map(TextFile, paths))
    spot_tables = [table for file in files if (table := TextTable.open(file, _names_spots))]
    edge_tables = [table for file in files if (table := TextTable.open(file, _names_edges))]
    if not spot_tables and not edge_tables:
        return None
    settings.refuse([*MASK_SETTINGS, "by_name"], "TrackMate's tables")
    if not spot_tables:
        raise InputError(
            "UNKNOWN_FORMAT",
            f"{edge_tables[0].path} has TrackMate's edges but no positions; name the table of spots and give "
            "this one as the setting tracks, or name the folder that holds both",
        )
    if settings.tracks:
        if not (given := TextTable.open(at_home(settings.tracks), _names_edges)):
            raise InputError(
                "UNKNOWN_FORMAT",
                f"{settings.tracks} is no table of edges, with {' and '.join(EDGE.values())}",
            )
        edge_tables = [given]
    table = only_one(spot_tables, "spots")
    used = [table.path, *(edges.path for edges in edge_tables)]
    note_unused(location, used)

    for each in (table, *edge_tables):
        each.decimal = settings.decimal
    unit = _skip_headers(table, SPOT["x"])
    spots, headers = read_columns(table, named_columns(table, SPOT | _OPTIONAL), gaps=["family"])
    visible = spots.pop("visible") != 0 if "visible" in spots else np.ones(len(spots["frame"]), bool)
    if edge_tables:
        edge_table = only_one(edge_tables, "edges")
        _skip_headers(edge_table, EDGE["source"])
        edges, _ = read_columns(edge_table, named_columns(edge_table, EDGE))
        cells = linked_spots(spots, visible, edges, edge_table.path)
    elif "family" in (cells := chosen_rows(spots, visible)):
        advice = "give TrackMate's table of edges as the setting tracks, or its XML"
        cells = with_families(cells, cells["family"], table.path, advice)
    cells, applied = in_pixels(without_flat_z(cells), unit, table.path, settings)
    source = Source(
        kind="cells",
        format="trackmate",
        digest=digest(used, {each.path: each.file.digest for each in (table, *edge_tables)}),
        columns=headers,
        first_frame=0,
        settings=applied,
    )
    return cell_points(cells, cells["frame"], source, table.path.name)


def linked_spots(spots: Columns, visible: np.ndarray, edges: Columns, path: Path) -> Columns:
    """The visible spots, with the tracks that the edges between them make."""
    ids = np.concatenate([spots["cell"], edges["source"], edges["target"]])
    rows, repeated = find_rows(ids, len(visible))
    for twin in ids[repeated[:1]]:
        raise InputError("DUPLICATE_ID", f"two spots have the ID {twin}, so the edges of {path} are unclear")
    for unknown in ids[len(visible) :][rows < 0][:1]:
        raise InputError(
            "INVALID_LINEAGE",
            f"{path} has an edge to spot {unknown}, which is not among the spots; "
            "export the spots and the edges from the same tracking",
        )
    source, target = rows.reshape(2, -1)
    if not visible.all():
        kept, place = visible[source] & visible[target], visible.cumsum() - 1
        spots, source, target = chosen_rows(spots, visible), place[source[kept]], place[target[kept]]
    return with_tracks(spots, source, target, False, path)


def in_pixels(
    cells: Columns, unit: str, path: Path, settings: ReaderSettings
) -> tuple[Columns, dict[str, object]]:
    """Positions in pixels, from a file that does not give their size, and the settings that were applied."""
    applied = settings.given("decimal")
    if (unit := unit_named(unit).lower()) == "px" or not len(cells["frame"]):
        return cells, applied
    if settings.scale is not None and not settings.pixel:
        return cells, applied
    if not unit and not settings.pixel:
        log.warning(
            "unit_unknown",
            message=f"{path.name} names no unit, and its positions are taken to be pixels; "
            "if the image was calibrated, set scale to the pixels per unit",
        )
        return cells, applied
    if not settings.pixel or unit not in _NANOMETRES:
        fix = (
            "pixel_size (nm per pixel)" if unit in _NANOMETRES else "scale (pixels per unit), not pixel_size"
        )
        raise InputError(
            "PIXEL_SIZE_MISSING",
            f"{path} has positions in {unit or 'an unknown unit'}, and cells are scored in pixels; "
            f"set {fix}, or give the XML that TrackMate saves",
        )
    if cells["position"].shape[1] == 3:
        log.warning(
            "z_not_scaled",
            message="z is measured in pixel widths; to count it in slices, as masks do, "
            "set scale to [1, 1, pixel width / slice spacing]",
        )
    sizes = np.array([*settings.pixel, settings.pixel[0]]) / _NANOMETRES[unit]
    return divided(cells, sizes.tolist()), applied | settings.given("pixel_size")


def divided(cells: Columns, sizes: Sequence[float]) -> Columns:
    return cells | {"position": cells["position"] / sizes[: cells["position"].shape[1]]}


def _names_spots(keys: list[str]) -> bool:
    return {"id", "frame", "position_x", "position_y"} <= set(keys)


def _names_edges(keys: list[str]) -> bool:
    return {"spot_source_id", "spot_target_id"} <= set(keys)


def _skip_headers(table: TextTable, column: str) -> str:
    """Pass over the rows of long names, short names and units, and give the column's unit if it has one."""
    at, unit, count = table.find(column) or 0, "", 0
    for cells in table.peek(3):
        if any(map(is_number, cells)):
            break
        count += 1
        if at < len(cells) and cells[at].startswith("("):
            unit = cells[at].strip("()")
    table.skip(count)
    return unit
