import asyncio
import itertools
import os
import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import psycopg
import pytest
import yaml
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import scopescore
from scopescore import ScopescoreError
from scopescore.v1 import scoring_pb2, store_pb2
from scopescore.wire.hidden import Hidden, encode_hidden
from scopescore.wire.inputs import encode_input
from scopescore.wire.packing import Packer
from scopescore.wire.spool import Spool
from scopescore_server.assembly import Server
from scopescore_server.parcel import Parcel
from scopescore_server.settings import Settings
from scopescore_server.store import Store, backup, schema
from scopescore_server.store.folder import Folder
from scopescore_server.store.ownership import Caller
from tests.facility.common import LARGE, RESULT, TRUTH, eventually, probe, reason, starts
from tests.servers import COMMAND, ROOT, run_command


def numbered(number):
    return LARGE.coordinates + number


def test_the_migrations_give_todays_schema(site):
    with site.store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_kubernetes_stops_the_old_replicas_before_a_new_one_can_upgrade_the_store():
    objects = yaml.safe_load_all((ROOT / "deploy/kubernetes/scopescore.yaml").read_text(encoding="utf-8"))
    (deployment,) = [each for each in objects if each["kind"] == "Deployment"]
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}


def test_a_newer_store_is_refused(site):
    with site.store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    assert reason(Store, site.data, site.url) == "STORE_TOO_NEW"


def test_a_folder_is_refused_with_another_database(sqlite_site, postgresql):
    assert reason(Store, sqlite_site.data, postgresql()) == "STORE_MISMATCH"


def test_a_database_is_refused_with_another_folder(postgresql, tmp_path):
    Store(tmp_path / "first", url := postgresql()).tokens.create("scope", "lab", admin=False)
    assert reason(Store, tmp_path / "second", url) == "STORE_MISMATCH"


def test_a_folder_without_its_database_gets_no_empty_one(postgresql, tmp_path):
    Store(tmp_path, postgresql()).database.close()
    assert reason(Store, tmp_path) == "STORE_MISMATCH"
    assert not list(tmp_path.glob("*.sqlite*"))


def test_a_database_without_an_encoding_serves(postgresql, tmp_path):
    with psycopg.connect(url := postgresql(), autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"CREATE DATABASE {name}c ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    store = Store(tmp_path, f"{url}c")
    store.tokens.create("scope", "lab", admin=False)
    assert [token.name for token in store.tokens.all()] == ["scope"]
    store.database.close()


@pytest.mark.skipif(not psutil.LINUX, reason="needs file modes, and setpriv for root")
@pytest.mark.parametrize("part", ["files", "scratch", "identity", "scopescore.sqlite"])
def test_a_server_does_not_start_on_a_store_that_it_cannot_write(tmp_path, tool, part):
    Store(tmp_path).database.close()
    (tmp_path / part).chmod(0o500)
    ordinary = [] if os.geteuid() else [tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    serve = [*ordinary, *COMMAND, "serve", "--listen", "127.0.0.1:0", "--data", tmp_path]
    done = subprocess.run(serve, capture_output=True, text=True, timeout=60)
    assert (done.returncode, f"cannot write to {tmp_path / part}" in done.stderr) == (2, True)


def test_a_damaged_database_is_an_error_and_no_traceback(tmp_path):
    (tmp_path / "scopescore.sqlite").write_bytes(b"no database" * 100)
    assert reason(Store, tmp_path) == "STORE_UNAVAILABLE"


def test_kill_9_during_writes_loses_nothing_acknowledged(site):
    server, references, runs = site.serve(), {}, {}
    client, numbers = site.client(server), itertools.count()

    def write():
        with suppress(ScopescoreError):
            for number in numbers:
                references[client.references.add(f"r{number}", numbered(number))["name"]] = number
                runs[client.score([[0]], [[number]], "rmsmd").provenance["run"]] = number

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write) for _ in range(4)]
        eventually(lambda: len(runs) >= 12)
        workers = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
    assert not any(writer.exception() for writer in writers)

    client = site.client(site.serve())
    listed = [entry["name"] for entry in client.references.list()]
    assert references.keys() <= set(listed)
    for name in listed:
        assert np.array_equal(
            client.references.get(name).coordinates, numbered(int(name.split("/r")[1][:-2]))
        )
    assert all(client.history.get(run)["values"]["rmsmd"]["rmsmd"] == number for run, number in runs.items())
    eventually(lambda: not any(map(is_running, workers)), 300)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_submitted_job_survives_a_restart(site, stop):
    server = site.serve(takeover_seconds=2 if stop == "kill" else 3600)
    run = site.client(server).submit(*probe("wait", 2, LARGE))
    server.wait_for("probe_started")
    getattr(server.process, stop)()
    server.process.wait(60)
    assert site.client(site.serve()).history.scores(run)["probe"].values["total"] == LARGE.coordinates.sum()


