"""The Store service."""

import asyncio
from collections.abc import Collection
from typing import Any

from scopescore import engine
from scopescore.errors import InputError, unknown_name
from scopescore.plugin.registry import Registry
from scopescore.v1 import data_pb2, scores_pb2, store_pb2
from scopescore.wire.hidden import decode_hidden, encode_hidden
from scopescore.wire.status import malformed
from scopescore.wire.structs import encode_struct
from scopescore_server.execution import jobs
from scopescore_server.execution.child import Call
from scopescore_server.execution.pool import Pool
from scopescore_server.parcel import Parcel
from scopescore_server.services import streams
from scopescore_server.services.access import caller
from scopescore_server.services.admission import Admission, check_choice, checked_labels, hidden_from_caller
from scopescore_server.services.dispatch import SMALL_BYTES
from scopescore_server.services.edge import Context, request_id
from scopescore_server.services.runner import Runner
from scopescore_server.settings import MIB
from scopescore_server.store import Store
from scopescore_server.store.ownership import checked_grantees, checked_name, require_owner

_LONGEST_DESCRIPTION = 4000


class StoreService:
    def __init__(
        self, registry: Registry, store: Store, admission: Admission, pool: Pool, runner: Runner
    ) -> None:
        self._registry, self._admission, self._pool, self._runner = registry, admission, pool, runner
        self._references, self._runs, self._tokens = store.references, store.runs, store.tokens

    async def AddReference(self, _: Any, context: Context) -> store_pb2.AddReferenceResponse:
        who = caller.get()
        with self._admission.job(who) as ticket:
            header = await streams.read_header(context)
            if len(header.description) > _LONGEST_DESCRIPTION:
                raise InputError("TOO_LARGE", f"a description has at most {_LONGEST_DESCRIPTION} characters")
            rules = self._checked(header.hidden, header.data) if header.HasField("hidden") else None
            description = store_pb2.Reference(
                name=checked_name(header.name, "the reference's name"),
                description=header.description,
                shared=checked_grantees(header.shared),
                hidden=rules,
            )
            unpacker = self._admission.expecting(ticket, header.data)
            await streams.read_to_end(context, unpacker)
            data = await streams.parcel(header.data, unpacker.spool)
            contents = await self._pool.run(
                Call(jobs.examine, (data,), request_id()), who.group, small=data.size < SMALL_BYTES
            )
            description.contents.CopyFrom(encode_struct(contents))
            if description.ByteSize() > MIB:
                raise InputError("TOO_LARGE", "the name, columns and settings of its source may take 1 MiB")
            limit = ticket.limits.max_storage_mib * MIB
            stored = await asyncio.to_thread(self._references.add, who.group, description, data, limit)
        return store_pb2.AddReferenceResponse(
            reference=stored, unknown_groups=await self._unknown(stored.shared)
        )

    async def ListReferences(
        self, request: store_pb2.ListReferencesRequest, context: Context
    ) -> store_pb2.ListReferencesResponse:
        return await asyncio.to_thread(self._references.page, caller.get(), request.page_token)

    async def GetReference(self, request: store_pb2.GetReferenceRequest, context: Context) -> None:
        reference = await asyncio.to_thread(self._references.find, caller.get(), request.name)
        if reference.hidden and not caller.get().owns(reference.owner):
            raise hidden_from_caller(reference)
        data, unpacker = await asyncio.to_thread(reference.parcel.open, data_pb2.Input)
        await streams.send(context, store_pb2.GetReferenceResponse, "data", data, unpacker.spool)

    async def DeleteReference(self, request: Any, context: Context) -> store_pb2.DeleteReferenceResponse:
        await asyncio.to_thread(self._references.delete, caller.get(), request.name)
        return store_pb2.DeleteReferenceResponse()

    async def Share(self, request: store_pb2.ShareRequest, context: Context) -> store_pb2.ShareResponse:
        if not (item := request.WhichOneof("item")):
            raise malformed("say which reference or run to share")
        share = self._references.share if item == "reference" else self._runs.share
        await asyncio.to_thread(share, caller.get(), getattr(request, item), checked_grantees(request.groups))
        return store_pb2.ShareResponse(unknown_groups=await self._unknown(request.groups))

    async def ListRuns(
        self, request: store_pb2.ListRunsRequest, context: Context
    ) -> store_pb2.ListRunsResponse:
        checked_labels(request.tags)
        size = min(request.page_size or 50, 200)
        return await asyncio.to_thread(
            self._runs.page, caller.get(), [*request.tags], size, request.page_token
        )

    async def GetRun(self, request: store_pb2.GetRunRequest, context: Context) -> None:
        record = await asyncio.to_thread(self._runs.get, caller.get(), request.id)
        if request.wait and not record.run.HasField("ended"):
            record = await self._runner.wait(caller.get(), request.id)
        run = store_pb2.Run()
        run.CopyFrom(record.run)
        scores, unpacker = (record.parcel if run.HasField("ended") else Parcel(b"")).open(scores_pb2.Scores)
        run.scores.CopyFrom(scores)
        await streams.send(context, store_pb2.GetRunResponse, "run", run, unpacker.spool)

    async def CancelRun(
        self, request: store_pb2.CancelRunRequest, context: Context
    ) -> store_pb2.CancelRunResponse:
        run = (await asyncio.to_thread(self._runs.get, caller.get(), request.id)).run
        require_owner(caller.get(), run.owner, f"the run {run.id}")
        return store_pb2.CancelRunResponse(run=(await self._runner.cancel(run)).run)

    async def DeleteRun(
        self, request: store_pb2.DeleteRunRequest, context: Context
    ) -> store_pb2.DeleteRunResponse:
        await asyncio.to_thread(self._runs.delete, caller.get(), request.id)
        return store_pb2.DeleteRunResponse()

    async def _unknown(self, groups: Collection[str]) -> list[str]:
        return await asyncio.to_thread(self._tokens.unknown_groups, groups) if groups else []

    def _checked(self, message: store_pb2.Hidden, truth: data_pb2.Input) -> store_pb2.Hidden:
        """The rules never change, so a fault in them must show before anyone spends a submission on it."""
        check_choice(message.values, message.parameters)
        rules, kind = decode_hidden(message), truth.WhichOneof("data")
        engine.Request(self._registry, rules.metrics, rules.parameters)
        for value in rules.values:
            metric, _, name = value.partition(".")
            if name not in (declared := self._registry.metric(metric).values):
                raise unknown_name("UNKNOWN_VALUE", f"value of {metric} (write METRIC.VALUE)", name, declared)
            if (inputs := self._registry.metric(metric).inputs).truth and kind not in inputs.types:
                raise InputError(
                    "WRONG_INPUT_TYPE", f"{metric} needs {' or '.join(inputs.types)}, not {kind}"
                )
        return encode_hidden(rules)
