import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import psutil

from scopescore import Points
from scopescore.v1 import store_pb2
from scopescore_server.store import schema
from scopescore_server.store.ownership import Caller
from tests.facility.common import LARGE, RESULT, TRUTH, eventually, probe, reason, starts
from tests.servers import ROOT, run_command


def test_every_kind_of_run_is_recorded_with_its_whole_result(facility):
    lab = facility.group()
    scores = lab.score(TRUTH, LARGE, "rmsmd", {"rmsmd": {"partners": True}}, tags=["Zürich", "=x"])
    simulation = lab.simulate("noise", {"frames": 1})
    reason(lab.score, TRUTH, [[1, 2, 3]], "rmsmd")
    with lab.live(TRUTH, "rmsmd") as session:
        session.add(RESULT)

    live, failed, simulated, scored = lab.history.list()
    assert (scored["id"], scored["owner"], scored["tags"]) == (
        scores.provenance["run"],
        lab.group,
        ["Zürich", "=x"],
    )
    assert scored["values"] == {"rmsmd": scores["rmsmd"].values}
    assert scored["request"]["parameters"] == {"rmsmd": {"partners": True}}
    assert len({side["digest"] for side in scored["request"]["inputs"].values()} - {""}) == 2
    assert lab.history.scores(scored["id"]).to_dict() == scores.to_dict()
    assert lab.history.scores(simulated["id"]).provenance["seed"] == simulation.seed
    assert (failed["state"], reason(lab.history.scores, failed["id"])) == ("failed", "DIMENSION_MISMATCH")
    assert (live["kind"], live["values"]["rmsmd"]) == ("live", session.scores["rmsmd"].values)
    assert [run["id"] for run in lab.history.list(["=x", "Zürich"])] == [scored["id"]]


def test_pages_leave_nothing_out(facility):
    lab = facility.group()
    with ThreadPoolExecutor(4) as pool:
        made = set(pool.map(lambda x: lab.score([[0]], [[x]]).provenance["run"], range(205)))
    assert {run["id"] for run in lab.history.list(most=None)} == made
    assert len(lab.history.list(most=3)) == 3


def listed(store, caller, tags, size):
    found, token = [], ""
    while True:
        page = store.runs.page(caller, tags, size, token)
        found += [run.id for run in page.runs]
        if not (token := page.next_page_token):
            return found


def test_listing_agrees_with_brute_force(site):
    rng, made = random.Random(0), []
    for number in range(60):
        tags, shared = rng.sample("xyz", rng.randrange(4)), rng.sample("ab**", rng.choice([0, 0, 1, 2]))
        run = store_pb2.Run(
            id=f"run{number}", owner=rng.choice("abc"), tags=tags, created={"seconds": rng.randrange(20)}
        )
        site.store.runs.add(run)
        site.store.runs.share(Caller(run.owner), run.id, [*{*shared}])
        made.append((run.created.seconds, run.id, {run.owner, *shared}, {*tags}))
    for caller, tags in product([*map(Caller, "abd"), Caller("e", admin=True)], ["", "x", "zx", "xyz", "xq"]):
        assert listed(site.store, caller, [*tags], 4) == [
            run
            for _, run, groups, has in sorted(made, reverse=True)
            if {*tags} <= has and (caller.admin or groups & {caller.group, "*"})
        ]


def test_listing_does_not_read_other_groups_or_tags_runs(sqlite_site):
    store, steps = sqlite_site.store, []
    keys = [{"id": f"run{n}", "owner": "busy" if n else "quiet", "created": n} for n in range(20_000)]
    empty = {"description": b"", "head": b"", "layout": "", "size": 0, "attempts": 1, "blind": False}
    with store.database.writing() as connection:
        connection.execute(schema.runs.insert(), [key | empty for key in keys])
        connection.execute(schema.tags.insert(), [key | {"tag": f"t{key['created'] > 3}"} for key in keys])
        connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 100)
    for group, tags in product(["quiet", "busy"], [[], ["tTrue"], ["tFalse"]]):
        steps.clear()
        store.runs.page(Caller(group), tags, 50, "")
        assert len(steps) < 100, (group, tags)
    assert steps


def test_a_group_without_a_token_is_flagged(sqlite_site, caplog):
    site = sqlite_site
    site.token("imaging")
    server = site.serve(groups='{"imaging": {"max_jobs": 9}, "imagign": {"max_jobs": 9}}')
    assert server.wait_for("unknown_groups")["groups"] == ["imagign"]
    lab = site.client(server, "lab")
    lab.references.add("t", TRUTH, shared=["*", "imaging"])
    assert not caplog.text
    lab.references.add("t", TRUTH, shared=["imaging", "Imaging"])
    lab.references.share("t", ["default"])
    lab.history.share(lab.score(TRUTH, TRUTH).provenance["run"], "imagin")
    assert re.findall(r"shared with (.*), but no token", caplog.text) == ["Imaging", "default", "imagin"]
    for command in (
        ["reference", "share", "lab/t", "typo"],
        ["history", lab.history.list()[0]["id"], "--share=typo"],
    ):
        assert "warning: it is shared with typo" in run_command(*command, "--data", site.data).stderr


