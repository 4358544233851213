"""The `scopescore` program: its commands, and how errors become exit statuses."""

import atexit
import gc
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from scopescore.cli.compare import compare
from scopescore.cli.inspect import inspect
from scopescore.cli.metrics import metrics
from scopescore.cli.score import score
from scopescore.cli.simulate import simulate
from scopescore.cli.sweep import sweep
from scopescore.cli.terminal import complain, exit_status
from scopescore.cli.watch import watch
from scopescore.errors import ScopescoreError, not_installed


def main() -> None:
    # Imports make many objects and little garbage, and collecting at the usual pace slows them by a fifth.
    gc.set_threshold(100_000)
    # Taking all those objects apart at the end would cost as much as importing NumPy did.
    atexit.register(gc.freeze)
    # Some consoles cannot show every character of a file's name.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        # A quoted pattern is one input. On Windows, typer would make it one input for each file.
        _application()(prog_name="scopescore", windows_expand_args=False)
    except (ScopescoreError, ModuleNotFoundError) as failure:
        error = failure if isinstance(failure, ScopescoreError) else not_installed(failure)
        complain("error", f"{error.message} [{error.reason}]")
        sys.exit(exit_status(error))


def _application() -> typer.Typer:
    application = typer.Typer(
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in (score, compare, sweep, metrics, inspect, simulate, watch):
        application.command()(command)
    for entry in entry_points(group="scopescore.commands"):
        try:
            added = entry.load()
        except Exception as error:
            complain("warning", f"the command {entry.name} failed to load: {error}")
            continue
        if isinstance(added, typer.Typer):
            application.add_typer(added, name=entry.name)
        else:
            application.command(entry.name)(added)
    return application


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"scopescore {version('scopescore')}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Tells microscopists how good an analysis result is."""
