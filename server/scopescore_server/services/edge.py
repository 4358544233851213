"""What every call but the health check passes: an id, the token check, a log line, and errors as statuses."""

import asyncio
import inspect
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from structlog.contextvars import bound_contextvars, get_contextvars

from scopescore.errors import ScopescoreError
from scopescore.events import log
from scopescore.wire.status import REASON_KEY, REQUEST_ID_KEY, code_of, malformed
from scopescore_server import monitoring
from scopescore_server.failures import explained
from scopescore_server.services.access import Access

Context = grpc.aio.ServicerContext[Any, Any]
Behaviour = Callable[[Any, Context], Awaitable[Any]]

_REQUEST_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
_MOST_MESSAGE_BYTES = 1500
"""Clients drop a trailer near 8 KB, and the message is in it twice, once with escapes."""


def request_id() -> str:
    return str(get_contextvars().get("request_id", ""))


class Edge(grpc.aio.ServerInterceptor):
    def __init__(self, access: Access) -> None:
        self._access = access

    async def intercept_service(
        self, continuation: Any, handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler, method = await continuation(handler_call_details), handler_call_details.method
        if handler is None or method.startswith("/grpc.health.v1.Health/"):
            return handler
        shape = "_".join("stream" if streams else "unary" for streams in handler[:2])
        return handler._replace(**{shape: self._attended(getattr(handler, shape), method)})

    def _attended(self, behaviour: Any, path: str) -> Behaviour:
        method = path.rpartition("/")[2]

        async def answer(request: Any, context: Context) -> Any:
            try:
                if not inspect.isasyncgenfunction(behaviour):
                    return await behaviour(request, context)
                async for response in behaviour(request, context):
                    await context.write(response)
            except DecodeError:
                raise malformed("a message could not be parsed") from None
            except grpc.aio.BaseError:
                raise ScopescoreError("RUN_CANCELLED", "the caller has gone") from None

        async def attend(request: Any, context: Context) -> Any:
            metadata = {key: str(value) for key, value in context.invocation_metadata() or ()}
            given = metadata.get(REQUEST_ID_KEY, "")
            this = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
            context.set_trailing_metadata(((REQUEST_ID_KEY, this),))
            start, noted = time.perf_counter(), {"status": "OK"}
            with bound_contextvars(request_id=this):
                try:
                    with explained(this):
                        async with self._access.admitted(metadata.get("authorization", "")) as who:
                            noted |= {"group": who.group, "user": who.user}
                            if path.startswith("/scopescore.v1.Admin/") and not who.admin:
                                raise ScopescoreError("ADMIN_ONLY", "this call needs an admin token")
                            return await answer(request, context)
                except asyncio.CancelledError:
                    noted["status"] = "CANCELLED"
                    raise
                except ScopescoreError as error:
                    noted |= {"status": code_of(error).name, "reason": error.reason}
                    await _abort(context, error, this)
                finally:
                    seconds = time.perf_counter() - start
                    monitoring.CALLS.labels(method, noted["status"]).inc()
                    monitoring.CALL_SECONDS.labels(method).observe(seconds)
                    log.info("call_finished", method=method, duration_s=round(seconds, 6), **noted)

        return attend


async def _abort(context: Context, error: ScopescoreError, request_id: str) -> NoReturn:
    code = code_of(error)
    message = error.message.encode()[:_MOST_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="scopescore"))
    trailer = (
        (REASON_KEY, error.reason),
        (REQUEST_ID_KEY, request_id),
        ("grpc-status-details-bin", status.SerializeToString()),
    )
    await context.abort(code, message, trailer)
