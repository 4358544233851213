"""The Yeast Image Toolkit's segmentation score."""

from typing import Any

import numpy as np

from scopescore.data.arrays import Columns, Integers
from scopescore.plugin import Block, Report, ratio
from scopescore_plugins.cells.cells import SIDES, Cells, count_in
from scopescore_plugins.cells.declarations import SegmentationParameters
from scopescore_plugins.cells.listings import error_rows, place_columns
from scopescore_plugins.cells.pairing import Paired, Pairing, both_masks
from scopescore_plugins.cells.tallies import (
    RecallBy,
    RecallByOctave,
    agreement,
    agreement_by_frame,
    quotients,
)
from scopescore_plugins.growing import Table
from scopescore_plugins.kernels.overlap import block_overlap
from scopescore_plugins.kernels.pairs import neighbour_counts

MOST_NEIGHBOURS = 8


class Segmentation:
    def __init__(self, parameters: SegmentationParameters) -> None:
        self._parameters = parameters
        self._pairing = Pairing(parameters, tracked=False)
        self._totals = np.zeros(3, np.int64)
        self._frames, self._errors, self._ignored = Table(), Table(), Table()
        self._by_crowding, self._by_size = RecallBy("neighbours"), RecallByOctave("size")
        self._has_sizes = False

    def add(self, block: Block[Any]) -> None:
        frames, truth, result = self._pairing.pair(block)
        counted, found = truth.counted, truth.partner >= 0
        counts = [
            side.cells.counts(frames) - count_in(side.cells.frame[~kept], frames)
            for side, kept in ((truth, counted), (result, result.counted), (truth, counted & found))
        ]
        self._totals += [count.sum() for count in counts]
        self._frames.extend(
            **agreement_by_frame(frames, *counts), count_ratio=quotients(counts[1], counts[0])
        )

        cells = truth.cells
        neighbours = neighbour_counts(cells.position, cells.frame, self._reach(cells), MOST_NEIGHBOURS)
        self._by_crowding.add(neighbours, counted, found)
        if "size" in cells.attributes:
            self._has_sizes = True
            self._by_size.add(cells.attributes["size"], counted, found)
        if self._parameters.errors:
            self._errors.extend(**_errors(block, truth, result))
            self._ignored.extend(**_ignored(frames, truth, result))

    def report(self) -> Report:
        truth, result, _ = self._totals.tolist()
        values = agreement(self._totals, "cells")
        values["count_ratio"] = ratio(result, truth, "the truth has no cells that count")
        tables = {"frames": self._frames.view(), "by_crowding": self._by_crowding.table()}
        if self._has_sizes:
            tables["by_size"] = self._by_size.table()
        if self._parameters.errors:
            tables |= {"errors": self._errors.view(), "ignored": self._ignored.view()}
        return Report(values, tables)

    def _reach(self, truth: Cells) -> float:
        """How close two true cells must be to count as neighbours."""
        if self._parameters.crowding_distance:
            return self._parameters.crowding_distance
        if "size" not in truth.attributes or not len(truth):
            return 1.5 * self._parameters.max_distance
        dimensions = truth.position.shape[1]
        ball_in_box = np.pi / 4 if dimensions == 2 else np.pi / 6
        return float(1.5 * (np.median(truth.attributes["size"]) / ball_in_box) ** (1 / dimensions))


def _errors(block: Block[Any], truth: Paired, result: Paired) -> Columns:
    cells = {
        "missed": truth.cells.take(truth.counted & (truth.partner < 0)),
        "false": result.cells.take(result.counted & (result.partner < 0)),
    }
    if both_masks(block):
        overlap = block.shared(block_overlap)
        cells["split"] = truth.cells.take(overlap.splits[truth.counted[overlap.splits]])
        cells["merge"] = result.cells.take(overlap.merges[result.counted[overlap.merges]])
    return error_rows({kind: place_columns(wrong) for kind, wrong in cells.items()})


def _ignored(frames: Integers, *sides: Paired) -> Columns:
    left_out = [side.cells.take(~side.counted & np.isin(side.cells.frame, frames)) for side in sides]
    columns = error_rows(dict(zip(SIDES, map(place_columns, left_out), strict=True)))
    return {"side": columns.pop("error")} | columns
