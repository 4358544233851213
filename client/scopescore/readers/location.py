"""The file, folder or pattern that a caller named."""

import glob
import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from scopescore import work
from scopescore.errors import InputError

_CONTAINERS = {
    "npy": (b"\x93NUMPY",),
    "parquet": (b"PAR1",),
    "hdf5": (b"\x89HDF", b"MATLAB 7.3"),
    "smlm": (b"PK\x03\x04",),
}
_WORTH_A_THREAD = 2**17
"""In bytes, for hashing a file."""
_IN_ORDER = attrgetter("parts")
"""Unlike paths themselves, these sort alike on every system."""


class Location:
    def __init__(self, path: str | Path, side: str, takes: Callable[[], Collection[str]]) -> None:
        self.path = path = at_home(path)
        self.side = side
        """"truth" or "result", or "" when the input is read on its own."""
        self.takes = takes
        """Gives the types of input that the named metrics accept, for a file that could be either."""
        self.is_file, self.files = path.is_file(), [path]
        """The one file, the folder's own files or the pattern's matches."""
        if self.is_file:
            return
        if path.is_dir():
            with os.scandir(path) as entries:
                names = [
                    entry.name for entry in entries if not entry.name.startswith(".") and entry.is_file()
                ]
            self.files = [path / name for name in sorted(names)]
        elif path.exists():
            raise InputError("UNREADABLE_FILE", f"{path} is a pipe or a device; save its content to a file")
        else:
            found = [Path(name) for name in glob.glob(str(path))]  # noqa: PTH207
            if not found:
                raise InputError("FILE_NOT_FOUND", f"no file matches {path}")
            if len(found) == 1 and found[0].is_file():
                self.path, self.is_file = found[0], True
            self.files = sorted(filter(Path.is_file, found), key=_IN_ORDER)

    @cached_property
    def head(self) -> bytes:
        """The start of a single file, to recognise its format by; empty for a folder or pattern."""
        return head_of(self.path) if self.is_file else b""

    @cached_property
    def container(self) -> str:
        """The kind of binary file that may hold a table, if this is one."""
        return next((name for name, starts in _CONTAINERS.items() if self.head.startswith(starts)), "")


def head_of(path: Path, size: int = 2**16) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(size)


def at_home(name: str | Path) -> Path:
    """Only a ~ by itself is the home folder; ~old.tif is a file's name."""
    return path.expanduser() if (path := Path(name)).parts[:1] == ("~",) else path


def digest(files: Collection[Path], known: Mapping[Path, str] | None = None) -> str:
    """The SHA-256 of one file's bytes or, for several, of their lines in a `sha256sum` listing.

    `known` has the digests of files that were hashed as they were read, or empty ones.
    """
    digests = {path: known.get(path, "") if known else "" for path in sorted(files, key=_IN_ORDER)}
    unknown = [path for path, value in digests.items() if not value]
    are_large = len(unknown) > 1 and unknown[0].stat().st_size >= _WORTH_A_THREAD
    digests.update(zip(unknown, (work.parallel if are_large else map)(_of_file, unknown), strict=True))
    if len(digests) == 1:
        return digests.popitem()[1]
    listing = "".join(f"{value.partition(':')[2]}  {path.name}\n" for path, value in digests.items())
    return digest_of(hashlib.sha256(listing.encode(errors="surrogateescape")))


def digest_of(hashed: "hashlib._Hash") -> str:
    return f"{hashed.name}:{hashed.hexdigest()}"


def _of_file(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while piece := file.read(2**20):
            hashed.update(piece)
    return digest_of(hashed)
