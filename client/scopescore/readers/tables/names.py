"""What a column's name says: a quantity, and perhaps a unit."""

import re
from functools import lru_cache
from typing import NamedTuple

from scopescore.readers.text import key

NANOMETRES = {"nm": 1.0, "um": 1e3, "mm": 1e6, "m": 1e9, "angstrom": 0.1}

_UNITS = {
    "nm": "nm|nano|nanomet(?:er|re)s?",
    "um": "[u\xb5\u03bc]m|microns?|micromet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "angstrom": "\xe5|angstroms?",
    "px": "px|pix|pixels?",
    "photon": "photons?",
    "": r"a\.?u\.?|-|",
}
_ANY_UNIT = re.compile("|".join(f"({forms})" for forms in _UNITS.values()))
_BRACKETED = re.compile(r"(.*?)[ _]*[\[({]\s*([^\[\](){}]*?)\s*[\])}]")
_ENDING = "|".join(_UNITS[unit] for unit in ("nm", "um", "mm", "px"))
_SUFFIXED = re.compile(rf"(.+?(?=[ _./])|[xyz])(?:[ _./]+(?:in[ _])?)?({_ENDING})\.?")


class Name(NamedTuple):
    quantity: str
    """In lower case, without spaces and punctuation."""
    unit: str
    """Its usual short form, or as written if it is not known; empty when there is none."""


@lru_cache(maxsize=1024)
def parse(name: str) -> Name:
    """Takes "X (nm)", "x [nm]", "x_nm" and "xnm" alike."""
    text = key(name)[:200].lstrip("#% ")
    match = _BRACKETED.fullmatch(text) or _SUFFIXED.fullmatch(text)
    quantity, unit = match.groups() if match else (text, "")
    return Name(re.sub(r"[\W_]", "", quantity), unit_named(unit))


def unit_named(text: str) -> str:
    found = _ANY_UNIT.fullmatch(key(text))
    return list(_UNITS)[found.lastindex - 1] if found and found.lastindex else text


def is_named(name: str, wanted: str) -> bool:
    """Whether a header is the `wanted` one, which takes any unit unless it names one."""
    found, target = parse(name), parse(wanted)
    return found.quantity == target.quantity and target.unit in ("", found.unit)
