"""Options that several commands share."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import scopescore
from scopescore.errors import InputError

Command = Callable[..., None]

Ca = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Use TLS, trusting this PEM authority.  [env var: SCOPESCORE_CA]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print strict JSON.")]
Metrics = Annotated[
    list[str] | None,
    typer.Option(
        "-m", "--metric", metavar="NAME", help="A metric to run. Default: those that suit the input."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are already there.")]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", envvar="SCOPESCORE_SERVER", help="Work on this server, not in process."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME.PARAMETER=VALUE",
        help="A metric's parameter, or a reader setting of truth or result. VALUE is JSON, or else text.",
    ),
]
Tables = Annotated[Path | None, typer.Option(metavar="DIR", help="Save every table there as CSV.")]
Tags = Annotated[
    list[str] | None, typer.Option("--tag", metavar="TEXT", help="A label in the server's history.")
]
Token = Annotated[
    str | None, typer.Option(metavar="SECRET", help="Safer from other users' eyes as SCOPESCORE_TOKEN.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most threads. Default: all cores.")
]


def truth_and_result(inputs: list[str]) -> tuple[str | None, str]:
    if len(inputs) > 2:
        raise InputError("TOO_MANY_INPUTS", f"got {len(inputs)} inputs, not one or two; put a glob in quotes")
    return inputs[0] if len(inputs) == 2 else None, inputs[-1]


def assignments(texts: list[str] | None) -> dict[str, Any]:
    """`--set KEY=VALUE` options by key. The last of a key counts."""
    values = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError("INVALID_PARAMETER", f"--set needs NAME=VALUE, not {text!r}")
        try:
            values[key.strip()] = json.loads(value)
        except ValueError:
            values[key.strip()] = value
    return values


def grouped_assignments(texts: list[str] | None) -> dict[str, dict[str, Any]]:
    """`--set NAME.PARAMETER=VALUE` options by name and parameter."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in assignments(texts).items():
        name, dot, parameter = key.partition(".")
        if not dot:
            raise InputError(
                "INVALID_PARAMETER",
                f"say whose {key} it is: --set METRIC.{key}=..., truth.{key} or result.{key}",
            )
        groups.setdefault(name, {})[parameter] = value
    return groups


@contextmanager
def backend(server: Server = None, token: Token = None, ca: Ca = None) -> Iterator[Any]:
    """What has `score`, `live`, `simulate` and `metrics`: a client of the server, or the library itself."""
    if server:
        with scopescore.connect(server, token=token, ca=ca) as remote:
            yield remote
    else:
        yield scopescore


def given(provider: Callable[..., AbstractContextManager[Any]]) -> Callable[[Command], Command]:
    """Fill a command's first parameter from `provider`, whose options become the command's too."""

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command).parameters.values()
        further = inspect.signature(provider).parameters

        def run(**arguments: Any) -> None:
            with provider(**{name: arguments.pop(name) for name in further}) as provided:
                command(provided, **arguments)

        parameters = [*own, *further.values()]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def on_server(backend: Any, **options: Any) -> dict[str, Any]:
    """Those of the options that were given. Only a server knows them."""
    used = {name: value for name, value in options.items() if value}
    if used and backend is scopescore:
        raise InputError(
            "SERVER_NEEDED", "--tag, --request-id and --detach need a server; name one with --server"
        )
    return used
