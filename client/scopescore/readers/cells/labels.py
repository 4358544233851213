"""Label images: one file, a stack, or a file for each frame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scopescore.data import Masks, Source
from scopescore.data.frame_names import frame_number
from scopescore.data.images import ends_in_channels
from scopescore.data.masks import AXES, check_images, check_pixels
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.cells.components import split_components
from scopescore.readers.cells.files import frames_of, note_unused
from scopescore.readers.cells.images import ImageFile, colour_image, open_image
from scopescore.readers.loading import holds_masks
from scopescore.readers.location import Location, at_home, digest
from scopescore.readers.settings import ReaderSettings

_CELLPOSE = re.compile(r"(_cp_masks|_masks|_seg)(\.\w+)$")


def read_labels(location: Location, files: Sequence[Path], settings: ReaderSettings) -> Masks | None:
    """None for a single NPY file that holds points."""
    if not location.is_file:
        files = _masks_among(files)
    first = open_image(files[0])
    if location.is_file and first.stand_in and not holds_masks(first.stand_in(), location.takes, settings):
        return None
    if settings.axes and settings.axes.upper() not in AXES:
        raise InputError("INVALID_AXES", f"axes must be one of {', '.join(AXES)}, not {settings.axes!r}")
    if any(path.name.startswith(("man_seg", "man_track")) for path in files):
        log.warning(
            "challenge_truth_as_labels",
            message="Cell Tracking Challenge truth may outline only some cells (SEG) or be markers (TRA), "
            "so scores that need full outlines can mislead",
        )
    note_unused(location, files)
    may_be_stack = len(files) == 1 and not _lacks_time(first, settings.axes or "")
    axes, shape = _layout(first, settings.axes) if may_be_stack else ("", ())
    is_stack = "T" in axes and (location.is_file or shape[0] > 1)
    masks = _stack(first, axes, shape) if is_stack else _file_by_file(files, first, settings)
    if settings.tracks:
        from scopescore.readers.cells.track_table import read_track_table

        settings.refuse(["components"], "masks with a track table")
        table = at_home(settings.tracks)
        source = replace(masks.source, digest=digest([*files, table]))
        masks = masks.replace(
            parts={"lineage": read_track_table(table)}, labels_are_tracks=True, source=source
        )
    return with_settings(masks, settings)


def with_settings(masks: Masks, settings: ReaderSettings) -> Masks:
    """The masks after `components` and `labels_are_tracks`."""
    if settings.components:
        settings.refuse(["labels_are_tracks"], "components, which are numbered afresh in each frame")
        return split_components(masks, ep=settings.components == "ep")
    return masks.replace(labels_are_tracks=True) if settings.labels_are_tracks else masks


def _masks_among(files: Sequence[Path]) -> Sequence[Path]:
    """Cellpose keeps masks beside the raw images, and tells them apart by the ends of their names."""
    groups: dict[str, list[Path]] = {}
    for path in files:
        if (found := _CELLPOSE.search(path.name)) and (found[1] != "_seg" or found[2] == ".npy"):
            groups.setdefault(found[1], []).append(path)
    if "_cp_masks" in groups and "_masks" in groups:
        raise InputError(
            "DUPLICATE_FRAME",
            f"{groups['_cp_masks'][0]} and {groups['_masks'][0]} belong to two sets of masks; "
            "pick one with a quoted pattern",
        )
    lossless = [path for path in files if path.suffix.lower() not in (".jpg", ".jpeg", ".pkl", ".pickle")]
    return groups.get("_cp_masks") or groups.get("_masks") or groups.get("_seg") or lossless or files


def _lacks_time(file: ImageFile, axes: str) -> bool:
    """Whether the file is one frame of a movie with these axes, as it would be among others."""
    is_volume = len(file.shape) == 3 and not file.has_time and frame_number(file.path.name) is not None
    return "T" in axes.upper() and (len(file.shape) == 2 or (len(axes) == 4 and is_volume))


def _stack(file: ImageFile, axes: str, shape: tuple[int, ...]) -> Masks:
    check_pixels(shape[1:], str(file.path))
    check_images(shape[0], str(file.path))
    return Masks(
        [partial(file.image, shape[1:], position) for position in range(shape[0])],
        axes,
        names=[f"{file.path.name} (image {position}, from 0)" for position in range(shape[0])],
        source=Source(kind="cells", format=file.format, first_frame=0, stack=True),
    )


def _file_by_file(files: Sequence[Path], first: ImageFile, settings: ReaderSettings) -> Masks:
    numbers, by_name = frames_of(files, settings.by_name)
    given = settings.axes and settings.axes.upper().removeprefix("T")
    # Only a frame number in its name shows that a file with three axes is no movie.
    axes, shape = _layout(first, given, one_frame=bool(given) or not by_name)
    if "T" in axes:
        raise InputError("INVALID_AXES", f"{first.path} is a whole movie; name one such file at a time")
    if len(axes) == 3 and not given:
        log.info(
            "files_are_volumes",
            message=f"each numbered file, such as {first.path.name}, is read as one volume",
        )
    check_pixels(shape, str(first.path))
    names = tuple(path.name for path in numbers)
    return Masks(
        [partial(_one_frame, first if path == first.path else path, given, len(axes)) for path in numbers],
        f"T{axes}",
        list(numbers.values()),
        names=names,
        source=Source(
            kind="cells", format=first.format, digest=digest(files), stack=by_name, frame_names=names
        ),
    )


def frame_axes(file: ImageFile) -> str:
    """YX or ZYX, for a file whose format allows nothing else, whatever it calls its axes."""
    return _layout(replace(file, axes=""), None, one_frame=True)[0]


def read_frame(source: Path | ImageFile, axes: str) -> NDArray[Any]:
    file = open_image(source) if isinstance(source, Path) else source
    return file.image(_layout(file, axes)[1])


def _one_frame(source: Path | ImageFile, given: str | None, dimensions: int) -> NDArray[Any]:
    file = open_image(source) if isinstance(source, Path) else source
    axes, shape = _layout(file, given, one_frame=True)
    if len(axes) != dimensions:
        raise InputError(
            "DIMENSION_MISMATCH", f"{file.path} is {len(axes)}-D, but the first file is {dimensions}-D"
        )
    return file.image(shape)


def _layout(file: ImageFile, given: str | None, one_frame: bool = False) -> tuple[str, tuple[int, ...]]:
    """The axes and the shape that goes with them. Files often misname their axes, so those are not asked."""
    shape = list(file.shape)
    rank = len(given) if given else 2
    if len(shape) > rank and shape[-1] == 1:
        shape.pop()
    while len(shape) > rank and 1 in shape[:-2]:
        shape.remove(1)
    if len(shape) > rank and ends_in_channels(shape):
        raise colour_image(file.path)
    size = " x ".join(map(str, file.shape))
    if given:
        shape = [1] * (rank - 2) + shape if len(shape) == 2 else shape
        if len(shape) != rank:
            advice = "; each of several files is one frame, so name one movie at a time" * one_frame
            raise InputError("INVALID_AXES", f"{file.path} is {size}, which is not {given.upper()}{advice}")
        return given.upper(), tuple(shape)
    if not 2 <= len(shape) <= (3 if one_frame else 4):
        wanted = "one frame has two or three" if one_frame else "labels have two to four"
        raise InputError("INVALID_AXES", f"{file.path} is {size}, but {wanted} axes")
    if file.has_channels:
        raise InputError(
            "AMBIGUOUS_AXES",
            f"{file.path} is {size} and says that it holds colours or channels, which are no labels; "
            "if it is a volume or a movie, set axes to ZYX, TYX or TZYX",
        )
    if one_frame and file.has_time:
        raise InputError(
            "AMBIGUOUS_AXES",
            f"{file.path} is {size} and says that it is a movie; name one such file at a time or, "
            "if each is a volume, set axes to ZYX",
        )
    if len(shape) == 3 and not one_frame:
        raise InputError(
            "AMBIGUOUS_AXES",
            f"{file.path} is {size}, which could be a volume or a movie; set axes to ZYX or TYX",
        )
    return {2: "YX", 3: "ZYX", 4: "TZYX"}[len(shape)], tuple(shape)
