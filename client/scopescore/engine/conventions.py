"""Bringing two inputs to the same axes, unit and origin. Only known conventions are applied, and logged."""

from typing import Any

import numpy as np

from scopescore.data import Input, Points
from scopescore.errors import InputError
from scopescore.events import log


class Conventions:
    """What a pair is scored in, worked out from the whole inputs or from a live session's first frames."""

    def __init__(self, truth: Input | None, result: Input) -> None:
        sides = {"result": result} if truth is None else {"truth": truth, "result": result}
        # A point set without rows has no layout to disagree with.
        telling = {side: data for side, data in sides.items() if not is_blank(data)} or {"result": result}
        self._flat = {side for side, data in telling.items() if _has_flat_z(data)}
        self.axes, self.dimensions = self._common_axes(telling)
        self.unit = _common_unit(sides)
        self._numbered = any(
            not isinstance(data, Points) or data.frame is not None for data in sides.values()
        )
        self._shift = None if truth is None else self._half_pixel(truth, result)

    def apply(self, data: Input, side: str) -> Input:
        """One side in these conventions."""
        if data.unit and data.unit != self.unit:
            raise InputError("INVALID_UNIT", f"the {side} is in {data.unit}, unlike its earlier frames")
        if isinstance(data, Points):
            data = self._apply_to_points(data, side)
        if data.dimensions != self.dimensions:
            raise InputError(
                "DIMENSION_MISMATCH",
                f"the {side} is {data.dimensions}-D, but earlier frames {self.dimensions}-D",
            )
        return data

    def _apply_to_points(self, points: Points, side: str) -> Points:
        if not len(points):
            frame = np.empty(0, np.int64) if self._numbered else points.frame
            coordinates = np.empty((0, self.dimensions))
            return points.replace(coordinates=coordinates, axes=self.axes, frame=frame, unit=self.unit)
        if side in self._flat and points.dimensions == 3 and not _has_flat_z(points):
            raise InputError(
                "DIMENSION_MISMATCH", f"the {side} has z values, but in its first frame all were 0"
            )
        if self.axes and points.axes and points.axes != self.axes:
            if not set(self.axes) <= set(points.axes):
                raise InputError(
                    "DIMENSION_MISMATCH", f"the {side} lacks one of the axes {', '.join(self.axes)}"
                )
            points = points.derived(_along, self.axes)
        if self._shift and side == "result" and points.dimensions == self.dimensions:
            points = points.replace(coordinates=points.coordinates + self._shift)
        return points if points.unit == self.unit else points.replace(unit=self.unit)

    def _common_axes(self, sides: dict[str, Input]) -> tuple[tuple[str, ...] | None, int]:
        named = {side: data.axes for side, data in sides.items() if isinstance(data, Points) and data.axes}
        dimensions = {side: data.dimensions for side, data in sides.items()}
        # Against three columns without names, a flat z has to stay.
        if len(named) < len(sides) and set(dimensions.values()) == {3}:
            self._flat = set()
        for side in sorted(self._flat):
            log.info("z_all_zero", input=side, message=f"every z of the {side} is 0, so it counts as 2-D")
            named[side], dimensions[side] = ("x", "y"), 2
        if len(named) < 2:
            if len(set(dimensions.values())) > 1:
                raise InputError(
                    "DIMENSION_MISMATCH",
                    f"the truth is {dimensions['truth']}-D and the result {dimensions['result']}-D; "
                    + _how_to_match(sides),
                )
            return next(iter(named.values()), None), dimensions.popitem()[1]
        wanted, found = named["truth"], named["result"]
        common = tuple(axis for axis in wanted if axis in found)
        if set(wanted) ^ set(found) == {"z"}:
            flat, deep = ("result", "truth") if "z" in wanted else ("truth", "result")
            message = f"the {flat} has no z, so both are scored in {' and '.join(common)} only"
            log.warning("z_dropped", input=deep, message=message)
        elif set(wanted) != set(found):
            raise InputError(
                "DIMENSION_MISMATCH",
                f"the truth has the axes {', '.join(wanted)} and the result {', '.join(found)}",
            )
        return common, len(common)

    def _half_pixel(self, truth: Input, result: Input) -> list[float] | None:
        """What moves the result to the truth's origin. A caller's `shift` replaces this step."""
        wanted, found = truth.source, result.source
        if not isinstance(result, Points) or not wanted.origin or found.origin in (None, wanted.origin):
            return None
        if "shift" in wanted.settings or "shift" in found.settings:
            return None
        difference = f"the truth counts from a pixel's {wanted.origin} and the result from its {found.origin}"
        pixel = (1.0, 1.0) if self.unit == "px" else found.pixel_size or wanted.pixel_size
        if not pixel:
            message = f"{difference}; set result.pixel_size to take out the half pixel"
            log.warning("origin_differs", message=message)
            return None
        sign = 0.5 if wanted.origin == "corner" else -0.5
        half = {"x": sign * pixel[0], "y": sign * pixel[1]}
        shift = [half.get(axis, 0.0) for axis in self.axes or result.axis_names]
        log.info("origin_reconciled", shift=shift, message=f"{difference}, so the result is moved by {shift}")
        return shift


def _how_to_match(sides: dict[str, Input]) -> str:
    if all(isinstance(data, Points) for data in sides.values()):
        return "give both the same columns, or name their axes"
    side, deeper = max(sides.items(), key=lambda each: each[1].dimensions)
    if isinstance(deeper, Points):
        return f'to leave out z, set {side}.columns to {{"z":null}}'
    return f"volumes pair only with volumes or with x, y and z; if that is a movie, set {side}.axes=TYX"


def is_blank(data: Any) -> bool:
    return isinstance(data, Points) and not len(data)


def _has_flat_z(data: Input) -> bool:
    """Many programs write z = 0 for 2-D data."""
    if not isinstance(data, Points) or not len(data) or set(data.axes or ()) != {"x", "y", "z"}:
        return False
    z = data.coordinates[:, data.axis_names.index("z")]
    return not (z[0] or z.any())


def _along(points: Points, axes: tuple[str, ...]) -> Points:
    columns = [points.axis_names.index(axis) for axis in axes]
    # An axis that is not scored may still matter, as depth does to the shape of a spot.
    left = {axis: points.coordinates[:, at] for at, axis in enumerate(points.axis_names) if axis not in axes}
    coordinates = points.coordinates.take(columns, axis=1)
    return points.replace(coordinates=coordinates, axes=axes, attributes=points.attributes | left)


def _common_unit(sides: dict[str, Input]) -> str | None:
    by_unit = {data.unit: side for side, data in sides.items()}
    if "px" in by_unit and "nm" in by_unit:
        in_pixels, other = by_unit["px"], by_unit["nm"]
        fix = f"set {in_pixels}.pixel_size (nm per pixel)"
        if not isinstance(sides[in_pixels], Points):
            fix = f"masks are scored in pixels, so give the {other} in pixels too"
        raise InputError("PIXEL_SIZE_MISSING", f"the {in_pixels} is in pixels and the {other} in nm; {fix}")
    unit = next(filter(None, by_unit), None)
    if unit and None in by_unit:
        message = f"the {by_unit[None]} names no unit and is taken to be in {unit}"
        log.info("unit_assumed", input=by_unit[None], message=message)
    return unit
