"""Label images."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scopescore import work
from scopescore.data.arrays import read_only
from scopescore.data.images import Images, Loader, ends_in_channels
from scopescore.data.lineage import Lineage
from scopescore.data.numbers import real_numbers, whole_numbers
from scopescore.data.part import Input, Part, Source
from scopescore.errors import InputError

AXES = ("YX", "ZYX", "TYX", "TZYX")
LARGEST_LABEL = 2**32 - 1
MOST_PIXELS = 2**30
"""In one image or volume. Movies have no such limit, since they are never held whole."""
MOST_IMAGES = 10**6

_WORTH_A_THREAD = 0.0005
"""In seconds. A quicker read is mostly Python, for which threads only queue."""


class Masks(Images, Input):
    """Label images: 0 is background and every other value is one object.

    `masks[i]` is the i-th image in frame order, checked, as C-ordered uint8, uint16 or uint32.

    Args:
        labels: an array laid out as `axes`. With a T axis it may be any sequence of images, or of
            functions that return one, and each is read only when it is scored.
        axes: YX, ZYX, TYX or TZYX. It may be left out, except for an array with three axes.
        frame: each image's frame number; by default its position, from 0.
        names: what each image is called, in messages and for pairing by name.
        planes: for 2-D images that are single slices of a volume, each one's z; -1 for a whole frame.
        labels_are_tracks: whether equal labels in two frames are one cell. A `lineage` implies it.
        lineage: the track table, as rows of (label, begin, end, parent).
        parts: further data by name. "outlines" are the Masks that SEG is scored on, where `labels` are only
            markers. A truth that has nothing but outlines has no images of its own.
    """

    type = "masks"
    unit = "px"

    def __init__(
        self,
        labels: ArrayLike | Sequence[ArrayLike | Loader],
        axes: str | None = None,
        frame: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
        planes: ArrayLike | None = None,
        labels_are_tracks: bool = False,
        lineage: Lineage | ArrayLike | None = None,
        parts: Mapping[str, Part] | None = None,
        source: Source | None = None,
    ) -> None:
        self.axes = _evident_axes(labels) if axes is None else axes.upper()
        if self.axes not in AXES:
            raise InputError("INVALID_AXES", f"axes must be one of {', '.join(AXES)}, not {axes!r}")
        images: Any = labels if "T" in self.axes else [labels]
        check_images(count := len(images), "the movie")
        numbers = np.arange(count) if frame is None else whole_numbers(np.atleast_1d(frame), "frame", count)
        slices = np.full(count, -1) if planes is None else whole_numbers(planes, "planes", count)
        if names is not None and len(names) != count:
            raise InputError("INVALID_ARRAY", f"{count} images need as many names, not {len(names)}")

        order = np.lexsort((slices, numbers))
        self.frame, self.planes = numbers[order], slices[order]
        self.names = [f"frame {numbers[i]}" if names is None else names[i] for i in order.tolist()]
        if frame is not None:
            for twin in np.flatnonzero((np.diff(self.frame) == 0) & (np.diff(self.planes) == 0))[:1]:
                both = " and ".join(self.names[twin : twin + 2])
                raise InputError("DUPLICATE_FRAME", f"two images are frame {self.frame[twin]}: {both}")
        self.loaders = [
            partial(_load, images, int(i), "YX" if slices[i] >= 0 else self.axes.lstrip("T"), name)
            for i, name in zip(order, self.names, strict=True)
        ]
        self.parts = dict(parts or {})
        if lineage is not None:
            self.parts["lineage"] = lineage if isinstance(lineage, Lineage) else Lineage(lineage)
        self.labels_are_tracks = labels_are_tracks or "lineage" in self.parts
        self.source = source or Source(
            kind="cells", first_frame=0 if frame is None else None, stack=frame is None
        )

    def __repr__(self) -> str:
        return f"<Masks: {len(self)} images, {self.axes}>"

    @property
    def dimensions(self) -> int:
        return len(self.axes.lstrip("T"))

    @cached_property
    def frames(self) -> NDArray[np.int64]:
        if not len(self) and isinstance(outlines := self.parts.get("outlines"), Masks):
            return outlines.frames
        return read_only(np.unique(self.frame) if len(self.frame) > 1 else self.frame)

    @property
    def lineage(self) -> Lineage | None:
        part = self.parts.get("lineage")
        return part if isinstance(part, Lineage) else None

    def during(self, first: int, last: int) -> Self:
        span = slice(*self.frame.searchsorted((first, last + 1)))
        return self.replace(
            loaders=self.loaders[span],
            frame=self.frame[span],
            planes=self.planes[span],
            names=self.names[span],
            parts=self._each_part(lambda part: part.during(first, last)),
        )

    def renumbered(self, shift: int) -> Self:
        return self.replace(
            frame=self.frame + shift, parts=self._each_part(lambda part: part.renumbered(shift))
        )

    def loaded(self) -> Self:
        start = time.perf_counter()
        images = [self[0]] if len(self) else []
        if len(self) > 1:
            is_slow, rest = time.perf_counter() - start > _WORTH_A_THREAD, range(1, len(self))
            is_one_file = self.source.format and not self.source.frame_names
            load = self._into_one_block(images[0]) if is_one_file else self.__getitem__
            images += work.parallel(load, rest) if is_slow else map(load, rest)
        return self.replace(
            loaders=[partial(np.asarray, image) for image in images],
            parts=self._each_part(lambda part: part.loaded()),
        )

    def sealed(self) -> Self:
        twin = super().sealed()
        twin.loaders = [partial(_read_only, load) for load in self.loaders]
        return twin

    def _into_one_block(self, first: NDArray[Any]) -> Callable[[int], NDArray[Any]]:
        """The system hands out one large block several times as fast as many of an image's size."""
        block = np.empty((len(self) - 1, *first.shape), first.dtype)

        def load(position: int) -> NDArray[Any]:
            image = self[position]
            if (image.shape, image.dtype) != (first.shape, first.dtype):
                return image
            block[position - 1] = image
            return np.asarray(block[position - 1])

        return load


