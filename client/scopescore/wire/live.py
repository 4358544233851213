"""A live session's updates as messages."""

from scopescore.errors import ScopescoreError
from scopescore.scores import Update
from scopescore.v1 import live_pb2
from scopescore.wire.packing import Packer
from scopescore.wire.results import decode_scores, encode_scores
from scopescore.wire.status import decode_error
from scopescore.wire.unpacking import Unpacker

# Updates hold no tables, so nothing is ever deferred.
_PACKER, _UNPACKER = Packer(), Unpacker()


def encode_update(update: Update, sequence: int) -> live_pb2.Update:
    message = live_pb2.Update(sequence=sequence, first=update.first, last=update.last)
    encode_scores(update.frame, _PACKER, message.frame)
    encode_scores(update.total, _PACKER, message.total)
    return message


def decode_update(message: live_pb2.Update) -> Update | ScopescoreError:
    if message.HasField("error"):
        return decode_error(message.error)
    frame, total = decode_scores(message.frame, _UNPACKER), decode_scores(message.total, _UNPACKER)
    return Update(message.first, message.last, frame, total)
