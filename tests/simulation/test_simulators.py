import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import tifffile

import scopescore
from scopescore import Points, work
from scopescore_plugins.simulation import ugia
from scopescore_plugins.simulation.blinking import Chain
from scopescore_plugins.simulation.camera import Camera, Spots
from scopescore_plugins.simulation.optics import Optics
from tests.simulation import dense
from tests.simulation.cases import assert_close, assert_white, events, one_frame
from tests.simulation.dense import PAPER

TRIO = np.array([[1000.0, 1000], [1025, 1000], [1060, 1040]])


def files(run, folder):
    return {path.name: path.read_bytes() for path in run.save(folder) if path.suffix != ".json"}


def test_the_tables_fit_together(api):
    run = api.simulate("helix", {"r00": 0.998, "frames": 60}, seed=1)
    assert list(run) == ["emitters", "truth", "ugia_f", "ugia_m"]
    emitters, truth, per_frame, per_movie = run.values()
    for table in run.values():
        assert (table.unit, table.axes, table.source.kind) == ("nm", ("x", "y"), "localizations")
        assert (table.source.first_frame, table.source.origin) == (1, "corner")
    assert truth.frames.tolist() == per_frame.frames.tolist() == list(range(1, 61))
    assert len(truth.empty_frames) == 60 - len(set(truth.frame)) > 0
    emitter = truth.attributes["emitter"]
    np.testing.assert_array_equal(truth.coordinates, emitters.coordinates[emitter])
    np.testing.assert_array_equal(emitters.attributes["activations"], np.bincount(emitter, minlength=250))
    np.testing.assert_array_equal(per_frame.attributes["emitter"], emitter)
    np.testing.assert_array_equal(per_movie.attributes["emitter"], np.unique(emitter))
    assert (truth.attributes["photons"] == 3000).all()
    assert np.abs(per_movie.coordinates - emitters.coordinates[np.unique(emitter)]).max() < 50


def test_a_seed_gives_the_same_bytes_everywhere(api, tmp_path):
    settings = {"density": 40, "pixels": [40, 24], "r00": 0.9, "frames": 60, "camera_frames": True}
    alone = files(scopescore.simulate("movie", settings, seed=5, threads=1), tmp_path / "alone")
    assert files(api.simulate("movie", settings, seed=5), tmp_path / "again") == alone
    other = files(api.simulate("movie", settings, seed=6), tmp_path / "other")
    assert len(alone) == 5
    assert all(other[name] != alone[name] for name in alone)


def test_outputs_do_not_disturb_each_other():
    bare = scopescore.simulate("helix", {"frames": 9, "ugia_m": False}, seed=2)
    full = scopescore.simulate("helix", {"frames": 9, "camera_frames": True}, seed=2)
    assert list(bare) == ["emitters", "truth", "ugia_f"]
    np.testing.assert_array_equal(bare["ugia_f"].coordinates, full["ugia_f"].coordinates)
    last = full["frames"][-1]
    np.testing.assert_array_equal(np.asarray(full["frames"])[8], last)


@pytest.mark.parametrize("where", ["here", "server"])
def test_the_command_line_simulates_and_scores(where, request, tmp_path):
    options = ["--server", request.getfixturevalue("server").address] if where == "server" else []

    def run(line):
        command = [sys.executable, "-c", "from scopescore.cli import main; main()", *line.split(), *options]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("simulate helix --set r00=0.96 --seed 1 --out run")
    wanted = scopescore.simulate("helix", {"r00": 0.96}, seed=1)
    for name, content in files(wanted, tmp_path / "wanted").items():
        assert (tmp_path / "run" / name).read_bytes() == content
    rmsmd = scopescore.score(wanted["emitters"], wanted["ugia_f"])["rmsmd"].values["rmsmd"]
    assert f"{rmsmd:.10f}"[:12] in run("score run/emitters.csv run/ugia_f.csv --json")


