"""The work itself, as functions from parcels to parcels that run alike in a worker and on a cluster."""

import secrets
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from scopescore import engine, events, work
from scopescore.arguments import on_side
from scopescore.data import Images, Input, Masks
from scopescore.engine import simulation
from scopescore.engine.provenance import described
from scopescore.errors import InputError
from scopescore.plugin.registry import SIDES, Registry
from scopescore.scores import Scores
from scopescore.v1 import data_pb2, scoring_pb2
from scopescore.wire.hidden import Hidden
from scopescore.wire.inputs import decode_input, decode_parameters
from scopescore.wire.packing import Packer
from scopescore.wire.results import encode_scores, encode_simulation
from scopescore.wire.spool import Spool
from scopescore.wire.structs import decode_struct
from scopescore.wire.unpacking import Unpacker
from scopescore_server.execution.blind import score_blind
from scopescore_server.execution.cache import Stored, cached
from scopescore_server.parcel import Parcel
from scopescore_server.settings import MIB


@dataclass(frozen=True)
class Job:
    id: str
    """Of its run."""
    request: Parcel
    scratch: Path
    plugins: tuple[str, ...] | None
    references: dict[str, Stored]
    """By side."""
    image_bytes: float
    """The most that the images of its result may take on the server's disk."""
    hidden: Hidden | None = None

    def input(self, request: Any, side: str, unpacker: Unpacker) -> Input | None:
        if side in self.references:
            return cached(self.references[side])
        return side_of(request, side, unpacker)

    def packed(self, head: Any, packer: Packer) -> Parcel:
        """`head`, with what its packer held back written to a file."""
        if not packer.defers:
            return Parcel(head.SerializeToString())
        unpacker = Unpacker(Spool(self.scratch / secrets.token_hex(8)))
        with closing(unpacker.spool):
            unpacker.expect(head)
            for piece in packer.pieces("writing the result"):
                unpacker.add(piece)
        return Parcel.of(head, unpacker.spool)


@dataclass(frozen=True)
class Outcome:
    result: Parcel
    """Scores."""
    values: bytes
    """The same Scores with nothing but their values."""
    digests: dict[str, str]
    """Of the inputs whose sender stated none."""


@cache
def registry(plugins: tuple[str, ...] | None) -> Registry:
    return Registry.discover(plugins)


def side_of(request: Any, side: str, unpacker: Unpacker) -> Input | None:
    try:
        return decode_input(getattr(request, side), unpacker) if request.HasField(side) else None
    except InputError as error:
        raise on_side(side, error) from None


def score(job: Job) -> Outcome:
    request, unpacker = job.request.open(scoring_pb2.ScoreRequest)
    checked = engine.Request(registry(job.plugins), request.metrics, decode_parameters(request))
    sent = [side for side in SIDES if request.HasField(side) and side not in job.references]  # type: ignore[arg-type]

    def read(side: str) -> tuple[Input | None, str]:
        message = getattr(request, side)
        undigested = side in sent and not message.source.digest
        return job.input(request, side, unpacker), unpacker.spool.digest(message) if undigested else ""

    sides = work.parallel(read, SIDES) if job.request.file else [read(side) for side in SIDES]
    (truth, _), (result, _) = sides
    assert result is not None
    if job.hidden and truth is not None:
        scores = score_blind(checked, truth, result, job.hidden, job.references["truth"].name)
    else:
        scores = engine.score(checked, truth, result)
    return outcome(
        job, scores, {side: digest for side, (_, digest) in zip(SIDES, sides, strict=True) if digest}
    )


def outcome(job: Job, scores: Scores, digests: dict[str, str]) -> Outcome:
    packer = Packer()
    message = encode_scores(replace(scores, provenance=scores.provenance | {"run": job.id}), packer)
    result = job.packed(message, packer)
    message.ClearField("logs")
    message.ClearField("provenance")
    for metric in message.metrics:
        metric.ClearField("tables")
        metric.ClearField("parameters")
    return Outcome(result, message.SerializeToString(), digests)


def simulate(job: Job) -> Parcel:
    """A Simulation."""
    request, unpacker = job.request.open(scoring_pb2.SimulateRequest)
    inputs = {name: decode_input(data, unpacker) for name, data in request.inputs.items()}
    seed = request.seed if request.HasField("seed") else None
    made = simulation.simulate(
        registry(job.plugins), request.name, decode_struct(request.parameters), inputs, seed
    )
    size = sum(len(data) * data[0].nbytes for data in made.values() if isinstance(data, Images) and len(data))
    if size > job.image_bytes:
        raise InputError(
            "TOO_LARGE",
            f"the images would take {size / MIB:,.0f} MiB, and this server allows {job.image_bytes / MIB:g} "
            "(max_images_mib); ask for fewer frames or pixels, or simulate without a server",
        )
    packer = Packer()
    return job.packed(
        encode_simulation(replace(made, provenance=made.provenance | {"run": job.id}), packer), packer
    )


def examine(parcel: Parcel) -> dict[str, Any]:
    """Read all of an Input that is to be stored, so that a fault in it shows now, and describe it."""
    message, unpacker = parcel.open(data_pb2.Input)
    unpacker.expands = False
    data = decode_input(message, unpacker)
    for part in (data, *data.parts.values()):
        for _ in part if isinstance(part, Masks) else ():
            work.progress("checking images")
    return described(data) | {"digest": data.source.digest or unpacker.spool.digest(message)}


def warm_up(plugins: tuple[str, ...] | None) -> None:
    with events.muted():
        registry(plugins).hook.scopescore_warm_up()
