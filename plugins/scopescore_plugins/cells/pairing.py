"""Which frames are scored, which cells pair up, and which are ignored: the ground of both YIT scores."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scopescore import work
from scopescore.data import Masks
from scopescore.data.arrays import Flags, Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, log
from scopescore_plugins.cells.cells import SIDES, Cells, block_cells
from scopescore_plugins.cells.chance_check import ChanceCheck
from scopescore_plugins.cells.declarations import PairingParameters
from scopescore_plugins.field import doubt_size
from scopescore_plugins.kernels import matching
from scopescore_plugins.kernels.overlap import block_objects, block_overlap
from scopescore_plugins.kernels.pairs import Pairs, by_runs

_WORTH_A_THREAD = 2**16
"""Points on a side."""


@dataclass(frozen=True, eq=False)
class Paired:
    """One side of a block after matching."""

    cells: Cells
    partner: Integers
    """Each cell's row on the other side, or -1."""
    counted: Flags
    """Whether a cell lies in a scored frame, and neither it nor its partner is ignored."""


class Pairing:
    """Pairs a request's blocks in turn. With `tracked`, only cells that have a track take part."""

    def __init__(self, parameters: PairingParameters, tracked: bool) -> None:
        self._parameters, self._tracked = parameters, tracked
        self._metric = "tracking" if tracked else "segmentation"
        self._frames_chosen = 0
        self._image_size = parameters.image_size
        self._rule_checked = self._doubted = False

    def pair(self, block: Block[Any]) -> tuple[Integers, Paired, Paired]:
        """The block's scored frames, its truth and its result."""
        given = self._parameters
        if not self._rule_checked and len(block.truth) and len(block.result):
            _check_rule(self._metric, given, block)
            self._rule_checked = True
        # Where every cell has a track, both scores use one matching.
        tracked = self._tracked and any(cells.track.min(initial=0) < 0 for cells in _sides(block, False))
        truth, result = block.shared(_sides, tracked)
        frames = self._choose_frames(truth, result)
        of_truth, of_result = block.shared(_match, tracked, given.max_distance, given.min_iou, given.matching)
        if not both_masks(block):
            block.accumulated(ChanceCheck).look(truth, result, of_truth)
        if given.border:
            self._learn_image_size(block)
            if given.image_size and not self._doubted:
                self._doubted = doubt_size(truth.position, given.image_size, f"{self._metric}.image_size")
        counted = [self._counted(cells, frames) for cells in (truth, result)]
        if "facultative" in truth.attributes:
            counted[0] &= ~truth.attributes["facultative"]
        if not (counted[0].all() and counted[1].all()):
            rows = np.flatnonzero(of_truth >= 0)
            partners = of_truth[rows]
            counted[0][rows] = counted[1][partners] = counted[0][rows] & counted[1][partners]
        return frames, Paired(truth, of_truth, counted[0]), Paired(result, of_result, counted[1])

    def _choose_frames(self, truth: Cells, result: Cells) -> Integers:
        frames, step = truth.frames, self._parameters.frame_step
        if self._parameters.frames != "truth":
            join = np.intersect1d if self._parameters.frames == "common" else np.union1d
            frames = join(*(cells.frames[cells.counts(cells.frames) > 0] for cells in (truth, result)))
        skipped = -self._frames_chosen % step
        self._frames_chosen += len(frames)
        return frames[skipped::step]

    def _learn_image_size(self, block: Block[Any]) -> None:
        for side in SIDES:
            if isinstance(masks := getattr(block, side), Masks) and len(masks):
                height, width = block.shared(block_objects, side).shape[-2:]
                if self._parameters.image_size not in (None, (width, height)):
                    raise InputError(
                        "SHAPE_MISMATCH",
                        f"{masks.names[0]} is {width} wide and {height} high, "
                        "unlike image_size; leave that out",
                    )
                self._image_size = width, height

    def _counted(self, cells: Cells, frames: Integers) -> Flags:
        scored = frames.searchsorted(cells.frames, "right") > frames.searchsorted(cells.frames)
        counted = scored.repeat(cells.counts(cells.frames))
        if (border := self._parameters.border) and counted.any():
            if not self._image_size:
                raise InputError(
                    "MISSING_PARAMETER", "a border needs image_size, as [width, height] in pixels"
                )
            for values, extent in zip(cells.position.T, self._image_size, strict=False):
                counted &= (border <= values) & (values <= extent - border)
        return counted


def both_masks(block: Block[Any]) -> bool:
    return isinstance(block.truth, Masks) and isinstance(block.result, Masks)


def _check_rule(metric: str, given: PairingParameters, block: Block[Any]) -> None:
    """Whether the parameters suit the way in which these two sides pair."""
    if block.result.unit == "nm" and "max_distance" not in given.model_fields_set:
        raise InputError(
            "MISSING_PARAMETER",
            "the positions are in nm, but the default max_distance is for pixels; "
            f"set {metric}.max_distance in nm, or give the positions in pixels",
        )
    idle = "max_distance" if both_masks(block) else "min_iou"
    if getattr(given, idle) != PairingParameters.model_fields[idle].default:
        message = (
            f"{metric}.{idle} has no effect here: "
            "masks on both sides pair by min_iou, and all else by max_distance"
        )
        log.warning("parameter_unused", parameter=idle, message=message)


def _sides(block: Block[Any], tracked: bool) -> list[Cells]:
    if both_masks(block):
        block.shared(block_overlap)
    cells = partial(block.shared, block_cells)
    sides = work.parallel(cells, SIDES) if len(block.truth) > _WORTH_A_THREAD else list(map(cells, SIDES))
    return [_with_tracks(cells) for cells in sides] if tracked else sides


def _with_tracks(cells: Cells) -> Cells:
    """A frame whose cells all lack a track was not annotated for tracking. An empty one was."""
    kept = cells.take(cells.track >= 0)
    return replace(
        kept, frames=cells.frames[(kept.counts(cells.frames) > 0) | (cells.counts(cells.frames) == 0)]
    )


def _match(
    block: Block[Any], tracked: bool, max_distance: float, min_iou: float, how: str
) -> tuple[Integers, Integers]:
    """Each true cell's partner, and each result cell's."""
    truth, result = block.shared(_sides, tracked)
    of_truth, of_result = np.full(len(truth), -1), np.full(len(result), -1)
    choose = matching.greedy if how == "greedy" else matching.optimal

    def pair_up(rows: Integers, partners: Integers, cost: Floats) -> None:
        if len(rows):
            chosen = choose(rows - rows[0], partners - partners.min(), cost)
            rows, partners = rows.take(chosen), partners.take(chosen)
            of_truth[rows], of_result[partners] = partners, rows

    def by_distance(near: Pairs) -> None:
        pair_up(near.truth, near.result, np.sqrt(near.squared, out=near.squared))

    if both_masks(block) and len(truth) and len(result):
        overlap = block.shared(block_overlap)
        close = overlap.iou > min_iou
        pair_up(overlap.truth_row[close], overlap.result_row[close], -overlap.iou[close])
    else:
        by_runs(
            by_distance, truth.position, result.position, max_distance, truth.frame, result.frame, strict=True
        )
    return of_truth, of_result