def test_saved_tables_score_like_the_arrays(tmp_path):
    run = scopescore.simulate("helix", {"frames": 50, "photons": 800}, seed=3)
    run.save(tmp_path)
    parameters = {"limit": PAPER | {"movies": 5}, "partition": {}}
    for truth, names in (("truth", ["limit", "partition"]), ("emitters", ["partition"])):
        chosen = {name: parameters[name] for name in names}
        saved = scopescore.score(tmp_path / f"{truth}.csv", tmp_path / "ugia_f.csv", names, chosen)
        direct = scopescore.score(run[truth], run["ugia_f"], names, chosen)
        assert saved.to_dict()["metrics"] == direct.to_dict()["metrics"]
        assert saved["partition"].values["rmse_true_labels"] > 0


def test_ugia_f_has_the_covariance_of_the_bound(api):
    run = api.simulate(
        "movie", {"emitters": Points(np.tile(TRIO, (6000, 1)), np.arange(18000) // 3 + 1)}, seed=1
    )
    errors = (run["ugia_f"].coordinates - run["truth"].coordinates).reshape(-1, 6)
    assert_white(errors @ np.linalg.qr(dense.jacobian(TRIO, PAPER), mode="r").T)


def test_ugia_f_is_exact_across_a_large_group():
    """An error e = R^-1 g has e^T F e = |g|^2, whichever square root R is."""
    optics = PAPER | {"pixels": [48, 40]}
    positions = np.random.default_rng(0).uniform(0, (48 * 128, 40 * 128), (150, 2))
    camera = Camera(Optics.parse("optics", optics))
    errors = ugia.Ugia(camera, camera.spots(Points(positions))).frame_errors(np.random.default_rng(1))
    length = np.linalg.norm(np.random.default_rng(1).standard_normal(300))
    assert np.linalg.norm(dense.jacobian(positions, optics) @ errors.ravel()) == pytest.approx(
        length, rel=1e-9
    )


@pytest.mark.parametrize(
    ("active", "steps"),
    [
        ([[1, 1, 0], [0, 1, 1], [1, 1, 1], [1, 0, 0]], 300),
        ([[1, 1, 0], [0, 1, 1], [1, 1, 1]], 1),
        ([[0, 1, 1], [1, 0, 0]], 300),
    ],
    ids=["by iteration", "by a factor of the movie", "each emitter once"],
)
def test_ugia_m_has_the_covariance_of_the_whole_movie(active, steps, monkeypatch):
    monkeypatch.setattr(ugia, "_MOST_STEPS", steps)
    frame, emitter = np.nonzero(active)
    estimator = ugia.Ugia(
        Camera(Optics.parse("optics", PAPER)), Spots(TRIO[emitter], np.full(len(frame), 3000.0), frame)
    )
    random = np.random.default_rng(0)
    errors = np.array([estimator.movie_errors(emitter, random).ravel() for _ in range(1000)])
    assert_white(errors @ np.linalg.qr(dense.movie_jacobian(TRIO, emitter, frame, PAPER), mode="r").T)


def test_the_iteration_for_ugia_m_stops_within_its_promise(monkeypatch):
    settings = {"r00": 0.92, "frames": 30}
    run = scopescore.simulate("helix", settings, seed=1)
    monkeypatch.setattr(ugia, "_SHORTFALL", 1e-11)
    shortfall = (
        scopescore.simulate("helix", settings, seed=1)["ugia_m"].coordinates - run["ugia_m"].coordinates
    )
    emitter = np.searchsorted(run["ugia_m"].attributes["emitter"], run["truth"].attributes["emitter"])
    positions = run["emitters"].coordinates[run["ugia_m"].attributes["emitter"]]
    rows = dense.movie_jacobian(positions, emitter, run["truth"].frame, PAPER)
    assert 0 < np.linalg.norm(rows @ shortfall.ravel()) < 1e-6


@pytest.mark.parametrize("count", [10, 27])
def test_ugia_m_keeps_the_huge_errors_of_emitters_that_never_part(count):
    positions = scopescore.simulate("helix", {"frames": 1})["emitters"].coordinates[:count]
    emitters = Points(np.tile(positions, (2, 1)), np.repeat([1, 2], count))
    errors = [
        (
            scopescore.simulate("movie", {"emitters": emitters}, seed=seed)["ugia_m"].coordinates - positions
        ).ravel()
        for seed in range(40)
    ]
    _, values, directions = np.linalg.svd(np.sqrt(2) * dense.jacobian(positions, PAPER), full_matrices=False)
    spread = (errors @ directions.T * values).std(axis=0)
    assert 0.55 < spread.min() < spread.max() < 1.45


def test_singular_frames_are_named_and_the_movie_may_still_be_regular(api):
    emitters = Points([[900, 900], [900, 900], [900, 900], [300, 400]], [1, 2, 2, 2])
    run = api.simulate("movie", {"emitters": emitters}, seed=1)
    (event,) = events(run, "singular_frames")
    assert (event["level"], event["frames"]) == ("warning", [2])
    assert "lacks the 3 activations" in event["message"]
    assert run["ugia_f"].frames.tolist() == [1]
    assert len(run["truth"]) == 4
    assert np.abs(run["ugia_m"].coordinates - [[900, 900], [300, 400]]).max() < 20


def test_a_singular_movie_has_no_ugia_m(api):
    run = api.simulate(
        "movie", {"emitters": Points([[900, 900], [900, 900]]), "r00": 0, "off": [1], "frames": 4}
    )
    assert len(run["ugia_m"]) == len(run["ugia_f"]) == 0
    assert events(run, "singular_movie")


def test_pixels_have_the_stated_mean_and_variance():
    light = {"photons": 500, "background_photons": 4, "read_noise": 3, "offset": 50, "sigma": 90}
    emitters = Points(np.tile([[300.0, 200]], (4000, 1)), np.arange(1, 4001))
    settings = {"emitters": emitters, "pixels": [6, 4], "pixel_size": [100, 120], "camera_frames": True}
    images = np.asarray(scopescore.simulate("movie", light | settings, seed=1)["frames"])
    assert (images.shape, images.dtype) == ((4000, 4, 6), np.float32)
    x, y = dense.profiles(np.array([300.0]), 6, 100, 90)[0], dense.profiles(np.array([200.0]), 4, 120, 90)[0]
    photons = 500 * y.T @ x + 4
    assert_white(((images - photons - 50) / np.sqrt(photons + 9)).reshape(4000, -1))


def test_images_line_up_with_the_truth_and_use_each_activations_photons(api, tmp_path):
    emitters = Points([[1500, 600], [700, 1300]], [1, 3], attributes={"photons": [1000, 250]})
    settings = {"emitters": emitters, "camera_frames": True, "noise": False, "background": 0}
    api.simulate("movie", settings).save(tmp_path)
    images = tifffile.imread(tmp_path / "frames.tif")
    assert_close(images.sum(axis=(1, 2)), [1000, 0, 250], 1e-6)
    centres = (np.arange(16) + 0.5) * 128
    assert_close(
        [images[0].sum(axis=0) @ centres / 1000, images[0].sum(axis=1) @ centres / 1000], [1500, 600], 1e-4
    )


def test_uint16_images_warn_when_they_would_clip():
    settings = {"frames": 1, "camera_frames": True, "background": 0}
    assert events(scopescore.simulate("helix", settings | {"pixel_type": "uint16"}), "pixels_clipped")
    exact, whole = (
        scopescore.simulate("helix", settings | {"pixel_type": kind, "offset": 100}, seed=1)
        for kind in ("float64", "uint16")
    )
    assert not events(whole, "pixels_clipped")
    assert whole["frames"][0].dtype == np.uint16
    np.testing.assert_array_equal(whole["frames"][0], np.rint(exact["frames"][0]))


def test_images_are_saved_without_being_held(tmp_path):
    settings = {"density": 0.1, "pixels": 128, "frames": 400, "camera_frames": True}
    run = scopescore.simulate("movie", settings, seed=1)
    scopescore.simulate("movie", settings | {"frames": 1}).save(tmp_path / "first")
    tracemalloc.start()
    run.save(tmp_path / "run")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "run" / "frames.tif").stat().st_size / 3


@pytest.mark.parametrize(("r00", "off"), [(0.9, (0.5, 0.7, 0.8, 1)), (0.3, (0, 0.2, 1)), (0, (1,))])
def test_blinking_follows_the_chain_from_the_dark(r00, off):
    count, length = 20000, 14
    frame, emitter = Chain(r00, off).draw(count, length, np.random.default_rng(0))
    assert (np.diff(frame * count + emitter) > 0).all()
    bright = np.zeros((length + 1, count), bool)
    bright[frame, emitter] = True
    stay = 1 - np.array([r00, *off])
    state, wanted = np.zeros(count, int), np.eye(len(stay))[0]
    for now in bright[1:]:
        state, wanted = (state + 1) * now, np.append(wanted @ (1 - stay), (wanted * stay)[:-1])
        found = np.bincount(state, minlength=len(stay)) / count
        assert (np.abs(found - wanted) <= 5 * np.sqrt(wanted * (1 - wanted) / count)).all()


def test_emitters_that_stay_dark(api):
    run = api.simulate("helix", {"r00": 1, "frames": 3, "camera_frames": True, "noise": False})
    assert len(run["truth"]) == len(run["ugia_f"]) == len(run["ugia_m"]) == 0
    assert_close(np.asarray(run["frames"]), np.full((3, 16, 16), 245.76), 1e-6)


def test_a_density_fills_the_frame_and_the_depth(api):
    settings = {"density": 50, "pixels": [50, 20], "pixel_size": 100, "psf": "astigmatic", "frames": 5}
    run = api.simulate("movie", settings, seed=1)
    positions = run["emitters"].coordinates
    assert positions.shape == (500, 3)
    np.testing.assert_allclose(
        [positions.min(axis=0), positions.max(axis=0)], [[0, 0, -400], [5000, 2000, 400]], atol=60
    )
    assert run["ugia_f"].axes == run["ugia_m"].axes == ("x", "y", "z")


def test_given_frames_are_counted_from_1(api):
    run = api.simulate("movie", {"emitters": Points(TRIO, [2, 0, 2]), "frames": 5})
    assert run["truth"].frame.tolist() == [1, 3, 3]
    assert run["truth"].empty_frames.tolist() == [2, 4, 5]
    assert events(run, "frames_renumbered")


@pytest.mark.parametrize(
    "settings", [{"psf": "airy"}, {"wavelength": 670, "photons": 900, "spnr": 0.1, "read_noise": 2}]
)
def test_the_recorded_parameters_repeat_the_run(settings):
    run = scopescore.simulate("helix", settings | {"frames": 10})
    assert "sigma_x0" not in run.provenance["parameters"]
    again = scopescore.simulate("helix", run.provenance["parameters"], seed=run.seed)
    np.testing.assert_array_equal(again["ugia_f"].coordinates, run["ugia_f"].coordinates)


def test_a_simulation_can_be_cancelled():
    def stop(stage, done, total):
        if stage == "Fisher information":
            raise work.Cancelled

    with pytest.raises(work.Cancelled):
        scopescore.simulate("movie", {"emitters": one_frame(TRIO)}, progress=stop)


@pytest.mark.parametrize("pixels", [64, 200], ids=["eight to a reel", "one to a reel"])
def test_images_are_the_same_in_any_order_and_all_differ(pixels):
    settings = {"density": 0.1, "pixels": pixels, "frames": 19, "camera_frames": True}
    images = scopescore.simulate("movie", settings, seed=3)["frames"]
    stacked = np.asarray(images)
    assert len(np.unique(stacked[:, 0, 0])) == 19
    for position in (18, 0, 9, 9, 8, -1):
        image = images[position]
        np.testing.assert_array_equal(image, stacked[position])
        image[:] = 0


@pytest.mark.parametrize("pixels", [[1, 1], [1, 5], [3, 1], [4, 3], [700, 500]])
def test_images_of_any_shape_are_saved_as_drawn(pixels, tmp_path):
    run = scopescore.simulate(
        "helix", {"pixels": pixels, "frames": 3, "r00": 1, "camera_frames": True}, seed=1
    )
    run.save(tmp_path)
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "frames.tif"), np.asarray(run["frames"]), strict=True
    )
