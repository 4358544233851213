"""Scoring and simulating on a server."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from scopescore import arguments, work
from scopescore.data import Input
from scopescore.errors import InputError, ScopescoreError, unknown_name
from scopescore.events import muted, relay
from scopescore.remote.connection import Connection, never_connected, upload
from scopescore.remote.store import History, References, Tokens
from scopescore.scores import Scores
from scopescore.simulation import Simulation, checked_seed
from scopescore.v1 import live_pb2, scoring_pb2, scoring_pb2_grpc
from scopescore.wire.catalog import decode_catalog
from scopescore.wire.inputs import encode_choice, encode_input, encode_running
from scopescore.wire.packing import MESSAGE_BYTES, Packer
from scopescore.wire.results import decode_scores, decode_simulation
from scopescore.wire.structs import encode_struct
from scopescore.wire.unpacking import Unpacker

if TYPE_CHECKING:
    from scopescore.session import LiveSession

DEFAULT_ADDRESS = "127.0.0.1:50051"
_MOST_CUTS = 3


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca: str | Path | None = None,
    timeout: float | None = None,
) -> "Remote":
    """A client of a server. It connects on first use, and may be shared between threads.

    Args:
        address: HOST:PORT, or https://HOST:PORT for TLS. Default: `SCOPESCORE_SERVER`, or 127.0.0.1:50051.
        token: default `SCOPESCORE_TOKEN`. It is never sent unencrypted to another machine.
        ca: a PEM file with the authority behind the server's certificate, which also turns TLS on.
            Default `SCOPESCORE_CA`.
        timeout: for each call, in seconds.
    """
    setting = os.environ.get
    address = address or setting("SCOPESCORE_SERVER") or DEFAULT_ADDRESS
    return Remote(
        Connection(address, token or setting("SCOPESCORE_TOKEN"), ca or setting("SCOPESCORE_CA"), timeout)
    )


class Remote:
    """Offers the library's functions on a server, with the same numbers and errors, and what it stores.

    Files are read here and streamed; the server opens none. "ref:NAME" stands for a stored reference.
    `tags` label a run in the history.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._scoring = scoring_pb2_grpc.ScoringStub(connection.channel)
        self.references, self.history, self.tokens = (
            References(connection),
            History(connection),
            Tokens(connection),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.channel.close()

    def metrics(self) -> dict[str, Any]:
        """The server's metrics and simulators with their parameters, as JSON data."""
        return decode_catalog(
            self._connection.call(self._scoring.ListMetrics, scoring_pb2.ListMetricsRequest())
        )

    def score(
        self,
        truth: object,
        result: object,
        metrics: str | Sequence[str] | None = None,
        parameters: arguments.Settings | None = None,
        *,
        threads: int | None = None,
        progress: work.Watcher | None = None,
        tags: Sequence[str] = (),
        request_id: str = "",
    ) -> Scores:
        """As `scopescore.score`. With a `request_id`, repeating the call does not repeat the work."""
        with work.limit(threads, progress):
            request, packer, sides = self._request(
                truth, result, metrics, parameters, threads, tags, request_id
            )
            if progress or packer.defers:
                messages = upload(scoring_pb2.ScoreStreamRequest, request, packer)
                scores = decode_scores(*self._connection.stream(self._scoring.ScoreStream, messages))
            else:
                scores = self._score_unary(request)
        relay(
            scores.logs,
            told=[event for side in sides if isinstance(side, Input) for event in side.source.events],
        )
        return scores

    def submit(
        self,
        truth: object,
        result: object,
        metrics: str | Sequence[str] | None = None,
        parameters: arguments.Settings | None = None,
        *,
        threads: int | None = None,
        progress: work.Watcher | None = None,
        tags: Sequence[str] = (),
        request_id: str = "",
    ) -> str:
        """Leave a long job with the server. Returns its id, for `history.scores` and `history.cancel`."""
        with work.limit(threads, progress):
            request, packer, _ = self._request(truth, result, metrics, parameters, threads, tags, request_id)
            messages = upload(scoring_pb2.SubmitRequest, request, packer)
            return str(self._connection.call(self._scoring.Submit, messages).run)

    def live(
        self,
        truth: object = None,
        metrics: str | Sequence[str] | None = None,
        parameters: arguments.Settings | None = None,
        *,
        every: Mapping[str, int] | None = None,
        totals_only: bool = False,
        buffer: int = arguments.BUFFER,
        threads: int | None = None,
        tags: Sequence[str] = (),
    ) -> "LiveSession":
        """As `scopescore.live`. After a broken connection the session resumes by itself."""
        from scopescore.remote.live import RemoteBackend
        from scopescore.session import LiveSession

        loader, packer = self._loader(metrics, parameters), Packer()
        # Reading a frame may need this, and by then the connection may be broken.
        _ = self._catalog
        with work.limit(threads):
            known = None if truth is None else loader.load_or_name(truth, "truth")
            opening = live_pb2.Open(
                truth=None if known is None else encode_input(known, packer),
                every=arguments.checked_every(every),
                totals_only=totals_only,
                **encode_choice(loader.metrics, loader.parameters),
                **encode_running(threads, tags),
            )
        told = known.source.events if isinstance(known, Input) else ()
        backend = RemoteBackend(self._connection, self._scoring.Live, opening, packer, told)
        return LiveSession(backend, loader.load, buffer)

    def simulate(
        self,
        name: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
        threads: int | None = None,
        progress: work.Watcher | None = None,
        tags: Sequence[str] = (),
    ) -> Simulation:
        """As `scopescore.simulate`. Camera frames wait in a temporary file, not in memory."""
        with work.limit(threads, progress):
            given, inputs = arguments.load_simulator_inputs(
                parameters, self._declared("simulator", name)["inputs"]
            )
            packer = Packer(room=MESSAGE_BYTES - 2**16)
            request = scoring_pb2.SimulateRequest(
                name=name,
                parameters=encode_struct(given),
                inputs={key: encode_input(data, packer) for key, data in inputs.items()},
                seed=None if seed is None else checked_seed(seed),
                **encode_running(threads, tags),
            )
            if packer.defers:
                raise InputError("TOO_LARGE", "a server takes at most 4 MiB of points for a simulator")
            simulation = decode_simulation(*self._connection.stream(self._scoring.Simulate, request))
        relay(simulation.logs)
        return simulation

    def _request(
        self,
        truth: object,
        result: object,
        metrics: str | Sequence[str] | None,
        parameters: arguments.Settings | None,
        threads: int | None,
        tags: Sequence[str],
        request_id: str,
    ) -> tuple[scoring_pb2.ScoreRequest, Packer, Sequence[Input | str | None]]:
        loader, packer = self._loader(metrics, parameters), Packer()
        known, found = sides = loader.pair(truth, result, loader.load_or_name)
        request = scoring_pb2.ScoreRequest(
            request_id=request_id,
            tables_as_bytes=True,
            **encode_choice(loader.metrics, loader.parameters),
            **encode_running(threads, tags),
        )
        if known is not None:
            encode_input(known, packer, request.truth)
        encode_input(found, packer, request.result)
        return request, packer, sides

    def _score_unary(self, request: scoring_pb2.ScoreRequest) -> Scores:
        """A unary call has half the latency of a stream. Tables that it cannot carry are fetched after it."""
        answer = self._connection.call(self._scoring.Score, request)
        if not answer.run:
            return decode_scores(answer.scores, Unpacker())
        with muted():
            return self.history.scores(answer.run)

    def _loader(
        self, metrics: str | Sequence[str] | None, parameters: arguments.Settings | None
    ) -> arguments.Loader:
        return arguments.Loader(
            metrics, parameters, lambda name: self._declared("metric", name)["inputs"]["types"]
        )

    def _declared(self, what: str, name: str) -> Any:
        known = self._catalog[f"{what}s"]
        if name not in known:
            raise unknown_name(f"UNKNOWN_{what.upper()}", what, name, known)
        return known[name]

    @cached_property
    def _catalog(self) -> dict[str, Any]:
        """Other calls need it on the side, so a connection that is cut meanwhile is not their failure."""
        for _ in range(_MOST_CUTS):
            try:
                return self.metrics()
            except ScopescoreError as error:
                if error.reason != "UNAVAILABLE" or never_connected(error):
                    raise
        return self.metrics()
