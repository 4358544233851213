import csv
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import scopescore
from scopescore import InputError, work
from tests.facility.common import eventually
from tests.servers import COMMAND, ROOT, run_command

BOTH = {name: {"images": name, "truth": f"{name}.csv"} for name in ("one", "two")}


def runs():
    """The modes that have run since the last call."""
    file = Path("runs.txt")
    modes = [line.split()[0] for line in file.read_text().splitlines()] if file.exists() else []
    file.unlink(missing_ok=True)
    return sorted(modes)


def table(folder="out"):
    with (Path(folder) / "trials.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def family_is_dead():
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(alive(int(pid)) for pid in Path("family.txt").read_text().split())


def test_failures_are_recorded_and_the_rest_goes_on(plan):
    done = scopescore.sweep(plan("crash", "garbage", "nothing", "poor", "good", jobs=2))
    assert [row["state"] for row in table()] == ["crashed", "unscored", "unscored", "scored", "scored"]
    assert table()[0]["message"] == "it ended with exit status 1: =out of ideas"
    assert (done.best.parameters, done.ranking.leads[0].within_noise) == ({"mode": "good"}, False)
    own = scopescore.score("one.csv", "one/good.csv")["challenge"].values["jaccard"]
    assert float(table()[4]["challenge.jaccard"]) == own == done.best.values["challenge.jaccard"].value
    assert json.loads(Path("out/sweep.json").read_text())["best"]["parameters"] == {"mode": "good"}
    runs()
    again = scopescore.sweep(plan("crash", "garbage", "nothing", "poor", "good"))
    assert (runs(), again.outcomes, again.ranking) == ([], done.outcomes, done.ranking)
    scopescore.sweep(plan("crash", "garbage", "good"), retry=True)
    assert runs() == ["crash", "garbage"]


def test_a_time_out_kills_the_whole_family_and_more_time_runs_it_again(plan):
    done = scopescore.sweep(plan("hang", timeout=1.5))
    assert (done.trials[0].state, done.best) == ("timed_out", None)
    eventually(family_is_dead)
    assert scopescore.sweep(plan("hang", timeout=1.5)).trials[0].reused
    assert not scopescore.sweep(plan("hang", timeout=0.01)).trials[0].reused


def cancel_once_it_hangs(*_):
    if Path("family.txt").exists():
        raise work.Cancelled


def test_a_cancelled_sweep_stops_its_programs_and_records_nothing_of_them(plan):
    with pytest.raises(work.Cancelled):
        scopescore.sweep(plan("hang", "good"), progress=cancel_once_it_hangs)
    eventually(family_is_dead)
    assert (runs(), list(Path("out").rglob("*.json"))) == (["hang"], [])


def test_a_sweep_is_cancelled_while_it_scores(plan, monkeypatch):
    scoring = []

    def score(*_):
        scoring.append(True)
        work.progress("a long search")
        pytest.fail("the scoring went on")

    def watch(stage, *_):
        assert stage == "trials"
        if scoring:
            raise work.Cancelled

    monkeypatch.setattr("scopescore.sweeps.data.Data.score", score)
    with pytest.raises(work.Cancelled):
        scopescore.sweep(plan("good"), progress=watch)


def test_arguments_meet_no_shell_and_stay_text_in_the_table(plan):
    odd = '=1+1; $(touch pwned) "{output}" *'
    shutil.copy("one/good.csv", "one/safe.csv")
    command = ["{python}", "-S", "program.py", "safe", "{images}", "{output}", "{note}"]
    (trial,) = scopescore.sweep(plan(command=command, grid={"note": [odd]})).trials
    assert json.loads((trial.folder.parent / "run.json").read_text())["arguments"][-1] == odd
    assert table()[0]["note"] == "'" + odd
    assert not Path("pwned").exists()


def append(path, text="\n"):
    with Path(path).open("a") as file:
        file.write(text)


def test_only_what_a_change_affects_is_done_again(plan):
    Path("model").mkdir()
    append("model/weights")

    def jaccard(*modes, **changes):
        return (
            scopescore.sweep(plan(*modes, watch=["model"], **changes)).best.values["challenge.jaccard"].value
        )

    first = jaccard("poor")
    assert jaccard("poor", "good") > first
    assert runs() == ["good", "poor"]
    assert jaccard("poor", set={"challenge": {"lateral": 10}}) < first
    append("one.csv", "3,1,1\n")
    assert jaccard("poor") < first
    assert runs() == []
    for changed in ("program.py", "one/late.csv", "model/weights"):
        append(changed)
        jaccard("poor")
        assert runs() == ["poor"], changed
    jaccard("poor", command=[*plan()["command"], "--fast"])
    assert runs() == ["poor"]
    for output in Path("out").glob("trials/*/*/output/poor.csv"):
        append(output, "3,1,1\n")
    jaccard("poor", set={"challenge": {"lateral": 20}})
    assert runs() == ["poor"], "an output that was changed is not scored"


def test_the_modules_that_a_script_imports_count_as_the_program(plan):
    Path("parts").mkdir()
    append("program.py", "import helper\n")
    append("helper.py", "import json\nfrom parts.first import *\n")
    append("parts/first.py", "import helper\nfrom . import second\n")
    append("parts/second.py")
    assert scopescore.sweep(plan("good")).best
    for changed, redone in (("helper.py", True), ("parts/second.py", True), ("plots.py", False)):
        append(changed)
        assert scopescore.sweep(plan("good")).trials[0].reused != redone, changed


def test_a_program_that_changes_midway_ends_the_sweep(plan):
    with pytest.raises(InputError, match="changed during the sweep"):
        scopescore.sweep(plan("edit", "good"))
    assert not list(Path("out").rglob("run.json"))


@pytest.mark.parametrize(("tune", "frame", "best"), [(True, 12, "lucky"), (3, 3, "good"), (0, 0, "good")])
def test_tuning_chooses_on_one_frame_and_reports_on_the_others(plan, tune, frame, best):
    done = scopescore.sweep(plan("good", "lucky", tune=tune, data=BOTH))
    assert (done.tuning_frames, done.best.parameters) == ({"one": frame, "two": frame}, {"mode": best})
    for estimate, inside in ((done.best.tuning, True), (done.best.held_out, False)):
        tp = everything = 0
        for data in BOTH:
            sides = scopescore.read(f"{data}.csv"), scopescore.read(f"{data}/{best}.csv")
            values = scopescore.score(*(side.take((side.frame == frame) == inside) for side in sides))[
                "challenge"
            ].values
            tp, everything = tp + values["tp"], everything + values["tp"] + values["fp"] + values["fn"]
        assert estimate.value == pytest.approx(tp / everything, rel=1e-12)
    assert done.best.held_out.interval


def test_a_setting_that_leaves_frames_out_is_set_aside(plan):
    done = scopescore.sweep(plan("late", "poor", "good", by="rmsmd.rmsmd", set={"rmsmd": {"mode": "frame"}}))
    assert done.ranking.order == ["mode=good", "mode=poor"]
    assert "different frames" in done.ranking.left_out["mode=late"]


def test_trials_on_a_server_are_tagged_once_each(plan, remote):
    remote.references.add("swept", "one.csv")
    stored = plan(tags=["swept"], tune=True, data={"one": {"images": "one", "truth": "ref:swept"}})
    here = scopescore.sweep(plan(tune=True))
    for _ in range(2):
        assert scopescore.sweep(stored, remote=remote).outcomes == here.outcomes
    assert len(remote.history.list(["swept"])) == 2
    (run,) = remote.history.list(["swept", "mode=good"])
    assert {f"trial={here.trials[1].id}", "sweep=out", "data=one"} <= set(run["tags"])
    remote.references.delete("swept@1")


def test_trials_run_on_a_cluster_and_stop_with_the_sweep(plan):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        done = scopescore.sweep(plan("crash", "poor", "good"), dask=cluster.scheduler_address)
        parents = {int(line.split()[1]) for line in Path("runs.txt").read_text().splitlines()}
        with pytest.raises(work.Cancelled):
            scopescore.sweep(plan("hang"), dask=cluster.scheduler_address, progress=cancel_once_it_hangs)
        eventually(family_is_dead)
    assert os.getpid() not in parents
    assert [trial.state for trial in done.trials] == ["crashed", "scored", "scored"]
    assert done.outcomes == scopescore.sweep(plan("crash", "poor", "good", output="here")).outcomes


ONE = {"images": "one", "truth": "one.csv"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"timout": 5}, "timout: unknown key 'timout'; did you mean 'timeout'"),
        ({"timeout": "5"}, "timeout: input should be a valid number"),
        ({"by": None}, "by: it is missing"),
        ({"by": "challenge.jacard"}, "by: unknown challenge value"),
        ({"by": "challenge.bias_x"}, "by: neither more nor less"),
        ({"metrics": ["nope"]}, "metrics: unknown metric"),
        ({"command": "program.py {mode}"}, "command: it must be a list"),
        ({"command": ["no-such-program", "{mode}", "{output}"]}, "command: there is no program"),
        ({"command": ["{python}", "{mod}", "{output}"]}, "command: unknown placeholder 'mod'; did you mean"),
        ({"command": ["{python}", "{mode.upper}", "{output}"]}, "command: unknown placeholder"),
        ({"command": ["{python}", "{mode", "{output}"]}, "command: in '{mode'"),
        ({"command": ["{python}", "{mode}"]}, "command: it lacks {output}"),
        ({"command": ["{python}", "{mode}", "{output}"], "data": BOTH}, "command: it has neither"),
        ({"grid": {"mode": ["good"], "idle": [1]}}, "grid.idle: the command has no {idle}"),
        ({"grid": {"mode": []}}, "grid.mode: it must be a list"),
        ({"grid": {"mode": "good"}}, "grid.mode: it must be a list"),
        ({"grid": {"mode": [[1]]}}, "grid.mode: it must be a list"),
        ({"grid": {"mode": [1, "1"]}}, "grid.mode: it lists a value twice"),
        ({"grid": {"mode": ["good"], "blur": [1]}}, "grid.blur: use letters"),
        ({"grid": {name: list(range(99)) for name in "abc"}}, "grid makes 970,299 trials"),
        ({"degrade": {"blur": [-1]}}, "degrade.blur: input should be greater"),
        ({"degrade": {"skip": [2]}}, "degrade.skip: unknown key 'skip'; known: blur, every"),
        ({"degrade": {"blur": [1]}}, "data.one.images: "),
        ({"data": ONE}, "data.images: it must be a table [data.NAME]"),
        ({"data": {"one": ONE | {"imgs": "x"}}}, "data.one.imgs: unknown key 'imgs'; did you mean 'images'"),
        ({"data": {"one": ONE | {"truth": "none.csv"}}}, "data.one.truth: truth: no file matches"),
        ({"data": {"one": ONE | {"images": "none"}}}, "data.one.images: no file matches"),
        ({"data": {"one": {"truth": "one.csv"}}}, "data.one.images: it is missing"),
        ({"set": {"challenge": {"latral": 5}}}, "set: unknown challenge parameter 'latral'"),
        ({"set": {"result": {"pixel_size": -1}}}, "set: result.pixel_size"),
        ({"tune": 99}, "tune: 99 is no frame of one"),
        ({"tune": "middle"}, "tune: it must be true, false or a frame number"),
        ({"tune": True, "by": "rmsmd.rmsmd"}, "tune: rmsmd.rmsmd cannot be tuned on one frame"),
        ({"result": "../x.csv"}, "result: it must be a path within"),
        ({"result": "{output}/x.csv"}, "result: it must be a path within {output} and relative to it"),
        ({"by": "instances.f1"}, "by or data.one.truth: instances needs masks, but the truth is points"),
        ({"watch": ["~none"]}, "watch: no file matches ~none"),
        ({"watch": ["none"]}, "watch: no file matches"),
        ({"output": "one/out"}, "output: it lies within the images"),
    ],
)
def test_a_faulty_plan_is_refused_by_its_key_before_anything_runs(plan, changes, message):
    with pytest.raises(InputError) as refusal:
        scopescore.sweep({key: value for key, value in plan(**changes).items() if value is not None})
    assert f"the plan's {message}" in refusal.value.message
    assert not runs()
    assert not list(Path().rglob("out"))


