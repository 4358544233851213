"""Tables that list single cells, such as the errors."""

from collections.abc import Mapping

import numpy as np

from scopescore.data.arrays import Columns
from scopescore_plugins.cells.cells import Cells


def place_columns(cells: Cells, prefix: str = "") -> Columns:
    """How to find these cells in the input."""
    columns = {"frame": cells.frame, "label": cells.label} | dict(zip("xyz", cells.position.T, strict=False))
    return {prefix + name: values for name, values in columns.items()}


def error_rows(by_kind: Mapping[str, Columns]) -> Columns:
    """Errors of several kinds as one table, by frame and then kind."""
    parts = list(by_kind.values())
    kinds = np.array(list(by_kind), "U6").repeat([len(part["frame"]) for part in parts])
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = joined["frame"].argsort(kind="stable")
    return {name: values[order] for name, values in ({"error": kinds} | joined).items()}
