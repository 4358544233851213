"""Scores and simulations as messages.

Repeated fields are sliced, because iterating over one ends in a costly exception.
"""

from scopescore.data import Images, Points
from scopescore.errors import legible
from scopescore.scores import Score, Scores
from scopescore.simulation import Simulation
from scopescore.v1 import scores_pb2, scoring_pb2
from scopescore.wire.inputs import decode_input, encode_input
from scopescore.wire.packing import Packer
from scopescore.wire.status import decode_error, encode_error
from scopescore.wire.structs import decode_events, decode_struct, encode_events, encode_struct
from scopescore.wire.unpacking import Unpacker


def encode_scores(scores: Scores, packer: Packer, into: scores_pb2.Scores | None = None) -> scores_pb2.Scores:
    message = scores_pb2.Scores() if into is None else into
    message.SetInParent()
    for name, score in scores.items():
        _encode_score(score, packer, message.metrics.add(name=name, version=score.version))
    if scores.logs:
        message.logs.extend(encode_events(scores.logs))
    if scores.provenance:
        message.provenance.CopyFrom(encode_struct(scores.provenance))
    return message


def decode_scores(message: scores_pb2.Scores, unpacker: Unpacker) -> Scores:
    metrics = {score.name: _decode_score(score, unpacker) for score in message.metrics[:]}
    return Scores(metrics, decode_events(message.logs[:]), decode_struct(message.provenance))


def _encode_score(score: Score, packer: Packer, message: scores_pb2.Score) -> None:
    if score.parameters:
        message.parameters.CopyFrom(encode_struct(score.parameters))
    if score.error:
        message.error.CopyFrom(encode_error(score.error))
    for key, value in score.values.items():
        entry = message.values.add(name=key, unit=score.units.get(key, ""))
        if value is None:
            entry.undefined = legible(score.undefined[key])
        elif isinstance(value, int):
            entry.count = value
        else:
            entry.number = value
    for key, table in score.tables.items():
        columns = message.tables.add(name=key).columns
        for heading, values in table.items():
            packer.array(values, columns.add(name=heading).values)


def decode_values(
    message: scores_pb2.Score,
) -> tuple[dict[str, float | None], dict[str, str], dict[str, str]]:
    """The values, their units, and why some are undefined."""
    values: dict[str, float | None] = {}
    units, undefined = {}, {}
    for value in message.values[:]:
        name, kind = value.name, value.WhichOneof("value")
        if kind in ("number", "count"):
            values[name] = getattr(value, kind)
        else:
            values[name], undefined[name] = None, value.undefined
        if value.unit:
            units[name] = value.unit
    return values, units, undefined


def _decode_score(message: scores_pb2.Score, unpacker: Unpacker) -> Score:
    values, units, undefined = decode_values(message)
    return Score(
        version=message.version,
        parameters=decode_struct(message.parameters),
        values=values,
        units=units,
        undefined=undefined,
        tables={
            table.name: {
                column.name: unpacker.array(column.values, column.name) for column in table.columns[:]
            }
            for table in message.tables[:]
        },
        error=decode_error(message.error) if message.HasField("error") else None,
    )


def encode_simulation(simulation: Simulation, packer: Packer) -> scoring_pb2.Simulation:
    message = scoring_pb2.Simulation(
        logs=encode_events(simulation.logs), provenance=encode_struct(simulation.provenance)
    )
    for name, data in simulation.items():
        output = message.outputs.add(name=name)
        if isinstance(data, Points):
            encode_input(data, packer, output.points)
        else:
            packer.stack(data, output.images)
    return message


def decode_simulation(message: scoring_pb2.Simulation, unpacker: Unpacker) -> Simulation:
    def decode(output: scoring_pb2.Output) -> Points | Images:
        if output.HasField("images"):
            return unpacker.stack(output.images, output.name)
        points = decode_input(output.points, unpacker)
        assert isinstance(points, Points)
        return points

    outputs = {output.name: decode(output) for output in message.outputs}
    return Simulation(outputs, decode_events(message.logs), decode_struct(message.provenance))
