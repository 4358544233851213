"""The streams of live sessions. A session outlives its stream for a lease, so that the client can resume."""

import asyncio
import secrets
import time
from collections.abc import Coroutine
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import grpc

from scopescore.errors import InputError, ScopescoreError
from scopescore.v1 import live_pb2
from scopescore.wire.spool import Spool
from scopescore.wire.status import malformed
from scopescore_server.parcel import Parcel
from scopescore_server.services import streams
from scopescore_server.services.access import caller
from scopescore_server.services.admission import Admission
from scopescore_server.services.dispatch import Dispatcher
from scopescore_server.services.edge import Context
from scopescore_server.services.live_session import WINDOW, Session
from scopescore_server.settings import Settings
from scopescore_server.store.runs import Runs

Response = live_pb2.LiveResponse
Key = tuple[str, str]
"""A group, and the name of one of its sessions."""


@dataclass
class _Stream:
    task: asyncio.Task[None]
    stopped: ScopescoreError | None = None


class Sessions:
    def __init__(self, runs: Runs, admission: Admission, dispatcher: Dispatcher, settings: Settings) -> None:
        self._runs, self._admission, self._dispatcher, self._settings = runs, admission, dispatcher, settings
        self._sessions: dict[Key, Session] = {}
        self._streams: dict[Key, _Stream] = {}

    async def converse(self, context: Context) -> None:
        group = caller.get().group
        match _step(first := await context.read()):
            case "open":
                key = group, first.open.session or secrets.token_hex(16)
                if not 32 <= len(key[1]) <= 100:
                    raise malformed("a session's name is random, and has 32 to 100 characters")
                if key in self._sessions and self._sessions[key].count:
                    raise InputError("NAME_TAKEN", "a session of this name has frames already; resume it")
                await self._attend(key, self._open(key, first.open, context))
            case "resume":
                if (key := (group, first.resume.session)) not in self._sessions:
                    raise ScopescoreError(
                        "SESSION_EXPIRED",
                        "the live session has expired, or its server was restarted; "
                        "if it was finished, its scores are in the history",
                    )
                await self._attend(key, self._serve(key, first.resume.received, context))
            case "abandon":
                await self._drop(
                    (group, first.abandon.session), "RUN_CANCELLED", "the caller closed the session"
                )
            case _:
                raise malformed("a live stream starts with open, resume or abandon")

    async def expire(self) -> None:
        for key, session in list(self._sessions.items()):
            patience = self._settings.idle_seconds if key in self._streams else self._settings.lease_seconds
            if time.monotonic() > session.heard + patience:
                await self._drop(key, "SESSION_EXPIRED", "the caller was silent for too long")

    async def close(self) -> None:
        for key in list(self._sessions):
            await self._drop(key, "RUN_INTERRUPTED", "the server stopped during this session")

    async def _attend(self, key: Key, serving: Coroutine[Any, Any, None]) -> None:
        # The server may not have noticed yet that the earlier stream broke.
        self._stop_stream(key, ScopescoreError("SESSION_MOVED", "another stream has resumed the session"))
        # A task of its own, because a handler that is cancelled sends its client no status.
        stream = self._streams[key] = _Stream(asyncio.create_task(serving))
        try:
            await stream.task
        except asyncio.CancelledError:
            if stream.stopped:
                raise stream.stopped from None
            raise
        finally:
            if key in self._sessions:
                self._sessions[key].heard = time.monotonic()
            if self._streams.get(key) is stream:
                del self._streams[key]

    def _stop_stream(self, key: Key, why: ScopescoreError) -> None:
        if stream := self._streams.get(key):
            stream.stopped = why
            stream.task.cancel()

    async def _drop(self, key: Key, reason: str, message: str) -> None:
        self._stop_stream(key, why := ScopescoreError(reason, message))
        if session := self._sessions.pop(key, None):
            await session.abandon(why)

    async def _forget_ended(self, group: str) -> None:
        """Ended sessions take no place, but keep their answers. Those that are being read go last."""
        ended = [key for key, session in self._sessions.items() if key[0] == group and session.ended]
        ended.sort(key=lambda key: (key in self._streams, self._sessions[key].heard), reverse=True)
        for key in ended[self._settings.limits(group).max_sessions :]:
            await self._drop(key, "SESSION_EXPIRED", "the session has ended, and is in the history")

    async def _open(self, key: Key, opening: live_pb2.Open, context: Context) -> None:
        # Its client never heard that it was open. It is not taken up, since this opening may differ.
        if earlier := self._sessions.pop(key, None):
            await earlier.abandon(ScopescoreError("SESSION_MOVED", "it was opened again"), recorded=False)
        await self._forget_ended(key[0])
        with self._admission.session(caller.get()) as ticket:
            await self._admission.check(ticket, opening)
            unpacker = streams.expecting(opening, Spool(ticket.scratch / "truth"), ticket.limits)
            ticket.held.callback(unpacker.spool.close)
            await streams.read_pieces(context, unpacker)
            unpacker.check_complete()
            session = Session(ticket, opening, self._runs, self._dispatcher)
            await session.begin(await streams.parcel(opening, unpacker.spool))
        self._sessions[key] = session
        await self._serve(key, 0, context)

    async def _serve(self, key: Key, received: int, context: Context) -> None:
        session, lease = self._sessions[key], self._settings.lease_seconds
        await session.settle()
        missed = session.updates_since(received)
        await context.write(
            Response(opened=live_pb2.Opened(session=key[1], lease_seconds=lease, window=WINDOW))
        )
        for repeated in missed:
            await context.write(_answer(repeated))
        following, fault = None, None
        while True:
            message = following or await context.read()
            while fault and _step(message) == "piece":
                message = await context.read()
            if _step(message) != "frame":
                break
            parcel, fault, following = await _receive(message.frame, session, context)
            session.heard = time.monotonic()
            if update := await session.add(message.frame.sequence, parcel, fault):
                await context.write(_answer(update))
        if _step(message) != "end":
            raise _unexpected(message)
        await streams.send(context, Response, "scores", *await session.finish())


async def _receive(
    frame: live_pb2.Frame, session: Session, context: Context
) -> tuple[Parcel, InputError | None, live_pb2.LiveRequest | None]:
    """A frame with its pieces, what was wrong with those, and the message that came in place of one."""
    following = None
    try:
        unpacker = streams.expecting(frame, Spool(session.spool), session.ticket.limits)
        if not unpacker.complete:
            session.spool.unlink(missing_ok=True)
            with closing(unpacker.spool):
                following = await streams.read_pieces(context, unpacker)
            unpacker.check_complete()
    except InputError as fault:
        # A stream that breaks can look like one that ends. That is not the frame's fault: it comes again.
        if following is grpc.aio.EOF:
            raise _unexpected(following) from None
        return Parcel(frame.SerializeToString()), fault, following
    return Parcel.of(frame, unpacker.spool), None, None


def _answer(update: bytes) -> live_pb2.LiveResponse:
    response = Response()
    response.update.MergeFromString(update)
    return response


def _step(message: Any) -> str | None:
    return None if message is grpc.aio.EOF else message.WhichOneof("step")


def _unexpected(message: Any) -> InputError:
    if message is grpc.aio.EOF:
        return InputError(
            "UPLOAD_INCOMPLETE", "the stream stopped without its end message; the session can be resumed"
        )
    return malformed("only frames, the pieces that they defer, and the end follow open or resume")
