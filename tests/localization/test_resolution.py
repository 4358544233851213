"""`frc` and `nena`."""

import math
import tracemalloc

import numpy as np
import pytest

import scopescore
from scopescore import InputError, Points
from scopescore.data import Source
from scopescore_plugins.localization import frc, nena
from tests.localization.scenes import blinking
from tests.localization.smlm import plain_frc


def run(name, points, truth=None, api=scopescore, **parameters):
    scores = api.score(truth, points, [name], {name: parameters})
    return scores[name], {event["event"] for event in scores.logs if event["level"] == "warning"}


def halves(points):
    odd = points.frame // 100 % 2 == 1
    return points.coordinates[~odd], points.coordinates[odd]


def closed_form(sigma, pixel):
    return 2 * math.pi * math.sqrt((sigma**2 + pixel**2 / 12) / math.log(13))


@pytest.mark.parametrize("pixel", [4, 7.3])
def test_frc_equals_the_plain_version(api, pixel):
    points = blinking(emitters=1000, field=1500)
    raw, resolution = plain_frc(*halves(points), pixel)
    found, _ = run("frc", points, api=api, pixel=pixel)
    np.testing.assert_allclose(found.tables["curve"]["frc"], raw, atol=1e-5)
    assert found.values["resolution"] == pytest.approx(resolution, rel=1e-5)
    assert frc(*halves(points), pixel=pixel, threads=1) == pytest.approx(resolution, rel=1e-5)


@pytest.mark.parametrize(("sigma", "field"), [(1, 500), (10, 5000), (60, 20_000)])
def test_the_automatic_pixel_meets_the_closed_form(sigma, field):
    found, warnings = run("frc", blinking(sigma=sigma, field=field))
    assert 5 < found.values["resolution"] / found.values["pixel"] < 12
    assert found.values["resolution"] == pytest.approx(closed_form(sigma, 0), rel=0.05)
    assert not warnings


