"""Which files belong to an input, and which frame each one is."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from scopescore.data.frame_names import frame_number, natural_order, stem
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.location import Location, head_of

TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG = b"\x89PNG"
NPY = b"\x93NUMPY"

_IMAGE_SUFFIXES = {".tif", ".tiff", ".png", ".npy", ".jpg", ".jpeg", ".pkl", ".pickle"}

Role = Literal["truth", "markers", "result"]
"""The Cell Tracking Challenge's NN_GT, NN_GT/TRA and NN_RES."""


def is_image(path: Path) -> bool:
    """By its name too, so that a damaged or unsuitable image is refused and not passed over."""
    return path.suffix.lower() in _IMAGE_SUFFIXES or head_of(path, 8).startswith((*TIFF, PNG, NPY))


def challenge_folder(location: Location) -> Role | None:
    if not location.path.is_dir():
        return None
    folder = location.path.resolve().name.lower()
    names = [path.name.lower() for path in location.files]
    if "res_track.txt" in names or (folder.endswith("_res") and any(re.match(r"mask\d", n) for n in names)):
        return "result"
    if any(name.startswith("man_track") for name in names):
        return "markers"
    inner = [path for path in location.path.iterdir() if path.is_dir()]
    holds_truth = any(next(path.glob("man_*"), None) for path in inner if path.name.lower() in ("tra", "seg"))
    return "truth" if holds_truth else None


def named(paths: Iterable[Path], name: str) -> Path | None:
    """The path with this lower-case name, in whatever case."""
    return next((path for path in sorted(paths) if path.name.lower() == name), None)


def frames_of(files: Sequence[Path], by_name: bool) -> tuple[dict[Path, int], bool]:
    """Each one-frame file's number, rising, and whether those are only places in the order of names."""
    numbers = {path: number for path in files if (number := frame_number(path.name)) is not None}
    if by_name := by_name or len(numbers) < len(files):
        ordered = sorted(files, key=lambda path: natural_order(path.name))
        places: dict[str, int] = {}
        numbers = {path: places.setdefault(stem(path.name), len(places)) for path in ordered}
    owners: dict[int, Path] = {}
    for path, number in numbers.items():
        if (owner := owners.setdefault(number, path)) != path:
            raise two_files(
                owner, path, f"named {stem(path.name)}" if by_name else f"frame {number}", not by_name
            )
    return {owners[number]: number for number in sorted(owners)}, by_name


def two_files(first: Path, second: Path, what: str, could_be_named: bool = False) -> InputError:
    other_way = ", or set by_name=true if the numbers in their names are no frames" * could_be_named
    return InputError(
        "DUPLICATE_FRAME",
        f"{first} and {second} are both {what}; pick one set of files with a quoted pattern{other_way}",
    )


def note_unused(location: Location, used: Collection[Path]) -> None:
    """Say which files were passed over, and refuse one whose name makes it a frame like the others."""
    unused = sorted(set(location.files).difference(used))
    series = {_without_numbers(path) for path in used} if unused else set()
    for path in unused:
        if _without_numbers(path) in series:
            raise InputError(
                "UNKNOWN_FORMAT",
                f"{path} is named like the other frames but cannot be read like them; "
                "a table without cells still needs its header",
            )
    if unused:
        log.info(
            "files_ignored",
            count=len(unused),
            message=f"read {len(used)} file(s) and passed over {len(unused)}, such as {unused[0].name}",
        )


def _without_numbers(path: Path) -> str:
    return re.sub(r"[0-9]+", "0", path.name)
