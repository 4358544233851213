"""Cell tables and label images, as people save them."""

import pickle
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import scopescore
from examples import make_cells
from scopescore import InputError, Masks, Points, read
from tests.cells.scenes import movie
from tests.servers import ROOT

MOVIE = (np.arange(5 * 6 * 8).reshape(5, 6, 8) // 4 * 1000).astype(np.uint16)
HEADER = "Frame_number,Cell_number,Cell_colour,Position_X,Position_Y,Unique_cell_number\n"
ONE_TABLE = HEADER + "1,1,0,10.5,20,7\n1,2,1.0,30,40,-1\n2,1,0,11,21.25,7\n10,5,0,50,60,8\n"
ROWS = [
    (1, 1, 10.5, 20, 7, False),
    (1, 2, 30, 40, -1, True),
    (2, 1, 11, 21.25, 7, False),
    (10, 5, 50, 60, 8, False),
]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(files):
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".npy":
            np.save(path, content)
        elif path.suffix == ".tif":
            tifffile.imwrite(path, content, photometric="rgb" if content.shape[-1] == 3 else "minisblack")
        else:
            Image.fromarray(content).save(path)


def rows(points):
    label, facultative = points.attributes["label"], points.attributes["facultative"]
    return sorted(zip(points.frame, label, *points.coordinates.T, points.id, facultative, strict=True))


def events(data):
    return [event["event"] for event in data.source.events]


TWO_TABLES = {
    "in/cells.csv": "".join(line.rsplit(",", 1)[0] + "\n" for line in ONE_TABLE.splitlines()),
    "in/tracks.csv": "Frame_number, Cell_number, Unique_cell_number\n10,5,8\n2,1,7\n1,1,7\n",
}
PER_FRAME = {
    "in/seg1": "Cell_number,Cell_colour,Position_X,Position_Y\n1,0,10.5,20\n2,2,30,40\n",
    "in/seg2": "Cell_number; Position_X; Position_Y\r\n1; 11; 21,25\r\n",
    "in/seg10": "position_y,POSITION_X,cell_number\n60,50,5",
    "in/track1": "Cell_number,Unique_cell_number\n1,7\n2,\n",
    "in/track2": "Cell_number,Unique_cell_number\n1,7\n",
    "in/track10": "Cell_number,Unique_cell_number\n5,8\n",
}


@pytest.mark.parametrize(
    ("files", "path", "settings"),
    [
        ({"a.txt": ONE_TABLE}, "a.txt", {}),
        ({"a.csv": ONE_TABLE.replace(",", ";").replace(".", ",").encode("utf-16")}, "a.csv", {}),
        ({"a.csv": ONE_TABLE.replace("_", " ").replace("colour", "color")}, "a.csv", {}),
        (TWO_TABLES, "in", {}),
        (TWO_TABLES | {"in/raw1.tif": MOVIE[0], "in/notes.txt": "grown at 30 C"}, "in", {}),
        (TWO_TABLES, "in/cells.csv", {"tracks": "in/tracks.csv"}),
        (PER_FRAME, "in", {}),
        (PER_FRAME, "in/seg*", {"tracks": "in/track*"}),
        (PER_FRAME | {"all.csv": TWO_TABLES["in/tracks.csv"]}, "in/seg*", {"tracks": "all.csv"}),
    ],
)
def test_every_table_layout_gives_the_same_cells(files, path, settings):
    save(files)
    points = read(path, **settings)
    assert rows(points) == ROWS
    assert (points.source.kind, points.unit, points.source.first_frame) == ("cells", "px", 1)


def test_empty_frames_and_rows_without_position():
    save(PER_FRAME | {"in/seg3": "Cell_number,Position_X,Position_Y\n"})
    save({"in/seg4": "Cell_number,Position_X,Position_Y\n1,nan,nan\n", "in/track4": PER_FRAME["in/track10"]})
    points = read("in")
    assert rows(points) == ROWS
    assert points.frames.tolist() == [1, 2, 3, 4, 10]
    assert events(points) == ["tracks_without_cells", "rows_without_position"]


@pytest.mark.parametrize("header", ["", "frame,cell,x,y,last\n"])
def test_the_older_layout_follows_predecessors(header):
    save(
        {"old.csv": header + "1,1,5,5,0\n1,2,9,9,0\n2,1,9,9,2\n2,2,8,8,2\n2,3,5,5,1\n3,1,5,5,3\n3,2,0,0,9\n"}
    )
    points = read("old.csv", columns=["frame", "cell", "x", "y", "previous"])
    assert points.id.tolist() == [1, 2, 2, 3, 1, 1, 4]
    assert events(points) == ["predecessors_missing"]


def test_the_digest_covers_the_tracks():
    save(TWO_TABLES)
    assert read("in/cells.csv", tracks="in/tracks.csv").source.digest == read("in").source.digest
    assert read("in/cells.csv").source.digest != read("in").source.digest


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"compression": "zlib", "metadata": None},
        {"byteorder": ">", "bigtiff": True},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True, "compression": "zlib"},
        {"tile": (16, 16)},
    ],
)
def test_tiff_stacks(options):
    tifffile.imwrite("a.tif", MOVIE, **options)
    assert np.array_equal(read("a.tif", axes="TYX"), MOVIE)
    assert np.array_equal(read("a.tif", axes="ZYX"), MOVIE[None])
    if "metadata" in options:
        return  # Nothing in such a file says how many pages make a volume.
    volumes = np.stack([MOVIE, MOVIE[::-1]])
    tifffile.imwrite("b.tif", volumes, **options)
    assert np.array_equal(read("b.tif", axes="TZYX"), volumes)


