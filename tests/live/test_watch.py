"""Following a folder, and `scopescore watch`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

import scopescore
from scopescore import InputError, events
from scopescore.data.frame_names import frame_number
from scopescore.watching import following
from scopescore.watching.following import Follower
from tests.live.movies import blinking, frames_of, labelled
from tests.servers import COMMAND, run_command

CHALLENGE = Path(__file__).parents[2] / "examples/ctc"
TABLE = "x,y\n1,2\n3,4\n"


def follower(place, settle=0, patience=60):
    return Follower(place, lambda path, _: scopescore.read(path).loaded(), False, settle, patience)


def given(follower, **options):
    """The names of the files that are ready, with the reason where one is refused."""
    return [
        f"{path.name} {data.reason}" if isinstance(data, InputError) else path.name
        for path, data in follower.poll(**options)
    ]


def test_files_come_once_and_in_the_order_of_their_numbers(tmp_path):
    names = ["f9.csv", "f10.csv", "f11.csv"]
    strays = [
        ".f12.csv",
        "f12.csv.tmp",
        "f12.tmp.csv",
        "~f12.csv",
        "tmp_12.csv",
        "log.txt",
        "f9.yaml",
        "a.png",
    ]
    for name in names + strays:
        (tmp_path / name).write_text(TABLE)
    (tmp_path / "f13.csv").mkdir()
    watcher = follower(tmp_path)
    assert [given(watcher), given(watcher)] == [names, []]
    (tmp_path / "f12.csv.tmp").rename(tmp_path / "f12.csv")
    assert given(watcher) == ["f12.csv"]


@pytest.mark.parametrize("name", ["seg1", "seg1.out"])
def test_text_under_any_name_must_end_its_line(tmp_path, name):
    (tmp_path / name).write_text(TABLE + "5,6")
    watcher = follower(tmp_path / "seg*")
    assert given(watcher) == []
    (tmp_path / name).write_text(TABLE + "5,67\n")
    assert given(watcher) == [name]


def test_a_numbered_file_without_an_extension_is_not_passed_over_silently(tmp_path):
    for name in ("seg1", "README"):
        (tmp_path / name).write_text(TABLE)
    with events.collect() as logged:
        assert given(follower(tmp_path)) == []
    [warning] = [event["message"] for event in logged if event["level"] == "warning"]
    assert re.match("seg1 .* pattern", warning)


def test_a_quoted_pattern_may_start_at_home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for name in ("truth.csv", "f1.csv"):
        (tmp_path / name).write_text("frame,x,y\n1,2,3\n")
    done = run_command("watch", "~/truth.csv", "~/f*.csv", "-m", "rmsmd", "--frames", "1", "--settle", "0")
    assert done.returncode == 0, done.stderr


def test_a_file_must_have_stopped_changing(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(following, "monotonic", lambda: now[0])
    watcher, seen = follower(tmp_path, settle=1), []
    for now[0], name, text in [
        (0, "f1.csv", TABLE),
        (0.9, "f1.csv", TABLE + "5,6\n"),
        (1.8, "f3.csv", TABLE),
        (2.0, ".wait", ""),
        (3.0, "f2.csv", TABLE),
        (4.5, ".wait", ""),
    ]:
        (tmp_path / name).write_text(text)
        seen.append(given(watcher))
    assert seen == [[], [], [], ["f1.csv"], [], ["f2.csv", "f3.csv"]]


@pytest.mark.parametrize("suffix", ["csv", "tif", "png", "npy"])
def test_no_part_of_a_file_is_taken_for_the_whole(tmp_path, suffix):
    path, image = tmp_path / f"f1.{suffix}", labelled(1)[0][0]
    if suffix == "csv":
        path.write_bytes(b"x,y\n1.25,2.5\n")
    elif suffix == "npy":
        np.save(path, image)
    else:
        from PIL import Image

        Image.fromarray(image).save(path)
    whole = path.read_bytes()
    (tmp_path / f"f2.{suffix}").write_bytes(whole)
    watcher = follower(tmp_path)
    # Text that stops at a line end is a whole table, and a PNG's last bytes hold no pixels.
    for size in {0, 3, 9, len(whole) // 2, len(whole) - (30 if suffix == "png" else 1)}:
        path.write_bytes(whole[:size])
        assert given(watcher) == []
    path.write_bytes(whole)
    assert given(watcher) == [path.name, f"f2.{suffix}"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a file was opened")
def test_a_file_that_is_open_for_writing_waits(tmp_path):
    (tmp_path / "f2.csv").write_text(TABLE)
    watcher = follower(tmp_path, patience=0)
    with (tmp_path / "f1.csv").open("w") as file:
        print(TABLE, end="", file=file, flush=True)
        assert given(watcher) == []
    with (tmp_path / "f1.csv").open():
        assert given(watcher) == ["f1.csv", "f2.csv"]


def test_a_damaged_file_holds_up_the_others_only_for_a_while(tmp_path):
    (tmp_path / "f1.csv").write_text(TABLE + "5,")
    impatient, patient = follower(tmp_path, patience=0), follower(tmp_path)
    assert given(impatient) == []
    (tmp_path / "f2.csv").write_text(TABLE)
    assert given(patient) == []
    assert given(impatient) == given(patient, last_chance=True) == ["f1.csv FILE_INCOMPLETE", "f2.csv"]


@pytest.mark.parametrize(("stem", "both"), [("raw1", "frame 1"), ("raw", "named raw")])
def test_two_files_for_one_frame_need_a_pattern(tmp_path, stem, both):
    for name in (f"{stem}.tif", f"{stem}_masks.tif"):
        tifffile.imwrite(tmp_path / name, np.ones((5, 5), np.uint8))
    with pytest.raises(InputError, match=f"both {both}"):
        given(follower(tmp_path))
    assert given(follower(tmp_path / "*_masks.tif")) == [f"{stem}_masks.tif"]


def test_no_extension_of_a_frame_hides_its_number_or_passes_for_it():
    assert {frame_number(f"f012{suffix}") for suffix in following._FRAMES} == {12}


def write_images(folder, masks, names):
    folder.mkdir()
    for name, image in zip(names, masks, strict=True):
        tifffile.imwrite(folder / f"{name}.tif", image)
    return folder


def write_table(path, points, header="x [nm],y [nm]"):
    columns = [points.coordinates, points.frame] if "frame" in header else [points.coordinates]
    np.savetxt(path, np.column_stack(columns), "%.17g", ",", header=header, comments="")


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("names", [["t1", "t2", "t3"], ["ant", "bee", "cat7"]], ids=["numbered", "named"])
def test_label_images_score_as_their_folder_does(tmp_path, server, names):
    truth, result = (
        write_images(tmp_path / side, masks, names) for side, masks in zip("tr", labelled(3), strict=True)
    )
    if names[0] == "ant":
        options = ["--idle", 0.2, "--set", "result.by_name=true"]
    else:
        options = ["--frames", 3, "--server", server.address]
    done = run_command("watch", truth, result, "--json", "--settle", 0, *options)
    assert done.returncode == 0, done.stderr
    *updates, last = lines_of(done)
    assert [update["file"] for update in updates] == [f"{name}.tif" for name in names]
    wanted = scopescore.score(truth, result).to_dict()["metrics"]
    assert list(last["final"]["metrics"]) == list(wanted)
    for name, score in wanted.items():
        assert last["final"]["metrics"][name]["values"] == score["values"]
        assert updates[-1]["total"]["metrics"][name]["values"] == score["values"]


def test_tables_get_their_frames_from_their_names(tmp_path):
    truth, result = blinking(4, empty=[1])
    write_table(tmp_path / "truth.csv", truth, "x [nm],y [nm],frame")
    (tmp_path / "found").mkdir()
    for number, frame in enumerate(frames_of(result), 101):
        write_table(tmp_path / f"found/frame_{number}.csv", frame)
    (tmp_path / "found/frame_105.csv").write_text("x [nm],y [nm]\n1,")
    settings = ["--set", "rmsmd.mode=frame", "--set", "result.frame_shift=-100"]
    done = run_command("watch", "truth.csv", "found", *settings, "--idle", 0.1, "--settle", 0, cwd=tmp_path)
    wanted = scopescore.score(truth, result, "rmsmd", {"rmsmd": {"mode": "frame"}})["rmsmd"].values["rmsmd"]
    assert "frame 4 (frame_104.csv)" in done.stdout
    assert f"so far: rmsmd {wanted:.4g} nm" in done.stdout
    assert f"{wanted:.10g} nm" in done.stdout
    assert "frame_105.csv: its last line has no line end" in done.stderr
    assert done.returncode == 2


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("changes", [False, True])
def test_ctrl_c_gives_the_final_scores_and_a_later_change_is_an_error(tmp_path, changes):
    (tmp_path / "truth.csv").write_text(TABLE)
    (tmp_path / "found").mkdir()
    command = [*COMMAND, "watch", "truth.csv", "found", "--json", "--settle", "0.1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            for number in (0, 1):
                with (tmp_path / f"found/{number}.csv").open("w") as file:
                    print("x,y\n1,", end="", file=file, flush=True)
                    time.sleep(0.3)
                    print("2\n3,4", file=file)
                assert (
                    json.loads(process.stdout.readline())["total"]["metrics"]["rmsmd"]["values"]["rmsmd"] == 0
                )
            if changes:
                (tmp_path / "found/0.csv").write_text(TABLE + "5,6\n")
            process.send_signal(signal.SIGINT)
            output, complaints = process.communicate(timeout=60)
        finally:
            process.kill()
    last = json.loads(output.splitlines()[-1])
    assert last["final"]["metrics"]["rmsmd"]["values"]["result_points"] == 4
    assert (process.returncode, last["faults"]) == ((2, ["0.csv"]) if changes else (0, []))
    assert ("0.csv: it changed after it was read" in complaints) == changes


def values_of(scores):
    return {name: score["values"] for name, score in scores["metrics"].items()}


@pytest.mark.parametrize("ending", ["frames", "idle", "server"])
def test_a_challenge_result_ends_with_the_scores_of_its_tracks(tmp_path, server, ending):
    truth, whole = CHALLENGE / "01_GT", CHALLENGE / "01_RES"
    folder = shutil.copytree(whole, tmp_path / "run", ignore=shutil.ignore_patterns("*.txt"))
    options = {"frames": ["--frames", "8"], "idle": ["--idle", "1.5"]}.get(ending)
    command = [*COMMAND, "watch", truth, folder, "--json", "--settle", "0"]
    command += options or ["--frames", "8", "--server", server.address]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        updates = [json.loads(process.stdout.readline()) for _ in range(8)]
        Path(shutil.copy(whole / "res_track.txt", folder / ".draft")).rename(folder / "res_track.txt")
        output, complaints = process.communicate(timeout=60)
    assert (process.returncode, "warning" in complaints) == (0, False), complaints
    assert updates[-1]["file"] == "mask007.tif"
    wanted = values_of(scopescore.score(truth, whole).to_dict())
    assert wanted["ctc"]["tra"] > 0
    assert values_of(json.loads(output)["final"]) == wanted


@pytest.mark.parametrize(("table", "status", "said"), [(None, 0, "is absent"), ("1 0 x\n", 2, "four whole")])
def test_without_sound_tracks_the_masks_still_get_their_scores(tmp_path, table, status, said):
    folder = shutil.copytree(CHALLENGE / "01_RES", tmp_path / "run", ignore=shutil.ignore_patterns("*.txt"))
    if table:
        (folder / "res_track.txt").write_text(table)
    options = ["--json", "--frames", 8, "--settle", 0, "--patience", 0.2]
    done = run_command("watch", CHALLENGE / "01_GT", folder, *options)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    final = values_of(lines_of(done)[-1]["final"])["ctc"]
    assert (final["det"] > 0, final["tra"]) == (True, None)


def test_a_track_table_counts_once_it_has_settled_and_every_mask_was_given(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(following, "monotonic", lambda: now[0])
    folder = write_images(tmp_path / "run", labelled(1)[0], ["mask000"])
    watcher, seen = follower(folder, settle=1), []
    for now[0], table in [(0, None), (2, None), (3, "1 0"), (4.5, "1 0 0 0"), (5, None), (6, None)]:
        if table:
            (folder / "RES_track.txt").write_text(table)
        given(watcher)
        seen.append(watcher.tracks())
    assert seen == ["inapplicable", "absent", "incomplete", "incomplete", "incomplete", "complete"]


def test_numbered_files_with_three_axes_are_volumes_as_in_their_folder(tmp_path):
    truth, result = (
        write_images(tmp_path / side, [np.stack([image] * 5) for image in masks], ["t1", "t2"])
        for side, masks in zip("tr", labelled(2), strict=True)
    )
    done = run_command("watch", truth, result, "--json", "--settle", 0, "--frames", 2)
    assert values_of(lines_of(done)[-1]["final"]) == values_of(scopescore.score(truth, result).to_dict())
