"""Running counts, and the values and tables that follow from them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scopescore.data.arrays import Columns, Flags, Floats, Integers
from scopescore.plugin import Undefined, ratio
from scopescore_plugins.kernels.compiler import kernel, read_only

_BINS = 340
"""Enough doublings for the longest distance between two points."""


def quotients(numerators: ArrayLike, denominators: NDArray[Any]) -> Floats:
    """NaN where a denominator is 0."""
    quotient: Floats = np.divide(numerators, np.where(denominators > 0, denominators, np.nan))
    return quotient


def agreement(counts: Integers, things: str) -> dict[str, float | Undefined]:
    truth, result, correct = counts.tolist()
    return {
        "truth": truth,
        "result": result,
        "correct": correct,
        "precision": ratio(correct, result, f"the result has no {things} that count"),
        "recall": ratio(correct, truth, f"the truth has no {things} that count"),
        "f": ratio(2 * correct, truth + result, f"neither side has {things} that count"),
    }


def agreement_by_frame(frames: Integers, truth: Integers, result: Integers, correct: Integers) -> Columns:
    return {
        "frame": frames,
        "truth": truth,
        "result": result,
        "correct": correct,
        "precision": quotients(correct, result),
        "recall": quotients(correct, truth),
        "f": quotients(2 * correct, truth + result),
    }


class RecallBy:
    """Recall for each value of a small whole number."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._counts = np.zeros((_BINS, 3), np.int64)

    def add(self, values: NDArray[Any], counted: Flags, found: Flags) -> None:
        _tally(read_only(self._bins(values)), counted, found, self._counts)

    def table(self) -> Columns:
        bins = np.flatnonzero(self._counts[:, 1:].any(axis=1))
        _, missed, correct = self._counts[bins].T
        truth = missed + correct
        return self._headings(bins) | {"truth": truth, "correct": correct, "recall": correct / truth}

    def _bins(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    def _headings(self, bins: Integers) -> Columns:
        return {self._name: bins}


class RecallByOctave(RecallBy):
    """Recall in the classes [0, 1), [1, 2), [2, 4) and so on, which are the same for every input."""

    def _bins(self, values: NDArray[Any]) -> NDArray[Any]:
        exponents = values.astype(np.float64, copy=False).view(np.int64) >> 52
        exponents -= 1022
        return exponents

    def _headings(self, bins: Integers) -> Columns:
        return {f"{self._name}_from": np.floor(2.0 ** (bins - 1)), f"{self._name}_below": 2.0**bins}


@kernel(allocates=False)
def _tally(bins: Integers, counted: Flags, found: Flags, counts: Integers) -> None:
    """The columns of `counts` are: left out, missed, found."""
    for row in range(len(bins)):
        counts[np.uint64(min(max(bins[row], 0), _BINS - 1)), counted[row] * (1 + found[row])] += 1