def test_two_replicas_serve_one_store(site):
    servers = [site.serve(takeover_seconds=4) for _ in range(2)]
    first, second = (site.client(server, "lab") for server in servers)
    first.references.add("t", LARGE)
    scores = second.score("ref:t", RESULT, request_id="once")
    assert first.score("ref:t", RESULT, request_id="once").to_dict() == scores.to_dict()
    assert len(first.history.list()) == 1

    run = first.submit(*probe("spin", 300))
    pid = servers[0].wait_for("probe_started")["pid"]
    assert second.history.cancel(run)["state"] == "cancelled"
    eventually(lambda: not psutil.pid_exists(pid))

    run = first.submit(*probe("wait", 2))
    eventually(lambda: len(starts(servers[0])) == 2)
    servers[0].process.kill()
    assert second.history.scores(run)["probe"].values["total"] == 3


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the right to mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_loses_nothing_and_the_server_recovers(sqlite_site, small_disk):
    client = sqlite_site.client(sqlite_site.serve("--data", small_disk / "store"))
    client.references.add("before", LARGE)
    run = client.score(TRUTH, RESULT).provenance["run"]
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    assert reason(client.references.add, "large", LARGE) == "DISK_FULL"
    assert reason(client.references.add, "inline", LARGE.coordinates[:20_000]) == "DISK_FULL"
    assert reason(client.score, *probe("count", rows=100_000)) == "DISK_FULL"
    assert [entry["name"] for entry in client.references.list()] == ["default/before@1"]
    assert np.array_equal(client.references.get("before").coordinates, LARGE.coordinates)
    assert client.history.get(run)["state"] == "finished"
    (small_disk / "filler").unlink()
    assert client.references.add("large", LARGE)["name"] == "default/large@1"


def test_a_backup_of_a_running_server_restores_whole(site, tmp_path, request):
    server, token = site.serve(), site.token("lab")
    client = site.client(server, "lab")
    client.references.add("t", LARGE)
    scores = client.score(*probe("count", rows=100_000))
    assert run_command("backup", tmp_path / "copy", "--data", site.data, **site.environment).returncode == 0
    assert run_command("backup", tmp_path / "copy", "--data", site.data, **site.environment).returncode == 2
    server.process.kill()

    site.data, site.environment["SCOPESCORE_DATABASE"] = (
        tmp_path / "new",
        site.url and request.getfixturevalue("postgresql")(),
    )
    assert run_command("restore", tmp_path / "copy", "--data", site.data, **site.environment).returncode == 0
    assert run_command("restore", tmp_path / "copy", "--data", site.data, **site.environment).returncode == 2
    with scopescore.connect(site.serve().address, token=token) as client:
        assert np.array_equal(client.references.get("t").coordinates, LARGE.coordinates)
        assert client.history.scores(scores.provenance["run"]).to_dict() == scores.to_dict()


