"""`scopescore metrics`."""

from typing import Annotated, Any

import typer

import scopescore
from scopescore.cli import options
from scopescore.cli.terminal import complain, show, show_json, show_rows
from scopescore.declarations import sections
from scopescore.errors import unknown_name


@options.given(options.backend)
def metrics(
    backend: Any,
    name: Annotated[str | None, typer.Argument(help="A metric or simulator to describe in full.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the installed metrics and simulators, or describe one."""
    catalog = backend.metrics()
    declared = catalog["simulators"] | catalog["metrics"]
    if name is not None and name not in declared:
        raise unknown_name("UNKNOWN_METRIC", "metric", name, declared)
    if as_json:
        show_json(declared[name] if name else catalog)
    elif name:
        _describe(declared[name])
    else:
        for group in ("metrics", "simulators"):
            show(group.capitalize(), bold=True)
            show_rows((key, entry["summary"]) for key, entry in catalog[group].items())
    # In this process they were named as they failed.
    if backend is not scopescore:
        for plugin, cause in catalog["broken_plugins"].items():
            complain("warning", f"plugin {plugin} failed to load: {cause}")


def _describe(declared: dict[str, Any]) -> None:
    show(f"{declared['name']} (version {declared['version']})", bold=True)
    show_rows([[declared["summary"]]])
    for title, rows in sections(declared).items():
        show(title, bold=True)
        show_rows(rows)
