"""The challenge's scores from running sums, in total and group by group."""

import numpy as np

from scopescore.data.arrays import Columns, Floats, Integers
from scopescore_plugins.kernels.compiler import kernel, read_only
from scopescore_plugins.kernels.keys import numbered
from scopescore_plugins.localization.matched.efficiency import efficiencies

TP, FN, FP, LATERAL, AXIAL, BIAS = range(6)
SUMS = BIAS + 3
"""A group's sums: three counts, the squared errors in x-y and in z, and the errors along each axis."""

MISSED, IGNORED = -1, -2
"""What a true point has in place of a partner's row."""


def tally(sums: Floats, groups: Integers, partner: Integers, error: Floats, stray_groups: Integers) -> None:
    """Add the true points and the estimates without a partner to their groups' rows of `sums`."""
    _tally(sums, read_only(groups), read_only(partner), read_only(error))
    sums[:, FP] += np.bincount(stray_groups, minlength=len(sums))


class Groups:
    """Sums by key, for keys that recur from block to block."""

    def __init__(self) -> None:
        self.keys, self.sums = np.empty(0, np.int64), np.empty((0, SUMS))

    def add(self, keys: Integers, partner: Integers, error: Floats, stray_keys: Integers) -> None:
        known, earlier = len(self.keys), self.sums
        self.keys, places = numbered(np.concatenate([self.keys, keys, stray_keys]))
        self.sums = np.zeros((len(self.keys), SUMS))
        self.sums[places[:known]] = earlier
        tally(self.sums, places[known : known + len(keys)], partner, error, places[known + len(keys) :])

    def table(self, dimensions: int, strays: bool) -> tuple[Integers, Columns]:
        """The keys that have a point, and their scores. Without `strays`, those that need no fp."""
        used = self.sums[:, : FP + 1].any(axis=1)
        columns = scores(self.sums[used], dimensions)
        need_fp = () if strays else ("fp", "jaccard", "precision", "f1", "efficiency")
        return self.keys[used], {name: each for name, each in columns.items() if not name.startswith(need_fp)}


def scores(sums: Floats, dimensions: int) -> Columns:
    """Every score of each row of sums; NaN where it is undefined."""
    tp, fn, fp = sums[:, : FP + 1].T.astype(np.int64)
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = {"tp": tp, "fp": fp, "fn": fn, "jaccard": tp / (tp + fp + fn)}
        columns |= {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "f1": 2 * tp / (2 * tp + fp + fn)}
        means = sums.T / tp
    squares = {"lateral": means[LATERAL]}
    if dimensions == 3:
        squares |= {"axial": means[AXIAL], "volume": means[LATERAL] + means[AXIAL]}
    columns |= {f"rmse_{name}": np.sqrt(mean) for name, mean in squares.items()}
    columns |= {f"bias_{axis}": means[BIAS + at] for at, axis in enumerate("xyz"[:dimensions])}
    return columns | efficiencies(columns)


@kernel(allocates=False)
def _tally(sums: Floats, groups: Integers, partner: Integers, error: Floats) -> None:
    for row in range(len(groups)):
        group = groups[row]
        if partner[row] < 0:
            sums[group, FN] += partner[row] == MISSED
            continue
        x, y, z = error[row, 0], error[row, 1], error[row, 2] if error.shape[1] > 2 else 0.0
        sums[group, TP] += 1
        sums[group, LATERAL] += x * x + y * y
        sums[group, AXIAL] += z * z
        sums[group, BIAS] += x
        sums[group, BIAS + 1] += y
        sums[group, BIAS + 2] += z
