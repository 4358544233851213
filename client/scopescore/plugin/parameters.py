"""Declared parameters: validation, help and JSON Schema from one model."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from scopescore.errors import InputError, unknown_name


class Parameters(BaseModel):
    """The base of every set of parameters. Describe each field, with its unit: errors quote that."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_flag_for_a_number(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """pydantic would take true for 1."""
        value = validate(given)
        if _took_flag_for_number(given, value):
            raise ValueError("it must be a number")
        return value

    @classmethod
    def parse(cls, owner: str, given: Mapping[str, Any]) -> Self:
        """The `given` values over the defaults, or an InputError that names `owner`.parameter."""
        try:
            return cls.model_validate(given)
        except ValidationError as failure:
            # A misspelt name explains a missing one, so it goes first.
            problem, *others = sorted(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise InputError("INVALID_PARAMETER", f"{owner}: {message}")
        name = str(problem["loc"][0])
        if name not in cls.model_fields:
            raise unknown_name("UNKNOWN_PARAMETER", f"{owner} parameter", name, cls.model_fields)
        description = cls.model_fields[name].description
        meaning = f" ({name}: {description})" if description else ""
        if name not in given:
            missing = [str(each["loc"][0]) for each in others if each["loc"] and each["loc"][0] not in given]
            more = f"; also needed: {', '.join(missing)}" if missing else ""
            raise InputError("MISSING_PARAMETER", f"set {owner}.{name}{meaning}{more}")
        raise InputError(
            "INVALID_PARAMETER", f"{owner}.{name} cannot be {given[name]!r:.80}: {message}{meaning}"
        )


def _took_flag_for_number(given: Any, value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return type(given) is bool and type(value) in (int, float)
    # One number often stands for all of several.
    return any(map(_took_flag_for_number, given if isinstance(given, list | tuple) else [given], value))
