"""The checks for mistakes: quiet on a right pair, and with a fix that works on a wrong one."""

import itertools
import shlex

import numpy as np
import pytest

import scopescore
from scopescore import Points
from scopescore.cli.options import grouped_assignments
from scopescore.data import Source
from scopescore.events import collect
from scopescore_plugins.localization import mistakes
from scopescore_plugins.localization.mistakes import diagnosis
from tests.localization.scenes import movie, pooled


def checked(truth, result, settings=None, api=scopescore):
    """The pair's RMSMD, frame by frame if it can be, and the warnings by name."""
    scores = api.score(truth, result, ["rmsmd"], settings)
    return scores["rmsmd"].values["rmsmd"], {e["event"]: e for e in scores.logs if e["level"] == "warning"}


def mended(settings, warnings):
    """The settings after pasting the end of every message."""
    merged = {side: dict(settings.get(side, {})) for side in ("truth", "result")}
    for warning in warnings.values():
        assert warning["message"].endswith(warning["options"])
        pasted = grouped_assignments(shlex.split(warning["options"])[1::2])
        assert pasted == warning["settings"]
        for side, named in pasted.items():
            merged[side] |= named
    return merged


def assert_mends(truth, result, settings, events, api=scopescore, right=None):
    _, warnings = checked(truth, result, settings, api)
    assert set(warnings) == events
    fixed = mended(settings, warnings)
    rmsmd, left = checked(truth, result, fixed, api)
    assert not left
    assert rmsmd == pytest.approx(right or checked(truth, result)[0], rel=0.03)
    return fixed


@pytest.mark.parametrize("shape", ["uniform", "filaments", "clusters", "lattice", "ring"])
def test_right_pairs_raise_nothing(shape):
    kinds = itertools.product((12, 400, 20_000), (2, 250), (0, 15, 200), (0.1, 0.6))
    for seed, (emitters, active, error, false) in enumerate(kinds):
        sides = movie(
            shape,
            seed=seed,
            emitters=emitters,
            active=active,
            error=error,
            false=false,
            blink=1 + seed % 4,
            z=seed % 3 == 0,
        )
        bare = [side.coordinates for side in pooled(*sides)]
        for pair in (sides, pooled(*sides), bare):
            assert not checked(*pair)[1], (seed, emitters, active, error, false)


