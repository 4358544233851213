"""Whose a row is, who else may see it, and how much each group stores."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from scopescore.errors import InputError, ScopescoreError
from scopescore_server.store.database import Database
from scopescore_server.store.schema import shares, usage

DEFAULT_GROUP = "default"
EVERYONE = "*"
NAME = r"\w[\w.-]{0,99}"
_MOST_GRANTEES = 1000


@dataclass(frozen=True)
class Caller:
    group: str = DEFAULT_GROUP
    user: str = ""
    admin: bool = False
    token: str = ""
    """Its hash."""
    stored: int = 0
    """The bytes that the group had in the store when the call began."""

    def owns(self, owner: str) -> bool:
        return self.admin or owner == self.group


def checked_name(name: str, what: str) -> str:
    if not re.fullmatch(NAME, name):
        raise InputError(
            "INVALID_NAME",
            f"{what} {name!r:.120} must be up to 100 letters, digits, dots, dashes and underscores",
        )
    return name


def checked_grantees(groups: Collection[str]) -> list[str]:
    if len(groups) > _MOST_GRANTEES:
        raise InputError(
            "TOO_LARGE", f"at most {_MOST_GRANTEES} groups can be named; {EVERYONE} stands for all"
        )
    return [group if group == EVERYONE else checked_name(group, "the group") for group in sorted(set(groups))]


def visible(table: sa.Table, caller: Caller) -> sa.ColumnElement[bool]:
    shared = sa.exists().where(shares.c.item == table.c.id, shares.c.grantee.in_([caller.group, EVERYONE]))
    return sa.true() if caller.admin else (table.c.owner == caller.group) | shared


def require_owner(caller: Caller, owner: str, what: str) -> None:
    if not caller.owns(owner):
        raise ScopescoreError("NOT_OWNER", f"{what} belongs to the group {owner}")


def share(connection: sa.Connection, item: str, groups: Iterable[str]) -> None:
    connection.execute(shares.delete().where(shares.c.item == item))
    if rows := [{"item": item, "grantee": group} for group in groups]:
        connection.execute(shares.insert(), rows)


def charge(
    database: Database, connection: sa.Connection, owner: str, size: int, limit: float | None = None
) -> None:
    """Add `size` bytes, which may be negative, to what the group stores. This also locks the group's row."""
    (stored,) = database.directly(_charging(database), {"owner": owner, "size": size}, connection)
    if limit is not None:
        check_storage(stored, limit)


def check_storage(stored: int, limit: float) -> None:
    if stored > limit:
        raise ScopescoreError(
            "STORAGE_FULL",
            f"this needs more than the group's {limit / 2**20:,.6g} MiB of storage; "
            "delete references or runs, or let its jobs finish",
        )


@cache
def _charging(database: Database) -> Any:
    insert = database.insert(usage)
    added = {"size": usage.c.size + insert.excluded.size}
    return insert.on_conflict_do_update(index_elements=["owner"], set_=added).returning(usage.c.size)
