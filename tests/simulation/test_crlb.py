import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import j1

import scopescore
from scopescore import Points, Source
from scopescore.plugin import Block
from scopescore_plugins.kernels import triangular
from scopescore_plugins.simulation import fisher
from scopescore_plugins.simulation.camera import Camera
from scopescore_plugins.simulation.declarations import CRLB
from scopescore_plugins.simulation.optics import Optics
from tests.simulation import dense
from tests.simulation.cases import assert_close, columns, crlb, events, one_frame
from tests.simulation.dense import PAPER

LIGHT = {"sigma": 80, "pixels": 16, "pixel_size": 128}


def scattered(count, pixels, seed=0):
    optics = PAPER | {"pixels": pixels}
    return np.random.default_rng(seed).uniform(0, np.multiply(pixels, 128), (count, 2)), optics


@given(
    st.integers(0, 10**6),
    st.tuples(st.integers(6, 48), st.integers(6, 48)),
    st.tuples(st.floats(70, 170), st.floats(70, 170)),
    st.floats(0.003, 0.08),
)
def test_agrees_with_a_dense_factor(seed, pixels, pixel_size, per_pixel):
    random, optics = np.random.default_rng(seed), PAPER | {"pixels": pixels, "pixel_size": pixel_size}
    count = 1 + int(per_pixel * np.prod(pixels))
    positions = random.uniform(0, np.multiply(pixels, pixel_size), (count, 2))
    photons = random.uniform(200, 20000, count)
    score = crlb(scopescore, one_frame(positions, photons=photons), optics)
    np.testing.assert_allclose(columns(score, "sd_"), dense.bounds(positions, optics, photons), rtol=1e-8)
    condition = np.linalg.cond(dense.jacobian(positions, optics, photons)) ** 2
    assert score.values["condition"] == pytest.approx(condition, rel=1e-7)


def test_a_nearly_singular_cluster_spoils_no_neighbour():
    positions, optics = scattered(150, [48, 48])
    cluster = scopescore.simulate("helix", {"frames": 1})["emitters"].coordinates[:20] + 2048
    positions = np.vstack([positions, cluster])
    score = crlb(scopescore, positions, optics)
    assert score.values["condition"] > 1e14
    np.testing.assert_allclose(columns(score, "sd_"), dense.bounds(positions, optics), rtol=1e-6)


def test_a_regular_grid_has_its_exact_condition():
    """Equal spots have many equal eigenvalues, on which an iteration can stall."""
    positions, optics = (
        np.mgrid[448:5000:512, 448:5000:512].reshape(2, -1).T * 1.0,
        PAPER | {"pixels": [40, 40]},
    )
    condition = np.linalg.cond(dense.jacobian(positions, optics)) ** 2
    assert crlb(scopescore, positions, optics).values["condition"] == pytest.approx(condition, rel=1e-7)


def test_shot_noise_alone_gives_sigma_over_root_photons(api):
    optics = {"sigma": 100, "pixels": 600, "pixel_size": 4, "photons": 400, "background": 0, "read_noise": 0}
    score = crlb(api, [[1200, 1201]], optics)
    assert_close(columns(score, "sd_"), np.full((1, 2), np.sqrt((100**2 + 4**2 / 12) / 400)), 1e-7)
    assert_close(columns(score, "semi_axis"), columns(score, "sd_") * np.sqrt(-2 * np.log(0.05)))


def test_ellipses_are_those_of_the_covariance(api):
    positions = np.array([[1000.0, 1000], [1030, 1020], [980, 1090]])
    root = dense.covariance_root(dense.jacobian(positions, PAPER)).reshape(3, 2, 6)
    variances, directions = np.linalg.eigh(root @ root.transpose(0, 2, 1))
    score = crlb(api, positions, probability=0.5)
    assert_close(columns(score, "semi_axis"), np.sqrt(2 * np.log(2) * variances[:, ::-1]))
    assert_close(
        columns(score, "angle")[:, 0], np.degrees(np.arctan(directions[:, 1, 1] / directions[:, 0, 1]))
    )


def test_airy_spots_on_oblong_pixels():
    """Against a plain integral over each pixel, and differences for the derivatives."""
    size, frequency, position = np.array([100, 140]), 2 * np.pi * 1.4 / 600, np.array([400.0, 455])
    nodes, weights = np.polynomial.legendre.leggauss(16)

    def shares(centre):
        x, y = (
            (np.arange(count)[:, None] + (nodes + 1) / 2) * size[axis] - centre[axis]
            for axis, count in enumerate((9, 7))
        )
        radius = np.hypot(x, y[:, :, None, None])
        return (
            np.einsum("jaib,a,b->ji", (j1(frequency * radius) / radius) ** 2, weights, weights)
            * size.prod()
            / 4
            / np.pi
        )

    slopes = np.array([shares(position + step) - shares(position - step) for step in 1e-3 * np.eye(2)]) / 2e-3
    rows = (3000 * slopes / np.sqrt(3000 * shares(position) + 20)).reshape(2, -1)
    optics = {"psf": "airy", "na": 1.4, "wavelength": 600, "pixels": [9, 7], "pixel_size": size.tolist()}
    score = crlb(scopescore, [position], optics, photons=3000, background_photons=20, read_noise=0)
    assert_close(columns(score, "sd_")[0], np.sqrt(np.diag(np.linalg.inv(rows @ rows.T))), 1e-8)


