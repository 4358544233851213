"""Raw images behind the outlines."""

from itertools import compress

import numpy as np
import pytest
import tifffile
from PIL import Image

import scopescore
from scopescore import Masks, Points
from tests.report.cases import boxes, cells

pytestmark = pytest.mark.usefixtures("without_charts")


def raw(frame):
    """Dark, but for a patch whose place tells the frame."""
    return boxes((200, 10 * frame + 20, 28, 10 * frame + 26, 33)).astype(np.uint8)


def bright(report, *places):
    return [value > 150 for value in report.brightness(*places)]


def patches(report):
    """For each frame in time, the frames whose patch is bright."""
    places = {frame: (10 * frame + 22, 30) for frame in (3, 4, 5, 6)}
    return [list(compress(places, bright(report, *places.values()))) for _ in report.order("time").frames()]


def stack(folder):
    tifffile.imwrite(
        folder / "raw.tif", np.float32([raw(frame) for frame in (4, 5, 6)]) / 7 - 3, photometric="minisblack"
    )
    return folder / "raw.tif"


def colour_stack(folder):
    tifffile.imwrite(
        folder / "raw.tif", [np.dstack([raw(frame)] * 3) for frame in (4, 5, 6)], photometric="rgb"
    )
    return folder / "raw.tif"


def files(suffix, mode="L"):
    def save(folder):
        for frame in (3, 4, 5, 6):
            Image.fromarray(raw(frame)).convert(mode).save(folder / f"t{frame:03}.{suffix}")
            Image.fromarray(raw(0)).save(folder / f"t{frame:03}_cp_masks.png")
        return folder

    return save


@pytest.mark.parametrize(
    "save",
    [
        stack,
        colour_stack,
        files("tif"),
        files("jpg"),
        files("png", "RGBA"),
        lambda _: [raw(4), raw(5), raw(6)],
        lambda _: [np.dstack([raw(frame)] * 2) for frame in (4, 5, 6)],
    ],
)
def test_each_frame_gets_its_own_image(shown, tmp_path, save):
    truth, result = cells()
    scores = scopescore.score(truth, result, "segmentation")
    assert patches(shown(scores, truth=truth, result=result, images=save(tmp_path))) == [[4], [5], [6]]


def test_one_numbered_image_goes_with_its_frame(shown, tmp_path):
    truth, result = cells()
    images = files("png")(tmp_path) / "t005.png"
    report = shown(scopescore.score(truth, result, "segmentation"), truth=truth, result=result, images=images)
    assert patches(report) == [[], [5], []]
    assert "2 of these 3 frames" in report.text("#scene-notes")


def test_images_move_with_a_truth_that_is_renumbered(shown, tmp_path):
    truth, result = cells()
    result = result.renumbered(1)
    scores = scopescore.score(truth, result, "segmentation", {"truth": {"frame_shift": 1}})
    assert patches(shown(scores, truth=truth, result=result, images=files("png")(tmp_path))) == [
        [4],
        [5],
        [6],
    ]


def test_a_pixel_lies_where_the_masks_have_it(shown):
    masks, image = Masks(np.zeros((8, 8), np.uint8)), boxes((9, 5, 2, 6, 3), shape=(8, 8))
    report = shown(scopescore.score(None, masks), result=masks, images=image)
    assert bright(report, (4.55, 1.55), (5.45, 2.45), (4.45, 2), (5, 2.55)) == [True, True, False, False]


def test_positions_in_nm_need_a_pixel_size(shown):
    image = boxes((9, 5, 2, 6, 3), shape=(8, 8))
    points = Points([[100, 100]], unit="nm")
    report = shown(scopescore.score(points, points), truth=points, result=points, images=image)
    assert "set result.pixel_size" in report.text("#warnings")
    scores = scopescore.score(points, points, None, {"result": {"pixel_size": 100}})
    report = shown(scores, truth=points, result=points, images=image)
    assert bright(report, *((x, 250) for x in (490, 510, 590, 610))) == [False, True, True, False]


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (np.zeros((3, 30, 45)), "45 x 30 pixels, and the masks 90 x 60"),
        (np.zeros((50, 60, 90)), "cannot be paired"),
    ],
)
def test_images_that_do_not_fit_are_left_out_with_a_warning(shown, caplog, images, words):
    truth, result = cells()
    report = shown(scopescore.score(truth, result, "segmentation"), truth=truth, result=result, images=images)
    assert words in report.text("#warnings")
    assert words in caplog.text
    assert report.counts()["split"] == 1


def test_each_data_set_has_its_own_images(shown, tmp_path):
    for name, frames in {"early": (3, 4, 5), "late": (4, 5, 6)}.items():
        np.save(tmp_path / f"{name}.npy", [raw(frame) for frame in frames])
    truth, result = ({"early": side, "late": side} for side in cells())
    comparison = scopescore.compare(truth, {"one": result, "twin": result}, "segmentation", data=list(truth))
    report = shown(comparison, images=tmp_path / "{data}.npy")
    assert patches(report.view("early: segmentation")) == [[3], [4], [5]]
    assert patches(report.view("late: segmentation")) == [[4], [5], [6]]
