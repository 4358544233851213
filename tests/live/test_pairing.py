"""Frames pair as in a batch call, or are refused."""

import numpy as np
import pytest
import tifffile

import scopescore
from scopescore import InputError, Masks, Points
from tests.live.movies import assert_same, events
from tests.live.test_frames import refused
from tests.live.test_routes import watched

NAMES = ["ant", "bee", "cat"]


def image(place, side=12):
    """One cell, which overlaps that of no other place."""
    labels = np.zeros((side, side), np.uint16)
    labels[3 * place : 3 * place + 2, 2:6] = 1
    return labels


def saved(folder, names, side=12):
    folder.mkdir()
    for place, name in enumerate(names):
        tifffile.imwrite(folder / f"{name}.tif", image(place, side))
    return sorted(folder.iterdir())


def paired(scores):
    return scores["instances"].values["tp"]


@pytest.mark.parametrize("side", [12, 1200])
def test_two_lone_frames_pair_whatever_their_numbers(api, tmp_path, side):
    (truth,), (result,) = saved(tmp_path / "truth", ["gt3"], side), saved(tmp_path / "result", ["run8"], side)
    with api.live(truth, "instances") as session:
        session.add(result)
    assert_same(session.scores, scopescore.score(truth, result, "instances"))
    assert paired(session.scores) == 1
    assert events(session.scores, "frame_numbers_differ")


@pytest.mark.parametrize("more", ["number", "skip", "frame"])
def test_a_frame_of_a_movie_does_not_pair_with_a_lone_truth_of_another_number(api, tmp_path, more):
    (truth,), results = saved(tmp_path / "truth", ["gt3"]), saved(tmp_path / "result", ["run0", "run1"])
    with api.live(truth, "instances") as session:
        session.add(results[0], number=0 if more == "number" else None)
        if more == "skip":
            session.skip()
        if more == "frame":
            session.add(results[1])
    assert paired(session.scores) == 0


def test_a_watched_file_is_not_one_that_was_named_by_itself(tmp_path):
    saved(truth := tmp_path / "truth", ["t3"])
    saved(result := tmp_path / "result", ["t0"])
    assert paired(watched(truth, result, ["instances"])) == 0
    assert paired(scopescore.score(truth, result, "instances")) == 0


@pytest.mark.parametrize(
    "frame", [image(0), Masks(image(0), frame=0), Points([[3, 1]], [0])], ids=["bare", "numbered", "points"]
)
def test_frames_without_names_do_not_pair_with_named_files_on_a_guess(api, tmp_path, frame):
    saved(truth := tmp_path / "truth", NAMES)
    assert refused(scopescore.score, truth, frame, "segmentation") == "NO_SHARED_FRAME"
    with api.live(truth, "segmentation") as session:
        assert refused(session.add, frame) == "NO_SHARED_FRAME"


@pytest.mark.parametrize(("number", "settings"), [(0, {}), (None, {"truth": {"frame_shift": 0}})])
def test_bare_images_meet_named_files_in_order_once_the_caller_says_so(api, tmp_path, number, settings):
    saved(truth := tmp_path / "truth", NAMES)
    with api.live(truth, "instances", settings) as session:
        session.add(image(0), number=number)
        session.add(image(1))
    assert paired(session.scores) == 2


def test_only_one_bare_image_pairs_with_one_named_file(api, tmp_path):
    with api.live(saved(tmp_path / "truth", ["ant"])[0], "instances") as session:
        assert paired(session.add(image(0)).frame) == 1
        assert refused(session.add, image(0)) == "NO_SHARED_FRAME"


def test_images_pair_by_the_names_that_they_were_given(api):
    truth = Masks([image(place) for place in range(3)], "TYX", names=NAMES)
    with api.live(truth, "instances") as session:
        for place in (1, 2):
            assert session.add(Masks(image(place), names=[NAMES[place]])).first == place
        assert refused(session.add, Masks(image(0), names=["dog"])) == "NO_SHARED_FRAME"
    batch = scopescore.score(truth, Masks([image(1), image(2)], "TYX", names=NAMES[1:]), "instances")
    assert paired(session.scores) == paired(batch) == 2
    with api.live(truth, "instances") as session:
        assert [paired(session.add(labels).frame) for labels in truth] == [1, 1, 1]


def test_a_sparse_truth_from_frame_one_does_not_say_where_bare_images_begin(api):
    truth = Masks([image(1), image(3)], "TYX", [1, 3])
    with api.live(truth, "instances") as session:
        with pytest.raises(InputError, match="give the first frame its number"):
            session.add(image(0))
        for place in range(4):
            session.add(image(place), number=None if place else 0)
    assert paired(session.scores) == 2


@pytest.mark.parametrize("count", [2, 3])
def test_more_bare_images_than_a_truth_from_frame_one_has_are_in_doubt(api, count):
    with api.live(Masks([image(0), image(1)], "TYX", [1, 2]), "instances") as session:
        for place in range(count):
            session.add(image(place))
    assert len(events(session.scores, "first_frame_assumed")) == count - 2


def test_images_go_on_from_the_number_of_one_that_could_not_be_read(api):
    with api.live(Masks([image(0)] * 9, "TYX"), "instances", {"truth": {"frame_shift": 1}}) as session:
        assert refused(session.add, "no-such-image.tif", number=5) == "FILE_NOT_FOUND"
        assert session.add(image(0)).first == 6


def test_masks_after_a_blank_frame_are_refused_by_a_metric_of_points_in_nm(api):
    with api.live(None, "frc") as session:
        session.add([])
        assert refused(session.add, [], Masks(image(0))) == "PIXEL_SIZE_MISSING"
    assert session.scores["frc"].error is None
