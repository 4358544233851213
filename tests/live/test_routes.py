"""Inputs that mean something else a frame at a time, unless the session takes care."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

import scopescore
from scopescore import InputError, Masks, Points
from scopescore.watching.frames import frame_reader
from tests.live.movies import assert_same, assert_same_values, blinking, frames_of, labelled


def in_format(points, name, first_frame):
    source = replace(points.source, kind="localizations", format=name, first_frame=first_frame)
    return points.replace(source=source)


def watched(truth, folder, metrics=None, **reading):
    """The final scores of what `watch` does with the folder's files."""
    read = frame_reader(scopescore, metrics, {}, reading)
    with scopescore.live(truth, metrics) as session:
        for path in sorted(folder.iterdir()):
            session.add(read(path, False))
    return session.scores


@pytest.mark.parametrize("shift", [0, 1, -1])
@pytest.mark.parametrize("first", [0, 1])
def test_a_shift_of_the_truth_moves_it_against_bare_images(api, first, shift):
    truth, result = labelled(5)
    truth, images, settings = truth.renumbered(first), np.asarray(result), {"truth": {"frame_shift": shift}}
    with api.live(truth, "instances", settings) as session:
        session.add(Masks(images[:2], "TYX"))
        assert [session.add(image).first for image in images[2:]] == [2, 3, 4]
    assert_same(session.scores, scopescore.score(truth, Masks(images, "TYX"), "instances", settings))


@pytest.mark.parametrize("side", ["truth", "result"])
def test_a_shift_is_not_ignored_for_images_that_come_in_pairs(api, side):
    truth, result = labelled(2)
    shifted = {"frame_shift": 1}
    with api.live(None, "instances", {side: shifted}) as session:
        for pair in zip(result, truth, strict=True):
            with pytest.raises(InputError, match="the truth is of frame"):
                session.add(*pair)
    with api.live(None, "instances", {"truth": shifted, "result": shifted}) as session:
        assert [session.add(*pair).first for pair in zip(result, truth, strict=True)] == [1, 2]


def test_a_truth_without_tracks_never_reaches_a_metric_that_needs_them(api):
    truth, result = blinking(3)
    parameters = {"particles": {"gate": 50}}
    with api.live(None, "particles", parameters) as session, pytest.raises(InputError, match="track ids"):
        session.add([], truth.during(1, 1))
    with api.live(truth, ["rmsmd", "particles"], parameters) as session:
        for frame in frames_of(result):
            session.add(frame)
    batch = scopescore.score(truth, result, ["rmsmd", "particles"], parameters)
    assert session.scores["particles"].error.message == batch["particles"].error.message
    assert session.scores["rmsmd"].values == pytest.approx(batch["rmsmd"].values)


def test_a_metric_of_points_refuses_masks_before_it_pools_the_truth(api):
    with api.live(Points([[5, 5]], [0]), ["segmentation", "rmsmd"]) as session:
        assert session.add(Masks(np.ones((9, 9), int))).total["rmsmd"].error.reason == "WRONG_INPUT_TYPE"


@pytest.mark.parametrize("absent", [None, []], ids=["no truth", "empty truth"])
def test_frames_without_a_truth_are_counted_like_those_with_one(api, absent):
    truth, result = blinking(6)
    truth = in_format(truth.take(truth.frame % 2 == 1).replace(empty_frames=truth.frame[:0]), "ones", 1)
    result = in_format(result.renumbered(-1), "zeros", 0)
    with api.live(None, ["challenge", "nena"]) as session:
        for number, frame in enumerate(frames_of(result), 1):
            assert session.add(frame, truth.during(number, number) if number % 2 else absent).first == number
    assert_same_values(session.scores, scopescore.score(truth, result, ["challenge", "nena"]))

    with api.live(None, ["challenge", "nena"]) as session:
        session.add(result.during(1, 1), absent)
        with pytest.raises(InputError, match=r"result\.frame_shift set to 1"):
            session.add(result.during(2, 2), truth.during(3, 3))
    with api.live(None, "challenge") as session:
        assert session.add(result.during(1, 1), truth.during(2, 2)).first == 2


def test_empty_first_results_leave_the_default_metrics_alone_when_each_brings_its_truth(api):
    truth, result = (in_format(side, "any", None) for side in blinking(4, empty=[1]))
    with api.live() as session:
        for pair in zip(frames_of(result), frames_of(truth), strict=True):
            session.add(*pair)
    assert "challenge" in session.scores
    assert_same_values(session.scores, scopescore.score(truth, result))


