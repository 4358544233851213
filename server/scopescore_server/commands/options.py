"""Options that the server's commands share, and the client through which they reach a store."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scopescore.cli import options
from scopescore.cli.options import Command
from scopescore.cli.terminal import complain
from scopescore.errors import InputError

if TYPE_CHECKING:
    from scopescore.remote import Remote

Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A TOML file of server settings.  [env var: SCOPESCORE_CONFIG]"),
]
Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The store's folder.  [env var: SCOPESCORE_DATA]")
]
Owner = Annotated[str, typer.Option("--as", metavar="GROUP", help="Without a server: whose it is.")]


def with_store(*, creates: bool = False, has_owner: bool = False) -> Callable[[Command], Command]:
    """Give a command a client of the named server or else, as an admin, of the store on this machine.

    Only one that `creates` something may start a new store, and only one that `has_owner` takes `--as`.
    """

    def owned(
        server: options.Server = None,
        token: options.Token = None,
        ca: options.Ca = None,
        data: Data = None,
        config: Config = None,
        owner: Owner = "",
    ) -> AbstractContextManager["Remote"]:
        import scopescore

        if server and (data or config or owner):
            raise InputError(
                "INVALID_SETTINGS",
                "--data, --config and --as are for a store on this machine, "
                "but --server or SCOPESCORE_SERVER names a server",
            )
        if server:
            return scopescore.connect(server, token=token, ca=ca)
        here = data or config or os.environ.get("SCOPESCORE_DATA") or os.environ.get("SCOPESCORE_CONFIG")
        if token or ca or (os.environ.get("SCOPESCORE_TOKEN") and not here):
            raise InputError(
                "SERVER_NEEDED",
                "a token or --ca is for a server; name one with --server, or a store with --data",
            )
        return _on_this_machine(data, config, owner, creates)

    def unowned(
        server: options.Server = None,
        token: options.Token = None,
        ca: options.Ca = None,
        data: Data = None,
        config: Config = None,
    ) -> AbstractContextManager["Remote"]:
        return owned(server, token, ca, data, config)

    return options.given(owned if has_owner else unowned)


def _on_this_machine(
    data: Path | None, config: Path | None, owner: str, creates: bool
) -> AbstractContextManager["Remote"]:
    from scopescore_server.embedded import embedded
    from scopescore_server.settings import Settings
    from scopescore_server.store import require_store

    settings = Settings.gather(config, {"data": data})
    if creates:
        complain("note", f"no server is named, so this goes into the store in {settings.data}")
    else:
        require_store(settings.data)
    return embedded(settings, owner)


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)


def when(time: str | None) -> str:
    """A listing's time, to the minute and in this machine's zone."""
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}" if time else ""
