import doctest
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scopescore
from scopescore import InputError, Points, Source
from scopescore_plugins.kernels import grid, nearest_sieve, nearest_tree, nearest_walk
from scopescore_plugins.kernels.distinct import Positions
from scopescore_plugins.kernels.nearest import Index
from scopescore_plugins.localization import alignment, detection, functions, rmsmd, runs, scopescore_warm_up
from scopescore_plugins.localization.mistakes import excerpt, glance
from tests.localization import brute
from tests.localization.scenes import movie

TRUTH = [[200, 460], [750, 660], [1190, 600], [1200, 200]]
RESULT = [[300, 400], [260, 760], [550, 800], [820, 560], [950, 800], [1100, 100]]
MODES = [{}, {"mode": "frame"}, {"mode": "time", "time_scale": 3}]


def scored(api, truth, result, **parameters):
    return api.score(truth, result, ["rmsmd"], {"rmsmd": parameters})["rmsmd"]


def test_the_papers_example(api):
    scores = api.score(Points(TRUTH, unit="nm"), RESULT, parameters={"detection": {"radius": 184}})
    assert scores["rmsmd"].values == {
        "rmsmd": math.sqrt(40740),
        "msmd": 40740,
        "kernel_msmd": 48500 / 3,
        "kernel_pairs": 3,
        "truth_points": 4,
        "result_points": 6,
        "frames_left_out": 0,
    }
    assert scores["rmsmd"].units == {"rmsmd": "nm", "msmd": "nm^2", "kernel_msmd": "nm^2"}
    assert [scores["detection"].values[name] for name in ("tp", "fp", "fn", "jac")] == [3, 3, 1, 3 / 7]


def test_both_metrics_share_one_search(monkeypatch):
    searches, search = [], Index._search
    monkeypatch.setattr(Index, "_search", lambda *given: searches.append(1) or search(*given))
    scopescore.score(TRUTH, RESULT, ["rmsmd", "detection"], {"detection": {"radius": 184}})
    assert len(searches) == 2
    scopescore.score(TRUTH, RESULT, ["detection"], {"detection": {"radius": 184}})
    assert len(searches) == 3, "alone, detection searches one way"


@pytest.mark.parametrize("align", ["none", "rigid"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("truth", "result", "blamed"), [(TRUTH, [], "result"), ([], RESULT, "truth"), ([], [], "neither")]
)
def test_an_empty_side_is_undefined(api, truth, result, blamed, mode, align):
    parameters = {"rmsmd": {**mode, "align": align, "partners": True}, "detection": {"radius": 5}}
    distances, counts = api.score(truth, result, ["rmsmd", "detection"], parameters).values()
    assert distances.undefined.keys() >= {"rmsmd", "msmd", "kernel_msmd"}
    assert counts.undefined.keys() == {"accuracy", "precision", "recall", "jac"}
    assert all(blamed in reason for reason in [*distances.undefined.values(), *counts.undefined.values()])
    assert [counts.values[name] for name in ("tp", "fp", "fn")] == [0, len(result), len(truth)]
    assert distances.tables["result_partners"]["partner"].tolist() == [-1] * len(result)


def test_a_truth_with_frames_counts_each_position_once(api):
    truth, result = Points([[0, 0], [-0.0, 0], [9, 0], [0, 0]], [1, 2, 2, 3]), [[9, 2], [9, 2]]
    for align in ("rigid", "none"):
        scores = api.score(truth, result, ["rmsmd"], {"rmsmd": {"partners": True, "align": align}})
        [event] = [event for event in scores.logs if event["event"] == "truth_positions_counted_once"]
        assert (event["rows"], event["positions"]) == (4, 2)
        assert scores["rmsmd"].tables["truth_partners"]["row"].tolist() == [0, 2]
        assert scores["rmsmd"].tables["result_partners"]["partner"].tolist() == [2, 2]
    assert scores["rmsmd"].values["msmd"] == (85 + 3 * 4) / 4
    assert scored(api, truth.coordinates, result).values["msmd"] == (3 * 85 + 3 * 4) / 6


@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([1, 10**12]))
def test_frame_and_time_modes_equal_brute_force(seed, dims, frame_step):
    rng = np.random.default_rng(seed)
    truth, result = (
        Points(rng.integers(5, size=(size, dims)), frame_step * np.append(-2, rng.integers(-2, 9, size - 1)))
        for size in rng.integers(1, 200, 2)
    )
    each = {
        frame: brute.rmsmd(truth.coordinates[truth.frame == frame], result.coordinates[result.frame == frame])
        for frame in np.intersect1d(truth.frame, result.frame)
    }
    score = scored(scopescore, truth, result, mode="frame", partners=True)
    table, frames = score.tables["frames"], np.union1d(truth.frame, result.frame)
    assert table["frame"].tolist() == frames.tolist()
    np.testing.assert_allclose(table["rmsmd"], [each[f]["rmsmd"] if f in each else np.nan for f in frames])
    weights = [values["truth_points"] + values["result_points"] for values in each.values()]
    assert score.values["msmd"] == pytest.approx(
        np.average([one["msmd"] for one in each.values()], weights=weights)
    )
    assert score.values["kernel_pairs"] == sum(one["kernel_pairs"] for one in each.values())
    assert score.values["frames_left_out"] == len(frames) - len(each)
    assert score.values["points_left_out"] == len(truth) + len(result) - sum(weights)
    partners, _ = brute.nearest(result.coordinates, truth.coordinates, result.frame[:, None] == truth.frame)
    assert score.tables["result_partners"]["partner"].tolist() == partners.tolist()

    expected = brute.rmsmd(
        *(np.column_stack([side.coordinates, 1.5 * side.frame]) for side in (truth, result))
    )
    values = scored(scopescore, truth, result, mode="time", time_scale=1.5).values
    assert values == pytest.approx(expected | {"frames_left_out": 0}, rel=1e-12)


