"""Long jobs on a Dask cluster. They are handed paths in the store's folder, which its workers must share."""

import asyncio
import secrets
import time
from collections import Counter
from pathlib import Path
from typing import Any

from scopescore import work
from scopescore.errors import InputError, ScopescoreError
from scopescore.events import log
from scopescore_server.execution.child import Call
from scopescore_server.execution.worker import Listener
from scopescore_server.failures import out_of_time

_CHECK_SECONDS = 0.5
_CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, address: str, patience: float) -> None:
        """`patience` is how many seconds a job waits for a scheduler that is away."""
        try:
            import distributed
        except ImportError:
            raise InputError("INVALID_SETTINGS", "a cluster needs Dask: pip install '.[dask]'") from None
        self._distributed, self._address, self._patience = distributed, address, patience
        self._client: Any = None
        self._jobs: Counter[str] = Counter()
        self._connecting = asyncio.Lock()

    async def run(
        self, call: Call, group: str, scratch: Path, seconds: float, listener: Listener | None
    ) -> Any:
        """The call's outcome. It runs again if its worker is lost, or its scheduler is."""
        scratch.mkdir(exist_ok=True)
        # Each group's first job goes before anyone's second, so that a flood holds up only its own group.
        priority = -self._jobs[group]
        self._jobs[group] += 1
        try:
            async with asyncio.timeout(seconds):
                while not (ending := await self._attempt(call, scratch, priority, listener or _ignore)):
                    log.warning(
                        "cluster_lost", message="the Dask scheduler lost the job, which is sent again"
                    )
                    await asyncio.sleep(_CHECK_SECONDS)
        except TimeoutError:
            raise out_of_time(seconds) from None
        finally:
            self._jobs[group] -= 1
        succeeded, content = ending
        if not succeeded:
            raise content
        return content

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            await client.close()

    async def _attempt(
        self, call: Call, scratch: Path, priority: int, listener: Listener
    ) -> tuple[bool, Any] | None:
        listener(("waiting for the cluster's scheduler", 0, 0))
        client = await self._reached()
        listener(("on the cluster", 0, 0))
        future = client.submit(
            _run, call, scratch, key=f"scopescore-{secrets.token_hex(8)}", priority=priority
        )
        try:
            ending: tuple[bool, Any] = await future
        except self._distributed.KilledWorker:
            raise ScopescoreError("WORKER_CRASHED", "every cluster worker that tried this died") from None
        except (OSError, self._distributed.client.FutureCancelledError):
            return None
        finally:
            future.release()
        return ending

    async def _reached(self) -> Any:
        """A client that is connected."""
        deadline = time.monotonic() + self._patience
        async with self._connecting:
            while self._client is None or self._client.status != "running":
                await self.close()
                if (left := deadline - time.monotonic()) <= 0:
                    raise ScopescoreError(
                        "CLUSTER_UNAVAILABLE",
                        f"the server has not reached its Dask scheduler for {self._patience:g} s",
                    )
                try:
                    self._client = await self._distributed.Client(
                        self._address,
                        asynchronous=True,
                        set_as_default=False,
                        timeout=min(left, _CONNECT_SECONDS),
                    )
                except OSError as error:
                    log.warning("cluster_away", message=f"cannot reach the Dask scheduler: {error}")
                    await asyncio.sleep(_CHECK_SECONDS)
        return self._client


def _ignore(_: object) -> None:
    pass


def _run(call: Call, scratch: Path) -> tuple[bool, Any]:
    """Dask cannot stop a task that has begun, so the task stops itself once its scratch folder is gone."""
    due = 0.0

    def watch(*_: object) -> None:
        nonlocal due
        if (now := time.monotonic()) > due:
            if not scratch.is_dir():
                raise work.Cancelled
            due = now + _CHECK_SECONDS

    try:
        watch()
        return True, call.run(watch)
    except ScopescoreError as error:
        return False, error
    except work.Cancelled:
        return False, ScopescoreError(
            "CLUSTER_UNAVAILABLE", "a cluster worker does not see the store's folder"
        )
