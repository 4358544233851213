import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scopescore
from tests.facility.common import LARGE, RESULT, eventually, probe, reason


class Cluster:
    """A real scheduler and its workers on loopback."""

    def __init__(self, folder, environment):
        self.folder, self.environment, self.processes, self.address = folder, environment, [], ""

    def start(self, workers):
        """On the same port as before, if there was one. Gives the workers' process ids."""
        (file := self.folder / "scheduler.json").unlink(missing_ok=True)
        self._run(file, "scheduler", "--port", self.address.rpartition(":")[2] or "0")
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return [self._run(file, "worker", "--nthreads", "1", "--no-nanny") for _ in range(workers)]

    def kill(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _run(self, file, *arguments):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", file]
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            self.processes.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))
        return self.processes[-1].pid


@pytest.fixture
def cluster(sqlite_site, tmp_path):
    yield (made := Cluster(tmp_path, os.environ | sqlite_site.environment))
    made.kill()


def ran_in(scores):
    return next(event["pid"] for event in scores.logs if event["event"] == "probe_started")


def marked(mark):
    return [int(path.name.rpartition("-")[2]) for path in mark.parent.glob(f"{mark.name}-*")]


def test_a_simulation_and_a_slow_small_job_run_there_and_outlive_a_worker(sqlite_site, cluster, tmp_path):
    pids, mark = cluster.start(2), tmp_path / "drawing"
    client = sqlite_site.client(sqlite_site.serve("--dask", cluster.address, dask_after_seconds=0.3))
    assert ran_in(client.score(*probe("wait", 1))) in pids
    with ThreadPoolExecutor() as pool:
        drawing = pool.submit(client.simulate, "noise", {"seconds": 1, "mark": str(mark)}, seed=7)
        (victim,) = eventually(lambda: marked(mark))
        assert victim in pids
        os.kill(victim, signal.SIGKILL)
    assert sorted(marked(mark)) == sorted(pids)
    assert np.array_equal(drawing.result()["frames"], client.simulate("noise", seed=7)["frames"])


def test_jobs_wait_for_a_scheduler_that_is_away_but_not_for_ever(sqlite_site, cluster, tmp_path):
    cluster.start(1)
    client, mark = sqlite_site.client(sqlite_site.serve("--dask", cluster.address)), tmp_path / "started"
    interrupted = client.submit(*probe("wait", 1.5, LARGE, mark=str(mark)))
    eventually(lambda: marked(mark))
    cluster.kill()
    waiting = client.submit(*probe("count", data=LARGE))
    hasty = sqlite_site.client(sqlite_site.serve("--dask", cluster.address, dask_wait_seconds=0.5))
    assert reason(hasty.score, *probe("count", data=LARGE)) == "CLUSTER_UNAVAILABLE"
    assert cluster.start(1) * 2 == [ran_in(client.history.scores(run)) for run in (interrupted, waiting)]


def test_long_jobs_run_on_the_cluster_and_a_lost_worker_costs_only_a_retry(sqlite_site, cluster, tmp_path):
    pids = cluster.start(2)
    server = sqlite_site.serve("--dask", cluster.address, dask_after_seconds=600)
    client = sqlite_site.client(server, "lab")

    client.references.add("t", LARGE)
    scores = client.score("ref:t", LARGE.coordinates[::-1] + 1, ["rmsmd", "probe"])
    assert scores["rmsmd"].values == scopescore.score(LARGE, LARGE.coordinates[::-1] + 1)["rmsmd"].values
    assert ran_in(scores) in pids
    assert ran_in(client.score(*probe("count", data=RESULT))) not in pids, "small calls stay on the server"
    assert reason(client.score, LARGE, [[1, 2, 3]]) == "DIMENSION_MISMATCH"
    here, there = (api.simulate("helix", {"r00": 0.93}, seed=1)["ugia_f"] for api in (scopescore, client))
    assert np.array_equal(here.coordinates, there.coordinates)

    run = client.submit(*probe("wait", 2, LARGE, mark=str(tmp_path / "started")))
    (victim,) = eventually(lambda: marked(tmp_path / "started"))
    os.kill(victim, signal.SIGKILL)
    assert {ran_in(client.history.scores(run)), victim} == set(pids)

    # A cancelled job must leave the last worker free for the next, which is not the flood's.
    run = client.submit(*probe("wait", 3000, LARGE, mark=str(tmp_path / "second")))
    eventually(lambda: list(tmp_path.glob("second-*")))
    flood = [client.submit(*probe("wait", 3000, LARGE)) for _ in range(3)]
    other = sqlite_site.client(server, "other")
    modest = other.submit(*probe("count", data=LARGE))
    # The scheduler has heard of a job only a moment after the server has.
    time.sleep(1)
    client.history.cancel(run)
    eventually(lambda: other.history.get(modest)["state"] == "finished")
    assert client.history.get(flood[0])["state"] == "running"
