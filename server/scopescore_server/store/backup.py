"""A consistent copy of a store that is in use. The copy is itself a store, on SQLite."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from scopescore.errors import InputError, ScopescoreError
from scopescore_server.store import Store, require_store, schema
from scopescore_server.store.database import SQLITE_FILE, Database
from scopescore_server.store.folder import FILES, IDENTITY_FILE, Folder

_ROWS_AT_A_TIME = 200
_MOST_PASSES = 10


def back_up(data: Path, url: str, target: Path) -> None:
    """`target` appears only once it is complete."""
    require_store(data)
    if os.path.lexists(target):
        raise InputError("FILE_EXISTS", f"{target} already exists; name a new folder")
    draft = target.with_name(f"{target.name}.partial")
    if os.path.lexists(draft):
        raise InputError("FILE_EXISTS", f"{draft} is left from an interrupted backup; remove it")
    with _filling(draft) as folder, closing(Store(data, url).database) as source:
        _copy(source, data, folder, "")
        draft.replace(target)


def restore(backup: Path, data: Path, url: str) -> None:
    """Fill a new folder and an empty database from a backup, which is only read."""
    require_store(backup)
    with _filling(data) as folder, tempfile.TemporaryDirectory(dir=data) as temporary:
        # Opening a database writes to it, and upgrades an old one.
        shutil.copyfile(backup / SQLITE_FILE, Path(temporary, SQLITE_FILE))
        for journal in backup.glob(f"{SQLITE_FILE}-wal"):
            shutil.copyfile(journal, Path(temporary, journal.name))
        with closing(Database("", Path(temporary))) as source:
            # An empty file opens as a new database, and would give a store with no data and no tokens.
            if source.identity != (backup / IDENTITY_FILE).read_text().strip():
                raise InputError("STORE_MISMATCH", f"{backup} is no whole backup: its {SQLITE_FILE} is wrong")
            _copy(source, backup, folder, url)


@contextmanager
def _filling(path: Path) -> Iterator[Folder]:
    """A new store's folder. After a failure it is as it was, so that the command can be repeated."""
    # Not `exists`: a link to a disk that is not mounted would be removed as our own.
    existed = os.path.lexists(path)
    # The folder may be a disk of its own.
    before = set(path.glob("lost+found")) if existed else set()
    if existed and set(path.glob("*")) - before:
        raise InputError("FILE_EXISTS", f"{path} is not empty; restore into a new folder")
    try:
        yield Folder(path)
    except BaseException as error:
        for entry in set(path.glob("*")) - before if existed else [path]:
            with suppress(OSError):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if isinstance(error, OSError):
            raise ScopescoreError("COPY_FAILED", f"the store was not copied: {error}") from None
        raise


def _copy(source: Database, source_path: Path, folder: Folder, url: str) -> None:
    with closing(Database(url, folder.path)) as target, target.writing() as writing:
        if not schema.is_empty(writing):
            raise InputError("FILE_EXISTS", "the database is not empty; restore into a new one")
        with _snapshot_with_files(source, source_path, folder) as reading:
            for table in schema.contents:
                query = table.select().execution_options(yield_per=_ROWS_AT_A_TIME)
                for rows in reading.execute(query).mappings().partitions():
                    writing.execute(table.insert(), [dict(row) for row in rows])
        folder.belong_to(target.identity)


@contextmanager
def _snapshot_with_files(source: Database, source_path: Path, folder: Folder) -> Iterator[sa.Connection]:
    """A busy server deletes files meanwhile. Files never change, so a further pass copies only new ones."""
    for _ in range(_MOST_PASSES):
        with source.snapshot() as reading:
            needed = set(reading.scalars(sa.select(schema.files.c.file)))
            for name in folder.names() - needed:
                folder.discard(name)
            for name in needed - folder.names():
                with suppress(FileNotFoundError):
                    folder.copy_in(source_path / FILES / name)
            if not (missing := needed - folder.names()):
                yield reading
                return
    raise ScopescoreError("COPY_FAILED", f"the store lacks its file {source_path / FILES / min(missing)}")
