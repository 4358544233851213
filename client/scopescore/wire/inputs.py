"""Inputs and requests as messages."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast, get_args

import numpy as np

from scopescore.arguments import Settings, names
from scopescore.data import Input, Kind, Lineage, Masks, Part, Points, Source
from scopescore.data.numbers import LARGEST_WHOLE
from scopescore.errors import legible
from scopescore.v1 import data_pb2
from scopescore.wire.arrays import narrowed
from scopescore.wire.packing import Packer
from scopescore.wire.status import malformed
from scopescore.wire.structs import by_name, decode_events, decode_struct, encode_events, encode_struct
from scopescore.wire.unpacking import Unpacker

_OPTIONAL_COLUMNS = ("frame", "id", "empty_frames")
_NO_SOURCE = Source()


def encode_choice(metrics: Sequence[str], parameters: Settings) -> dict[str, Any]:
    """The fields that a batch request and a live session have in common."""
    return {
        "metrics": metrics,
        "parameters": {name: encode_struct(values) for name, values in parameters.items()},
    }


def encode_running(threads: int | None, tags: Sequence[str]) -> dict[str, Any]:
    """The fields that every kind of run has."""
    return {"threads": min(threads or 0, 2**16), "tags": names(tags)}


def decode_parameters(request: Any) -> Settings:
    return {name: decode_struct(values) for name, values in by_name(request.parameters)}


def encode_input(part: Part | str, packer: Packer, into: data_pb2.Input | None = None) -> data_pb2.Input:
    """Data, or the name of a stored reference."""
    message = data_pb2.Input() if into is None else into
    if isinstance(part, str):
        message.reference = part
    elif isinstance(part, Lineage):
        packer.array(np.asarray(part), message.lineage)
    else:
        if isinstance(part, Points):
            _encode_points(part, packer, message.points)
        else:
            assert isinstance(part, Masks)
            _encode_masks(part, packer, message.masks)
        for name, further in part.parts.items():
            encode_input(further, packer, message.parts[name])
        if part.source != _NO_SOURCE:
            message.source.CopyFrom(_encode_source(part.source))
    return message


def decode_input(message: data_pb2.Input, unpacker: Unpacker) -> Input:
    part = _decode_part(message, unpacker)
    if not isinstance(part, Input):
        raise malformed("an input is points or masks; a lineage goes under its parts")
    return part


def _decode_part(message: data_pb2.Input, unpacker: Unpacker) -> Part:
    parts = {}
    for name, further in by_name(message.parts):
        if further.parts:
            raise malformed("a further part cannot have parts of its own")
        parts[name] = _decode_part(further, unpacker)
    source = _decode_source(message.source) if message.HasField("source") else None
    match message.WhichOneof("data"):
        case "points":
            return _decode_points(message.points, parts, source, unpacker)
        case "masks":
            masks = _decode_masks(message.masks, parts, unpacker)
            if source is None:
                return masks
            return masks.replace(source=source if message.source.kind else replace(source, kind="cells"))
        case "lineage":
            return Lineage(unpacker.array(message.lineage, "the lineage"))
    raise malformed("points or masks are needed here")


def _encode_points(points: Points, packer: Packer, message: data_pb2.Points) -> None:
    # Points widens these three again. Attributes keep their type, on which a metric's numbers may depend.
    for name in ("coordinates", "frame", "id"):
        if (values := getattr(points, name)) is not None:
            packer.array(narrowed(values), getattr(message, name))
    for name, values in points.attributes.items():
        packer.array(values, message.attributes[name])
    if len(points.empty_frames):
        packer.array(points.empty_frames, message.empty_frames)
    if points.axes:
        message.axes.extend(points.axes)
    message.unit = points.unit or ""


def _decode_points(
    message: data_pb2.Points, parts: dict[str, Part], source: Source | None, unpacker: Unpacker
) -> Points:
    # Taken as points on a line, pairs without their shape would give a plausible and wrong score.
    if len(message.coordinates.shape) != 2 and message.coordinates.ByteSize():
        raise malformed("coordinates need the shape [points, dimensions]")
    columns: dict[str, Any] = {
        name: unpacker.array(getattr(message, name), name)
        for name in _OPTIONAL_COLUMNS
        if message.HasField(name)  # type: ignore[arg-type]
    }
    return Points(
        unpacker.array(message.coordinates, "coordinates"),
        axes=message.axes[:] or None,
        unit=message.unit or None,
        attributes={name: unpacker.array(values, name) for name, values in by_name(message.attributes)},
        parts=parts,
        source=source,
        **columns,
    )


def _encode_masks(masks: Masks, packer: Packer, message: data_pb2.Masks) -> None:
    def write(position: int, image: data_pb2.Image, packer: Packer) -> None:
        packer.array(masks[position], image.pixels, runs=True)
        image.frame, image.name = int(masks.frame[position]), legible(masks.names[position])
        if (plane := int(masks.planes[position])) >= 0:
            image.plane = plane

    message.volumes, message.labels_are_tracks = masks.dimensions == 3, masks.labels_are_tracks
    if len(masks) == 1:
        write(0, message.images.add(), packer)
    elif len(masks):
        packer.images(len(masks), write, message.deferred)


def _decode_masks(message: data_pb2.Masks, parts: dict[str, Part], unpacker: Unpacker) -> Masks:
    if message.images and message.HasField("deferred"):
        raise malformed("masks have their images either in the message or deferred, not both")
    images = unpacker.images(message.deferred) if message.HasField("deferred") else list(message.images)
    for image in images:
        if len(image.pixels.shape) != 2 + (message.volumes and not image.HasField("plane")):
            raise malformed("an image has the shape [y, x] or, with `volumes` and no `plane`, [z, y, x]")
    numbered = sum(image.HasField("frame") for image in images)
    if 0 < numbered < len(images):
        raise malformed("give either every image a frame number, or none")
    frames = [image.frame for image in images] if numbered else range(len(images))
    called = [image.name or f"frame {frame}" for image, frame in zip(images, frames, strict=True)]
    return Masks(
        [
            partial(unpacker.array, image.pixels, name, image=True)
            for image, name in zip(images, called, strict=True)
        ],
        "TZYX" if message.volumes else "TYX",
        frames if numbered else None,
        names=called,
        planes=[image.plane if image.HasField("plane") else -1 for image in images],
        labels_are_tracks=message.labels_are_tracks,
        parts=parts,
    )


def _encode_source(source: Source) -> data_pb2.Source:
    return data_pb2.Source(
        kind=source.kind,
        name=legible(source.name),
        format=source.format,
        digest=source.digest,
        columns=source.columns,
        first_frame=source.first_frame,
        stack=source.stack,
        frame_names=map(legible, source.frame_names),
        origin=source.origin or "",
        pixel_size=source.pixel_size,
        settings=encode_struct(source.settings) if source.settings else None,
        events=encode_events(source.events),
    )


def _decode_source(message: data_pb2.Source) -> Source:
    if message.kind not in ("", *get_args(Kind)):
        raise malformed(f"source.kind must be one of {', '.join(get_args(Kind))}")
    if message.origin not in ("", "corner", "centre"):
        raise malformed("source.origin must be corner or centre")
    size = tuple(message.pixel_size)
    if len(size) not in (0, 2) or not all(0 < side < math.inf for side in size):
        raise malformed("source.pixel_size must be two positive numbers")
    settings = decode_struct(message.settings)
    for number in (message.first_frame, settings.get("frame_shift", 0)):
        if not isinstance(number, int) or abs(number) >= LARGEST_WHOLE:
            raise malformed("source.first_frame and settings.frame_shift must be whole numbers below 2^53")
    return Source(
        kind=cast(Kind, message.kind or "unknown"),
        name=message.name,
        format=message.format,
        digest=message.digest,
        columns=dict(by_name(message.columns)),
        first_frame=message.first_frame if message.HasField("first_frame") else None,
        stack=message.stack,
        frame_names=tuple(message.frame_names),
        origin=cast(Any, message.origin or None),
        pixel_size=(size[0], size[1]) if size else None,
        settings=settings,
        events=tuple(decode_events(message.events)),
    )
