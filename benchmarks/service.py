"""The shared service: small calls, scaling, a live session beside a large job, and five minutes of load.

Name sections to run only those: `python -m benchmarks.service small_call`.
"""

import multiprocessing
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

import scopescore
from benchmarks.harness import duration, heading, row, verdict
from benchmarks.live import servers
from scopescore import Masks, Points, ScopescoreError
from scopescore_server.store import Store
from tests.cells.scenes import label_pair
from tests.servers import running_server

STATED_REFUSALS = {"QUEUE_FULL", "TOO_MANY_SESSIONS"}


def pair(count, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.uniform(0, 50 * count**0.5, (count, 2))
    return Points(truth), Points(truth + rng.normal(0, 5, truth.shape))


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def small_call():
    heading("Small unary call, recorded", "Median", "Bare echo", "SQLite commit", "Ratio", "Target")
    sides = pair(20)
    payload = b"".join(side.coordinates.tobytes() for side in sides)
    with (
        servers(secure=False) as (remote, channel),
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(Path(folder) / "bare.sqlite", isolation_level=None)) as database,
    ):
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE runs (data)")
        echo = channel.unary_unary("/Bare/Call")
        calls = [
            lambda: remote.score(*sides, "rmsmd"),
            lambda: echo(payload),
            lambda: database.execute("INSERT INTO runs VALUES (?)", [payload]),
        ]
        ours, *bare = np.median([[timed(call) for call in calls] for _ in range(1500)], axis=0)
    ratio = ours / sum(bare)
    row(
        "20 against 20 points",
        *map(duration, (ours, *bare)),
        f"{ratio:.1f}",
        verdict(ratio <= 3, "at most 3"),
    )


def scaling():
    heading("Two clients, jobs of one thread", "One worker", "Two workers", "Ratio", "Target")
    truth, result = pair(1_000_000)
    rates = []
    for workers in (1, 2):
        with (
            running_server(f"--set=workers={workers}") as server,
            scopescore.connect(server.address) as remote,
        ):
            remote.references.add("truth", truth), remote.references.add("result", result)

            def client(jobs):
                return [remote.score("ref:truth", "ref:result", "rmsmd", threads=1) for _ in range(jobs)]

            with ThreadPoolExecutor(2) as clients:
                list(clients.map(client, [3, 3]))
                rates.append(60 / timed(lambda: list(clients.map(client, [30, 30]))))
    gain = rates[1] / rates[0]
    row(
        "1M against 1M, stored",
        *(f"{rate:.1f} jobs/s" for rate in rates),
        f"{gain:.2f}",
        verdict(gain >= 1.6, 1.6),
    )


def hog(address, started, seconds):
    sides, jobs = pair(10_000_000), 0
    with scopescore.connect(address) as remote:
        started.set()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            jobs += bool(remote.score(*sides, "rmsmd"))
    return jobs


def beside():
    heading("Live frame of 1,000 points at 100 Hz", "Idle", "Beside 10M-point jobs", "Ratio", "Target")
    truth, result = pair(100_000)
    rng, spawn = np.random.default_rng(1), multiprocessing.get_context("spawn")
    with (
        running_server() as server,
        scopescore.connect(server.address) as remote,
        remote.live(truth, "rmsmd") as session,
        spawn.Manager() as manager,
        ProcessPoolExecutor(1, spawn) as other_client,
    ):

        def round_trip():
            time.sleep(0.01)
            frame = result.coordinates[rng.integers(len(result), size=1000)]
            return timed(lambda: session.add(frame))

        idle = [round_trip() for _ in range(1200)][200:]
        jobs = other_client.submit(hog, server.address, started := manager.Event(), 12)
        started.wait()
        busy = []
        while not jobs.done():
            busy.append(round_trip())
        assert jobs.result()
    for name, level in (("median", 50), ("99th percentile", 99)):
        before, during = np.percentile(idle, level), np.percentile(busy, level)
        target = verdict(during <= 5 * before, "at most 5") if level == 99 else ""
        row(name, duration(before), duration(during), f"{during / before:.1f}", target)