def test_astigmatism_on_an_oblong_frame_mirrors_with_its_axes():
    light = {"psf": "astigmatic", "photons": 3000, "background_photons": 30, "read_noise": 2}
    positions = np.random.default_rng(3).uniform((0, 0, -400), (6000, 3600, 400), (25, 3))
    mirrored = {
        "sigma_x0": 135,
        "sigma_y0": 140,
        "focal_offset": -205,
        "ax": -0.01,
        "ay": 0.05,
        "bx": 0.02,
        "by": 0.03,
    }
    plain = crlb(scopescore, positions, light, pixels=[60, 30], pixel_size=[100, 120])
    swapped = crlb(
        scopescore, Points(positions, axes="yxz"), light | mirrored, pixels=[30, 60], pixel_size=[120, 100]
    )
    np.testing.assert_allclose(columns(swapped, "sd_")[:, [1, 0, 2]], columns(plain, "sd_"), rtol=1e-9)


def test_an_astigmatic_spot_at_z_0_keeps_its_z_bound(api):
    optics = {"psf": "astigmatic", "sigma": None}
    flat = api.score(None, Points([[900, 900, 0]], axes="xyz"), ["crlb"], {"crlb": PAPER | optics})
    assert_close(columns(flat["crlb"], "sd_"), columns(crlb(api, [[900, 900, 1e-12]], **optics), "sd_"))
    assert events(api.score(None, Points([[900, 900]]), ["crlb"], {"crlb": PAPER | optics}), "z_assumed")


@pytest.mark.parametrize(
    "light",
    [
        {"photons": 3000, "background_photons": 245.76, "read_noise": 163.84**0.5},
        {"photons": 3000, "spnr": 0.2, "sgnr": 0.3},
        {"intensity": 300_000, "exposure": 0.01, "spnr": 0.2, "sgnr": 0.3, "offset": 100},
    ],
)
def test_light_can_be_stated_in_other_ways(api, light):
    positions, _ = scattered(5, [16, 16])
    assert_close(
        columns(crlb(api, positions, LIGHT | light), "sd_"), dense.bounds(positions, PAPER | {"sigma": 80})
    )


def test_own_photons_win_and_say_so(api):
    positions, photons = scattered(4, [16, 16])[0], np.array([100.0, 1000, 5000, 50000])
    points = one_frame(positions, photons=photons)
    scores = api.score(None, points, ["crlb"], {"crlb": PAPER})
    assert_close(columns(scores["crlb"], "sd_"), dense.bounds(positions, PAPER, photons))
    assert events(scores, "own_photons_used")
    assert_close(columns(crlb(api, points, intensity=None), "sd_"), dense.bounds(positions, PAPER, photons))
    assert_close(columns(crlb(api, points, own_photons=False), "sd_"), dense.bounds(positions, PAPER))


def test_an_origin_at_the_centre_of_a_pixel_is_honoured():
    score = crlb(scopescore, Points([[0, 1000]], source=Source(origin="centre")))
    assert_close(columns(score, "sd_"), dense.bounds(np.array([[64.0, 1064]]), PAPER))


@pytest.mark.parametrize(
    ("positions", "pixels"),
    [
        ([[1000, 1000], [1000, 1000], [200, 300]], 16),
        ([[1000, 1000], [-1500, 1000]], 16),
        ([[1e9, -1e99]], 16),
        ([[100, 100], [200, 150], [30, 210]], 2),
    ],
    ids=["coincident", "outside", "far outside", "too few pixels"],
)
def test_a_singular_frame_has_no_bound_and_the_others_keep_theirs(api, positions, pixels):
    points = Points([*positions, [120, 130]], [7] * len(positions) + [3])
    scores = api.score(None, points, ["crlb"], {"crlb": PAPER | {"pixels": pixels}})
    score = scores["crlb"]
    assert score.values["condition"] is None
    assert "frame 7 is singular" in score.undefined["condition"]
    assert score.values["singular_frames"] == 1
    assert score.tables["frames"]["singular"].tolist() == [False, True]
    assert score.tables["emitters"]["singular"].tolist() == [True] * len(positions) + [False]
    assert np.isnan(columns(score, "sd_")[:-1]).all()
    assert np.isnan(columns(score, "semi_axis")[:-1]).all()
    assert_close(
        columns(score, "sd_")[-1:], dense.bounds(np.array([[120.0, 130]]), PAPER | {"pixels": [pixels] * 2})
    )
    assert events(scores, "singular_frames")[0]["frames"] == [7]


