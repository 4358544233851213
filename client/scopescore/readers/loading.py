"""From whatever a caller has to an input."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from os import PathLike, fsdecode
from traceback import walk_tb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pluggy import HookCaller

from scopescore import events
from scopescore.data import Input, Masks, Points
from scopescore.data.masks import refuse_channels
from scopescore.data.numbers import real_numbers
from scopescore.errors import InputError, ScopescoreError
from scopescore.plugin.registry import Registry, installed
from scopescore.readers.corrections import corrected
from scopescore.readers.location import Location, digest
from scopescore.readers.settings import CELL_FILE_SETTINGS, MASK_SETTINGS, TABLE_SETTINGS, ReaderSettings
from scopescore.readers.unknown import unknown_format

Takes = Callable[[], Collection[str]]

_OF_TABLES = ("keys", "collect_schema", "column_names")
"""What pandas frames and dictionaries, polars frames and Arrow tables have."""
_DEFAULTS = ReaderSettings.model_construct()


def read(path: str | PathLike[str], **settings: Any) -> Input:
    """Read a file, a folder or a glob pattern as Points or Masks. The keywords are reader settings."""
    return load(path, settings)


def is_path(data: object) -> bool:
    return isinstance(data, str | PathLike)


def load(
    data: Any,
    given: Mapping[str, Any],
    *,
    side: str = "",
    takes: Takes = tuple,
    registry: Registry | None = None,
) -> Input:
    """A path, an input, a data frame or a bare array as an input, with the reader settings applied."""
    if not given and isinstance(data, Input):
        return data
    if data is None or (isinstance(data, str) and not data):
        raise InputError("FILE_NOT_FOUND", f"{data!r} is no input; give a path, an array or a data frame")
    settings = ReaderSettings.parse(side or "reader", given) if given else _DEFAULTS
    with events.collect() as logged:
        if isinstance(data, Input):
            loaded = data
        elif is_path(data):
            loaded = _from_path(fsdecode(data), side, takes, settings, registry or installed())
        else:
            loaded = _from_memory(data, takes, settings)
        if given:
            applied = () if loaded is data else loaded.source.settings
            settings.refuse((name for name in TABLE_SETTINGS if name not in applied), _describe(loaded))
            if not is_path(data):
                loaded = _with_cell_settings(loaded, settings)
            loaded = corrected(loaded, settings, sized="pixel_size" in applied)
    if not given and not logged:
        return loaded
    source = loaded.source
    used = {**source.settings, **(settings.given() if given else {})}
    return loaded.replace(source=replace(source, settings=used, events=(*source.events, *logged)))


def holds_masks(array: NDArray[Any], takes: Takes, settings: ReaderSettings) -> bool:
    """Whether a bare array is read as labels: as the metrics demand, else as its shape and values suggest."""
    if settings.columns is not None or array.dtype.names:
        return False
    if settings.axes or len(types := takes()) == 1:
        return bool(settings.axes) or "masks" in types
    if array.ndim != 2 or array.shape[1] <= 3:
        return array.ndim > 2
    if array.dtype.kind == "f" and (array != np.rint(array)).any():
        return False
    if min(array.shape) <= 8 and max(array.shape) > 4 * min(array.shape):
        events.log.warning(
            "table_read_as_labels",
            message=f"the {array.shape[0]} x {array.shape[1]} array of whole numbers is read as a label "
            "image; if it is a table, give each point a row and name the metrics, or set columns",
        )
    return True


def _from_path(path: str, side: str, takes: Takes, settings: ReaderSettings, registry: Registry) -> Input:
    try:
        location = Location(path, side, takes)
        loaded = _by_a_reader(location, settings, registry.hook.scopescore_read)
        known = loaded.source.digest or digest(location.files)
    except OSError as error:
        problem = f"cannot read {error.filename or path}: {error.strerror or error}"
        raise InputError("UNREADABLE_FILE", problem) from None
    return loaded.replace(source=replace(loaded.source, name=location.path.name, digest=known))


def _by_a_reader(location: Location, settings: ReaderSettings, readers: HookCaller) -> Input:
    """One that crashes is not passed over, since the next might read the same file otherwise."""
    try:
        loaded = readers(location=location, settings=settings)
    except (ScopescoreError, OSError, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        entered = {frame.f_code for frame, _ in walk_tb(error.__traceback__)}
        at_fault = [each for each in readers.get_hookimpls() if each.function.__code__ in entered]
        raise ScopescoreError(
            "READER_FAILED",
            f"the reader of {' or '.join(each.plugin_name for each in at_fault)} failed on {location.path} "
            f"with {type(error).__name__}: {error}",
        ) from error
    if loaded is None:
        raise unknown_format(location)
    if not isinstance(loaded, Input):
        raise ScopescoreError(
            "READER_FAILED",
            f"a plugin's scopescore_read gave {type(loaded).__name__} for {location.path}; "
            "it must return Points, Masks or None",
        )
    return loaded


def _from_memory(data: Any, takes: Takes, settings: ReaderSettings) -> Input:
    if _are_uneven_images(data) and holds_masks(data[0], takes, settings):
        if not settings.axes:
            refuse_channels(data[0].shape)
        return Masks(data, settings.axes or ("TYX" if data[0].ndim == 2 else "TZYX"))
    # A pandas Series has keys too, but is an array with one dtype.
    if hasattr(data, "dtype"):
        named = bool(getattr(data.dtype, "names", None))
    else:
        named = any(hasattr(data, name) for name in _OF_TABLES)
    if named or settings.columns is not None:
        from scopescore.readers.tables.memory import read_object

        return read_object(data, settings)
    if holds_masks(array := real_numbers(data, "the array"), takes, settings):
        return Masks(array, settings.axes)
    return Points(array)


def _are_uneven_images(data: Any) -> bool:
    """A data set's images may differ in shape, and then are no slices of a volume."""
    return (
        isinstance(data, list | tuple)
        and all(isinstance(each, np.ndarray) and each.ndim > 1 for each in data)
        and len({each.shape for each in data}) > 1
    )


def _with_cell_settings(data: Input, settings: ReaderSettings) -> Input:
    """Files get these settings from their reader."""
    settings.refuse(CELL_FILE_SETTINGS, "data in memory")
    if not isinstance(data, Masks):
        settings.refuse(MASK_SETTINGS, "points")
        return data
    if settings.axes and settings.axes.upper() != data.axes:
        settings.refuse(["axes"], f"masks that are already laid out as {data.axes}")
    from scopescore.readers.cells.labels import with_settings

    return with_settings(data, settings)


def _describe(data: Input) -> str:
    source = data.source
    return f"{data.type} in the {source.format} format" if source.format else f"these {data.type}"