def test_stacks_written_frame_by_frame_or_mistaken_for_colour():
    for image in MOVIE:
        tifffile.imwrite("a.tif", image, append=True)
    assert np.array_equal(read("a.tif", axes="TYX"), MOVIE)
    tifffile.imwrite("b.tif", MOVIE[:3], photometric="rgb", planarconfig="separate", compression="lzw")
    assert np.array_equal(read("b.tif", axes="TYX"), MOVIE[:3])
    with pytest.raises(InputError, match="colours or channels"):
        read("b.tif")


def test_png_keeps_sixteen_bits_and_palette_indices():
    palette = Image.fromarray((MOVIE[0] // 1000).astype(np.uint8))
    palette.putpalette([255, 0, 0] * 256)
    palette.save("palette.png")
    save({"deep.png": MOVIE[4], "bits.png": MOVIE[0] > 0})
    assert np.array_equal(read("deep.png")[0], MOVIE[4])
    assert np.array_equal(read("palette.png")[0], MOVIE[0] // 1000)
    assert np.array_equal(read("bits.png")[0], MOVIE[0] > 0)


def test_npy_holds_labels_or_points():
    save({"movie.npy": np.asfortranarray(MOVIE), "one.npy": MOVIE[0, ..., None], "points.npy": np.eye(2)})
    assert np.array_equal(read("movie.npy", axes="TYX"), MOVIE)
    assert np.array_equal(read("one.npy"), MOVIE[:1])
    assert isinstance(read("points.npy"), Points)
    assert scopescore.score("points.npy", "points.npy", "instances")["instances"].values["tp"] == 1


def test_a_folder_is_read_by_number_and_lazily():
    save({"in/t10.tif": MOVIE[0], "in/t9.png": MOVIE[1], "in/t011.npy": MOVIE[2], "in/log.txt": "done"})
    masks = read("in")
    save({"in/t10.tif": MOVIE[3]})
    assert masks.frame.tolist() == [9, 10, 11]
    assert np.array_equal(masks, MOVIE[[1, 3, 2]])


@pytest.mark.parametrize(
    "name", ["img_position000_time{:09}_z000", "a_T{:02}_Z1_ch00_cp_masks", "a_t{}c2", "mutant1_c{}"]
)
def test_a_slice_or_channel_after_the_time_is_no_frame(name):
    save({f"in/{name.format(frame)}.tif": MOVIE[0] for frame in (3, 10)})
    assert read("in").frame.tolist() == [3, 10]


def test_the_slices_of_one_time_do_not_pass_for_a_movie():
    save({f"in/t5_z{depth}.tif": MOVIE[0] for depth in (0, 1)})
    with pytest.raises(InputError, match="both frame 5"):
        read("in")


def test_numbered_files_with_three_axes_are_volumes():
    save({"in/t1.tif": MOVIE, "in/t2.tif": MOVIE[::-1]})
    masks = read("in")
    assert np.array_equal(masks, [MOVIE, MOVIE[::-1]])
    assert events(masks) == ["files_are_volumes"]
    with pytest.raises(InputError, match="not YX"):
        read("in", axes="TYX")


def test_challenge_truth_named_directly_is_flagged():
    save({"man_seg005.tif": MOVIE[0]})
    assert events(read("man_seg005.tif")) == ["challenge_truth_as_labels"]


def test_cellpose_masks_are_found_among_raw_images():
    for number in (1, 2):
        save({f"in/t{number}.tif": MOVIE[4], f"in/t{number}_cp_masks.png": MOVIE[number]})
        save({f"in/t{number}_seg.npy": np.array({"masks": MOVIE[number]})})
    masks = read("in")
    assert masks.frame.tolist() == [1, 2]
    assert np.array_equal(masks, MOVIE[1:3])


def test_components_and_the_evaluation_platform_form(api):
    marks = np.array([[1, 0, 0, 1, 2, 0, 3, 0, 9], [0, 1, 0, 1, 2, 0, 3, 0, 9]], np.uint8)
    save({"ep.png": marks, "binary.png": (marks == 1).astype(np.uint8) * 255})
    assert read("binary.png", components=True)[0].max() == 2
    assert read("ep.png", components="ep")[0].max() == 4
    for result in ("binary.png", marks == 1):
        given = {"truth": {"components": "ep"}, "result": {"components": True}}
        values = api.score("ep.png", result, "segmentation", given)["segmentation"].values
        assert (values["truth"], values["f"]) == (2, 1)
    with pytest.raises(InputError, match="components=ep"):
        read("ep.png", components=True)[0]


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


COLOUR = np.zeros((6, 8, 3), np.uint8)
PICKLED = np.array({"masks": MOVIE[0]})


@pytest.mark.parametrize(
    ("files", "path", "reason", "words"),
    [
        ({"bad.tif": MOVIE[0].T}, "bad.tif", "SHAPE_MISMATCH", "same shape"),
        ({"bad.tif": COLOUR}, "bad.tif", "COLOUR_IMAGE", "colour"),
        ({"bad.png": COLOUR}, "bad.png", "COLOUR_IMAGE", "colour"),
        ({"bad.npy": COLOUR}, "bad.npy", "COLOUR_IMAGE", "colour"),
        ({"bad.tif": MOVIE[0] * -1.0}, "bad.tif", "INVALID_LABEL", "negative"),
        ({"bad.tif": MOVIE[0] + 0.5}, "bad.tif", "INVALID_LABEL", "fractional"),
        ({"bad.tif": MOVIE[0] * np.nan}, "bad.tif", "INVALID_LABEL", "nan"),
        ({"bad.tif": MOVIE[0] * 2.0**32}, "bad.tif", "INVALID_LABEL", "limit"),
        ({"bad.tif": MOVIE}, "bad.tif", "AMBIGUOUS_AXES", "a volume or a movie"),
        ({"bad.npy": MOVIE}, "bad.npy", "AMBIGUOUS_AXES", "a volume or a movie"),
        ({"in/bad1.tif": MOVIE}, "in", "AMBIGUOUS_AXES", "a volume or a movie"),
        ({"in/bad.tif": MOVIE, "in/worse.tif": MOVIE}, "in", "AMBIGUOUS_AXES", "a volume or a movie"),
        ({"bad.npy": np.zeros((10**6 + 1, 2, 2, 5), bool)}, "bad.npy", "TOO_LARGE", "images"),
        ({"bad_seg.npy": PICKLED}, "bad_seg.npy", "UNKNOWN_FORMAT", "pickled"),
        ({"in/bad_seg.npy": PICKLED, "in/raw.tif": MOVIE[0]}, "in", "UNKNOWN_FORMAT", "pickled"),
        ({"bad.pkl": pickle.dumps(MOVIE)}, "bad.pkl", "UNKNOWN_FORMAT", "pickled"),
        ({"bad.jpg": COLOUR[..., 0]}, "bad.jpg", "UNKNOWN_FORMAT", "JPEG"),
        ({"bad.png": huge_png()}, "bad.png", "TOO_LARGE", "limit"),
        ({"bad.tif": b"II*\0 nonsense"}, "bad.tif", "DAMAGED_FILE", "damaged"),
        ({"in/a1.tif": MOVIE[0], "in/bad2.tif": b""}, "in", "UNKNOWN_FORMAT", "empty"),
        ({"in/a1.tif": MOVIE[0], "in/bad2.tif": MOVIE}, "in", "DIMENSION_MISMATCH", "3-D"),
        ({"in/a1.tif": MOVIE[0], "in/bad01.tif": MOVIE[0]}, "in", "DUPLICATE_FRAME", "both frame 1"),
        ({"in/bad.png": MOVIE[0], "in/bad.tif": MOVIE[0]}, "in", "DUPLICATE_FRAME", "both named"),
        ({"in/a.csv": ONE_TABLE, "in/bad.csv": ONE_TABLE}, "in", "DUPLICATE_FRAME", "both frame 1"),
        ({"in/bad1": PER_FRAME["in/seg1"], "in/bad2": ""}, "in", "UNKNOWN_FORMAT", "header"),
        ({"bad.csv": ONE_TABLE + "2,2,0,5,5,7\n"}, "bad.csv", "DUPLICATE_ID", "track 7 twice in frame 2"),
        ({"bad.csv": ONE_TABLE + "2,2,0,inf,5,9\n"}, "bad.csv", "NON_FINITE_COORDINATE", "line 6"),
        ({"bad.csv": ONE_TABLE + "2,2,0,5\n"}, "bad.csv", "DAMAGED_ROW", "line 6"),
        ({"bad.csv": TWO_TABLES["in/tracks.csv"]}, "bad.csv", "UNKNOWN_FORMAT", "setting tracks"),
        (
            {"in/a.csv": ONE_TABLE, "in/bad.csv": TWO_TABLES["in/tracks.csv"] + "1,1,9\n"},
            "in",
            "DUPLICATE_ID",
            "second track id",
        ),
    ],
)
def test_bad_input_names_the_file_and_the_cause(api, files, path, reason, words):
    save(files | {"good1.tif": MOVIE[0]})
    with pytest.raises(InputError, match=words) as refusal:
        api.score("good1.tif", path)
    assert refusal.value.reason == reason
    assert "bad" in refusal.value.message


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"compression": "lzw", "metadata": None}])
def test_a_cut_off_stack_never_passes_for_a_shorter_one(options):
    tifffile.imwrite("whole.tif", MOVIE, **options)
    content = Path("whole.tif").read_bytes()
    for size in range(8, len(content), 23):
        save({"cut.tif": content[:size]})
        try:
            assert np.array_equal(list(read("cut.tif", axes="TYX")), MOVIE)
        except InputError as error:
            assert error.reason == "DAMAGED_FILE"  # noqa: PT017


