"""What `rmsmd` and `detection` take and report."""

from collections.abc import Mapping
from math import inf
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from scopescore.plugin import LENGTH, Inputs, Live, Metric, Parameters, Pooling, Value

_AREA = LENGTH + "^2"
_COUNTS = {
    "truth_points": Value("M, the true points that were scored"),
    "result_points": Value("N, the estimates that were scored"),
}


class RmsmdParameters(Parameters):
    mode: Literal["movie", "frame", "time"] = Field(
        default="movie",
        description="movie pools all frames, frame scores each alone, time makes the frame one more axis",
    )
    time_scale: float | None = Field(
        default=None, ge=0, le=1e30, description="for mode time, the length that one frame counts as"
    )
    align: Literal["none", "rigid"] = Field(
        default="none", description="rigid first shifts and rotates the result onto the truth"
    )
    partners: bool = Field(
        default=False, description="also list each point's nearest partner, and the kernel pairs"
    )

    @model_validator(mode="after")
    def _time_has_a_scale(self) -> Self:
        if self.mode == "time" and self.time_scale is None:
            raise ValueError("mode time needs time_scale, the length that one frame counts as")
        if self.mode != "time" and self.time_scale is not None:
            raise ValueError(f"time_scale has no effect in mode {self.mode}; set mode to time")
        return self


class DetectionParameters(Parameters):
    radius: float | None = Field(
        default=None,
        ge=0,
        le=1e100,
        description="how far an estimate may lie from a true point, in the input's unit",
    )
    na: float | None = Field(
        default=None, ge=0.01, le=2, description="numerical aperture; with wavelength, the radius is the FWHM"
    )
    wavelength: float | None = Field(default=None, ge=10, le=1e5, description="of the emitted light, in nm")
    fn_rule: Literal["nearest", "region"] = Field(
        default="nearest",
        description="a true point is found when it is the nearest of a true positive (nearest), "
        "or when any estimate is within the radius (region)",
    )

    @model_validator(mode="after")
    def _one_radius(self) -> Self:
        if self.radius is None and (self.na is None or self.wavelength is None):
            raise ValueError("set detection.radius, or detection.na and detection.wavelength")
        if self.radius is not None and (self.na or self.wavelength):
            raise ValueError("set either radius, or na and wavelength, not both")
        return self


def _rmsmd_pooling(parameters: RmsmdParameters) -> Pooling:
    sums = ("truth_points", "result_points", "frames_left_out", "points_left_out")
    inseparable = "one alignment is fitted to all frames" if parameters.align != "none" else ""
    if parameters.mode != "frame":
        inseparable = (
            f"in mode {parameters.mode} a partner may come from any frame, so frames cannot be resampled"
        )
    return Pooling(
        sums=("kernel_pairs", *sums),
        means={"kernel_msmd": ("kernel_pairs",)},
        root_means=dict.fromkeys(("rmsmd", "rmsmd_before"), tuple(_COUNTS)),
        derived=_squared,
        bounds={"msmd": (0, inf)},
        totals_only=(*sums, "kernel_msmd"),
        truth=("truth_points",),
        inseparable=inseparable,
    )


def _squared(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"msmd": values["rmsmd"] ** 2}


RMSMD = Metric(
    name="rmsmd",
    summary="Root mean square minimum distance between true points and estimates, taken both ways",
    scorer="scopescore_plugins.localization.distances:open_rmsmd",
    parameters=RmsmdParameters,
    inputs=Inputs(default_for=("localizations", "unknown"), suits=("cells",)),
    live=Live(pools=lambda parameters: parameters.mode == "movie"),
    pooling=_rmsmd_pooling,
    values={
        "rmsmd": Value(
            "root mean square distance of each point to its nearest on the other side", LENGTH, "lower"
        ),
        "msmd": Value(
            "mean squared distance of all points to their nearest on the other side", _AREA, "lower"
        ),
        "kernel_msmd": Value("mean squared distance within the kernel pairs", _AREA, "lower"),
        "kernel_pairs": Value("pairs of a true point and an estimate that are each other's nearest"),
        "rmsmd_before": Value("when aligned, rmsmd before the alignment", LENGTH, "lower"),
        **_COUNTS,
        "frames_left_out": Value("frames with an empty side, which mode frame cannot score"),
        "points_left_out": Value("in mode frame, the points of either side in those frames"),
    },
    tables={
        "frames": "in mode frame, each frame's point counts, rmsmd and kernel pairs",
        "alignment": "when aligned, the motion x -> R x + t: a row of R and an entry of t for each axis",
        "truth_partners": "with partners, each true point's row, nearest estimate and distance",
        "result_partners": "with partners, each estimate's row, nearest true point and distance",
        "kernel_pairs": "with partners, the rows and the distance of each kernel pair",
    },
)

DETECTION = Metric(
    name="detection",
    summary="Accuracy, precision, recall and Jaccard index within a radius, matched many to one",
    scorer="scopescore_plugins.localization.radius:Detection",
    parameters=DetectionParameters,
    inputs=Inputs(suits=("localizations",)),
    live=Live(pools=lambda parameters: True),
    pooling=Pooling(
        sums=("tp", "fp", "fn", *_COUNTS),
        means={"precision": ("tp", "fp"), "recall": ("tp", "fn"), "jac": ("tp", "fp", "fn")},
        root_means={"accuracy": ("tp",)},
        inseparable="a partner may come from any frame, so frames cannot be resampled",
    ),
    values={
        "tp": Value("estimates within the radius of a true point"),
        "fp": Value("all other estimates", better="lower"),
        "fn": Value("true points that were not found, by fn_rule", better="lower"),
        "accuracy": Value("root mean square distance of true positives to the truth", LENGTH, "lower"),
        "precision": Value(
            "share of the estimates that lie within the radius of a true point", better="higher"
        ),
        "recall": Value("true positives among those and the missed points: tp / (tp + fn)", better="higher"),
        "jac": Value(
            "the Jaccard index, true positives among all outcomes: tp / (tp + fp + fn)", better="higher"
        ),
        "radius": Value("the radius that was used", LENGTH),
        **_COUNTS,
    },
)
