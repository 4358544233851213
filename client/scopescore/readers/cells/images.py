"""Image files, opened for their shape and decoded only a frame at a time."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from scopescore.data.masks import check_pixels
from scopescore.errors import InputError
from scopescore.readers.cells.files import NPY, PNG, TIFF
from scopescore.readers.damage import reporting_damage
from scopescore.readers.npy_header import Header, pickled

MOST_TRANSPOSED_BYTES = 2**32
_SCANNED_AT_ONCE = 2**16

_decoder = threading.local()
"""Holds tifffile's `complaints` while a thread is decoding."""


@dataclass(frozen=True)
class ImageFile:
    path: Path
    format: str
    shape: tuple[int, ...]
    decode: Callable[[int, int], NDArray[Any]]
    """Given (start, count), that stretch of the pixels in C order."""
    axes: str = ""
    """What a TIFF calls the last axes of `shape`."""
    stand_in: Callable[[], NDArray[Any]] | None = None
    """For NPY, which may also hold a table: gives an array of its shape and type, as whole as its numbers."""

    @property
    def has_channels(self) -> bool:
        """Whether the file calls an axis colour. That is often wrong, so the setting `axes` overrules it."""
        return self._has("CS")

    @property
    def has_time(self) -> bool:
        """Whether the file calls an axis time, which no program does by default."""
        return self._has("T")

    def _has(self, names: str) -> bool:
        sizes = zip(reversed(self.axes), reversed(self.shape), strict=False)
        return any(axis in names and size > 1 for axis, size in sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file anew, as what was parsed cannot be pickled."""
        return open_image, (self.path,)

    def image(self, shape: tuple[int, ...], position: int = 0) -> NDArray[Any]:
        """One of the successive images of `shape` that the file holds."""
        check_pixels(shape, str(self.path))
        size = math.prod(shape)
        with _decoding(self.path):
            return self.decode(position * size, size).reshape(shape)


def open_image(path: Path) -> ImageFile:
    with _decoding(path), path.open("rb") as file:
        start = file.read(256)
        file.seek(0)
        if start.startswith(TIFF):
            return _open_tiff(path, file)
        if start.startswith(PNG):
            return _open_png(path, file)
        if start.startswith(NPY):
            return _open_npy(path, file)
    if start.startswith(b"\x80"):
        raise pickled(path)
    if start.startswith(b"\xff\xd8"):
        problem = "is a JPEG, whose compression changes labels; save the masks as TIFF or PNG"
    else:
        problem = f"is no TIFF, PNG or NPY file; it starts with {start[:24]!r}" if start else "is empty"
    raise InputError("UNKNOWN_FORMAT", f"{path} {problem}")


def colour_image(path: Path) -> InputError:
    return InputError(
        "COLOUR_IMAGE",
        f"{path} is a colour image or has several channels, and so holds no labels; "
        "save the masks with a single channel",
    )


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    """Refuse a damaged file, also where tifffile only logs that it has lost pages."""
    _decoder.complaints = []
    try:
        with reporting_damage(path, "image"):
            yield
            if _decoder.complaints:
                raise EOFError(_decoder.complaints[0])
    finally:
        _decoder.complaints = None


def _overhear(record: logging.LogRecord) -> bool:
    complaints = getattr(_decoder, "complaints", None)
    if complaints is not None and record.levelno >= logging.ERROR:
        complaints.append(record.getMessage())
    return complaints is None


logging.getLogger("tifffile").addFilter(_overhear)


def _open_npy(path: Path, file: BinaryIO) -> ImageFile:
    shape, order, stored = header = Header.read(path, file)
    as_stored, size = partial(_read_contiguous, path, file.tell(), stored), header.size

    @_decoding(path)
    def stand_in() -> NDArray[Any]:
        value = np.zeros((), stored)
        for start in range(0, size if stored.kind == "f" and len(shape) == 2 else 0, _SCANNED_AT_ONCE):
            values = as_stored(start, min(_SCANNED_AT_ONCE, size - start))
            if (fractional := values != np.rint(values)).any():
                value = values[fractional.argmax()]
                break
        return np.broadcast_to(value, shape)

    # Each frame of an array in Fortran order is spread over the whole file, which is therefore read once.
    @cache
    def whole() -> NDArray[Any]:
        if size * stored.itemsize > MOST_TRANSPOSED_BYTES:
            raise InputError(
                "TOO_LARGE", f"{path} is in Fortran order and over 4 GiB; save numpy.ascontiguousarray of it"
            )
        return as_stored(0, size).reshape(shape, order="F")

    def transposed(start: int, count: int) -> NDArray[Any]:
        with lock:
            return np.asarray(whole().flat[start : start + count])

    lock = threading.Lock()
    return ImageFile(path, "npy", shape, transposed if order == "F" else as_stored, stand_in=stand_in)


def _open_png(path: Path, file: BinaryIO) -> ImageFile:
    from PIL.PngImagePlugin import PngImageFile

    def decode(start: int, count: int) -> NDArray[Any]:
        with PngImageFile(path) as image:
            return np.asarray(image).astype(np.uint8) if image.mode == "1" else np.asarray(image)

    with PngImageFile(file) as image:
        if len(image.getbands()) > 1:
            raise colour_image(path)
        if image.n_frames > 1:
            raise InputError("UNKNOWN_FORMAT", f"{path} is an animated PNG; save the movie as a TIFF stack")
        return ImageFile(path, "png", (image.height, image.width), decode)


class _Stream(threading.local):
    """Stands for the file that the calling thread has open, so that one parse of a TIFF serves all reads."""

    file: BinaryIO | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)


def _open_tiff(path: Path, file: BinaryIO, **flags: Any) -> ImageFile:
    import tifffile

    stream: Any = _Stream()
    stream.file = file
    tiff = tifffile.TiffFile(stream, offset=0, **flags)
    series = tiff.series
    first, page = series[0], series[0].keyframe
    if first.is_multifile:
        tiff.close()
        return _open_tiff(path, file, is_ome=False, is_mmstack=False, is_ndtiff=False)
    if page.shaped[-1] > 1:
        raise colour_image(path)
    if page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG):
        raise InputError("UNKNOWN_FORMAT", f"{path} has JPEG compression, which changes labels")
    check_pixels(page.shape, str(path))
    is_bare = first.kind in ("generic", "uniform")
    if (is_bare or first.kind == "shaped") and (tiff.is_imagej or _has_lost_pages(tiff)):
        raise EOFError("it ends before its last image")
    # A movie that was written frame by frame has a series for each. Bare pages have one for each pixel type.
    if len({one.keyframe.shape if is_bare else one.shape for one in series}) > 1:
        raise InputError("SHAPE_MISMATCH", f"{path} holds images of different shapes; save each by itself")
    shape = first.shape
    if len(series) == 1 and first.dataoffset is not None:
        if first.dataoffset + first.nbytes > tiff.filehandle.size:
            raise EOFError("its pixels end early")
        decode = partial(_read_contiguous, path, first.dataoffset, first.dtype.newbyteorder(tiff.byteorder))
        return ImageFile(path, "tiff", shape, decode, first.axes)

    pages: list[Any] = [each for one in series for each in one.pages]
    if len(series) > 1:
        shape = (len(pages), *page.shape) if is_bare else (len(series), *shape)
    if None in pages or len(pages) * page.size != math.prod(shape):
        raise EOFError("some of its pages are missing")
    if is_bare:
        pages.sort(key=lambda each: each.treeindex)
    return ImageFile(path, "tiff", shape, partial(_read_pages, path, stream, pages, is_bare), first.axes)


def _has_lost_pages(tiff: Any) -> bool:
    """Whether the last page points to another. tifffile only logs this, and a caller may have silenced it."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return bool(tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize))


def _read_contiguous(path: Path, offset: int, stored: np.dtype[Any], start: int, count: int) -> NDArray[Any]:
    return np.fromfile(path, stored, count, offset=offset + start * stored.itemsize)


def _read_pages(
    path: Path, stream: _Stream, pages: list[Any], is_bare: bool, start: int, count: int
) -> NDArray[Any]:
    size, planes = pages[0].size, []
    with path.open("rb") as stream.file:
        for index in range(start // size, -(-(start + count) // size)):
            # Without metadata, tifffile takes all pages to be like the first after looking at a few.
            page = pages[index].aspage() if is_bare else pages[index]
            if page.shape != pages[0].shape:
                raise ValueError(f"page {index} has another shape than the first")
            planes.append(page.asarray(maxworkers=1).reshape(-1))
    return (planes[0] if len(planes) == 1 else np.concatenate(planes))[start % size :][:count]
