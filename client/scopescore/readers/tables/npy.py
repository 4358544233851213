"""NumPy's .npy: N x d coordinates, or records with named fields."""

import numpy as np

from scopescore.data import Points, Source
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers import limits
from scopescore.readers.damage import reporting_damage
from scopescore.readers.loading import holds_masks
from scopescore.readers.location import Location
from scopescore.readers.npy_header import Header
from scopescore.readers.settings import ReaderSettings
from scopescore.readers.tables.memory import ArrayTable, read_table


def read(location: Location, settings: ReaderSettings) -> Points | None:
    path = location.path
    # Not mapped: on Windows, an error that kept the map alive would keep the file from being mended.
    with reporting_damage(path, ".npy file"), path.open("rb") as file:
        header = Header.read(path, file)
        limits.check_bytes(header.size * header.dtype.itemsize, path)
        file.seek(0)
        array = np.load(file, allow_pickle=False)
    if array.dtype.names or settings.columns is not None:
        return read_table(ArrayTable.of_array(path, array), settings, "npy")
    if holds_masks(array, location.takes, settings):
        return None
    try:
        points = Points(array, source=Source(format="npy"))
    except InputError as error:
        raise InputError(error.reason, f"{path}: {error.message}") from None
    if points.dimensions > 3:
        log.warning(
            "all_columns_are_axes",
            message=f"all {points.dimensions} columns of {path.name} are read as coordinates; "
            'if some hold something else, set columns, as in ["frame", "x", "y", null]',
        )
    return points
