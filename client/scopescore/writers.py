"""Saving results as files that spreadsheets, fitters and our own readers open."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Images, Points
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.location import digest
from scopescore.scores import Scores, Table
from scopescore.simulation import Simulation

RECORD = "simulation.json"

_CLASSIC_TIFF_BYTES = 2**32 - 2**28
"""What fits into a TIFF with 32-bit offsets, with room to spare."""
_TAG_BYTES = 256
"""For each page."""


def save_tables(scores: Scores, folder: Path, overwrite: bool) -> list[Path]:
    """Every table, as METRIC_TABLE.csv."""
    writers = {
        f"{metric}_{name}.csv": partial(_write_table, table)
        for metric, score in scores.items()
        for name, table in score.tables.items()
    }
    return _save(writers, folder, overwrite)


def save_table(table: Table, path: Path, overwrite: bool) -> None:
    _save({path.name: partial(_write_table, table)}, path.parent, overwrite)


def save_simulation(simulation: Simulation, folder: Path, overwrite: bool) -> list[Path]:
    writers: dict[str, Callable[[Path], object]] = {}
    for name, data in simulation.items():
        if isinstance(data, Points):
            writers[f"{name}.csv"] = partial(_write_table, _as_table(data))
        else:
            writers[f"{name}.tif"] = partial(_write_images, data)

    def write_record(path: Path) -> None:
        files = {name: digest([_draft(folder / name)]) for name in writers}
        record = {"files": files, "logs": simulation.logs, "provenance": simulation.provenance}
        path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    earlier = _earlier_outputs(folder)
    saved = _save(writers | {RECORD: write_record}, folder, overwrite)
    for path, written in earlier.items():
        _remove_stale(path, written, saved)
    return saved


def _earlier_outputs(folder: Path) -> dict[Path, str]:
    """With the digest that each had when it was written. Another program's record names none."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        files = record["files"] if record["provenance"]["simulator"] else {}
        return {path: files[path.name] for path in folder.iterdir() if path.name in files}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _remove_stale(path: Path, written: str, saved: Iterable[Path]) -> None:
    """An earlier movie beside this truth would pass for its own. Only the very bytes that we wrote may go."""
    try:
        if any(map(path.samefile, saved)):
            return
        if path.is_file() and not path.is_symlink() and digest([path]) == written:
            path.unlink()
            return
        why = "it is not as the last one wrote it"
    except OSError as error:
        why = str(error.strerror)
    log.warning("stale_file", message=f"{path} is not from this simulation, but is left there: {why}")


def _save(writers: Mapping[str, Callable[[Path], object]], folder: Path, overwrite: bool) -> list[Path]:
    """Files get their names once all are complete, so an interrupted run leaves none that looks whole."""
    paths = [folder / name for name in writers]
    for name, path in zip(writers, paths, strict=True):
        # The names may come from a server.
        if not path.stem.replace("-", "_").isidentifier() or path.name != name:
            raise InputError("INVALID_NAME", f"{name!r} is not a safe name for a file")
        if path.exists() and not overwrite:
            raise InputError("FILE_EXISTS", f"{path} already exists; choose another folder, or overwrite it")
    drafts = list(map(_draft, paths))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for write, draft in zip(writers.values(), drafts, strict=True):
                write(draft)
            return [draft.replace(path) for draft, path in zip(drafts, paths, strict=True)]
        finally:
            for draft in drafts:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError("UNWRITABLE", f"cannot write to {folder}: {error.strerror or error}") from None


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _as_table(points: Points) -> Table:
    unit = f" [{points.unit}]" if points.unit else ""
    numbers = {"frame": points.frame, "track": points.id}
    return {
        **{name: values for name, values in numbers.items() if values is not None},
        **{axis + unit: values for axis, values in zip(points.axis_names, points.coordinates.T, strict=True)},
        **dict(sorted(points.attributes.items())),
    }


def _write_table(table: Table, path: Path) -> None:
    import polars as pl

    # An apostrophe keeps a spreadsheet from running text that looks like a formula.
    inert = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    pl.DataFrame(table, nan_to_null=True).with_columns(inert).write_csv(path)


def write_stack(
    path: Path, images: Iterable[NDArray[Any]], shape: Sequence[int], dtype: np.dtype[Any]
) -> None:
    """A TIFF of this shape from its images in turn, which are never all held."""
    import tifffile

    dtype = dtype.newbyteorder("=")

    def pages() -> Iterator[bytes]:
        for position, image in enumerate(images):
            work.progress("writing frames", position, shape[0])
            for page in image.astype(dtype, copy=False).reshape(-1, *shape[-2:]):
                yield page.tobytes()

    large = math.prod(shape) * dtype.itemsize + _TAG_BYTES * math.prod(shape[:-2]) > _CLASSIC_TIFF_BYTES
    tifffile.imwrite(path, pages(), shape=shape, dtype=dtype, photometric="minisblack", bigtiff=large)


def _write_images(images: Images, path: Path) -> None:
    first = next(rest := iter(images))
    write_stack(path, chain([first], rest), (len(images), *first.shape), first.dtype)
