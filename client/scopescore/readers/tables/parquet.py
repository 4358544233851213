"""Parquet, with the column names of any text format."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.readers import limits
from scopescore.readers.damage import reporting_damage
from scopescore.readers.location import Location
from scopescore.readers.settings import ReaderSettings
from scopescore.readers.tables.memory import ArrayTable, read_table


def read(location: Location, settings: ReaderSettings) -> Points | None:
    path = location.path
    with reporting_damage(path, "Parquet file", pl.exceptions.PanicException):
        frame = pl.scan_parquet(path.absolute(), glob=False, credential_provider=None)
        names = frame.collect_schema().names()
        limits.check_rows(frame.select(pl.len()).collect(engine="in-memory").item(), path)

        def fetch(wanted: list[int]) -> Iterator[NDArray[Any]]:
            return (each.to_numpy() for each in frame.select(pl.nth(wanted)).collect(engine="in-memory"))

        return read_table(ArrayTable(path, names, fetch), settings, "parquet")
