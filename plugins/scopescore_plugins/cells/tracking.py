"""The Yeast Image Toolkit's tracking scores."""

from typing import Any

import numpy as np

from scopescore.data.arrays import Columns, Integers
from scopescore.plugin import Block, Report, Undefined
from scopescore_plugins.cells.declarations import PairingParameters
from scopescore_plugins.cells.links import Tracked
from scopescore_plugins.cells.listings import error_rows, place_columns
from scopescore_plugins.cells.pairing import Pairing
from scopescore_plugins.cells.tallies import RecallByOctave, agreement, agreement_by_frame
from scopescore_plugins.growing import Table


class Tracking:
    def __init__(self, parameters: PairingParameters) -> None:
        self._lists_errors = parameters.errors
        self._pairing = Pairing(parameters, tracked=True)
        self._totals = np.zeros(3, np.int64)
        self._frames, self._errors = Table(), Table()
        self._by_displacement = RecallByOctave("displacement")
        self._frames_scored = 0
        # Both sides of the first and of the latest scored frame are all that is kept of the cells.
        self._first: list[Tracked] = []
        self._last: list[Tracked] = []

    def add(self, block: Block[Any]) -> None:
        frames, wanted, found = self._pairing.pair(block)
        sides = [Tracked.of(wanted, found, frames), Tracked.of(found, wanted, frames)]
        if self._frames_scored:
            sides = list(map(Tracked.followed_by, self._last, sides))
        else:
            self._first = [side.one_frame(slice(1)) for side in sides]
        self._last = [side.one_frame(slice(-1, None)) for side in sides]
        self._frames_scored += len(frames)

        truth, result = sides
        counts = _counts(truth, result)
        self._totals += counts.sum(axis=1)
        self._frames.extend(**agreement_by_frame(truth.cells.frames[1:], *counts))
        self._by_displacement.add(truth.lengths(), truth.links.exists, truth.links.correct)
        if self._lists_errors:
            self._errors.extend(**_errors(truth, result))

    def report(self) -> Report:
        values = agreement(self._totals, "links")
        tables = {"frames": self._frames.view(), "by_displacement": self._by_displacement.table()}
        if self._lists_errors:
            tables["errors"] = self._errors.view()
        long_term: dict[str, Any] = dict.fromkeys(values, Undefined("fewer than three frames were scored"))
        if self._frames_scored >= 3:
            truth, result = map(Tracked.followed_by, self._first, self._last)
            long_term = agreement(_counts(truth, result)[:, 0], "links from the first frame to the last")
            if self._lists_errors:
                tables["long_term_errors"] = _errors(truth, result)
        return Report(values | {f"long_term_{name}": value for name, value in long_term.items()}, tables)


def _counts(truth: Tracked, result: Tracked) -> Integers:
    """The true, the result's and the correct links of each frame."""
    return np.array([truth.links.counts[0], result.links.counts[0], truth.links.counts[1]])


def _errors(truth: Tracked, result: Tracked) -> Columns:
    by_kind = {}
    for kind, side in (("missed", truth), ("wrong", result)):
        end = np.flatnonzero(side.links.exists & ~side.links.correct)
        start = side.cells.earlier[end]
        unpaired = np.minimum(side.partner_track[start], side.partner_track[end]) < 0
        by_kind[kind] = (
            {"cause": np.where(unpaired, "unpaired", "identity"), "track": side.cells.track[end]}
            | place_columns(side.cells.take(end))
            | place_columns(side.cells.take(start), "from_")
        )
    return error_rows(by_kind)