@pytest.mark.parametrize("shape", ["uniform", "filaments", "clusters"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_part_of_the_field_is_no_mistake(shape, side):
    for seed, share in itertools.product(range(3), (0.25, 0.6)):
        for sides in map(list, (whole := movie(shape, seed=seed), pooled(*whole))):
            xy = sides[side].coordinates
            sides[side] = sides[side].take((xy < np.quantile(xy, share, axis=0)).all(axis=1))
            assert not checked(*sides)[1].keys() - {"frames_end_early"}


@pytest.mark.parametrize("parameters", [{}, {"r00": 0.96}])
def test_the_simulated_estimators_raise_nothing(parameters):
    run = scopescore.simulate("helix", parameters, seed=1)
    for truth, result in (("truth", "ugia_f"), ("emitters", "ugia_f"), ("emitters", "ugia_m")):
        assert not checked(run[truth], run[result])[1]


def test_unrelated_sets_get_no_suggestion():
    rng = np.random.default_rng(0)
    for sizes in itertools.product((10, 40, 250, 20_000), repeat=2):
        assert not checked(*(Points(rng.uniform(0, 5000, (size, 2)), unit="nm") for size in sizes))[1]


MISTAKES = {
    "swap": ({"swap_xy": True}, {"axes_differ"}),
    "mirror": ({"scale": [1, -1], "shift": [0, 6400]}, {"axes_differ"}),
    "quarter turn": ({"swap_xy": True, "scale": [-1, 1], "shift": [6400, 0]}, {"axes_differ"}),
    "pixels": ({"scale": [1 / 130, 1 / 130]}, {"scale_differs"}),
    "micrometres": ({"scale": 0.001}, {"scale_differs"}),
    "wrong pixel": ({"scale": [1.07, 1.07]}, {"scale_differs"}),
    "half pixel": ({"shift": [50, -50]}, {"result_offset"}),
    "crop": ({"shift": [3000, -1200]}, {"result_offset"}),
    "z mirrored": ({"scale": [1, 1, -1]}, {"z_differs"}),
    "z scaled": ({"scale": [1, 1, 130]}, {"z_differs"}),
    "several": ({"swap_xy": True, "scale": [0.01, -0.01, -1]}, {"scale_differs", "axes_differ", "z_differs"}),
}


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("shape", ["uniform", "filaments"])
@pytest.mark.parametrize("framed", [True, False])
def test_the_suggestion_mends_the_mistake(mistake, shape, framed):
    """Once with the mistake in the data, and once with it in the caller's own settings."""
    truth, result = movie(shape, z=True, error=8, emitters=150)
    truth, result = (truth, result) if framed else pooled(truth, result)
    settings, events = MISTAKES[mistake]
    assert_mends(truth, result, {"result": settings}, events)
    spoilt = scopescore.readers.load(result, settings).replace(source=Source())
    assert_mends(truth, spoilt, {}, events, right=checked(truth, result)[0])


def test_every_turn_of_a_small_featureless_field_is_caught():
    truth, result = (side.coordinates for side in pooled(*movie(emitters=250, active=100)))
    for swap, x, y in list(itertools.product((False, True), (1, -1), (1, -1)))[1:]:
        settings = {"swap_xy": swap, "scale": [x, y], "shift": [3200 - 3200 * x, 3200 - 3200 * y]}
        assert_mends(truth, result, {"result": settings}, {"axes_differ"})


@pytest.mark.parametrize(("scale", "fixed"), [([0.01, 0.01], [1, 1]), (0.001, [1, 1])])
def test_a_truth_in_the_wrong_unit_is_the_one_to_scale(api, scale, fixed):
    settings = assert_mends(*movie(z=True), {"truth": {"scale": scale}}, {"scale_differs"}, api)
    assert settings == {"truth": {"scale": fixed}, "result": {}}


@pytest.mark.parametrize("shift", [-2, 1, 20, 1000])
@pytest.mark.parametrize("blink", [1, 3])
def test_frames_are_moved_back(shift, blink):
    truth, result = movie(blink=blink)
    fixed = assert_mends(truth, result.renumbered(shift), {}, {"frames_shifted"})
    assert fixed["result"] == {"frame_shift": -shift}


def test_suggestions_include_what_the_engine_reconciles(api):
    truth, result = movie(error=3)
    right = checked(truth, result)[0]
    truth = truth.replace(source=Source(origin="corner", first_frame=1))
    source = Source(origin="centre", first_frame=0, pixel_size=(100.0, 100.0))
    xy = result.coordinates - 50
    for coordinates, late, events, expected in (
        (xy[:, ::-1], 0, {"axes_differ"}, {"swap_xy": True}),
        (xy - [200, 0], 0, {"result_offset"}, {"shift": [250, 50]}),
        (xy + 50, 0, {"result_offset"}, {"shift": [0, 0]}),
        (xy * [1, -1], 0, {"axes_differ"}, {"scale": [1, -1], "shift": [50, 50]}),
        (xy, 1, {"frames_shifted"}, {"frame_shift": 0}),
        (xy[:, ::-1], -1, {"frames_shifted", "axes_differ"}, {"swap_xy": True, "frame_shift": 2}),
    ):
        spoilt = Points(coordinates, result.frame - 1 + late, unit="nm", source=source)
        fixed = assert_mends(truth, spoilt, {}, events, api, right)["result"]
        assert fixed == {name: pytest.approx(value, abs=1) for name, value in expected.items()}


@pytest.mark.parametrize("mistake", ["swap", "half pixel", "pixels"])
@pytest.mark.parametrize("frames", [1, 300])
def test_large_pairs_are_sampled(mistake, frames):
    rng = np.random.default_rng(0)
    true, frame = rng.uniform(0, 200_000, (30_000, 2)), rng.integers(0, frames, 30_000)
    order = rng.permutation(len(true))
    result = Points((true + rng.normal(0, 10, true.shape))[order], frame[order], unit="nm")
    assert_mends(Points(true, frame), result, {"result": MISTAKES[mistake][0]}, MISTAKES[mistake][1])


@pytest.mark.parametrize("settings", [{"swap_xy": True}, {"scale": [1, -1], "shift": [0, 300_000]}])
def test_a_turn_of_one_large_featureless_frame(settings):
    rng = np.random.default_rng(0)
    true = rng.uniform(0, 300_000, (300_000, 2))
    result = Points(rng.normal(rng.permutation(true), 10), unit="nm")
    assert_mends(Points(true), result, {"result": settings}, {"axes_differ"})


def warned(truth, result):
    with collect() as logs:
        mistakes.check(truth, result)
    return {event["event"] for event in logs}


@pytest.mark.parametrize("shape", ["uniform", "filaments", "clusters"])
def test_the_glance_clears_partial_results_and_no_pair_that_the_diagnosis_would_not(shape, monkeypatch):
    verdicts, glance = [], diagnosis.plainly_right
    monkeypatch.setattr(diagnosis, "plainly_right", lambda *given: verdicts.append(glance(*given)))
    spoilings = [
        (1, [20, 0, 0], 0),
        ([1, 1, 1.4], 0, 0),
        ([1, 1, -1], 0, 0),
        (1.02, 0, 0),
        (1, 0, 1),
        (1, 0, 9),
    ]
    for seed, (recall, blink, unit) in enumerate(itertools.product((0.3, 0.9), (1, 4), ("nm", None))):
        sides = movie(shape, seed=seed, emitters=150, error=8, recall=recall, false=0.25, blink=blink, z=True)
        truth, result = (side.replace(unit=unit) for side in sides)
        for pair in ((truth, result), pooled(*sides)):
            assert not warned(*pair)
            assert verdicts[-1]
        for scale, shift, late in spoilings:
            spoilt = result.replace(coordinates=result.coordinates * scale + shift).renumbered(late)
            assert not (warned(truth, spoilt) and verdicts[-1]), (seed, scale, shift, late)


def test_a_pause_between_long_blinks_is_no_early_end():
    truth, result = movie(frames=300, active=2, blink=10)
    assert not warned(truth.take((truth.frame % 100 < 20) & (truth.frame < 220)), result)


def test_a_result_that_stops_early():
    truth, result = movie()
    assert set(checked(truth, result.during(1, 30))[1]) == {"frames_end_early"}
    assert not checked(truth, result.during(1, 57))[1]


def test_cells_are_not_checked():
    truth, result = (side.replace(source=Source(kind="cells")) for side in movie())
    assert not checked(truth, result, {"result": {"swap_xy": True}})[1]


def test_odd_layouts_do_not_break_a_check():
    rng = np.random.default_rng(0)
    cloud = rng.random((60, 3))
    layouts = [0 * cloud, 0 * cloud + 5, cloud * [1, 0, 0], cloud * 1e99, cloud * 1e-200, cloud, cloud[:9]]
    for true, found, framed in itertools.product(layouts, layouts, (False, True)):
        sides = (Points(side, np.arange(len(side)) ** 8 if framed else None) for side in (true, found))
        with np.errstate(all="raise", under="ignore"):
            assert "check_failed" not in checked(*sides)[1]


@pytest.mark.parametrize("shift", [-1, 7])
def test_a_swap_and_shifted_frames_in_a_featureless_field(shift):
    rng = np.random.default_rng(0)
    xy, frame = rng.uniform(0, 5000, (4000, 2)), np.arange(4000) // 40 + 1
    truth, result = Points(xy, frame, unit="nm"), Points(rng.normal(xy, 40), frame, unit="nm")
    wrong = {"result": {"swap_xy": True, "frame_shift": shift}}
    assert_mends(truth, result, wrong, {"axes_differ", "frames_shifted"})


@pytest.mark.parametrize("count", [2, 3, 7, 8, 12, 15, 16, 30])
@pytest.mark.parametrize("shift", [-1, 1])
def test_frames_from_0_against_frames_from_1_are_flagged_however_few_the_points(count, shift):
    positions, frame = (
        np.random.default_rng(count).uniform(0, 5000, (count, 2)),
        np.arange(count) + (shift > 0),
    )
    truth, result = Points(positions, frame, unit="nm"), Points(positions + 3, frame - shift, unit="nm")
    _, warnings = checked(truth, result)
    assert warnings["frames_shifted"]["settings"] == {"result": {"frame_shift": shift}}
    assert not checked(truth, result, mended({}, warnings))[1]
