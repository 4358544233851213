"""What lies behind the marks: the raw image of a frame, or the density of points too many to draw."""

import io
import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import fsdecode
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scopescore import events, readers
from scopescore.data import Input, Masks, Points, Source
from scopescore.data.frame_names import frame_number, stem
from scopescore.data.images import Loader, ends_in_channels
from scopescore.data.masks import check_pixels
from scopescore.data.numbers import real_numbers
from scopescore.engine.numbering import pair_frames
from scopescore.errors import InputError
from scopescore.readers.cells.files import TIFF, frames_of, is_image
from scopescore.readers.cells.images import ImageFile, open_image
from scopescore.readers.damage import reporting_damage
from scopescore.readers.location import Location, head_of

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""

LONGEST_SIDE = 1200
_LOSSLESS_PIXELS = 256**2
_DENSITY_SIDE = 600
_POINTS_AT_ONCE = 2**18


class RawImages:
    """A folder, pattern or stack of raw images, or an array of them, read a frame at a time."""

    def __init__(self, given: Any) -> None:
        self._files = []
        self._first: ImageFile | NDArray[Any]
        if not readers.is_path(given):
            self._first = real_numbers(given, "images")
            return
        try:
            location = Location(fsdecode(given), "", tuple)
            found = [path for path in location.files if is_image(path)]
        except OSError as error:
            raise InputError("UNREADABLE_FILE", f"cannot read {given}: {error.strerror or error}") from None
        self._files = found if location.is_file else [path for path in found if not _is_mask(path)]
        if not self._files:
            raise InputError("UNKNOWN_FORMAT", f"{given} holds no TIFF, PNG, JPEG or NPY image")
        self._first = _opened(self._files[0])

    def by_frame(self, truth: Input | None, result: Input) -> Masks:
        """The images under the frame numbers of the scores. They pair with the truth as a result would."""
        images = self._numbered(volumes=result.dimensions == 3 and result.unit == "px")
        anchor = result if truth is None else truth
        reordered = result.source.stack and result.source.frame_names
        if not images.source.frame_names and len(images) == len(result.frames) and not reordered:
            # This is the very stack that the program saw.
            return images.replace(frame=result.frames)
        # The raw files are numbered as the truth's were before any correction.
        shift = anchor.source.settings.get("frame_shift", 0)
        as_read = anchor.renumbered(-shift).replace(source=replace(anchor.source, settings={}))
        try:
            with events.muted():
                paired = pair_frames(as_read, images)[1].renumbered(shift)
        except InputError as error:
            raise InputError(
                error.reason, "they cannot be paired with the frames; name or number them as the frames are"
            ) from None
        assert isinstance(paired, Masks)
        return paired

    def _numbered(self, volumes: bool) -> Masks:
        """As Masks, for the sake of their numbering. Their own loaders would insist on labels."""
        name = self._files[0].name if self._files else "the array"
        shape = _without_ones(self._first.shape)
        is_stack = len(shape) - ends_in_channels(shape) > 2 + volumes
        loaders: Sequence[Loader]
        if len(self._files) > 1 or (not is_stack and frame_number(name) is not None):
            numbers, by_name = frames_of(self._files, False)
            loaders, names = [partial(_read, path) for path in numbers], [path.name for path in numbers]
            frames, source = list(numbers.values()), Source(stack=by_name, frame_names=tuple(names))
        else:
            frames = list(range(shape[0] if is_stack else 1))
            loaders = [partial(_image, self._first, shape[is_stack:], at) for at in frames]
            names = [f"{name} (image {at}, from 0)" if is_stack else name for at in frames]
            source = Source(stack=True, first_frame=0)
        source = replace(source, format="raw", name=name)
        return Masks(loaders, "TYX", frames, names=names, source=source).replace(loaders=loaders)


