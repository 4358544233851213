"""Uploads and downloads, which have the same shape in every call."""

import asyncio
from itertools import islice
from typing import Any

import grpc
from google.protobuf.message import Message

from scopescore.errors import InputError
from scopescore.wire.packing import carrying
from scopescore.wire.spool import Spool
from scopescore.wire.status import malformed
from scopescore.wire.unpacking import Limits, Unpacker
from scopescore_server.parcel import Parcel
from scopescore_server.services.edge import Context
from scopescore_server.settings import MIB, GroupLimits


async def read_header(context: Context) -> Any:
    first = await context.read()
    if first is grpc.aio.EOF or not first.HasField("header"):
        raise malformed("a stream starts with its header")
    return first.header


def expecting(head: Message, spool: Spool, limits: GroupLimits) -> Unpacker:
    unpacker = Unpacker(spool, Limits(limits.max_points_mib * MIB, limits.max_images_mib * MIB))
    unpacker.expect(head)
    return unpacker


async def read_pieces(context: Context, unpacker: Unpacker, *, all_of_them: bool = False) -> Any:
    """Read the pieces that are awaited, and return None; or else what came in place of a piece."""
    while all_of_them or not unpacker.complete:
        if (message := await context.read()) is grpc.aio.EOF or not message.HasField("piece"):
            return message
        unpacker.add(message.piece)
    return None


async def read_to_end(context: Context, unpacker: Unpacker) -> None:
    if (message := await read_pieces(context, unpacker, all_of_them=True)) is grpc.aio.EOF:
        raise InputError("UPLOAD_INCOMPLETE", "the stream stopped without its end message")
    if not message.HasField("end"):
        raise malformed("only pieces and the end follow the header")
    unpacker.check_complete()


async def parcel(head: Message, spool: Spool) -> Parcel:
    # The layout of a long movie takes a while to write down.
    return (
        await asyncio.to_thread(Parcel.of, head, spool) if len(spool.spans) > 1000 else Parcel.of(head, spool)
    )


async def send(context: Context, respond: Any, step: str, head: Message, spool: Spool) -> None:
    """Write `head` as the `step` of a response of the type `respond`, and then its pieces."""
    await context.write(respond(**{step: head}))
    if spool.spans:
        pieces = spool.pieces(head)
        # Several at a time, since a piece may take less time to read than to get from a thread.
        while some := await asyncio.to_thread(lambda: list(islice(pieces, 8))):
            for piece in some:
                await context.write(carrying(respond, piece))
