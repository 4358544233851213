"""Runs from acceptance to their place in the history."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from structlog.contextvars import bound_contextvars

from scopescore.errors import InputError, ScopescoreError
from scopescore.events import log
from scopescore.v1 import scoring_pb2, store_pb2
from scopescore.wire.spool import Spool
from scopescore_server.execution import jobs
from scopescore_server.execution.blind import withheld
from scopescore_server.failures import explained
from scopescore_server.parcel import Parcel
from scopescore_server.services import streams
from scopescore_server.services.admission import Admission, Ticket
from scopescore_server.services.descriptions import begin_run, conclude
from scopescore_server.services.dispatch import Dispatcher
from scopescore_server.services.edge import request_id
from scopescore_server.settings import MIB, Settings
from scopescore_server.store import Store
from scopescore_server.store.folder import new_id
from scopescore_server.store.ownership import Caller
from scopescore_server.store.runs import Lease, Record

CANCELLED = ScopescoreError("RUN_CANCELLED", "the run was cancelled")
_INTERRUPTED = ScopescoreError("RUN_INTERRUPTED", "the server stopped during this run")
_MOST_ATTEMPTS = 3
_POLL_SECONDS = 0.2

Begun = TypeVar("Begun")
Report = Callable[[tuple[str, int, int]], Awaitable[None]]


class _Attempt:
    """The work of a run, which does not wait for that run to be recorded."""

    def __init__(
        self, dispatcher: Dispatcher, ticket: Ticket, run: str, request: Parcel, threads: int
    ) -> None:
        self.progress: tuple[str, int, int] | None = None
        self._hidden = ticket.hidden
        self._run = partial(dispatcher.run, jobs.score, ticket, run, request, threads, self._note)
        self.task = asyncio.create_task(self._ending())

    async def _ending(self) -> jobs.Outcome | ScopescoreError:
        try:
            with explained(request_id()):
                outcome: jobs.Outcome = await self._run()
        except ScopescoreError as error:
            # That a worker ran out of time or memory would say something about a hidden reference too.
            harmless = isinstance(error, InputError) or error.reason == "CLUSTER_UNAVAILABLE"
            return withheld(self._hidden.name) if self._hidden and not harmless else error
        return outcome

    def _note(self, progress: tuple[str, int, int]) -> None:
        self.progress = progress


@dataclass
class _Active:
    task: asyncio.Task[Record]
    attempt: _Attempt


class Runner:
    """A run that was submitted, or has a request id, is durable: it outlives its call, and its server."""

    def __init__(
        self, store: Store, admission: Admission, dispatcher: Dispatcher, settings: Settings
    ) -> None:
        self._store, self._admission, self._dispatcher = store, admission, dispatcher
        self._lease = Lease(new_id(), settings.takeover_seconds)
        self._active: dict[str, _Active] = {}

    async def score(
        self, ticket: Ticket, request: scoring_pb2.ScoreRequest, spool: Spool, report: Report | None = None
    ) -> Record:
        """The ended run."""
        if request.request_id:
            return await self.wait(ticket.caller, await self.submit(ticket, request, spool), report)
        run = begin_run("score", ticket, request)
        parcel = await streams.parcel(request, spool)
        attempt = partial(_Attempt, self._dispatcher, ticket, run.id, parcel, request.threads)
        # Commits are much of a quick call's time, so such a run appears only when it has ended.
        if (early := None if ticket.hidden else attempt()) and await self._ends_soon(run, early):
            return await asyncio.to_thread(self._store.runs.add, run, conclude(run, early.task.result()))

        async def begin() -> None:
            await asyncio.to_thread(self._store.runs.add, run, lease=self._lease, hidden=ticket.hidden)
            self._start(ticket, run, early or attempt())

        try:
            await _undivided(begin())
            return await self.wait(ticket.caller, run.id, report)
        except BaseException:
            if run.id in self._active:
                self._active[run.id].task.cancel()
                await asyncio.shield(self.cancel(run))
            elif early:
                early.task.cancel()
            raise

    async def submit(self, ticket: Ticket, request: scoring_pb2.ScoreRequest, spool: Spool) -> str:
        """Start a durable run, unless its request id has one, and return its id."""
        run = begin_run("score", ticket, request)

        async def begin() -> str:
            record = await asyncio.to_thread(
                lambda: self._store.runs.add(
                    run,
                    Parcel.of(request, spool),
                    lease=self._lease,
                    fingerprint=spool.digest(request) if request.request_id else None,
                    hidden=ticket.hidden,
                    limit=ticket.limits.max_storage_mib * MIB,
                )
            )
            ticket.uploaded = 0
            if record.run.id == run.id:
                attempt = _Attempt(self._dispatcher, ticket, run.id, record.parcel, request.threads)
                self._start(ticket, run, attempt)
            return record.run.id

        return await _undivided(begin())

    async def wait(self, caller: Caller, run: str, report: Report | None = None) -> Record:
        """The run once it has ended, on whichever replica."""
        while True:
            if active := self._active.get(run):
                await asyncio.wait([active.task], timeout=_POLL_SECONDS)
                if not active.task.done():
                    if report and active.attempt.progress:
                        await report(active.attempt.progress)
                    continue
                if not active.task.cancelled():
                    return active.task.result()
            record = await asyncio.to_thread(self._store.runs.get, caller, run)
            if record.run.HasField("ended"):
                return record
            await asyncio.sleep(_POLL_SECONDS)

    async def cancel(self, run: store_pb2.Run) -> Record:
        """Another replica that works on the run learns of this when it renews its lease."""
        ended = store_pb2.Run()
        ended.CopyFrom(run)
        conclude(ended, CANCELLED)
        record = await asyncio.to_thread(self._store.runs.end, ended)
        if active := self._active.get(run.id):
            active.task.cancel()
        return record

    async def keep_leases(self) -> None:
        """Renew ours, drop the runs that are no longer ours, and take over those of silent replicas."""
        if held := dict(self._active):
            for run in held.keys() - await asyncio.to_thread(self._store.runs.renew, self._lease, list(held)):
                if not held[run].attempt.task.done():
                    held[run].task.cancel()
        for record in await asyncio.to_thread(self._store.runs.adopt, self._lease):
            if record.run.id not in self._active:
                with bound_contextvars(request_id=record.run.id):
                    await self._resume(record)

    async def close(self) -> None:
        tasks = [active.task for active in self._active.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.to_thread(self._store.runs.release, self._lease)

    async def _ends_soon(self, run: store_pb2.Run, attempt: _Attempt) -> bool:
        try:
            return bool((await asyncio.wait([attempt.task], timeout=_POLL_SECONDS))[0])
        except asyncio.CancelledError:
            attempt.task.cancel()
            await asyncio.to_thread(self._store.runs.add, run, conclude(run, CANCELLED))
            raise

    async def _resume(self, record: Record) -> None:
        run = record.run
        log.info("run_taken_over", run=run.id, attempt=record.attempts)
        try:
            if not record.parcel.head or record.attempts > _MOST_ATTEMPTS:
                raise _INTERRUPTED
            request = scoring_pb2.ScoreRequest.FromString(record.parcel.head)
            # Its rights were checked when it was accepted, and `blind` remembers the outcome.
            with self._admission.resumed_job(Caller(run.owner, run.user, admin=True)) as ticket:
                await self._admission.check(ticket, request)
                ticket.hidden = ticket.references["truth"] if record.blind else None
                self._start(
                    ticket, run, _Attempt(self._dispatcher, ticket, run.id, record.parcel, request.threads)
                )
        except ScopescoreError as error:
            await self._fail(run, error)

    async def _fail(self, run: store_pb2.Run, error: ScopescoreError) -> Record:
        """A database that was away is no verdict on a run: its lease lapses, and it runs again."""
        if error.reason == "STORE_UNAVAILABLE":
            raise error
        conclude(run, error)
        return await asyncio.to_thread(self._store.runs.end, run)

    def _start(self, ticket: Ticket, run: store_pb2.Run, attempt: _Attempt) -> None:
        """From here on the run holds the ticket, not the call."""
        held = ticket.held.pop_all()

        async def work() -> Record:
            result = conclude(run, await attempt.task)
            try:
                with explained(request_id()):
                    return await asyncio.to_thread(self._store.runs.end, run, result)
            except ScopescoreError as error:
                return await self._fail(run, error)

        def clean_up(task: asyncio.Task[Record]) -> None:
            del self._active[run.id]
            attempt.task.cancel()
            held.close()
            if not task.cancelled() and (error := task.exception()):
                log.error("run_not_recorded", run=run.id, message=str(error))

        self._active[run.id] = active = _Active(asyncio.create_task(work()), attempt)
        active.task.add_done_callback(clean_up)


async def _undivided(beginning: Awaitable[Begun]) -> Begun:
    """A cancel waits for this. It cannot stop a commit, which would leave a run that nobody works on."""
    task = asyncio.ensure_future(beginning)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
