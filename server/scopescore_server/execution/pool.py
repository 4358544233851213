"""The server's workers: each runs one job or one live session at a time, and can be killed alone."""

import asyncio
import multiprocessing
import re
from contextlib import suppress
from typing import Any

import psutil

from scopescore.errors import ScopescoreError
from scopescore.events import log
from scopescore_server.execution import jobs
from scopescore_server.execution.child import Call
from scopescore_server.execution.lane import Lane
from scopescore_server.execution.worker import Listener, Worker
from scopescore_server.settings import MIB, Settings

_QUICK_SECONDS = 0.5
"""A small job that takes longer than this moves to the background, and queues for a place among the long."""
_WARM_UP_SECONDS = 600
_IDLE_MEMORY = 600 * MIB


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._quick, self._long = Lane(settings.workers), Lane(settings.workers)
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        # Until there is a warm process to fork, workers start from nothing and compile what they need.
        self._context: Any = multiprocessing.get_context("spawn")
        self._warm = False

    async def warm_up(self, plugins: tuple[str, ...] | None) -> None:
        if "forkserver" in multiprocessing.get_all_start_methods():
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["scopescore_server.execution.preload"])
            try:
                (await Worker.start(context, warm=True)).kill()
                self._context, self._warm = context, True
            except (OSError, EOFError) as error:
                log.error("warm_up_failed", message=f"workers will start cold: {error!r}")
        for worker in self._idle:
            worker.kill()
        # Strangers' plugins warm up in a worker, where a crash harms nothing.
        worker = await self.take(background=False)
        try:
            await worker.call(Call(jobs.warm_up, (plugins,)), _WARM_UP_SECONDS)
        except ScopescoreError as error:
            log.error("warm_up_failed", message=f"a plugin failed to warm up: {error}")
        finally:
            self.give_back(worker)

    async def run(
        self, call: Call, group: str, *, small: bool, affinity: str = "", listener: Listener | None = None
    ) -> Any:
        """Run a job when it is the group's turn."""
        limits, lane = self._settings.limits(group), self._quick if small else self._long

        pending: list[asyncio.TimerHandle | asyncio.Task[None]] = []

        async def overstay() -> None:
            # It keeps its place until then, or any number of slow jobs with small inputs would run at once.
            nonlocal lane
            worker.send_to_background()
            await self._long.enter(group)
            lane.leave(group)
            lane = self._long

        await lane.enter(group)
        try:
            worker = await self.take(
                background=not small, affinity=affinity, memory_limit=limits.max_memory_mib * MIB
            )
            if small:
                # A timer costs a quick call less than a task that sleeps.
                loop = asyncio.get_running_loop()
                pending.append(
                    loop.call_later(_QUICK_SECONDS, lambda: pending.append(loop.create_task(overstay())))
                )
            try:
                return await worker.call(call, limits.max_seconds, listener)
            finally:
                for step in pending:
                    step.cancel()
                self.give_back(worker)
        finally:
            lane.leave(group)

    async def take(
        self, *, background: bool, affinity: str = "", memory_limit: float = float("inf")
    ) -> Worker:
        """A worker for the caller alone; if possible, one that has the reference `affinity` in its cache."""
        while suitable := self._suitable(background):
            worker = max(reversed(suitable), key=lambda worker: worker.affinity == affinity)
            self._idle.remove(worker)
            # What earlier callers left in its cache must not use up this one's memory.
            if worker.alive and worker.memory < memory_limit / 2:
                break
            worker.kill()
        else:
            worker = await Worker.start(self._context, self._warm)
        if background and not worker.in_background:
            worker.send_to_background()
        worker.affinity, worker.memory_limit = affinity or worker.affinity, memory_limit
        self._busy.add(worker)
        return worker

    def give_back(self, worker: Worker) -> None:
        self._busy.discard(worker)
        room = min(_IDLE_MEMORY + self._settings.cache_mib * MIB, worker.memory_limit)
        if not worker.alive or worker.warm != self._warm or not 0 < worker.weigh() <= room:
            worker.kill()
            return
        self._idle.append(worker)
        alike = [idle for idle in self._idle if idle.in_background == worker.in_background]
        if len(alike) > self._settings.workers + 4:
            self._idle.remove(alike[0])
            alike[0].kill()

    async def supervise(self) -> None:
        for worker in self._busy:
            worker.supervise()

    def _suitable(self, background: bool) -> list[Worker]:
        alike = [worker for worker in self._idle if worker.in_background == background]
        # Rather than add a process, a long job takes a quick worker that has no reference to lose.
        return alike or [worker for worker in self._idle if background and not worker.affinity]

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.kill()
        # A worker that is just starting, or a fork server that is still compiling, would hold up the exit.
        for process in psutil.Process().children():
            with suppress(psutil.Error):
                if re.search(r"multiprocessing\.(forkserver|spawn) ", " ".join(process.cmdline())):
                    process.kill()
