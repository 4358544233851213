"""A metric's values as terms that add up, by frame and in total, following its declared `Pooling`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import isfinite, isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Floats, Integers
from scopescore.plugin import Pooling
from scopescore.scores import Score

SAME = 1e-9
"""The relative difference that adding in another order can make."""


class Terms:
    """One score's terms. Their first axis is (weighted value, weight), and their second follows `names`."""

    def __init__(self, score: Score, pooling: Pooling) -> None:
        self.score, self.pooling = score, pooling
        self.names = [name for name in pooling.names if name in score.values]
        table = score.tables.get("frames", {})
        self._table = table if "frame" in table else {}
        self.frames: Integers = np.asarray(self._table.get("frame", ()), np.int64)

    @cached_property
    def by_frame(self) -> Floats:
        """With the frames along the last axis; NaN for a value that the table does not give."""
        return self._terms(self._table, len(self.frames), of_frames=True)

    @cached_property
    def separable(self) -> set[str]:
        """The values that all rows of the table add up to. Only these may be resampled."""
        if self.pooling.inseparable or not self._table:
            return set()
        sums = self.by_frame.sum(axis=-1)
        given = {name for name, total in zip(self.names, sums[1].tolist(), strict=True) if not isnan(total)}
        return {
            name
            for name, value in self.values(sums).items()
            if (name in given or name not in self.names) and _agrees(float(value), self.score.values[name])
        }

    @cached_property
    def refuted(self) -> set[str]:
        """The values that the table gives, but whose rows do not add up as declared."""
        if self.pooling.inseparable:
            return set()
        return (self._table.keys() & self.names) - self.separable - set(self.pooling.totals_only)

    @cached_property
    def total(self) -> Floats:
        row = {name: [np.nan if value is None else value] for name, value in self.score.values.items()}
        total = self._terms(row, 1, of_frames=False)[..., 0]
        # A plain mean over frames has no weight among the values.
        for at, name in enumerate(self.names):
            if self._weights(name) == () and name in self.separable:
                total[:, at] = self.by_frame[:, at].sum(axis=-1)
            elif name in self.refuted:
                total[:, at] = np.nan
        return total

    def values(self, sums: Floats) -> dict[str, Floats]:
        """All the values that summed terms stand for, with any further axes of `sums`. NaN is undefined."""
        means = sums[0] / np.where(sums[1], sums[1], np.nan)
        values = {
            name: total
            if name in self.pooling.sums
            else np.sqrt(mean)
            if name in self.pooling.root_means
            else mean
            for name, total, mean in zip(self.names, sums[0], means, strict=True)
        }
        with np.errstate(invalid="ignore", divide="ignore"):
            derived = self.pooling.derived(values) if self.pooling.derived else {}
        return values | {name: value for name, value in derived.items() if name in self.score.values}

    @cached_property
    def true_frames(self) -> Integers:
        """Those of `frames` that hold something of the truth."""
        frames: Integers = self.frames[self._sum(self._table, self.pooling.truth, len(self.frames)) != 0]
        return frames

    def scored_frames(self, name: str) -> Integers:
        """The frames that went into a value. One that has no column follows all the others."""
        lost = [rows for other, rows in self._left_out.items() if other == name or name not in self._table]
        return np.delete(self.frames, np.concatenate(lost)) if lost else self.frames

    @cached_property
    def _left_out(self) -> dict[str, NDArray[np.intp]]:
        """By value, the rows that have weight and yet lack it."""
        found = {}
        for name in self._table.keys() & self.names:
            if (weights := self._weights(name)) and isnan(np.add.reduce(column := self._table[name])):
                found[name] = np.flatnonzero(
                    np.isnan(column) & (self._sum(self._table, weights, len(column)) > 0)
                )
        return {name: rows for name, rows in found.items() if len(rows)}

    def _weights(self, name: str) -> tuple[str, ...] | None:
        return self.pooling.means.get(name, self.pooling.root_means.get(name))

    def _terms(self, columns: Mapping[str, Any], rows: int, of_frames: bool) -> Floats:
        values, weights = terms = np.full((2, len(self.names), rows), np.nan)
        sums: dict[tuple[str, ...], Floats] = {}
        for at, name in enumerate(self.names):
            counts = self._weights(name)
            if name not in columns or (name in self.pooling.totals_only if of_frames else counts == ()):
                continue
            if (counts := counts or ()) not in sums:
                sums[counts] = self._sum(columns, counts, rows)
            values[at], weights[at] = columns[name], sums[counts]
            if name in self.pooling.root_means:
                values[at] **= 2
        if of_frames:
            means = slice(sum(name in self.pooling.sums for name in self.names), None)
            weights[means] *= ~np.isnan(values[means])
        # A whole data set without the value leaves the pool without it, unless it weighs nothing.
        values[weights == 0] = 0
        values *= weights
        return terms

    @staticmethod
    def _sum(columns: Mapping[str, Any], names: Sequence[str], rows: int) -> Floats:
        total = np.full(rows, 0.0 if names else 1.0)
        for name in names:
            total += columns.get(name, np.nan)
        return total


def _agrees(pooled: float, own: float | None) -> bool:
    return not isfinite(pooled) if own is None else abs(pooled - own) <= SAME * max(abs(own), 1e-3)
