"""Ground truths under a name. A version never changes, and has its own sharing and its own rules."""

import re
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from scopescore.errors import InputError
from scopescore.v1 import store_pb2
from scopescore.wire.hidden import Hidden, decode_hidden
from scopescore.wire.status import malformed
from scopescore_server.parcel import Parcel
from scopescore_server.store import ownership
from scopescore_server.store.database import Database
from scopescore_server.store.folder import Folder, new_id
from scopescore_server.store.ownership import NAME, Caller
from scopescore_server.store.schema import references, shares
from scopescore_server.store.times import timestamp

PAGE_BYTES = 3 * 2**20
"""Of a listing, which must fit into a message."""

_PAGE_SIZE = 200
_FULL_NAME = re.compile(rf"(?:({NAME})/)?({NAME})(?:@([0-9]{{1,9}}))?")
_LISTED = [references.c[name] for name in ("id", "owner", "name", "version", "created", "description")]
_INSERT = references.insert().returning(*_LISTED)
_LATEST = sa.select(sa.func.max(references.c.version)).filter_by(
    owner=sa.bindparam("owner", ""), name=sa.bindparam("name", "")
)


@dataclass(frozen=True)
class Reference:
    id: str
    owner: str
    name: str
    """GROUP/NAME@VERSION."""
    hidden: Hidden | None
    size: int
    parcel: Parcel
    """Of an Input."""


class References:
    def __init__(self, database: Database, folder: Folder) -> None:
        self._database, self._folder = database, folder

    def add(
        self, owner: str, description: store_pb2.Reference, data: Parcel, limit: float
    ) -> store_pb2.Reference:
        """Store the next version. `description` has the bare name and the groups to share it with."""
        name, shared = description.name, [*description.shared]
        description.ClearField("shared")
        with self._folder.keeping(data) as columns, self._database.writing() as connection:
            ownership.charge(self._database, connection, owner, columns["size"], limit)
            (latest,) = self._database.directly(_LATEST, {"owner": owner, "name": name}, connection)
            values = {
                "id": new_id(),
                "owner": owner,
                "name": name,
                "version": (latest or 0) + 1,
                "created": time.time(),
                "deleted": False,
                "description": description.SerializeToString(),
                **columns,
            }
            row = connection.execute(_INSERT, values).one()
            if shared:
                ownership.share(connection, row.id, shared)
        return _described(row, Caller(owner), shared)

    def find(self, caller: Caller, name: str) -> Reference:
        with self._database.reading() as connection:
            row = connection.execute(
                references.select().where(references.c.id == _find(connection, caller, name).id)
            ).one()
        description = store_pb2.Reference.FromString(row.description)
        hidden = decode_hidden(description.hidden) if description.HasField("hidden") else None
        return Reference(
            row.id, row.owner, _full_name(row), hidden, row.size, self._folder.parcel(row._mapping)
        )

    def page(self, caller: Caller, after: str) -> store_pb2.ListReferencesResponse:
        """As many as fit into a message, of those that follow the full name `after`."""
        order = references.c["owner", "name", "version"]
        query = _usable(caller).order_by(*order).limit(_PAGE_SIZE + 1)
        if after:
            if not (match := _FULL_NAME.fullmatch(after)) or not all(match.groups()):
                raise malformed("the page token is none of this server's")
            query = query.where(sa.tuple_(*order) > (match[1], match[2], int(match[3])))
        shared: dict[str, list[str]] = {}
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
            grants = shares.select().where(shares.c.item.in_([row.id for row in rows]))
            for item, grantee in connection.execute(grants):
                shared.setdefault(item, []).append(grantee)
        page, room = store_pb2.ListReferencesResponse(), PAGE_BYTES
        for row in rows:
            entry = _described(row, caller, shared.get(row.id, []))
            if (room := room - entry.ByteSize()) < 0 or len(page.references) == _PAGE_SIZE:
                page.next_page_token = page.references[-1].name
                break
            page.references.append(entry)
        return page

    def share(self, caller: Caller, name: str, groups: list[str]) -> None:
        with self._database.writing() as connection:
            row = _find(connection, caller, name)
            ownership.require_owner(caller, row.owner, _full_name(row))
            ownership.share(connection, row.id, groups)

    def delete(self, caller: Caller, name: str) -> None:
        with self._database.writing() as connection:
            row = _find(connection, caller, name)
            ownership.require_owner(caller, row.owner, _full_name(row))
            if "@" not in name:
                raise InputError("INVALID_NAME", f"say which version to delete, as in {_full_name(row)}")
            this = references.c.id == row.id
            size, file = connection.execute(
                sa.select(references.c.size, references.c.file).where(this).with_for_update()
            ).one()
            emptied = {"description": b"", "head": b"", "layout": "", "file": None, "size": 0}
            connection.execute(references.update().where(this).values(deleted=True, **emptied))
            ownership.share(connection, row.id, [])
            ownership.charge(self._database, connection, row.owner, -size)
        self._folder.discard(file)


def _usable(caller: Caller) -> sa.Select[Any]:
    return sa.select(*_LISTED).where(~references.c.deleted, ownership.visible(references, caller))


def _find(connection: sa.Connection, caller: Caller, text: str) -> sa.Row[Any]:
    if not (match := _FULL_NAME.fullmatch(text)):
        raise InputError(
            "INVALID_NAME", f"{text!r:.120} is not like NAME, NAME@VERSION or GROUP/NAME@VERSION"
        )
    owner, name, version = match.groups()
    rows = connection.execute(
        _usable(caller).where(references.c.name == name).order_by(references.c.version)
    ).all()
    owners = sorted({row.owner for row in rows})
    if not owner and caller.group in owners:
        owner = caller.group
    elif not owner and len(owners) > 1:
        choices = " or ".join(f"{group}/{name}" for group in owners)
        raise InputError("AMBIGUOUS_NAME", f"several groups share a reference called {name}; say {choices}")
    matches = [
        row for row in rows if owner in (None, row.owner) and (not version or int(version) == row.version)
    ]
    if not matches:
        raise InputError("NOT_FOUND", f"there is no reference {text} that the group {caller.group} can use")
    return matches[-1]


def _full_name(row: sa.Row[Any]) -> str:
    return f"{row.owner}/{row.name}@{row.version}"


def _described(row: sa.Row[Any], caller: Caller, shared: list[str]) -> store_pb2.Reference:
    message = store_pb2.Reference.FromString(row.description)
    message.MergeFrom(store_pb2.Reference(name=_full_name(row), created=timestamp(row.created)))
    if caller.owns(row.owner):
        message.shared.extend(sorted(shared))
    elif message.HasField("hidden"):
        message.ClearField("contents")
    return message
