"""The images that a program is given, and degraded copies of them."""

import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Source
from scopescore.data.images import ends_in_channels
from scopescore.errors import InputError
from scopescore.readers.cells.files import frames_of, is_image
from scopescore.readers.cells.images import ImageFile, open_image
from scopescore.readers.damage import reporting_damage
from scopescore.readers.location import Location
from scopescore.writers import write_stack


class Movie:
    """A file for each frame, or one stack whose first axis is time."""

    def __init__(self, path: Path) -> None:
        self._location = Location(path, "", tuple)
        self._files = [file for file in self._location.files if is_image(file)]
        if not self._files:
            raise InputError("UNKNOWN_FORMAT", f"{path} has no TIFF, PNG, JPEG or NPY image to degrade")
        self._stack = _as_stack(self._files[0]) if len(self._files) == 1 else None

    def numbers(self) -> tuple[NDArray[np.int64], Source]:
        """The images' own frame numbers, and where those come from."""
        if self._stack:
            return np.arange(self._stack.shape[0]), Source(first_frame=0, stack=True)
        by_file, unnumbered = frames_of(self._files, by_name=False)
        if unnumbered:
            raise InputError("FRAMES_MISSING", "to skip frames, every image's name must end in its number")
        return np.array(list(by_file.values())), Source(frame_names=tuple(file.name for file in by_file))

    def degraded(self, folder: Path, blur: float, every: int) -> Path:
        """What stands in for the original's path. The copy is made unless `folder` is there already."""
        if not folder.exists():
            (draft := folder.with_name(f".{uuid4().hex}.partial")).mkdir(parents=True)
            try:
                self._copy(draft, blur, every)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return folder if self._location.path.is_dir() else folder / self._location.path.name

    def _copy(self, folder: Path, blur: float, every: int) -> None:
        if self._stack:
            self._copy_stack(folder / self._stack.path.name, blur, every)
            return
        files = list(frames_of(self._files, by_name=False)[0]) if every > 1 else self._files
        if len({file.name for file in files}) < len(files):
            raise InputError(
                "DUPLICATE_FRAME", "two of the images have the same name; give those of one folder"
            )
        # The kept frames take the first names, so that the program sees a movie without gaps.
        pairs = [(kept, folder / name.name) for kept, name in zip(files[::every], files, strict=False)]
        work.parallel(lambda pair: _copy_image(*pair, blur), pairs, "degrading images")

    def _copy_stack(self, path: Path, blur: float, every: int) -> None:
        stack = self._stack
        assert stack
        kept, frame = range(0, stack.shape[0], every), stack.shape[1:]
        shape, dtype = (len(kept), *frame), stack.image(frame).dtype.newbyteorder("=")
        images = work.ahead(lambda at: _blurred(stack.image(frame, at), blur, stack.axes), kept)
        if stack.format != "npy":
            write_stack(path, images, shape, dtype)
            return
        copy = np.lib.format.open_memmap(path, "w+", dtype, shape)
        for position, image in enumerate(images):
            work.progress("degrading images", position, len(kept))
            copy[position] = image
        copy.flush()


def _as_stack(path: Path) -> ImageFile | None:
    """None for a single image, and for a colour stack, which can be blurred only as a whole."""
    try:
        file = open_image(path) if _is_array_file(path) else None
    except InputError as error:
        if error.reason != "COLOUR_IMAGE":
            raise
        return None
    return file if file and len(file.shape) + min(_plane(file.shape, file.axes)) > 0 else None


def _plane(shape: tuple[int, ...], axes: str) -> tuple[int, int]:
    """Where y and x are. A TIFF calls its last axes YX by default, so only another statement is believed."""
    if "X" in axes and "Y" in axes and not axes.endswith("YX"):
        return axes.index("Y") - len(axes), axes.index("X") - len(axes)
    return (-3, -2) if ends_in_channels(shape) else (-2, -1)


def _is_array_file(path: Path) -> bool:
    return path.suffix.lower() not in (".png", ".jpg", ".jpeg")


def _copy_image(original: Path, copy: Path, blur: float) -> None:
    import tifffile
    from PIL import Image

    if not blur:
        shutil.copyfile(original, copy)
        return
    with reporting_damage(original, "image"):
        if original.suffix.lower() == ".npy":
            np.save(copy, _blurred(np.load(original, allow_pickle=False), blur))
        elif _is_array_file(original):
            with tifffile.TiffFile(original) as tiff, tifffile.TiffWriter(copy) as writer:
                # A movie that was written frame by frame has a series for each.
                for series in tiff.series:
                    is_rgb = series.axes[-1] == "S" and series.shape[-1] in (3, 4)
                    pixels = _blurred(series.asarray(), blur, series.axes)
                    writer.write(pixels, photometric="rgb" if is_rgb else "minisblack")
        else:
            with Image.open(original) as image:
                pixels = np.asarray(image.convert("RGB") if image.mode == "P" else image)
            Image.fromarray(_blurred(pixels, blur)).save(copy, quality=100)


def _blurred(image: NDArray[Any], sigma: float, axes: str = "") -> NDArray[Any]:
    """Within the image plane only, and in the image's own type."""
    from scipy.ndimage import gaussian_filter

    if not sigma:
        return image
    smooth: NDArray[Any] = gaussian_filter(image.astype(np.float64), sigma, axes=_plane(image.shape, axes))
    return (smooth if image.dtype.kind == "f" else np.rint(smooth)).astype(image.dtype.newbyteorder("="))
