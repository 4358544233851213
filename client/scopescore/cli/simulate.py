"""`scopescore simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from scopescore import work
from scopescore.cli import options
from scopescore.cli.terminal import reporting, show, show_rows
from scopescore.errors import InputError


@options.given(options.backend)
def simulate(
    backend: Any,
    name: Annotated[str, typer.Argument(help="A simulator, as `scopescore metrics` lists them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the files.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="PARAMETER=VALUE", help="VALUE is JSON, or else text."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Default: a fresh one, which is shown.")
    ] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    tags: options.Tags = None,
) -> None:
    """Simulate a truth, and estimates at the information limit."""
    from scopescore.writers import RECORD

    # Messages call a parameter NAME.PARAMETER, as they do a metric's.
    parameters = {key.removeprefix(f"{name}."): value for key, value in options.assignments(settings).items()}
    if (out / RECORD).exists() and not overwrite:
        raise InputError(
            "FILE_EXISTS", f"{out} already holds a simulation; choose another folder, or --overwrite"
        )
    with reporting() as progress, work.limit(threads, progress):
        simulation = backend.simulate(
            name, parameters, seed=seed, threads=threads, **options.on_server(backend, tags=tags)
        )
        paths = simulation.save(out, overwrite=overwrite)
    show(f"{name} (seed {simulation.seed})", bold=True)
    sizes = {
        stem: f"{len(data)} {'rows' if hasattr(data, 'coordinates') else 'frames'}"
        for stem, data in simulation.items()
    }
    show_rows((str(path), sizes.get(path.stem, "parameters and logs")) for path in paths)
