"""The parts of a server, put together and bound to a port."""

import asyncio
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from scopescore.errors import InputError, ScopescoreError
from scopescore.plugin.registry import Registry
from scopescore.remote.connection import is_loopback
from scopescore.v1 import admin_pb2_grpc, scoring_pb2_grpc, store_pb2_grpc
from scopescore_server.services.access import Access
from scopescore_server.services.admin import Admin
from scopescore_server.services.admission import Admission
from scopescore_server.services.dispatch import Dispatcher
from scopescore_server.services.edge import Edge
from scopescore_server.services.live import Sessions
from scopescore_server.services.runner import Runner
from scopescore_server.services.scoring import Scoring
from scopescore_server.services.store import StoreService
from scopescore_server.settings import Settings
from scopescore_server.store import Store, require_writable
from scopescore_server.store.ownership import Caller

SERVICES = ("scopescore.v1.Scoring", "scopescore.v1.Store", "scopescore.v1.Admin")

_OPTIONS = {
    # Otherwise a second server would share the port unannounced.
    "grpc.so_reuseport": 0,
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.http2.min_ping_interval_without_data_ms": 5_000,
    "grpc.keepalive_permit_without_calls": 1,
}


class Server:
    """Make it inside the event loop. With an `owner`, only the holder of that secret and tokens get in."""

    def __init__(self, settings: Settings, owner: tuple[str, Caller] | None = None) -> None:
        # Threads here only wait for the store, and a full queue of large files must not hold up the leases.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1024))
        require_writable(settings.data)
        self.store, self.dispatcher = Store(settings.data, settings.database), Dispatcher(settings)
        registry = Registry.discover(settings.plugins)
        open_to_all = not owner and (is_loopback(settings.listen) or settings.allow_anonymous)
        self.access = Access(self.store.tokens, anonymous=open_to_all, owner=owner)
        self.admission = admission = Admission(registry, self.store, settings)
        self.runner = Runner(self.store, admission, self.dispatcher, settings)
        self.sessions = Sessions(self.store.runs, admission, self.dispatcher, settings)
        self.health = health.aio.HealthServicer()

        self.grpc = grpc.aio.server(interceptors=[Edge(self.access)], options=list(_OPTIONS.items()))
        services: dict[Any, Any] = {
            scoring_pb2_grpc.add_ScoringServicer_to_server: Scoring(
                registry, self.store.runs, admission, self.dispatcher, self.runner, self.sessions
            ),
            store_pb2_grpc.add_StoreServicer_to_server: StoreService(
                registry, self.store, admission, self.dispatcher.pool, self.runner
            ),
            admin_pb2_grpc.add_AdminServicer_to_server: Admin(self.store.tokens),
            health_pb2_grpc.add_HealthServicer_to_server: self.health,
        }
        for add, service in services.items():
            add(service, self.grpc)
        reflection.enable_server_reflection(
            (*SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME), self.grpc
        )
        self.address = self._bind(settings)

    def _bind(self, settings: Settings) -> str:
        address = settings.listen
        host = address.rpartition(":")[0]
        if not is_loopback(address):
            if not settings.tls_cert and not settings.allow_unencrypted:
                raise _unsafe(address, "TLS", "set --tls-cert and --tls-key", "--allow-unencrypted")
            if not settings.allow_anonymous and not self.store.tokens.all():
                raise _unsafe(address, "tokens", "run `scopescore token create` first", "--allow-anonymous")
        try:
            if settings.tls_cert and settings.tls_key:
                credentials = _credentials(settings.tls_cert, settings.tls_key)
                return f"{host}:{self.grpc.add_secure_port(address, credentials)}"
            return f"{host}:{self.grpc.add_insecure_port(address)}"
        except RuntimeError:
            raise ScopescoreError(
                "CANNOT_LISTEN", f"cannot listen on {address}; is the port taken?"
            ) from None


def _credentials(certificate: Path, key: Path) -> grpc.ServerCredentials:
    try:
        pair = key.read_bytes(), certificate.read_bytes()
        # gRPC would only say that it cannot listen.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            "INVALID_SETTINGS",
            f"{certificate} must be a PEM certificate, and {key} its own PEM key without a password",
        ) from None
    except OSError as error:
        raise InputError("INVALID_SETTINGS", f"cannot read {error.filename}: {error.strerror}") from None
    return grpc.ssl_server_credentials([pair])


def _unsafe(address: str, lacking: str, remedy: str, override: str) -> InputError:
    return InputError(
        "UNSAFE_LISTEN",
        f"{address} reaches beyond this machine, which needs {lacking}; {remedy}, or say {override}",
    )
