"""Coverage by simulation, on movies whose true recall is known. `benchmarks.intervals` has more."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.fft import dct
from scipy.linalg import toeplitz
from scipy.special import expit

import scopescore
from scopescore.comparison import persistence
from scopescore.comparison.jackknife import Blocks, interval
from scopescore.comparison.pool import Pool
from tests.comparison.persisting import fading, independent, jumping, layered, movie, rates, recall, smooth
from tests.comparison.scenes import emitters, fitted


@pytest.mark.parametrize(("frames", "movies"), [(20, 1), (65, 1), (1000, 1), (30, 3), (5, 8)])
def test_on_independent_frames_intervals_cover_and_only_a_better_result_leads(frames, movies):
    equal = rates(independent, frames, runs=300, movies=movies)
    assert equal.given > 0.99
    assert 0.93 <= equal.covered <= 0.99
    assert equal.led <= 0.06
    three_errors = 3 * 0.7 * np.sqrt(2 / frames / movies)
    assert rates(independent, frames, runs=150, movies=movies, ahead=three_errors).led > 0.5


@pytest.mark.parametrize(
    ("kind", "frames", "share", "movies"),
    [
        (fading, 50, 0.2, 1),
        (fading, 200, 0.02, 1),
        (fading, 200, 0.2, 1),
        (fading, 200, 1, 1),
        (fading, 1000, 1, 1),
        (fading, 50, 1, 3),
        (smooth, 200, 0.2, 1),
        (jumping, 200, 0.2, 1),
        (layered, 200, 1, 1),
    ],
)
def test_errors_that_persist_widen_the_interval(kind, frames, share, movies):
    found = rates(kind, frames, share, runs=250, movies=movies)
    assert found.given > 0.5
    assert found.covered >= 0.92
    assert found.led <= 0.07


@pytest.mark.parametrize("share", [0.001, 0.2])
def test_the_best_of_ten_equal_results_is_seldom_said_to_beat_any(share):
    assert rates(fading, 100, share, runs=80, results=10).led <= 0.05


@pytest.mark.parametrize("kind", [smooth, jumping])
def test_a_level_that_holds_through_the_movie_is_covered_as_the_movies_own(kind):
    rng = np.random.default_rng(0)
    chances = [expit(1 + 0.6 * kind(rng, 50, 50)) for _ in range(200)]
    found = [(recall(Pool({"a": [movie(rng, each)]}, 0.95), "a").interval, each.mean()) for each in chances]
    assert np.mean([ends[0] <= own <= ends[1] for ends, own in found if ends]) >= 0.95


def test_rare_errors_are_covered():
    assert rates(independent, 50, runs=200, odds=6).covered >= 0.95


@pytest.mark.parametrize(("likeness", "count"), [(0.02, 10), (0.9, 21), (0.995, 120)])
def test_the_waves_variances_are_those_of_the_covariance_matrix(likeness, count):
    waves = dct(np.eye(count), norm="ortho", axis=0)
    expected = np.diag(waves @ toeplitz(likeness ** np.arange(count)) @ waves.T)
    assert persistence.wave_variances(np.array(likeness), count) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("confidence", "pairs"), [(0.5, 1), (0.95, 1), (0.99, 1), (0.95, 10**7)])
def test_without_persistence_the_margin_is_students(monkeypatch, confidence, pairs):
    monkeypatch.setattr(persistence, "_ODDS_OF_NONE", 1e30)
    values, blocks = np.random.default_rng(0).normal(size=(3, 20)), Blocks([20])
    expected = stats.t.isf((1 - confidence) / 2 / pairs, 19) * stats.sem(values, axis=1)
    found = blocks.margins(values, blocks.without_each(values) / 20, confidence, pairs)
    assert found == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("time", [0.1, 3, 100])
def test_the_margin_is_the_quantile_of_all_models_together(time):
    power = persistence.powers(fading(np.random.default_rng(0), 40, time)[None])
    _, precisions, log_sizes, of_total = persistence._models(40)
    scale = (power * precisions).mean(axis=1)
    odds = [persistence._ODDS_OF_NONE / np.sqrt(39)]
    odds += [one * other for one in persistence._ODDS_OF_TIMES for other in persistence._ODDS_OF_SHARES]
    weights = odds * np.exp(-log_sizes / 2) * scale**-19.5

    def excess(margin):
        return np.average(2 * stats.t.sf(margin / np.sqrt(scale * of_total), 39), weights=weights) - 0.05

    assert persistence.margins([power], 0.05, 1) == pytest.approx(optimize.brentq(excess, 0, 1e4), rel=0.005)


def test_the_interval_of_a_share_is_wilsons_and_without_bounds_is_even():
    margin = stats.norm.isf(0.025) * np.sqrt(0.9 * 0.1 / 10)
    assert interval(0.9, margin, 0, 1) == pytest.approx(stats.binomtest(9, 10).proportion_ci(method="wilson"))
    assert interval(3, 5, -np.inf, np.inf) == (-2, 8)
    assert interval(0, 0.1, 0, 1)[0] == 0


def test_wide_intervals_keep_to_the_values_that_a_score_can_take():
    truth, rng = emitters(0, frames=30, each=60), np.random.default_rng(0)
    lost = [expit(2 * fading(rng, 30, 3) - 5)[truth.frame] for _ in range(20)]
    results = [truth.take(rng.random(len(truth)) > each) for each in lost]
    estimates = scopescore.compare(truth, results, "challenge").overall.estimates.values()
    # An efficiency is least when hardly any point pairs, and those that do are 250 nm off.
    bounds = {"fn": (0, np.inf), "recall": (0, 1), "efficiency_lateral": (100 - np.hypot(100, 250), 100)}
    for name, (least, most) in bounds.items():
        given = [each for own in estimates if (each := own[f"challenge.{name}"]).interval]
        assert all(least <= each.interval[0] < each.value < each.interval[1] <= most for each in given)
        assert any(np.ptp(each.interval) > 2 * min(each.value, most - each.value) for each in given)


def test_results_of_unlike_values_get_the_intervals_that_each_has_alone():
    truth = emitters(0, frames=150, dimensions=3)
    flat = fitted(truth, 2).replace(coordinates=fitted(truth, 2).coordinates[:, :2], axes="xy")
    results = {"a": fitted(truth, 1), "flat": flat, "c": fitted(truth, 3, 0.5)}
    together = scopescore.compare(truth, results, "challenge").overall.estimates
    for name, result in results.items():
        alone = scopescore.compare(truth, {name: result}, "challenge").overall.estimates[name]
        assert alone["challenge.jaccard"].interval
        for key, each in alone.items():
            assert together[name][key].interval == pytest.approx(each.interval)


def test_pairing_sees_a_lead_that_overlapping_intervals_hide():
    rng = np.random.default_rng(1)
    shared = expit(1 + 0.6 * independent(rng, 200))
    pool = Pool({"a": [movie(rng, shared)], "b": [movie(rng, 0.96 * shared)]}, 0.95)
    first, second = recall(pool, "a"), recall(pool, "b")
    assert first.interval[0] < second.interval[1]
    assert first.value - second.value > pool.margins("a", ["b"], "recall", 1)["b"]


@pytest.mark.parametrize(
    ("chance", "why"),
    [
        (np.full(19, 0.5), "needs 20 frames, not 19"),
        (np.ones(50), "the same in every block"),
        (np.linspace(0.1, 0.9, 50), "too few independent stretches"),
    ],
)
def test_no_interval_is_given_that_would_mislead(chance, why):
    estimate = recall(Pool({"a": [movie(np.random.default_rng(0), chance)]}, 0.95), "a")
    assert estimate.interval is None
    assert why in estimate.why


def test_a_value_that_few_frames_have_gets_no_interval_and_no_clear_lead():
    truth = emitters(0, frames=60)
    results = {"few": fitted(truth.take(truth.frame % 10 == 0), 1, error=2), "all": fitted(truth, 1)}
    overall = scopescore.compare(truth, results, "challenge", by="challenge.rmse_lateral").overall
    assert "too few frames" in overall.estimates["few"]["challenge.rmse_lateral"].why
    assert overall.ranking.leads[0].within_noise is None


def test_intervals_are_repeatable_and_confidence_widens_them():
    truth = emitters(0, frames=60)

    def given(**options):
        comparison = scopescore.compare(truth, {"a": fitted(truth, 1)}, "challenge", **options)
        return comparison.overall.estimates["a"]["challenge.jaccard"].interval

    assert given() == given(threads=1)
    assert np.ptp(given(confidence=0.5)) < np.ptp(given()) < np.ptp(given(confidence=0.99))


def test_intervals_load_no_scipy():
    code = (
        "import sys, numpy; from scopescore.comparison.pool import Blocks; "
        "rows = numpy.cos(numpy.arange(30.0) ** 2)[None]; "
        "assert Blocks([30]).margins(rows, rows, 0.95)[0] > 0 and 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_result_that_cannot_be_pooled_leaves_the_others_their_intervals():
    truths = {name: emitters(seed, dimensions=3) for seed, name in enumerate("ab")}
    whole = {name: fitted(truth, 1) for name, truth in truths.items()}
    mixed = whole | {"b": whole["b"].replace(coordinates=whole["b"].coordinates[:, :2], axes="xy")}
    results = {"mixed": mixed, "whole": whole}
    pooled = scopescore.compare(truths, results, "challenge", data=["a", "b"], by="challenge.f1").pooled
    assert pooled.ranking.order == ["whole"]
    assert pooled.estimates["whole"]["challenge.f1"].interval


def test_a_length_without_a_unit_is_not_taken_for_a_share():
    rng, frame = np.random.default_rng(0), np.arange(30).repeat(50)
    truth, errors = rng.uniform(0, 1e6, (len(frame), 2)), rng.normal(0, 0.55, (len(frame), 2))

    def msmd(scale):
        sides = (scopescore.Points(scale * side, frame) for side in (truth, truth + errors))
        found = scopescore.compare(next(sides), [*sides], "rmsmd", {"rmsmd": {"mode": "frame"}})
        return np.array(found.overall.estimates["result_1"]["rmsmd.msmd"].interval)

    np.testing.assert_allclose(msmd(1), msmd(32) / 32**2, rtol=1e-9)


def test_no_count_gets_an_interval_that_spans_orders_of_magnitude():
    truth, rng = emitters(0, frames=30, each=60), np.random.default_rng(0)
    lost = [expit(2 * fading(rng, 30, 3) - 5)[truth.frame] for _ in range(20)]
    results = [truth.take(rng.random(len(truth)) > each) for each in lost]
    estimates = scopescore.compare(truth, results, "challenge").overall.estimates.values()
    counts = [own["challenge.fn"] for own in estimates]
    assert any("useful" in each.why for each in counts)
    assert all(each.interval[1] < 11 * each.value for each in counts if each.interval)
