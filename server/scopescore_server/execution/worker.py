"""One worker process, as the server sees it."""

import asyncio
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

from scopescore.errors import ScopescoreError
from scopescore.events import log
from scopescore_server import monitoring
from scopescore_server.execution import child
from scopescore_server.failures import out_of_time

Listener = Callable[[tuple[str, int, int]], None]
"""Told (stage, done, total)."""

_WEIGHING_SECONDS = 0.02
"""Too short for a process to grow by much, and long enough that a burst of quick calls is spared the cost."""


class Worker(asyncio.Protocol):
    def __init__(self, process: BaseProcess, warm: bool) -> None:
        assert process.pid
        self.warm = warm
        self.alive = True
        self.in_background = False
        self.affinity = ""
        """The reference that it used last."""
        self.memory_limit = float("inf")
        self.memory = 0
        """Resident bytes, when it was last weighed."""
        self._process, self._pid = process, process.pid
        self._probe = psutil.Process(process.pid)
        self._weighed = -_WEIGHING_SECONDS
        self._received = bytearray()
        self._listener: Listener | None = None
        self._answer: tuple[str, Any] | None = None
        self._idle = asyncio.Event()
        self._seconds = self._deadline = float("inf")
        self._verdict: ScopescoreError | None = None
        monitoring.WORKERS.inc()

    @classmethod
    async def start(cls, context: Any, warm: bool) -> "Worker":
        ours, theirs = socket.socketpair()
        process = context.Process(target=child.main, args=(theirs,))

        def launch() -> None:
            # Closed here, since after a cancel its number could be another socket's by the time it is passed.
            with theirs:
                process.start()

        try:
            await asyncio.to_thread(launch)
            loop = asyncio.get_running_loop()
            return (await loop.create_connection(lambda: cls(process, warm), sock=ours))[1]
        except BaseException:
            ours.close()
            raise

    async def call(self, call: child.Call, seconds: float, listener: Listener | None = None) -> Any:
        """The call's outcome. If the caller is cancelled, the worker is killed, which frees its CPU."""
        self.send(call, seconds, listener)
        try:
            return await self.outcome()
        except asyncio.CancelledError:
            self.kill()
            raise

    def send(self, call: child.Call, seconds: float, listener: Listener | None = None) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._listener, self._answer = listener, None
        if self.alive:
            self._idle.clear()
            self._transport.write(child.framed(call))

    async def outcome(self) -> Any:
        """That of the call that was sent last. After a cancel, the wait can be taken up again."""
        await self._idle.wait()
        if self._answer is None:
            raise self._loss()
        kind, content = self._answer
        self._answer = self._listener = None
        if kind == "failed":
            raise content
        return content

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self.kill()

    def data_received(self, data: bytes) -> None:
        received, start = self._received, child.LENGTH.size
        received += data
        while len(received) > start and len(received) >= (
            end := start + child.LENGTH.unpack_from(received)[0]
        ):
            kind, content = message = pickle.loads(received[start:end])
            del received[:end]
            if kind != "progress":
                self._answer, self._deadline = message, float("inf")
                self._idle.set()
            elif self._listener:
                self._listener(content)

    def supervise(self) -> None:
        """Kill it if it is past a limit."""
        if time.monotonic() > self._deadline:
            self._verdict = out_of_time(self._seconds)
        elif self.weigh() > self.memory_limit:
            limit = f"{self.memory_limit / 2**20:,.0f} MiB"
            self._verdict = ScopescoreError(
                "MEMORY_LIMIT", f"the work passed this server's limit of {limit} of memory"
            )
        if self._verdict:
            self.kill()

    def weigh(self) -> int:
        """Its `memory` now, or a moment ago; 0 if it has died."""
        if (now := time.monotonic()) < self._weighed + _WEIGHING_SECONDS:
            return self.memory
        self._weighed = now
        try:
            self.memory = self._probe.memory_info().rss
        except psutil.Error:
            self.memory = 0
        return self.memory

    def send_to_background(self) -> None:
        """Let live sessions and small calls have the CPU first. There is no way back."""
        self.in_background = True
        with suppress(OSError, psutil.Error):
            if hasattr(os, "SCHED_IDLE"):
                # On Linux each thread has its own policy, and passes it on to those that it starts.
                for thread in self._probe.threads():
                    os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
            else:
                self._probe.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))

    def kill(self) -> None:
        if not self.alive:
            return
        self.alive = False
        monitoring.WORKERS.dec()
        if os.name == "posix":
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
        self._process.kill()
        if not self.warm:
            # Or it would stay a zombie. The others are the fork server's to collect.
            threading.Thread(target=self._process.join, daemon=True).start()
        # It holds two pipes, and a finished session holds its worker for a lease.
        del self._process
        self._transport.abort()
        self._idle.set()

    def _loss(self) -> ScopescoreError:
        error = self._verdict or ScopescoreError(
            "WORKER_CRASHED", "the worker died while it did this; others carry on"
        )
        monitoring.WORKERS_LOST.labels(error.reason).inc()
        log.warning("worker_lost", reason=error.reason, pid=self._pid)
        return error
