"""The Cell Tracking Challenge's folders."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from scopescore.data import Masks, Source
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.cells.files import Role, is_image, named, note_unused, two_files
from scopescore.readers.cells.images import ImageFile, open_image
from scopescore.readers.cells.labels import frame_axes, read_frame
from scopescore.readers.cells.track_table import read_track_table
from scopescore.readers.location import Location, digest
from scopescore.readers.settings import ReaderSettings

Files = dict[tuple[int, int], Path]
"""By rising (frame, slice). A whole frame's slice is -1."""


def read_folder(location: Location, role: Role, settings: ReaderSettings) -> Masks:
    settings.refuse(["tracks", "axes", "components", "by_name"], "a Cell Tracking Challenge folder")
    masks = _result(location) if role == "result" else _truth(location, role)
    return masks.replace(labels_are_tracks=True) if settings.labels_are_tracks else masks


def _result(location: Location) -> Masks:
    if location.side == "truth":
        raise InputError(
            "RESULT_AS_TRUTH",
            f"{location.path} is a result folder, but was given as the truth; put NN_GT first and NN_RES "
            'second or, to take it as the truth after all, name "mask*.tif" in it and set truth.tracks to '
            "its res_track.txt",
        )
    masks, used = _movie(location, "mask", "res_track.txt")
    if masks is None:
        raise InputError("FRAMES_MISSING", f"{location.path} has no masks, named as in mask000.tif")
    return masks.replace(source=_source(masks, used))


def _truth(location: Location, role: Role) -> Masks:
    def inner(name: str) -> Location | None:
        folder = named(location.path.iterdir(), name)
        return Location(folder, location.side, location.takes) if folder and folder.is_dir() else None

    tracked = inner("tra") if role == "truth" else location
    markers, used = _movie(tracked, "man_track", "man_track.txt") if tracked else (None, [])
    outlined = inner("seg") if role == "truth" and location.side != "result" else None
    files = _numbered(outlined, r"man_seg_?(\d{1,9})(?:_(\d{1,9}))?", []) if outlined else {}
    if files:
        outlines = _masks(files, None if markers is None else markers.axes)
        markers = Masks([], outlines.axes) if markers is None else markers
        markers = markers.replace(parts={**markers.parts, "outlines": outlines})
    if markers is None:
        raise InputError(
            "FRAMES_MISSING",
            f"{location.path} has no images such as TRA/man_track000.tif"
            + " or SEG/man_seg000.tif" * (location.side != "result"),
        )
    if location.side == "result":
        log.warning(
            "truth_as_result",
            message=f"{location.path.name} is a truth folder, so its TRA markers are scored as the result",
        )
    source = replace(_source(markers, [*used, *files.values()]), kind="markers")
    return markers.replace(source=source)


def _movie(location: Location, prefix: str, table_name: str) -> tuple[Masks | None, list[Path]]:
    """A folder's frames with its track table, if it has one, and the files that those are."""
    table = named(location.files, table_name)
    files = _numbered(location, prefix + r"_?(\d{1,9})()", [table] if table else [])
    lineage = read_track_table(table) if table else None
    frames = [frame for frame, _ in files]
    needed = {frame + 1 for frame in frames[:-1] if table or prefix == "man_track"}
    if lineage is not None and len(lineage):
        needed |= {int(lineage.begin.min()), int(lineage.end.max())}
    if missing := sorted(needed.difference(frames)):
        raise InputError(
            "FRAMES_MISSING",
            f"{location.path} lacks frame {missing[0]}, such as {prefix}{missing[0]:03}.tif; "
            "every frame needs an image, blank if it has no cell",
        )
    if not files:
        return None, []
    masks = _masks(files)
    if lineage is not None:
        masks = masks.replace(parts={"lineage": lineage}, labels_are_tracks=True)
    return masks, [*files.values(), *([table] if table else [])]


def _numbered(location: Location, stem: str, also_used: Sequence[Path]) -> Files:
    pattern, files = re.compile(stem + r"\.\w+", re.IGNORECASE), Files()
    for path in location.files:
        if (found := pattern.fullmatch(path.name)) and is_image(path):
            frame, plane = int(found[1]), int(found[2] or -1)
            if (owner := files.setdefault((frame, plane), path)) != path:
                raise two_files(owner, path, f"frame {frame}")
    used = {*files.values(), *also_used}
    # Passing over a misnamed outline would change SEG without a trace.
    for path in location.files:
        if path not in used and path.name.lower().startswith("man_") and is_image(path):
            raise InputError(
                "UNKNOWN_FORMAT",
                f"{path} does not belong here by its name; a truth has TRA/man_track000.tif, "
                "SEG/man_seg000.tif and, for a slice, SEG/man_seg_000_000.tif",
            )
    note_unused(location, used)
    return dict(sorted(files.items()))


def _masks(files: Files, axes: str | None = None) -> Masks:
    sources: list[Path | ImageFile] = list(files.values())
    if axes is None and any(plane >= 0 for _, plane in files):
        axes = "TZYX"
    elif axes is None:
        sources[0] = first = open_image(next(iter(files.values())))
        axes = f"T{frame_axes(first)}"
    return Masks(
        [
            partial(read_frame, source, "YX" if plane >= 0 else axes[1:])
            for (_, plane), source in zip(files, sources, strict=True)
        ],
        axes,
        [frame for frame, _ in files],
        names=[path.name for path in files.values()],
        planes=[plane for _, plane in files],
    )


def _source(masks: Masks, used: Sequence[Path]) -> Source:
    return Source(
        kind="cells", format="ctc", digest=digest(used), first_frame=0, frame_names=tuple(masks.names)
    )
