"""`scopescore history`."""

from typing import Annotated, Any

import typer

from scopescore.cli import options
from scopescore.cli.presentation import deliver, number
from scopescore.cli.terminal import reporting, show, show_json, show_rows
from scopescore.errors import InputError
from scopescore_server.commands.options import when, with_store

_VALUES_SHOWN = 3


@with_store()
def history(
    store: Any,
    run: Annotated[
        str | None, typer.Argument(help="Wait for this run to end, and show its whole result.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TEXT", help="List only runs with it.")
    ] = None,
    most: Annotated[int, typer.Option(min=0, metavar="N", help="List the newest N; 0 for all.")] = 50,
    as_json: options.Json = False,
    tables: options.Tables = None,
    overwrite: options.Overwrite = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop RUN.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Delete RUN for good.")] = False,
    share: Annotated[
        list[str] | None, typer.Option(metavar="GROUP", help="Who else may see RUN; '' is none.")
    ] = None,
) -> None:
    """List a server's runs, or fetch, cancel, share or delete one."""
    if run is None:
        if cancel or delete or share or tables:
            raise InputError("INVALID_PARAMETER", "say which run: scopescore history RUN ...")
        _list(store.history.list(tags or (), most or None), as_json)
        return
    if share:
        with reporting():
            store.history.share(run, [group for group in share if group])
    if cancel:
        show(store.history.cancel(run)["state"])
    if delete:
        store.history.delete(run)
    if not (share or cancel or delete):
        deliver(store.history.scores(run), as_json, tables, overwrite)


def _list(runs: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        show_json(runs)
        return
    rows = [
        (
            run["id"],
            when(run["created"]),
            run["user"] or run["owner"],
            run["state"],
            _subject(run),
            _outcome(run),
        )
        for run in runs
    ]
    show_rows([("run", "created", "by", "state", "input and tags", "values"), *rows], indent=0)


def _subject(run: dict[str, Any]) -> str:
    request = run["request"]
    truth, result = (request.get("inputs", {}).get(side, {}).get("name", "") for side in ("truth", "result"))
    words = [truth if truth.startswith("ref:") else "", request.get("simulator") or result or run["kind"]]
    return " ".join([*filter(None, words), *(f"#{tag}" for tag in run["tags"])])


def _outcome(run: dict[str, Any]) -> str:
    if run["error"]:
        return str(run["error"]["reason"])
    return "; ".join(
        f"{metric}: "
        + " ".join(f"{name}={number(value)}" for name, value in [*values.items()][:_VALUES_SHOWN])
        for metric, values in run["values"].items()
    )