def test_points_outside_the_frame_are_flagged(api):
    scores = api.score(None, Points([[-100, 500], [900, 900]]), ["crlb"], {"crlb": PAPER})
    assert events(scores, "emitters_outside_frame")[0]["count"] == 1
    assert_close(columns(scores["crlb"], "sd_"), dense.bounds(np.array([[-100.0, 500], [900, 900]]), PAPER))


@pytest.mark.parametrize("mode", ["frame", "movie"])
def test_no_points(api, mode):
    score = crlb(api, np.empty((0, 2)), mode=mode)
    assert score.undefined["condition"] == "there are no points"
    assert columns(score, "sd_").shape == (0, 2)


def test_rows_keep_their_order_across_frames(api):
    positions, optics = scattered(60, [24, 24])
    frames = np.random.default_rng(1).choice([9, -2, 40], 60)
    sd = columns(crlb(api, Points(positions, frames), optics), "sd_")
    for frame in set(frames):
        assert_close(sd[frames == frame], dense.bounds(positions[frames == frame], optics))


def test_the_whole_movie_pools_each_emitters_frames():
    positions, optics = scattered(90, [40, 30])
    frame, emitter = np.nonzero(np.random.default_rng(2).random((6, 90)) < 0.7)
    photons = np.random.default_rng(3).uniform(500, 5000, len(frame))
    root = dense.covariance_root(dense.movie_jacobian(positions, emitter, frame, optics, photons))
    points = Points(positions[emitter], frame, attributes={"photons": photons})
    score = crlb(scopescore, points, optics, mode="movie")
    assert_close(columns(score, "sd_"), np.linalg.norm(root, axis=1).reshape(-1, 2)[emitter])


def test_threads_batches_and_steps_change_no_bit(monkeypatch):
    positions, optics = scattered(600, [64, 64])
    points = Points(positions, np.minimum(np.arange(600) // 100, 2))
    whole = scopescore.score(None, points, ["crlb"], {"crlb": optics}, threads=1).to_dict()["metrics"]
    monkeypatch.setattr(fisher, "_BATCH", 1e4)
    monkeypatch.setattr(fisher, "_STEP", 1e5)
    assert scopescore.score(None, points, ["crlb"], {"crlb": optics}, threads=2).to_dict()["metrics"] == whole


@pytest.mark.parametrize("mode", ["frame", "movie"])
def test_blocks_add_up_to_the_whole(mode):
    truth = scopescore.simulate("helix", {"frames": 12, "r00": 0.995}, seed=4)["truth"]
    scorer, totals = CRLB.open(CRLB.parameters.parse("crlb", PAPER | {"mode": mode})), {}
    for frame in range(13):
        scorer.add(Block(truth.take(slice(0)), truth.during(frame, frame), totals))
        report = scorer.report()
    whole = crlb(scopescore, truth, mode=mode)
    assert report.values == whole.values
    np.testing.assert_equal(dict(report.tables), whole.tables)


@pytest.mark.parametrize(("pixels", "low"), [(1, 0), (16, 20_000)], ids=["one pixel", "beyond a corner"])
def test_many_emitters_that_reach_only_one_pixel_are_singular(pixels, low):
    positions = np.random.default_rng(0).uniform(low, low + 128, (80, 2))
    assert crlb(scopescore, positions, PAPER | {"pixels": pixels}).values["singular_frames"] == 1


def test_batches_that_share_their_patches_change_no_bit(monkeypatch):
    truth = scopescore.simulate("movie", {"density": 5, "frames": 90, "r00": 0.8}, seed=1)["truth"]
    whole = crlb(scopescore, truth)
    monkeypatch.setattr(fisher, "_BATCH", 1e6)
    np.testing.assert_equal(crlb(scopescore, truth).tables, whole.tables)


@pytest.mark.parametrize("psf", [{"sigma": 80}, {"psf": "astigmatic"}])
@pytest.mark.parametrize("count", [1, 3, 41])
def test_products_with_the_factor_undo_its_solves(psf, count):
    camera = Camera(Optics(**psf, pixels=40, pixel_size=128, photons=900, background_photons=5, read_noise=0))
    random = np.random.default_rng(count)
    positions = random.uniform([0, 0, -300], [5120, 5120, 300], (count, 3))[:, : camera.dimensions]
    factor = fisher.Plan(camera, camera.spots(Points(positions))).factor()
    units = np.eye(positions.size).reshape(-1, *positions.shape)

    def matrix(operation):
        return np.column_stack([factor.apply(operation, unit).ravel() for unit in units])

    root = np.linalg.inv(matrix(triangular.SOLVE))
    np.testing.assert_allclose(matrix(triangular.TRANSPOSED), root.T, atol=1e-10)
    np.testing.assert_allclose(matrix(triangular.GRAM), root.T @ root, atol=1e-10)
    np.testing.assert_allclose(matrix(triangular.DIAGONAL)[:, 0], (root**2).sum(axis=0), atol=1e-10)