def picture(
    image: NDArray[Any], scored: Sequence[Input], room: float
) -> tuple[dict[str, Any], tuple[int, int]]:
    """A raw image in grey, and its width and height. A volume shows its maximum along z."""
    image = image[..., :3].mean(axis=-1) if ends_in_channels(image.shape) else image
    if image.ndim < 2 or not image.size:
        raise InputError("INVALID_AXES", f"an image of shape {image.shape} cannot be shown")
    height, width = image.shape[-2:]
    flat = Image.fromarray(np.nan_to_num(image.reshape(-1, height, width).max(axis=0).astype(np.float32)))
    flat.thumbnail((_side(LONGEST_SIDE, room),) * 2, Image.Resampling.BOX)
    return {"source": _encoded(np.asarray(flat)), "box": extent((width, height), scored)}, (width, height)


def extent(size: tuple[int, ...], scored: Sequence[Input]) -> Box:
    """Where an image of this width and height lies in the coordinates of the scores."""
    sources = [side.source for side in scored]
    pixel = next(filter(None, (source.pixel_size for source in sources)), None)
    if scored[0].unit != "nm":
        pixel = 1.0, 1.0
    elif not pixel:
        raise InputError(
            "PIXEL_SIZE_MISSING", "the positions are in nm; set result.pixel_size (nm per pixel)"
        )
    usual = "corner" if scored[0].unit == "nm" else "centre"
    origin = next(filter(None, (source.origin for source in sources)), usual)
    start = 0.0 if origin == "corner" and all(isinstance(side, Points) for side in scored) else -0.5
    return start * pixel[0], start * pixel[1], (start + size[0]) * pixel[0], (start + size[1]) * pixel[1]


def density(positions: NDArray[np.float64], box: Box, room: float) -> dict[str, Any]:
    """All positions as a histogram, at half brightness so that marks stand out."""
    side = _side(_DENSITY_SIDE, room)
    scales, counts = side / np.subtract(box[2:], box[:2]), np.zeros(side**2, np.int64)
    for start in range(0, len(positions), _POINTS_AT_ONCE):
        some = positions[start : start + _POINTS_AT_ONCE]
        column, row = (np.floor((some[:, axis] - box[axis]) * scales[axis]) for axis in (0, 1))
        inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < side)
        counts += np.bincount((row * side + column)[inside].astype(np.int64), minlength=side**2)
    source = _encoded(np.sqrt(counts).reshape(side, -1), brightest=110)
    return {"source": source, "box": box, "is_density": True}


def _side(wanted: int, room: float) -> int:
    """In pixels, for a picture of at most `room` bytes. Even noise takes less than two a pixel."""
    return min(wanted, math.isqrt(int(room / 2)))


def _encoded(values: NDArray[Any], brightest: int = 200) -> str:
    low, high = np.percentile(values, (0.1, 99.9))
    high = high if high > low else max(values.max(), low + 1)
    grey = (np.clip((values - low) / (high - low), 0, 1) * brightest).astype(np.uint8)
    kind, stream = "png" if grey.size <= _LOSSLESS_PIXELS else "jpeg", io.BytesIO()
    Image.fromarray(grey).save(stream, kind, quality=80)
    return f"data:image/{kind};base64,{b64encode(stream.getvalue()).decode()}"


def _is_mask(path: Path) -> bool:
    """Cellpose keeps its masks beside the raw images."""
    return not path.name.startswith(f"{stem(path.name)}.") or path.name.endswith("_seg.npy")


def _without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _opened(path: Path) -> ImageFile | NDArray[Any]:
    try:
        return open_image(path)
    except InputError as error:
        return _photograph(path, error)


def _image(source: ImageFile | NDArray[Any], shape: tuple[int, ...], position: int = 0) -> NDArray[Any]:
    if isinstance(source, ImageFile):
        return source.image(shape, position)
    return np.asarray(source.reshape(-1, *shape)[position])


def _read(path: Path) -> NDArray[Any]:
    return _image(source := _opened(path), _without_ones(source.shape))


def _photograph(path: Path, refusal: InputError) -> NDArray[Any]:
    """Colour and JPEG, which are no good for labels, are fine for looking at."""
    if refusal.reason != "COLOUR_IMAGE" and "JPEG" not in refusal.message:
        raise refusal
    with reporting_damage(path, "image"):
        if head_of(path).startswith(TIFF):
            import tifffile

            with tifffile.TiffFile(path) as tiff:
                check_pixels(tiff.series[0].shape, str(path))
                return tiff.asarray()
        with Image.open(path) as image:
            return np.asarray(image.convert("L"))
