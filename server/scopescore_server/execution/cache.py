"""A worker's most recently used references, which keep their search indexes."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace

from scopescore.data import Input, Points
from scopescore.errors import InputError
from scopescore.v1 import data_pb2
from scopescore.wire.inputs import decode_input
from scopescore_server.parcel import Parcel

_GROWTH = 6
"""A point set with its indexes takes at most this many times the bytes of its columns."""


@dataclass(frozen=True)
class Stored:
    """A reference, as a worker is told of it."""

    id: str
    name: str
    parcel: Parcel
    room: float
    """The size of the cache, in bytes."""


_kept: OrderedDict[str, tuple[Input, int]] = OrderedDict()
_lock = threading.Lock()


def cached(stored: Stored) -> Input:
    """Versions never change, so an entry is never stale."""
    with _lock:
        if stored.id in _kept:
            _kept.move_to_end(stored.id)
            return _kept[stored.id][0]
    name = f"ref:{stored.name}"
    try:
        data = decode_input(*stored.parcel.open(data_pb2.Input))
    except FileNotFoundError:
        raise InputError("NOT_FOUND", f"{name} was deleted before this run had its turn") from None
    note = {"level": "info", "event": "reference_used", "message": f"the stored reference is {name}"}
    data = data.replace(source=replace(data.source, reference=name, events=(note, *data.source.events)))
    if not isinstance(data, Points):
        return data
    # Not the parcel's size, since its columns may be narrower.
    columns = data.coordinates, data.frame, data.id, *data.attributes.values()
    weight = _GROWTH * max(stored.parcel.size, sum(column.nbytes for column in columns if column is not None))
    with _lock:
        _kept[stored.id] = (data := data.kept()), weight
        while sum(size for _, size in _kept.values()) > stored.room:
            _kept.popitem(last=False)
    return data
