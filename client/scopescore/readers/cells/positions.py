"""What the tables of cell positions have in common."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points, Source
from scopescore.data.arrays import Columns
from scopescore.data.ordering import distinct
from scopescore.events import log
from scopescore.readers.text import AXES, Table, TextTable


def named_columns(table: TextTable, names: Mapping[str, str]) -> dict[str, int]:
    """The place of each role whose header the table has."""
    return {role: at for role, name in names.items() if (at := table.find(name)) is not None}


def read_columns(
    table: Table, places: Mapping[str, int], gaps: Collection[str] = ()
) -> tuple[Columns, dict[str, str]]:
    """The columns and their headers, by role. All but the position and the colour are whole numbers."""
    columns = table.read_roles(places, places.keys() - {"colour"}, gaps)
    for role in ("position", "colour"):
        if role in columns and np.count_nonzero(infinite := np.isinf(columns[role])):
            row, *axis = np.argwhere(infinite)[0].tolist()
            name = AXES[axis[0]] if axis else role
            raise table.error(
                "NON_FINITE_COORDINATE", row, f"{table.names[places[name]] or name} is infinite"
            )
    return columns, {role: table.names[at] for role, at in places.items() if table.names[at]}


def chosen_rows(cells: Columns, chosen: NDArray[np.bool_]) -> Columns:
    if np.count_nonzero(chosen) == len(chosen):
        return cells
    return {role: values.compress(chosen, axis=0) for role, values in cells.items()}


def without_flat_z(cells: Columns) -> Columns:
    """Trackers write z = 0 for a flat movie."""
    position = cells["position"]
    flat = position.shape[1] == 3 and not np.count_nonzero(np.abs(position[:, 2]) > 0)
    return cells | {"position": np.column_stack(tuple(position.T[:2]))} if flat else cells


def cell_points(cells: Columns, frames: NDArray[np.int64], source: Source, name: str) -> Points:
    """The cells that have a position. `frames` are those that were looked at, the cells' included."""
    if np.count_nonzero(missing := np.isnan(cells["position"])):
        placed = np.count_nonzero(missing, axis=1) == 0
        skipped = len(placed) - int(placed.sum())
        log.warning(
            "rows_without_position",
            count=skipped,
            message=f"{name}: skipped {skipped} row(s) without a position, "
            f"the first in frame {cells['frame'][placed.argmin()]}",
        )
        cells = chosen_rows(cells, placed)
    attributes: dict[str, NDArray[Any]] = {"label": cells["cell"]} if "cell" in cells else {}
    if "colour" in cells:
        attributes["facultative"] = np.abs(cells["colour"]) > 0
    if "parent" in cells:
        attributes["parent"] = cells["parent"]
    has_ids = "id" in cells and (not len(cells["id"]) or (cells["id"] >= 0).any())
    return Points(
        cells["position"],
        cells["frame"],
        cells["id"] if has_ids else None,
        axes=AXES[: cells["position"].shape[1]],
        unit="px",
        attributes=attributes,
        empty_frames=_empty(frames, cells["frame"]),
        source=source,
    )


def _empty(frames: NDArray[np.int64], filled: NDArray[np.int64]) -> NDArray[np.int64]:
    if frames is filled:
        return frames[:0]
    frames, filled = distinct(frames), distinct(filled)
    return np.delete(frames, frames.searchsorted(filled))
