"""Track ids for cells that are numbered only within their frame."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Columns, Integers
from scopescore.data.ordering import compact, distinct, ranks
from scopescore.errors import InputError
from scopescore.events import log


def ids_from_table(cells: Columns, tracks: Columns, cells_path: Path, tracks_path: Path) -> Integers:
    """Each cell's id from the row of `tracks` with its frame and cell number, or else its own, or -1."""
    for columns, path in ((cells, cells_path), (tracks, tracks_path)):
        if "cell" not in columns:
            raise InputError("UNKNOWN_FORMAT", f"{path} needs a Cell_number, to join cells and tracks by")
    rows = find_cells(cells, tracks["frame"], tracks["cell"], cells_path)
    if (strays := rows < 0).any():
        first = strays.argmax()
        log.warning(
            "tracks_without_cells",
            count=int(strays.sum()),
            message=f"{strays.sum()} row(s) of tracks name a cell that has no position, "
            f"the first being cell {tracks['cell'][first]} of frame {tracks['frame'][first]}",
        )
    useful = ~strays & (tracks["id"] >= 0)
    rows, given = rows[useful], tracks["id"][useful]
    own = cells.get("id", np.full(len(cells["frame"]), -1))
    ids: Integers = own.copy()
    ids[rows] = given
    for row in rows[(ids[rows] != given) | ((own[rows] >= 0) & (own[rows] != given))][:1]:
        raise InputError(
            "DUPLICATE_ID",
            f"{_among(tracks_path)} gives cell {cells['cell'][row]} of frame {cells['frame'][row]} "
            "a second track id",
        )
    return ids


def ids_from_predecessors(cells: Columns, path: Path) -> Integers:
    """Follow each cell's number in the frame before; 0 means none. Of two claims, the first row's counts."""
    frames, place = distinct(cells["frame"]), ranks(cells["frame"])
    earlier = find_cells(cells, frames[place - 1], cells["previous"], path)
    heirs = found_heirs((cells["previous"] != 0) & (place > 0), earlier, path)
    heirs = heirs[np.unique(earlier[heirs], return_index=True)[1]]
    return chain_numbers(len(place), earlier[heirs], heirs)


def found_heirs(claims: NDArray[np.bool_], earlier: Integers, path: Path) -> Integers:
    """Those of the rows that name a predecessor whose predecessor is there."""
    heirs = np.flatnonzero(claims & (earlier >= 0))
    if lost := np.count_nonzero(claims) - len(heirs):
        log.warning(
            "predecessors_missing",
            count=lost,
            message=f"{path.name}: {lost} cell(s) name a predecessor that the table lacks, and begin a track",
        )
    return heirs


def chain_numbers(count: int, source: Integers, target: Integers) -> Integers:
    """A number from 1 for each of `count` rows, which the rows of one unbranched chain of links share."""
    origin = np.arange(count)
    origin[target] = source
    first = np.ones(count, bool)
    first[target] = False
    further = np.empty_like(origin)
    while np.count_nonzero(origin.take(origin, out=further, mode="wrap") != origin):
        origin, further = further, origin
    numbers: Integers = first.cumsum(out=further).take(origin)
    return numbers


def find_rows(keys: Integers, count: int) -> tuple[Integers, Integers]:
    """Where among the first `count` keys each later one is, or -1; and which of those first are repeated."""
    keys, span = compact(keys)
    row_of, rows = np.full(span, -1), np.arange(count)
    row_of[keys[:count]] = rows
    return row_of.take(keys[count:]), rows[row_of.take(keys[:count]) != rows]


def find_cells(cells: Columns, frame: Integers, cell: Integers, path: Path) -> Integers:
    """The row of `cells` with each (frame, cell), or -1."""
    keys, _ = compact(np.concatenate([cells["frame"], frame]))
    places, span = compact(np.concatenate([cells["cell"], cell]))
    keys *= span
    keys += places
    rows, repeated = find_rows(keys, len(cells["frame"]))
    for row in repeated[:1]:
        raise InputError(
            "DUPLICATE_ID",
            f"{_among(path)} has cell {cells['cell'][row]} twice in frame {cells['frame'][row]}, "
            "so its track is unclear; renumber one",
        )
    return rows


def _among(path: Path) -> str:
    return f"{path} (or a file of its series)" if path.stem[-1:].isdigit() else str(path)
