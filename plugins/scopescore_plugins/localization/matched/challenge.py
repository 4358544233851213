"""The scorer of `challenge`."""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.data.arrays import Columns, Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Undefined
from scopescore_plugins.field import UnitCheck, doubt_size
from scopescore_plugins.growing import Column, Table
from scopescore_plugins.kernels import matching
from scopescore_plugins.kernels.pairs import Pairs, by_runs
from scopescore_plugins.localization.axes import in_xyz
from scopescore_plugins.localization.frames import FramePairing, frames_of, places
from scopescore_plugins.localization.matched.declarations import ChallengeParameters
from scopescore_plugins.localization.matched.tallies import IGNORED, MISSED, SUMS, Groups, scores, tally
from scopescore_plugins.localization.neighbours import empty_side
from scopescore_plugins.localization.runs import ROWS_PER_RUN, in_frame_order

_HALF_OCTAVE = 51
"""A float64 shifted by this many bits keeps its exponent and one more bit: ranges begin at 2, 3, 4, 6, 8."""


class Challenge:
    """A quantile is known only at the end, so with one each point's outcome is kept and counted anew."""

    def __init__(self, parameters: ChallengeParameters) -> None:
        self._parameters = parameters
        self._counts = _Counts(parameters, parameters.min_photons)
        self._frames, self._truths, self._strays = Column(np.int64), Table(), Table()
        self._truth_rows = self._result_rows = 0
        self._has_depth = self._doubted = False

    def add(self, block: Block[Points]) -> None:
        pairing = block.accumulated(FramePairing)
        block.accumulated(UnitCheck)
        self._dimensions = block.result.dimensions
        border, extent = self._parameters.border, self._parameters.extent
        if border is not None and extent and not self._doubted:
            self._doubted = doubt_size(in_xyz(block.truth, block.result), extent, "challenge.field")
        truths, strays = map(dict, block.shared(_outcomes, self._parameters))
        if self._parameters.pairs:
            truths["row"], strays["row"] = truths["row"] + self._truth_rows, strays["row"] + self._result_rows
            truths["partner_row"] = truths["partner_row"] + self._result_rows
        self._truth_rows += len(block.truth)
        self._result_rows += len(block.result)
        if self._parameters.photon_quantile is None:
            self._counts.add(pairing.frames, truths, strays, self._dimensions)
            return
        self._has_depth |= "z" in truths
        truths.setdefault("z", np.full(len(truths["place"]), np.nan))
        for table, columns in ((self._truths, truths), (self._strays, strays)):
            table.extend(**columns | {"place": columns["place"] + len(self._frames)})
        self._frames.extend(pairing.frames)

    def report(self) -> Report:
        if (quantile := self._parameters.photon_quantile) is None:
            return self._counts.report()
        truths = self._truths.view()
        if not self._has_depth:
            del truths["z"]
        known = len(photons := truths["photons"])
        threshold = math.floor(np.quantile(photons, quantile, method="hazen")) if known else math.nan
        counts = _Counts(self._parameters, threshold)
        counts.add(self._frames.values, truths, self._strays.view(), self._dimensions)
        return counts.report()


def _outcomes(block: Block[Points], given: ChallengeParameters) -> tuple[Columns, Columns]:
    """Columns on the true points, and on the estimates that have no partner. Rows count in the block."""
    frames = block.shared(frames_of)
    truth, result = in_xyz(block.truth, block.result), in_xyz(block.result, block.truth)
    truth_kept, result_kept = _inside(truth, given), _inside(result, given)
    truth, truth_place = truth[truth_kept], places(frames, block.truth)[truth_kept]
    result, result_place = result[result_kept], places(frames, block.result)[result_kept]
    partner, stray = _match(truth, result, truth_place, result_place, given)

    error = result.take(partner, axis=0) if len(result) else truth.copy()
    error -= truth
    truths = {"place": truth_place, "partner": partner, "error": error.ravel()}
    strays = {"place": result_place.compress(stray)}
    if block.result.dimensions == 3:
        truths["z"], strays["z"] = truth[:, 2], result[:, 2].compress(stray)
    elif "z" in block.truth.attributes:
        truths["z"] = block.truth.attributes["z"][truth_kept].astype(np.float64)
    if given.pairs:
        truths["row"] = np.arange(len(block.truth))[truth_kept]
        # One entry more, for the true points that have no partner to look up.
        result_rows = np.append(np.arange(len(block.result))[result_kept], 0)
        truths["partner_row"] = result_rows[partner]
        strays["row"] = result_rows[:-1].compress(stray)
    photons = block.truth.attributes.get("photons")
    if given.min_photons is not None or given.photon_quantile is not None:
        photons = np.full(len(block.truth), np.nan) if photons is None else photons
        if lacking := np.count_nonzero(~np.isfinite(photons[truth_kept])):
            raise InputError(
                "INPUT_INCOMPLETE",
                f"a photon threshold needs the truth's photons, and {lacking:,} row(s) have none; "
                'name their column with truth.columns={"photons": "HEADER"}, or remove the threshold',
            )
    if photons is not None:
        truths["photons"] = photons[truth_kept].astype(np.float64, copy=False)
    return truths, strays


