"""The camera: from emitters and their photons to pixels. Images and bounds both start here."""

import math
from dataclasses import dataclass

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import log
from scopescore_plugins.field import warn_of_unit
from scopescore_plugins.kernels.distinct import distinct_positions
from scopescore_plugins.kernels.patches import add_patches
from scopescore_plugins.simulation.optics import Optics
from scopescore_plugins.simulation.spots import shape_of

_ROUNDING = 37.0
"""A spot is cut off where its Jacobian has fallen by exp(-37), which is less than a double resolves."""
_BRIGHT = 1e5
"""The photons for which that holds. Each further factor of 100 makes the loss only 10 times as large."""


@dataclass(frozen=True)
class Spots:
    """Activations: each is one emitter, lit for one frame."""

    positions: Floats
    """In nm from the frame's corner: x, y and, for an astigmatic spot, z."""
    photons: Floats
    frames: Integers

    def __len__(self) -> int:
        return len(self.photons)

    def take(self, rows: Integers | slice) -> "Spots":
        return Spots(self.positions[rows], self.photons[rows], self.frames[rows])


class Camera:
    """The optics, with all light in photons per frame."""

    def __init__(self, optics: Optics) -> None:
        self.optics, self.shape = optics, shape_of(optics)
        self.dimensions = 3 if optics.psf == "astigmatic" else 2
        self.pixel_count = math.prod(optics.pixels)
        self.field = np.multiply(optics.pixels, optics.pixel_size, dtype=np.float64)
        exposure, area = optics.exposure or 0, math.prod(optics.pixel_size)
        self.photons = optics.photons or (optics.intensity or 0) * exposure

        def per_pixel(stated: float | None, rate: float | None, ratio: float | None = None) -> float:
            if ratio:
                return 1e-6 * self.photons * area / ratio
            return (rate or 0) * exposure * area if stated is None else stated

        self.background = per_pixel(optics.background_photons, optics.background, optics.spnr)
        variance = None if optics.read_noise is None else optics.read_noise**2
        self.noise_variance = per_pixel(variance, optics.noise_variance, optics.sgnr)
        self.offset = per_pixel(optics.offset, optics.noise_mean)
        self.dark_variance = float(self.background + self.noise_variance)

    def spots(self, points: Points, name: str = "result") -> Spots:
        """The input `name` as this camera sees it. Points without frames are one frame, numbered 1."""
        frames = np.ones(len(points), np.int64) if points.frame is None else points.frame
        spots = Spots(self._positions(points), self._photons(points), frames)
        width = self.shape.widths(spots.positions)[:, :2].min(initial=np.inf)
        if width < min(self.optics.pixel_size) / 20:
            log.warning(
                "spot_within_a_pixel",
                message=f"a spot {width:g} nm wide tells almost nothing of its place in a pixel of "
                f"{min(self.optics.pixel_size):g} nm; give both in nm, as they are in the sample",
            )
        lateral, field = spots.positions[:, :2], self.field
        if outside := np.count_nonzero(((lateral < 0) | (lateral > field)).any(axis=1)):
            log.warning(
                "emitters_outside_frame",
                count=outside,
                message=f"{outside} of {len(points)} points lie outside the camera's frame, from (0, 0) to "
                f"({field[0]:g}, {field[1]:g}) nm, and lose most of their light; check pixels and pixel_size",
            )
        elif (
            not points.unit
            and len(points)
            and lateral.max() <= min(max(self.optics.pixels), field.min() / 50)
        ):
            warn_of_unit("all lie in the frame's very corner", [name])
        return spots

    def windows(self, positions: Floats) -> Integers:
        """The pixels that each spot reaches: (left, right, top, bottom), never empty."""
        pixels, pixel_size = np.array(self.optics.pixels), np.array(self.optics.pixel_size)
        # Where a spot outshines the dark variance its Jacobian falls only with the root of its light.
        contrast = math.log1p(_BRIGHT / max(self.dark_variance, 1e-100))
        squared_reach = 2 * _ROUNDING + min(contrast, 2 * _ROUNDING)
        widths, windows = self.shape.widths(positions), np.empty((len(positions), 4), np.int64)
        for axis, (count, size) in enumerate(zip(pixels, pixel_size, strict=True)):
            centre = positions[:, axis]
            # The fall counts from the nearest edge between pixels, where the spot tells most.
            nearest = _within(np.rint(centre / size), 0, count) * size - centre
            reach = np.sqrt(squared_reach * widths[:, axis] ** 2 + nearest**2)
            windows[:, 2 * axis] = _within(np.floor((centre - reach) / size), 0, count - 1)
            windows[:, 2 * axis + 1] = _within(np.floor((centre + reach) / size) + 1, 1, count)
        return windows

    def patches(self, positions: Floats, windows: Integers, layers: int) -> tuple[Integers, Floats]:
        """Where each spot starts in a flat array of its shares and, in further layers, their derivatives."""
        rows, places = distinct_positions(positions)
        windows = windows.take(rows, axis=0)
        starts = np.concatenate([[0], np.cumsum(areas(windows) * layers)])
        values = np.empty(starts[-1])
        self.shape.fill(positions.take(rows, axis=0), windows, starts[:-1], layers, values)
        return starts[places], values

    def light(self, spots: Spots, frames: range) -> Floats:
        """For each of `frames`, the photons that each pixel expects from its spots and the background."""
        width, height = self.optics.pixels
        images = np.full((len(frames), height, width), float(self.background))
        windows = self.windows(spots.positions)
        at_once = max(1, 2**20 // int(areas(windows).max(initial=1)))
        for first in range(0, len(spots), at_once):
            rows = slice(first, first + at_once)
            starts, shares = self.patches(spots.positions[rows], windows[rows], 1)
            add_patches(
                images, spots.frames[rows] - frames[0], windows[rows], starts, shares, spots.photons[rows]
            )
        return images

    def _positions(self, points: Points) -> Floats:
        names = points.axis_names
        if sorted(names) not in (["x", "y"], ["x", "y", "z"]):
            raise InputError(
                "DIMENSION_MISMATCH", f"a camera needs x, y and perhaps z, not {', '.join(names)}"
            )
        positions = np.zeros((len(points), 3))
        positions[:, ["xyz".index(name) for name in names]] = points.coordinates
        if self.dimensions == 2 and positions[:, 2].any():
            raise InputError(
                "DIMENSION_MISMATCH",
                f"the points have z, of which a {self.optics.psf} spot tells nothing; set psf to astigmatic, "
                'or leave z out with the reader setting columns={"z": null}',
            )
        if self.dimensions == 3 and "z" not in names and "z" in points.attributes:
            # A truth that is scored against a 2-D result keeps its depths there.
            positions[:, 2] = points.attributes["z"]
        elif self.dimensions == 3 and "z" not in names and len(points):
            log.warning("z_assumed", message="the points have no z other than 0, so all count as in focus")
        if points.source.origin == "centre" and "shift" not in points.source.settings:
            positions[:, :2] += np.divide(self.optics.pixel_size, 2)
        return np.ascontiguousarray(positions[:, : self.dimensions])

    def _photons(self, points: Points) -> Floats:
        if not self.optics.own_photons or "photons" not in points.attributes:
            if not self.photons:
                raise InputError(
                    "MISSING_PARAMETER",
                    "set photons (per emitter and frame) or intensity (photons per s), "
                    "or give a photons column",
                )
            return np.full(len(points), float(self.photons))
        photons = points.attributes["photons"].astype(np.float64)
        if (bad := ~((photons > 0) & (photons <= 1e15))).any():
            raise InputError(
                "INVALID_ARRAY",
                f"photons (per emitter and frame) must be above 0 and at most 1e15, but row {bad.argmax()} "
                f"(from 0) has {photons[bad][0]:g}",
            )
        is_set = self.photons and {"photons", "intensity"} & self.optics.model_fields_set
        if is_set and not np.allclose(photons, self.photons):
            log.warning(
                "own_photons_used",
                message=f"the input's photons column replaces the {self.photons:g} photons per frame that "
                "were set; set own_photons to false to ignore the column",
            )
        return photons


def areas(windows: Integers) -> Integers:
    return (windows[:, 1] - windows[:, 0]) * (windows[:, 3] - windows[:, 2])


def _within(values: Floats, least: int, most: int) -> Floats:
    """`numpy.clip`, whose overhead counts when frames are small."""
    return np.minimum(np.maximum(values, least), most)
