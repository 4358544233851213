"""The Yeast Image Toolkit's tables: cells, perhaps with their tracks apart, for a movie or frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scopescore import work
from scopescore.data import Points, Source
from scopescore.data.arrays import Columns
from scopescore.data.frame_names import frame_number, stem
from scopescore.data.ordering import distinct
from scopescore.errors import InputError
from scopescore.readers.cells.files import frames_of, note_unused, two_files
from scopescore.readers.cells.ids import ids_from_predecessors, ids_from_table
from scopescore.readers.cells.positions import cell_points, read_columns
from scopescore.readers.location import Location, digest
from scopescore.readers.settings import MASK_SETTINGS, ReaderSettings
from scopescore.readers.text import Table, TextTable, key

_HEADERS = {
    "frame": ("frame_number", "frame"),
    "cell": ("cell_number",),
    "colour": ("cell_colour", "cell_color"),
    "x": ("position_x",),
    "y": ("position_y",),
    "z": ("position_z",),
    "id": ("unique_cell_number",),
}
_MAY_BE_EMPTY = ("x", "y", "z", "colour", "id")


@dataclass
class _File:
    path: Path
    columns: Columns
    headers: dict[str, str]
    digest: str

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


def read_tables(location: Location, paths: Sequence[Path], settings: ReaderSettings) -> Points | None:
    """None if none of the files is such a table."""
    files = _read_files(paths, settings)
    if not files:
        return None
    settings.refuse(MASK_SETTINGS, "a table of cells")
    note_unused(location, [file.path for file in files])
    cell_files = [file for file in files if "position" in file.columns]
    track_files = [file for file in files if "position" not in file.columns]
    if not cell_files:
        raise InputError(
            "UNKNOWN_FORMAT",
            f"{files[0].path} has track ids but no Position_X and Position_Y; name the table of cells and "
            "give this one as the setting tracks, or name the folder that holds both",
        )
    if settings.tracks:
        track_files = _named_tracks(location, settings)

    named, by_name = _number_frames(cell_files, settings.by_name)
    cells = _joined(cell_files)
    frames = np.concatenate([cells["frame"], list(named.values())]) if named else cells["frame"]
    if track_files:
        _number_like(track_files, cell_files, named if by_name else None)
        cells["id"] = ids_from_table(cells, _joined(track_files), cell_files[0].path, track_files[0].path)
    elif "previous" in cells:
        cells["id"] = ids_from_predecessors(cells, cell_files[0].path)
    digests = {file.path: file.digest for file in (*cell_files, *track_files)}
    source = Source(
        kind="cells",
        format="yit",
        digest=digest(digests.keys(), digests),
        columns=cell_files[0].headers,
        first_frame=None if by_name or (frames < 1).any() else 1,
        stack=by_name,
        frame_names=tuple(path.name for path in named)
        if named and len(named) == len(distinct(frames))
        else (),
        settings=settings.given("columns", "decimal"),
    )
    return cell_points(cells, frames, source, location.path.name)


def read_arrays(table: Table) -> Points | None:
    """A data frame or the like with these columns, or None."""
    if not _is_header([key(name) for name in table.names]) or "x" not in (places := _places(table)):
        return None
    cells, headers = read_columns(table, places, _MAY_BE_EMPTY)
    is_one_frame = "frame" not in cells
    cells.setdefault("frame", np.zeros(len(cells["position"]), np.int64))
    frames = np.zeros(1, np.int64) if is_one_frame else cells["frame"]
    first_frame = None if (frames < 1).any() else 1
    source = Source(kind="cells", format="yit", columns=headers, first_frame=first_frame, stack=is_one_frame)
    return cell_points(cells, frames, source, table.place())


def _named_tracks(location: Location, settings: ReaderSettings) -> list[_File]:
    assert settings.tracks
    place = Location(settings.tracks, location.side, location.takes)
    files = _read_files(place.files, settings.model_copy(update={"columns": None}))
    files = [file for file in files if "id" in file.columns]
    if not files:
        raise InputError(
            "UNKNOWN_FORMAT", f"{place.path} is no table of tracks, with Cell_number and Unique_cell_number"
        )
    note_unused(place, [file.path for file in files])
    return files


def _read_files(paths: Sequence[Path], settings: ReaderSettings) -> list[_File]:
    files = []
    for done, path in enumerate(paths):
        if len(paths) > 1:
            work.progress("reading tables", done, len(paths))
        if (file := _read_file(path, settings)) is not None:
            files.append(file)
    return files


def _is_header(keys: list[str]) -> bool:
    names = {name.replace(" ", "_") for name in keys}
    has_cells = {"position_x", "position_y"} <= names and not names.isdisjoint(
        ("frame_number", "cell_number", "unique_cell_number")
    )
    return has_cells or {"cell_number", "unique_cell_number"} <= names


def _read_file(path: Path, settings: ReaderSettings) -> _File | None:
    opened = _open_by_position(path, settings.columns) if settings.columns else _open_by_name(path)
    if opened is None:
        return None
    table, places = opened
    table.decimal = settings.decimal
    return _File(path, *read_columns(table, places, _MAY_BE_EMPTY), table.file.digest)


def _open_by_name(path: Path) -> tuple[TextTable, dict[str, int]] | None:
    table = TextTable.open(path, _is_header)
    return None if table is None else (table, _places(table))


def _places(table: Table) -> dict[str, int]:
    places = {
        role: at
        for role, names in _HEADERS.items()
        if (at := table.find(*names, *(name.replace("_", " ") for name in names))) is not None
    }
    if ("x" in places) != ("y" in places):
        raise InputError("UNKNOWN_FORMAT", f"{table.place()} needs both Position_X and Position_Y")
    return places


def _open_by_position(path: Path, roles: Any) -> tuple[TextTable, dict[str, int]] | None:
    """The older layout, whose columns the caller lists."""
    places = {role: at for at, role in enumerate(roles) if role}
    known, needed = {*_HEADERS, "previous"} - {"id"}, {"cell", "x", "y", "previous"}
    if not needed <= places.keys() <= known or len(places) != sum(map(bool, roles)):
        raise InputError(
            "INVALID_PARAMETER",
            'with "previous", columns is a list such as ["frame", "cell", "x", "y", "previous"]',
        )

    def is_header(keys: list[str]) -> bool:
        return len(keys) >= len(roles) and all(name[:1].isalpha() for name in keys[: len(roles)])

    if (table := TextTable.open(path, is_header, headerless=True)) is None:
        return None
    if len(table.names) < len(roles):
        raise InputError(
            "INVALID_PARAMETER", f"columns lists {len(roles)}, but {path} has {len(table.names)}"
        )
    return table, places


def _number_frames(files: Sequence[_File], by_name: bool) -> tuple[dict[Path, int], bool]:
    """Give a frame column to each file that is one frame. Returns their numbers, as `frames_of` does."""
    single = [
        file
        for file in files
        if "frame" not in file.columns
        or (not len(file) and files[1:] and frame_number(file.path.name) is not None)
    ]
    numbers, by_name = frames_of([file.path for file in single], by_name) if single else ({}, False)
    if by_name and len(single) < len(files):
        raise InputError(
            "FRAMES_MISSING",
            f"{single[0].path} has no Frame_number, and no number ends its name, unlike other files",
        )
    for file in single:
        file.columns["frame"] = np.full(len(file), numbers[file.path])
    owners = {number: path for path, number in numbers.items()}
    for file in files if len(single) < len(files) > 1 else ():
        for frame in distinct(file.columns["frame"]).tolist():
            if (owner := owners.setdefault(frame, file.path)) != file.path:
                raise two_files(owner, file.path, f"frame {frame}")
    return numbers, by_name


def _number_like(tracks: Sequence[_File], cells: Sequence[_File], named: dict[Path, int] | None) -> None:
    """Give frame numbers to track files: by their own numbers, or those of the `named` files of cells."""
    if named is None:
        if _number_frames(tracks, False)[1]:
            raise InputError(
                "FRAMES_MISSING", f"{tracks[0].path} needs a Frame_number, or a number in its name"
            )
        return
    number_of = {stem(path.name): number for path, number in named.items()}
    for file in tracks:
        number = 0 if len(tracks) == len(cells) == 1 else number_of.get(stem(file.path.name))
        if number is None or "frame" in file.columns:
            raise InputError(
                "FRAMES_MISSING",
                f"the frames of {file.path} cannot be found among files such as {cells[0].path.name}; "
                "end each file's name with its frame number",
            )
        file.columns["frame"] = np.full(len(file), number)


def _joined(files: Sequence[_File]) -> Columns:
    """All rows. Colours and ids may be in only some of the files."""
    filled = [file for file in files if len(file)] or files[:1]
    if len(filled) == 1:
        return filled[0].columns
    absent = {"colour": 0, "id": -1}
    needed = {role: file for file in filled for role in _roles(file) - absent.keys()}
    for file in filled:
        for role in sorted(needed.keys() - _roles(file)):
            header = needed[role].headers.get(role, role)
            raise InputError("UNKNOWN_FORMAT", f"{file.path} lacks the {header} that other files have")
    return {
        role: np.concatenate(
            [
                file.columns[role] if role in file.columns else np.full(len(file), absent[role])
                for file in filled
            ]
        )
        for role in {role for file in filled for role in file.columns}
    }


def _roles(file: _File) -> set[str]:
    return {*file.columns, *file.headers}
