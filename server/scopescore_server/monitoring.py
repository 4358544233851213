"""What Prometheus is told."""

from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, start_http_server

from scopescore.errors import ScopescoreError

CALLS = Counter("scopescore_calls", "Finished calls.", ["method", "status"])
CALL_SECONDS = Histogram(
    "scopescore_call_seconds", "Duration of calls.", ["method"], buckets=[10 ** (k / 2) for k in range(-6, 8)]
)
JOBS = Gauge("scopescore_jobs", "Jobs that are uploading, waiting or running.")
SESSIONS = Gauge("scopescore_live_sessions", "Open live sessions.")
FRAMES = Counter("scopescore_live_frames", "Frames of live sessions.")
WORKERS = Gauge("scopescore_workers", "Worker processes.")
WORKERS_LOST = Counter("scopescore_workers_lost", "Workers that crashed or passed a limit.", ["reason"])
READY = Gauge("scopescore_ready", "1 once the kernels are warm, and until the server drains.")


def expose(address: str) -> str:
    """Serve the metrics over HTTP, and return where. `/ready` is for probes that lack gRPC over TLS."""
    host, _, port = address.rpartition(":")
    try:
        server, _ = start_http_server(int(port), host.strip("[]"))
    except (OSError, ValueError) as error:
        raise ScopescoreError(
            "CANNOT_LISTEN", f"cannot serve Prometheus metrics on {address}: {error}"
        ) from None
    metrics: Any = server.get_app()

    def application(environment: dict[str, Any], start_response: Any) -> Any:
        if environment["PATH_INFO"] != "/ready":
            return metrics(environment, start_response)
        start_response("200 OK" if REGISTRY.get_sample_value("scopescore_ready") else "503 Not Ready", [])
        return [b""]

    server.set_app(application)
    return f"{host}:{server.server_port}"
