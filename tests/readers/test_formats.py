import hashlib
import json
import random
import subprocess
import sys

import h5py
import numpy as np
import psutil
import pytest

import scopescore
from scopescore import InputError, Points, readers, writers
from scopescore.plugin.hooks import hookimpl
from scopescore.plugin.registry import Registry
from scopescore.readers import limits
from scopescore.readers.tables import TableFormat
from tests.readers import samples
from tests.readers.samples import CONVENTIONS, FRAME, PHOTONS, XYZ, logged

every_format = pytest.mark.parametrize("write", CONVENTIONS, ids=lambda write: write.__name__)


def test_reference_files(shared, reference):
    for name, case in reference("smlm")["files"].items():
        settings, wanted = dict(case["input"]), case["output"]
        path = shared / "data" / "smlm" / settings.pop("path")
        points = scopescore.read(path, **settings)
        columns = dict(zip(points.axes, points.coordinates.T, strict=True)) | points.attributes
        if points.frame is not None:
            columns["frame"] = points.frame
            assert [points.frame.min(), points.frame.max()] == wanted["frame_range"], name
        assert (points.source.format, len(points)) == (wanted["format"], wanted["rows"]), name
        for figure, of in (("first_row", lambda values: values[0]), ("mean", np.mean)):
            found = {role: of(values) for role, values in columns.items()}
            assert found == pytest.approx(wanted[figure], rel=1e-9, abs=1e-9), name
        for channel, rows in wanted.get("rows_per_channel", {}).items():
            assert len(scopescore.read(path, channel=channel)) == rows
        if means := wanted.get("mean_uncorrected"):
            raw = scopescore.read(path, columns={"x": "X", "y": "Y"}).coordinates
            assert raw.mean(axis=0)[:2] == pytest.approx([means["x"], means["y"]], rel=1e-9)


@every_format
@pytest.mark.usefixtures("either_way")
def test_every_format_gives_the_same_points(write, tmp_path):
    write(path := tmp_path / "data [1].dat")
    points = scopescore.read(path)
    source = points.source
    np.testing.assert_allclose(points.coordinates, XYZ, rtol=1e-15)
    assert points.frame.tolist() == FRAME.tolist()
    assert (points.axes, points.unit, points.id) == (("x", "y", "z"), "nm", None)
    assert (source.format, source.kind, source.name) == (write.__name__, "localizations", path.name)
    assert (source.first_frame, source.origin) == CONVENTIONS[write]
    assert source.digest == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    counts = {} if write in (samples.rapidstorm, samples.smlm) else {"photons": PHOTONS.tolist()}
    assert {name: values.tolist() for name, values in points.attributes.items()} == counts
    assert all(event["level"] == "info" for event in source.events)


@every_format
def test_a_mutated_file_gives_points_or_an_input_error(write, tmp_path):
    write(path := tmp_path / "data.dat")
    original, chance, refused = path.read_bytes(), random.Random(1), 0
    for _ in range(40):
        data, at = bytearray(original), chance.randrange(len(original))
        change = chance.choice([b"", b",", b'"', b"\n", b"\0", b"#", b"e999", chance.randbytes(1)])
        data[at : chance.choice([at, at + 1, at + 1, len(data)])] = change
        path.write_bytes(data)
        try:
            assert np.isfinite(scopescore.read(path).coordinates).all()
        except InputError:
            refused += 1
    assert refused


@every_format
def test_too_many_rows_are_refused(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 3)
    write(path := tmp_path / "data.dat")
    with pytest.raises(InputError, match="over 3 rows"):
        scopescore.read(path)


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 50)
    samples.smlm(path := tmp_path / "a.smlm")
    with pytest.raises(InputError, match="the limit is 50"):
        scopescore.read(path)


@pytest.mark.parametrize("write", [samples.picasso, samples.smap, samples.smlm, samples.parquet, samples.npy])
def test_a_cut_off_file_is_named(write, tmp_path):
    write(path := tmp_path / "cut.dat")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"cut\.dat"):
        scopescore.read(path)


@pytest.mark.usefixtures("either_way")
def test_rapidstorm_tracks_give_their_outer_fields(tmp_path):
    samples.rapidstorm(path := tmp_path / "tracks.txt", members=True)
    assert scopescore.read(path).coordinates.tolist() == XYZ.tolist()


def test_rejected_fits_are_dropped_aloud_unless_asked_for(tmp_path):
    samples.nstorm(path := tmp_path / "list.txt")
    assert logged(scopescore.read(path)) == ["rows_rejected"]
    assert len(scopescore.read(path, channel="Z Rejected")) == 1


def test_picasso_pixel_size(tmp_path):
    samples.picasso(path := tmp_path / "locs.hdf5", sidecar=None)
    with pytest.raises(InputError, match=r"locs\.yaml is missing.*pixel_size"):
        scopescore.read(path)
    with h5py.File(path, "a") as file:
        file["metadata"] = json.dumps([{"Camera.Pixelsize": 125}])
    assert scopescore.read(path).coordinates.tolist() == XYZ.tolist()

    samples.picasso(path, "Pixelsize: 100\n---\nPixelsize: 250\n---\nCamera.Pixelsize: 130\n")
    points = scopescore.read(path)
    assert points.coordinates.tolist() == (XYZ * [2, 2, 1]).tolist()
    assert logged(points) == ["pixel_sizes_differ"]
    assert scopescore.read(path, pixel_size=125).coordinates.tolist() == XYZ.tolist()


