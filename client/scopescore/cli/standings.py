"""Estimates and rankings for people to read, in `compare` and `sweep` alike."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from shutil import get_terminal_size
from typing import TYPE_CHECKING

from scopescore.cli.terminal import reporting, show, show_rows
from scopescore.work import Watcher

if TYPE_CHECKING:
    from scopescore.comparison.results import Estimate, Ranking

_MOST_RANKED = 10


def brief(value: float) -> str:
    """Four significant digits, but never so few that a share short of 1 reads as 1."""
    if 0.9999 < value < 1:
        return f"{value:.10g}"
    return f"{value:.0f}" if isinstance(value, int) or 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def cell(estimate: "Estimate | None") -> str:
    if estimate is None or estimate.value is None:
        return "-" if estimate is None else "undefined"
    interval = " [{}, {}]".format(*map(brief, estimate.interval)) if estimate.interval else ""
    return brief(estimate.value) + interval


def show_columns(rows: Sequence[Sequence[str]]) -> None:
    """A table whose first column is repeated for as many of the others as fit side by side."""
    first, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    groups: list[list[int]] = [[]]
    for column, width in enumerate(widths):
        used = 2 + first + sum(widths[each] for each in groups[-1])
        if groups[-1] and used + width > get_terminal_size((120, 0)).columns:
            groups.append([])
        groups[-1].append(column)
    for group in groups:
        for label, *cells in rows:
            show(f"  {label:{first}}{''.join(cells[each].ljust(widths[each]) for each in group)}".rstrip())
        show()


def show_ranking(ranking: "Ranking", estimates: "dict[str, Estimate]") -> None:
    """`estimates` has the value that each of the ranked has."""
    if ranking.order:
        show(f"Ranking by {ranking.by} ({ranking.better} is better)", bold=True)
        rows, place, behind = [["1", ranking.order[0], cell(estimates[ranking.order[0]])]], 1, 0.0
        for position, lead in enumerate(ranking.leads[: _MOST_RANKED - 1], 2):
            place, behind = place if lead.size.value == behind else position, lead.size.value or 0
            noise = {True: ", within the noise", False: ", beyond the noise", None: ""}[lead.within_noise]
            gap = f"behind by {cell(lead.size)}{noise}" if behind else "tied"
            rows.append([str(place), lead.over, cell(estimates[lead.over]), gap])
        show_rows(rows)
        if (hidden := len(ranking.order) - len(rows)) > 0:
            show(f"  and {hidden} more")
    show_rows(("not ranked:", name, why) for name, why in list(ranking.left_out.items())[:_MOST_RANKED])
    show(ranking.verdict, bold=True)


@contextmanager
def reporting_by_entry() -> Iterator[Watcher]:
    """As `reporting`, with each warning naming the result or trial that it is about."""
    from structlog.contextvars import get_contextvars

    from scopescore.comparison.advice import for_plan, for_result

    def name_entry(record: logging.LogRecord) -> bool:
        if entry := get_contextvars().get("entry"):
            message, result = record.getMessage(), get_contextvars().get("result_name")
            record.msg, record.args = (
                f"{entry}: {for_result(message, result) if result else for_plan(message)}",
                (),
            )
        return True

    logger = logging.getLogger("scopescore")
    logger.addFilter(name_entry)
    try:
        with reporting() as progress:
            yield progress
    finally:
        logger.removeFilter(name_entry)
