"""Pairs within a distance, against brute force."""

import numpy as np
import pytest

from scopescore import InputError
from scopescore_plugins.kernels import pairs


def all_pairs(truth, result, radius, truth_frame, result_frame, axial, strict):
    steps = truth[:, None] - result[None]
    within = np.less if strict else np.less_equal
    near = within(np.sqrt((steps[..., : 2 if axial else None] ** 2).sum(-1)), radius)
    if axial:
        near &= within(abs(steps[..., 2]), axial)
    rows, columns = np.nonzero(near & (truth_frame[:, None] == result_frame))
    return sorted(zip(rows, columns, (steps[rows, columns] ** 2).sum(-1), strict=True))


@pytest.mark.parametrize(("dimensions", "axial"), [(1, None), (2, None), (3, None), (3, 9)])
def test_pairs_equal_brute_force(dimensions, axial, monkeypatch):
    """Small frames are tested whole, and larger ones through a grid."""
    monkeypatch.setattr(pairs, "_POINTS_PER_TASK", 50)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        spread, radius = rng.choice([3, 12, 200]), rng.choice([0, 1, 5, 30])
        truth, result = (
            rng.integers(-spread, spread, (n, dimensions)) * 1.0 for n in rng.integers(0, [100, 600])
        )
        if seed % 3 == 0:
            truth[:1] = result[:1] = 1e100
        frames = [rng.integers(-1, seed % 5, len(side)) for side in (truth, result)]
        runs = pairs.by_runs(tuple, truth, result, radius, *frames, axial=axial, strict=bool(seed % 2))
        found = sorted(pair for run in runs for pair in zip(*run, strict=True))
        assert found == all_pairs(truth, result, radius, *frames, axial, seed % 2)


def test_neighbours_are_counted_up_to_a_cap():
    rng = np.random.default_rng(0)
    points, frame = rng.uniform(0, 100, (600, 2)), rng.integers(0, 3, 600)
    rows = [row for row, _, _ in all_pairs(points, points, 9, frame, frame, None, False)]
    assert (pairs.neighbour_counts(points, frame, 9, 5) == np.minimum(np.bincount(rows) - 1, 5)).all()
    assert (pairs.neighbour_counts(np.zeros((100_000, 2)), None, 1, 5) == 5).all()


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match="lower that distance") as refusal:
        pairs.by_runs(tuple, np.zeros((100_000, 2)), np.zeros((100_000, 2)), 1, None, None)
    assert refusal.value.reason == "TOO_LARGE"
