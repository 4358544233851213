"""The scorer of `frc`."""

import math

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.plugin import Block, Report, Undefined, log
from scopescore_plugins.growing import Column
from scopescore_plugins.localization.axes import in_xyz
from scopescore_plugins.localization.resolution.declarations import FrcParameters
from scopescore_plugins.localization.resolution.fiducials import doubt_fiducials
from scopescore_plugins.localization.resolution.rings import THRESHOLD, Curve, Halves

_LEAST_PIXELS_PER_RESOLUTION = 4
_FIRST_TRUSTED_RING = 20
_TRIAL_IMAGE = 512
_COARSEST_TRIAL, _FINEST_TRIAL = 50.0, 0.02


class Frc:
    """The images' origin and size follow all points, so each report renders them anew."""

    def __init__(self, parameters: FrcParameters) -> None:
        self._parameters = parameters
        self._points, self._labels = Column(np.float64), Column(np.int64)
        self._unnumbered = self._has_truth = False

    def add(self, block: Block[Points]) -> None:
        truth, result = block.truth, block.result
        block.shared(doubt_fiducials)
        if self._parameters.split == "tables":
            self._points.extend(in_xyz(truth, result)[:, :2].ravel())
            self._labels.extend(np.repeat([0, 1], [len(truth), len(result)]))
        elif result.frame is not None:
            self._labels.extend(result.frame)
        else:
            self._unnumbered |= bool(len(result))
        self._points.extend(in_xyz(result, truth)[:, :2].ravel())
        if len(truth) and not self._has_truth and self._parameters.split != "tables":
            message = "frc splits the result in two; to correlate the two tables, set frc.split=tables"
            log.info("truth_unused", message=message)
        self._has_truth |= bool(len(truth))

    def report(self) -> Report:
        points = self._points.values.reshape(-1, 2)
        if self._unnumbered and self._parameters.split == "blocks":
            why = "points without frame numbers have no blocks; add a frame column, or set frc.split=random"
            return Report({"resolution": Undefined(why)})
        second = self._in_second_half(len(points))
        later = int(np.count_nonzero(second))
        counts = {"points_a": len(points) - later, "points_b": later}
        if not all(counts.values()):
            return Report({"resolution": Undefined(self._why_empty(len(points))), **counts})
        halves = Halves(points, second)
        if halves.are_tapered_away():
            log.warning(
                "frc_outliers",
                message=f"a few far points widen the image to {halves.extent:.3g}, so that the others lie in "
                "its faded edge and count unequally; filter those few out",
            )
        curve = halves.curve(self._parameters.pixel or _suitable_pixel(halves))
        if curve.period < curve.size:
            message = f"the images of {curve.size:,} pixels a side are folded to {curve.period:,}"
            log.info("frc_folded", size=curve.size, folded=curve.period, message=message)
        ring = np.arange(len(curve.raw))
        table = {
            "ring": ring,
            "frequency": ring / curve.length(1),
            "frc": curve.raw,
            "smoothed": curve.smoothed,
        }
        values = {"resolution": _resolution(curve), "pixel": curve.pixel, "image_size": curve.size, **counts}
        return Report(values, {"curve": table})

    def _in_second_half(self, count: int) -> NDArray[np.bool_]:
        given, labels = self._parameters, self._labels.values
        if given.split == "random":
            return np.random.default_rng(given.seed).random(count) < 0.5
        if given.split == "blocks" and count:
            labels = (labels - labels.min()) // given.block
        return np.asarray(labels & 1, bool)

    def _why_empty(self, count: int) -> str:
        if not count:
            return "there are no points"
        return (
            "one half has no points: "
            + {
                "blocks": f"no odd block of {self._parameters.block} frames has any; lower frc.block",
                "random": "there are too few",
                "tables": "give one table as the truth and the other as the result",
            }[self._parameters.split]
        )


def _suitable_pixel(halves: Halves) -> float:
    """About an eighth of the resolution that small trial images show. It blurs the answer by about 1%."""
    if not halves.extent:
        return 1.0
    pixel = min(halves.extent / (_TRIAL_IMAGE - 2), _COARSEST_TRIAL)
    while pixel > _FINEST_TRIAL:
        trial = halves.curve(pixel, _TRIAL_IMAGE)
        if (ring := trial.crossing()) == 0:
            break
        if ring and trial.length(ring) >= _LEAST_PIXELS_PER_RESOLUTION * pixel:
            pixel = min(trial.length(ring) / 8, halves.extent / 256)
            break
        pixel /= 3
    # Round sizes change seldom, so a live session's answers can be compared with each other.
    exponent = math.floor(math.log10(max(pixel, 1e-6)))
    sizes = (float(f"{digits}e{exponent}") for digits in (1, 1.5, 2, 3, 4, 5, 7, 10))
    return min(sizes, key=lambda size: abs(size - pixel))


def _resolution(curve: Curve) -> float | Undefined:
    ring = curve.crossing()
    if ring is None:
        return Undefined(
            f"the curve never falls to 1/7: pixels of {curve.pixel:g} are too coarse (lower frc.pixel), "
            "or both halves hold the same positions"
        )
    if not ring:
        return Undefined("the curve is below 1/7 from the first ring on: the halves have nothing in common")
    resolution = curve.length(ring)
    if resolution < _LEAST_PIXELS_PER_RESOLUTION * curve.pixel:
        log.warning(
            "frc_pixel_coarse",
            message=f"the resolution of {resolution:.3g} is under four pixels, which blur it; "
            f"use --set frc.pixel={resolution / 8:.2g}",
        )
    if ring * curve.size / curve.period < _FIRST_TRUSTED_RING:
        log.warning(
            "frc_crosses_early",
            message=f"the resolution of {resolution:.3g} is over a twentieth of the field, which even "
            "unrelated halves can reach; there are too few points, or the field is too small",
        )
    if (curve.smoothed[math.floor(ring) + 1 :] > THRESHOLD).any():
        log.warning(
            "frc_rises_again",
            message=f"the curve falls to 1/7 at {resolution:.3g}, but climbs back above it, as it does on "
            "regular structures; look at the table curve before you quote this resolution",
        )
    return resolution
