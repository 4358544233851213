"""Deciding which column holds what."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scopescore.errors import InputError, unknown_name
from scopescore.events import log
from scopescore.readers.tables.format import TableFormat
from scopescore.readers.tables.names import NANOMETRES, is_named, parse
from scopescore.readers.text import AXES, key

ATTRIBUTES = ("photons", "emitter", "activations", "facultative", "parent")
ROLES = (*AXES, "frame", "track", "channel", *ATTRIBUTES)

Given = Sequence[str | None] | Mapping[str, str | int | None] | None

_SKIPPED = ("", "-", "_", "null", "none")
_LOOK_ALIKES = {
    "z": re.compile(
        r"(?!.*(sigma|err|prec|uncert|std|sd|crlb|slice|zero|zone|zoom))(z.*|(.*\W)?z|depth|axial)"
    ),
    "frame": re.compile(r"(?!.*frames)(.*frame.*|t|f|time.*|position t|slice|plane|image.?(n.*|id)?)"),
}


class Column(NamedTuple):
    at: int
    unit: str


def assign(names: Sequence[str], format: TableFormat, given: Given, owner: str) -> dict[str, Column]:
    """The column of each role that the table fills: as the caller has `given`, else by the format."""
    chosen = _chosen(names, given, owner)
    roles = {role: column for role, column in chosen.items() if column}
    if not any(names) and not given:
        if len(names) not in (2, 3):
            example = json.dumps((["x", "y"] + [None] * len(names))[: min(len(names), 12) or 2])
            raise InputError(
                "COLUMNS_MISSING",
                f"{owner} has {len(names)} column(s) and no header; "
                f"say what each holds by setting columns, as in {example}",
            )
        return {axis: Column(at, "") for at, axis in enumerate(AXES[: len(names)])}
    if not isinstance(given, Sequence):
        free = {at: name for at, name in enumerate(names) if all(at != each.at for each in roles.values())}
        present = {parse(name).quantity for name in free.values()}
        for role, choices in format.columns.items():
            likely = [choice for choice in choices if parse(choice).quantity in present]
            if likely and role not in chosen and (at := _best(free, role, likely, owner)) is not None:
                roles[role] = Column(at, parse(names[at]).unit)
                del free[at]
        if "parent" not in chosen and "track" not in roles:
            roles.pop("parent", None)
        _warn_of_look_alikes(free, [role for role in _LOOK_ALIKES if role not in roles | chosen])
    if "x" not in roles or ("y" not in roles and ("z" in roles or not isinstance(given, Sequence))):
        listed = f" among {', '.join(map(repr, names[:30]))}" if any(names) else ""
        raise InputError(
            "COLUMNS_MISSING",
            f"{owner} has no column for {'y' if 'x' in roles else 'x'}{listed}; "
            'rename them, or set columns, as in {"x": "HEADER", "y": "HEADER"}',
        )
    return roles


def _best(free: Mapping[int, str], role: str, choices: Sequence[str], owner: str) -> int | None:
    def rank(at: int) -> int:
        """Long exports repeat a position in pixels, or with a remark where the unit would be."""
        unit = parse(free[at]).unit
        return 0 if unit in NANOMETRES else 1 if not unit else 2 if unit == "px" else 3

    for choice in choices:
        if found := [at for at, name in free.items() if is_named(name, choice)]:
            found.sort(key=rank)
            if len(found) > 1 and rank(found[0]) == rank(found[1]):
                raise InputError(
                    "AMBIGUOUS_COLUMNS",
                    f"{owner}: both {free[found[0]]!r} and {free[found[1]]!r} could be {role}; "
                    f'rename one, or pick its position by setting columns to {{"{role}": {found[0]}}}',
                )
            return found[0]
    return None


def _chosen(names: Sequence[str], given: Given, owner: str) -> dict[str, Column | None]:
    """The caller's choices. None leaves a role empty."""
    if isinstance(given, Sequence):
        if len(given) > len(names):
            raise InputError(
                "INVALID_PARAMETER", f"columns lists {len(given)} columns, but {owner} has {len(names)}"
            )
        pairs: list[tuple[str, str | int | None]] = [
            (role, at) for at, role in enumerate(given) if role and key(role) not in _SKIPPED
        ]
    else:
        pairs = list((given or {}).items())
    chosen: dict[str, Column | None] = {}
    for text, header in pairs:
        role, unit = parse(text)
        role = "track" if role == "id" and not isinstance(given, Sequence) else role
        if role not in ROLES:
            raise unknown_name("INVALID_PARAMETER", "role in columns (null skips a column):", text, ROLES)
        at = None if header is None else _position(names, header, owner)
        if role in chosen or any(column and column.at == at for column in chosen.values()):
            raise InputError("INVALID_PARAMETER", f"columns uses {role}, or its column, twice")
        chosen[role] = None if at is None else Column(at, unit or parse(names[at]).unit)
    return chosen


def _position(names: Sequence[str], header: str | int, owner: str) -> int:
    if isinstance(header, int):
        if not 0 <= header < len(names):
            raise InputError("INVALID_PARAMETER", f"{owner} has columns 0 to {len(names) - 1}, not {header}")
        return header
    for alike in (str.__eq__, lambda name, wanted: key(name) == key(wanted), is_named):
        found = [at for at, name in enumerate(names) if alike(name, header)]
        if len(found) > 1:
            raise InputError(
                "AMBIGUOUS_COLUMNS", f"{owner} has {header!r} at positions {found}; give columns one of those"
            )
        if found:
            return found[0]
    raise unknown_name("COLUMNS_MISSING", f"column of {owner}:", header, filter(None, names))


def _warn_of_look_alikes(free: Mapping[int, str], roles: Sequence[str]) -> None:
    for role in roles:
        for name in free.values():
            words = re.sub(r" *[\[(].*", "", key(name)).replace("_", " ")
            if _LOOK_ALIKES[role].fullmatch(words):
                log.warning(
                    "column_ignored",
                    column=name,
                    message=f"the table has no {role} column, and {name!r} is not read; if it is the {role}, "
                    f"set columns to {json.dumps({role: name})}, and if not, to {json.dumps({role: None})}",
                )
                break
