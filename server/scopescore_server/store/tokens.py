"""Bearer tokens. They are long and random, so a plain hash is enough to keep them safe."""

import hashlib
import secrets
import time
from collections.abc import Collection

import sqlalchemy as sa

from scopescore.errors import InputError
from scopescore.v1 import admin_pb2
from scopescore_server.store.database import Database
from scopescore_server.store.ownership import DEFAULT_GROUP, EVERYONE, Caller, checked_name
from scopescore_server.store.schema import tokens, usage
from scopescore_server.store.times import timestamp

_BY_HASH = (
    sa.select(tokens.c.owner, tokens.c.name, tokens.c.admin, tokens.c.hash, sa.func.coalesce(usage.c.size, 0))
    .outerjoin_from(tokens, usage, usage.c.owner == tokens.c.owner)
    .where(tokens.c.hash == sa.bindparam("hash", ""), tokens.c.revoked.is_(None))
)
_ANONYMOUS = sa.select(
    sa.exists(tokens.select()),
    sa.select(usage.c.size).where(usage.c.owner == DEFAULT_GROUP).scalar_subquery(),
)


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database, self.local = database, database.is_sqlite

    def create(self, name: str, group: str, admin: bool) -> str:
        secret = f"scs_{secrets.token_urlsafe(32)}"
        row = {
            "hash": _hashed(secret),
            "name": checked_name(name, "the token's name"),
            "valid_name": name,
            "owner": checked_name(group, "the group"),
            "admin": admin,
            "created": time.time(),
        }
        try:
            with self._database.writing() as connection:
                connection.execute(tokens.insert(), row)
        except sa.exc.IntegrityError:
            raise InputError(
                "NAME_TAKEN", f"there is a token called {name}; revoke it, or pick another name"
            ) from None
        return secret

    def identify(self, secret: str) -> Caller | None:
        if not (row := self._database.directly(_BY_HASH, {"hash": _hashed(secret)})):
            return None
        group, user, admin, token, stored = row
        return Caller(group, user, bool(admin), token, stored)

    def anonymous(self) -> Caller | None:
        """Who a call without a token is. Nobody once there has been a token, even if all are revoked."""
        guarded, stored = self._database.directly(_ANONYMOUS, {})
        return None if guarded else Caller(stored=stored or 0)

    def revoked(self, hashes: Collection[str]) -> set[str]:
        query = sa.select(tokens.c.hash).where(tokens.c.hash.in_(hashes), tokens.c.revoked.is_not(None))
        with self._database.reading() as connection:
            return set(connection.scalars(query))

    def unknown_groups(self, groups: Collection[str]) -> list[str]:
        """Those that nobody can call as. They may be misspelt, or still wait for their first token."""
        if not (named := {*groups} - {EVERYONE}):
            return []
        query = sa.select(tokens.c.owner).where(tokens.c.owner.in_(named), tokens.c.revoked.is_(None))
        with self._database.reading() as connection:
            named -= {*connection.scalars(query)}
        return sorted(named - {DEFAULT_GROUP} if self.anonymous() else named)

    def all(self) -> list[admin_pb2.Token]:
        with self._database.reading() as connection:
            return [
                admin_pb2.Token(
                    name=row.name,
                    group=row.owner,
                    admin=row.admin,
                    created=timestamp(row.created),
                    revoked=timestamp(row.revoked),
                )
                for row in connection.execute(tokens.select().order_by(tokens.c.created))
            ]

    def revoke(self, name: str) -> None:
        named = tokens.update().where(tokens.c.valid_name == checked_name(name, "the token's name"))
        with self._database.writing() as connection:
            if not connection.execute(named.values(valid_name=None, revoked=time.time())).rowcount:
                raise InputError("NOT_FOUND", f"there is no valid token called {name}")


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
