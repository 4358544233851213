"""Finding where a table starts, and how its cells are separated."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

SEPARATORS = "\t;,| "
"""In the order in which they are tried. A space stands for any run of white space."""
MOST_TITLES = 200
ROW_NAMES = "each row starts with its name, as R writes it, name that column too or save with row.names=FALSE"

IsHeader = Callable[[list[str]], bool]

_NUMBER = re.compile(r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_BEFORE_UNIT = re.compile(r" +(?=[\[(])")
# A spreadsheet's error cell, such as #N/A, starts a row and not a comment.
COMMENT = re.compile(r"\s*(?!#N/A|#[A-Z/0]+[!?]|#+[,;\t][-\d])([#%]|sep=.$)")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))


@dataclass(frozen=True)
class Header:
    names: list[str]
    """Empty strings when the table has no header."""
    separator: str
    lines: int
    """How many lines lie above the first row."""
    titles: list[str]
    """The lines above the header that are neither blank nor comments."""


@lru_cache(maxsize=256)
def key(name: str) -> str:
    """A column's name without regard to case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).translate(_INVISIBLE).lower().split())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_blank(line: str) -> bool:
    """Spreadsheets write an empty row as its separators."""
    return not line.strip(SEPARATORS + '"\xa0\x1a')


def have_row_names(lines: Sequence[str], separator: str) -> bool:
    """Whether each line starts with a name of its own in quotes, which the numbers after it lack."""
    start = re.compile(rf'("[^"]*"){re.escape(separator)}.*?(?<![^{separator}])[-\d]')
    names = {found[1] for line in lines if (found := start.match(line))}
    return len(names) == len(lines) > 0


def rows_of(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    """A `csv.reader` over the lines."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(rows_of([line], separator))]
    except csv.Error:
        return [line]


def find_header(lines: Sequence[str], is_header: IsHeader, headerless: bool) -> Header | None:
    """The header that `is_header` accepts. Only text may lie above it, so no row passes for a title."""
    found: Header | None = None
    titles: list[str] = []
    comment: tuple[str, ...] = ()
    plain = 0
    for at, line in enumerate(lines):
        if is_blank(line):
            continue
        if COMMENT.match(line):
            accepted = (names for names, _ in _readings(line.lstrip("#% \t")) if is_header(_keys(names)))
            comment = next(accepted, comment)
            # "#,x,y" names its first column.
            if not (line[1:2] in set("\t;,|") and is_header(_keys(split(line, line[1])))):
                continue
        if reading := next((each for each in _readings(line) if is_header(_keys(each[0]))), None):
            names, separator = reading
            found = Header(list(names), separator, at + 1, titles.copy())
        elif found and (found.separator != " " or any(map(is_number, split(line, " ")))):
            return found
        elif separator := _separator_of_numbers(line):
            cells = _without_empty_end(split(line, separator))
            if len(comment) == len(cells):
                return Header(list(comment), separator, at, titles)
            if len(cells) > 1 or (not titles and all(map(_is_lone_number, lines[at : at + MOST_TITLES]))):
                # A line of the same shape with one bad cell is a damaged row, which reading will name.
                damaged = all(_is_like_a_row(title, separator, len(cells)) for title in titles)
                start = lines.index(titles[0]) if titles else at
                return Header([""] * len(cells), separator, start, []) if headerless and damaged else None
        elif comment and not found:
            for separator in SEPARATORS:
                if len(cells := split(line, separator)) == len(comment) and sum(map(is_number, cells)) > 1:
                    return Header(list(comment), separator, at, titles)
        titles.append(line)
        if (plain := plain + 1) > MOST_TITLES:
            break
    if comment and not plain:
        return Header(list(comment), ",", len(lines), [])
    return found


def _keys(names: Iterable[str]) -> list[str]:
    return [key(name) for name in names]


@lru_cache(maxsize=16)
def _readings(line: str) -> list[tuple[tuple[str, ...], str]]:
    """The line's names under each separator. Cached, as a folder's files share their header."""
    return [(tuple(names), separator) for names, separator in _split_every_way(line)]


def _split_every_way(line: str) -> Iterator[tuple[list[str], str]]:
    for separator in SEPARATORS[:-1]:
        if separator in line:
            names = split(line, separator)
            # A spreadsheet that misread the separator saves the whole header as one quoted cell.
            yield (split(names[0], separator) if len(names) == 1 else names), separator
    words = [word.replace("\xa0", " ") for word in split(_BEFORE_UNIT.sub("\xa0", line), " ")]
    if not any(map(is_number, words)):
        yield words, " "


def _without_empty_end(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator_of_numbers(line: str) -> str:
    """The separator under which the line is all numbers, or "" if there is none."""
    for separator in SEPARATORS:
        if separator in line or separator == " ":
            cells = _without_empty_end(split(line, separator))
            if cells and all(map(is_number, cells)):
                return separator
    return ""


def _is_like_a_row(line: str, separator: str, width: int) -> bool:
    cells = split(line, separator)
    return len(cells) == width and sum(map(is_number, cells)) >= width - 1 > 0


def _is_lone_number(line: str) -> bool:
    return is_blank(line) or (is_number(line) and "," not in line)
