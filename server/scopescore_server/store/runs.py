"""The history, which is also the queue of jobs that must survive their server."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from scopescore.errors import InputError, ScopescoreError
from scopescore.v1 import store_pb2
from scopescore_server.parcel import Parcel
from scopescore_server.store import ownership
from scopescore_server.store.database import Database
from scopescore_server.store.folder import Folder
from scopescore_server.store.listing import page_of_runs
from scopescore_server.store.ownership import Caller
from scopescore_server.store.references import Reference
from scopescore_server.store.schema import runs, shares, submissions, tags
from scopescore_server.store.times import timestamp

NOTHING = Parcel(b"")
_INSERT = runs.insert()


@dataclass(frozen=True)
class Record:
    run: store_pb2.Run
    parcel: Parcel
    """While it runs, its ScoreRequest if it can be run again. Afterwards its Scores, if it has any."""
    attempts: int
    blind: bool
    """Whether it runs under the rules of a hidden reference."""


@dataclass(frozen=True)
class Lease:
    """A replica's claim on the runs that it works on."""

    replica: str
    seconds: float

    def columns(self) -> dict[str, Any]:
        return {"replica": self.replica, "lease": time.time() + self.seconds}


class Runs:
    def __init__(self, database: Database, folder: Folder) -> None:
        self._database, self._folder = database, folder

    def add(
        self,
        run: store_pb2.Run,
        parcel: Parcel = NOTHING,
        *,
        lease: Lease | None = None,
        fingerprint: str | None = None,
        hidden: Reference | None = None,
        limit: float | None = None,
    ) -> Record:
        """Record a run: under a `lease` one that begins, else one that has ended.

        If its request id is known, the earlier run is returned instead. A run against a `hidden` reference
        uses up a submission, and is shown to that reference's owner.
        """
        key = {"id": run.id, "owner": run.owner, "created": run.created.seconds + run.created.nanos / 1e9}
        row = {
            **key,
            "request_id": run.request_id or None,
            "fingerprint": fingerprint,
            "attempts": 1,
            "blind": hidden is not None,
            **(
                {"description": run.SerializeToString(), "ended": None, **lease.columns()}
                if lease
                else _ended(run)
            ),
        }
        try:
            with self._folder.keeping(parcel) as columns, self._database.writing() as connection:
                self._database.directly(_INSERT, row | columns, connection)
                ownership.charge(self._database, connection, run.owner, _weight(row | columns), limit)
                if run.tags:
                    connection.execute(tags.insert(), [key | {"tag": tag} for tag in set(run.tags)])
                if hidden:
                    self._use_submission(connection, run.owner, hidden)
                    ownership.share(connection, run.id, [hidden.owner])
        except sa.exc.IntegrityError:
            return self._earlier(run, fingerprint)
        return Record(run, self._folder.parcel(columns), 1, hidden is not None)

    def end(self, run: store_pb2.Run, result: Parcel = NOTHING) -> Record:
        """Record how a run ended, unless it has ended already, and return the ending that counts."""
        this = runs.c.id == run.id
        with self._folder.keeping(result) as columns, self._database.writing() as connection:
            before = connection.execute(runs.select().where(this).with_for_update()).first()
            if before and before.ended is None:
                changes = _ended(run) | columns
                connection.execute(runs.update().where(this).values(changes))
                ownership.charge(
                    self._database, connection, run.owner, _weight(changes) - _weight(before._mapping)
                )
        self._folder.discard(before.file if before and before.ended is None else columns["file"])
        return self.get(Caller(run.owner), run.id)

    def get(self, caller: Caller, run: str) -> Record:
        query = runs.select().where(
            runs.c.id == ownership.checked_name(run, "the run"), ownership.visible(runs, caller)
        )
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise InputError("NOT_FOUND", f"there is no run {run} that the group {caller.group} can see")
        return self._record(row)

    def page(
        self, caller: Caller, wanted: Sequence[str], size: int, after: str
    ) -> store_pb2.ListRunsResponse:
        with self._database.reading() as connection:
            return page_of_runs(connection, caller, wanted, size, after)

    def share(self, caller: Caller, run: str, groups: list[str]) -> None:
        self._changeable(caller, run)
        with self._database.writing() as connection:
            ownership.share(connection, run, groups)

    def delete(self, caller: Caller, run: str) -> None:
        if not self._changeable(caller, run).HasField("ended"):
            raise InputError("RUN_NOT_ENDED", f"the run {run} is still going; cancel it first")
        self._delete(runs.c.id == run)

    def expire(self, days: float) -> int:
        """Delete some of the runs that ended longer ago, and say how many."""
        horizon = time.time() - days * 86400
        return self._delete((runs.c.created < horizon) & (runs.c.ended < horizon))

    def renew(self, lease: Lease, held: Collection[str]) -> set[str]:
        """Extend the lease, and return those runs that are still this replica's to work on."""
        mine = runs.update().where(runs.c.id.in_(held), runs.c.replica == lease.replica)
        with self._database.writing() as connection:
            return set(connection.scalars(mine.values(lease.columns()).returning(runs.c.id)))

    def release(self, lease: Lease) -> None:
        """Offer this replica's runs to others at once. A planned stop is not held against them."""
        mine = runs.update().where(runs.c.lease.is_not(None), runs.c.replica == lease.replica)
        with self._database.writing() as connection:
            connection.execute(mine.values(lease=0, attempts=runs.c.attempts - 1))

    def adopt(self, lease: Lease) -> list[Record]:
        """Take over the runs whose replica has gone silent."""
        lapsed = runs.c.lease < time.time()
        with self._database.reading() as connection:
            if not connection.scalar(sa.select(sa.exists().where(lapsed))):
                return []
        taken = runs.update().where(lapsed).values(attempts=runs.c.attempts + 1, **lease.columns())
        with self._database.writing() as connection:
            return [self._record(row) for row in connection.execute(taken.returning(runs)).all()]

    def _changeable(self, caller: Caller, run: str) -> store_pb2.Run:
        record = self.get(caller, run)
        ownership.require_owner(caller, record.run.owner, f"the run {run}")
        if record.blind and not caller.admin:
            raise ScopescoreError(
                "REFERENCE_HIDDEN",
                f"the run {run} is a submission to a hidden reference, so it stays as it is",
            )
        return record.run

    def _delete(self, chosen: sa.ColumnElement[bool]) -> int:
        some = sa.select(runs.c.id).where(chosen).limit(500)
        gone = runs.delete().where(runs.c.id.in_(some))
        with self._database.writing() as connection:
            rows = connection.execute(
                gone.returning(*runs.c["id", "owner", "size", "description", "file"])
            ).all()
            for row in sorted(rows, key=lambda row: row.owner):
                ownership.charge(self._database, connection, row.owner, -_weight(row._mapping))
            connection.execute(tags.delete().where(tags.c.id.in_([row.id for row in rows])))
            connection.execute(shares.delete().where(shares.c.item.in_([row.id for row in rows])))
        for row in rows:
            self._folder.discard(row.file)
        return len(rows)

    def _earlier(self, run: store_pb2.Run, fingerprint: str | None) -> Record:
        with self._database.reading() as connection:
            row = connection.execute(
                runs.select().where(runs.c.owner == run.owner, runs.c.request_id == run.request_id)
            ).one()
        if row.fingerprint != fingerprint:
            raise InputError(
                "REQUEST_ID_REUSED",
                f"the request id {run.request_id} belongs to another request, run {row.id}",
            )
        return self._record(row)

    def _use_submission(self, connection: sa.Connection, owner: str, reference: Reference) -> None:
        assert reference.hidden
        insert = self._database.insert(submissions).values(reference=reference.id, owner=owner, used=1)
        counted = insert.on_conflict_do_update(
            index_elements=["reference", "owner"], set_={"used": submissions.c.used + 1}
        )
        if connection.scalar(counted.returning(submissions.c.used)) > (quota := reference.hidden.quota):
            raise ScopescoreError(
                "QUOTA_USED", f"the group {owner} has used its {quota} submissions to {reference.name}"
            )

    def _record(self, row: sa.Row[Any]) -> Record:
        return Record(
            store_pb2.Run.FromString(row.description),
            self._folder.parcel(row._mapping),
            row.attempts,
            row.blind,
        )


def _ended(run: store_pb2.Run) -> dict[str, Any]:
    now = time.time()
    run.MergeFrom(store_pb2.Run(ended=timestamp(now)))
    return {"description": run.SerializeToString(), "ended": now, "replica": None, "lease": None}


def _weight(columns: Any) -> int:
    return int(columns["size"] + len(columns["description"]))
