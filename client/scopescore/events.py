"""Structured log events, which go both into the running call's result and to `logging`."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from scopescore.errors import legible

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

Event = dict[str, Any]
"""`level`, a fixed `event` name, an optional `message` for people, and further fields."""

current_metric: ContextVar[str] = ContextVar("current_metric", default="")
"""Set while a metric's code runs, so that its events name it."""

_MOST_REPEATS = 100
"""Of one event in one result, which must fit into a message however long the movie is."""

_collected: ContextVar[list[Event] | None] = ContextVar("collected", default=None)
_muted: ContextVar[bool] = ContextVar("muted", default=False)
_logger = logging.getLogger("scopescore")


@contextmanager
def collect() -> Iterator[list[Event]]:
    """Gather the events of the enclosed work, its threads included."""
    events: list[Event] = []
    outer = _collected.set(events)
    try:
        yield events
    finally:
        _collected.reset(outer)


@contextmanager
def muted() -> Iterator[None]:
    """Drop the events of the enclosed work, whose outcome nobody will see."""
    outer = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(outer)


def retell(event: Event, **fields: Any) -> None:
    """Add an event that was logged earlier, such as a reader's, to those of the running call."""
    if (events := _collected.get()) is not None:
        repeats = len(events) >= _MOST_REPEATS and sum(told["event"] == event["event"] for told in events)
        if repeats < _MOST_REPEATS:
            events.append({**event, **fields})
        elif repeats == _MOST_REPEATS:
            events.append({**event, **fields, "further_ones_left_out": True})


def relay(events: Iterable[Event], told: Iterable[Event] = ()) -> None:
    """Pass a server's warnings on to `logging`, as a local call would, except those `told` here already."""
    known = [event.get("message") for event in told]
    for event in () if _muted.get() else events:
        if event["level"] == "warning" and event.get("message") not in known:
            _logger.warning(event.get("message", event["event"]), extra={"event": event})


def plain(value: Any, strict: bool = True) -> Any:
    """`value` as JSON data, without NumPy's types. If `strict`, NaN and infinity become None."""
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) or not strict else None
    if isinstance(value, np.ndarray | np.generic):
        simple = value.dtype.kind in "biuU" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if simple else plain(value.tolist(), strict)
    if isinstance(value, Mapping):
        return {legible(str(key)): plain(item, strict) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, strict) for item in value]
    return legible(str(value))


def _deliver(_: object, level: str, fields: MutableMapping[str, Any]) -> tuple[tuple[Any, ...], Event]:
    if _muted.get():
        from structlog import DropEvent

        raise DropEvent
    # A traceback is for the operator's log alone: it names paths on the server.
    exc_info = fields.pop("exc_info", None)
    event = plain(fields)
    if metric := current_metric.get():
        event.setdefault("metric", metric)
    if level != "debug":
        retell(event)
    return (event.get("message", event["event"]),), {"extra": {"event": event}, "exc_info": exc_info}


def _setup() -> dict[str, Any]:
    import structlog

    processors = [structlog.contextvars.merge_contextvars, structlog.processors.add_log_level, _deliver]
    return {"processors": processors, "wrapper_class": structlog.make_filtering_bound_logger(logging.DEBUG)}


class _Log:
    """A structlog logger that is made on first use, as importing structlog takes longer than NumPy."""

    def __getattr__(self, name: str) -> Any:
        import structlog

        vars(self)[name] = method = getattr(structlog.wrap_logger(_logger, **_setup()).bind(), name)
        return method


log = cast("FilteringBoundLogger", _Log())


def take_over_structlog() -> None:
    """Treat `structlog.get_logger()` like `log`. For our own processes; a library leaves that alone."""
    import structlog

    structlog.configure(logger_factory=lambda *_: _logger, **_setup())