def test_an_oversized_tiff_is_refused_before_it_is_decoded():
    tile = zlib.compress(bytes(2**24))
    options = {"shape": (2**15, 2**16), "dtype": "u1", "tile": (2**12, 2**12), "compression": "zlib"}
    tifffile.imwrite("big.tif", iter([tile] * 128), **options)
    with pytest.raises(InputError, match=r"big\.tif has 32768 x 65536 pixels"):
        read("big.tif")


def frames_found(api, truth, result, /, **given):
    table = api.score(truth, result, "instances", given)["instances"].tables["frames"]
    return table["frame"][table["mean_matched_iou"] == 1].tolist()


IMAGES = [np.eye(8, dtype=np.uint8)[row].reshape(2, 4) for row in range(5)]


def test_files_pair_by_name_when_they_have_no_numbers(api):
    save({f"truth/{name}.png": image for name, image in zip(["a", "c", "d7", "e"], IMAGES, strict=False)})
    save(
        {
            "result/b.tif": IMAGES[4],
            "result/c_cp.tif": IMAGES[1],
            "result/d7.tif": IMAGES[2],
            "result/e.tif": IMAGES[3],
        }
    )
    assert frames_found(api, "truth", "result") == [2, 3]
    assert frames_found(api, "truth", "result/d7.tif") == [2]
    assert api.score("truth", "result")["instances"].tables["frames"]["name"][2] == "d7.png"
    with pytest.raises(InputError, match="namesake"):
        api.score("truth", "result/[bc]*")
    with pytest.raises(InputError, match="namesake"):
        api.score("truth", movie(IMAGES[:4]))


