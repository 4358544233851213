"""The warning for misplaced positions among crowded cells, where nearly any position finds a partner."""

import math
from typing import Any

import numpy as np

from scopescore.data.arrays import Integers
from scopescore.plugin import Block, log
from scopescore_plugins.cells.cells import Cells
from scopescore_plugins.kernels.pairs import neighbour_counts

_FEWEST_PAIRS, _MOST_PAIRS = 16, 1024


class ChanceCheck:
    """For `block.accumulated`, so that a request's metrics look only once between them."""

    def __init__(self) -> None:
        self._done = False

    def add(self, block: Block[Any]) -> None:
        """It is `look` that gets the pairs."""

    def look(self, truth: Cells, result: Cells, partner: Integers) -> None:
        """At the last pairs of a block, as a colony is most crowded at its end."""
        if self._done or len(rows := np.flatnonzero(partner >= 0)[-_MOST_PAIRS:]) < _FEWEST_PAIRS:
            return
        self._done = True
        error = truth.position.take(rows, axis=0) - result.position.take(partner.take(rows), axis=0)
        if not (median := math.sqrt(np.sort(np.einsum("ij,ij->i", error, error))[len(rows) // 2])):
            return
        # A part of a frame would seem less crowded than it is.
        frames = slice(*truth.frame.searchsorted(truth.frame[rows[[0, -1]]] + [0, 1]))
        crowded = neighbour_counts(truth.position[frames], truth.frame[frames], 3 * median, 1)
        if 2 * np.count_nonzero(crowded) > len(crowded):
            log.warning(
                "pairs_look_accidental",
                message=f"paired cells are typically {median:.3g} apart, over a third of the way to the next "
                "true cell, as unrelated positions would be; check that both sides have the same unit, "
                "the same x and y, and the same frame numbers",
            )
