"""The .smlm archive: a manifest, and tables of packed rows."""

import json
import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.errors import InputError
from scopescore.readers import limits
from scopescore.readers.damage import reporting_damage
from scopescore.readers.location import Location
from scopescore.readers.settings import ReaderSettings
from scopescore.readers.tables.assembly import to_points
from scopescore.readers.tables.catalogue import GENERIC, IN_NM
from scopescore.readers.tables.memory import ArrayTable

SMLM = replace(GENERIC, name="smlm", units=IN_NM, localizations=True)


def read(location: Location, settings: ReaderSettings) -> Points | None:
    path = location.path
    with reporting_damage(path, ".smlm archive"), zipfile.ZipFile(path) as archive:
        if "manifest.json" not in archive.namelist():
            return None
        # zipfile never unpacks more than a member declares.
        limits.check_bytes(archive.getinfo("manifest.json").file_size, path, limits.MOST_METADATA_BYTES)
        manifest = json.loads(archive.read("manifest.json"))
        entries = [entry for entry in manifest["files"] if entry.get("type") == "table"]
        if not entries:
            raise InputError("UNKNOWN_FORMAT", f"{path} holds no table of localizations")
        limits.check_bytes(sum(archive.getinfo(entry["name"]).file_size for entry in entries), path)
        limits.check_rows(sum(int(entry["rows"]) for entry in entries), path)
        tables = [_columns(archive, entry, manifest["formats"][entry["format"]], path) for entry in entries]
        # A column of names is dear, and a lone table needs it only to check the setting.
        if len(tables) > 1 or settings.channel is not None:
            for table, entry in zip(tables, entries, strict=True):
                if "channel" not in map(str.lower, manifest["formats"][entry["format"]]["headers"]):
                    table["channel"] = np.broadcast_to(
                        str(entry.get("channel", "default")), int(entry["rows"])
                    )
        names = list(tables[0])
        if any(table.keys() != tables[0].keys() for table in tables):
            raise InputError(
                "UNKNOWN_FORMAT", f"the tables in {path} differ in their columns; export one as CSV"
            )
        joined = ArrayTable.of(path, names, lambda at: _joined([table[names[at]] for table in tables]))
        return to_points(joined, SMLM, settings)


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _columns(archive: zipfile.ZipFile, entry: Any, layout: Any, path: Path) -> dict[str, NDArray[Any]]:
    if layout.get("mode", "binary") != "binary":
        raise InputError("UNKNOWN_FORMAT", f"{path} holds a text table; unpack it and name {entry['name']}")
    headers, count = layout["headers"], int(entry["rows"])
    widths = [
        math.prod(map(int, shape)) if isinstance(shape, list) else int(shape)
        for shape in layout.get("shape") or [1] * len(headers)
    ]
    row = np.dtype(
        [
            (header, np.dtype(kind).newbyteorder("<"), (width,))
            for header, kind, width in zip(headers, layout["dtype"], widths, strict=True)
        ]
    )
    if (size := archive.getinfo(entry["name"]).file_size) != count * row.itemsize:
        raise ValueError(f"{count} rows need {count * row.itemsize} bytes, and {entry['name']} has {size}")
    rows = np.frombuffer(archive.read(entry["name"]), row)
    units, offsets = dict(zip(headers, layout.get("units") or (), strict=False)), entry.get("offset") or {}
    columns = {}
    for header, width in zip(headers, widths, strict=True):
        if width == 1:
            values, offset = rows[header][:, 0], float(offsets.get(header) or 0)
            name = f"{header} [{units[header]}]" if units.get(header) else header
            columns[name] = values.astype(np.float64) + offset if offset else values
    return columns
