"""What to plot. It follows from the names of tables and columns, so a plugin's tables are plotted too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.scores import Score, Table

Values = NDArray[Any]

MOST_STEPS = 300
"""Along one line. Longer tables are averaged in runs of rows."""
_MOST_PANELS = 6
_SHARES = (
    "det",
    "seg",
    "precision",
    "recall",
    "f",
    "f1",
    "jaccard",
    "accuracy",
    "panoptic_quality",
    "mean_matched_iou",
)
_FIRST = (
    "det",
    "seg",
    "precision",
    "recall",
    "f",
    "f1",
    "count_ratio",
    "rmsmd",
    "rmse_lateral",
    "rmse_axial",
    "mean_matched_iou",
)
_COUNTS = {"truth", "result", "correct", "tp", "fp", "fn", "vertices", "edges", "seg_objects"}
_TITLES = {
    "det": "DET",
    "seg": "SEG",
    "f": "F",
    "f1": "F1",
    "jaccard": "Jaccard index",
    "rmsmd": "RMSMD",
    "mean_matched_iou": "mean IoU of pairs",
}
_IN_LENGTHS = ("z", "displacement", "distance")


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    x: Values
    y: Values
    band: tuple[Values, Values] | None = None
    """Drawn around a long line, and as bars on a short one."""
    faint: bool = False
    """The raw data behind the line of the same name."""


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    x_label: str
    lines: list[Line]
    ticks: list[str] = field(default_factory=list)
    """What the positions 0, 1, 2 ... along x stand for, if they are classes."""
    level: float | None = None
    """A value of y that means something, such as a threshold."""
    is_share: bool = False
    is_count: bool = False


@dataclass(frozen=True, eq=False)
class Standing:
    """A panel with a row for each result."""

    title: str
    x_label: str
    rows: Mapping[str, tuple[float, tuple[float, float] | None]]
    """Each result's value and interval."""
    level: float | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    key: str
    title: str
    caption: str
    panels: Sequence[Panel | Standing]
    leads: bool = False
    """Whether it deserves the page's width, even with two panels."""


@dataclass(frozen=True)
class _Plotted:
    """One table of one metric, from every result that has it."""

    metric: str
    name: str
    tables: dict[str, Table]
    units: dict[str, str]
    length: str

    @property
    def columns(self) -> list[str]:
        """Those that hold numbers."""
        every = (item for table in self.tables.values() for item in table.items())
        return list(dict.fromkeys(name for name, values in every if values.dtype.kind != "U"))

    def label(self, column: str) -> str:
        unit = self.units.get(column, self.length if column in _IN_LENGTHS else "pixels" * (column == "size"))
        title = _TITLES.get(column, column.replace("_", " ").replace("rmse", "RMSE"))
        return f"{title} ({unit})" if unit else title

    def panel(
        self, column: str, x_label: str, x: Callable[[Table], Values], ticks: list[str] | None = None
    ) -> Panel:
        tables = {name: table for name, table in self.tables.items() if column in table}
        lines = [_line(name, x(table), table[column]) for name, table in tables.items()]
        is_share = column in _SHARES and not self.units.get(column)
        level = 1 if column == "count_ratio" else None
        is_count = all(
            table[column].dtype.kind in "iu" and table[column].min() >= 0 for table in tables.values()
        )
        return Panel(self.label(column), x_label, lines, ticks or [], level, is_share, is_count)

    def scores(self, *besides: str) -> list[str]:
        """The columns worth a panel, the most telling first."""
        others = [name for name in self.columns if name not in besides]
        first = [name for name in _FIRST if name in others]
        return list(dict.fromkeys(first + [name for name in others if name not in _COUNTS])) or others

    def chart(self, title: str, caption: str, panels: list[Panel]) -> Chart:
        key, title = (
            joint.join(filter(None, [self.metric, end])) for joint, end in ((".", self.name), (": ", title))
        )
        if any(line.band for panel in panels for line in panel.lines):
            caption += " Lines are means over runs of rows, and bands span each run's least and greatest."
        return Chart(key, title, caption.strip(), panels)


def charts(results: Mapping[str, Mapping[str, Score]], length: str = "") -> list[Chart]:
    """A chart for each table that has a form we know, with a line for each result. `length` is their unit."""
    plotted: dict[tuple[str, str], _Plotted] = {}
    for result, scores in results.items():
        for metric, score in scores.items():
            for name, table in _tables(score):
                each = plotted.setdefault((metric, name), _Plotted(metric, name, {}, {}, length))
                each.tables[result] = table
                each.units.update(score.units)
    drawn = (_chart(each) for each in plotted.values())
    return [chart for chart in drawn if chart and chart.panels]


def _tables(score: Score) -> Iterator[tuple[str, Table]]:
    """The score's tables that have rows, with what follows from their columns."""
    distances = {}
    for name, table in score.tables.items():
        if not len(next(iter(table.values()), ())):
            continue
        if {"tp", "fn"} <= table.keys() and name != "thresholds":
            table = table | {"truth": table["tp"] + table["fn"]}
            if "fp" in table and name == "frames":
                table["count_ratio"] = (table["tp"] + table["fp"]) / np.where(
                    table["truth"], table["truth"], np.nan
                )
        if name.endswith("_partners") and "distance" in table:
            distances[f"share of the {name.removesuffix('_partners')}'s points"] = table["distance"]
        if {"error_x", "error_y"} <= table.keys():
            distances["share of the pairs, in x-y"] = np.hypot(table["error_x"], table["error_y"])
        if "error_z" in table:
            distances["share of the pairs, in z"] = np.abs(table["error_z"])
        yield name, table
    # The last hundredth would squeeze all the rest against the axis.
    share = np.linspace(0, 0.99, 100)
    if curves := {key: found for key, each in distances.items() if len(found := _quantiles(each, share))}:
        yield "distances", {"share": share, **curves}


