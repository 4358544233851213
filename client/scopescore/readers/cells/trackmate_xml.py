"""The XML that TrackMate saves, and its export of tracks alone. It is streamed, and only numbers are kept."""

from array import array
from operator import itemgetter
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data import Points, Source
from scopescore.data.arrays import Columns
from scopescore.data.numbers import whole_numbers
from scopescore.data.ordering import distinct
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers import limits
from scopescore.readers.cells.graph import with_families
from scopescore.readers.cells.positions import cell_points, chosen_rows, without_flat_z
from scopescore.readers.cells.trackmate import EDGE, SPOT, divided, in_pixels, linked_spots
from scopescore.readers.location import Location
from scopescore.readers.settings import CELL_FILE_SETTINGS, MASK_SETTINGS, ReaderSettings

LONGEST_TAG = 2**24
DEEPEST = 100

_CHUNK = 2**20
_SPOT, _EDGE, _DETECTION = itemgetter(*SPOT.values()), itemgetter(*EDGE.values()), itemgetter(*"txyz")


def read_xml(location: Location, settings: ReaderSettings) -> Points:
    settings.refuse([*MASK_SETTINGS, *CELL_FILE_SETTINGS, "decimal"], "TrackMate's XML")
    path = location.path
    file = _File(path)
    spots = _columns(file.spots, [*SPOT, "visible"], path)
    visible = spots.pop("visible") != 0
    spots["position"] = np.column_stack([spots.pop(axis) for axis in "xyz"])
    if file.particles:
        family, spots["cell"] = spots["cell"], np.arange(len(visible))
        cells = with_families(spots, family, path, "give the XML that TrackMate saves")
    else:
        edges = _columns(file.edges, [*EDGE, "track"], path)
        hidden_spots, hidden_tracks = np.count_nonzero(~visible), 0
        if file.chosen is not None:
            chosen = np.isin(edges["track"], file.chosen)
            edges, hidden_tracks = chosen_rows(edges, chosen), len(distinct(edges["track"][~chosen]))
        if hidden_spots or hidden_tracks:
            log.info(
                "filters_applied",
                message=f"{path.name}: left out the {hidden_spots} spot(s), and the links of the "
                f"{hidden_tracks} track(s), that TrackMate's filters hide",
            )
        cells = linked_spots(spots, visible, edges, path)
    cells, applied = without_flat_z(cells), dict[str, object]()
    if file.sizes and all(0 < size < np.inf for size in file.sizes[:2]):
        settings.refuse(["pixel_size"], "an XML file that gives its own")
        cells = divided(cells, [size if 0 < size < np.inf else 1 for size in file.sizes])
    else:
        cells, applied = in_pixels(cells, file.unit, path, settings)
    frames = np.concatenate([cells["frame"], whole_numbers(file.frames, f"the frames of {path}")])
    source = Source(kind="cells", format="trackmate", first_frame=0, settings=applied)
    return cell_points(cells, frames, source, path.name)


def _columns(numbers: "array[float]", roles: list[str], path: Path) -> Columns:
    rows: NDArray[Any] = np.asarray(numbers).reshape(-1, len(roles))
    return {
        role: values if role in "xyz" else whole_numbers(values, f"{(SPOT | EDGE).get(role, role)} in {path}")
        for role, values in zip(roles, rows.T, strict=True)
    }


class _File:
    def __init__(self, path: Path) -> None:
        self.spots, self.edges, self.frames = array("d"), array("d"), array("d")
        self.chosen: array[float] | None = None
        self.sizes: list[float] = []
        self.unit, self.particles = "", 0
        self._path, self._track, self._depth = path, -1.0, 0
        self._ended: list[str] = []
        """The tags that ended in this chunk, which `_depth` still counts. Noting them runs no Python."""
        self._parser = expat.ParserCreate(intern=None)
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._ended.append
        # Without a document type there are no entities, which could swell or name other files.
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        try:
            self._parse()
        except InputError:
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise InputError("DAMAGED_FILE", f"{path} is damaged or cut short: {error}") from None

    def _parse(self) -> None:
        limits.check_bytes(size := self._path.stat().st_size, self._path)
        with self._path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                self._parser.Parse(chunk)
                self._depth -= len(self._ended)
                self._ended.clear()
                if file.tell() - self._parser.CurrentByteIndex > LONGEST_TAG:
                    raise self._error("TOO_LARGE", f"a tag is over {LONGEST_TAG:,} bytes long")
                limits.check_rows(len(self.spots) // 6 + len(self.edges) // 3, self._path)
                work.progress(f"reading {self._path.name}", file.tell(), size)
        self._parser.Parse(b"", True)

    def _start(self, tag: str, given: dict[str, str]) -> None:
        self._depth += 1
        if self._depth - len(self._ended) > DEEPEST:
            raise self._error("TOO_LARGE", f"elements are nested over {DEEPEST} deep")
        try:
            # Nearly all elements are of the first two kinds.
            if tag == "Spot":
                cell, frame, x, y, z = _SPOT(given)
                visible = float(given.get("VISIBILITY", 1))
                self.spots.fromlist([float(cell), float(frame), float(x), float(y), float(z), visible])
            elif tag == "Edge":
                source, target = _EDGE(given)
                self.edges.fromlist([float(source), float(target), self._track])
            else:
                self._take(tag, given)
        except InputError:
            raise
        except KeyError as error:
            raise self._error("DAMAGED_FILE", f"a {tag} lacks its {error.args[0]}") from None
        except ValueError as error:
            raise self._error("DAMAGED_FILE", f"a {tag} has a value that is no number ({error})") from None

    def _take(self, tag: str, given: dict[str, str]) -> None:
        match tag:
            case "detection":
                self.spots.fromlist([self.particles, *map(float, _DETECTION(given)), 1])
            case "particle":
                self.particles += 1
            case "Track":
                self._track = float(given["TRACK_ID"])
            case "SpotsInFrame":
                self.frames.append(float(given["frame"]))
            case "FilteredTracks":
                self.chosen = array("d")
            case "TrackID" if self.chosen is not None:
                self.chosen.append(float(given["TRACK_ID"]))
            case "Model" | "Tracks":
                self.unit = given.get("spatialunits") or given.get("spaceUnits", "")
            case "ImageData":
                self.sizes = [
                    float(given.get(name) or 0) for name in ("pixelwidth", "pixelheight", "voxeldepth")
                ]
            case "SpotID":
                raise self._error("UNKNOWN_FORMAT", "this layout is too old; save it with a newer TrackMate")

    def _refuse_doctype(self, *declaration: object) -> None:
        raise self._error("UNKNOWN_FORMAT", "TrackMate writes no DOCTYPE, and none is read; remove it")

    def _error(self, reason: str, problem: str) -> InputError:
        return InputError(reason, f"{self._path}, line {self._parser.CurrentLineNumber}: {problem}")
