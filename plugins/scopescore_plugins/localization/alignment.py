"""Taking a common shift and rotation out of the result, by iterated nearest points."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from scopescore import work
from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Scorer, Undefined, log
from scopescore_plugins.growing import Column, Table
from scopescore_plugins.kernels.nearest import Index
from scopescore_plugins.localization.declarations import RmsmdParameters
from scopescore_plugins.localization.frames import FramePairing, places
from scopescore_plugins.localization.sides import Sides, coordinates

MOST_STEPS = 500
MOST_DIMENSIONS = 100
_LEAST_GAIN = 1e-12
"""A step that lowers MSMD by a smaller share is rounding."""


class Motion(NamedTuple):
    """x -> rotation @ x + translation."""

    rotation: Floats
    translation: Floats

    def apply(self, points: Floats) -> Floats:
        """The moved points. Columns beyond the motion's own, such as time, stay as they are."""
        moved = points.copy()
        for axis, (weights, shift) in enumerate(zip(self.rotation, self.translation, strict=True)):
            moved[:, axis] = sum((weight * points[:, other] for other, weight in enumerate(weights)), shift)
        return moved


class Aligned:
    """Scores like `scorer` after the alignment, which needs all frames and so starts over for each report."""

    def __init__(self, parameters: RmsmdParameters, scorer: Callable[[RmsmdParameters], Scorer]) -> None:
        self._parameters, self._open = parameters, scorer
        self._before = scorer(parameters)
        self._truth, self._result = Table(), Table()
        self._frames = Column(np.int64)

    def add(self, block: Block[Points]) -> None:
        if block.truth.dimensions > MOST_DIMENSIONS:
            raise InputError(
                "TOO_LARGE",
                f"alignment takes at most {MOST_DIMENSIONS} dimensions, not {block.truth.dimensions}; "
                "give one row for each point",
            )
        self._before.add(block)
        self._axes = block.truth.axis_names
        truth, result = coordinates(block, self._parameters.time_scale)
        self._width = truth.shape[1]
        sides: list[dict[str, Any]] = [{"coordinates": side.flatten()} for side in (truth, result)]
        if self._parameters.mode == "frame":
            pairing = block.accumulated(FramePairing)
            for side, points in zip(sides, (block.truth, block.result), strict=True):
                side["group"] = len(self._frames) + places(pairing.frames, points)
            self._frames.extend(pairing.frames)
        else:
            self._sides = block.accumulated(Sides, self._parameters.time_scale)
        self._truth.extend(**sides[0])
        self._result.extend(**sides[1])

    def report(self) -> Report:
        before = self._before.report()
        values = {"rmsmd_before": before.values["rmsmd"]}
        if isinstance(before.values["rmsmd"], Undefined):
            return Report({**before.values, **values}, before.tables)
        sides = self._truth.view(), self._result.view()
        truth, result = (side["coordinates"].reshape(-1, self._width) for side in sides)
        groups = [side.get("group") for side in sides]
        rows = np.arange(len(truth)) if self._parameters.mode == "frame" else self._sides.truth_rows
        truth = truth.take(rows, axis=0)

        motion = fit(truth, result, len(self._axes), *groups)
        after = self._score((truth, motion.apply(result)), groups)
        tables = {name: dict(columns) for name, columns in after.tables.items()}
        if self._parameters.partners and self._parameters.mode == "movie":
            for name, column in (
                ("truth_partners", "row"),
                ("result_partners", "partner"),
                ("kernel_pairs", "truth"),
            ):
                tables[name][column] = rows[np.asarray(tables[name][column])]
        tables["alignment"] = {
            "axis": self._axes,
            **{
                f"rotation_{axis}": column for axis, column in zip(self._axes, motion.rotation.T, strict=True)
            },
            "translation": motion.translation,
        }
        return Report({**after.values, **values}, tables)

    def _score(self, sides: tuple[Floats, Floats], groups: list[Integers | None]) -> Report:
        """Time is a column by now, and repeats are gone, so only the mode `frame` still needs frames."""
        frames = self._frames.values
        scorer = self._open(self._parameters.model_copy(update={"time_scale": None}))
        truth, result = (
            Points(side, None if group is None else frames[group], empty_frames=frames)
            for side, group in zip(sides, groups, strict=True)
        )
        scorer.add(Block(truth, result))
        return scorer.report()


def fit(
    truth: Floats,
    result: Floats,
    axes: int,
    truth_groups: Integers | None = None,
    result_groups: Integers | None = None,
) -> Motion:
    """The motion of the first `axes` columns that takes `result` to the nearest minimum of RMSMD."""
    fixed = Index(truth, truth_groups)
    best = motion = Motion(np.eye(axes), np.zeros(axes))
    least = np.inf
    for step in range(MOST_STEPS):
        work.progress("aligning", step)
        moved = Index(motion.apply(result), result_groups)
        forth, back = moved.search(fixed), fixed.search(moved)
        true, found = np.flatnonzero(forth.place >= 0), np.flatnonzero(back.place >= 0)
        total = forth.squared.take(true).sum() + back.squared.take(found).sum()
        if total >= least * (1 - _LEAST_GAIN):
            return best
        best, least = motion, total
        rotation, translation = _least_squares(
            moved.axes[:axes].take(np.concatenate([forth.place.take(true), found]), axis=1),
            fixed.axes[:axes].take(np.concatenate([true, back.place.take(found)]), axis=1),
        )
        motion = Motion(rotation @ motion.rotation, rotation @ motion.translation + translation)
    log.warning(
        "alignment_unfinished",
        steps=MOST_STEPS,
        message=f"RMSMD was still falling after {MOST_STEPS} steps of alignment; "
        "take out the rough offset first, with result.shift",
    )
    return best


def _least_squares(source: Floats, target: Floats) -> Motion:
    """The proper motion that best takes each column of `source` to that of `target`. Both are overwritten."""
    source_centre, target_centre = source.mean(axis=1), target.mean(axis=1)
    source -= source_centre[:, None]
    target -= target_centre[:, None]
    # Not a matrix product, whose rounding would depend on the threads of the linear algebra library.
    covariance = np.einsum("in,jn->ij", target, source)
    left, strengths, right = np.linalg.svd(covariance)
    # Where the pairs leave a rotation open, as about a line of points, take the smallest.
    if (free := strengths <= 1e-12 * strengths[0]).any():
        inner, _, outer = np.linalg.svd(right[free] @ left[:, free])
        left[:, free], right[free] = left[:, free] @ outer.T, inner.T @ right[free]
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    return Motion(rotation, target_centre - rotation @ source_centre)
