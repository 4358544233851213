"""From emitters and their activations to a simulator's outputs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Images, Points, Source
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import log
from scopescore_plugins.simulation.camera import Camera, Spots
from scopescore_plugins.simulation.chance import Purpose, generator
from scopescore_plugins.simulation.film import Film
from scopescore_plugins.simulation.parameters import MovieSettings
from scopescore_plugins.simulation.ugia import Ugia, report_singular

LIMITS = {"emitters": 5e6, "frames": 2e6, "activations": 5e6, "pixels in all images": 5e10}


class Schedule(NamedTuple):
    """A movie's number of frames, and its activations in the order of their frames."""

    length: int
    frame: Integers
    emitter: Integers
    photons: Floats


def check_size(count: float, what: str, advice: str) -> None:
    if count > LIMITS[what]:
        raise InputError(
            "TOO_LARGE",
            f"a simulation has at most {LIMITS[what]:,.0f} {what}, and this one {count:,.0f}; {advice}",
        )


def record(
    camera: Camera, settings: MovieSettings, positions: Floats, schedule: Schedule, seed: int
) -> dict[str, Points | Images]:
    length, frame, emitter, photons = schedule
    spots = Spots(positions.take(emitter, axis=0), photons, frame)
    film = {}
    if settings.camera_frames:
        check_size(length * camera.pixel_count, "pixels in all images", "lower frames or pixels")
        film["frames"] = Film(camera, settings, spots, length, seed)
    source = Source(kind="localizations", first_frame=1, origin="corner", pixel_size=settings.pixel_size)
    empty = np.flatnonzero(np.bincount(frame, minlength=length + 1) == 0)[1:]

    def table(coordinates: Floats, frames: Integers | None = None, **columns: NDArray[Any]) -> Points:
        return Points(
            coordinates,
            frames,
            axes="xyz"[: camera.dimensions],
            unit="nm",
            attributes=columns,
            empty_frames=() if frames is None else empty,
            source=source,
        )

    ugia, activations = Ugia(camera, spots), np.bincount(emitter, minlength=len(positions))
    kept = np.flatnonzero(ugia.bounded)
    report_singular(ugia.singular_frames, f"ugia_f lacks the {len(spots) - len(kept)} activations there")
    estimates = spots.positions + ugia.frame_errors(generator(seed, Purpose.UGIA_F))
    outputs = {
        "emitters": table(positions, activations=activations, emitter=np.arange(len(positions))),
        "truth": table(spots.positions, frame, emitter=emitter, photons=photons),
        "ugia_f": table(estimates.take(kept, axis=0), frame[kept], emitter=emitter[kept]),
    }
    if settings.ugia_m:
        active, places = np.flatnonzero(activations), np.cumsum(activations > 0) - 1
        errors = ugia.movie_errors(places[emitter], generator(seed, Purpose.UGIA_M))
        if errors is None:
            log.warning("singular_movie", message="the movie's Fisher matrix is singular, so ugia_m is empty")
            active, errors = active[:0], positions[:0]
        outputs["ugia_m"] = table(positions[active] + errors, emitter=active)
    return {**outputs, **film}
