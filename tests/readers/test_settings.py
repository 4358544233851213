import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scopescore import InputError, Masks, Points
from scopescore.readers import load
from tests.readers import samples
from tests.readers.samples import COLUMNS, FRAME, XYZ, logged

ARRAY = np.array([[1.0, 2.0], [3.0, 5.0]])


@pytest.mark.parametrize("form", ["file", "array", "points", "pandas", "polars"])
def test_corrections_apply_in_order(form, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,x\n2,1\n5,3\n")
    columns = {"x": ARRAY[:, 0], "y": ARRAY[:, 1]}
    forms = {"file": path, "array": ARRAY, "points": Points(ARRAY), "pandas": pd.DataFrame(columns)}
    data = forms.get(form, pl.DataFrame(columns))
    settings = {"pixel_size": [10, 100], "swap_xy": True, "scale": [1, -1], "shift": [0.5, 7]}
    points = load(data, settings)
    assert points.coordinates.tolist() == [[200.5, -3], [500.5, -23]]
    assert (points.unit, points.source.kind, points.source.pixel_size) == ("nm", "localizations", (100, 10))
    assert points.source.settings == settings
    assert ARRAY.tolist() == [[1, 2], [3, 5]]


def test_settings_follow_the_names_of_the_axes():
    points = load(Points([[1, 2, 3]], [4], axes="zyx"), {"shift": [10, 20], "scale": 2, "frame_shift": -1})
    assert (points.coordinates.tolist(), points.frame.tolist()) == ([[2, 24, 16]], [3])


def test_neutral_settings_are_recorded():
    assert load(ARRAY, {"shift": [0, 0], "frame_shift": 0}).source.settings == {
        "shift": [0, 0],
        "frame_shift": 0,
    }


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (ARRAY, {"frame_shift": 1}),
        (ARRAY, {"shift": [1, 2, 3]}),
        (ARRAY, {"shift": [1]}),
        (ARRAY, {"scale": 0}),
        (ARRAY, {"scale": 1e200}),
        (ARRAY, {"scale": True}),
        (ARRAY, {"pixel_size": True}),
        (ARRAY, {"pixel_size": -1}),
        (ARRAY, {"pixel_size": "107,5"}),
        (ARRAY, {"channel": 0}),
        (ARRAY, {"components": True}),
        (ARRAY, {"columns": ["x", "x"]}),
        (ARRAY, {"columns": ["x", "y", "z"]}),
        (ARRAY, {"columns": ["x", "why"]}),
        (COLUMNS, {"decimal": ","}),
        (COLUMNS, {"channel": 1}),
        (Points(ARRAY), {"columns": ["y", "x"]}),
        (Masks(np.ones((4, 4), int)), {"shift": [1, 1]}),
        (Masks(np.ones((4, 4), int)), {"pixel_size": 100}),
    ],
)
def test_a_setting_that_cannot_apply_is_an_error(data, settings):
    with pytest.raises(InputError, match=next(iter(settings))) as error:
        load(data, settings)
    assert error.value.reason == "INVALID_PARAMETER"


@pytest.mark.parametrize(
    ("header", "settings", "row", "unit", "events"),
    [
        ("x,y,z", {}, [1, 2, 3], None, []),
        ("x [µm],y [um],z", {}, [1000, 2000, 3000], "nm", []),
        ("x [px],y [px],z", {}, [1, 2, 3], "px", []),
        ("x [px],y [px],z [nm]", {"pixel_size": 10}, [10, 20, 3], "nm", []),
        ("x_px,y_px,z_px", {"pixel_size": 10}, [10, 20, 30], "nm", []),
        ("x,y,z", {"pixel_size": 10}, [10, 20, 3], "nm", ["z_not_scaled"]),
        ("x_nm,y_nm,z_nm", {"pixel_size": 10}, [1, 2, 3], "nm", ["already_in_nm"]),
        ("x,y,Zpos_corr", {}, [1, 2], None, ["column_ignored"]),
        ("x,y,t", {}, [1, 2], None, ["column_ignored"]),
        ("x,y,t", {"columns": {"frame": None}}, [1, 2], None, []),
        ("x,y,z_sigma", {}, [1, 2], None, []),
        ("a,b,c", {"columns": [None, "y [um]", "x"]}, [3000, 2000], "nm", []),
        ("a,b (nm),c", {"columns": {"x": "B", "y": 2}}, [2, 3], "nm", []),
        ("x,y,z", {"columns": {"z": None}}, [1, 2], None, []),
    ],
)
def test_columns_and_units(read, header, settings, row, unit, events):
    points = read(f"{header}\n1,2,3\n", **settings)
    assert (points.coordinates.tolist(), points.unit, logged(points)) == ([row], unit, events)


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ("x [px],y [px],z [nm]", "PIXEL_SIZE_MISSING"),
        ("x [ft],y [ft],a", "INVALID_UNIT"),
        ("x,y,X", "AMBIGUOUS_COLUMNS"),
    ],
)
def test_unclear_columns(read, header, reason):
    with pytest.raises(InputError) as error:
        read(f"{header}\n1,2,3\n")
    assert error.value.reason == reason


def test_unnamed_frames_are_suspected(read):
    assert logged(read("".join(f"{row // 2},{row}.5,3.5\n" for row in range(9)))) == ["column_counts_up"]


def test_channels(read):
    content = "channel,x,y\n1,1,1\n2,2,2\n1.0,3,3\n"
    assert logged(read(content)) == ["channels_pooled"]
    assert read(content, channel=1).coordinates[:, 0].tolist() == [1, 3]
    with pytest.raises(InputError, match="known: 1, 2"):
        read(content, channel=3)


def test_missing_tracks_and_photons(read):
    points = read("id,particle,x,y,photons\n1,4,0,0,9\n2,,0,0,\n")
    assert points.id.tolist() == [4, -1]
    assert "line 3" in points.source.events[0]["message"]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pd.DataFrame(columns).set_index("frame"),
    ],
)
def test_data_frames(make):
    points = load(make(COLUMNS), {})
    assert (points.coordinates.tolist(), points.frame.tolist()) == (XYZ.tolist(), FRAME.tolist())
    with pytest.raises(InputError, match=r"row 2 \(from 0\): x_nm is nan"):
        load(make(COLUMNS | {"x_nm": [1.0, 2.0, None, 4.0]}), {})


def test_a_data_frame_without_names():
    assert load(pd.DataFrame(ARRAY), {}).coordinates.tolist() == ARRAY.tolist()


def inspect(*arguments):
    command = [sys.executable, "-c", "from scopescore.cli import main; main()", "inspect", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_inspect_points(tmp_path):
    samples.picasso(path := tmp_path / "locs.hdf5")
    summary = json.loads(inspect(path, "--json", "--set", "pixel_size=250"))
    assert (summary["format"], summary["rows"], summary["extent"]["x"]) == ("picasso", 4, [125, 10000])
    assert "3, from 1 to 7; the format counts from 0" in inspect(path)


def test_inspect_masks(tmp_path):
    np.save(path := tmp_path / "labels.npy", np.diag([0, 3, 3, 9, 0]))
    assert "5 x 5, 2 objects" in inspect(path)