def _inside(points: Floats, given: ChallengeParameters) -> Integers | slice:
    border, extent = given.border, given.extent
    if border is None or extent is None:
        return slice(None)
    x, y = points[:, 0], points[:, 1]
    return np.flatnonzero((x > border) & (x < extent[0] - border) & (y > border) & (y < extent[1] - border))


def _match(
    truth: Floats, result: Floats, truth_place: Integers, result_place: Integers, given: ChallengeParameters
) -> tuple[Integers, NDArray[np.bool_]]:
    """Each true point's partner, and whether each estimate has none."""
    choose = matching.greedy if given.matching == "greedy" else matching.optimal
    partner, stray = np.full(len(truth), MISSED), np.ones(len(result), bool)
    true = in_frame_order(truth, truth_place, len(truth) + len(result))
    found = in_frame_order(result, result_place, len(truth) + len(result))

    def pair_up(near: Pairs) -> None:
        if len(near.squared):
            chosen = choose(near.truth - near.truth.min(), near.result - near.result.min(), near.squared)
            own, other = true.original(near.truth.take(chosen)), found.original(near.result.take(chosen))
            partner[own], stray[other] = other, False

    by_runs(pair_up, true.points, found.points, given.lateral, true.places, found.places, axial=given.axial)
    return partner, stray


class _Counts:
    """The sums behind the values and the tables, at one photon threshold."""

    def __init__(self, parameters: ChallengeParameters, threshold: float | None) -> None:
        self._step, self._lists_pairs, self._threshold = parameters.depth_step, parameters.pairs, threshold
        self._total = np.zeros((1, SUMS))
        self._frames, self._pairs, self._errors = Table(), Table(), Table()
        self._groups: dict[str, Groups] = defaultdict(Groups)

    def add(self, frames: Integers, truths: Columns, strays: Columns, dimensions: int) -> None:
        self._dimensions = dimensions
        partner, error, none = truths["partner"], truths["error"].reshape(-1, dimensions), frames[:0]
        if self._threshold is not None:
            partner = np.where(truths["photons"] <= self._threshold, IGNORED, partner)
        sums = np.zeros((len(frames), SUMS))
        tally(sums, truths["place"], partner, error, strays["place"])
        self._total += sums.sum(axis=0)
        self._frames.extend(frame=frames, **scores(sums, dimensions))
        for start in range(0, max(len(partner), len(strays["place"]), 1), ROWS_PER_RUN):
            rows = slice(start, start + ROWS_PER_RUN)
            if "z" in truths:
                z, stray_slices = (
                    truths["z"][rows],
                    self._slices(strays["z"][rows]) if "z" in strays else none,
                )
                self._groups["z"].add(
                    self._slices(z), _where_known(z, partner[rows]), error[rows], stray_slices
                )
            if "photons" in truths:
                photons = truths["photons"][rows]
                ranges = (photons.view(np.int64) >> _HALF_OCTAVE) * (photons >= 1)
                self._groups["photons"].add(ranges, _where_known(photons, partner[rows]), error[rows], none)
        if self._lists_pairs:
            hits, missed = np.flatnonzero(partner >= 0), np.flatnonzero(partner == MISSED)
            for kind, side, chosen in (("missed", truths, missed), ("false", strays, slice(None))):
                frame = frames[side["place"][chosen]]
                self._errors.extend(
                    error=np.full(len(frame), kind, "U6"), frame=frame, row=side["row"][chosen]
                )
            self._pairs.extend(
                frame=frames[truths["place"][hits]],
                truth=truths["row"][hits],
                result=truths["partner_row"][hits],
                **{f"error_{axis}": error[hits, at] for at, axis in enumerate("xyz"[:dimensions])},
            )

    def report(self) -> Report:
        totals = {name: column.item() for name, column in scores(self._total, self._dimensions).items()}
        tp = totals["tp"]
        why = empty_side(tp + totals["fn"], tp + totals["fp"]) or Undefined("no estimate has a partner")
        if self._threshold is not None:
            totals["min_photons"] = self._threshold
        values = {name: why if math.isnan(value) else value for name, value in totals.items()}
        tables = {"frames": self._frames.view()}
        if "z" in self._groups:
            keys, columns = self._groups["z"].table(self._dimensions, strays=self._dimensions == 3)
            tables["by_depth"] = {"z_from": keys * self._step, "z_to": (keys + 1) * self._step, **columns}
        if "photons" in self._groups:
            keys, columns = self._groups["photons"].table(self._dimensions, strays=False)
            low, high = ((edge << _HALF_OCTAVE).view(np.float64) for edge in (keys, keys + 1))
            tables["by_photons"] = {"photons_from": low, "photons_to": np.maximum(high, 1), **columns}
        if self._lists_pairs:
            errors = self._errors.view()
            order = np.lexsort((errors["row"], errors["error"], errors["frame"]))
            tables |= {
                "pairs": self._pairs.view(),
                "errors": {name: each[order] for name, each in errors.items()},
            }
        return Report(values, tables)

    def _slices(self, z: Floats) -> Integers:
        return np.floor(np.fmax(np.fmin(z / self._step, 2.0**52), -(2.0**52))).astype(np.int64)


def _where_known(values: Floats, partner: Integers) -> Integers:
    known = np.isfinite(values)
    return partner if known.all() else np.where(known, partner, IGNORED)
