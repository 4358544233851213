"""A report as one HTML text, which loads nothing and runs no script but its own."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from scopescore import events, readers, work
from scopescore.comparison.results import DATA
from scopescore.errors import ScopescoreError, legible
from scopescore.events import log
from scopescore.report import messages, summary, wording
from scopescore.report.charts import Chart
from scopescore.report.details import Detailed, detailed
from scopescore.report.figures import as_image
from scopescore.report.gallery import names, table_charts
from scopescore.report.overlay.backdrops import RawImages
from scopescore.report.overlay.scene import Scene
from scopescore.report.overlay.scenes import scenes
from scopescore.report.standings import standing_charts
from scopescore.report.subject import MOST_DATA_SETS, MOST_RESULTS, DataSet

SCENE_BYTES = 12_000_000
CHART_BYTES = 4_000_000
"""With the tables, which have a limit of rows, these keep a report under 20 MB."""

_SCRIPTS = ("drawing.js", "viewport.js", "viewer.js")


def page(thing: object, sets: list[DataSet], images: object, backend: Any) -> str:
    overview = summary.overview(thing, sets, backend)
    charts: list[Chart] = []
    found: list[Scene] = []
    with events.collect() as logged:
        for data in sets[:MOST_DATA_SETS]:
            results = list(_detailed(data, backend))
            charts += table_charts(data, {each.name: each.scores for each in results}, len(sets) > 1)
            raw = _raw(images if images is not None else data.images or None, data.name)
            found += scenes(data.name * (len(sets) > 1), results, raw, overview.by.partition(".")[0])
        drawn = [scene.described(SCENE_BYTES / len(found)) for scene in found]

    leading = standing_charts(thing)
    # Narrow charts go last, where they can share a row.
    charts.sort(key=lambda chart: len(chart.panels) < 3)
    pictures = list(_pictures(leading + charts, names(sets)))
    left_out = _left_out(sets, len(leading) + len(charts) - len(pictures))
    style, script = _asset("page.css"), '"use strict";\n' + "".join(map(_asset, _SCRIPTS))
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = wording.printable
    return legible(
        environment.get_template("page.html").render(
            overview=overview,
            warnings=overview.warnings + messages.told(logged, ["warning"]),
            leading=pictures[: len(leading)],
            charts=pictures[len(leading) :],
            scenes=[scene for scene in drawn if scene["frames"]],
            left_out=left_out,
            style=style,
            script=script,
            style_hash=_hash(style),
            script_hash=_hash(script),
        )
    )


def _detailed(data: DataSet, backend: Any) -> Iterator[Detailed]:
    """The scores stand even if their inputs are gone, so that only costs the report a part."""
    for result in data.results[:MOST_RESULTS]:
        try:
            if result.load:
                yield detailed(result, backend)
        except ScopescoreError as error:
            message = f"the report cannot draw the errors of {result.name}: {error.message}"
            log.warning("errors_not_drawn", reason=error.reason, message=message)


def _raw(images: object, data: str) -> RawImages | None:
    try:
        given = str(images).replace(DATA, data) if readers.is_path(images) else images
        return None if given is None else RawImages(given)
    except ScopescoreError as error:
        log.warning("images_left_out", message=f"the report leaves out the raw images: {error.message}")
        return None


def _pictures(charts: list[Chart], results: list[str]) -> Iterator[tuple[Chart, str]]:
    spent = 0
    for done, chart in enumerate(charts):
        work.progress("plotting", done, len(charts))
        image = as_image(chart, results)
        if (spent := spent + len(image)) > CHART_BYTES:
            return
        yield chart, image


def _left_out(sets: list[DataSet], charts: int) -> list[str]:
    notes = []
    if len(sets) > MOST_DATA_SETS:
        notes.append(f"Curves and errors are drawn for the first {MOST_DATA_SETS} of {len(sets)} data sets.")
    if (most := max((len(data.results) for data in sets), default=0)) > MOST_RESULTS:
        notes.append(f"Curves and errors are drawn for the first {MOST_RESULTS} of {most} results.")
    if charts:
        notes.append(f"{charts} further charts are left out, to keep this file small.")
    if any(not result.load for data in sets for result in data.results):
        notes.append("The errors are not drawn, since the report was not given the truth and the result.")
    return notes


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
