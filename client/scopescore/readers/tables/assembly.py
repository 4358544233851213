"""From a table's columns to points in nm."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points, Source
from scopescore.data.arrays import Columns
from scopescore.errors import InputError, unknown_name
from scopescore.events import log
from scopescore.readers.corrections import note_pixel_size_unused, note_z_unscaled
from scopescore.readers.settings import ReaderSettings
from scopescore.readers.tables.format import TableFormat
from scopescore.readers.tables.names import NANOMETRES
from scopescore.readers.tables.roles import ATTRIBUTES, Column, assign
from scopescore.readers.text import AXES, Table, is_number, key

Pixel = tuple[float, float]

_WHOLE = ("frame", "track", "emitter", "activations", "parent")
_MAY_BE_MISSING = ("track", "parent", "photons", "merged")


def to_points(
    table: Table, format: TableFormat, settings: ReaderSettings, pixel: Pixel | None = None
) -> Points:
    """The table's points. `pixel` is the size that the file states, which the caller's overrides."""
    owner = table.place()
    roles = assign(table.names, format, settings.columns, owner)
    units = _units(roles, format, table)
    values = _read(table, roles)
    if not settings.columns and not any(table.names):
        _warn_of_counters(values["position"])

    frame = values.get("frame")
    # Conventions belong to the program that wrote the file, and to its own columns.
    unnumbered = frame is None or format.first_frame is None or bool((frame < format.first_frame).any())
    origin = None if format.imitated and unnumbered else format.origin

    values = _in_channel(values, format, settings.channel, table)
    if settings.pixel and set(units.values()) <= set(NANOMETRES):
        note_pixel_size_unused(origin)
    pixel = settings.pixel or pixel
    unit = _convert(values["position"], units, pixel, bool(settings.pixel), owner)
    if merged := np.count_nonzero(values["merged"] > 1) if "merged" in values else 0:
        message = f"{merged:,} rows each merge several frames, and count once, in the first"
        log.info("frames_merged", rows=merged, message=message)
    return Points(
        values["position"],
        values.get("frame"),
        values.get("track"),
        axes=tuple(units),
        unit=unit,
        attributes={role: values[role] for role in ATTRIBUTES if role in values},
        source=Source(
            kind="localizations" if format.localizations or unit == "nm" else "unknown",
            format=format.name,
            columns={
                role: table.names[column.at] or f"column {column.at + 1}"
                for role, column in roles.items()
                if role != "merged"
            },
            first_frame=None if unnumbered else format.first_frame,
            origin=origin,
            pixel_size=pixel,
            settings={
                name: value
                for name in ("columns", "channel", "pixel_size")
                if (value := getattr(settings, name)) is not None
            },
        ),
    )


def _read(table: Table, roles: Mapping[str, Column]) -> Columns:
    places = {role: column.at for role, column in roles.items()}
    values = table.read_roles(places, _WHOLE, _MAY_BE_MISSING, text=["channel"])
    if "facultative" in values:
        values["facultative"] = values["facultative"] != 0
    if "photons" in values and not (known := np.isfinite(values["photons"])).all():
        count = int((~known).sum())
        log.warning(
            "photons_missing",
            rows=count,
            message=f"{count:,} row(s) have no finite photon count; "
            f"the first is {table.place(int(known.argmin()))}",
        )
    return values


def _units(roles: Mapping[str, Column], format: TableFormat, table: Table) -> dict[str, str]:
    """Each axis's unit. One that names none shares that of x or y, though z never shares pixels."""
    units = {axis: roles[axis].unit or format.units.get(axis, "") for axis in AXES if axis in roles}
    for axis, unit in units.items():
        if unit not in ("", "px", *NANOMETRES):
            name = table.names[roles[axis].at]
            raise InputError(
                "INVALID_UNIT",
                f"{table.place()}: {axis} is in {unit!r}, which is not one of px, {', '.join(NANOMETRES)}; "
                f'state the unit by setting columns, as in {{"{axis} [nm]": "{name}"}}',
            )
    shared = units["x"] or units.get("y", "")
    return {axis: unit or ("" if axis == "z" and shared == "px" else shared) for axis, unit in units.items()}


