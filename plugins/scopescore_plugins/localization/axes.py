"""Telling lateral from axial, in whichever order the columns are stored."""

from scopescore.data import Points
from scopescore.data.arrays import Floats
from scopescore.errors import InputError


def in_xyz(points: Points, other: Points) -> Floats:
    """The coordinates as x, y and any z. Columns without names are those of the `other` side."""
    names = points.axes or other.axis_names
    wanted = ("x", "y", "z")[: len(names)]
    if names == wanted:
        return points.coordinates
    if set(names) != set(wanted):
        raise InputError("DIMENSION_MISMATCH", f"the axes must be x, y and perhaps z, not {', '.join(names)}")
    return points.coordinates.take([names.index(axis) for axis in wanted], axis=1)
