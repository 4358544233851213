"""The formats that are kept in HDF5: Picasso, SMAP and DECODE."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import yaml

from scopescore.data import Points
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers import limits
from scopescore.readers.damage import reporting_damage
from scopescore.readers.location import Location
from scopescore.readers.settings import ReaderSettings
from scopescore.readers.tables.assembly import Pixel, to_points
from scopescore.readers.tables.catalogue import GENERIC, IN_NM
from scopescore.readers.tables.format import TableFormat
from scopescore.readers.tables.memory import ArrayTable
from scopescore.readers.tables.names import unit_named

PICASSO = TableFormat(
    name="picasso",
    columns={**GENERIC.columns, "merged": ["len"]},
    units={"x": "px", "y": "px", "z": "nm"},
    first_frame=0,
    origin="centre",
)
SMAP = TableFormat(
    name="smap",
    columns={**GENERIC.columns, **{axis: [f"{axis}nm"] for axis in "xyz"}},
    units=IN_NM,
    first_frame=1,
)
DECODE = TableFormat(name="decode", columns=GENERIC.columns, first_frame=0, origin="centre")


def read(location: Location, settings: ReaderSettings) -> Points | None:
    path = location.path
    with reporting_damage(path, "HDF5 file"), h5py.File(path, "r", locking=False) as file:
        for mark, reader in {"locs": _picasso, "saveloc/loc": _smap, "data/xyz": _decode}.items():
            if mark in file:
                return reader(file, path, settings)
    return None


def _whole(dataset: h5py.Dataset, path: Path) -> Any:
    """A compressed or sparse dataset can be far larger than its file."""
    limits.check_rows(max(dataset.shape, default=0), path)
    limits.check_bytes(math.prod(dataset.shape) * dataset.id.get_type().get_size(), path)
    return dataset[()]


def _picasso(file: h5py.File, path: Path, settings: ReaderSettings) -> Points | None:
    if not isinstance(locs := file["locs"], h5py.Dataset) or not (rows := _whole(locs, path)).dtype.names:
        return None
    pixel = settings.pixel or _picasso_pixel(file, path)
    return to_points(ArrayTable.of_array(path, rows), PICASSO, settings, pixel)


def _picasso_pixel(file: h5py.File, path: Path) -> Pixel:
    sidecar, documents = path.with_suffix(".yaml"), []
    if sidecar.is_file():
        limits.check_bytes(sidecar.stat().st_size, sidecar, limits.MOST_METADATA_BYTES)
        with reporting_damage(sidecar, "YAML file"):
            # The base loader makes only strings, lists and dictionaries, whatever the tags say.
            documents = list(
                yaml.load_all(sidecar.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            )
    sizes = _stated_sizes(documents)
    if not sizes and "metadata" in file:
        embedded = json.loads(np.asarray(_whole(file["metadata"], path)).item())
        sizes = _stated_sizes(embedded if isinstance(embedded, list) else [embedded])
    if not sizes:
        lack = "states no Pixelsize" if sidecar.is_file() else "is missing; put it beside the file"
        raise InputError(
            "PIXEL_SIZE_MISSING",
            f"{path} is in pixels, and its sidecar {sidecar.name} {lack}; or set pixel_size (nm per pixel)",
        )
    if len(set(sizes)) > 1:
        log.warning(
            "pixel_sizes_differ",
            sizes=sorted(set(sizes)),
            message=f"the metadata of {path.name} states the pixel sizes {sorted(set(sizes))}; "
            f"{sizes[-1]:g} nm is used unless you set pixel_size",
        )
    return sizes[-1], sizes[-1]


def _stated_sizes(documents: list[Any]) -> list[float]:
    """Every pixel size that is stated, with the one that counts last."""
    sizes = []
    for name in ("Camera.Pixelsize", "Pixelsize"):
        for document in documents:
            try:
                sizes.append(float(document[name]))
            except (KeyError, TypeError, ValueError):
                continue
    return [size for size in sizes if 0 < size < math.inf]


def _smap(file: h5py.File, path: Path, settings: ReaderSettings) -> Points:
    datasets = dict(file["saveloc/loc"].items())
    # MATLAB stores an empty array as its shape.
    empty = {name for name, each in datasets.items() if each.attrs.get("MATLAB_empty")}
    names = [name for name in datasets if name not in empty or "xnm" in empty]

    def column(at: int) -> Any:
        return np.empty(0) if names[at] in empty else _whole(datasets[names[at]], path).ravel()

    return to_points(ArrayTable.of(path, names, column), SMAP, settings)


def _decode(file: h5py.File, path: Path, settings: ReaderSettings) -> Points:
    data, meta = dict(file["data"].items()), getattr(file.get("meta"), "attrs", {})
    axes = list("xyz"[: data["xyz"].shape[1]])
    names = axes + [name for name, dataset in data.items() if len(dataset.shape or ()) == 1]
    xyz = _whole(data["xyz"], path)
    table = ArrayTable.of(
        path, names, lambda at: xyz[:, at] if at < len(axes) else _whole(data[names[at]], path)
    )

    stated = meta.get("xy_unit")
    unit = unit_named(
        stated.decode() if isinstance(stated, bytes) else stated if isinstance(stated, str) else ""
    )
    size = np.ravel(meta.get("px_size", ()))
    usable = size.dtype.kind in "iuf" and len(size) in (1, 2) and ((size > 0) & (size < np.inf)).all()
    log.info(
        "axes_as_stored",
        message="DECODE's x runs down the image rows; set swap_xy to compare it with most other programs",
    )
    format = replace(DECODE, units={"x": unit, "y": unit, "z": "nm"})
    return to_points(table, format, settings, (float(size[0]), float(size[-1])) if usable else None)