@pytest.mark.parametrize(
    "saved", sorted(Path(__file__).with_name("stores").iterdir()), ids=lambda path: path.name
)
def test_a_store_of_every_format_opens_whole(saved, sqlite_site, tmp_path):
    shutil.copytree(saved / "files", tmp_path / "files")
    with closing(sqlite3.connect(tmp_path / "scopescore.sqlite")) as database:
        database.executescript((saved / "database.sql").read_text(encoding="utf-8"))
    store = Store(tmp_path)
    assert [token.name for token in store.tokens.all()] == ["scope"]
    address = sqlite_site.serve("--data", tmp_path).address
    with scopescore.connect(address, token=store.tokens.create("reader", "lab", admin=False)) as client:
        cells, sites = client.references.get("cells"), client.references.get("sites")
        assert (np.asarray(cells).tolist(), cells.lineage.end.tolist()) == ([[[1, 1, 0]], [[0, 1, 1]]], [1])
        assert (sites.coordinates.tolist(), sites.attributes["photons"].tolist()) == (
            [[0, 0], [10, 0]],
            [5, 6],
        )
        assert client.references.list()[1]["hidden"]["values"] == ["rmsmd.rmsmd"]
        (run,) = client.history.list(["kept"])
        assert client.history.scores(run["id"])["rmsmd"].tables["frames"]["rmsmd"].tolist() == [3, 3]


def add_reference(store, name):
    """A reference with a file of its own, which is returned."""
    (file := store.folder.scratch()).write_text(name)
    store.references.add("lab", store_pb2.Reference(name=name), Parcel(b"", "{}", file), 2**20)
    return store.references.find(Caller("lab"), name).parcel.file


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_backup_copes_with_files_that_come_and_go(site, tmp_path, monkeypatch):
    kept, copy_in = add_reference(site.store, "kept"), Folder.copy_in
    add_reference(site.store, "gone")
    added = []

    def meanwhile(folder, file):
        if not added:
            site.store.references.delete(Caller("lab"), "gone@1")
            added.append(add_reference(site.store, "new"))
        copy_in(folder, file)

    monkeypatch.setattr(Folder, "copy_in", meanwhile)
    backup.back_up(site.data, site.url, tmp_path / "copy")
    copy = Store(tmp_path / "copy")
    assert copy.folder.names() == {kept.name, added[0].name}
    assert [entry.name for entry in copy.references.page(Caller("lab"), "").references] == [
        "lab/kept@1",
        "lab/new@1",
    ]
    kept.unlink()
    assert reason(backup.back_up, site.data, site.url, tmp_path / "second") == "COPY_FAILED"
    assert list(tmp_path.iterdir()) == [tmp_path / "copy"]


def test_a_restore_only_reads_the_backup_and_can_be_repeated_after_a_mistake(sqlite_site, tmp_path):
    add_reference(sqlite_site.store, "t")
    backup.back_up(sqlite_site.data, "", copy := tmp_path / "copy")
    before = contents(copy)
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    assert reason(backup.restore, copy, tmp_path / "disk", "postgress://typo") == "INVALID_SETTINGS"
    backup.restore(copy, tmp_path / "disk", "")
    assert Store(tmp_path / "disk").references.find(Caller("lab"), "t").parcel.file.read_text() == "t"
    assert contents(copy) == before


def test_a_backup_that_lost_its_database_restores_no_empty_store(sqlite_site, tmp_path):
    sqlite_site.token("lab")
    backup.back_up(sqlite_site.data, "", copy := tmp_path / "copy")
    (copy / "scopescore.sqlite").write_bytes(b"")
    assert reason(backup.restore, copy, tmp_path / "new", "") == "STORE_MISMATCH"
    assert list(tmp_path.iterdir()) == [copy]


def test_a_copy_to_an_impossible_place_is_an_error_and_no_traceback(sqlite_site, tmp_path):
    backup.back_up(sqlite_site.data, "", copy := tmp_path / "copy")
    for target in (copy / "identity/below", tmp_path / ("long" * 100)):
        assert reason(backup.back_up, sqlite_site.data, "", target) == "UNWRITABLE"
        assert reason(backup.restore, copy, target, "") == "UNWRITABLE"


def test_a_link_to_a_missing_disk_outlives_a_failed_restore(sqlite_site, tmp_path):
    backup.back_up(sqlite_site.data, "", copy := tmp_path / "copy")
    (link := tmp_path / "data").symlink_to(tmp_path / "unmounted/store")
    assert reason(backup.restore, copy, link, "") == "UNWRITABLE"
    assert link.is_symlink()


