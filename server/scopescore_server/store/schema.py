"""The tables as they are today. Every change needs a migration; a test compares the two.

Times are seconds since 1970. `head`, `layout` and `file` are a Parcel, and `size` is what it weighs.
"""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()
_LEASED = sa.text("lease IS NOT NULL")


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _parcel() -> list[sa.Column[Any]]:
    return [
        _required("head", sa.LargeBinary),
        _required("layout", sa.Text),
        sa.Column("file", sa.Text),
        _required("size", sa.BigInteger),
    ]


identity = sa.Table("identity", metadata, sa.Column("id", sa.Text, primary_key=True))

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    _required("name", sa.Text),
    # The name while the token is valid, so that no two valid tokens share one.
    sa.Column("valid_name", sa.Text, unique=True),
    _required("owner", sa.Text),
    _required("admin", sa.Boolean),
    _required("created", sa.Double),
    sa.Column("revoked", sa.Double),
)

usage = sa.Table(
    "usage", metadata, sa.Column("owner", sa.Text, primary_key=True), _required("size", sa.BigInteger)
)

shares = sa.Table(
    "shares",
    metadata,
    # The id of a reference or of a run.
    sa.Column("item", sa.Text, primary_key=True),
    sa.Column("grantee", sa.Text, primary_key=True),
    sa.Index("ix_shares_grantee", "grantee", "item"),
)

references = sa.Table(
    "reference_versions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("owner", sa.Text),
    _required("name", sa.Text),
    _required("version", sa.Integer),
    _required("created", sa.Double),
    # A deleted version keeps its row, so that its number is not used again.
    _required("deleted", sa.Boolean),
    # A Reference message.
    _required("description", sa.LargeBinary),
    *_parcel(),
    sa.UniqueConstraint("name", "owner", "version"),
)

submissions = sa.Table(
    "submissions",
    metadata,
    sa.Column("reference", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, primary_key=True),
    _required("used", sa.Integer),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("owner", sa.Text),
    _required("created", sa.Double),
    sa.Column("ended", sa.Double),
    sa.Column("request_id", sa.Text),
    sa.Column("fingerprint", sa.Text),
    # A Run message, whose scores hold values only.
    _required("description", sa.LargeBinary),
    # While it runs, the request if it can be run again; afterwards its whole result.
    *_parcel(),
    # The replica that runs it, and until when that is believed. Null once it has ended.
    sa.Column("replica", sa.Text),
    sa.Column("lease", sa.Double),
    _required("attempts", sa.Integer),
    _required("blind", sa.Boolean),
    sa.UniqueConstraint("owner", "request_id"),
    sa.Index("ix_runs_created", "created", "id"),
    sa.Index("ix_runs_owner", "owner", "created", "id"),
    sa.Index("ix_runs_lease", "lease", sqlite_where=_LEASED, postgresql_where=_LEASED),
)

tags = sa.Table(
    "run_tags",
    metadata,
    # With the run's id, owner and time, so that one index lists a group's runs of a tag in order.
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True),
    _required("owner", sa.Text),
    _required("created", sa.Double),
    sa.Index("ix_run_tags_tag", "tag", "owner", "created", "id"),
)

contents = [table for table in metadata.sorted_tables if table is not identity]
files = sa.union_all(
    *(sa.select(table.c.file).where(table.c.file.is_not(None)) for table in (references, runs))
).subquery()
"""The names of all the files that the folder must hold."""


def is_empty(connection: sa.Connection) -> bool:
    return not any(connection.scalar(sa.select(sa.exists(table.select()))) for table in contents)
