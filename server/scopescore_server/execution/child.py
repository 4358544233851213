"""The inside of a worker process."""

import multiprocessing
import os
import pickle
import signal
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from structlog.contextvars import bound_contextvars

from scopescore import work
from scopescore.errors import ScopescoreError
from scopescore_server.failures import explained
from scopescore_server.logs import log_as_json

LENGTH = struct.Struct("<Q")
_PROGRESS_SECONDS = 0.2


class Call(NamedTuple):
    """A function to run elsewhere. Pickles pass only between the server and its own workers."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    request_id: str = ""
    threads: int = 0

    def run(self, watcher: work.Watcher) -> Any:
        with (
            bound_contextvars(request_id=self.request_id),
            explained(self.request_id),
            work.limit(self.threads or None, watcher),
        ):
            return self.function(*self.arguments)


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


def main(connection: socket.socket) -> None:
    """Answer calls with ("progress", ...) and then ("done", outcome) or ("failed", error)."""
    _settle_in()
    lock, due = threading.Lock(), 0.0

    def send(*message: object) -> None:
        with lock:
            connection.sendall(framed(message))

    def watch(*progress: object) -> None:
        nonlocal due
        if (now := time.monotonic()) > due:
            due = now + _PROGRESS_SECONDS
            send("progress", progress)

    with connection.makefile("rb") as incoming, suppress(ConnectionError):
        while header := incoming.read(LENGTH.size):
            call = pickle.loads(incoming.read(*LENGTH.unpack(header)))
            due = time.monotonic() + _PROGRESS_SECONDS
            try:
                send("done", call.run(watch))
            except ScopescoreError as error:
                send("failed", error)


def _settle_in() -> None:
    log_as_json()
    # The server decides when a worker stops, and then stops whatever that worker has started.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    if os.name == "posix":
        os.setsid()
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
