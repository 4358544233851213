"""What a caller can tell a reader."""

from collections.abc import Iterable
from os import PathLike, fspath
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictInt, field_validator

from scopescore.errors import InputError
from scopescore.plugin.parameters import Parameters

Size = Annotated[float, Field(gt=0)]


class ReaderSettings(Parameters):
    pixel_size: tuple[Size, ...] | None = Field(
        None, min_length=1, max_length=2, description="nm per pixel: one number, or [x, y]"
    )
    columns: list[str | None] | dict[str, str | StrictInt | None] | None = Field(
        None,
        description='what each column holds, as ["frame", "x", "y", null], '
        'or the headers to use, as {"x": "Xc"}',
    )
    channel: str | None = Field(None, description="the one channel to read")
    decimal: Literal[".", ","] | None = Field(None, description="the decimal mark of a text table")
    axes: str | None = Field(None, description="the layout of a label array: YX, ZYX, TYX or TZYX")
    tracks: str | None = Field(None, description="a second table, or a pattern, that holds the track ids")
    labels_are_tracks: bool = Field(False, description="equal labels in two frames are one cell")
    components: bool | Literal["ep"] = Field(
        False,
        description="true splits a binary mask into its connected components; "
        "ep reads the Evaluation Platform's MASK form",
    )
    by_name: bool = Field(
        False, description="pair one-frame files by their names, even if these end in numbers"
    )
    swap_xy: bool = Field(False, description="exchange x and y")
    scale: float | tuple[float, ...] | None = Field(
        None, description="multiplies the coordinates: one number for all axes, or [x, y] or [x, y, z]"
    )
    shift: tuple[float, ...] | None = Field(
        None, min_length=1, description="added to the coordinates, in their unit: [x, y] or [x, y, z]"
    )
    frame_shift: int | None = Field(None, ge=-(2**40), le=2**40, description="added to every frame number")

    @field_validator("pixel_size", "scale", "shift", mode="before")
    @classmethod
    def _numbers(cls, value: Any, info: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, str) and "," in value:
            raise ValueError("write decimals with a point, and several numbers as [x, y]")
        if info.field_name == "scale" and any(factor == 0 for factor in _listed(value)):
            raise ValueError("a factor of 0 would flatten the points")
        return _listed(value) if info.field_name == "pixel_size" and value is not None else value

    @field_validator("columns", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return value.strip("[]").split(",") if isinstance(value, str) else value

    @field_validator("channel", "tracks", mode="before")
    @classmethod
    def _text(cls, value: Any) -> Any:
        if isinstance(value, PathLike):
            return fspath(value)
        return str(value) if isinstance(value, int | float | np.number) else value

    @property
    def pixel(self) -> tuple[float, float] | None:
        """`pixel_size` along x and y."""
        return (self.pixel_size[0], self.pixel_size[-1]) if self.pixel_size else None

    def given(self, *names: str) -> dict[str, Any]:
        """What the caller set, of these settings or else of all, as JSON data."""
        chosen = self.model_fields_set.intersection(names or self.model_fields_set)
        given = self.model_dump(mode="json", include=chosen, exclude_none=True) if chosen else {}
        if len(given.get("pixel_size", ())) == 1:
            [given["pixel_size"]] = given["pixel_size"]
        return given

    def refuse(self, names: Iterable[str], what: str) -> None:
        """Raise if any of these settings is in use, since they mean nothing for `what`."""
        for name in names:
            if (value := getattr(self, name)) is not None and value is not False:
                raise InputError(
                    "INVALID_PARAMETER", f"the setting {name} does not apply to {what}; remove it"
                )


MASK_SETTINGS = ("axes", "labels_are_tracks", "components")
CELL_FILE_SETTINGS = ("tracks", "by_name")
TABLE_SETTINGS = ("columns", "channel", "decimal")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]
