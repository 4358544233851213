"""The connection to SQLite or PostgreSQL, with the schema brought up to date."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from scopescore.errors import InputError, ScopescoreError
from scopescore.events import log
from scopescore_server.failures import disk_full
from scopescore_server.store import schema

REVISION = "2"
SQLITE_FILE = "scopescore.sqlite"
MIGRATIONS = Path(__file__).with_name("migrations")

_MIGRATION_LOCK = 0x73636F7065
_BEGIN = sa.text("BEGIN IMMEDIATE")
_FULL = ("SQLITE_FULL", "53100")


class Database:
    def __init__(self, url: str, folder: Path) -> None:
        self.is_sqlite = not url
        self.engine = _sqlite(folder / SQLITE_FILE) if self.is_sqlite else _postgresql(url)
        # SQLite's own wait for a writer polls, with ever longer sleeps.
        self._one_writer = threading.Lock() if self.is_sqlite else nullcontext()
        self._compiled: dict[sa.ClauseElement, tuple[str, dict[str, Any]]] = {}
        with self.writing() as connection:
            self._migrate(connection)
            self.identity: str = connection.execute(sa.select(schema.identity.c.id)).scalar_one()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with _translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends."""
        with _translated(), self._one_writer, self.engine.begin() as connection:
            if self.is_sqlite:
                self.directly(_BEGIN, {}, connection)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection that sees the database as it was at its first query."""
        with self.reading() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def directly(
        self, statement: sa.ClauseElement, values: Mapping[str, Any], within: sa.Connection | None = None
    ) -> Any:
        """The first row, straight from the driver. Only to read, unless it is `within` a transaction.

        For the few lasting statements that every call runs, which take less time than SQLAlchemy adds.
        """
        if statement not in self._compiled:
            compiled = statement.compile(self.engine)
            self._compiled[statement] = str(compiled), dict(compiled.params or {})
        text, constants = self._compiled[statement]
        failure = self.engine.dialect.loaded_dbapi.Error
        with _translated():
            try:
                with (
                    nullcontext(within.connection) if within else closing(self.engine.raw_connection()) as raw
                ):
                    cursor = cast(Any, raw.driver_connection).execute(text, {**constants, **values})
                    rows = cursor.fetchall() if cursor.description else []
            except failure as error:
                raise sa.exc.DBAPIError.instance(None, None, error, failure) from None
        return rows[0] if rows else None

    def close(self) -> None:
        self.engine.dispose()

    def insert(self, table: sa.Table) -> Any:
        """An INSERT that can be told what to do on a conflict."""
        return (sqlite.insert if self.is_sqlite else postgresql.insert)(table)

    def _migrate(self, connection: sa.Connection) -> None:
        if not self.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        found = None
        if sa.inspect(connection).has_table("alembic_version"):
            found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if found == REVISION:
            return
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        if found and found not in (
            known.revision for known in ScriptDirectory.from_config(config).walk_revisions()
        ):
            raise ScopescoreError(
                "STORE_TOO_NEW",
                f"the store has format {found} and this scopescore knows only up to {REVISION}; upgrade it",
            )
        command.upgrade(config, REVISION)


def _sqlite(path: Path) -> sa.Engine:
    # The folder may be open to others, and small references lie in this file. Its journal inherits the mode.
    with suppress(OSError):
        path.touch(0o600, exist_ok=False)

    def connect() -> sqlite3.Connection:
        # Transactions are begun by hand, so that a writer takes its lock before it reads.
        connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")
        return connection

    return sa.create_engine(
        "sqlite://",
        creator=connect,
        paramstyle="named",
        poolclass=sa.QueuePool,
        pool_size=8,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
    )


def _postgresql(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError("INVALID_SETTINGS", "database must be like postgresql://USER:PASSWORD@HOST/NAME")
    try:
        return sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            hide_parameters=True,
            # A database made in the C locale names no encoding, and its text would come as bytes.
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
        )
    except ImportError:
        raise InputError(
            "INVALID_SETTINGS", "PostgreSQL needs its driver: pip install '.[postgres]'"
        ) from None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError:
        raise
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause = getattr(error, "orig", error)
        log.error("database_failed", message=f"the database failed: {cause}")
        if (getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)) in _FULL:
            raise disk_full() from None
        raise ScopescoreError(
            "STORE_UNAVAILABLE", "the database cannot be used; the server's log says why"
        ) from None
