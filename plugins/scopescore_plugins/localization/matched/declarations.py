"""What `challenge` and `particles` take and report."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from scopescore.data import Input, Points
from scopescore.errors import InputError
from scopescore.plugin import LENGTH, Inputs, Live, Metric, Parameters, Pooling, Value
from scopescore_plugins.localization.frames import require_shared_frame
from scopescore_plugins.localization.matched.efficiency import efficiencies

Width = Annotated[float, Field(gt=0, le=1e100)]


class ChallengeParameters(Parameters):
    lateral: float = Field(default=250, ge=0, le=1e100, description="how far a pair may differ in x-y, in nm")
    axial: float = Field(default=500, ge=0, le=1e100, description="how far a pair may differ in z, in nm")
    matching: Literal["greedy", "optimal"] = Field(
        default="greedy",
        description="greedy takes the closest pairs first; optimal makes the most pairs, "
        "with the least sum of squared distances",
    )
    border: float | None = Field(
        default=None, ge=0, description="leave out points within this many nm of the field's edges"
    )
    field: Width | tuple[Width, Width] | None = Field(
        default=None, description="for border, the field's size in nm: one number, or [x, y]"
    )
    min_photons: float | None = Field(
        default=None, description="ignore true points with at most this many photons, and their partners"
    )
    photon_quantile: float | None = Field(
        default=None, ge=0, le=1, description="set min_photons to this quantile of the truth's photons"
    )
    depth_step: float = Field(default=100, ge=1e-3, description="the height of a row of by_depth, in nm")
    pairs: bool = Field(default=False, description="also list the pairs and the errors")

    @property
    def extent(self) -> tuple[float, float] | None:
        """`field` along x and y."""
        return self.field if isinstance(self.field, tuple | None) else (self.field, self.field)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.border is None) != (self.field is None):
            raise ValueError("set border and field together, both in nm")
        if self.border and self.extent and 2 * self.border >= min(self.extent):
            raise ValueError("the border leaves nothing of the field; both are in nm")
        if self.min_photons is not None and self.photon_quantile is not None:
            raise ValueError("set either min_photons or photon_quantile, not both")
        return self


class ParticlesParameters(Parameters):
    gate: float = Field(
        gt=0, le=1e100, description="points closer than this are a hit; in the input's unit, such as 5 pixels"
    )


def _not_frame_by_frame(truth: Input, result: Input) -> str | None:
    """Tables without frames mostly pool a whole movie, and pairing those one to one means little."""
    assert isinstance(truth, Points)
    assert isinstance(result, Points)
    if result.unit != "nm":
        return "takes the positions to be in nm"
    for side, points in (("truth", truth), ("result", result)):
        if points.frame is None:
            return f"takes the {side}, which has no frame numbers, to be one frame"
    try:
        if len(result):
            require_shared_frame(truth, result)
    except InputError as error:
        return error.message
    return None


def _lacks_tracks(*sides: Input) -> str | None:
    tracked = all(
        not len(side) or (isinstance(side, Points) and side.id is not None and side.frame is not None)
        for side in sides
    )
    return None if tracked else "track ids and frame numbers on both sides"


@lru_cache(maxsize=8)
def _challenge_pooling(lateral: float, axial: float) -> Pooling:
    shares = {"jaccard": ("tp", "fp", "fn"), "precision": ("tp", "fp"), "recall": ("tp", "fn")}
    shares["f1"] = ("tp", "tp", "fp", "fn")
    worst: dict[str, Any] = {"jaccard": 0, "rmse_lateral": lateral, "rmse_axial": axial}
    return Pooling(
        sums=("tp", "fp", "fn"),
        means=shares | dict.fromkeys(("bias_x", "bias_y", "bias_z"), ("tp",)),
        root_means=dict.fromkeys(("rmse_lateral", "rmse_axial", "rmse_volume"), ("tp",)),
        derived=efficiencies,
        bounds=dict.fromkeys(shares, (0.0, 1.0))
        | {name: (float(least), 100.0) for name, least in efficiencies(worst).items()},
        truth=("tp", "fn"),
    )


CHALLENGE = Metric(
    name="challenge",
    summary="The SMLM challenge's Jaccard index, RMSE, bias and efficiency, matched one to one in each frame",
    scorer="scopescore_plugins.localization.matched.challenge:Challenge",
    parameters=ChallengeParameters,
    pooling=lambda parameters: _challenge_pooling(parameters.lateral, parameters.axial),
    inputs=Inputs(
        dimensions=(2, 3), in_nm=True, default_for=("localizations",), unsuited=_not_frame_by_frame
    ),
    values={
        "tp": Value("pairs of a true point and an estimate", better="higher"),
        "fp": Value("estimates without a partner", better="lower"),
        "fn": Value("true points without a partner", better="lower"),
        "jaccard": Value("pairs among pairs and errors: tp / (tp + fp + fn)", better="higher"),
        "precision": Value("share of the estimates that have a partner", better="higher"),
        "recall": Value("share of the true points that have a partner", better="higher"),
        "f1": Value("the balance of precision and recall: 2 tp / (2 tp + fp + fn)", better="higher"),
        "rmse_lateral": Value("root mean square distance of the pairs in x-y", LENGTH, "lower"),
        "rmse_axial": Value("in 3-D, their root mean square distance in z", LENGTH, "lower"),
        "rmse_volume": Value("in 3-D, their root mean square distance in x, y and z", LENGTH, "lower"),
        "bias_x": Value("mean of estimate minus truth in x", LENGTH),
        "bias_y": Value("the same in y", LENGTH),
        "bias_z": Value("in 3-D, the same in z", LENGTH),
        "efficiency_lateral": Value(
            "finding and placing in one, up to 100: 100 - hypot(100 - 100 jaccard, rmse_lateral / 1 nm)",
            better="higher",
        ),
        "efficiency_axial": Value(
            "the same in z: 100 - hypot(100 - 100 jaccard, rmse_axial / 2 nm)", better="higher"
        ),
        "efficiency_3d": Value("the mean of the lateral and the axial efficiency", better="higher"),
        "min_photons": Value("the photon threshold, if one was used"),
    },
    tables={
        "frames": "each frame's counts, ratios, errors and efficiencies",
        "by_depth": "the same for each slice of z that holds a point",
        "by_photons": "recall and errors for each range of the truth's photons",
        "pairs": "with pairs, the frame, both rows (from 0) and the error of each true positive",
        "errors": "with pairs, the frame and row of each missed true point and each false estimate",
    },
)

PARTICLES = Metric(
    name="particles",
    summary="The particle tracking challenge's alpha, beta, Jaccard indices and RMSE",
    scorer="scopescore_plugins.localization.matched.particles:Particles",
    parameters=ParticlesParameters,
    pooling=Pooling(
        sums=("tp", "fp", "fn", "tp_tracks", "fp_tracks", "fn_tracks"),
        means={
            "alpha": ("tp", "fn"),
            "jsc": ("tp", "fp", "fn"),
            "jsc_theta": ("tp_tracks", "fp_tracks", "fn_tracks"),
        },
        root_means={"rmse": ("tp",)},
        inseparable="whole tracks are paired, so frames cannot be resampled",
    ),
    inputs=Inputs(dimensions=(1, 2, 3), suits=("localizations",), lacks=_lacks_tracks),
    live=Live(span=0, every=100),
    values={
        "alpha": Value("1 - the pairing's cost over the cost of finding nothing", better="higher"),
        "beta": Value("alpha with a penalty for spurious tracks", better="higher"),
        "rmse": Value("root mean square distance of the hits", LENGTH, "lower"),
        "tp": Value("hits: points of paired tracks that are closer than the gate", better="higher"),
        "fp": Value("all other points of the result's tracks", better="lower"),
        "fn": Value("all other points of the true tracks, whose gaps are filled", better="lower"),
        "jsc": Value("hits among hits and errors: tp / (tp + fp + fn)", better="higher"),
        "tp_tracks": Value("pairs of tracks", better="higher"),
        "fp_tracks": Value("result tracks without a partner", better="lower"),
        "fn_tracks": Value("true tracks without a partner", better="lower"),
        "jsc_theta": Value("the Jaccard index of the tracks", better="higher"),
    },
    tables={"pairs": "the two track ids, the hits and the cost of each pair of tracks"},
)
