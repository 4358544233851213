"""The table of AOGM errors."""

from typing import NamedTuple

import numpy as np

from scopescore.data.arrays import Columns, Floats, Integers
from scopescore_plugins.cells.ctc.graph import Matches
from scopescore_plugins.cells.forest import Forest, looked_up
from scopescore_plugins.cells.listings import error_rows

IN_RESULT = ("fp", "ed")
"""The errors that are found among the result's objects. All others are among the truth's."""


class Located(NamedTuple):
    """One side's objects."""

    frame: Integers
    label: Integers
    position: Floats
    forest: Forest | None


def error_table(errors: dict[str, Integers], truth: Located, result: Located, matches: Matches) -> Columns:
    """`from_` is where an edge starts or, for a cut, the first true object under the same cover."""
    by_kind = {}
    for kind, rows in errors.items():
        side = result if kind in IN_RESULT else truth
        origin = rows
        if kind == "ns":
            origin = matches.first_covered[matches.cover[rows]]
        elif side.forest is not None and kind in ("ed", "ea", "ec"):
            origin = side.forest.earlier[rows]
        columns: Columns = {}
        for prefix, objects in (("", rows), ("from_", origin)):
            wanted = matches.truth_of[objects] if side is result else objects
            found = objects if side is result else matches.cover[objects]
            columns |= {
                f"{prefix}frame": side.frame[objects],
                f"{prefix}truth_label": looked_up(truth.label, wanted, 0),
                f"{prefix}result_label": looked_up(result.label, found, 0),
            }
            positions = np.transpose(side.position[objects])
            columns |= {prefix + axis: along for axis, along in zip("xyz", positions, strict=False)}
        by_kind[kind] = columns
    return error_rows(by_kind)
