import asyncio
import json
import multiprocessing
import os
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import scopescore
from scopescore_server.execution.child import Call
from scopescore_server.execution.lane import Lane
from scopescore_server.execution.pool import Pool
from scopescore_server.settings import Settings
from tests.facility.common import LARGE, RESULT, TRUTH, eventually, probe, reason, starts


def test_a_plugin_that_crashes_spins_or_eats_memory_harms_no_other_request(sqlite_site):
    site = sqlite_site
    limits = '{"rogue": {"max_seconds": 3, "max_memory_mib": 700}}'
    server = site.serve(ready=True, groups=limits, prometheus="127.0.0.1:0")
    rogue, lab = site.client(server, "rogue"), site.client(server, "lab")
    bystander = lab.submit(*probe("wait", 3))
    with lab.live(TRUTH, "rmsmd") as session, ThreadPoolExecutor() as pool:
        faults = [pool.submit(reason, rogue.score, *probe(does, 300)) for does in ("segfault", "spin", "eat")]
        while not all(fault.done() for fault in faults):
            assert lab.score([[0]], [[2]])["rmsmd"].values["rmsmd"] == 2
            assert session.add(TRUTH).total["rmsmd"].values["rmsmd"] == 0
    assert [fault.result() for fault in faults] == ["WORKER_CRASHED", "TIME_LIMIT", "MEMORY_LIMIT"]
    assert lab.history.scores(bystander)["probe"].values["total"] == 3
    assert rogue.score(*probe("count"))["probe"].values["total"] == 3
    with urllib.request.urlopen(f"http://{server.wait_for('listening')['prometheus']}/metrics") as page:
        text = page.read().decode()
    assert 'scopescore_workers_lost_total{reason="MEMORY_LIMIT"} 1.0' in text
    with urllib.request.urlopen(f"http://{server.wait_for('listening')['prometheus']}/ready") as page:
        assert page.status == 200


@pytest.mark.parametrize("long", [False, True])
def test_a_deadline_frees_the_cpu_and_is_recorded(server, remote, long):
    server.wait_for("ready")
    before = len(starts(server))
    with scopescore.connect(server.address, timeout=3) as hasty:
        call = probe("spin", 300, LARGE if long else RESULT)
        assert reason(hasty.score, *call, tags=[f"hasty-{long}"]) == "DEADLINE_EXCEEDED"
    (started,) = starts(server)[before:]
    eventually(lambda: not psutil.pid_exists(started["pid"]))
    eventually(lambda: [run["state"] for run in remote.history.list([f"hasty-{long}"])] == ["cancelled"])


def test_cancelling_a_simulation_stops_it(server, remote):
    def cancel(*_):
        raise scopescore.work.Cancelled

    with pytest.raises(scopescore.work.Cancelled):
        remote.simulate("noise", {"seconds": 300}, progress=cancel, tags=["abandoned"])
    eventually(lambda: [run["state"] for run in remote.history.list(["abandoned"])] == ["cancelled"])


def test_limits_bind_each_group_alone_and_a_flood_starves_nobody(sqlite_site):
    site = sqlite_site
    limits = json.dumps(
        {"flood": {"max_jobs": 5, "max_sessions": 1}, "small": {"max_points_mib": 1, "max_storage_mib": 0.01}}
    )
    server = site.serve(workers=1, groups=limits)
    flood, small, lab = (site.client(server, group) for group in ("flood", "small", "lab"))
    queued = [flood.submit(*probe("wait", 300, LARGE)) for _ in range(5)]
    assert reason(flood.score, TRUTH, RESULT) == "QUEUE_FULL"
    eventually(lambda: starts(server))
    assert lab.score(*probe("count", data=LARGE))["probe"].values["blocks"] == 1
    assert len(starts(server)) == 2, "one of the flood's, and the other group's"
    flood.history.cancel(queued[-1])
    with flood.live(TRUTH, "rmsmd"):
        assert reason(flood.live(TRUTH, "rmsmd").add, RESULT) == "TOO_MANY_SESSIONS"
    assert flood.score([[0]], [[2]])["rmsmd"].values["rmsmd"] == 2

    assert reason(small.score, TRUTH, LARGE) == "TOO_LARGE"
    assert reason(small.references.add, "t", np.ones((1000, 2))) == "STORAGE_FULL"
    run = small.score(*probe("count", rows=1000)).provenance["run"]
    assert reason(small.score, TRUTH, RESULT) == "STORAGE_FULL"
    small.history.delete(run)
    assert small.score([[0]], [[2]])["rmsmd"].values["rmsmd"] == 2
    for run in queued:
        flood.history.cancel(run)
    eventually(
        lambda: not any((site.data / "scratch").iterdir()) and not any((site.data / "files").iterdir())
    )


def test_a_simulations_images_count_against_the_groups_limit(sqlite_site):
    server = sqlite_site.serve(workers=1, groups=json.dumps({"small": {"max_images_mib": 0.01}}))
    small, film = sqlite_site.client(server, "small"), {"camera_frames": True}
    assert len(small.simulate("helix", {"frames": 10, **film})["frames"]) == 10
    assert reason(small.simulate, "helix", {"frames": 11, **film}) == "TOO_LARGE"


def test_a_lane_takes_groups_in_turn():
    async def scene():
        lane, order = Lane(2), []

        async def job(group):
            await lane.enter(group)
            order.append(group)
            await asyncio.sleep(0)
            lane.leave(group)

        jobs = [asyncio.create_task(job(group)) for group in "aaaaaabbb"]
        await asyncio.sleep(0)
        jobs[4].cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
        return "".join(order)

    order = asyncio.run(scene())
    assert sorted(order) == sorted("aaaaabbb")
    assert order.rindex("b") < order.rindex("a")


