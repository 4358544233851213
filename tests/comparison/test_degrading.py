"""The program hands its images back as its masks, so only a frame that is out of line can cost a point."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import scopescore
from scopescore import InputError, Masks
from scopescore.sweeps.movie import Movie
from scopescore.sweeps.skipping import Skipping

FRAMES = 11
LABELS = np.zeros((FRAMES, 8, 4 * FRAMES), np.uint16)
for at in range(FRAMES):
    LABELS[at, 2:5, 4 * at : 4 * at + 3] = 1


def write(name, form, numbers):
    """The movie in one of the forms that it can have, with only some frames if `numbers` maps only those."""
    if form == "stack":
        tifffile.imwrite(f"{name}.tif", LABELS)
        return f"{name}.tif"
    if form == "table":
        rows = [f"{number},1,{4 * at + 1},3,1" for at, number in numbers.items()]
        header = "Frame_number,Cell_number,Position_X,Position_Y,Unique_cell_number"
        Path(f"{name}.csv").write_text("\n".join([header, *rows]))
        return f"{name}.csv"
    Path(name).mkdir()
    for at, number in numbers.items():
        Image.fromarray(LABELS[at]).save(f"{name}/t{number}.png")
    return name


def skipping_plan(plan, images, truth, **more):
    settings = {"segmentation": {"max_distance": 1}, "tracking": {"max_distance": 1}}
    for side, path in (("truth", truth), ("result", images)):
        if not path.endswith(".csv"):
            settings[side] = {"labels_are_tracks": True} | ({"axes": "TYX"} if path.endswith(".tif") else {})
    data = {"one": {"images": images, "truth": truth, **more}}
    return plan("copy", by="segmentation.f", data=data, set=settings, degrade={"every": [1, 3]})


def numbered(first, chosen=range(FRAMES), step=1):
    return {at: first + step * at for at in chosen}


@pytest.mark.parametrize(
    ("images", "truth", "kept"),
    [
        (("stack", None), ("stack", None), [0, 3, 6, 9]),
        (("stack", None), ("table", numbered(1)), [1, 4, 7, 10]),
        (("stack", None), ("table", numbered(1, range(2, 8))), [4, 7]),
        (("stack", None), ("files", numbered(1)), [1, 4, 7, 10]),
        (("files", numbered(1)), ("stack", None), [0, 3, 6, 9]),
        (("files", numbered(1)), ("table", numbered(1, range(2, 8))), [4, 7]),
        (("files", numbered(5, step=5)), ("files", numbered(5, range(2, 11), 5)), [20, 35, 50]),
    ],
)
def test_skipped_frames_line_up_with_the_truth(plan, images, truth, kept):
    whole, slow = scopescore.sweep(
        skipping_plan(plan, write("images", *images), write("truth", *truth))
    ).trials
    for trial in (whole, slow):
        assert trial.scores["segmentation"].values["f"] == trial.scores["tracking"].values["f"] == 1
    assert slow.scores["segmentation"].tables["frames"]["frame"].tolist() == kept
    assert slow.scores["tracking"].values["truth"] == len(kept) - 1


def test_numbers_that_could_be_off_by_one_must_be_stated(plan):
    images, truth = write("images", "files", numbered(0)), write("truth", "table", numbered(1, range(2, 8)))
    with pytest.raises(InputError, match=r"set data\.one\.first_frame"):
        scopescore.sweep(skipping_plan(plan, images, truth))
    stated = skipping_plan(plan, images, truth, first_frame=1, set={"result": {"frame_shift": 1}})
    assert [trial.scores["segmentation"].values["f"] for trial in scopescore.sweep(stated).trials] == [1, 1]


def test_a_lineage_is_thinned_with_its_movie():
    rows = [(1, 0, 3, 0), (2, 4, 5, 1), (3, 4, 10, 1), (4, 6, 7, 2), (5, 10, 10, 0)]
    truth = Masks(LABELS, "TYX", lineage=rows, parts={"outlines": Masks(LABELS[5:7], "TYX", [5, 6])})
    thinned = Skipping(np.arange(FRAMES), 3).truth(truth)
    assert np.asarray(thinned.lineage).tolist() == [[1, 0, 1, 0], [3, 2, 3, 1], [4, 2, 2, 1]]
    assert np.array_equal(thinned, LABELS[::3])
    assert thinned.parts["outlines"].frame.tolist() == [2]


SPOT = np.zeros((41, 41), np.uint16)
SPOT[20, 20] = 60000


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("stack.tif", np.stack([SPOT, 0 * SPOT, SPOT])),
        ("volumes.tif", np.stack([[SPOT, 0 * SPOT]] * 2).astype(np.float32)),
        ("stack.npy", np.stack([SPOT, 0 * SPOT])),
        ("t1.tif", SPOT),
        ("t1.png", SPOT),
        ("t1.npy", SPOT),
    ],
)
def test_blur_is_a_gaussian_within_each_plane(tmp_path, name, pixels):
    save, load = {
        "tif": (lambda path, image: tifffile.imwrite(path, image, photometric="minisblack"), tifffile.imread),
        "npy": (np.save, np.load),
        "png": (
            lambda path, image: Image.fromarray(image).save(path),
            lambda path: np.asarray(Image.open(path)),
        ),
    }[name[-3:]]
    save(tmp_path / name, pixels)
    copy = load(Movie(tmp_path / name).degraded(tmp_path / "copy", 2, 1))
    squares = ((np.indices(SPOT.shape) - 20) ** 2).sum(axis=0)
    expected = pixels[..., 20:21, 20:21] * np.exp(-squares / 8) / (8 * np.pi)
    assert (copy.dtype, copy.shape) == (pixels.dtype, pixels.shape)
    assert np.abs(copy - expected).max() < 1
    assert np.array_equal(load(tmp_path / name), pixels)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_blur_does_not_mix_colours(tmp_path, suffix):
    (folder := tmp_path / "images").mkdir()
    red = np.zeros((9, 9, 3), np.uint8)
    red[:4, :, 0] = 200
    Image.fromarray(red).save(folder / f"a.{suffix}")
    copy = np.asarray(Image.open(Movie(folder).degraded(tmp_path / "copy", 1, 1) / f"a.{suffix}"))
    assert 0 < copy[4, 4, 0] < 200
    assert not copy[..., 1:].any()


@pytest.mark.parametrize("name", ["image.npy", "image.tif"])
@pytest.mark.parametrize("shape", [(21, 21, 2), (21, 21, 3), (5, 21, 21, 2)])
def test_channels_in_the_last_axis_are_blurred_each_by_itself(tmp_path, name, shape):
    image = np.zeros(shape, np.float32)
    image[..., 10, 10, 0] = 1
    if name.endswith("npy"):
        np.save(tmp_path / name, image)
    else:
        tifffile.imwrite(tmp_path / name, image, photometric="minisblack")
    copy = Movie(tmp_path / name).degraded(tmp_path / "copy", 1, 1)
    blurred = np.load(copy) if name.endswith("npy") else tifffile.imread(copy)
    assert not blurred[..., 1:].any()
    np.testing.assert_allclose(blurred[..., 9, 10, 0], np.exp(-0.5) / (2 * np.pi), rtol=1e-3)


@pytest.mark.parametrize("alone", [True, False], ids=["file", "folder"])
@pytest.mark.parametrize("axes", ["YXS", "YXC", "CYX", "TYXS", "TYXC", "YXZ"])
def test_a_tiff_is_blurred_in_the_plane_that_it_states(tmp_path, axes, alone):
    image = np.zeros([21 if axis in "YX" else 6 for axis in axes], np.float32)
    image[tuple(10 if axis in "YX" else 0 for axis in axes)] = 1
    (folder := tmp_path / "images").mkdir()
    samples = {"planarconfig": "contig"} if "S" in axes else {}
    for name in ["t0.tif"] if alone else ["t0.tif", "t1.tif"]:
        tifffile.imwrite(folder / name, image, photometric="minisblack", metadata={"axes": axes}, **samples)
    with tifffile.TiffFile(Movie(folder).degraded(tmp_path / "copy", 1, 1) / "t0.tif") as copy:
        blurred = copy.asarray()
    plane = blurred[tuple(slice(None) if axis in "YX" else 0 for axis in axes)]
    np.testing.assert_allclose([plane.sum(), plane[9, 10]], [1, np.exp(-0.5) / (2 * np.pi)], rtol=1e-3)


def test_a_colour_movie_that_was_written_frame_by_frame_keeps_its_frames(tmp_path):
    for level in (10, 20, 30):
        tifffile.imwrite(tmp_path / "movie.tif", np.full((9, 9, 3), level, np.uint8), append=True)
    with tifffile.TiffFile(Movie(tmp_path / "movie.tif").degraded(tmp_path / "copy", 1, 1)) as copy:
        assert [page.asarray().mean() for page in copy.pages] == [10, 20, 30]
