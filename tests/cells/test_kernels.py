"""The shared kernels against brute force."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from scopescore import InputError, work
from scopescore_plugins.kernels import distinct, keys, matching, overlap


def candidates(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 45, 2)
    rows, columns = np.nonzero(rng.random(shape) < rng.choice([0.03, 0.06, 0.12, 0.9]))
    order = rng.permutation(len(rows))
    cost = rng.integers(-2, 4, len(rows)) * 1.0 if seed % 2 else rng.normal(size=len(rows))
    return shape, rows[order], columns[order], cost


def one_to_one(rows, columns):
    return (np.diff(rows) > 0).all() and len(set(columns)) == len(columns)


def test_greedy_follows_cost_then_rows():
    for seed in range(300):
        _, rows, columns, cost = candidates(seed)
        kept = []
        for edge in np.lexsort((columns, rows, cost)):
            if rows[edge] not in rows[kept] and columns[edge] not in columns[kept]:
                kept.append(edge)
        assert matching.greedy(rows, columns, cost).tolist() == sorted(kept, key=rows.__getitem__)


def test_optimal_has_most_pairs_then_least_cost():
    for seed in range(600):
        shape, rows, columns, cost = candidates(seed)
        dense = np.zeros(shape)
        dense[rows, columns] = cost - 1000
        chosen = matching.optimal(rows, columns, cost)
        assert one_to_one(rows[chosen], columns[chosen])
        assert (cost[chosen] - 1000).sum() == pytest.approx(
            dense[linear_sum_assignment(dense)].sum(), abs=1e-8
        )
        backwards = matching.optimal(rows[::-1], columns[::-1], cost[::-1])
        assert (len(rows) - 1 - backwards == chosen).all()


def test_heaviest_has_the_greatest_weight():
    for seed in range(200):
        shape, rows, columns, weight = candidates(seed)
        dense = np.zeros(shape)
        dense[rows, columns] = np.maximum(weight, 0)
        chosen = matching.heaviest(rows, columns, weight)
        assert one_to_one(rows[chosen], columns[chosen])
        assert (weight[chosen] > 0).all()
        assert weight[chosen].sum() == pytest.approx(dense[linear_sum_assignment(-dense)].sum())


def test_a_long_optimal_matching_reports_progress_and_has_a_limit(monkeypatch):
    rows, columns = np.indices((500, 500)).reshape(2, -1)
    hard, stages = (rows * columns).astype(float), []
    with work.limit(watcher=lambda stage, *_: stages.append(stage)):
        assert (columns[matching.optimal(rows, columns, hard)] == np.arange(500)[::-1]).all()
    assert "matching" in stages
    monkeypatch.setattr(matching, "MOST_STEPS", 2**24)
    with pytest.raises(InputError, match="use greedy"):
        matching.optimal(rows, columns, hard)


@pytest.mark.parametrize("count", [0, 1, 50, 200_000])
def test_numbering_equals_unique(count):
    values = np.random.default_rng(count).integers(-count, count + 1, count) << 30
    for ours, theirs in zip(keys.numbered(values), np.unique(values, return_inverse=True), strict=True):
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (7, 63), (5, 64), (40, 65), (3, 4, 130)])
def test_overlap_equals_counting_pixels(shape, dtype):
    rng = np.random.default_rng(shape)
    labels = np.array([0, 0, 1, 2, 77, np.iinfo(dtype).max], dtype)
    truth, result = (rng.choice(labels, shape).repeat(run, -1)[..., : shape[-1]] for run in (1, 5))
    table = overlap.find_overlap(overlap.find_objects(truth), overlap.find_objects(result))
    for objects, image in ((table.truth, truth), (table.result, result)):
        assert objects.label.tolist() == np.unique(image[image > 0]).tolist()
        for label, size, centroid in zip(objects.label, objects.size, objects.centroid, strict=True):
            assert size == (image == label).sum()
            assert centroid == pytest.approx(np.argwhere(image == label).mean(0)[::-1])
    both = (truth > 0) & (result > 0)
    shared, pixels = np.unique([truth[both], result[both]], axis=1, return_counts=True)
    assert np.array_equal([table.truth.label[table.truth_row], table.result.label[table.result_row]], shared)
    assert np.array_equal(table.pixels, pixels)


def test_too_many_runs_are_refused(monkeypatch):
    monkeypatch.setattr(overlap, "MOST_RUNS", 100)
    with pytest.raises(InputError, match=r"noise\.tif changes label"):
        overlap.find_objects(np.arange(400, dtype=np.uint16).reshape(20, 20), "noise.tif")


@pytest.mark.parametrize("seed", range(6))
def test_overlap_outgrows_its_first_guesses(seed):
    """Stripes that cross have far more pairs than objects, and the noise below more runs than the top."""
    rng = np.random.default_rng(seed)
    truth, result = np.indices((300, 300), np.uint16) + np.uint16(1)
    truth[: rng.integers(300)] = 0
    result[rng.random(result.shape) < 0.2] = 0
    table = overlap.find_overlap(overlap.find_objects(truth), overlap.find_objects(result))
    pairs = table.truth.label[table.truth_row] - 1, table.result.label[table.result_row] - 1
    assert np.array_equal(pairs, np.nonzero((truth > 0) & (result > 0)))
    assert (table.pixels == 1).all()


@pytest.mark.parametrize(("count", "step"), [(0, 1), (1, 1), (500, 1), (500, 2**45)])
def test_dealing_rows_out_equals_a_stable_sort(count, step):
    rng = np.random.default_rng(count)
    frame = rng.integers(-9, 9, count) * step
    columns = [rng.random((count, width))[::-1] for width in (1, 2, 5)] + [frame > 0, np.arange(count)]
    order = frame.argsort(kind="stable")
    for ours, column in zip(keys.sorted_by(frame, columns), [frame, *columns], strict=True):
        np.testing.assert_array_equal(ours, column[order], strict=True)


def test_distinct_positions_equal_unique():
    points = np.random.default_rng(0).integers(-3, 3, (200, 2)) * 1e-200
    rows, places = distinct.distinct_positions(points)
    assert rows.tolist() == sorted(np.unique(points, axis=0, return_index=True)[1])
    assert np.array_equal(points[rows][places], points)
