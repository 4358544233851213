"""The file, folder or pattern that a caller named."""

import glob
import hashlib
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path

from scopescore.errors import InputError

_CONTAINERS = {
    "npy": (b"\x93NUMPY",),
    "parquet": (b"PAR1",),
    "hdf5": (b"\x89HDF", b"MATLAB 7.3"),
    "smlm": (b"PK\x03\x04",),
}


class Location:
    def __init__(self, path: Path, side: str, takes: Callable[[], Collection[str]]) -> None:
        self.path = path
        self.side = side
        """"truth" or "result", or "" when the input is read on its own."""
        self.takes = takes
        """Gives the types of input that the named metrics accept, for a file that could be either."""
        self.is_file, self.files = path.is_file(), [path]
        """The one file, the folder's own files or the pattern's matches."""
        if self.is_file:
            return
        if path.is_dir():
            found = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
        elif path.exists():
            raise InputError("UNREADABLE_FILE", f"{path} is a pipe or a device; save its content to a file")
        else:
            found = [Path(name) for name in glob.glob(str(path))]  # noqa: PTH207
            if not found:
                raise InputError("FILE_NOT_FOUND", f"no file matches {path}")
            if len(found) == 1 and found[0].is_file():
                self.path, self.is_file = found[0], True
        self.files = sorted(entry for entry in found if entry.is_file())

    @cached_property
    def head(self) -> bytes:
        """The start of a single file, to recognise its format by; empty for a folder or pattern."""
        return head_of(self.path) if self.is_file else b""

    @cached_property
    def container(self) -> str:
        """The kind of binary file that may hold a table, if this is one."""
        return next((name for name, starts in _CONTAINERS.items() if self.head.startswith(starts)), "")


def head_of(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(65536)


def at_home(name: str | Path) -> Path:
    """Only a ~ by itself is the home folder; ~old.tif is a file's name."""
    return path.expanduser() if (path := Path(name)).parts[:1] == ("~",) else path


def digest(files: Collection[Path], known: Mapping[Path, str] | None = None) -> str:
    """The SHA-256 of one file's bytes or, for several, of their lines in a `sha256sum` listing.

    `known` has the digests of files that were hashed as they were read, or empty ones.
    """
    digests = {path: (known or {}).get(path) or _of_file(path) for path in sorted(files)}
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
