"""A channel to one server, and the shapes that calls on it take."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Any

import grpc

from scopescore import work
from scopescore.errors import InputError, ScopescoreError
from scopescore.v1 import data_pb2
from scopescore.wire.packing import Packer, carrying
from scopescore.wire.status import error_of
from scopescore.wire.unpacking import Unpacker

_TLS_SCHEME = "https://"
_OPTIONS = {
    # Pings notice a server that vanished in the middle of long work.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    # Otherwise clients in one process share a connection, and a live frame waits behind an upload.
    "grpc.use_local_subchannel_pool": 1,
}
_HINTS = {
    "last error.*Socket closed": "if it uses TLS, write https://HOST:PORT or set --ca",
    "CERTIFICATE_VERIFY_FAILED(?!.*expired)": "set --ca to the authority that issued its certificate",
    "Hostname Verification|not in peer cert|SSL server name": "use the name that is on its certificate",
    "WRONG_VERSION_NUMBER": "it does not use TLS, so leave out https:// and --ca",
}
"""What to do, by gRPC's account of a connection that failed."""


def is_loopback(address: str) -> bool:
    """Whether HOST:PORT is on this machine, judged without asking a name server."""
    host, _, port = address.rpartition(":")
    try:
        return port.isdigit() and (host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback)
    except ValueError:
        return False


def never_connected(error: Exception) -> bool:
    """Whether gRPC's account of a failed call is that it found no server."""
    return bool(re.search("failed to connect|resolution failed|errors resolving", str(error), re.IGNORECASE))


class Connection:
    def __init__(self, address: str, token: str | None, ca: str | Path | None, timeout: float | None) -> None:
        self.address, self.timeout = re.sub("^https?://", "", address).rstrip("/"), timeout
        self.metadata = (("authorization", f"Bearer {_checked(token)}"),) if token else ()
        local = is_loopback(self.address)
        # A proxy would carry a loopback call, and its token, off this machine.
        options = [*_OPTIONS.items(), ("grpc.enable_http_proxy", int(not local))]
        if ca or address.startswith(_TLS_SCHEME):
            authority = _authority(Path(ca)) if ca else None
            self.channel = grpc.secure_channel(self.address, grpc.ssl_channel_credentials(authority), options)
        elif token and not local:
            raise InputError(
                "INSECURE_TOKEN",
                f"a token is not sent unencrypted to {self.address}; use https://{self.address}, or set --ca",
            )
        else:
            self.channel = grpc.insecure_channel(self.address, options)

    def call(self, method: Any, request: Any) -> Any:
        """Make a call with one answer. `request` may be an upload."""
        with self._sending(request) as sent:
            return method(sent, timeout=self.timeout, metadata=self.metadata)

    def stream(self, method: Any, request: Any) -> tuple[Any, Unpacker]:
        """Make a call that is answered by progress, one head and its pieces. `request` may be an upload."""
        head, unpacker = None, Unpacker()
        with self._sending(request) as sent:
            call = method(sent, timeout=self.timeout, metadata=self.metadata)
            try:
                for response in call:
                    step = response.WhichOneof("step")
                    if step == "progress":
                        work.progress(
                            response.progress.stage, response.progress.done, response.progress.total
                        )
                    elif step == "piece":
                        unpacker.add(response.piece)
                    elif step:
                        unpacker.expect(head := getattr(response, step))
            finally:
                call.cancel()
        if head is None or not unpacker.complete:
            raise ScopescoreError("RESPONSE_INCOMPLETE", f"the answer from {self.address} was cut off")
        return head, unpacker

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            error = error_of(failure, self.address)
            if error.reason in ("UNAVAILABLE", "UNAUTHENTICATED"):
                hints = [hint for symptom, hint in _HINTS.items() if re.search(symptom, error.message)]
                error = ScopescoreError(error.reason, "; ".join([error.message, *hints]))
            raise error from None

    @contextmanager
    def _sending(self, request: Any) -> Iterator[Any]:
        """If making an upload fails, that is the error, not the server's complaint that it was cut off."""
        failures: list[BaseException] = []
        try:
            with self.translated():
                yield guarded(request, failures.append) if isinstance(request, Iterator) else request
        except ScopescoreError:
            if failures:
                raise failures[0] from None
            raise


def upload(step: Any, header: Any, packer: Packer) -> Iterator[Any]:
    """The header, its pieces and the end, as messages of the type `step`."""
    yield step(header=header)
    for piece in packer.pieces("uploading"):
        yield carrying(step, piece)
    yield step(end=data_pb2.End())


def guarded(messages: Iterator[Any], on_failure: Callable[[BaseException], None]) -> Iterator[Any]:
    """gRPC draws messages on a thread of its own, which lacks our context and would swallow our errors."""
    context = copy_context()

    def drawn() -> Iterator[Any]:
        try:
            while (message := context.run(next, messages, None)) is not None:
                yield message
        except GeneratorExit:
            pass  # The call has ended, and its status says why.
        except BaseException as failure:
            on_failure(failure)

    return drawn()


def _authority(file: Path) -> bytes:
    try:
        pem = file.read_bytes()
    except OSError as error:
        raise InputError("UNREADABLE_FILE", f"cannot read {file}: {error.strerror}") from None
    if b"-----BEGIN CERTIFICATE-----" not in pem:
        raise InputError("UNREADABLE_FILE", f"{file} holds no certificate in PEM format")
    return pem


def _checked(token: str) -> str:
    # gRPC's own complaint would quote the token.
    if not (token := token.strip()).isascii() or not token.isprintable():
        raise InputError("INVALID_TOKEN", "the token has characters that no token has; copy it again")
    return token