def test_by_name_overrules_numbers(api):
    save({f"{side}/{well}_1.png": IMAGES[at] for side in ("truth", "result") for at, well in enumerate("AB")})
    assert frames_found(api, "truth", "result", truth={"by_name": True}, result={"by_name": True}) == [0, 1]


def test_tables_and_named_stacks_pair_by_name(api):
    table = "Cell_number,Position_X,Position_Y\n1,{},0\n".format
    save({"truth/a": table(0), "truth/c": table(100), "result/b": table(0), "result/c": table(100)})
    assert api.score("truth", "result")["segmentation"].tables["frames"]["correct"].tolist() == [0, 1]
    assert frames_found(api, movie(IMAGES[:2], names="ab"), movie(IMAGES[1::-1], names="ba")) == [0, 1]


def test_lone_images_pair_whatever_their_names(api):
    save({"a3.png": IMAGES[0], "b8.png": IMAGES[0], "c.png": IMAGES[0], "in/t8.png": IMAGES[0]})
    for other in ("b8.png", "c.png", IMAGES[0]):
        assert frames_found(api, "a3.png", other) == [3]
    assert "frame_numbers_differ" in [event["event"] for event in api.score("a3.png", "b8.png").logs]
    assert frames_found(api, movie(IMAGES[:1], [3]), "in") == []


