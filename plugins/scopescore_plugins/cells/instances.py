"""Instance scores of label images."""

from typing import Any

import numpy as np

from scopescore.data import Masks
from scopescore.data.arrays import Columns, Floats, Integers
from scopescore.plugin import Block, Report, Undefined
from scopescore_plugins.cells.cells import SIDES, block_cells
from scopescore_plugins.cells.declarations import InstanceParameters
from scopescore_plugins.cells.label_check import LabelCheck
from scopescore_plugins.cells.listings import error_rows, place_columns
from scopescore_plugins.cells.tallies import quotients
from scopescore_plugins.growing import Table
from scopescore_plugins.kernels import matching
from scopescore_plugins.kernels.overlap import Overlap, block_overlap

AP_THRESHOLDS = np.arange(50, 100, 5) / 100

_NEITHER = "neither side has an object"
_RATIOS = {
    "precision": "the result has no object",
    "recall": "the truth has no object",
    "f1": _NEITHER,
    "accuracy": _NEITHER,
    "mean_matched_iou": "no objects were paired",
    "mean_true_iou": "the truth has no object",
    "panoptic_quality": _NEITHER,
    "foreground_dice": _NEITHER,
    "foreground_iou": _NEITHER,
}
"""With why each can be undefined. The last two do not depend on the threshold."""


class Instances:
    def __init__(self, parameters: InstanceParameters) -> None:
        self._parameters = parameters
        self._thresholds = np.concatenate([parameters.thresholds, AP_THRESHOLDS])
        self._counts = np.zeros((3, len(self._thresholds)), np.int64)
        self._splits = self._merges = 0
        # Pooled, the numerator and denominator of each ratio; by image, the sum and number of its values.
        self._terms = np.zeros((2, len(_RATIOS), len(self._thresholds)))
        self._frames, self._errors = Table(), Table()
        self._names_images: bool | None = None

    def add(self, block: Block[Masks]) -> None:
        overlap = block.shared(block_overlap)
        for side in SIDES:
            block.accumulated(LabelCheck, side)
        scored = len(block.truth)
        tp, total_iou = _matched(overlap, self._thresholds)
        counts = np.array([tp, len(overlap.result) - tp, len(overlap.truth) - tp])
        terms = _terms(overlap, tp, total_iou)
        ratios = quotients(*terms)
        if scored:
            self._counts += counts
            self._splits += len(overlap.splits)
            self._merges += len(overlap.merges)
            self._terms += (np.nan_to_num(ratios), terms[1] > 0) if self._parameters.by_image else terms

        row: Columns = {"frame": block.truth.frame}
        if self._names_images is None:
            self._names_images = bool(block.truth.source.frame_names)
        if self._names_images:
            row["name"] = np.array(block.truth.names, str)
        row |= dict(
            zip(("tp", "fp", "fn", *_RATIOS), (*counts[:, :scored], *ratios[:, :scored]), strict=True)
        )
        self._frames.extend(**row)
        if self._parameters.errors:
            errors = _errors(block, overlap, self._thresholds[0])
            self._errors.extend(**{name: rows if scored else rows[:0] for name, rows in errors.items()})

    def report(self) -> Report:
        asked = len(self._parameters.thresholds)
        names = ("tp", "fp", "fn", *_RATIOS)
        columns = dict(zip(names, (*self._counts.copy(), *quotients(*self._terms)), strict=True))
        values: dict[str, Any] = {name: column[0].item() for name, column in columns.items()}
        values |= {
            "mean_ap": columns["accuracy"][asked:].mean(),
            "splits": self._splits,
            "merges": self._merges,
        }
        for name, reason in (_RATIOS | {"mean_ap": _NEITHER}).items():
            if values[name] != values[name]:
                values[name] = Undefined(reason)
        by_threshold = {"threshold": self._thresholds.copy()} | {name: columns[name] for name in names[:-2]}
        tables = {
            "thresholds": {name: column[:asked] for name, column in by_threshold.items()},
            "frames": self._frames.view(),
        }
        if self._parameters.errors:
            tables["errors"] = self._errors.view()
        return Report(values, tables)


def _pairs(overlap: Overlap, threshold: float) -> Integers:
    close = np.flatnonzero(overlap.iou >= threshold)
    return close[matching.optimal(overlap.truth_row[close], overlap.result_row[close], -overlap.iou[close])]


def _matched(overlap: Overlap, thresholds: Floats) -> tuple[Integers, Floats]:
    """The number of pairs and their total IoU at each threshold."""
    # No object has two partners above an IoU of one half, so there every candidate is a pair.
    rising = np.sort(overlap.iou)
    tp = len(rising) - rising.searchsorted(thresholds)
    total_iou = np.concatenate([[0], rising[::-1].cumsum()])[tp]
    for threshold in set(thresholds[tp > len(rising) - rising.searchsorted(0.5, "right")].tolist()):
        chosen, same = _pairs(overlap, threshold), thresholds == threshold
        tp[same], total_iou[same] = len(chosen), overlap.iou[chosen].sum()
    return tp, total_iou


def _terms(overlap: Overlap, tp: Integers, total_iou: Floats) -> Floats:
    """The numerators and the denominators, by ratio and threshold."""
    truth, result = len(overlap.truth), len(overlap.result)
    shared, labelled = overlap.pixels.sum(), overlap.truth.size.sum() + overlap.result.size.sum()
    fractions: list[tuple[Any, Any]] = [
        (tp, result),
        (tp, truth),
        (2 * tp, truth + result),
        (tp, truth + result - tp),
        (total_iou, tp),
        (total_iou, truth),
        (2 * total_iou, truth + result),
        (2 * shared, labelled),
        (shared, labelled - shared),
    ]
    terms = np.empty((2, len(_RATIOS), len(tp)))
    for row, fraction in enumerate(fractions):
        terms[0, row], terms[1, row] = fraction
    return terms


def _errors(block: Block[Masks], overlap: Overlap, threshold: float) -> Columns:
    truth, result = (block.shared(block_cells, side) for side in SIDES)
    chosen = _pairs(overlap, threshold)
    cells = {
        "missed": truth.take(np.delete(np.arange(len(truth)), overlap.truth_row[chosen])),
        "false": result.take(np.delete(np.arange(len(result)), overlap.result_row[chosen])),
        "split": truth.take(overlap.splits),
        "merge": result.take(overlap.merges),
    }
    return error_rows(
        {kind: place_columns(wrong) | {"size": wrong.attributes["size"]} for kind, wrong in cells.items()}
    )
