"""How a metric's values combine over frames and data sets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

Weights = Mapping[str, tuple[str, ...]]
"""For each value, the counts whose sum is its weight. With none, every frame weighs the same."""

NOT_BY_FRAME = "the metric does not give it frame by frame"


@dataclass(frozen=True, kw_only=True)
class Pooling:
    """What lets `compare` and `sweep` pool a metric's values, and give them intervals.

    Every name is one of the metric's values, and also a column of its table `frames` if it has one. That
    table needs a rising column `frame`. A value that is not named here gets no interval.
    """

    sums: tuple[str, ...] = ()
    """The values that add up."""
    means: Weights = field(default_factory=dict)
    """A ratio is the mean of its parts' ratios, weighted by its denominator: {"recall": ("tp", "fn")}."""
    root_means: Weights = field(default_factory=dict)
    """The values whose squares are such means."""
    derived: Callable[[Mapping[str, NDArray[Any]]], Mapping[str, NDArray[Any]]] | None = None
    """Gives further values from those above, element by element."""
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The least and the most that a value can be, as in {"recall": (0, 1)}, so that its interval stays there.

    Without an entry, a sum or a root mean is at least 0, and any other value is unbounded.
    """
    totals_only: tuple[str, ...] = ()
    """Those of the values above that the table `frames` lacks."""
    truth: tuple[str, ...] = ()
    """The columns that count the truth. Where they are 0, a frame need not be scored for every result."""
    inseparable: str = ""
    """Why the score does not fall apart into frames, if it does not. Data sets are still pooled."""

    @property
    def names(self) -> tuple[str, ...]:
        """The values that are pooled directly."""
        return (*self.sums, *self.means, *self.root_means)

    def bounds_of(self, name: str) -> tuple[float, float]:
        return self.bounds.get(name, (0 if name in self.sums or name in self.root_means else -inf, inf))

    def why_inseparable(self, name: str) -> str:
        """Why a value cannot be had for only some of the frames; empty if it can."""
        derived = self.derived(dict.fromkeys(self.names, np.ones(1))) if self.derived else {}
        by_frame = name in (*self.names, *derived) and name not in self.totals_only
        return self.inseparable or ("" if by_frame else NOT_BY_FRAME)