def test_the_sweep_takes_only_what_a_dead_server_left(site):
    store, scratch = site.store, site.data / "scratch"
    kept, busy, dead = add_reference(store, "kept"), store.folder.scratch(), store.folder.scratch()
    (scratch / f"{kept.name}.pending").touch()
    (upload := store.folder.scratch()).touch()
    with suppress(KeyboardInterrupt), store.folder.keeping(Parcel(b"", "", upload)):
        raise KeyboardInterrupt
    busy.mkdir()
    dead.mkdir()
    store.sweep([])
    assert (len(store.folder.names()), len(list(scratch.iterdir()))) == (2, 4)
    for entry in scratch.iterdir():
        os.utime(entry, (0, 0))
    store.sweep([busy])
    assert (store.folder.names(), list(scratch.iterdir())) == ({kept.name}, [busy])


def test_a_job_runs_again_if_the_database_was_away_when_it_ended(tmp_path):
    async def scene():
        server = Server(Settings(listen="127.0.0.1:0", data=tmp_path, takeover_seconds=0.01))
        runs, points = server.store.runs, encode_input(TRUTH, Packer())

        def away(*_):
            del runs.end
            raise ScopescoreError("STORE_UNAVAILABLE", "")

        runs.end = away
        try:
            with server.admission.job(Caller()) as ticket:
                request = scoring_pb2.ScoreRequest(truth=points, result=points, metrics=["rmsmd"])
                run = await server.runner.submit(ticket, request, Spool())
            with suppress(ScopescoreError):
                await server.runner.wait(Caller(), run)
            await server.runner.keep_leases()
            return (await server.runner.wait(Caller(), run)).run.state
        finally:
            for worker in server.dispatcher.pool._idle:
                worker.kill()

    assert asyncio.run(scene()) == "finished"


@pytest.mark.parametrize(
    ("request_id", "truth", "ending"),
    [("id", "open", "METRIC_FAILED"), ("", "open", "RUN_CANCELLED"), ("", "exam", "RUN_CANCELLED")],
)
def test_a_cancel_during_the_first_commit_strands_no_run(sqlite_site, request_id, truth, ending):
    rules = encode_hidden(Hidden(values=["rmsmd.rmsmd"])) if truth == "exam" else None
    reference = store_pb2.Reference(name=truth, shared=["*"], hidden=rules)
    sqlite_site.store.references.add("owner", reference, Parcel(b""), 2**20)
    committing, go_on = threading.Event(), threading.Event()

    async def scene():
        server = Server(Settings(listen="127.0.0.1:0", data=sqlite_site.data, takeover_seconds=600))
        runs, add, made = server.store.runs, server.store.runs.add, []

        def slowly(run, *arguments, **options):
            committing.set()
            go_on.wait()
            made.append(add(run, *arguments, **options))
            return made[0]

        async def call():
            result = encode_input(RESULT, Packer())
            request = scoring_pb2.ScoreRequest(
                truth={"reference": truth}, result=result, request_id=request_id
            )
            with server.admission.job(Caller()) as ticket:
                await server.admission.check(ticket, request)
                await server.runner.score(ticket, request, Spool())

        async def job(*arguments):
            await ready.wait()
            raise ScopescoreError("METRIC_FAILED", "")

        runs.add, server.dispatcher.run, ready = slowly, job, asyncio.Event()
        task = asyncio.create_task(call())
        await asyncio.to_thread(committing.wait)
        task.cancel()
        await asyncio.sleep(0.01)
        go_on.set()
        await asyncio.wait([task])
        ready.set()
        (record,) = await asyncio.to_thread(eventually, lambda: made)
        ended = await asyncio.wait_for(server.runner.wait(Caller(), record.run.id), 10)
        return ended.run.error.reason, server.admission.scratch_in_use()

    assert asyncio.run(scene()) == (ending, [])


def test_a_file_that_cannot_be_kept_leaves_nothing(tmp_path):
    parcel = Parcel(b"", "", file := tmp_path / "upload")
    file.mkdir()
    with pytest.raises(OSError, match="upload"), Folder(tmp_path / "store").keeping(parcel):
        pass
    assert not [*tmp_path.glob("store/*/*")]
