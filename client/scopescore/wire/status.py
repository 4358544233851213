"""Errors as gRPC statuses and as messages."""

import grpc

from scopescore.errors import InputError, ScopescoreError
from scopescore.v1 import scores_pb2

REASON_KEY = "scopescore-reason"
REQUEST_ID_KEY = "x-request-id"

_Code = grpc.StatusCode
_REASONS = {
    _Code.ABORTED: "SESSION_MOVED RUN_INTERRUPTED",
    _Code.ALREADY_EXISTS: "NAME_TAKEN REQUEST_ID_REUSED",
    _Code.CANCELLED: "RUN_CANCELLED",
    _Code.DEADLINE_EXCEEDED: "TIME_LIMIT",
    _Code.NOT_FOUND: "NOT_FOUND SESSION_EXPIRED",
    _Code.PERMISSION_DENIED: "ADMIN_ONLY NOT_OWNER REFERENCE_HIDDEN",
    _Code.RESOURCE_EXHAUSTED: "TOO_LARGE RESPONSE_TOO_LARGE MEMORY_LIMIT QUEUE_FULL TOO_MANY_SESSIONS "
    "STORAGE_FULL DISK_FULL QUOTA_USED",
    _Code.UNAUTHENTICATED: "TOKEN_MISSING TOKEN_INVALID",
    _Code.UNAVAILABLE: "STORE_UNAVAILABLE CLUSTER_UNAVAILABLE",
}
_CODES = {reason: code for code, reasons in _REASONS.items() for reason in reasons.split()}
_BAD_INPUT_CODES = (_Code.INVALID_ARGUMENT, _Code.NOT_FOUND, _Code.ALREADY_EXISTS)


def malformed(message: str) -> InputError:
    return InputError("MALFORMED_MESSAGE", message)


def code_of(error: ScopescoreError) -> grpc.StatusCode:
    return _CODES.get(
        error.reason, _Code.INVALID_ARGUMENT if isinstance(error, InputError) else _Code.INTERNAL
    )


def error_of(failure: grpc.RpcError, address: str) -> ScopescoreError:
    """The error that the server raised or, if it raised none, one that explains the status."""
    code, message = failure.code(), failure.details() or ""
    trailer: dict[str, str | bytes] = {entry[0]: entry[1] for entry in failure.trailing_metadata() or ()}  # type: ignore[index]
    if reason := trailer.get(REASON_KEY):
        # A live session goes on after an InputError, so a lost session must not look like one.
        bad_input = (code in _BAD_INPUT_CODES and reason != "SESSION_EXPIRED") or reason == "TOO_LARGE"
        return (InputError if bad_input else ScopescoreError)(str(reason), message)
    if code == _Code.UNAVAILABLE:
        return ScopescoreError(code.name, f"cannot reach a scopescore server at {address} ({message})")
    return ScopescoreError(code.name, f"the call to {address} ended with {code.name}: {message}")


def encode_error(error: ScopescoreError) -> scores_pb2.Error:
    return scores_pb2.Error(
        reason=error.reason, message=error.message, bad_input=isinstance(error, InputError)
    )


def decode_error(message: scores_pb2.Error) -> ScopescoreError:
    return (InputError if message.bad_input else ScopescoreError)(message.reason, message.message)