@pytest.mark.parametrize("mode", MODES[1:])
def test_points_without_frames_are_one_frame(api, mode):
    for result in (RESULT, Points(RESULT, [7] * 6)):
        assert scored(api, TRUTH, result, **mode).values["msmd"] == 40740
    with pytest.raises(InputError, match="truth has no frame numbers") as refusal:
        scored(api, TRUTH, Points(RESULT, range(6)), **mode)
    assert refusal.value.reason == "FRAMES_MISSING"


@pytest.mark.parametrize("mode", MODES[1:])
def test_tables_that_share_no_frame_are_refused(api, mode):
    with pytest.raises(InputError, match=r"20 to 23 .* 1 to 6.*--set result\.frame_shift=19$") as refusal:
        scored(api, Points(TRUTH, range(20, 24)), Points(RESULT, range(1, 7)), **mode)
    assert refusal.value.reason == "NO_SHARED_FRAME"


def test_the_suggested_shift_allows_for_automatic_renumbering(api):
    truth = Points(TRUTH, range(20, 24), source=Source(first_frame=0))
    with pytest.raises(InputError, match=r"frame_shift=19$"):
        scored(api, truth, Points(RESULT, range(1, 7), source=Source(first_frame=1)), mode="frame")


def motion_of(score):
    table = score.tables["alignment"]
    return np.column_stack([table[f"rotation_{axis}"] for axis in table["axis"]]), table["translation"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_alignment_undoes_a_small_motion(api, dims, mode):
    rng = np.random.default_rng(dims)
    truth, frame = (
        1e6 + 100.0 * rng.permuted(np.tile(np.arange(40), (dims, 1)), axis=1).T,
        np.arange(40) // 10,
    )
    turn = np.eye(dims)
    if dims > 1:
        turn[:2, :2] = [[np.cos(0.01), -np.sin(0.01)], [np.sin(0.01), np.cos(0.01)]]
    result = (truth - truth.mean(axis=0)) @ turn + truth.mean(axis=0) + 12
    sides = Points(truth, frame), Points(result, frame)
    score = scored(api, *sides, align="rigid", **mode)
    rotation, translation = motion_of(score)
    assert score.values["rmsmd_before"] == scored(api, *sides, **mode).values["rmsmd"] > 10
    assert score.values["rmsmd"] < 1e-8
    np.testing.assert_allclose(rotation, turn, atol=1e-11)
    np.testing.assert_allclose(result @ rotation.T + translation, truth, rtol=0, atol=1e-8)


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_alignment_is_a_proper_motion_that_never_makes_things_worse(seed, dims):
    rng = np.random.default_rng(seed)
    truth, result = (rng.normal(size=(size, dims)) for size in rng.integers(1, 12, 2))
    score = scored(scopescore, truth, result, align="rigid")
    rotation, translation = motion_of(score)
    assert score.values["rmsmd"] <= score.values["rmsmd_before"]
    assert np.linalg.det(rotation) == pytest.approx(1)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(dims), atol=1e-12)
    expected = brute.rmsmd(truth, result @ rotation.T + translation)["rmsmd"]
    assert score.values["rmsmd"] == pytest.approx(expected, abs=1e-12)


def test_alignment_invents_no_rotation_about_a_line():
    line = np.arange(5)[:, None] * [100.0, 200.0, 300.0]
    rotation, _ = motion_of(scored(scopescore, line, line + 3, align="rigid"))
    np.testing.assert_allclose(rotation, np.eye(3), atol=1e-9)


def test_an_unfinished_alignment_says_so(monkeypatch):
    monkeypatch.setattr(alignment, "MOST_STEPS", 2)
    scores = scopescore.score(TRUTH, RESULT, ["rmsmd"], {"rmsmd": {"align": "rigid"}})
    assert "alignment_unfinished" in [event["event"] for event in scores.logs]


