"""JSON data and log events as messages."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from google.protobuf.struct_pb2 import NULL_VALUE, Struct, Value

from scopescore.data.numbers import LARGEST_WHOLE
from scopescore.errors import InputError, legible
from scopescore.events import Event, plain
from scopescore.v1 import data_pb2

Entry = TypeVar("Entry")

_EVENT_HEADINGS = ("level", "event", "message")


def encode_struct(fields: Mapping[str, Any]) -> Struct:
    struct = Struct()
    try:
        _fill(struct, fields)
    except (OverflowError, RecursionError, ValueError) as error:
        raise InputError("INVALID_PARAMETER", f"a parameter cannot be sent: {error}") from None
    return struct


def _fill(struct: Struct, fields: Mapping[Any, Any]) -> None:
    struct.SetInParent()
    entries = struct.fields
    for name, item in fields.items():
        _put(entries[legible(str(name))], item)


def _put(value: Value, item: Any) -> None:
    """As `Struct.update` does with `plain` data, in one pass. NaN stays: null would pick a default."""
    kind = type(item)
    if isinstance(item, str):
        value.string_value = legible(str(item))
    elif kind is float or kind is int:
        value.number_value = item
    elif kind is bool:
        value.bool_value = item
    elif kind is dict:
        _fill(value.struct_value, item)
    elif item is None:
        value.null_value = NULL_VALUE
    elif kind is list:
        value.list_value.SetInParent()
        for entry in item:
            _put(value.list_value.values.add(), entry)
    else:
        _put(value, plain(item, strict=False))


def decode_struct(struct: Struct) -> dict[str, Any]:
    return {name: _decode(value) for name, value in by_name(struct.fields)}


def by_name(entries: Mapping[str, Entry]) -> list[tuple[str, Entry]]:
    """The items of a map, which protobuf gives slowly and in no fixed order."""
    return [(name, entries[name]) for name in sorted(entries)] if entries else []


def _decode(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case "number_value":
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) < LARGEST_WHOLE else number
        case "struct_value":
            return decode_struct(value.struct_value)
        case "list_value":
            return [_decode(item) for item in value.list_value.values[:]]
        case "string_value" | "bool_value" as kind:
            return getattr(value, kind)
    return None


def encode_events(events: Iterable[Event]) -> list[data_pb2.Event]:
    return [
        data_pb2.Event(
            level=event["level"],
            event=event["event"],
            message=event.get("message", ""),
            fields=encode_struct(
                {name: value for name, value in event.items() if name not in _EVENT_HEADINGS}
            ),
        )
        for event in events
    ]


def decode_events(messages: Iterable[data_pb2.Event]) -> list[Event]:
    return [
        decode_struct(message.fields)
        | {"level": message.level, "event": message.event}
        | ({"message": message.message} if message.message else {})
        for message in messages
    ]
