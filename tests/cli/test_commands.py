import json
import re
import shlex
import subprocess
import sys

import pytest

from scopescore.comparison.advice import for_plan, for_result
from tests.servers import ROOT, run_command

PAIR = ROOT / "examples" / "truth.csv", ROOT / "examples" / "result.csv"


def test_the_dense_pair_with_and_without_a_server(shared, server):
    pair = [
        shared / "data/smlm/pairs" / name for name in ("dense_truth.csv", "dense_thunderstorm_single.csv")
    ]
    here, there = run_command("score", *pair), run_command("score", *pair, "--server", server.address)
    assert "115.5055518 nm" in here.stdout
    assert (here.returncode, here.stdout) == (there.returncode, there.stdout)


def test_json_is_strict_and_the_same_through_a_server(server):
    options = ["score", *PAIR, "--json", "--set", "detection.radius=50", "--set", "rmsmd.mode=frame"]
    here, there = (
        json.loads(run_command(*options, SCOPESCORE_SERVER=address).stdout, parse_constant=pytest.fail)
        for address in ("", server.address)
    )
    assert here["metrics"] == there["metrics"]
    assert here["metrics"]["detection"]["parameters"]["radius"] == 50
    assert "request_id" in there["logs"][-1]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["score", PAIR[0], "missing.csv"], 2, "missing.csv"),
        (["score", *PAIR, "-m", "rmsd"], 2, "did you mean 'rmsmd'"),
        (["score", *PAIR, "--set", "radius=3"], 2, "METRIC.radius"),
        (["score", *PAIR, "--set", "detection.radius"], 2, "NAME=VALUE"),
        (["score", *PAIR, PAIR[0]], 2, "put a glob in quotes"),
        (["score", *PAIR, "--server", "127.0.0.1:1"], 1, "cannot reach"),
        (["score"], 2, "Missing argument"),
        (["metrics", "detect"], 2, "did you mean 'detection'"),
    ],
)
def test_mistakes_get_a_message_and_a_status(arguments, status, words):
    done = run_command(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_one_failed_metric_fails_the_command_but_shows_the_rest(with_sample_plugin):
    done = run_command("score", *PAIR, "--set", "probe.does=raise", **with_sample_plugin)
    assert done.returncode == 1
    assert "kernel_pairs" in done.stdout
    assert "on purpose" in done.stderr


def test_saved_tables_keep_text_inert_and_replace_nothing_unasked(with_sample_plugin, tmp_path):
    command = ["score", PAIR[1], "-m", "probe", "--tables", tmp_path, "--set"]
    assert run_command(*command, "probe.rows=2", **with_sample_plugin).returncode == 0
    assert run_command(*command, "probe.rows=1", **with_sample_plugin).returncode == 2
    lines = (tmp_path / "probe_rows.csv").read_text(encoding="utf-8").splitlines()
    assert lines == ["row,half,odd,text", "0,0.0,false,'=1+1", "1,,true,µm"]


def test_long_work_shows_progress(with_sample_plugin):
    wait = ["-m", "probe", "--set", "probe.does=wait", "--set", "probe.seconds=2.2"]
    assert "waiting: 50%" in run_command("score", PAIR[1], *wait, **with_sample_plugin).stderr


def test_a_metric_is_described_from_its_declaration(server):
    here = run_command("metrics", "rmsmd").stdout
    assert "one of movie, frame, time" in " ".join(here.split())
    assert run_command("metrics", "rmsmd", "--server", server.address).stdout == here


def test_listing_and_remote_scoring_load_no_kernels(server):
    program = f"""
import sys, scopescore, scopescore.cli
scopescore.metrics()
scopescore.connect({server.address!r}).score({str(PAIR[0])!r}, {str(PAIR[1])!r})
print([name for name in ("numba", "scipy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_a_name_with_stray_bytes_leaves_the_json_whole():
    shown = json.loads(run_command("compare", *PAIR, "a\udcfe.csv", "a\udcff.csv", "--json").stdout)
    assert list(shown["by_data"][""]["estimates"]) == ["result", r"a\udcfe", r"a\udcff"]
    assert r"a\udcff.csv" in shown["entries"][2]["error"]["message"]


def test_a_quoted_pattern_stays_one_input():
    """On Windows, typer would expand it, and two files would pass for a truth and a result."""
    done = run_command("score", PAIR[0].with_name("*.csv"))
    assert (done.returncode, done.stdout) == (2, "")


def test_the_advice_in_a_comparison_mends_that_result_alone(tmp_path):
    header, rows = PAIR[1].read_text().split("\n", 1)
    swapped = tmp_path / "fit.v2.csv"
    swapped.write_text(header.translate(str.maketrans("xy", "yx")) + "\n" + rows)
    command = ["compare", PAIR[0], f"good={PAIR[1]}", swapped, "-m", "rmsmd", "--by", "rmsmd.rmsmd"]
    warned = run_command(*command, "--report", tmp_path / "page.html").stderr
    advice = re.search("mend it with: (.*)", warned)[1]
    assert advice in (tmp_path / "page.html").read_text(encoding="utf-8")
    mended = run_command(*command, *shlex.split(advice))
    assert "good and fit.v2 tie" in mended.stdout
    assert "warning" not in mended.stderr


def test_advice_is_reworded_only_where_it_names_a_setting():
    assert for_result("result.csv: set result.axes", "a") == "result.csv: set a.axes"
    for unusable in ("result", "k=1", "my fit"):
        assert for_result("set result.axes", unusable).startswith("set NAME.axes, after naming")
    assert for_plan('use --set "result.shift=[1,2]"') == "use result.shift=[1,2] (in the plan, under [set])"
    assert for_plan("it crashed") == "it crashed"


def test_a_simulation_that_is_overwritten_leaves_none_of_its_files(tmp_path):
    command = ["simulate", "movie", "--out", tmp_path, "--set", "movie.density=5", "--set", "frames=5"]
    run_command(*command, "--set", "camera_frames=true")
    (tmp_path / "mine.csv").touch()
    before = {path.name for path in tmp_path.iterdir()}
    assert run_command(*command, "--overwrite").returncode == 0
    assert before - {path.name for path in tmp_path.iterdir()} == {"frames.tif"}


def test_tables_that_an_earlier_run_left_are_named(tmp_path):
    command = ["score", *PAIR, "--tables", tmp_path, "--overwrite"]
    assert "warning" not in run_command(*command, "--set", "challenge.pairs=true").stderr
    assert re.search("not from this run: .*challenge_errors.csv", run_command(*command).stderr)


@pytest.mark.parametrize("command", [("score", *PAIR), ("simulate", "helix", "--out", "run")])
def test_the_light_install_says_what_it_cannot_do(command):
    code = "import sys; sys.modules['numba'] = None; from scopescore.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *command], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert "light install" in line
    assert done.returncode == 1
