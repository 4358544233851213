import json
import subprocess
import sys

import pytest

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
