"""The store's bulk data: files that never change once they are kept, and scratch space for calls."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scopescore.errors import InputError
from scopescore_server.parcel import Parcel

IDENTITY_FILE = "identity"
FILES = "files"
SCRATCH = "scratch"

SWEEP_SECONDS = 3600
_ABANDONED_SECONDS = 12 * SWEEP_SECONDS
_PENDING = ".pending"


def new_id() -> str:
    return secrets.token_hex(8)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self._files, self._scratch = path, path / FILES, path / SCRATCH
        try:
            for folder in (path, self._files, self._scratch):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                "UNWRITABLE", f"cannot keep a store in {path}: {error.strerror}; name another folder"
            ) from None

    def belong_to(self, identity: str, *, must_exist: bool = False) -> None:
        """A folder with the wrong database would look like lost data, or like a store without tokens."""
        marker = self.path / IDENTITY_FILE
        if not marker.exists():
            if must_exist:
                raise InputError(
                    "STORE_MISMATCH",
                    f"the database is in use, but not with {self.path}; set data to its folder",
                )
            draft = self._scratch / new_id()
            draft.write_text(identity)
            _move_durably(draft, marker)
        if marker.read_text().strip() != identity:
            raise InputError(
                "STORE_MISMATCH",
                f"{self.path} belongs to another database; check the settings data and database",
            )

    def scratch(self) -> Path:
        """The name of a call's own folder, which whoever first needs it makes."""
        return self._scratch / new_id()

    @contextmanager
    def keeping(self, parcel: Parcel) -> Iterator[dict[str, Any]]:
        """The columns that store `parcel`. Its file is on disk before they are, and goes if they do not."""
        columns = {"head": parcel.head, "layout": parcel.layout, "size": parcel.size, "file": None}
        if not parcel.file:
            yield columns
            return
        name = secrets.token_hex(16)
        # If nobody learns how the commit went, this tells `sweep` which file to ask about.
        (pending := self._scratch / f"{name}{_PENDING}").touch()
        try:
            _move_durably(parcel.file, self._files / name)
            yield columns | {"file": name}
        except Exception as error:
            # A commit whose answer was lost may have happened, and then its file is needed.
            if getattr(error, "reason", "") != "STORE_UNAVAILABLE":
                self.discard(name)
                pending.unlink()
            raise
        pending.unlink()

    def names(self) -> set[str]:
        return {file.name for file in self._files.iterdir()}

    def copy_in(self, file: Path) -> None:
        """Keep another store's file under the same name."""
        _move_durably(shutil.copyfile(file, self._scratch / file.name), self._files / file.name)

    def parcel(self, columns: Mapping[Any, Any]) -> Parcel:
        return Parcel(columns["head"], columns["layout"], columns["file"] and self._files / columns["file"])

    def discard(self, name: str | None) -> None:
        if name:
            (self._files / name).unlink(missing_ok=True)

    def sweep(self, in_use: Iterable[Path], is_needed: Callable[[str], bool]) -> None:
        """Remove what calls left behind when their server died. Each replica keeps its own `in_use` fresh."""
        for path in in_use:
            with suppress(OSError):
                os.utime(path)
        for entry in self._scratch.iterdir():
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    if entry.suffix == _PENDING and not is_needed(entry.stem):
                        self.discard(entry.stem)
                    (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


def _move_durably(source: Path, target: Path) -> None:
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    source.replace(target)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