def test_a_wide_field_is_folded_into_bounded_memory():
    points = blinking(field=200_000, emitters=20_000)
    frc(blinking(emitters=100), pixel=50)
    tracemalloc.start()
    found, warnings = run("frc", points, pixel=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.values["image_size"] > 40_000
    assert peak < 200e6
    assert found.values["resolution"] == pytest.approx(closed_form(10, 5), rel=0.02)
    assert not warnings


def test_the_random_split_follows_its_seed():
    points = blinking(emitters=1000, field=1500).coordinates
    first, again, other = (frc(points, split="random", seed=seed, pixel=5) for seed in (1, 1, 2))
    assert first == again != other


def test_a_truth_is_a_half_only_on_request():
    truth, result = blinking(emitters=300, field=900), blinking(emitters=300, field=900, seed=1)
    assert run("frc", result, truth)[0].values == run("frc", result)[0].values
    assert run("frc", result, truth, split="tables")[1] >= {"frc_crosses_early"}


@pytest.mark.parametrize(
    ("change", "parameters", "reason"),
    [
        (lambda points: points, {"pixel": 40}, "never falls"),
        (lambda points: points, {"block": 5000}, "lower frc.block"),
        (lambda points: points, {"split": "tables"}, "one table as the truth"),
        (lambda points: points.replace(frame=None), {}, "frc.split=random"),
        (lambda points: points.take(slice(0)), {}, "no points"),
        (lambda points: points.replace(coordinates=0 * points.coordinates), {}, "never falls"),
        (
            lambda _: Points([[0, 0], [10, 0]], [0, 100]),
            {"pixel": 5},
            "first ring",
        ),
    ],
)
def test_no_resolution_without_a_proper_crossing(change, parameters, reason):
    found, _ = run("frc", change(blinking(emitters=1000, field=1500)), **parameters)
    assert reason in found.undefined["resolution"]


def test_frc_warnings_and_refusal():
    assert "frc_pixel_coarse" in run("frc", blinking(), pixel=15)[1]
    rng = np.random.default_rng(0)
    origami = (rng.uniform(0, 2000, (20, 1, 2)) + 20 * np.argwhere(np.ones((3, 4)))).reshape(-1, 2)
    regular = Points(rng.choice(origami, 100) + rng.normal(0, 1, (100, 2)), np.arange(100) * 4)
    assert "frc_rises_again" in run("frc", regular, pixel=2)[1]
    with pytest.raises(InputError, match="outliers"):
        frc([[0, 0], [1e30, 0]], [[0, 0]])


@pytest.mark.parametrize(
    ("sigma", "field", "radius"), [(1.5, 5000, 100), (10, 5000, 100), (8, 700, 100), (40, 9000, 300)]
)
def test_nena_finds_the_precision(sigma, field, radius):
    points = blinking(sigma=sigma, field=field, emitters=20_000)
    assert nena(points.coordinates, points.frame, radius) == pytest.approx(sigma, rel=0.05)


@pytest.mark.parametrize(("sigma", "field"), [(8, 300), (4, 200), (8, 200)])
def test_nena_never_takes_a_crowded_background_for_the_peak(sigma, field):
    score, warnings = run("nena", blinking(sigma=sigma, field=field, emitters=20_000))
    found = score.values["sigma"]
    assert found is None or (warnings == {"nena_crowded"} and found < 1.2 * sigma)


def test_nena_counts_every_distance_between_consecutive_frames():
    points = blinking(emitters=300, field=500, frames=200).take(np.random.default_rng(0).permutation(1200))
    first, second = np.nonzero(points.frame[:, None] + 1 == points.frame)
    distances = np.linalg.norm(points.coordinates[first] - points.coordinates[second], axis=1)
    counts = run("nena", points)[0].tables["histogram"]["count"]
    assert counts.tolist() == np.histogram(distances, 1000, (0, 100))[0].tolist()


@pytest.mark.parametrize("sigma", [2, 10])
def test_nena_refuses_the_rounding_that_would_mislead_its_fit(sigma):
    points = blinking(sigma=sigma)

    def rounded(step):
        return run("nena", Points(np.round(points.coordinates / step) * step, points.frame))[0]

    assert rounded(sigma / 10).values["sigma"] == pytest.approx(sigma, rel=0.05)
    for step in (0.6 * sigma, sigma, 2 * sigma, 4 * sigma):
        assert "coarsely rounded" in rounded(step).undefined["sigma"]


def test_no_sigma_without_repeated_detections():
    rng = np.random.default_rng(0)
    unrelated = Points(rng.uniform(0, 3000, (20_000, 2)), np.arange(20_000) // 100)
    merged = blinking().replace(source=Source(events=({"event": "frames_merged", "level": "info"},)))
    for points, reason in (
        (unrelated, "by chance"),
        (blinking(emitters=20), "it takes 100"),
        (blinking(sigma=0), "first three bins"),
        (merged, "merged"),
    ):
        assert reason in run("nena", points)[0].undefined["sigma"]
    assert run("nena", blinking(sigma=35))[1] == {"nena_radius_small"}


@pytest.mark.parametrize("split", ["blocks", "random"])
def test_live_totals_equal_the_batch(api, split):
    points = blinking(emitters=400, field=1000, frames=200).replace(source=Source(kind="localizations"))
    parameters = {"frc": {"split": split}}
    with api.live(None, parameters=parameters, every={"frc": 150}) as session:
        updates = [session.add(points.during(frame, frame), number=frame) for frame in range(200)]
    batch = api.score(None, points, parameters=parameters)
    assert list(batch) == ["frc", "nena"]
    for name, score in batch.items():
        assert not score.undefined
        assert session.scores[name].values == score.values
    assert {at: list(update.total) for at, update in enumerate(updates, 1) if len(update.total)} == {
        100: ["nena"],
        150: ["frc"],
        200: ["nena"],
    }
