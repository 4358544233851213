"""Inputs that score plausibly although they are not what the metrics take them for."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import scopescore
from scopescore import InputError, Masks, Points
from scopescore_plugins.kernels.overlap import find_objects
from scopescore_plugins.kernels.pieces import stray_pixels


def warnings(*sides, **options):
    return [e["event"] for e in scopescore.score(*sides, **options).logs if e["level"] == "warning"]


def squares(rows, columns):
    tile = np.pad(np.ones((6, 6), np.uint16), 2)
    return np.kron(np.arange(1, rows * columns + 1, dtype=np.uint16).reshape(rows, -1), tile)


CELLS, MANY = squares(4, 5), squares(18, 18)
DISC = np.hypot(*(np.indices((41, 41)) - 20)) <= 20.4
COMB = np.pad(np.vstack([np.tile([1, 0], (30, 10)), np.ones((1, 20), int)]), 5)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (13, 17), (1, 6, 7), (5, 1, 7), (5, 6, 1), (5, 6, 7)])
def test_stray_pixels_agree_with_connected_components(shape):
    for seed in range(40):
        image = np.random.default_rng(seed).integers(-(seed % 9), 4, shape).clip(0).astype(np.uint8)
        pieces = (ndimage.label(image == label, np.ones((3,) * len(shape)))[0] for label in (1, 2, 3))
        kept = sum(np.bincount(each.ravel())[1:].max(initial=0) for each in pieces)
        assert stray_pixels(find_objects(image)) == np.count_nonzero(image) - kept


@pytest.mark.parametrize(
    ("image", "event"),
    [
        (CELLS + 1, "background_looks_labelled"),
        (np.where(CELLS, CELLS, 65535), "background_looks_labelled"),
        ((CELLS > 0) + 1, "background_looks_labelled"),
        (CELLS == 0, "background_looks_labelled"),
        (CELLS[2:-2, 2:-2] + 1, "background_looks_labelled"),
        (np.stack([CELLS + 1] * 5), "background_looks_labelled"),
        (np.where(CELLS, CELLS % 3 + 1, 0), "labels_look_like_classes"),
        (MANY.astype(np.uint8), "labels_look_cut_to_8_bits"),
        (MANY.clip(0, 255), "labels_look_cut_to_8_bits"),
        (np.pad(CELLS[2:-2, 2:-2] > 0, 3, "edge"), "mask_looks_binary"),
        (np.pad(DISC, 2) | np.pad([[True]], (0, 44)), None),
        (CELLS, None),
        (squares(15, 17), None),
        (np.kron(CELLS[5::10, 5::10], np.ones((10, 10), int)), None),
        (np.where(CELLS == 20, 1, CELLS), None),
        (DISC, None),
        (np.ones((20, 20), int), None),
        (COMB, None),
    ],
)
def test_values_that_are_no_cells_are_flagged(image, event):
    assert warnings(None, Masks(image, "ZYX"[-image.ndim :])) == [event] * bool(event)


def test_misplaced_positions_among_crowded_cells_are_flagged_once(api):
    rng = np.random.default_rng(0)
    centres = np.empty((0, 2))
    for each in rng.uniform(0, 250, (500, 2)):
        if (np.hypot(*(centres - each).T) > 18).all():
            centres = np.vstack([centres, each])

    def events(found):
        sides = (
            Points(each, np.zeros(len(each), int), np.arange(len(each)), unit="px")
            for each in (centres, found)
        )
        scores = api.score(*sides, ["segmentation", "tracking"])
        assert scores["segmentation"].values["f"] > 0.5
        return [event["event"] for event in scores.logs].count("pairs_look_accidental")

    assert events(centres) == events(centres + rng.normal(0, 3, centres.shape)) == 0
    assert events(centres[:, ::-1]) == events(0.8 * centres) == 1


@pytest.mark.parametrize(("side", "frames", "found"), [(100, 1, 1), (20, 20, 15)])
def test_misplaced_positions_are_flagged_in_a_large_frame_and_a_shorter_result(side, frames, found):
    rng = np.random.default_rng(0)
    centres = rng.permutation(np.indices((side, side)).reshape(2, -1).T * 20.0)

    def movie(positions, count):
        frame = np.arange(count).repeat(len(positions))
        return Points(np.tile(positions, (count, 1)), frame, unit="px")

    for error, expected in (
        (rng.normal(0, 2, centres.shape), False),
        (rng.uniform(-10, 10, centres.shape), True),
    ):
        events = warnings(movie(centres, frames), movie(centres + error, found), "segmentation")
        assert ("pairs_look_accidental" in events) == expected


def test_one_volume_takes_the_axes_of_its_movie(tmp_path):
    tifffile.imwrite(tmp_path / "t3.tif", np.stack([CELLS] * 5))
    for given in (tmp_path, tmp_path / "t3.tif"):
        masks = scopescore.read(given, axes="TZYX")
        assert (masks.frame.tolist(), masks[0].shape) == ([3], (5, *CELLS.shape))
    tifffile.imwrite(tmp_path / "movie.tif", np.stack([CELLS] * 5))
    tifffile.imwrite(tmp_path / "movie1.tif", np.stack([CELLS] * 5), imagej=True, metadata={"axes": "TYX"})
    for name in ("movie.tif", "movie1.tif"):
        with pytest.raises(InputError, match="not TZYX"):
            scopescore.read(tmp_path / name, axes="TZYX")


def test_a_folder_of_movies_is_not_taken_for_volumes(tmp_path):
    for axes in ("TYX", "ZYX"):
        (tmp_path / axes).mkdir()
        for position in (1, 2):
            path = tmp_path / axes / f"pos{position}.tif"
            tifffile.imwrite(path, np.stack([CELLS] * 5), imagej=True, metadata={"axes": axes})
    with pytest.raises(InputError, match="says that it is a movie"):
        scopescore.read(tmp_path / "TYX")
    with pytest.raises(InputError, match="one movie at a time"):
        scopescore.read(tmp_path / "TYX", axes="TYX")
    assert scopescore.read(tmp_path / "TYX", axes="ZYX")[1].shape == (5, *CELLS.shape)
    assert scopescore.read(tmp_path / "ZYX")[1].shape == (5, *CELLS.shape)


@pytest.mark.parametrize("channels", [2, 3])
def test_channels_in_the_last_axis_are_not_taken_for_x(tmp_path, channels):
    batch = np.stack([np.dstack([CELLS] * channels)] * 5)
    np.save(tmp_path / "batch.npy", batch)
    for given in (batch, batch[..., :1], batch[0], [batch[0], batch[0, :30]], tmp_path / "batch.npy"):
        with pytest.raises(InputError, match="channels"):
            scopescore.score(None, given)
    assert Masks(batch, "TZYX").dimensions == 3