def test_runs_are_private_unless_shared(facility):
    owner, other, admin = facility.group(), facility.group(), facility.group(admin=True)
    run = owner.score(TRUTH, RESULT).provenance["run"]
    changes = [(other.history.cancel, run), (other.history.delete, run), (other.history.share, run, ["*"])]
    assert {reason(*call) for call in [*changes, (other.history.get, run)]} == {"NOT_FOUND"}
    assert other.history.list() == []
    assert admin.history.get(run)["owner"] == owner.group
    owner.history.share(run, [other.group])
    assert [entry["id"] for entry in other.history.list()] == [run]
    assert {reason(*call) for call in changes} == {"NOT_OWNER"}


def test_a_request_id_runs_once_even_when_retried_at_once(facility):
    lab, before = facility.group(), len(starts(facility.server))
    call = probe("wait", 0.5, LARGE)
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: lab.score(*call, request_id="a").to_dict(), range(3)))
    assert answers[0] == answers[1] == answers[2] == lab.score(*call, request_id="a").to_dict()
    assert lab.submit(*call, request_id="a") == answers[0]["provenance"]["run"]
    assert len(starts(facility.server)) == before + 1
    changed = LARGE.coordinates.copy()
    changed[-1, -1] += 1
    assert (
        reason(lab.score, *probe("wait", 0.5, LARGE.replace(coordinates=changed)), request_id="a")
        == "REQUEST_ID_REUSED"
    )
    assert facility.group().score(*probe("count"), request_id="a")["probe"].values["total"] == 3


def test_a_job_can_be_left_collected_or_cancelled(facility):
    lab = facility.group()
    assert lab.history.scores(lab.submit(*probe("wait", 0.3)))["probe"].values["total"] == 3
    before = len(starts(facility.server))
    run = lab.submit(*probe("spin", 300))
    (started,) = eventually(lambda: starts(facility.server)[before:])
    assert reason(lab.history.delete, run) == "RUN_NOT_ENDED"
    assert lab.history.cancel(run)["state"] == "cancelled"
    eventually(lambda: not psutil.pid_exists(started["pid"]))
    assert reason(lab.history.scores, run) == "RUN_CANCELLED"


def test_retention_deletes_only_when_it_is_set(site):
    server = site.serve()
    site.client(server).score(*probe("count", rows=100_000))
    site.client(server).references.add("kept", TRUTH)
    assert len(site.client(site.serve()).history.list()) == 1
    later = site.serve(retention_days=1e-9)
    later.wait_for("runs_expired")
    assert site.client(later).history.list() == []
    assert len(site.client(later).references.list()) == 1
    assert list((site.data / "files").iterdir()) == []
    site.client(later).references.delete("kept@1")
    assert site.store.tokens.anonymous().stored == 0


def test_the_commands_with_and_without_a_server(sqlite_site):
    site, truth, result = sqlite_site, ROOT / "examples/truth.csv", ROOT / "examples/result.csv"

    def run(*arguments, status=0, **environment):
        done = run_command(*arguments, **environment)
        assert done.returncode == status, done.stderr
        return done.stdout.strip()

    here = {"SCOPESCORE_DATA": str(site.data)}
    token = run("token", "create", "scope-1", "--group", "imaging", **here)
    assert run("reference", "add", "wave", truth, "--as", "imaging", **here) == "imaging/wave@1"
    there = {"SCOPESCORE_SERVER": site.serve().address, "SCOPESCORE_TOKEN": token}
    hidden = ["--hidden", "rmsmd.rmsmd", "--set", "hidden.quota=2", "--share", "*"]
    assert run("reference", "add", "wave", truth, *hidden, **there) == "imaging/wave@2"
    assert "rows, hidden" in run("reference", "list", **there)
    job = run("score", "ref:wave", result, "--detach", "--tag", "night", **there)
    assert run("history", job, **there) == run("score", truth, result)
    assert "ref:imaging/wave@2 result.csv #night" in run("history", **there)
    assert json.loads(run("history", "--json", **here))[0]["user"] == "scope-1"
    run("token", "list", status=1, **there)
    run("token", "revoke", "scope-1", **here)
    run("history", status=1, **there)


def test_a_command_never_works_on_another_store_unnoticed(tmp_path, server):
    here = {"SCOPESCORE_DATA": str(tmp_path / "typo")}
    assert "no store in" in run_command("token", "revoke", "scope-1", **here).stderr
    assert "--as" in run_command("token", "create", "scope-1", "--as", "lab", **here).stderr
    add = ["reference", "add", "t", ROOT / "examples/truth.csv"]
    forgetful = {"SCOPESCORE_TOKEN": "scs_x", "XDG_DATA_HOME": str(tmp_path)}
    assert "SERVER_NEEDED" in run_command(*add, **forgetful).stderr
    there = {"SCOPESCORE_SERVER": server.address}
    assert "names a server" in run_command(*add, "--config", tmp_path / "server.toml", **there).stderr
    assert run_command("history", SCOPESCORE_CONFIG=str(tmp_path / "server.toml"), **there).returncode == 0
    assert "cannot read" in run_command("history", SCOPESCORE_CONFIG=str(tmp_path / "server.toml")).stderr
    assert list(tmp_path.iterdir()) == []
    assert str(tmp_path / "typo") in run_command("token", "create", "scope-1", **here).stderr


def test_a_collected_run_repeats_its_warnings(facility, caplog):
    lab = facility.group()
    flat, deep = Points([[1, 2]], axes="xy"), Points([[1, 2, 3]], axes="xyz")
    lab.history.scores(lab.submit(deep, flat, "rmsmd"))
    assert "has no z" in caplog.text
