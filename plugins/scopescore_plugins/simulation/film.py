"""The camera's images of a simulated movie."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Images
from scopescore.errors import InputError
from scopescore.plugin import log
from scopescore_plugins.simulation.camera import Camera, Spots
from scopescore_plugins.simulation.chance import Purpose, generator
from scopescore_plugins.simulation.parameters import MovieSettings

_PIXELS_PER_REEL = 2**15


class Film(Images):
    """Drawn only when asked for, a reel at a time: one large frame, or several small ones.

    Each reel has random numbers of its own.
    """

    def __init__(self, camera: Camera, settings: MovieSettings, spots: Spots, length: int, seed: int) -> None:
        _check_brightness(camera, settings, spots)
        self._camera, self._settings, self._spots, self._seed = camera, settings, spots, seed
        self._frames, self._per_reel = range(1, length + 1), max(_PIXELS_PER_REEL // camera.pixel_count, 1)
        self._latest = -1, np.empty(0)

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, position: int) -> NDArray[Any]:
        reel, place = divmod(self._frames[position] - 1, self._per_reel)
        if self._per_reel == 1:
            return np.asarray(self._expose(reel)[0])
        if (latest := self._latest)[0] != reel:
            latest = self._latest = reel, self._expose(reel)
        return np.array(latest[1][place])

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for reel in work.ahead(self._expose, range(math.ceil(len(self) / self._per_reel))):
            yield from reel

    def _expose(self, reel: int) -> NDArray[Any]:
        camera, settings = self._camera, self._settings
        frames = self._frames[reel * self._per_reel :][: self._per_reel]
        spots = self._spots.take(slice(*self._spots.frames.searchsorted((frames.start, frames.stop))))
        images = camera.light(spots, frames)
        if settings.noise:
            random = generator(self._seed, Purpose.PIXELS, frames.start)
            counts = random.poisson(images)
            if camera.noise_variance:
                random.standard_normal(out=images)
            images *= math.sqrt(camera.noise_variance)
            images += counts
        images += camera.offset
        if settings.pixel_type == "uint16":
            images = np.clip(np.rint(images), 0, 65535)
        return images.astype(settings.pixel_type, copy=False)


def _check_brightness(camera: Camera, settings: MovieSettings, spots: Spots) -> None:
    if camera.background + np.bincount(spots.frames, spots.photons).max(initial=0) > 1e18:
        raise InputError("TOO_LARGE", "a frame holds at most 1e18 photons; lower intensity or background")
    dark, spread = camera.offset + camera.background, 5 * math.sqrt(camera.dark_variance)
    if settings.pixel_type == "uint16" and settings.noise and camera.noise_variance and dark < spread:
        log.warning(
            "pixels_clipped",
            message="uint16 clips the noise below 0; "
            f"set offset to {math.ceil(spread - camera.background)} or more",
        )
    if settings.pixel_type == "uint16" and dark + spread + spots.photons.max(initial=0) > 65535:
        log.warning("pixels_clipped", message="uint16 may clip the brightest pixels at 65535; use float32")
