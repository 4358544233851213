"""Where the emitters of `helix` and `movie` are, and when they shine."""

import math

import numpy as np

from scopescore.data import Images, Points
from scopescore.data.arrays import Floats
from scopescore.errors import InputError
from scopescore.plugin import log
from scopescore_plugins.kernels.distinct import distinct_positions
from scopescore_plugins.simulation.blinking import Chain
from scopescore_plugins.simulation.camera import Camera
from scopescore_plugins.simulation.chance import Purpose, generator
from scopescore_plugins.simulation.parameters import HelixParameters, MovieParameters, MovieSettings
from scopescore_plugins.simulation.recording import Schedule, check_size, record

Outputs = dict[str, Points | Images]


def helix(parameters: HelixParameters, seed: int) -> Outputs:
    """The spiral lies in the focal plane, around the middle of the frame."""
    camera = Camera(parameters)
    positions = np.zeros((parameters.count, camera.dimensions))
    positions[:, :2] = _spiral(parameters.count, parameters.step) + camera.field / 2
    return _blink(camera, parameters, Points(positions), seed)


def movie(parameters: MovieParameters, seed: int, emitters: Points | None = None) -> Outputs:
    camera = Camera(parameters)
    if emitters is None:
        if parameters.density is None:
            raise InputError(
                "MISSING_PARAMETER",
                "set movie.emitters (a table of positions in nm) or movie.density (per um^2)",
            )
        return _blink(camera, parameters, _scatter(camera, parameters.density, seed), seed)
    if parameters.density is not None:
        raise InputError(
            "INVALID_PARAMETER", "set either movie.emitters or movie.density (per um^2), not both"
        )
    if emitters.unit == "px":
        raise InputError(
            "PIXEL_SIZE_MISSING", "movie.emitters is in pixels; set emitters.pixel_size (nm per pixel)"
        )
    if not len(emitters):
        raise InputError("INVALID_PARAMETER", "movie.emitters has no points")
    return (_blink if emitters.frame is None else _replay)(camera, parameters, emitters, seed)


def _spiral(count: int, step: float) -> Floats:
    radii = (1000 * np.arange(count) / count) ** 0.97 + 40
    cosines = (radii[:-1] ** 2 + radii[1:] ** 2 - step**2) / (2 * radii[:-1] * radii[1:])
    if (np.abs(cosines) > 1).any():
        raise InputError(
            "INVALID_PARAMETER",
            f"with {count} emitters, helix.step must lie between {radii[1] - radii[0]:.4g} and "
            f"{radii[1] + radii[0]:.4g} nm",
        )
    angles = math.pi / 2 + np.concatenate([[0], np.cumsum(np.arccos(cosines))])
    return np.asarray(radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _scatter(camera: Camera, density: float, seed: int) -> Points:
    """Evenly at random over the frame and, for an astigmatic spot, over the range of z."""
    count = round(density * camera.field.prod() / 1e6)
    if not count:
        raise InputError(
            "INVALID_PARAMETER", f"a density of {density:g} per um^2 puts no emitter in the frame"
        )
    check_size(count, "emitters", "lower density (per um^2) or pixels")
    low, high = (0, 0, -camera.optics.z_range), (*camera.field, camera.optics.z_range)
    return Points(generator(seed, Purpose.POSITIONS).uniform(low, high, (count, 3))[:, : camera.dimensions])


def _blink(camera: Camera, settings: MovieSettings, points: Points, seed: int) -> Outputs:
    chain = Chain(settings.r00, settings.off)
    if settings.frames and settings.activations != MovieSettings.model_fields["activations"].default:
        raise InputError(
            "INVALID_PARAMETER", "frames and activations both set the movie's length; set only one"
        )
    length = settings.frames or chain.frames_for(settings.activations)
    if not length:
        raise InputError(
            "INVALID_PARAMETER", f"{settings.activations:g} activations take less than one frame"
        )
    check_size(len(points), "emitters", "give fewer")
    check_size(length, "frames", "lower frames, activations or r00")
    check_size(
        len(points) * length * chain.p_active, "activations", "use fewer emitters, frames or activations"
    )
    emitters = camera.spots(points, "emitters")
    log.info(
        "blinking_planned",
        frames=length,
        stationary=chain.stationary,
        p_active=chain.p_active,
        mean_active=len(points) * chain.p_active,
    )
    frame, emitter = chain.draw(len(points), length, generator(seed, Purpose.BLINKING))
    schedule = Schedule(length, frame, emitter, emitters.photons[emitter])
    return record(camera, settings, emitters.positions, schedule, seed)


def _replay(camera: Camera, settings: MovieSettings, points: Points, seed: int) -> Outputs:
    """Each row is an activation, and each distinct position an emitter."""
    for name in ("r00", "off", "activations"):
        if getattr(settings, name) != MovieSettings.model_fields[name].default:
            raise InputError(
                "INVALID_PARAMETER",
                f"movie.emitters has frames, which say when each emitter shines, so {name} has no effect; "
                "leave out the one or the other",
            )
    first = points.source.first_frame
    shift = 1 - min(int(points.frames[0]), 1 if first is None else first)
    needed = int(points.frames[-1]) + shift
    if (length := settings.frames or needed) < needed:
        raise InputError(
            "INVALID_PARAMETER", f"movie.frames is {length}, but the emitters fill {needed} frames"
        )
    check_size(length, "frames", "number the emitters' frames from 1")
    check_size(len(points), "activations", "give fewer rows")
    log.info("activations_given", message="movie.emitters has frames, so each row is one activation")
    if shift:
        log.warning(
            "frames_renumbered", shift=shift, message=f"frames count from 1, so all are moved by {shift:+}"
        )
    spots = camera.spots(points, "emitters")
    spots = spots.take(np.argsort(spots.frames, kind="stable"))
    rows, emitter = distinct_positions(spots.positions)
    schedule = Schedule(length, spots.frames + shift, emitter, spots.photons)
    return record(camera, settings, spots.positions[rows], schedule, seed)
