"""The frames of one data set as one metric judged them, within a budget of bytes."""

import json
import math
import zlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Masks
from scopescore.data.arrays import Integers
from scopescore.errors import InputError
from scopescore.events import log, plain
from scopescore.report.details import Detailed
from scopescore.report.overlay import backdrops
from scopescore.report.overlay.outcomes import JOINED, WRONG, Codes, Verdict
from scopescore.report.overlay.shapes import Shapes, shapes

MOST_FRAMES = 1000
MOST_MARKS = 40_000
"""Of one side in one frame: what a browser still draws smoothly."""
MOST_OUTLINES = 60_000
"""In one scene, since tracing them takes time."""
_BYTES_PER_MARK = 6
_SAMPLE = 100_000
"""So many objects are enough to tell where they lie."""


@dataclass(eq=False)
class Scene:
    title: str
    judged: list[tuple[Detailed, Verdict]]
    images: Masks | None = None

    def __post_init__(self) -> None:
        first, verdict = self.judged[0]
        self._truth, self._unit = first.truth, first.result.unit
        self._scored = [side for side in (first.truth, first.result) if side is not None]
        self._pooled, self._outlines = verdict.frames is None, 0
        sides = [*self._scored, *(detailed.result for detailed, _ in self.judged)]
        self._dimensions = max(side.dimensions for side in sides)
        self._box = _bounds([shapes(side, None).centres for side in dict.fromkeys(sides)])
        # A hundred-thousandth of the field, which is far below any localization error.
        side = max(self._box[2] - self._box[0], self._box[3] - self._box[1]) if self._box else 1e3
        self._decimals = 5 - math.floor(math.log10(side))

    def described(self, budget: float) -> dict[str, Any]:
        """The worst frames that fit, as the viewer's script takes them."""
        frames, errors, order = self._frames()
        shown: dict[int, dict[str, Any]] = {}
        spent = 0
        for place in order[:MOST_FRAMES].tolist():
            work.progress("drawing frames", len(shown), min(len(order), MOST_FRAMES))
            stop = self._stop(None if self._pooled else int(frames[place]), budget)
            stop["errors"] = errors[:, place].tolist()
            spent += _size(stop)
            if shown and (spent > budget or self._outlines > MOST_OUTLINES):
                break
            shown[place] = stop
        stops = [shown[place] for place in sorted(shown)]
        return {
            "title": self.title,
            "unit": self._unit or "",
            "results": [detailed.name for detailed, _ in self.judged],
            "words": dict(self.judged[0][1].words),
            "has_truth": self._truth is not None,
            "frames": stops,
            "notes": self._notes(stops, len(frames), bool(errors.any())),
        }

    def _frames(self) -> tuple[Integers, Integers, Integers]:
        """The frames, each result's errors in them, and the order in which they deserve a place."""
        if self._pooled:
            return np.zeros(1, np.int64), np.zeros((len(self.judged), 1), np.int64), np.zeros(1, np.int64)
        scored = [verdict.frames for _, verdict in self.judged if verdict.frames is not None]
        frames = np.unique(np.concatenate(scored))
        errors = np.array([verdict.errors(frames) for _, verdict in self.judged])
        # Every result gets its own worst frames. Ties go to those that spread evenly over the movie.
        place = np.arange(len(frames))
        spread = -np.where(place, place & -place, len(frames))
        worse = np.array([np.sort(-each).searchsorted(-each) for each in errors])
        return frames, errors, np.lexsort((spread, np.where(errors, worse, len(frames)).min(axis=0)))

    def _stop(self, frame: int | None, budget: float) -> dict[str, Any]:
        """One position of the slider. A frame too full for the budget is cut down to a window."""
        truth = shapes(self._truth, frame)
        results = [
            shapes(detailed.result if v.moved is None else v.moved, frame) for detailed, v in self.judged
        ]
        codes = [
            (verdict.truth.of(frame, truth.keys), verdict.result.of(frame, result.keys))
            for (_, verdict), result in zip(self.judged, results, strict=True)
        ]
        sides = [truth, *results]
        sizes = [side.image.shape[:-3:-1] for side in sides if side.image is not None]
        stop: dict[str, Any] = {"frame": frame, "backdrop": self._backdrop(frame, sizes, budget / 2)}
        box = backdrops.extent(sizes[0], self._scored) if sizes else self._box
        stop["box"] = stop["backdrop"]["box"] if stop["backdrop"] else box or (0, 0, 1, 1)
        most = min(MOST_MARKS, int(budget / _BYTES_PER_MARK / len(sides)))
        while True:
            kept: Sequence[Any] = [slice(None)] * len(sides)
            if max(map(len, sides)) > most:
                stop["window"], kept = _window(sides, codes[0], stop["box"], most)
                if not stop["backdrop"] and not sizes:
                    stop["backdrop"] = backdrops.density(max(sides, key=len).centres, stop["box"], budget / 2)
            stop["marks"] = self._marks(frame, sides, codes, kept, stop.get("window"))
            if _size(stop) <= budget or (most := most // 2) < 100:
                return stop

    def _marks(
        self,
        frame: int | None,
        sides: list[Shapes],
        codes: list[tuple[Codes, Codes]],
        kept: Sequence[Any],
        window: backdrops.Box | None,
    ) -> str:
        truth, *results = (side.take(rows) for side, rows in zip(sides, kept, strict=True))
        self._outlines += sum(len(side) for side in (truth, *results) if side.image is not None)
        described = []
        for (_, verdict), result, (own, other), rows in zip(
            self.judged, results, codes, kept[1:], strict=True
        ):
            marks = result.described(self._decimals)
            marks |= {"codes": _digits(other[rows]), "truth_codes": _digits(own[kept[0]])}
            marks["scored"] = verdict.frames is None or frame in verdict.frames
            if verdict.captions and frame is not None:
                marks["caption"] = verdict.captions[frame]
            if verdict.partners is not None and len(truth):
                partners = verdict.partners[result.keys]
                places = truth.keys.searchsorted(partners).clip(max=len(truth) - 1)
                marks["partners"] = np.where(truth.keys[places] == partners, places, -1).tolist()
            if links := verdict.links:
                here = np.flatnonzero((links["frame"] == frame) | (frame is None))
                if window:
                    x, y = links["x"][here], links["y"][here]
                    here = here[(window[0] < x) & (x < window[2]) & (window[1] < y) & (y < window[3])]
                ends = np.column_stack([links[name][here] for name in ("from_x", "from_y", "x", "y")])
                marks["links"] = plain(ends.round(self._decimals))
                marks["link_codes"] = _digits(links["error"][here] != "missed")
            described.append(marks)
        text = json.dumps(
            {"truth": truth.described(self._decimals), "results": described}, separators=(",", ":")
        )
        return b64encode(zlib.compress(text.encode())).decode()

    def _backdrop(
        self, frame: int | None, sizes: list[tuple[int, ...]], room: float
    ) -> dict[str, Any] | None:
        if self.images is None or (frame is None and len(self.images) > 1):
            return None
        images = self.images if frame is None else self.images.during(frame, frame)
        if not len(images):
            return None
        try:
            drawn, size = backdrops.picture(images[0], self._scored, room)
            if sizes and size != sizes[0]:
                sized = [" x ".join(map(str, each)) for each in (size, sizes[0])]
                raise InputError("SHAPE_MISMATCH", f"it has {sized[0]} pixels, and the masks {sized[1]}")
        except InputError as error:
            log.warning(
                "images_left_out", message=f"the report leaves out {images.names[0]}: {error.message}"
            )
            self.images = None
            return None
        return drawn | {"name": images.names[0]}

    def _notes(self, stops: list[dict[str, Any]], frames: int, has_errors: bool) -> list[str]:
        """What is left out, and how it is drawn."""
        notes = []
        if len(stops) < frames:
            choice = "those with the most errors" if has_errors else "evenly spread"
            notes.append(
                f"Only {len(stops):,} of {frames:,} frames are drawn ({choice}), to keep this file small. "
                f"The other {frames - len(stops):,} are left out here, but count in the scores."
            )
        if any("window" in stop for stop in stops):
            notes.append(
                "There are too many objects to draw. Those outside the dashed window, placed where errors "
                "are densest, are left out here and in the legend's counts, but count in the scores."
            )
        if any(stop["backdrop"] and "is_density" in stop["backdrop"] for stop in stops):
            notes.append("Zoom out for the density of all points, in grey.")
        if self.judged[0][1].captions:
            notes.append(
                "SEG is scored on these images alone. An object that is not outlined does not count."
            )
        if self._dimensions > 2 and not all(
            isinstance(side, Masks) and (side.planes >= 0).all() for side in self._scored
        ):
            notes.append(
                "Objects are projected onto the x-y plane, and a raw volume shows its maximum along z."
            )
        if self.images is not None and not self._pooled and (bare := sum(not s["backdrop"] for s in stops)):
            notes.append(f"No raw image has the number or name of {bare:,} of these {len(stops):,} frames.")
        if withheld := self.judged[0][0].withheld:
            notes.append(f"The truth and the errors are left out, as the truth is not at hand: {withheld}.")
        return notes


def _bounds(positions: list[NDArray[np.float64]]) -> backdrops.Box | None:
    """Around all positions, unless a few strays would shrink the rest to a dot."""
    if not sum(map(len, positions)):
        return None
    sample = np.concatenate([each[:: len(each) // _SAMPLE + 1] for each in positions])
    least, low, high, most = np.percentile(sample, (0, 1, 99, 100), axis=0, method="nearest")
    span = float((high - low).max() or (most - least).max()) or 1.0
    low, high = np.maximum(least, low - span) - span / 50, np.minimum(most, high + span) + span / 50
    high = np.maximum(high, np.nextafter(low, np.inf))
    return float(low[0]), float(low[1]), float(high[0]), float(high[1])


def _window(
    sides: list[Shapes], codes: tuple[Codes, Codes], box: backdrops.Box, most: int
) -> tuple[backdrops.Box, list[Integers]]:
    """The largest square about the densest errors with at most `most` objects a side, and their rows."""
    wrong = [np.flatnonzero(each % JOINED == WRONG) for each in codes]
    step, fullest = sum(map(len, wrong)) // _SAMPLE + 1, max(sides, key=len)
    spots = np.concatenate([side.centres[rows[::step]] for side, rows in zip(sides, wrong, strict=False)])
    x, y = (spots if len(spots) else fullest.centres[:: len(fullest) // _SAMPLE + 1]).T
    counts, *edges = np.histogram2d(x, y, 16, [box[::2], box[1::2]])
    peak = np.unravel_index(counts.argmax(), counts.shape)
    centre = np.array([edge[at : at + 2].mean() for edge, at in zip(edges, peak, strict=True)])
    # A sample gives a square that is somewhat too large, so that only what lies in it is looked at closely.
    half = math.inf
    for side in sides:
        step = len(side) // _SAMPLE + 1
        if (rank := 2 * most // step + 10) < len(reach := side.reach(centre, slice(None, None, step))):
            half = min(half, np.partition(reach, rank)[rank])
    near = [side.within(centre, half) for side in sides]
    reaches = [side.reach(centre, rows) for side, rows in zip(sides, near, strict=True)]
    half = min([half, *(np.partition(reach, most)[most] for reach in reaches if len(reach) > most)])
    left, top, right, bottom = np.concatenate([centre - half, centre + half]).tolist()
    return (left, top, right, bottom), [rows[reach < half] for rows, reach in zip(near, reaches, strict=True)]


def _digits(codes: NDArray[Any]) -> str:
    return (codes.astype(np.uint8) + ord("0")).tobytes().decode()


def _size(stop: dict[str, Any]) -> int:
    return len(json.dumps(stop))
