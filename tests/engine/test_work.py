import threading
import time

import pytest

from scopescore import InputError, work


def test_nested_parallel_work_keeps_order_and_the_cap():
    busy, most, lock = 0, 0, threading.Lock()

    def leaf(item):
        nonlocal busy, most
        with lock:
            busy += 1
            most = max(most, busy)
        time.sleep(0.002)
        with lock:
            busy -= 1
        return item

    for cap in (1, 2):
        with work.limit(cap):
            rows = work.parallel(lambda row: work.parallel(leaf, range(row, row + 4)), range(4))
        assert rows == [list(range(row, row + 4)) for row in range(4)]
        assert most <= cap


def test_a_failure_stops_the_rest():
    started = []

    def task(item):
        started.append(item)
        time.sleep(0.001)
        return 1 / (item - 1)

    with pytest.raises(ZeroDivisionError):
        work.parallel(task, range(10_000))
    assert len(started) < 10_000


@pytest.mark.parametrize("seconds", [0, 0.002])
def test_ahead_keeps_order_and_prepares_only_the_next_few(seconds):
    started = []
    with work.limit(2):
        outcomes = work.ahead(lambda item: started.append(item) or time.sleep(seconds) or item, range(50))
        for position, item in enumerate(outcomes):
            assert item == position
            assert len(started) <= item + 3
    assert sorted(started) == list(range(50))


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_threads_must_be_a_count(threads):
    with pytest.raises(InputError, match="threads"), work.limit(threads):
        pass


def test_ahead_runs_each_task_once_whichever_thread_takes_it():
    def task(item):
        done.append(item)
        time.sleep(0.0005 * (item % 7 == 0))
        return 1 / (item - 300)

    done = []
    with work.limit(2):
        assert list(work.ahead(task, range(300))) == [1 / (item - 300) for item in range(300)]
        assert sorted(done) == list(range(300))
        with pytest.raises(ZeroDivisionError):
            list(work.ahead(task, [300, 1]))


def test_compiling_a_callers_own_function_is_neither_announced_nor_broken():
    import numba

    import scopescore_plugins.kernels.compiler  # noqa: F401

    stages = []
    with work.limit(watcher=lambda *step: stages.append(step)):
        assert numba.njit(eval("lambda x: x + 1", {}))(1) == 2
    assert not stages
