"""Threads, progress and cancellation for the call that is running.

The settings travel in context variables, so code deep inside a metric needs no extra arguments.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import TypeVar, cast

from scopescore.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Watcher = Callable[[str, int, int], None]
"""Told (stage, done, total) from any thread; total is 0 when unknown. Raises Cancelled to stop the work."""

_HANDOVER_SECONDS = 0.0003
"""A task that is quicker than this gains nothing from another thread."""

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class Cancelled(BaseException):
    """Nobody waits for this work any more. Not an Exception, so no metric swallows it."""


def cores() -> int:
    """The cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def threads() -> int:
    """How many threads the running call may keep busy."""
    return _threads.get() or cores()


@contextmanager
def limit(threads: int | None = None, watcher: Watcher | None = None) -> Iterator[None]:
    """Cap the threads of the enclosed work and watch its progress. None keeps the outer setting."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError("INVALID_PARAMETER", f"threads must be a whole number from 1, not {threads!r}")
    outer_threads = _threads.set(min(threads, cores()) if threads else _threads.get())
    outer_watcher = _watcher.set(watcher or _watcher.get())
    try:
        yield
    finally:
        _watcher.reset(outer_watcher)
        _threads.reset(outer_threads)


def progress(stage: str, done: int = 0, total: int = 0) -> None:
    """Report progress. This is also the point at which a cancelled call stops."""
    if watcher := _watcher.get():
        watcher(stage, done, total)


def parallel(task: Callable[[Item], Outcome], items: Sequence[Item], stage: str = "") -> list[Outcome]:
    """`task` applied to every item, on the call's threads. Worth it only for tasks that release the GIL.

    The calling thread takes part, so nested use cannot deadlock. With a `stage`, progress is reported.
    """
    outcomes: dict[int, Outcome] = {}
    waiting = iter(range(len(items)))
    stop = threading.Event()

    def drain() -> None:
        try:
            for index in waiting:
                if stop.is_set():
                    return
                outcomes[index] = task(items[index])
                if stage:
                    progress(stage, len(outcomes), len(items))
        except BaseException:
            stop.set()
            raise

    workers = min(threads(), len(items))
    if workers <= 1:
        drain()
    else:
        with limit(threads() // workers):
            helpers = [_start(drain) for _ in range(workers - 1)]
            try:
                drain()
            finally:
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
    return [outcomes[index] for index in range(len(items))]


def both(first: Callable[[], Item], second: Callable[[], Outcome]) -> tuple[Item, Outcome]:
    """The outcomes of two different steps, taken in `parallel`."""
    one, other = parallel(lambda step: step(), (first, second))
    return cast(Item, one), cast(Outcome, other)


def ahead(task: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`task` applied to every item in order, while the call's threads prepare only the next few."""
    depth = threads()
    if depth == 1:
        yield from map(task, items)
        return
    # Without a cap, a spare task keeps the cores busy while the caller works between two.
    depth += depth == cores()

    quick_in_a_row = 0

    def timed(item: Item) -> Outcome:
        nonlocal quick_in_a_row
        start = time.perf_counter()
        with limit(1):
            outcome = task(item)
        quick_in_a_row = quick_in_a_row + 1 if time.perf_counter() - start < _HANDOVER_SECONDS else 0
        return outcome

    def oldest() -> Outcome:
        # Doing a task that no thread has begun is quicker than waiting for one to wake.
        future, item = started.popleft()
        return timed(item) if future.cancel() else future.result()

    started: deque[tuple[Future[Outcome], Item]] = deque()
    try:
        for item in items:
            here = quick_in_a_row >= 4
            if not here:
                started.append((_start(timed, item), item))
            while len(started) >= (1 if here else depth):
                yield oldest()
            if here:
                yield timed(item)
        while started:
            yield oldest()
    finally:
        for future, _ in started:
            future.cancel()


def _start(task: Callable[..., Outcome], *arguments: object) -> Future[Outcome]:
    return _pool(os.getpid()).submit(copy_context().run, task, *arguments)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(max(32, 4 * cores()), thread_name_prefix="scopescore")
