"""Numbers and names as people read them."""

import math
import re
from typing import Any

from scopescore.errors import legible

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def number(value: Any) -> str:
    """Four significant digits, but never so few that a share short of 1 reads as 1."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "undefined"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if isinstance(value, int) or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.10g}" if 0.9999 < value < 1 else f"{value:#.4g}"


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def unit(text: str) -> str:
    return text.replace("^2", "\N{SUPERSCRIPT TWO}")


def printable(text: str) -> str:
    """Without what a file's name can hold, but neither a page nor a picture."""
    return _CONTROL_CHARACTERS.sub("?", legible(text))
