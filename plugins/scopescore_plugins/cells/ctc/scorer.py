"""One pass over the masks keeps a few numbers for each object, and all scores follow from those."""

import numpy as np

from scopescore import work
from scopescore.data import Masks
from scopescore.data.arrays import Columns, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Undefined, ratio
from scopescore_plugins.cells.cells import SIDES, count_in
from scopescore_plugins.cells.ctc.accuracies import OVERALL, accuracies
from scopescore_plugins.cells.ctc.biology import biological_scores
from scopescore_plugins.cells.ctc.declaration import CTC, TOLERANCES, CtcParameters
from scopescore_plugins.cells.ctc.errors import IN_RESULT, Located, error_table
from scopescore_plugins.cells.ctc.graph import Matches, edge_errors, object_errors
from scopescore_plugins.cells.ctc.identity import identity_scores
from scopescore_plugins.cells.ctc.outlines import outline_overlaps, require_result
from scopescore_plugins.cells.forest import Census, Forest
from scopescore_plugins.cells.label_check import LabelCheck
from scopescore_plugins.cells.tallies import quotients
from scopescore_plugins.growing import Column
from scopescore_plugins.kernels.overlap import block_overlap

Scores = dict[str, float | Undefined]

_NO_OUTLINES = "the truth has no outlined object; a challenge truth has those in NN_GT/SEG"
_NO_MARKERS = "the truth has outlines only; a challenge truth has its tracks in NN_GT/TRA"
_OVERALL = OVERALL | {f"op_clb_{frames}": ("lnk", f"bio_{frames}") for frames in TOLERANCES}


class Ctc:
    def __init__(self, parameters: CtcParameters) -> None:
        self._weights, self._lists_errors = dict(parameters.weights), parameters.errors
        self._sides: list[Census] = []
        self._cover = Column(np.int64)
        self._positions = Column(np.float64), Column(np.float64)
        self._dimensions = 2
        self._outlined: dict[int, tuple[int, float]] = {}
        """By frame, the number of outlined objects and their total IoU."""

    def add(self, block: Block[Masks]) -> None:
        truth, result = block.truth, block.result
        require_result(result, truth)
        overlap = block.shared(block_overlap)
        self._sides = [block.accumulated(Census, side) for side in SIDES]
        for side in SIDES:
            block.accumulated(LabelCheck, side)
        cover = np.full(len(overlap.truth), -1)
        before = len(self._sides[1].label) - len(overlap.result)
        cover[overlap.truth_row[overlap.covers]] = before + overlap.result_row[overlap.covers]
        self._cover.extend(cover)
        if self._lists_errors:
            self._dimensions = result.dimensions
            for positions, objects in zip(self._positions, (overlap.truth, overlap.result), strict=True):
                positions.extend(objects.centroid.ravel())
        for outlined in outline_overlaps(block):
            count, total = self._outlined.get(frame := int(result.frame[0]), (0, 0.0))
            self._outlined[frame] = count + len(outlined.truth), total + outlined.iou[outlined.covers].sum()

    def report(self) -> Report:
        return self._report(whole=True)

    def interim(self) -> Report:
        """The scores of a movie that ends here, whatever the track tables say of later frames."""
        return self._report(whole=False)

    def _report(self, whole: bool) -> Report:
        truth, result = (side.forest(whole) for side in self._sides)
        matches = Matches.of(self._cover.values, len(self._sides[1].label))
        errors = object_errors(matches)
        if unmarked := sorted(set(self._sides[1].frames).difference(self._sides[0].frames)):
            if truth is not None and result is not None:
                raise InputError(
                    "FRAMES_MISSING",
                    f"the truth has no image of frame {unmarked[0]}, which the result has; "
                    "tracks can be compared only over the same frames",
                )
            errors["fp"] = errors["fp"][~np.isin(self._sides[1].frame()[errors["fp"]], unmarked)]

        outlined = sum(count for count, _ in self._outlined.values())
        total_iou = sum(total for _, total in self._outlined.values())
        values: Scores = {"seg": ratio(total_iou, outlined, _NO_OUTLINES), "seg_objects": outlined}
        for whose, forest in zip(SIDES, (truth, result), strict=True):
            if forest is not None:
                values[f"divisions_{whose}"] = int((forest.children > 1).sum())
        if truth is not None and result is not None:
            errors |= edge_errors(truth, result, matches)
            for further_scores in (biological_scores, identity_scores):
                work.progress("lineages")
                values |= further_scores(truth, result, matches)
        if self._sides[0].frames:
            values |= self._accuracies(errors, truth)
        values = dict.fromkeys(CTC.values, self._obstacle(truth, result)) | values
        for name, parts in _OVERALL.items():
            values[name] = _mean(values[parts[0]], values[parts[1]])
        if not whole:
            return Report(values)

        tables = {"frames": self._frames(errors, truth)}
        if self._lists_errors:
            wanted, found = (
                Located(side.frame(), side.label.values, at.values.reshape(-1, self._dimensions), forest)
                for side, at, forest in zip(self._sides, self._positions, (truth, result), strict=True)
            )
            tables["errors"] = error_table(errors, wanted, found, matches)
        return Report(values, tables)

    def _obstacle(self, truth: Forest | None, result: Forest | None) -> Undefined:
        """Why the values that were not worked out are undefined."""
        if not self._sides[0].frames:
            return Undefined(_NO_MARKERS if self._outlined else "the truth has no image of these frames")
        if truth is None and result is None:
            return Undefined("neither side has a track table")
        return Undefined(f"the {'truth' if truth is None else 'result'} has no track table")

    def _accuracies(self, errors: dict[str, Integers], truth: Forest | None) -> Scores:
        counts = {"vertices": len(self._cover)} | {kind: len(rows) for kind, rows in errors.items()}
        if truth is not None:
            counts["edges"] = int((truth.earlier >= 0).sum())
        no_objects = Undefined("the fn weight is 0" if counts["vertices"] else "the truth has no object")
        no_edges = Undefined("the ea weight is 0" if counts.get("edges") else "the truth has no edge")
        values: Scores = {**counts}
        for name, value in accuracies(counts, self._weights).items():
            values[name] = (no_edges if name == "lnk" else no_objects) if np.isnan(value) else float(value)
        return values

    def _frames(self, errors: dict[str, Integers], truth: Forest | None) -> Columns:
        frames = np.array(sorted({*self._sides[0].frames, *self._outlined}), np.int64)
        wanted, found = (side.frame() for side in self._sides)
        outlined = np.reshape([self._outlined.get(frame, (0, 0)) for frame in frames.tolist()], (-1, 2))
        table: Columns = {"frame": frames, "vertices": count_in(wanted, frames)}
        if truth is not None:
            table["edges"] = count_in(wanted[truth.earlier >= 0], frames)
        for kind, rows in errors.items():
            table[kind] = count_in((found if kind in IN_RESULT else wanted)[rows], frames)
        return table | {
            "det": accuracies(table, self._weights)["det"],
            "seg_objects": outlined[:, 0].astype(np.int64),
            "seg": quotients(outlined[:, 1], outlined[:, 0]),
        }


def _mean(first: float | Undefined, second: float | Undefined) -> float | Undefined:
    if isinstance(first, Undefined):
        return first
    return second if isinstance(second, Undefined) else (first + second) / 2
