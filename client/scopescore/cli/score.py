"""`scopescore score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from scopescore.cli import options
from scopescore.cli.presentation import deliver
from scopescore.cli.terminal import complain, reporting, show, show_json
from scopescore.errors import InputError
from scopescore.report import check_report, write_report

Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a page of plots and of the errors.")
]
Images = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="Raw images for the report: a folder, a stack or a quoted glob."),
]


@options.given(options.backend)
def score(
    backend: Any,
    inputs: Annotated[
        list[str], typer.Argument(metavar="[TRUTH] RESULT", help="Files, folders, quoted globs, or ref:NAME.")
    ],
    metrics: options.Metrics = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
    tables: options.Tables = None,
    report: Report = None,
    images: Images = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    tags: options.Tags = None,
    request_id: Annotated[
        str, typer.Option(metavar="TEXT", help="A server runs the same id only once.")
    ] = "",
    detach: Annotated[
        bool, typer.Option("--detach", help="Leave the job with the server; print its id.")
    ] = False,
) -> None:
    """Score a result against its ground truth, or on its own."""
    truth, result = options.truth_and_result(inputs)
    parameters = options.grouped_assignments(settings)
    extras = options.on_server(backend, tags=tags, request_id=request_id, detach=detach)
    prepare_report(report, images, overwrite)
    if report and detach:
        raise InputError("INVALID_PARAMETER", "--report needs the scores, so leave out --detach")
    call = backend.submit if extras.pop("detach", False) else backend.score
    with reporting() as progress:
        answer = call(truth, result, metrics, parameters, threads=threads, progress=progress, **extras)
    if detach:
        show_json({"run": answer}) if as_json else show(answer)
        return
    try:
        deliver(answer, as_json, tables, overwrite)
    finally:
        # Also when a metric failed, which the report then says.
        given = {"truth": truth, "result": result, "images": images, "overwrite": overwrite}
        deliver_report(answer, report, backend=backend, threads=threads, **given)


def prepare_report(report: Path | None, images: str | None, overwrite: bool) -> None:
    """Refuse a report that cannot be written, before any long work."""
    if report:
        check_report(report, images, overwrite)
    elif images:
        raise InputError("INVALID_PARAMETER", "--images are only shown in a report; add --report FILE.html")


def deliver_report(thing: object, report: Path | None, **keywords: Any) -> None:
    """`write_report`, if one was asked for, with its warnings and progress on the terminal."""
    if report:
        with reporting() as progress:
            write_report(thing, report, progress=progress, **keywords)
        complain("saved", str(report))
