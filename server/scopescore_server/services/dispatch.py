"""Where an admitted job runs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from scopescore_server.execution.cache import Stored
from scopescore_server.execution.child import Call
from scopescore_server.execution.cluster import Cluster
from scopescore_server.execution.jobs import Job
from scopescore_server.execution.pool import Pool
from scopescore_server.execution.worker import Listener
from scopescore_server.parcel import Parcel
from scopescore_server.services.admission import Ticket
from scopescore_server.services.edge import request_id
from scopescore_server.settings import MIB, Settings

SMALL_BYTES = 4 * MIB


class Dispatcher:
    """Small jobs run here at once. Others wait their turn in the background, or go to the cluster."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.plugins = None if settings.plugins is None else tuple(settings.plugins)
        self.pool = Pool(settings)
        self.cluster = Cluster(settings.dask, settings.dask_wait_seconds) if settings.dask else None

    def job(self, ticket: Ticket, run: str, request: Parcel) -> Job:
        room = self._settings.cache_mib * MIB
        stored = {side: Stored(ref.id, ref.name, ref.parcel, room) for side, ref in ticket.references.items()}
        return Job(
            run,
            request,
            ticket.scratch,
            self.plugins,
            stored,
            ticket.limits.max_images_mib * MIB,
            ticket.hidden.hidden if ticket.hidden else None,
        )

    async def run(
        self,
        function: Callable[[Job], Any],
        ticket: Ticket,
        run: str,
        request: Parcel,
        threads: int,
        listener: Listener | None,
        *,
        long: bool = False,
    ) -> Any:
        call = Call(function, (self.job(ticket, run, request),), request_id(), threads)
        stored = sum(reference.size for reference in ticket.references.values())
        group, small = ticket.caller.group, not long and not request.layout and stored < SMALL_BYTES
        here = partial(self.pool.run, call, group, small=small, affinity=affinity(ticket), listener=listener)
        if not self.cluster:
            return await here()
        if small:
            # Few points can mean hours of work, such as the draws of `limit`.
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.dask_after_seconds):
                    return await here()
        return await self.cluster.run(call, group, ticket.scratch, ticket.limits.max_seconds, listener)

    async def close(self) -> None:
        self.pool.close()
        if self.cluster:
            await self.cluster.close()


def affinity(ticket: Ticket) -> str:
    return ticket.references["truth"].id if "truth" in ticket.references else ""
