"""What the history says about a run."""

import time
from typing import Any

from scopescore.errors import ScopescoreError
from scopescore.plugin.registry import SIDES
from scopescore.v1 import store_pb2
from scopescore.wire.inputs import decode_parameters
from scopescore.wire.status import encode_error
from scopescore.wire.structs import decode_struct, encode_struct
from scopescore_server.execution.jobs import Outcome
from scopescore_server.parcel import Parcel
from scopescore_server.services.admission import Ticket
from scopescore_server.store.folder import new_id
from scopescore_server.store.runs import NOTHING

_LONGEST_MESSAGE = 4000


def begin_run(kind: str, ticket: Ticket, request: Any) -> store_pb2.Run:
    """The run of a ScoreRequest, an Open or a SimulateRequest."""
    asked: dict[str, Any]
    if kind == "simulate":
        asked = {"simulator": request.name, "parameters": decode_struct(request.parameters)}
    else:
        sides = {
            side: getattr(request, side)
            for side in SIDES
            if hasattr(request, side) and request.HasField(side)
        }
        inputs = {
            side: {"name": f"ref:{data.reference}"}
            if data.reference
            else {"name": data.source.name[:255], "digest": data.source.digest[:255]}
            for side, data in sides.items()
        }
        asked = {"metrics": [*request.metrics], "parameters": decode_parameters(request), "inputs": inputs}
    run = store_pb2.Run(
        id=new_id(),
        kind=kind,
        state="running",
        owner=ticket.caller.group,
        user=ticket.caller.user,
        tags=request.tags,
        request_id=getattr(request, "request_id", ""),
        request=encode_struct(asked),
    )
    run.created.seconds, run.created.nanos = divmod(time.time_ns() // 1000 * 1000, 10**9)
    return run


def conclude(run: store_pb2.Run, ending: Outcome | ScopescoreError) -> Parcel:
    """Note in `run` how it went, and return what is kept with it."""
    run.ClearField("scores")
    run.ClearField("error")
    if isinstance(ending, ScopescoreError):
        run.state = "cancelled" if ending.reason == "RUN_CANCELLED" else "failed"
        run.error.CopyFrom(encode_error(ending))
        run.error.message = run.error.message[:_LONGEST_MESSAGE]
        return NOTHING
    run.state = "finished"
    run.scores.MergeFromString(ending.values)
    for side, digest in ending.digests.items():
        run.request["inputs"][side]["digest"] = digest  # type: ignore[index]
    return ending.result
