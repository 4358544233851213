"""`scopescore compare`."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scopescore.cli import options
from scopescore.cli.score import Images, Report, deliver_report, prepare_report
from scopescore.cli.standings import cell, reporting_by_entry, show_columns, show_ranking
from scopescore.cli.terminal import complain, exit_status, show, show_json, show_rows
from scopescore.errors import InputError

if TYPE_CHECKING:
    from scopescore.comparison.results import Comparison, Entry, Standings


@options.given(options.backend)
def compare(
    backend: Any,
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="TRUTH RESULT...", help="Files, folders or quoted globs. NAME=RESULT names a result."
        ),
    ],
    metrics: options.Metrics = None,
    settings: options.Settings = None,
    by: Annotated[str | None, typer.Option(metavar="METRIC.VALUE", help="Rank by this value.")] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="One of several data sets; it takes the place of {data} in each path."
        ),
    ] = None,
    no_truth: Annotated[bool, typer.Option("--no-truth", help="All the inputs are results.")] = False,
    confidence: Annotated[float, typer.Option(metavar="P", help="The intervals' confidence.")] = 0.95,
    as_json: options.Json = False,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save all values as comparison.csv there.")
    ] = None,
    report: Report = None,
    images: Images = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    tags: options.Tags = None,
) -> None:
    """Score several results against one truth, and rank them.

    A reader setting for one result alone goes under its name: --set NAME.pixel_size=100.
    """
    import scopescore
    from scopescore.writers import save_table

    truth, *results = [None, *inputs] if no_truth else inputs
    if not results:
        raise InputError("RESULT_MISSING", "give the truth and then the results, or use --no-truth")
    named = _named([str(result) for result in results])
    prepare_report(report, images, overwrite)
    if (table := tables and tables / "comparison.csv") and table.exists() and not overwrite:
        raise InputError("FILE_EXISTS", f"{table} already exists; choose another folder, or overwrite it")
    with reporting_by_entry() as progress:
        comparison = scopescore.compare(
            truth,
            named,
            metrics,
            _grouped(settings, named),
            by=by,
            data=data,
            confidence=confidence,
            remote=None if backend is scopescore else backend,
            tags=tags or (),
            threads=threads,
            progress=progress,
        )
    statuses = [status for entry in comparison.entries for status in _complain(entry)]
    if as_json:
        show_json(comparison.to_dict())
    else:
        _present(comparison)
    if table:
        save_table(comparison.table(), table, overwrite)
        complain("saved", str(table))
    deliver_report(comparison, report, images=images, backend=backend, overwrite=overwrite, threads=threads)
    if statuses:
        raise typer.Exit(min(statuses))


def _named(arguments: list[str]) -> dict[str, str]:
    from scopescore.comparison.comparing import default_names

    # Sweeps leave names like threshold=3.csv, and a shell's pattern leaves only ones that exist.
    splits = [None if os.path.lexists(each) else re.fullmatch(r"([^=/\\]+)=(.+)", each) for each in arguments]
    unnamed = iter(default_names([each for each, split in zip(arguments, splits, strict=True) if not split]))
    named: dict[str, str] = {}
    for argument, split in zip(arguments, splits, strict=True):
        name, path = split.groups() if split else (next(unnamed), argument)
        if name in named:
            raise InputError("DUPLICATE_NAME", f"two results are called {name}; name each, as in NAME={path}")
        named[name] = path
    return named


def _grouped(settings: list[str] | None, results: Collection[str]) -> dict[str, dict[str, Any]]:
    """A result's name may itself hold dots, as fit.v2 does."""
    groups: dict[str, dict[str, Any]] = {}
    for start, values in options.grouped_assignments(settings).items():
        for rest, value in values.items():
            name, _, setting = f"{start}.{rest}".rpartition(".")
            name, setting = (name, setting) if name in results else (start, rest)
            groups.setdefault(name, {})[setting] = value
    return groups


def _complain(entry: "Entry") -> list[int]:
    """Name what failed, and give the exit status of each."""
    from scopescore.comparison.advice import for_result

    errors = {"": entry.error} | {f"{name}: ": score.error for name, score in (entry.scores or {}).items()}
    where = f"{entry.result} on {entry.data}" if entry.data else entry.result
    for metric, error in errors.items():
        if error:
            complain("error", f"{where}: {metric}{for_result(error.message, entry.result)} [{error.reason}]")
    return [exit_status(error) for error in errors.values() if error]


def _present(comparison: "Comparison") -> None:
    for data, standings in comparison.by_data.items():
        if data:
            show(f"Data set {data}", bold=True)
        entries = [entry for entry in comparison.entries if entry.data == data]
        counts = [[side, *(_counts(entry, side) for entry in entries)] for side in ("truth", "result")]
        _show_standings(standings, [row for row in counts if any(row[1:])])
    if comparison.pooled:
        show("All data sets pooled", bold=True)
        _show_standings(comparison.pooled, [])
    every = [*comparison.by_data.values(), comparison.overall]
    if any(each.interval for one in every for row in one.estimates.values() for each in row.values()):
        level = f"{100 * comparison.confidence:g}%"
        show(f"In brackets: {level} intervals, for other frames like these.")
    if not comparison.ranking:
        show("Metrics can disagree, so no winner is named without --by METRIC.VALUE.")


def _counts(entry: "Entry", side: str) -> str:
    if side == "result" and entry.error:
        return "not scored"
    counts = entry.counts.get(side, {})
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count or what != "frames")


def _show_standings(standings: "Standings", counts: list[list[str]]) -> None:
    from scopescore.comparison.pool import NO_DIRECTION

    rows = [["", *standings.estimates], *counts]
    notes: dict[str, dict[str, None]] = {}
    for key in standings.keys:
        estimates = [by_key.get(key) for by_key in standings.estimates.values()]
        units = {each.unit for each in estimates if each and each.unit}
        rows.append([f"{key} ({' or '.join(sorted(units))})" if units else key, *map(cell, estimates)])
        for each in estimates:
            if each and each.why not in ("", NO_DIRECTION):
                kind = "undefined" if each.value is None else "no interval"
                notes.setdefault(f"{kind}: {each.why}", {})[key] = None
    for key, why in standings.incomparable.items():
        notes.setdefault(f"not comparable: {why}", {})[key] = None
    show_columns(rows)
    for note, keys in notes.items():
        named = ", ".join(list(keys)[:4]) + (f" and {len(keys) - 4} more" if len(keys) > 4 else "")
        show_rows([[f"{named}: {note}"]])
    if notes:
        show()
    if ranking := standings.ranking:
        show_ranking(ranking, {name: standings.estimates[name][ranking.by] for name in ranking.order})
        show()