@pytest.mark.parametrize(("numbers", "start"), [([0, 2], 0), ([2, 5], 1), ([2, 3], None), ([0, 5], None)])
def test_a_stack_meets_numbered_files_only_if_they_fit_one_way(api, numbers, start):
    save({f"in/t{number}.png": IMAGES[(number - (start or 0)) % 5] for number in numbers})
    if start is None:
        with pytest.raises(InputError, match=r"set result\.frame_shift"):
            api.score("in", movie(IMAGES))
        assert frames_found(api, "in", movie(IMAGES), result={"frame_shift": 0}) == [
            n for n in numbers if n < 5
        ]
    else:
        assert frames_found(api, "in", movie(IMAGES)) == numbers
        assert frames_found(api, movie(IMAGES), "in") == [number - start for number in numbers]


def test_a_table_counts_from_one_and_a_stack_from_zero(api):
    save({"truth.csv": HEADER + "2,1,0,1,0,1\n"})
    scores = api.score("truth.csv", Masks(IMAGES, "TYX"), None, {"segmentation": {"max_distance": 0.5}})
    assert scores["segmentation"].values["f"] == 1
    assert "frames_renumbered" in [event["event"] for event in scores.logs]


def test_other_files_load_no_image_library():
    save({"points.csv": "x,y\n1,2\n"})
    code = "import scopescore, sys; scopescore.read('points.csv');"
    code += "print({'PIL', 'tifffile', 'numba'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_example_is_what_its_script_draws():
    make_cells.main(Path())
    kept = Path(make_cells.__file__).parent / "cells"
    for side in ("truth", "result"):
        assert Path(f"{side}.csv").read_text() == (kept / f"{side}.csv").read_text()
        assert np.array_equal(read(side), read(kept / side))
    tracked = {side: {"labels_are_tracks": True} for side in ("truth", "result")}
    by_masks, by_tables = (
        scopescore.score("truth", "result", None, tracked),
        scopescore.score("truth.csv", "result.csv"),
    )
    assert by_masks["tracking"].values == by_tables["tracking"].values
    assert by_tables["tracking"].values["correct"] == 35