def _quantiles(distances: Values, shares: Values) -> Values:
    """Of those that are finite. One sort is quicker than a selection for each share."""
    ordered = np.sort(distances)
    count = int(ordered.searchsorted(np.inf))
    return ordered[(np.ceil(shares * count).astype(np.int64) - 1).clip(0)] if count else ordered[:0]


def _chart(plotted: _Plotted) -> Chart | None:
    name, columns = plotted.name, plotted.columns
    if name == "frames" and "frame" in columns:
        shown = plotted.scores("frame")[:_MOST_PANELS]
        caption = "A count ratio above 1 means more objects than the truth has." * ("count_ratio" in shown)
        return plotted.chart(
            "frame by frame", caption, [plotted.panel(y, "frame", _of("frame")) for y in shown]
        )
    if "threshold" in columns:
        shown = [y for y in plotted.scores("threshold") if y != "mean_matched_iou"][:4]
        panels = [plotted.panel(y, "threshold", _of("threshold")) for y in shown]
        return plotted.chart(
            "by threshold", "The later a curve falls, the more exact are the outlines.", panels
        )
    if name.startswith("by_") and columns:
        return _by_class(plotted)
    if name == "distances" and "share" in columns:
        caption = "How many lie within each distance of their partner, up to 99%. Further left is better."
        return plotted.chart("distances", caption, [_cumulative(plotted, y) for y in columns[1:]])
    if {"frequency", "frc", "smoothed"} <= set(columns):
        panel = _over_raw(plotted, "frequency", "frc", "smoothed")
        panel = replace(panel, x_label="spatial frequency (1/nm)", title="correlation", level=1 / 7)
        caption = "The resolution is the period at which the smoothed curve first falls to 1/7 (dotted)."
        return plotted.chart("Fourier ring correlation", caption, [panel])
    if {"distance", "count", "fit"} <= set(columns):
        caption = (
            "The distances counted in each bin (faint; means over neighbouring bins), and the fitted model."
        )
        return plotted.chart("distances", caption, [_over_raw(plotted, "distance", "count", "fit")])
    return None


def _by_class(plotted: _Plotted) -> Chart:
    """Tables of hard cases: a class is a number, or a range in two columns X_from and X_to or X_below."""
    start = plotted.columns[0]
    what = start.removesuffix("_from")
    stop = next((end for end in (f"{what}_to", f"{what}_below") if end in plotted.columns), start)
    pairs = (
        zip(table[start].tolist(), table[stop].tolist(), strict=True) for table in plotted.tables.values()
    )
    ranges = sorted({pair for each in pairs for pair in each})
    widths = np.diff(ranges)
    even = np.allclose(widths, widths[0]) and (start == stop or len(ranges) > 2)
    ticks = [] if even else [f"{low:g}\N{EN DASH}{high:g}" for low, high in ranges]

    def x(table: Table) -> Values:
        if start == stop:
            return table[start]
        return (
            (table[start] + table[stop]) / 2
            if even
            else np.searchsorted(np.array(ranges)[:, 0], table[start])
        )

    shown = plotted.scores(start, stop, "f1")
    shown = [y for y in shown if y in _FIRST] or shown[:_MOST_PANELS]
    panels = [plotted.panel(y, plotted.label(what), x, ticks=ticks) for y in shown]
    caption = ""
    if "truth" in plotted.columns and "truth" not in shown:
        panels.append(
            replace(plotted.panel("truth", plotted.label(what), x, ticks=ticks), title="number in the truth")
        )
        caption = "Trust a class only as far as it has members; the last panel counts them."
    return plotted.chart(plotted.name.replace("_", " "), caption, panels)


def _cumulative(plotted: _Plotted, column: str) -> Panel:
    lines = [
        Line(name, table[column], table["share"]) for name, table in plotted.tables.items() if column in table
    ]
    return Panel(column, plotted.label("distance"), lines, is_share=True)


def _over_raw(plotted: _Plotted, x: str, raw: str, smooth: str) -> Panel:
    behind, panel = (plotted.panel(y, plotted.label(x), _of(x)) for y in (raw, smooth))
    lines = [
        replace(line, band=None, faint=each is behind) for each in (behind, panel) for line in each.lines
    ]
    return replace(behind, lines=lines, is_count=False)


def _of(column: str) -> Callable[[Table], Values]:
    return lambda table: table[column]


def _line(name: str, x: Values, y: Values) -> Line:
    order = x.argsort(kind="stable")
    x, y = x[order], np.where(np.isfinite(y), y, np.nan)[order]
    if len(x) <= MOST_STEPS:
        return Line(name, x, y)
    starts = np.linspace(0, len(x), MOST_STEPS, endpoint=False).astype(np.int64)
    known = np.add.reduceat(np.isfinite(y), starts, dtype=np.int64)
    mean = np.add.reduceat(np.nan_to_num(y), starts) / np.where(known, known, np.nan)
    middle = np.add.reduceat(x, starts, dtype=np.float64) / np.diff(starts, append=len(x))
    return Line(name, middle, mean, (np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)))
