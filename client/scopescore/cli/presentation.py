"""Scores for people to read."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from scopescore.cli.terminal import complain, exit_status, show, show_json, show_rows

if TYPE_CHECKING:
    from scopescore.scores import Score, Scores


def deliver(scores: "Scores", as_json: bool, tables: Path | None = None, overwrite: bool = False) -> None:
    """Show the scores and save their tables. If a metric failed, so does the command."""
    present(scores, as_json)
    if tables:
        from scopescore.writers import save_tables

        saved = save_tables(scores, tables, overwrite)
        complain("saved", ", ".join(map(str, saved)) or "nothing, as these metrics gave no table")
        if stale := sorted({path for name in scores for path in tables.glob(f"{name}_*.csv")} - set(saved)):
            complain("warning", f"not from this run: {', '.join(map(str, stale))}")
    if errors := [score.error for score in scores.values() if score.error]:
        raise typer.Exit(min(map(exit_status, errors)))


def present(scores: "Scores", as_json: bool) -> None:
    for name, score in scores.items():
        if score.error:
            complain("error", f"{name}: {score.error.message} [{score.error.reason}]")
    if as_json:
        show_json(scores.to_dict())
        return
    for name, score in scores.items():
        if not score.error:
            _show_score(name, score)
    others = {
        event["metric"]: event["needs"] for event in scores.logs if event["event"] == "metric_available"
    }
    for event in scores.logs:
        if event["level"] == "info" and "message" in event and event["event"] != "metric_failed":
            side = event.get("input", "")
            complain("note", event["message"] if side in event["message"] else f"{side}: {event['message']}")
    if others:
        named = [
            f"{name} ({needs.removeprefix(f'{name} ')})" if needs else name
            for name, needs in sorted(others.items(), key=lambda other: bool(other[1]))
        ]
        complain("more with -m", ", ".join(named))


def number(value: float | None) -> str:
    return "undefined" if value is None else str(value) if isinstance(value, int) else f"{value:.10g}"


def _show_score(name: str, score: "Score") -> None:
    used = ", ".join(
        f"{key}={number(value) if isinstance(value, float) else value}"
        for key, value in sorted(score.parameters.items())
        if value not in (None, False)
    )
    show(f"{name} ({used})" if used else name, bold=True)
    rows = [
        (key, f"undefined: {score.undefined[key]}")
        if value is None
        else (key, f"{number(value)} {score.units.get(key, '')}")
        for key, value in score.values.items()
    ]
    sizes = [f"{key} ({len(next(iter(table.values()), ()))} rows)" for key, table in score.tables.items()]
    show_rows([*rows, ("tables", ", ".join(sizes))] if sizes else rows)
