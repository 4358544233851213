"""The Scoring service."""

import asyncio
import math
from collections import deque
from functools import cached_property
from typing import Any

from scopescore.errors import ScopescoreError
from scopescore.plugin.registry import Registry
from scopescore.v1 import scores_pb2, scoring_pb2
from scopescore.wire.arrays import as_numbers
from scopescore.wire.catalog import encode_catalog
from scopescore.wire.packing import MESSAGE_BYTES
from scopescore.wire.spool import Spool
from scopescore.wire.status import decode_error, malformed
from scopescore.wire.structs import decode_struct
from scopescore.wire.unpacking import Unpacker
from scopescore_server.execution import jobs
from scopescore_server.failures import explained
from scopescore_server.parcel import Parcel
from scopescore_server.services import streams
from scopescore_server.services.access import caller
from scopescore_server.services.admission import Admission, Ticket, check_choice, checked_labels
from scopescore_server.services.descriptions import begin_run, conclude
from scopescore_server.services.dispatch import Dispatcher
from scopescore_server.services.edge import Context, request_id
from scopescore_server.services.live import Sessions
from scopescore_server.services.runner import CANCELLED, Runner
from scopescore_server.store.runs import Record, Runs


class Scoring:
    def __init__(
        self,
        registry: Registry,
        runs: Runs,
        admission: Admission,
        dispatcher: Dispatcher,
        runner: Runner,
        sessions: Sessions,
    ) -> None:
        self._registry, self._runs, self._admission = registry, runs, admission
        self._dispatcher, self._runner, self._sessions = dispatcher, runner, sessions

    async def ListMetrics(self, request: Any, context: Context) -> scoring_pb2.ListMetricsResponse:
        return self._catalog

    async def Score(self, request: scoring_pb2.ScoreRequest, context: Context) -> scoring_pb2.ScoreResponse:
        as_bytes = request.tables_as_bytes
        with self._admission.job(caller.get()) as ticket:
            await self._check(ticket, request)
            record = await self._runner.score(ticket, request, Spool())
        scores, unpacker = _result(record)
        if not as_bytes:
            return _with_plain_numbers(scores, unpacker, record.run.id)
        if unpacker.spool.spans:
            return scoring_pb2.ScoreResponse(run=record.run.id)
        return scoring_pb2.ScoreResponse(scores=scores)

    async def ScoreStream(self, _: Any, context: Context) -> None:
        respond = scoring_pb2.ScoreStreamResponse
        with self._admission.job(caller.get()) as ticket:
            request, spool = await self._receive(ticket, context)
            record = await self._runner.score(
                ticket, request, spool, lambda step: _report(context, respond, step)
            )
        scores, unpacker = _result(record)
        await streams.send(context, respond, "scores", scores, unpacker.spool)

    async def Submit(self, _: Any, context: Context) -> scoring_pb2.SubmitResponse:
        with self._admission.job(caller.get()) as ticket:
            return scoring_pb2.SubmitResponse(
                run=await self._runner.submit(ticket, *await self._receive(ticket, context))
            )

    async def Live(self, _: Any, context: Context) -> None:
        await self._sessions.converse(context)

    async def Simulate(self, request: scoring_pb2.SimulateRequest, context: Context) -> None:
        checked_labels(request.tags)
        check_choice([], {request.name: request.parameters})
        self._registry.simulator(request.name).parameters.parse(
            request.name, decode_struct(request.parameters)
        )
        with self._admission.job(caller.get()) as ticket:
            run = begin_run("simulate", ticket, request)
            record = conclude(run, CANCELLED)
            try:
                made = await self._simulated(ticket, run.id, request, context)
                simulation, unpacker = made.open(scoring_pb2.Simulation)
                # The seed reproduces the data, so the history keeps only how it was made.
                kept = scores_pb2.Scores(logs=simulation.logs, provenance=simulation.provenance)
                record = conclude(run, jobs.Outcome(Parcel(kept.SerializeToString()), b"", {}))
            except ScopescoreError as error:
                conclude(run, error)
                raise
            finally:
                await asyncio.shield(asyncio.to_thread(self._runs.add, run, record))
            await streams.send(
                context, scoring_pb2.SimulateResponse, "simulation", simulation, unpacker.spool
            )

    async def _simulated(
        self, ticket: Ticket, run: str, request: scoring_pb2.SimulateRequest, context: Context
    ) -> Parcel:
        latest: deque[tuple[str, int, int]] = deque(maxlen=1)
        parcel = Parcel(request.SerializeToString())
        work: asyncio.Task[Parcel] = asyncio.create_task(
            self._dispatcher.run(
                jobs.simulate, ticket, run, parcel, request.threads, latest.append, long=True
            )
        )
        try:
            while not (await asyncio.wait([work], timeout=0.2))[0]:
                if latest:
                    await _report(context, scoring_pb2.SimulateResponse, latest[0])
        finally:
            work.cancel()
        with explained(request_id()):
            return work.result()

    async def _check(self, ticket: Ticket, request: scoring_pb2.ScoreRequest) -> None:
        if not request.HasField("result"):
            raise malformed("the request has no result")
        checked_labels([request.request_id] if request.request_id else [])
        # Asking for the answer in another form does not make it another request.
        request.tables_as_bytes = False
        await self._admission.check(ticket, request)

    async def _receive(self, ticket: Ticket, context: Context) -> tuple[scoring_pb2.ScoreRequest, Spool]:
        request = await streams.read_header(context)
        await self._check(ticket, request)
        unpacker = self._admission.expecting(ticket, request)
        await streams.read_to_end(context, unpacker)
        return request, unpacker.spool

    @cached_property
    def _catalog(self) -> scoring_pb2.ListMetricsResponse:
        return encode_catalog(self._registry.describe())


def _result(record: Record) -> tuple[scores_pb2.Scores, Unpacker]:
    if record.run.HasField("error"):
        raise decode_error(record.run.error)
    return record.parcel.open(scores_pb2.Scores)


def _with_plain_numbers(scores: scores_pb2.Scores, unpacker: Unpacker, run: str) -> scoring_pb2.ScoreResponse:
    columns = [column for score in scores.metrics for table in score.tables for column in table.columns]
    if (
        max(unpacker.spool.size, 8 * sum(math.prod(column.values.shape) for column in columns))
        < MESSAGE_BYTES
    ):
        for column in columns:
            column.values.CopyFrom(as_numbers(unpacker.array(column.values, column.name)))
        if (response := scoring_pb2.ScoreResponse(scores=scores)).ByteSize() <= MESSAGE_BYTES:
            return response
    raise ScopescoreError(
        "RESPONSE_TOO_LARGE", f"the tables exceed 4 MiB; call ScoreStream, or fetch them with GetRun {run}"
    )


async def _report(context: Context, respond: Any, step: tuple[str, int, int]) -> None:
    stage, done, total = step
    await context.write(respond(progress=scoring_pb2.Progress(stage=stage, done=done, total=total)))
