"""The server's life: listen, warm up, serve, drain."""

import asyncio
import gc
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from grpc_health.v1.health_pb2 import HealthCheckResponse

from scopescore.errors import ScopescoreError
from scopescore.events import log
from scopescore.wire.packing import keep_freed_memory
from scopescore_server import monitoring
from scopescore_server.assembly import SERVICES, Server
from scopescore_server.logs import log_as_json
from scopescore_server.settings import MIB, Settings, unknown_variables
from scopescore_server.store.folder import SWEEP_SECONDS

LIVENESS = "liveness"
"""The health check's name for "the process answers". The empty name and the services' mean "ready"."""

_WORKERS_HEAP = {
    # Otherwise glibc gives each thread a heap of its own, and each keeps the images that it has freed.
    "MALLOC_ARENA_MAX": "1",
    # The one heap keeps room for the next frame's, whose fresh pages would cost more than decoding it.
    "MALLOC_MMAP_THRESHOLD_": str(32 * MIB),
    "MALLOC_TRIM_THRESHOLD_": str(64 * MIB),
}


def run(settings: Settings) -> None:
    log_as_json()
    if unknown := unknown_variables():
        message = f"no setting goes by {', '.join(unknown)}; check the spelling"
        log.warning("unknown_variables", variables=unknown, message=message)
    # Commands collect garbage rarely, but here it can hold files open. What is loaded now stays for good.
    gc.freeze()
    gc.set_threshold(2000)
    keep_freed_memory()
    for name, value in _WORKERS_HEAP.items():
        os.environ.setdefault(name, value)
    asyncio.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    server, stop = Server(settings), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    prometheus = monitoring.expose(settings.prometheus) if settings.prometheus else None
    await server.health.set(LIVENESS, HealthCheckResponse.SERVING)
    await _set_ready(server, False)
    await server.grpc.start()
    log.info(
        "listening",
        address=server.address,
        tls=bool(settings.tls_cert),
        data=settings.data,
        prometheus=prometheus,
    )

    if unknown := await asyncio.to_thread(server.store.tokens.unknown_groups, settings.groups):
        message = (
            f"limits are set for {', '.join(unknown)}, but no token is of such a group; check the spelling"
        )
        log.warning("unknown_groups", groups=unknown, message=message)

    warming = asyncio.create_task(_warm_up(server))
    chores = [
        asyncio.create_task(chore)
        for chore in (
            _repeat(server.dispatcher.pool.supervise, 0.1),
            _repeat(server.runner.keep_leases, min(2, settings.takeover_seconds / 4)),
            _repeat(server.access.end_revoked_calls, 1),
            _repeat(server.sessions.expire, min(1, settings.lease_seconds / 4)),
            _repeat(lambda: _tidy(server, settings), SWEEP_SECONDS),
        )
    ]
    await stop.wait()

    log.info("draining")
    warming.cancel()
    await _set_ready(server, False)
    await server.grpc.stop(settings.drain_seconds)
    for chore in chores:
        chore.cancel()
    for close in (server.sessions.close, server.runner.close, server.dispatcher.close):
        with suppress(ScopescoreError):
            await close()
    log.info("stopped")


async def _warm_up(server: Server) -> None:
    await server.dispatcher.pool.warm_up(server.dispatcher.plugins)
    await _set_ready(server, True)
    log.info("ready")


async def _set_ready(server: Server, ready: bool) -> None:
    monitoring.READY.set(ready)
    for name in ("", *SERVICES):
        await server.health.set(
            name, HealthCheckResponse.SERVING if ready else HealthCheckResponse.NOT_SERVING
        )


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Exception as error:
            log.error("chore_failed", message=str(error), exc_info=not isinstance(error, ScopescoreError))
        await asyncio.sleep(seconds)


async def _tidy(server: Server, settings: Settings) -> None:
    await asyncio.to_thread(server.store.sweep, server.admission.scratch_in_use())
    while (days := settings.retention_days) and (
        count := await asyncio.to_thread(server.store.runs.expire, days)
    ):
        log.info("runs_expired", count=count)