def check_pixels(shape: Sequence[int], name: str) -> None:
    """Refuse an oversized image from its shape alone, before it is decoded."""
    if math.prod(map(int, shape)) > MOST_PIXELS:
        size = " x ".join(map(str, shape))
        raise InputError("TOO_LARGE", f"{name} has {size} pixels; the limit for one frame is 2^30")


def check_images(count: int, name: str) -> None:
    if count > MOST_IMAGES:
        raise InputError("TOO_LARGE", f"{name} has {count:,} images; the limit is {MOST_IMAGES:,}")


def _evident_axes(labels: Any) -> str:
    shape = np.shape(labels) if hasattr(labels, "ndim") else real_numbers(labels, "labels").shape
    if not 2 <= (rank := len(shape)) <= 4:
        raise InputError("INVALID_AXES", f"labels need two to four axes, not {rank}")
    refuse_channels(shape)
    if rank == 3:
        raise InputError(
            "AMBIGUOUS_AXES", "labels with three axes could be a volume or a movie; set axes to ZYX or TYX"
        )
    return "YX" if rank == 2 else "TZYX"


def refuse_channels(shape: tuple[int, ...]) -> None:
    """For labels whose axes were not given. An image that is as short in y is merely tiny."""
    if ends_in_channels(shape) and not ends_in_channels((1, *shape[:-1])):
        raise InputError(
            "AMBIGUOUS_AXES",
            f"the last axis of labels with the shape {shape} seems to hold channels; "
            "pick one, as in labels[..., 0], or set axes if it is x",
        )


def _read_only(load: Loader) -> NDArray[Any]:
    return read_only(load())


def _load(images: Any, position: int, axes: str, name: str) -> NDArray[Any]:
    image = images[position]
    labels = real_numbers(image() if callable(image) else image, name)
    if labels.ndim != len(axes):
        colour = "; a colour image holds no labels" if labels.shape[-1:] in ((3,), (4,)) else ""
        raise InputError("INVALID_AXES", f"{name} has shape {labels.shape}, which is not {axes}{colour}")
    check_pixels(labels.shape, name)
    return _as_unsigned(labels, name)


def _as_unsigned(labels: NDArray[Any], name: str) -> NDArray[Any]:
    kind, width = labels.dtype.kind, labels.dtype.itemsize
    unsigned = f"u{4 if kind == 'f' else min(width, 4)}"
    if kind in "bu" and width <= 4:
        return np.ascontiguousarray(labels, unsigned)
    if kind == "f" and (fractional := labels != np.rint(labels)).any():
        raise InputError("INVALID_LABEL", f"{name} has the fractional label {labels[fractional][0]}")
    if labels.dtype.isnative and width <= 8:
        # As bits, a negative number is larger than any other, so one pass clears nearly every image.
        bits = labels.view(f"u{width}")
        if bits.max(initial=0) < _bits_of_large_label(labels.dtype):
            signed = labels.astype(unsigned.replace("u", "i"), order="C", copy=False)
            return signed.view(unsigned)
    if labels.min(initial=0) < 0:
        raise InputError("INVALID_LABEL", f"{name} has the negative label {labels.min()}")
    if labels.max(initial=0).item() > LARGEST_LABEL:
        raise InputError("INVALID_LABEL", f"{name} has the label {labels.max()}; the limit is 2^32 - 1")
    return np.ascontiguousarray(labels, unsigned)


@cache
def _bits_of_large_label(dtype: np.dtype[Any]) -> int:
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return int(np.array(min(int(limits.max), 2**31 - 1), dtype).view(f"u{dtype.itemsize}"))