@pytest.mark.parametrize("untracked", [1, 3])
def test_a_table_of_cells_without_any_track_id_is_a_frame_of_the_tracked_movie(api, tmp_path, untracked):
    for frame in range(1, 5):
        track = -1 if frame == untracked else 7
        (tmp_path / f"f{frame}.csv").write_text(f"Position_X,Position_Y,Unique_cell_number\n5,5,{track}\n")
    truth = Points([[5, 5]] * 4, range(1, 5), [1] * 4)
    for known, tracked in [(truth, "tracking"), (None, "statistics")]:
        with api.live(known) as session:
            for path in sorted(tmp_path.iterdir()):
                session.add(path)
        assert tracked in session.scores
        assert_same_values(session.scores, scopescore.score(known, tmp_path))


@pytest.mark.parametrize(("named_from", "empty"), [(1, 1), (1, 3), (101, 3)])
def test_a_watched_table_without_rows_moves_no_other_frame(tmp_path, named_from, empty):
    truth, result = blinking(4, empty=[empty])
    truth = in_format(truth.renumbered(-1), "zeros", 0)
    for number, frame in enumerate(frames_of(result), named_from):
        rows = np.column_stack([frame.coordinates, frame.frame])
        np.savetxt(tmp_path / f"f{number}.csv", rows, "%.17g", ",", header="x [nm],y [nm],frame", comments="")
    wanted = scopescore.score(truth, result.renumbered(-1), "challenge")
    assert_same(watched(truth, tmp_path, ["challenge"]), wanted)


@pytest.mark.parametrize("first", [0, 1])
def test_watched_cells_count_as_their_folder_does_if_the_first_table_is_empty(tmp_path, first):
    for frame in range(first, first + 3):
        row = f"{frame},{100 * (frame - first)},5\n" * (frame > first)
        (tmp_path / f"f{frame}.csv").write_text("Frame_number,Position_X,Position_Y\n" + row)
    truth = in_format(Points([[0, 5], [100, 5], [200, 5]], range(3)), "zeros", 0)
    wanted = scopescore.score(truth, tmp_path, "segmentation")
    assert wanted["segmentation"].values["correct"] == 2
    assert_same(watched(truth, tmp_path, ["segmentation"]), wanted)


@pytest.mark.parametrize("shape", [(40, 48), (1, 40, 48)])
def test_watched_images_keep_their_numbers_when_the_axes_name_time(tmp_path, shape):
    truth, result = labelled(5)
    for frame in (1, 2, 4):
        tifffile.imwrite(tmp_path / f"t{frame}.tif", result[frame].reshape(shape))
    wanted = scopescore.score(truth, tmp_path, "instances", {"result": {"axes": "TYX"}})
    assert_same_values(watched(truth, tmp_path, ["instances"], axes="TYX"), wanted)
    if len(shape) == 2:
        with scopescore.live(truth, "instances", {"result": {"axes": "TYX"}}) as session:
            assert [session.add(path).first for path in sorted(tmp_path.iterdir())] == [1, 2, 4]


def test_a_watched_file_that_calls_itself_a_movie_is_no_volume(tmp_path):
    for frame in (0, 1):
        movie = np.asarray(labelled(5)[0]).astype(np.uint16)
        tifffile.imwrite(tmp_path / f"well{frame}.tif", movie, imagej=True, metadata={"axes": "TYX"})
    for score in (scopescore.score, watched):
        with pytest.raises(InputError, match="set axes"):
            score(None, tmp_path)


def test_stored_images_that_were_named_by_themselves_still_pair_with_each_other(remote, tmp_path):
    for name in ("lone3", "lone8"):
        tifffile.imwrite(tmp_path / f"{name}.tif", labelled(1)[0][0])
        remote.references.add(name, tmp_path / f"{name}.tif")
    stored = remote.score("ref:lone3", "ref:lone8", "instances")
    assert stored["instances"].values["f1"] == 1
    assert stored.provenance["inputs"]["truth"]["name"].startswith("ref:")


NO_POINTS, TRACKED = Points(np.empty((0, 2))), Masks(np.ones((2, 2), int), labels_are_tracks=True)


@pytest.mark.parametrize(
    ("metric", "frames"),
    [
        ("ctc", [(NO_POINTS, None)]),
        ("ctc", [(TRACKED, TRACKED), (TRACKED, NO_POINTS)]),
        ("rmsmd", [(Points([[0, 0]]), TRACKED)]),
    ],
)
def test_the_wrong_type_is_refused_even_in_an_empty_frame(metric, frames):
    with scopescore.live(None, metric) as session:
        for frame in frames[:-1]:
            session.add(*frame)
        with pytest.raises(InputError) as refusal:
            session.add(*frames[-1])
    assert refusal.value.reason == "WRONG_INPUT_TYPE"