def _convert(
    coordinates: NDArray[np.float64],
    units: Mapping[str, str],
    pixel: Pixel | None,
    is_callers: bool,
    owner: str,
) -> str | None:
    """Bring the coordinates to nm in place, as far as that can be done, and give their unit."""
    found, factors = set(), [NANOMETRES.get(unit, 1.0) for unit in units.values()]
    for column, (axis, unit) in enumerate(units.items()):
        if axis == "z" and not (coordinates[:1, column].any() or coordinates[:, column].any()):
            continue  # A flat z fits any unit.
        # The file's own pixel size says nothing about an x or y without a unit.
        is_sized = unit == "px" or is_callers or axis == "z"
        if unit in NANOMETRES:
            found.add("nm")
        elif not (pixel and is_sized):
            found.add(unit or ("px" if "px" in found else ""))
        elif axis == "z" and not unit:
            note_z_unscaled()
        elif axis == "z" and pixel[0] != pixel[1]:
            raise InputError("INVALID_UNIT", f"{owner} gives z in pixels, which are not square; give z in nm")
        else:
            factors[column] = pixel[axis == "y"]
            found.add("nm")
    if len(found) > 1:
        listed = ", ".join(f"{axis} in {unit or 'no stated unit'}" for axis, unit in units.items())
        raise InputError(
            "PIXEL_SIZE_MISSING", f"{owner} has {listed}; set pixel_size (nm per pixel, or 1 for nm)"
        )
    if len(set(factors)) > 1:
        for values, factor in zip(coordinates.T, factors, strict=True):
            values *= factor
    elif factors[0] != 1:
        coordinates *= factors[0]
    return found.pop() or None


def _in_channel(values: Columns, format: TableFormat, wanted: str | None, table: Table) -> Columns:
    """The rows of the wanted channel, or else of all that the program did not reject."""
    labels = values.pop("channel", None)
    if labels is None:
        if wanted is not None:
            raise InputError(
                "INVALID_PARAMETER", f"{table.place()} has no channel column; remove the setting channel"
            )
        return values
    changes = labels[1:][labels[1:] != labels[:-1]]
    present = {*labels[:1], *(np.unique(changes) if len(changes) else ())}
    names = {label: _channel_name(table.label(label)) for label in present}
    if wanted is not None:
        kept = [label for label, name in names.items() if key(name) == key(_channel_name(wanted))]
        if names and not kept:
            raise unknown_name("UNKNOWN_CHANNEL", "channel", wanted, sorted(set(names.values()))[:50])
    else:
        kept = [
            label for label, name in names.items() if not format.rejected or key(name) != key(format.rejected)
        ]
        if len(pooled := sorted({names[label] for label in kept})) > 1:
            log.warning(
                "channels_pooled",
                channels=pooled[:20],
                message=f"{len(pooled)} channels are pooled ({', '.join(pooled[:20])}); "
                "set channel to pick one",
            )
    if len(kept) == len(names):
        return values
    rows = np.flatnonzero(np.isin(labels, kept))
    if wanted is None:
        count = len(labels) - len(rows)
        log.info(
            "rows_rejected",
            rows=count,
            message=f"dropped {count:,} row(s) of the channel {format.rejected!r}",
        )
    return {role: column.take(rows, axis=0) for role, column in values.items()}


def _channel_name(label: str) -> str:
    """So that 1, 1.0 and "1" are one channel."""
    text = label.strip()
    return f"{float(text.replace(',', '.')):.15g}" if is_number(text) else text


def _warn_of_counters(coordinates: NDArray[np.float64]) -> None:
    """Three unnamed columns are often a frame or an id with x and y."""
    if coordinates.shape[1] < 3 or len(coordinates) < 5:
        return
    values = dict(zip(AXES, coordinates.T, strict=True))
    whole = [axis for axis in AXES if (values[axis] == np.rint(values[axis])).all()]
    if whole in (["x"], ["z"]) and (steps := np.diff(values[whole[0]])).any() and (steps >= 0).all():
        layout = '["frame", "x", "y"]' if whole == ["x"] else '["x", "y", "frame"]'
        log.warning(
            "column_counts_up",
            message=f"the unnamed columns are read as x, y and z, but {whole[0]} counts up like a frame "
            f"number; if it is one, set columns to {layout}",
        )
