"""Tables that score plausibly although they are not what the metrics take them for."""

import h5py
import numpy as np
import pytest

import scopescore
from scopescore import Points
from scopescore_plugins.kernels import pairs

RNG = np.random.default_rng(0)
TRUE = RNG.uniform(0, 3000, (1500, 2)).repeat(4, axis=0)
FRAME = (RNG.integers(1, 400, (3000, 1)) + np.arange(2)).ravel()
FOUND = TRUE + RNG.normal(0, 10, TRUE.shape)
OPTICS = {
    "sigma": 110,
    "pixels": 32,
    "pixel_size": 100,
    "photons": 900,
    "background_photons": 9,
    "read_noise": 2,
}


def count(event, *request):
    return [each["event"] for each in scopescore.score(*request).logs].count(event)


def test_a_bead_is_flagged_once_but_not_crowding_or_a_slide_of_beads():
    frames = np.arange(1, 401)
    bead = np.random.default_rng(1).normal([1000, 2000], 2, (400, 2))
    with_bead = Points(np.vstack([FOUND, bead]), np.concatenate([FRAME, frames]), unit="nm")
    crowded = scopescore.simulate("helix", {"r00": 0.92, "ugia_m": False}, seed=1)["truth"]
    assert count("fiducial_suspected", None, with_bead, ["frc", "nena"]) == 1
    for points in (Points(FOUND, FRAME), Points(FOUND / 100, FRAME), crowded, Points(bead, frames)):
        assert count("fiducial_suspected", None, points, "nena") == 0


def test_one_picked_structure_is_no_bead():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        sites = 5000 + 20.0 * rng.integers(0, 3, (200, 2)).repeat(4, axis=0)
        frame = (rng.integers(0, 20000, (200, 1)) + np.arange(4)).ravel()
        assert count("fiducial_suspected", None, Points(rng.normal(sites, 3), frame, unit="nm"), "nena") == 0


def test_a_bead_is_found_among_thousands_of_points_a_frame(monkeypatch):
    positions = np.random.default_rng(0).uniform(0, 1e5, (64, 3000, 2))
    positions[:, -1] = 5000
    points = Points(positions.reshape(-1, 2), np.arange(64).repeat(3000), unit="nm")
    assert count("fiducial_suspected", None, points, "nena") == 1
    monkeypatch.setattr(pairs, "MOST_PAIRS", 1)
    monkeypatch.setattr(pairs, "PAIRS_PER_POINT", 0)
    assert scopescore.score(None, points, "frc", {"frc": {"pixel": 500, "block": 8}})["frc"].values[
        "points_a"
    ]


def test_sparse_frames_in_pixels_are_flagged_and_the_advice_mends_them():
    rng = np.random.default_rng(0)
    true, frame = rng.uniform(0, 3200, (600, 3)), np.arange(600) * 5 // 6
    found = rng.normal(true, 150)
    wanted = scopescore.score(Points(true, frame), Points(found, frame), "challenge")["challenge"].values
    for size, name in (([100, 100, 1], "pixel_size"), (1000, "scale")):
        sides = [Points(each / size, frame) for each in (true, found)]
        logs = scopescore.score(*sides, "challenge").logs
        (message,) = (each["message"] for each in logs if each["event"] == "unit_looks_wrong")
        assert f"truth.{name}" in message
        assert f"result.{name}" in message
        settings = {side: {name: int(np.max(size))} for side in ("truth", "result")}
        assert scopescore.score(*sides, "challenge", settings)["challenge"].values["tp"] == wanted["tp"]
    assert count("unit_looks_wrong", None, Points(found / 30, np.arange(600)), "nena") == 0


def test_an_outlier_that_fades_the_image_is_flagged_but_not_a_narrow_field():
    for far in ([1e5, 0], [0, -1e5]):
        assert count("frc_outliers", None, Points(np.vstack([FOUND, far]), [*FRAME, 1]), "frc") == 1
    for scale in ([1, 1], [1, 0.05]):
        assert count("frc_outliers", None, Points(FOUND * scale, FRAME), "frc") == 0


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [("challenge", {}), ("nena", {}), ("detection", {"na": 1.4, "wavelength": 600}), ("crlb", OPTICS)],
)
def test_pixels_without_a_unit_are_flagged_where_nm_are_assumed(metric, parameters):
    rows = FRAME < 20
    for size, unit, expected in ((1, None, 0), (100, None, 1), (1000, None, 1), (100, "nm", 0)):
        sides = (Points(each[rows] / size, FRAME[rows], unit=unit) for each in (TRUE, FOUND))
        assert count("unit_looks_wrong", *sides, metric, {metric: parameters}) == expected


@pytest.mark.parametrize("format", ["thunderstorm", "picasso"])
@pytest.mark.parametrize("length", [1, 2])
def test_merged_tables_have_no_nena_and_are_flagged_where_frames_pair(api, tmp_path, format, length):
    columns = [FRAME, *FOUND.T, np.full(len(FRAME), length)]
    path = tmp_path / "locs"
    if format == "picasso":
        with h5py.File(path, "w") as file:
            file["locs"] = np.rec.fromarrays(columns, names="frame,x,y,len")
        path.with_suffix(".yaml").write_text("Pixelsize: 1")
    else:
        header = '"frame","x [nm]","y [nm]","detections"'
        np.savetxt(path, np.column_stack(columns), "%g", ",", header=header, comments="")
    scores = api.score(Points(TRUE, FRAME, unit="nm"), path, ["nena", "challenge"])
    assert ("merged" in scores["nena"].undefined.get("sigma", "")) == (length > 1)
    assert ("result_merged" in [event["event"] for event in scores.logs]) == (length > 1)
    for mode, expected in (("frame", length > 1), ("movie", 0)):
        request = Points(TRUE, FRAME, unit="nm"), path, "rmsmd", {"rmsmd": {"mode": mode}}
        assert count("result_merged", *request) == expected


@pytest.mark.parametrize(
    ("frames", "expected"), [([0, 1, 2, 3], 0), ([0, 1, 7, 20], 0), ([0, 2, 4, 6], 1), ([0, 33, 67, 100], 1)]
)
def test_particle_frames_in_steps_are_flagged(frames, expected):
    track = Points(np.arange(8).reshape(4, 2), frames, [1] * 4)
    assert count("frames_not_consecutive", track, track, "particles", {"particles": {"gate": 5}}) == expected