@pytest.mark.parametrize("content", ["x [nm],y [nm]\n1,2\n", "frame,x [nm],y [nm]\n0,1,2\n"])
def test_an_imitation_of_thunderstorm_has_no_known_conventions(read, content):
    source = read(content).source
    assert (source.format, source.origin, source.first_frame) == ("thunderstorm", None, None)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "is empty"),
        (b"MATLAB 5.0 MAT-file" + bytes(200), "-v7.3"),
        (b"\x1f\x8b\x08" + bytes(50), "unpack"),
        (b"PK\x05\x06" + bytes(18), "zip archive"),
        (random.Random(0).randbytes(5000), "no format"),
    ],
    ids=range(5),
)
def test_other_files_get_advice(read, content, advice):
    with pytest.raises(InputError, match=rf"table\.csv .*{advice}"):
        read(content)


def test_folders_and_patterns(tmp_path):
    with pytest.raises(InputError, match="no file"):
        scopescore.read(tmp_path / "*.csv")
    samples.generic(tmp_path / "a.csv")
    assert scopescore.read(tmp_path / "*.csv").source.name == "a.csv"
    samples.generic(tmp_path / "b.csv")
    with pytest.raises(InputError, match="by itself"):
        scopescore.read(tmp_path)


def test_plain_npy(tmp_path):
    np.save(path := tmp_path / "a.npy", XYZ.astype(">f4"))
    assert scopescore.read(path).coordinates.tolist() == XYZ.tolist()
    np.save(path, np.column_stack([FRAME, XYZ]))
    assert logged(scopescore.read(path)) == ["all_columns_are_axes"]
    assert scopescore.read(path, columns=["frame", "x", "y", "z"]).frame.tolist() == FRAME.tolist()
    np.save(path, np.array([{"a": 1}]))
    with pytest.raises(InputError, match="pickle"):
        scopescore.read(path)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("unit", ["nm", "px", None])
def test_what_we_write_reads_back_exactly(unit, tmp_path):
    generator = np.random.default_rng(0)
    coordinates = generator.normal(size=(30, 3)) * 10.0 ** generator.integers(-20, 20, (30, 1))
    attributes = {"photons": generator.random(30), "emitter": np.arange(30), "activations": np.ones(30, int)}
    points = Points(coordinates, np.arange(30), np.arange(30) - 1, unit=unit, attributes=attributes)
    writers._write_table(writers._as_table(points), path := tmp_path / "points.csv")
    again = scopescore.read(path)
    assert again.unit == unit
    for field in ("coordinates", "frame", "id", "attributes"):
        np.testing.assert_equal(getattr(again, field), getattr(points, field))


def test_a_plugin_describes_a_format_as_data(tmp_path):
    lab = TableFormat(name="lab", columns={"x": ["east"], "y": ["north"]}, units={"x": "um", "y": "um"})

    class Plugin:
        @hookimpl
        def scopescore_read(self, location, settings):
            return lab.read(location, settings)

    registry = Registry.discover()
    registry.add(Plugin())
    (path := tmp_path / "a.txt").write_text("North;East\n1,5;2\n")
    points = readers.load(path, {"shift": [1, 0]}, registry=registry)
    assert (points.source.format, points.coordinates.tolist()) == ("lab", [[2001, 1500]])


def test_a_small_table_loads_no_large_library(tmp_path):
    samples.thunderstorm(path := tmp_path / "a.csv")
    code = "import sys, scopescore; scopescore.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert not {"polars", "pandas", "h5py", "numba"} & set(modules.stdout.split())


def test_a_folder_of_folders_points_to_one_of_them(tmp_path):
    (tmp_path / "01_GT").mkdir()
    with pytest.raises(InputError, match=r"name a folder in it, such as .*01_GT"):
        scopescore.read(tmp_path)


def test_picassos_sidecar_in_place_of_its_table(tmp_path):
    (path := tmp_path / "run_locs.yaml").write_text("Byte Order: <\nFrames: 100\n---\nPixelsize: 130\n")
    with pytest.raises(InputError, match=r"Picasso's metadata.*name run_locs\.hdf5"):
        scopescore.read(path)
    path.write_text("x,y\n1,2\n")
    assert len(scopescore.read(path)) == 1


def test_an_error_that_is_kept_holds_no_npy_file(tmp_path):
    """On Windows the user could not then mend it."""
    np.save(path := tmp_path / "gap.npy", [[0, np.nan]])
    with pytest.raises(InputError) as kept:
        scopescore.read(path)
    assert kept.value.reason == "NON_FINITE_COORDINATE"
    assert str(path) not in [each.path for each in psutil.Process().memory_maps()]