@given(st.floats(1e-3, 1e4), st.floats(1e-3, 1e4))
def test_a_point_exactly_on_the_radius_counts(x, y):
    radius = math.sqrt(x * x + y * y)
    assert detection([[0, 0]], [[x, y]], radius)["tp"] == 1
    assert detection([[0, 0]], [[x, y]], math.nextafter(radius, 0))["tp"] == 0


def test_the_radius_from_the_optics_is_in_nm(api):
    optics = {"detection": {"na": 1.4, "wavelength": 520}}
    assert api.score(TRUTH, RESULT, ["detection"], optics)["detection"].values["radius"] == pytest.approx(
        184.28, abs=0.01
    )
    with pytest.raises(InputError) as refusal:
        api.score(Points(TRUTH, unit="px"), RESULT, ["detection"], optics)
    assert refusal.value.reason == "PIXEL_SIZE_MISSING"


@pytest.mark.parametrize(
    ("metric", "parameters", "message"),
    [
        ("rmsmd", {"mode": "time"}, "needs time_scale"),
        ("rmsmd", {"time_scale": 5}, "no effect"),
        ("detection", {}, "set detection.radius"),
        ("detection", {"na": 1.4}, "detection.wavelength"),
        ("detection", {"radius": 5, "na": 1.4, "wavelength": 520}, "not both"),
        ("detection", {"radius": -1}, "radius"),
        ("detection", {"na": 1.4, "wavelength": 0.52}, "in nm"),
    ],
)
def test_bad_parameters(api, metric, parameters, message):
    with pytest.raises(InputError, match=message):
        api.score(TRUTH, RESULT, [metric], {metric: parameters})


@given(st.integers(0, 2**32))
def test_positions_are_new_exactly_once(seed):
    rng = np.random.default_rng(seed)
    points, positions = rng.integers(-9, 9, (400, 2)) * 0.5, Positions(2)
    parts = np.split(np.arange(400), np.sort(rng.integers(400, size=6)))
    new = np.concatenate([rows[positions.add(points[rows])] for rows in parts])
    assert new.tolist() == brute.distinct_rows(points).tolist()


def test_plain_functions():
    assert rmsmd(TRUTH, RESULT) == math.sqrt(40740)
    assert math.isnan(rmsmd(TRUTH, []))
    assert [detection([0, 25], [5], 184, fn_rule=rule)["recall"] for rule in ("nearest", "region")] == [
        0.5,
        1,
    ]
    assert tuple(doctest.testmod(functions)) == (0, 7)


def test_importing_the_package_loads_no_compiler():
    code = "import sys, scopescore_plugins.localization; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_warm_up_compiles_all_that_any_input_needs():
    scopescore_warm_up()
    for dims in (1, 2, 3, 5):
        wire = np.frombuffer(np.random.default_rng(0).random(90 * dims).tobytes()).reshape(90, dims)
        sides = Points(wire, np.frombuffer(np.arange(90).tobytes(), np.int64)), Points(wire[:1].copy(), [3])
        for mode in MODES:
            rmsmd(*sides, align="rigid", **mode)
    assert len(nearest_walk.search.signatures) == len(nearest_sieve.sift.signatures) == 3
    assert len(grid.search.signatures) == 2
    building = nearest_tree.morton_keys, nearest_tree.gather, nearest_tree.split
    for compiled in (*building, glance._arrange, glance._glance, glance._unrelated, excerpt._rows_within):
        assert len(compiled.signatures) == 1


def test_arrays_with_a_row_for_each_axis_are_flagged(api):
    for points, flagged in ((np.transpose(RESULT), True), (RESULT, False)):
        events = [event["event"] for event in api.score(points, points, ["rmsmd"]).logs]
        assert ("arrays_look_transposed" in events) == flagged


@pytest.mark.parametrize("shuffled", [False, True])
def test_runs_of_frames_score_as_one_run_does(shuffled, monkeypatch):
    monkeypatch.setattr(runs, "ROWS_PER_RUN", 70)
    truth, result = movie()
    sides = truth.take(truth.frame % 7 > 0), result.take((result.frame % 5 > 0) & (result.frame < 50))
    if shuffled:
        sides = [side.take(np.random.default_rng(0).permutation(len(side))) for side in sides]
    cut, whole = (
        scopescore.score(*sides, "rmsmd", {"rmsmd": {"mode": "frame", "partners": partners}})["rmsmd"]
        for partners in (False, True)
    )
    assert cut.values == pytest.approx(whole.values, rel=1e-12)
    for name, column in cut.tables["frames"].items():
        np.testing.assert_allclose(column, whole.tables["frames"][name], rtol=1e-12)
