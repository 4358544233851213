"""The challenge's accuracies over several movies, or resampled frames, from their summed error counts."""

from collections.abc import Mapping
from functools import cache
from math import inf
from typing import Any

from numpy.typing import NDArray

from scopescore.plugin import Pooling
from scopescore_plugins.cells.ctc.accuracies import OVERALL, accuracies

Values = Mapping[str, NDArray[Any]]


def pooling(parameters: Any) -> Pooling:
    return _with_weights(tuple(parameters.weights))


@cache
def _with_weights(costs: tuple[tuple[str, float], ...]) -> Pooling:
    """Equal weights give the same object, by which data sets are known to have been scored alike."""
    weights = dict(costs)

    def derived(sums: Values) -> Values:
        found = accuracies(sums, weights)
        known = {**sums, **found}
        return found | {name: (known[one] + known[other]) / 2 for name, (one, other) in OVERALL.items()}

    whole = ("divisions_truth", "divisions_result", "idsw", "idtp")
    return Pooling(
        sums=("seg_objects", "vertices", "edges", *weights, *whole),
        means={"seg": ("seg_objects",), "mota": ("vertices",)},
        derived=derived,
        bounds=dict.fromkeys(("seg", "det", "det_without_fp", "lnk", "tra", *OVERALL), (0.0, 1.0))
        | {"aogm": (0, inf)},
        totals_only=(*whole, "mota"),
        truth=("vertices", "seg_objects"),
    )