def chores():
    """What clients do, each as a function from a client to values, with the values that are right."""
    small, large = pair(200), pair(100_000)
    masks = [Masks([image] * 5, "TYX") for image in label_pair((256, 256), 40)]

    def live(api):
        with api.live(small[0], "rmsmd") as session:
            for frame in np.split(small[1].coordinates, 10):
                session.add(frame)
        return session.scores["rmsmd"].values["rmsmd"]

    def rmsmd(scores):
        return scores["rmsmd"].values["rmsmd"]

    def bad_input(api):
        try:
            return api.score(small[0], [[1, 2, 3]])
        except scopescore.InputError as error:
            return error.reason

    either_way = {
        "small": lambda api: rmsmd(api.score(*small, "rmsmd")),
        "large": lambda api: rmsmd(api.score(*large, "rmsmd")),
        "masks": lambda api: api.score(*masks, "instances")["instances"].values,
        "simulation": lambda api: api.simulate("helix", {"frames": 20}, seed=1)["ugia_f"].coordinates.sum(),
        "live": live,
        "bad input": bad_input,
    }
    known = {name: (chore, chore(scopescore)) for name, chore in either_way.items()}
    return known | {
        "reference": (lambda api: rmsmd(api.score("ref:large", large[1], "rmsmd")), known["large"][1]),
        "detached": (lambda api: rmsmd(api.history.scores(api.submit(*small, "rmsmd"))), known["small"][1]),
        "history": (lambda api: len(api.history.list(most=5)) <= 5, True),
    }


def load(clients=64, groups=8, seconds=300):
    heading(f"{clients} mixed clients for {seconds} s", "Measured", "Target")
    work, memory = list(chores().values()), []
    with running_server() as server:
        store, parent = Store(server.data), psutil.Process(server.process.pid)
        tokens = [store.tokens.create(f"lab{group}", f"lab{group}", admin=False) for group in range(groups)]
        with scopescore.connect(server.address, token=tokens[0]) as remote:
            remote.references.add("large", pair(100_000)[0], shared=["*"])
        deadline = time.monotonic() + seconds

        def client(number):
            rng, outcomes = np.random.default_rng(number), Counter()
            with scopescore.connect(server.address, token=tokens[number % groups]) as remote:
                while time.monotonic() < deadline:
                    chore, right = work[rng.integers(len(work))]
                    try:
                        outcomes["right" if chore(remote) == right else "wrong"] += 1
                    except ScopescoreError as error:
                        outcomes[error.reason] += 1
            return outcomes

        with ThreadPoolExecutor(clients) as pool:
            running = pool.map(client, range(clients))
            while time.monotonic() < deadline:
                memory.append(
                    [shared_once([parent]), shared_once([parent, *parent.children(recursive=True)])]
                )
                time.sleep(2)
            outcomes = sum(running, Counter())
    right, wrong = outcomes.pop("right"), outcomes.pop("wrong", 0)
    row("right answers", f"{right:,}", "")
    row("wrong answers", wrong, verdict(not wrong, "none"))
    row(
        "errors",
        dict(outcomes) or "none",
        verdict(outcomes.keys() <= STATED_REFUSALS, "only stated refusals"),
    )
    _, early, _, _, late = (np.median(fifth, axis=0) for fifth in np.array_split(np.array(memory), 5))
    for name, before, after in zip(
        ("the server's process", "the server and its workers"), early, late, strict=True
    ):
        sizes = f"{before:.0f} MB in the second minute, {after:.0f} MB in the fifth"
        row(f"memory of {name}", sizes, verdict(after <= 1.1 * before, "flat, within 10%"))


def shared_once(processes):
    """Megabytes, with each page that forked processes share counted once."""
    total = 0
    for process in processes:
        try:
            total += process.memory_full_info().pss
        except psutil.Error:
            continue
    return total / 1e6


if __name__ == "__main__":
    for section in (small_call, scaling, beside, load):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()
