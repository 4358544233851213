"""Pages of the history, found through indexes however long it is."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from scopescore.v1 import store_pb2
from scopescore.wire.status import malformed
from scopescore_server.store.ownership import EVERYONE, Caller, checked_name
from scopescore_server.store.references import PAGE_BYTES
from scopescore_server.store.schema import runs, shares, tags

_MOST_COUNTED = 10_000


def page_of_runs(
    connection: sa.Connection, caller: Caller, wanted: Sequence[str], size: int, after: str
) -> store_pb2.ListRunsResponse:
    """The newest runs with all `wanted` tags before the position `after`, as many as `size` and as fit."""
    position = _position(after) if after else None
    if len(wanted) > 1:
        wanted = sorted(wanted, key=lambda tag: _count(connection, caller, tag))

    def newest(table: sa.Table, condition: sa.ColumnElement[bool], tagged: Sequence[str]) -> list[Any]:
        key, other = table.c["created", "id"], tags.alias()
        query = sa.select(*key).where(condition)
        for tag in tagged:
            query = query.where(sa.exists().where(other.c.id == table.c.id, other.c.tag == tag))
        if position:
            query = query.where(sa.tuple_(*key) < position)
        return [*connection.execute(query.order_by(*map(sa.desc, key)).limit(size + 1))]

    if wanted:
        found = newest(tags, _owned(tags, caller) & (tags.c.tag == wanted[0]), wanted[1:])
    else:
        found = newest(runs, _owned(runs, caller), ())
    if not caller.admin:
        shared = sa.select(shares.c.item).where(shares.c.grantee.in_([caller.group, EVERYONE]))
        found += newest(runs, runs.c.id.in_(shared), wanted)
    keys = sorted({(created, run) for created, run in found}, reverse=True)[: size + 1]
    query = sa.select(runs.c.id, runs.c.description).where(runs.c.id.in_([run for _, run in keys]))
    descriptions = {row.id: row.description for row in connection.execute(query)}

    page, room, last = store_pb2.ListRunsResponse(), PAGE_BYTES, ""
    for count, (created, run) in enumerate(keys):
        room -= len(descriptions.get(run, b""))
        if count == size or (page.runs and room < 0):
            page.next_page_token = last
            break
        # It may have been deleted since it was found.
        if run in descriptions:
            page.runs.add().MergeFromString(descriptions[run])
        last = f"{created!r} {run}"
    return page


def _owned(table: sa.Table, caller: Caller) -> sa.ColumnElement[bool]:
    return sa.true() if caller.admin else table.c.owner == caller.group


def _count(connection: sa.Connection, caller: Caller, tag: str) -> int:
    some = sa.select(tags.c.id).where(_owned(tags, caller), tags.c.tag == tag).limit(_MOST_COUNTED)
    return connection.execute(sa.select(sa.func.count()).select_from(some.subquery())).scalar_one()


def _position(token: str) -> tuple[float, str]:
    created, _, run = token.partition(" ")
    try:
        return float(created), checked_name(run, "the run")
    except ValueError:
        raise malformed("the page token is none of this server's") from None
