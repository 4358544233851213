"""One live session on the server: its worker, and the answers that a resuming client may still need."""

import asyncio
import time
from collections import deque
from contextlib import ExitStack
from typing import Any

from scopescore.errors import InputError, ScopescoreError
from scopescore.events import log
from scopescore.session import MOST_BUFFER
from scopescore.v1 import live_pb2, scores_pb2
from scopescore.wire.spool import Spool
from scopescore.wire.status import malformed
from scopescore_server import monitoring
from scopescore_server.execution import live_jobs
from scopescore_server.execution.child import Call
from scopescore_server.failures import explained
from scopescore_server.parcel import Parcel
from scopescore_server.services.admission import Ticket
from scopescore_server.services.descriptions import begin_run, conclude
from scopescore_server.services.dispatch import Dispatcher, affinity
from scopescore_server.services.edge import request_id
from scopescore_server.settings import MIB
from scopescore_server.store.runs import Runs

WINDOW = MOST_BUFFER

Final = tuple[scores_pb2.Scores, Spool]


class Session:
    def __init__(self, ticket: Ticket, opening: live_pb2.Open, runs: Runs, dispatcher: Dispatcher) -> None:
        self.ticket, self.heard = ticket, time.monotonic()
        self._runs, self._dispatcher = runs, dispatcher
        self._run = begin_run("live", ticket, opening)
        self._threads, self._request_id = opening.threads, request_id()
        self.spool = ticket.scratch / "frame"
        """Holds what the current frame defers."""
        self._held = ExitStack()
        self._updates: deque[bytes] = deque(maxlen=WINDOW)
        self.count = 0
        """Of the frames that have an answer."""
        self._scoring = False
        self._finishing: asyncio.Task[Final] | None = None
        self._abandoned: ScopescoreError | None = None
        self.ended = False
        """Whether it has given up its place and its worker."""

    async def begin(self, opening: Parcel) -> None:
        """On success the session takes over the ticket."""
        ticket, pool = self.ticket, self._dispatcher.pool
        limit = ticket.limits.max_memory_mib * MIB
        self._worker = await pool.take(background=False, affinity=affinity(ticket), memory_limit=limit)
        ticket.held.callback(pool.give_back, self._worker)
        call = self._call(live_jobs.begin, self._dispatcher.job(ticket, self._run.id, opening))
        await self._worker.call(call, ticket.limits.max_frame_seconds)
        self._held, self.heard = ticket.held.pop_all(), time.monotonic()

    async def settle(self) -> None:
        """Wait for the frame that the worker has. It is scored even if its stream breaks, and counts once."""
        if self._scoring:
            self._updates.append(await self._outcome())
            self._scoring = False
            self.count += 1
            monitoring.FRAMES.inc()

    def updates_since(self, received: int) -> list[bytes]:
        if not 0 <= self.count - received <= len(self._updates):
            raise malformed(
                f"cannot resume after {received} updates: there were {self.count}, and {WINDOW} are kept"
            )
        return list(self._updates)[len(self._updates) - (self.count - received) :]

    async def add(self, sequence: int, frame: Parcel, fault: InputError | None = None) -> bytes | None:
        """The frame's Update, which tells of the `fault` in its upload; None if it was answered before."""
        if sequence > self.count:
            raise malformed(f"frame message {sequence} came where {self.count} was due")
        if sequence < self.count:
            return None
        if self._finishing:
            raise malformed("the session has ended, and takes no more frames")
        call = self._call(live_jobs.refuse, frame, fault) if fault else self._call(live_jobs.add, frame)
        self._worker.send(call, self.ticket.limits.max_frame_seconds)
        self._scoring = True
        await self.settle()
        return self._updates[-1]

    async def finish(self) -> Final:
        """The final Scores, which stay for a client that resumes before it has got them."""
        self._finishing = self._finishing or asyncio.create_task(self._finish())
        return await asyncio.shield(self._finishing)

    async def abandon(self, why: ScopescoreError, *, recorded: bool = True) -> None:
        if not self.ended:
            self._abandoned, self.ended = why, True
            self._worker.kill()
            self._held.close()
            log.info("session_ended", run=self._run.id, reason=why.reason, frames=self.count)
            if recorded:
                await asyncio.shield(asyncio.to_thread(self._runs.add, self._run, conclude(self._run, why)))

    async def _outcome(self) -> Any:
        """Of what the worker was sent. A failure ends the session."""
        try:
            if not self._abandoned:
                outcome = await self._worker.outcome()
        except ScopescoreError as error:
            await self.abandon(error)
        if self._abandoned:
            raise self._abandoned
        return outcome

    async def _finish(self) -> Final:
        self._worker.send(self._call(live_jobs.finish), self.ticket.limits.max_seconds)
        result = conclude(self._run, await self._outcome())
        self.ended = True
        with self._held:
            scores, unpacker = result.open(scores_pb2.Scores)
            try:
                with explained(self._request_id):
                    await asyncio.to_thread(self._runs.add, self._run, result)
            except ScopescoreError as error:
                # They may have taken hours of acquisition, which cannot be repeated.
                message = f"save these scores, since the history may lack them ({error.reason})"
                scores.logs.add(level="warning", event="run_not_recorded", message=message)
                log.error("run_not_recorded", run=self._run.id, message=str(error))
        return scores, unpacker.spool

    def _call(self, function: Any, *arguments: Any) -> Call:
        return Call(function, arguments, self._request_id, self._threads)