def test_files_that_are_not_a_sweeps_are_left_alone(plan):
    append("trials.csv", "mine")
    Path("trials").mkdir()
    with pytest.raises(InputError, match="not from a sweep"):
        scopescore.sweep(plan(output="."))
    assert Path("trials.csv").read_text() == "mine"
    append("plan.toml", 'command = ["C:\\users"]')
    with pytest.raises(InputError, match="is not TOML.*line 1"):  # noqa: RUF043
        scopescore.sweep("plan.toml")


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
def test_the_example_is_interrupted_and_resumed(tmp_path):
    folder = shutil.copytree(
        ROOT / "examples/sweep", tmp_path / "a [b]", ignore=shutil.ignore_patterns("output")
    )
    plan = folder / "plan.toml"
    plan.write_text(plan.read_text().replace("[40, 80, 130]", "[40, 80]").replace("[2, 9]", "[2]"))
    # However slowly the sweep gets to the signal, its later programs have not ended by then.
    hold = "import os, glob, time\n"
    hold += "if 'HOLD' in os.environ and glob.glob('output/trials/*/run.json'): time.sleep(120)"
    (folder / "segment.py").write_text(f"{hold}\n{(folder / 'segment.py').read_text()}")
    originals = {file: file.read_bytes() for file in folder.iterdir()}

    def records():
        return {file: file.read_bytes() for file in folder.glob("output/trials/*/run.json")}

    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | {"HOLD": "1"}}
    with subprocess.Popen([*COMMAND, "sweep", plan], **options) as process:
        eventually(records)
        process.send_signal(signal.SIGTERM)
        assert "the same command goes on" in process.communicate()[1]
    finished = records()
    assert (process.returncode, 0 < len(finished) < 8) == (130, True)

    done = run_command("sweep", plan, "--report", tmp_path / "report.html")
    assert done.returncode == 0, done.stderr
    assert f"8 trials: 8 scored; {len(finished)} from an earlier run" in done.stdout
    assert "threshold=80 spacing=2 is best by tracking.f" in done.stdout
    assert finished.items() <= records().items()
    assert originals == {file: file.read_bytes() for file in originals}
    assert (tmp_path / "report.html").stat().st_size
    best = {
        (row["blur"], row["every"]): float(row["tracking.f"])
        for row in table(folder / "output")
        if row["threshold"] == "80"
    }
    assert best["0.0", "1"] > max(0.9, best["2.5", "1"], best["0.0", "3"])


def test_a_resumed_sweep_repeats_the_warnings_about_its_scores(plan, caplog):
    told = []
    for _ in range(2):
        caplog.clear()
        scopescore.sweep(plan("good", set={"result": {"swap_xy": True}}))
        told.append(caplog.messages)
    assert told[0] == told[1]
    assert "swapped" in told[1][0]