def test_only_allowed_plugins_load(sqlite_site):
    assert "probe" not in sqlite_site.client(sqlite_site.serve(plugins="[]")).metrics()["metrics"]
    assert "probe" in sqlite_site.client(sqlite_site.serve(plugins="Strangers")).metrics()["metrics"]


def test_flags_win_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "server.toml"
    file.write_text("workers = 7\nmax_jobs = 7\nmax_sessions = 7\n[groups.big]\nmax_jobs = 99\n")
    monkeypatch.setenv("SCOPESCORE_MAX_JOBS", "8")
    monkeypatch.setenv("SCOPESCORE_WORKERS", "8")
    settings = Settings.gather(file, {"workers": 9})
    assert (settings.workers, settings.max_jobs, settings.max_sessions) == (9, 8, 7)
    assert (settings.limits("big").max_jobs, settings.limits("big").max_sessions) == (99, 7)
    file.write_text("[groups.big]\nmax_job = 99\n")
    with pytest.raises(scopescore.InputError, match="did you mean 'max_jobs'"):
        Settings.gather(file, {})


def test_a_misspelt_variable_is_named(sqlite_site):
    sqlite_site.environment |= {"SCOPESCORE_MAX_JOB": "1", "SCOPESCORE_MAX_JOBS": "1", "SCOPESCORE_CA": "ca"}
    assert sqlite_site.serve().wait_for("unknown_variables", 0)["variables"] == ["SCOPESCORE_MAX_JOB"]


@pytest.mark.parametrize("name", ["listen", "prometheus"])
@pytest.mark.parametrize("address", ["127.0.0.1", ":9090", "127.0.0.1:99999"])
def test_an_address_is_a_host_and_a_port(name, address):
    with pytest.raises(scopescore.InputError, match=f"{name} must be HOST:PORT"):
        Settings.gather(None, {name: address})


def test_paths_in_the_file_count_from_its_folder(tmp_path):
    (file := tmp_path / "server.toml").write_text('data = "store"\ntls_cert = "c.pem"\ntls_key = "/k.pem"\n')
    settings = Settings.gather(file, {})
    assert (settings.data, settings.tls_cert) == (tmp_path / "store", tmp_path / "c.pem")
    assert settings.tls_key.parent != tmp_path


def test_slow_jobs_with_small_inputs_do_not_all_run_at_once(sqlite_site):
    server = sqlite_site.serve(ready=True, workers=1)
    flood, lab = sqlite_site.client(server, "flood"), sqlite_site.client(server, "lab")
    runs = [flood.submit(*probe("wait", 300)) for _ in range(5)]
    eventually(lambda: len(starts(server)) >= 2)
    lab.score(*probe("wait", 1.5))
    assert len(starts(server)) == 3
    flood.history.cancel(runs[0])
    eventually(lambda: len(starts(server)) == 4)


def test_uploads_count_as_storage_while_their_jobs_last(sqlite_site):
    server = sqlite_site.serve(max_storage_mib=2)
    lab, other = sqlite_site.client(server, "lab"), sqlite_site.client(server, "other")
    movie = scopescore.Masks(np.random.default_rng(0).integers(0, 60_000, (8, 500, 500)), "TYX")
    assert reason(lab.score, *probe("count", data=movie)) == "STORAGE_FULL"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(reason, lab.score, *probe("wait", 300, LARGE))
        eventually(lambda: starts(server))
        refusal = reason(lab.references.add, "t", LARGE)
        other.references.add("t", LARGE)
        lab.history.cancel(lab.history.list()[0]["id"])
    assert (refusal, first.result()) == ("STORAGE_FULL", "RUN_CANCELLED")
    lab.references.add("t", LARGE)
    # A deleted file takes its space for as long as it is open.
    descriptors = Path(f"/proc/{server.process.pid}/fd")
    eventually(lambda: not any("upload" in os.path.realpath(link) for link in descriptors.glob("*")), 10)


def test_a_long_job_takes_an_idle_worker_unless_that_holds_a_reference():
    async def scene(affinity):
        pool, call = Pool(Settings()), Call(os.getpid, ())
        try:
            quick = await pool.run(call, "lab", small=True, affinity=affinity)
            return [await pool.run(call, "lab", small=small) == quick for small in (False, True)]
        finally:
            for worker in pool._idle:
                worker.kill()

    assert asyncio.run(scene("")) == [True, False]
    assert asyncio.run(scene("reference")) == [False, True]


def test_a_killed_worker_holds_no_file_open():
    async def scene():
        pool, killed, files = Pool(Settings()), [], []
        for _ in range(8):
            killed.append(await pool.take(background=False))
            killed[-1].kill()
            await asyncio.to_thread(eventually, lambda: not multiprocessing.active_children())
            files.append(psutil.Process().num_fds())
        return files[-1] - files[0]

    assert asyncio.run(scene()) < 7


def test_a_job_is_not_charged_for_memory_that_another_left_behind():
    async def scene():
        pool = Pool(Settings(groups={"modest": {"max_memory_mib": 400}}))
        try:
            keep = Call(exec, ("import sys; sys.kept = b'x' * 300 * 2**20", {}))
            await pool.run(keep, "lavish", small=False)
            groups = ("lavish", "lavish", "modest")
            return [await pool.run(Call(os.getpid, ()), group, small=False) for group in groups]
        finally:
            for worker in pool._idle:
                worker.kill()

    first, second, third = asyncio.run(scene())
    assert first == second != third
