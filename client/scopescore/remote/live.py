"""A live session on a server, which carries on across a broken connection."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

import grpc

from scopescore.data import Input
from scopescore.errors import ScopescoreError
from scopescore.events import Event, log, relay
from scopescore.remote.connection import Connection, guarded, never_connected
from scopescore.scores import Scores, Update
from scopescore.session import MOST_BUFFER, Answer
from scopescore.v1 import data_pb2, live_pb2
from scopescore.wire.inputs import encode_input
from scopescore.wire.live import decode_update
from scopescore.wire.packing import Packer, carrying
from scopescore.wire.results import decode_scores
from scopescore.wire.unpacking import Unpacker

Request = live_pb2.LiveRequest

_BROKEN = ("UNAVAILABLE", "CANCELLED", "UNKNOWN", "SESSION_MOVED")
"""The reasons after which the session may still be there."""
_RETRY_SECONDS = 0.05
_ABANDON_SECONDS = 2
_OPENING_SECONDS = 60
"""How long an opening that was cut off is tried again."""


class _Step(NamedTuple):
    """A frame or the end, as it is kept until its answer has come."""

    messages: list[Request]
    answer: Answer | None = None
    read: tuple[Event, ...] = ()
    """What its readers have logged here already."""


class RemoteBackend:
    """Keeps every frame until its answer has come, and sends it again after a break."""

    def __init__(
        self,
        connection: Connection,
        method: Any,
        opening: live_pb2.Open,
        packer: Packer,
        told: Iterable[Event],
    ) -> None:
        self._connection, self._method = connection, method
        self._opening, self._packer, self._told = opening, packer, list(told)
        self._changed = threading.Condition()
        self._unanswered: deque[_Step] = deque()
        self._received = self._streams_ended = 0
        self._call: Any = None
        self._opened: Future[live_pb2.Opened] = Future()
        self._final: Future[Scores] = Future()
        self._lease_ends = 0.0
        opening.session = secrets.token_hex(16)

    def open(self) -> None:
        threading.Thread(target=self._converse, name="scopescore-live", daemon=True).start()
        self._wait(self._opened)

    def send(self, result: Input, truth: Input | None, number: int | None, answer: Answer) -> None:
        packer = Packer()
        request = Request()
        encode_input(result, packer, request.frame.result)
        if truth is not None:
            encode_input(truth, packer, request.frame.truth)
        if number is not None:
            request.frame.number = number
        pieces = [carrying(Request, piece) for piece in packer.pieces()] if packer.defers else []
        read = result.source.events + (() if truth is None else truth.source.events)
        self._post(_Step([request, *pieces], answer, read))

    def skip(self, number: int | None) -> None:
        self._post(_Step([Request(frame=live_pb2.Frame(number=number))]))

    def finish(self) -> Scores:
        self._post(_Step([Request(end=data_pb2.End())]))
        scores: Scores = self._wait(self._final)
        relay(scores.logs, self._told)
        return scores

    def close(self) -> None:
        self._fail(ScopescoreError("SESSION_ENDED", "the session was closed"))
        if self._call:
            self._call.cancel()
        if self._final.exception() and not self._opened.exception():
            request = Request(abandon=live_pb2.Abandon(session=self._opening.session))
            # If the server is out of reach or the channel closed, the lease ends the session.
            with suppress(grpc.RpcError, ValueError):
                metadata = self._connection.metadata
                list(self._method(iter([request]), timeout=_ABANDON_SECONDS, metadata=metadata))

    def _post(self, step: _Step) -> None:
        with self._changed:
            if self._final.done():
                self._final.result()
            if step.messages[0].HasField("frame"):
                step.messages[0].frame.sequence = self._received + len(self._unanswered)
            self._unanswered.append(step)
            self._changed.notify_all()

    def _converse(self) -> None:
        """Run streams until the final scores have come, or the session is beyond saving."""
        failures: list[BaseException] = []
        while True:
            resume = live_pb2.Resume(session=self._opening.session, received=self._received)
            opening = guarded(self._opening_messages(), failures.append)
            try:
                self._listen([Request(resume=resume)] if self._opened.done() else opening, failures)
                return
            except Exception as error:
                if failures or not self._can_resume(error):
                    self._fail(failures[0] if failures else error)
                    return
            time.sleep(_RETRY_SECONDS)

    def _opening_messages(self) -> Iterator[Request]:
        yield Request(open=self._opening)
        for piece in self._packer.pieces():
            yield carrying(Request, piece)

    def _outgoing(self, start: Iterable[Request], failures: list[Any], stream: int) -> Iterator[Request]:
        """All that has no answer, and then whatever is posted, never further ahead than can be resumed."""
        yield from start
        position = 0
        while not failures:
            with self._changed:
                while stream == self._streams_ended:
                    position = max(position, self._received)
                    if position - self._received < min(len(self._unanswered), MOST_BUFFER):
                        break
                    self._changed.wait()
                else:
                    return
                step = self._unanswered[position - self._received]
            position += 1
            yield from step.messages

    def _listen(self, start: Iterable[Request], failures: list[BaseException]) -> None:
        scores, unpacker, connected = None, Unpacker(), False
        try:
            self._start_call(self._outgoing(start, failures, self._streams_ended))
            with self._connection.translated():
                for response in self._call:
                    match response.WhichOneof("step"):
                        case "update":
                            self._answer(response.update)
                        case "opened":
                            connected = True
                            self._greet(response.opened)
                        case "scores":
                            unpacker.expect(scores := response.scores)
                        case "piece":
                            unpacker.add(response.piece)
        finally:
            with self._changed:
                self._streams_ended += 1
                self._changed.notify_all()
            if connected:
                self._lease_ends = time.monotonic() + self._opened.result().lease_seconds
        if scores is None or not unpacker.complete:
            raise ScopescoreError(grpc.StatusCode.UNAVAILABLE.name, "the server ended the stream early")
        self._final.set_result(decode_scores(scores, unpacker))

    def _start_call(self, messages: Iterator[Request]) -> None:
        # Under the lock, so that `close` either finds the call or has prevented it.
        with self._changed:
            if self._final.done():
                self._final.result()
            try:
                self._call = self._method(messages, metadata=self._connection.metadata)
            except ValueError:
                raise ScopescoreError("SESSION_ENDED", "the session's connection was closed") from None

    def _greet(self, opened: live_pb2.Opened) -> None:
        if self._opened.done():
            log.warning("session_resumed", message="the connection broke; the live session has been resumed")
        else:
            self._opened.set_result(opened)

    def _answer(self, message: live_pb2.Update) -> None:
        outcome = decode_update(message)
        with self._changed:
            if not self._unanswered:
                return
            if message.sequence != self._received:
                problem = f"the server answered frame {message.sequence}, where {self._received} was due"
                raise ScopescoreError("MALFORMED_MESSAGE", problem)
            if len(self._unanswered) > MOST_BUFFER:
                self._changed.notify_all()
            self._received += 1
            step = self._unanswered.popleft()
        if isinstance(outcome, Update) and outcome.frame.logs:
            relay(outcome.frame.logs, step.read)
            self._told += outcome.frame.logs
        if step.answer:
            step.answer(outcome)

    def _can_resume(self, error: Exception) -> bool:
        if getattr(error, "reason", "") not in _BROKEN:
            return False
        # A wrong address is told at once, but a server that was there a moment ago gets time to come back.
        if not self._lease_ends and not never_connected(error):
            self._lease_ends = time.monotonic() + _OPENING_SECONDS
        return time.monotonic() < self._lease_ends

    def _fail(self, error: BaseException) -> None:
        """Everyone who waits is told."""
        with self._changed:
            waiting = [step.answer for step in self._unanswered if step.answer]
            self._unanswered.clear()
            for whole in (self._opened, self._final):
                if not whole.done():
                    whole.set_exception(error)
        for answer in waiting:
            answer(error)

    def _wait(self, future: Future[Any]) -> Any:
        with suppress(TimeoutError):
            return future.result(self._connection.timeout)
        raise ScopescoreError("DEADLINE_EXCEEDED", f"no answer from {self._connection.address} in time")