def test_a_tilde_before_a_name_is_part_of_the_name():
    with pytest.raises(InputError, match="~nobody-here"):
        scopescore.read(ROOT / "examples/cells/truth", tracks="~nobody-here.txt")


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("wide", [[1, 3, 5, 7, 9, 11], [4]], ids=["every other", "one that is not sampled"])
def test_bare_pages_of_several_pixel_types_keep_their_order_and_values(wide, compression):
    images = [
        np.full((6, 8), 70_000 + at, "u4") if at in wide else np.full((6, 8), at, "u2") for at in range(12)
    ]
    with tifffile.TiffWriter("a.tif") as writer:
        for image in images:
            writer.write(image, metadata=None, compression=compression)
    assert np.array_equal(read("a.tif", axes="TYX").loaded(), images)
    with pytest.raises(InputError, match="a volume or a movie"):
        read("a.tif")


def test_threads_read_one_stack_at_once_and_leave_no_file_open():
    import psutil

    stack = np.random.default_rng(0).integers(0, 99, (60, 40, 50), np.uint16)
    tifffile.imwrite("a.tif", stack, compression="zlib", rowsperstrip=3, metadata=None)
    masks = read("a.tif", axes="TYX")
    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(list(pool.map(masks.__getitem__, range(60))), stack)
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("a.tif")]


def test_a_file_of_an_ome_set_is_read_alone():
    planes = "".join(
        f'<TiffData FirstT="{at}" PlaneCount="1"><UUID FileName="t{at}.tif">urn:uuid:{at}</UUID></TiffData>'
        for at in range(2)
    )
    sizes = 'DimensionOrder="XYZCT" Type="uint16" SizeX="8" SizeY="6" SizeZ="1" SizeC="1" SizeT="2"'
    for at in range(2):
        xml = f'<OME UUID="urn:uuid:{at}"><Image><Pixels {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(f"t{at}.tif", MOVIE[at], description=xml, metadata=None, compression="zlib")
    assert tifffile.imread("t1.tif").shape == (2, 6, 8)
    assert np.array_equal(read("t1.tif"), MOVIE[1:2])
    assert np.array_equal(read("t*.tif"), MOVIE[:2])


def test_a_cut_off_array_is_refused():
    save({"whole.npy": MOVIE})
    for size in (7, 40, 200):
        save({"cut.npy": Path("whole.npy").read_bytes()[:size]})
        with pytest.raises(InputError, match="cut-off"):
            read("cut.npy", axes="TYX")


def test_one_late_fraction_makes_an_array_a_table():
    values = np.ones((20_000, 9))
    save({"whole.npy": values})
    values[-1, -1] = 0.5
    save({"table.npy": values})
    assert isinstance(read("whole.npy"), Masks)
    assert isinstance(read("table.npy"), Points)


def test_a_large_array_in_fortran_order_is_refused(monkeypatch):
    monkeypatch.setattr("scopescore.readers.cells.images.MOST_TRANSPOSED_BYTES", 100)
    save({"a.npy": MOVIE.T})
    with pytest.raises(InputError, match="Fortran order"):
        read("a.npy", axes="TYX")[0]


@pytest.mark.parametrize("name", ["movie.tif", "movie.npy", "frames"])
def test_masks_from_files_can_be_sent_to_another_process(name):
    tifffile.imwrite("movie.tif", MOVIE, compression="zlib")
    np.save("movie.npy", np.asfortranarray(MOVIE))
    Path("frames").mkdir()
    for frame, image in enumerate(MOVIE):
        Image.fromarray(image).save(f"frames/{frame}.png")
    masks = pickle.loads(pickle.dumps(read(name, axes="TYX")))
    assert np.array_equal([masks[frame] for frame in range(len(masks))], MOVIE)


def test_a_table_of_tracks_may_be_named_from_home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    Path("cells.csv").write_text("Frame_number,Cell_number,Position_X,Position_Y\n1,1,2,3\n")
    Path("tracks.csv").write_text("Frame_number,Cell_number,Unique_cell_number\n1,1,7\n")
    assert read("cells.csv", tracks="~/tracks.csv").id.tolist() == [7]


def test_a_tiny_movie_of_volumes_is_not_taken_for_channels():
    assert Masks(np.ones((2, 2, 3, 3), int)).axes == "TZYX"
