"""`scopescore reference`."""

from typing import Annotated, Any

import typer

from scopescore.cli import options
from scopescore.cli.terminal import reporting, show, show_json, show_rows
from scopescore.errors import InputError
from scopescore_server.commands.options import command_group, when, with_store

reference = command_group("Store ground truths, to score against as ref:NAME.")

Name = Annotated[str, typer.Argument(metavar="[GROUP/]NAME[@VERSION]")]


@reference.command()
@with_store(creates=True, has_owner=True)
def add(
    store: Any,
    name: str,
    truth: Annotated[str, typer.Argument(help="A file, folder or quoted glob.")],
    description: Annotated[str, typer.Option(metavar="TEXT", help="What it is.")] = "",
    share: Annotated[
        list[str] | None, typer.Option(metavar="GROUP", help="Who else can use it; '*' is all.")
    ] = None,
    hidden: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC.VALUE", help="Hide it, and give others only this value."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME.PARAMETER=VALUE",
            help="A reader setting of truth; with --hidden also hidden.digits, hidden.quota, "
            "hidden.min_objects and the metrics' parameters.",
        ),
    ] = None,
) -> None:
    """Store a ground truth as the next version of NAME, and print its full name."""
    parameters = options.grouped_assignments(settings)
    reading = parameters.pop("truth", {})
    if parameters and not hidden:
        raise InputError("INVALID_PARAMETER", f"--set {next(iter(parameters))}.* applies only with --hidden")
    rules = parameters.pop("hidden", {}) | {"values": hidden, "parameters": parameters} if hidden else None
    with reporting() as progress:
        stored = store.references.add(
            name, truth, reading, description=description, shared=share or (), hidden=rules, progress=progress
        )
    show(stored["name"])


@reference.command("list")
@with_store()
def list_references(store: Any, as_json: options.Json = False) -> None:
    """List the references that you can use."""
    references = store.references.list()
    if as_json:
        show_json(references)
        return
    rows = [
        (
            entry["name"],
            when(entry["created"]),
            _contents(entry),
            ", ".join(entry["shared"]),
            entry["description"],
        )
        for entry in references
    ]
    show_rows([("name", "created", "contents", "shared with", "description"), *rows], indent=0)


@reference.command()
@with_store(has_owner=True)
def share(
    store: Any, name: Name, groups: Annotated[list[str] | None, typer.Argument(help="'*' is all.")] = None
) -> None:
    """Let just these other groups use a reference."""
    with reporting():
        store.references.share(name, groups or ())


@reference.command()
@with_store(has_owner=True)
def delete(store: Any, name: Annotated[str, typer.Argument(metavar="[GROUP/]NAME@VERSION")]) -> None:
    """Delete one version for good."""
    store.references.delete(name)


def _contents(entry: dict[str, Any]) -> str:
    contents = entry["contents"]
    sizes = [f"{contents[what]} {what}" for what in ("rows", "images") if what in contents]
    return ", ".join(sizes + (["hidden"] if entry["hidden"] else []))
