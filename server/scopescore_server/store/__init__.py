"""What a server keeps: rows in SQLite or PostgreSQL, and bulk data in a folder. Every method blocks."""

import os
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa

from scopescore.errors import InputError
from scopescore_server.store.database import SQLITE_FILE, Database
from scopescore_server.store.folder import FILES, IDENTITY_FILE, SCRATCH, Folder
from scopescore_server.store.references import References
from scopescore_server.store.runs import Runs
from scopescore_server.store.schema import files, is_empty
from scopescore_server.store.tokens import Tokens


class Store:
    def __init__(self, data: Path, url: str = "") -> None:
        self.folder = Folder(data)
        if not url and (data / IDENTITY_FILE).exists() and not (data / SQLITE_FILE).exists():
            raise InputError(
                "STORE_MISMATCH", f"{data} has no {SQLITE_FILE}; if it is on PostgreSQL, set database"
            )
        self.database = Database(url, data)
        with self.database.reading() as connection:
            # SQLite lies in the folder, so it cannot be given the wrong one.
            self.folder.belong_to(self.database.identity, must_exist=bool(url) and not is_empty(connection))
        self.tokens = Tokens(self.database)
        self.references = References(self.database, self.folder)
        self.runs = Runs(self.database, self.folder)

    def sweep(self, scratch_in_use: Iterable[Path]) -> None:
        def is_needed(name: str) -> bool:
            with self.database.reading() as connection:
                return bool(connection.scalar(sa.select(sa.exists().where(files.c.file == name))))

        self.folder.sweep(scratch_in_use, is_needed)


def require_store(data: Path) -> None:
    """For a mistyped folder, an error in place of a new and empty store."""
    try:
        (data / IDENTITY_FILE).stat()
    except PermissionError:
        raise InputError("UNREADABLE_FILE", f"cannot open {data}; run this as the server's user") from None
    except OSError:
        raise InputError("FILE_NOT_FOUND", f"there is no store in {data}") from None


def require_writable(data: Path) -> None:
    """Or a server would start, and then fail only those calls that need the part in question."""
    for name in (FILES, SCRATCH, IDENTITY_FILE, SQLITE_FILE):
        if os.access(path := data / name, os.F_OK) and not os.access(path, os.R_OK | os.W_OK):
            raise InputError("UNWRITABLE", f"cannot write to {path}; give the server's user all of {data}")
