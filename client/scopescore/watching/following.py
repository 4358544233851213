"""Following a folder into which another program writes a file for each frame."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from time import monotonic
from typing import Literal, NamedTuple

import psutil

from scopescore.data import Input
from scopescore.data.frame_names import frame_number, natural_order, stem
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.cells.files import two_files
from scopescore.readers.location import head_of
from scopescore.sweeps.records import Stamp, stamp

TRACK_TABLE = "res_track.txt"
"""What a Cell Tracking Challenge result ends with."""

_MASK = re.compile(r"mask_?\d+\.", re.IGNORECASE)
_IMAGES = {".tif", ".tiff", ".png", ".npy"}
_TEXTS = {".csv", ".tsv", ".txt", ".dat", ".xls"}
_FRAMES = _IMAGES | _TEXTS | {".parquet", ".h5", ".hdf5", ".mat", ".smlm"}
_TEMPORARY = re.compile(
    r"^[.~#]|^te?mp[^a-z]|~$|[._-](te?mp|part|partial|crdownload|lock)(\.|$)", re.IGNORECASE
)
_LINE_ENDS = (b"\n", b"\r", b"\n\0", b"\r\0")
_GAP_SECONDS = 1
"""How much longer a frame waits if the one before it has not appeared: several threads may be writing."""
_MENTION_SECONDS = 3


class Arrival(NamedTuple):
    path: Path
    data: Input | InputError


@dataclass
class _Pending:
    state: Stamp
    since: float = 0.0
    unreadable: InputError | None = None
    mentioned: bool = False


class Follower:
    """Gives each frame's file once, in order, when it is complete.

    Args:
        place: a folder, or a pattern for the names in one.
        read: decodes a whole file. It is told whether files go by name, not by number.
        settle: how long a file must have stayed the same.
        patience: how long a file that stays incomplete holds up the later ones.
    """

    def __init__(
        self, place: Path, read: Callable[[Path, bool], Input], by_name: bool, settle: float, patience: float
    ) -> None:
        is_pattern = not place.is_dir() and bool(set(place.name) & set("*?["))
        self._folder, self._pattern = (place.parent, place.name) if is_pattern else (place, "*")
        if not self._folder.is_dir():
            raise InputError("FILE_NOT_FOUND", f"there is no folder {self._folder} to watch")
        self._read, self._by_name, self._settle, self._patience = read, by_name, settle, patience
        self._seen: set[str] = set()
        self._pending: dict[str, _Pending] = {}
        self._given: dict[str, Stamp] = {}
        self._owners: dict[int | str, str] = {}
        """Each frame's file, by its number or else its stem."""
        self._last: int | None = None
        self._table: tuple[Stamp | None, float] = None, 0.0
        self.count = 0
        """How many files were given."""
        self.active = monotonic()
        """When a frame's file last appeared, changed or was given."""

    @property
    def waiting(self) -> list[str]:
        """The files that are still to be given, in their order."""
        return sorted(
            self._pending, key=natural_order if self._by_name else lambda name: frame_number(name) or 0
        )

    def poll(self, *, last_chance: bool = False) -> Iterator[Arrival]:
        """The files that have become complete. At the `last_chance`, an incomplete one holds up no other."""
        self._look()
        looked, written = monotonic(), None
        for name in self.waiting:
            path, pending, number = self._folder / name, self._pending[name], frame_number(name)
            age = looked - pending.since
            gap = not self._by_name and self._last is not None and number != self._last + 1
            if age < self._settle + _GAP_SECONDS * (gap and not last_chance):
                return
            written = _open_for_writing() if written is None else written
            data = self._decoded(path, pending, written)
            if stamp(path) != pending.state:
                return
            if isinstance(data, InputError) and not last_chance:
                if age > _MENTION_SECONDS and not pending.mentioned:
                    pending.mentioned = True
                    log.warning("file_incomplete", message=f"waiting for {name}: {data.message}")
                if age < self._patience or len(self._pending) == 1 or path.resolve() in written:
                    return
            self._given[name], self._last = self._pending.pop(name).state, number
            self.count += 1
            yield Arrival(path, data)
            self.active = monotonic()

    def changed(self) -> list[str]:
        """The files that have changed since they were given, each named once. Removing one is no change."""
        names = [name for name, was in self._given.items() if stamp(self._folder / name) not in (was, None)]
        for name in names:
            del self._given[name]
        return names

    def tracks(self) -> Literal["complete", "incomplete", "absent", "inapplicable"]:
        """How far the track table is. It applies only to a whole folder of masks, all of which were given."""
        self._look()
        if self._pattern != "*" or self._pending or not any(map(_MASK.match, self._given)):
            return "inapplicable"
        path = next((self._folder / name for name in self._seen if name.lower() == TRACK_TABLE), None)
        if not path or not (state := stamp(path)):
            return "absent"
        if state != self._table[0]:
            self._table = state, monotonic()
        settled = monotonic() - self._table[1] >= self._settle
        return "complete" if settled and path.resolve() not in _open_for_writing() else "incomplete"

    def _look(self) -> None:
        try:
            names = set(os.listdir(self._folder)) - self._seen  # noqa: PTH208
        except OSError as error:
            raise InputError("UNREADABLE_FILE", f"cannot read {self._folder}: {error.strerror}") from None
        self._seen |= names
        # Numbered files first, for they decide that a stray picture beside them is no frame.
        for name in sorted(names, key=lambda name: (frame_number(name) is None, name)):
            if self._is_frame(name):
                self._pending[name] = _Pending((-1, -1))
        for name, pending in list(self._pending.items()):
            if (state := stamp(self._folder / name)) is None:
                del self._pending[name]
                self._seen.remove(name)
            elif state != pending.state:
                self.active = monotonic()
                self._pending[name] = _Pending(state, self.active)

    def _is_frame(self, name: str) -> bool:
        path, number = self._folder / name, frame_number(name)
        if _TEMPORARY.search(name) or name.lower() == TRACK_TABLE:
            return False
        if not fnmatch(name, self._pattern) or not path.is_file():
            return False
        suffix = path.suffix.lower()
        self._by_name |= number is None and suffix in _IMAGES and not self._owners
        if self._by_name and suffix in _IMAGES:
            self._claim(stem(name), path)
            return True
        if self._by_name or number is None or (suffix not in _FRAMES and self._pattern == "*"):
            level = log.warning if suffix in _FRAMES or (not suffix and number is not None) else log.debug
            advice = "; if it is one, end the folder in a quoted pattern" * (suffix not in _FRAMES)
            level("file_ignored", message=f"{name} is passed over, as it is not named like a frame{advice}")
            return False
        self._claim(number, path)
        return True

    def _claim(self, frame: int | str, path: Path) -> None:
        owner = self._owners.get(frame, path.name)
        if owner != path.name and (owner in self._given or (self._folder / owner).exists()):
            if isinstance(frame, str):
                raise two_files(self._folder / owner, path, f"named {frame}")
            raise two_files(self._folder / owner, path, f"frame {frame}", path.suffix.lower() in _IMAGES)
        self._owners[frame] = path.name

    def _decoded(self, path: Path, pending: _Pending, written: set[Path]) -> Input | InputError:
        if path.resolve() in written:
            return InputError("FILE_INCOMPLETE", "a program has it open for writing")
        if pending.unreadable:
            return pending.unreadable
        try:
            if _is_text(path) and not _ends_line(path, pending.state[0]):
                raise InputError("FILE_INCOMPLETE", "its last line has no line end")
            return self._read(path, self._by_name)
        except OSError as error:
            return InputError("UNREADABLE_FILE", f"cannot read {path}: {error.strerror}")
        except InputError as error:
            # A lock can lift without a change to the file. Anything else would only fail again.
            pending.unreadable = None if error.reason == "UNREADABLE_FILE" else error
            return error


def _is_text(path: Path) -> bool:
    """A pattern lets in files with any extension, or none."""
    suffix = path.suffix.lower()
    return suffix in _TEXTS or (suffix not in _FRAMES and b"\0" not in head_of(path))


def _ends_line(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(size - 2, 0))
        return file.read().endswith(_LINE_ENDS)


def _open_for_writing() -> set[Path]:
    """As far as can be known: only Linux tells how a file was opened, and only of one's own processes."""
    paths: set[Path] = set()
    for process in psutil.process_iter() if psutil.LINUX else ():
        with suppress(psutil.Error, OSError):
            paths.update(Path(file.path) for file in process.open_files() if file.mode != "r")
    return paths
