"""Telling a decimal comma from a thousands separator."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from scopescore.events import log
from scopescore.readers.text.header import is_number, split

GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \xa0\u202f\u2019]\d{3})+([.,]\d*)?")
"""A number that may have thousands separators."""
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)


def decimal_mark(lines: Sequence[str], separator: str, columns: Collection[int], name: str) -> str:
    """The table's decimal mark: that of its first number which can be read in only one way.

    The columns to be read have the first say. A number with the other mark is then refused, by its line.
    """
    # Between commas, a decimal comma has to be quoted.
    sign = '"' if separator == "," else ","
    has_sign = sign in "".join(lines)
    if not has_sign and separator != ";":
        return "."
    first = next(at for at, line in enumerate(lines) if sign in line) if has_sign else 0
    sample = lines[max(0, first - 100) :][:1000]

    def wanted() -> Iterator[str]:
        """Row by row, since the first mostly settles it."""
        rows = (split(line, separator) for line in sample)
        return (row[at] for row in rows for at in columns if at < len(row))

    if (mark := _evident(wanted())) or separator == ",":
        return mark or "."
    rows = [split(line, separator) for line in sample]
    if mark := _evident(cell for row in rows for cell in row):
        return mark
    if separator == ";":
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        points = _presence(".", rows, columns)
        return "." if {True} in points and {True, False} not in points else ","
    if not _are_fixed_decimals(rows, columns):
        return "."
    log.warning(
        "decimal_comma_assumed",
        message=f"{name}: numbers such as {next(cell for cell in wanted() if ',' in cell)} are read with a "
        "decimal comma; if it separates thousands, save the file without it",
    )
    return ","


def _evident(cells: Iterable[str]) -> str | None:
    numbers = filter(None, map(_DECIMAL.fullmatch, cells))
    return next((number[1] for number in numbers if not GROUPED.fullmatch(number[0])), None)


def _are_fixed_decimals(rows: Sequence[list[str]], columns: Collection[int]) -> bool:
    """Whether x and y have a comma in every row. Among thousands, numbers below 1,000 would have none."""
    if any("." in cell and is_number(cell) for row in rows for cell in row):
        return False
    commas = _presence(",", rows, columns)
    return {True, False} not in commas and commas.count({True}) >= 2


def _presence(mark: str, rows: Sequence[list[str]], columns: Collection[int]) -> list[set[bool]]:
    """For each column, whether its numbers have the mark: all, none or some of them."""
    return [{mark in row[at] for row in rows if at < len(row) and is_number(row[at])} for at in columns]
