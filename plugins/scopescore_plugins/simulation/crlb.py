"""The scorers of `crlb`."""

from itertools import combinations

import numpy as np
from scipy.special import gammaincinv

from scopescore.data import Points
from scopescore.data.arrays import Columns, Floats
from scopescore.plugin import Block, Report, Scorer, Undefined, log
from scopescore_plugins.growing import Table
from scopescore_plugins.kernels.distinct import distinct_positions
from scopescore_plugins.simulation.camera import Camera
from scopescore_plugins.simulation.collected import Collected
from scopescore_plugins.simulation.fisher import Piece, Plan
from scopescore_plugins.simulation.parameters import CrlbParameters
from scopescore_plugins.simulation.ugia import report_singular, singular_reason

_SINGULAR_MOVIE = "the movie's Fisher matrix is singular"


def open_crlb(parameters: CrlbParameters) -> Scorer:
    return ByFrame(parameters) if parameters.mode == "frame" else WholeMovie(parameters)


class ByFrame:
    def __init__(self, parameters: CrlbParameters) -> None:
        self._camera, self._probability = Camera(parameters), parameters.probability
        self._emitters, self._frames = Table(), Table()

    def add(self, block: Block[Points]) -> None:
        spots = self._camera.spots(block.result)
        plan = Plan(self._camera, spots)
        conditions, columns = _bounds(plan, self._probability)
        singular = np.isinf(conditions)
        report_singular(plan.scene_frames[singular], "no emitter there has a bound")
        self._emitters.extend(frame=spots.frames, **columns)
        self._frames.extend(
            frame=plan.scene_frames,
            emitters=plan.scene_sizes,
            condition=np.where(singular, np.nan, conditions),
            singular=singular,
        )

    def report(self) -> Report:
        emitters, frames = self._emitters.view(), self._frames.view()
        singular = frames["frame"][frames["singular"]]
        values = _values(frames["condition"], emitters, singular_reason(singular))
        return Report(values | {"singular_frames": len(singular)}, {"emitters": emitters, "frames": frames})


class WholeMovie:
    """The bound that UGIA-M reaches."""

    def __init__(self, parameters: CrlbParameters) -> None:
        self._camera, self._probability = Camera(parameters), parameters.probability

    def add(self, block: Block[Points]) -> None:
        self._blocks = block.accumulated(Collected)

    def report(self) -> Report:
        spots = self._camera.spots(self._blocks.whole()[1])
        _, emitters = distinct_positions(spots.positions)
        conditions, columns = _bounds(Plan(self._camera, spots, emitters), self._probability)
        if np.isinf(conditions).any():
            log.warning("singular_movie", message=f"{_SINGULAR_MOVIE}, so no emitter has a bound")
        table = {"frame": spots.frames} | {name: column[emitters] for name, column in columns.items()}
        return Report(_values(conditions, table, _SINGULAR_MOVIE), {"emitters": table})


def ellipse_radius(dimensions: int, probability: float) -> float:
    """The Mahalanobis distance within which a normal error lies with this probability."""
    return float(np.sqrt(2 * gammaincinv(dimensions / 2, probability)))


def _bounds(plan: Plan, probability: float) -> tuple[Floats, Columns]:
    """Each scene's condition number, and the table of the unknowns."""
    dimensions = plan.dimensions
    roots, extremes = np.empty((len(plan.order), dimensions, dimensions)), np.empty((len(plan.groups) - 1, 2))

    def examine(piece: Piece) -> None:
        piece.covariance_roots(roots)
        piece.extremes(extremes)

    plan.map(examine)
    conditions = plan.conditions(extremes)
    singular = plan.in_callers_order(np.isinf(conditions)[plan.scenes])
    roots = plan.in_callers_order(roots)
    roots[singular] = np.eye(dimensions)
    columns = _ellipses(roots, ellipse_radius(dimensions, probability))
    for column in columns.values():
        column[singular] = np.nan
    return conditions, {"singular": singular, **columns}


def _ellipses(roots: Floats, radius: float) -> Columns:
    """From upper triangles U, whose U^T U are the covariances."""
    axes = "xyz"[: roots.shape[1]]

    def covariance(first: int, second: int) -> Floats:
        return np.asarray(np.einsum("ni,ni->n", roots[:, :, first], roots[:, :, second]))

    sd = [np.sqrt(covariance(axis, axis)) for axis in range(len(axes))]
    if len(axes) == 2:
        # In this form the short axis of a needle keeps its precision.
        a, b, c = np.abs(roots[:, 0, 0]), roots[:, 0, 1], np.abs(roots[:, 1, 1])
        longest = (np.hypot(a + c, b) + np.hypot(a - c, b)) / 2
        lengths = [longest, a / longest * c]
    else:
        lengths = list(np.linalg.svd(roots, compute_uv=False).T)
    return {
        **{f"sd_{axis}": column for axis, column in zip(axes, sd, strict=True)},
        **{
            f"correlation_{axes[first]}{axes[second]}": covariance(first, second) / sd[first] / sd[second]
            for first, second in combinations(range(len(axes)), 2)
        },
        **{f"semi_axis_{rank}": radius * length for rank, length in enumerate(lengths, 1)},
        "angle": np.degrees(np.arctan2(2 * covariance(0, 1), sd[0] ** 2 - sd[1] ** 2) / 2),
    }


def _values(conditions: Floats, emitters: Columns, if_singular: str) -> dict[str, float | Undefined]:
    if not len(conditions):
        return dict.fromkeys(("condition", "median_sd"), Undefined("there are no points"))
    # A singular row's bound is infinite, and counts as such.
    sd = np.where(emitters["singular"], np.inf, np.hypot(emitters["sd_x"], emitters["sd_y"]) / np.sqrt(2))
    values = {"condition": float(conditions.max()), "median_sd": float(np.median(sd))}
    return {name: value if np.isfinite(value) else Undefined(if_singular) for name, value in values.items()}
