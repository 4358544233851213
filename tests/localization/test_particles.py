"""`particles`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scopescore
from scopescore import InputError, Points
from scopescore_plugins.localization import particles
from tests.cells.scenes import colony
from tests.localization.smlm import least_track_cost

TRACK = st.dictionaries(st.integers(0, 6), st.tuples(st.integers(0, 6), st.integers(0, 2)), min_size=1)


def as_points(tracks):
    rows = np.array([(7 * at, frame, *xy) for at, track in enumerate(tracks) for frame, xy in track.items()])
    rows = rows.reshape(-1, 4)
    return Points(rows[:, 2:], rows[:, 1], rows[:, 0], empty_frames=[0])


def filled(track):
    frames = sorted(track)
    axes = np.transpose([track[frame] for frame in frames])
    return {f: [np.interp(f, frames, axis) for axis in axes] for f in range(frames[0], frames[-1] + 1)}


@given(st.lists(TRACK, min_size=1, max_size=3), st.lists(TRACK, max_size=3))
def test_alpha_is_that_of_the_best_pairing(truth, result):
    whole = list(map(filled, truth))
    alpha = 1 - least_track_cost(whole, result, 3) / (3 * sum(map(len, whole)))
    assert particles(as_points(truth), as_points(result), 3)["alpha"] == pytest.approx(alpha, abs=1e-12)


def test_live_total_equals_the_batch():
    rng = np.random.default_rng(0)
    paths = rng.normal(0, 1, (20, 5, 2)).cumsum(axis=0).reshape(-1, 2)
    frame, track = np.divmod(np.arange(100), 5)
    truth = Points(paths, frame, track)
    result = Points(paths + rng.normal(0, 0.5, paths.shape), frame, track + 5 * (frame > 12))
    request = ["particles"], {"particles": {"gate": 2}}
    with scopescore.live(truth, *request) as session:
        for at in range(20):
            session.add(result.during(at, at))
    batch = scopescore.score(truth, result, *request)["particles"]
    assert session.scores["particles"].values == batch.values
    assert batch.values["fp_tracks"] == 5
    assert 1 - batch.tables["pairs"]["cost"].sum() / 200 == pytest.approx(batch.values["alpha"])


def test_points_without_a_track_are_left_out_with_a_warning():
    truth, result = Points([[0, 0]], [0], [1]), Points([[0, 1], [9, 9]], [0, 0], [4, -1])
    scores = scopescore.score(truth, result, ["particles"], {"particles": {"gate": 5}})
    assert scores["particles"].values["fp"] == 0
    assert "points_without_track" in [event["event"] for event in scores.logs]


@pytest.mark.parametrize(
    ("frame", "track", "reason"),
    [
        ([0, 0], [1, 1], "DUPLICATE_ID"),
        ([0, 2**50], [1, 1], "TOO_LARGE"),
        ([0, 1], None, "INPUT_INCOMPLETE"),
        ([5, 6], [1, 1], "NO_SHARED_FRAME"),
    ],
)
def test_refusals(frame, track, reason):
    with pytest.raises(InputError) as refusal:
        particles(Points(np.eye(2), frame, track), Points([[0, 0]], [0], [1]), 5)
    assert refusal.value.reason == reason


def test_runs_of_frames_and_the_order_of_rows_change_no_score(monkeypatch):
    rng = np.random.default_rng(0)
    sides = [side.take(rng.random(len(side)) < 0.9) for side in colony(30, 20, spacing=6, noise=1)]
    whole = particles(*sides, 4)
    monkeypatch.setattr("scopescore_plugins.kernels.pairs._POINTS_PER_TASK", 100)
    shuffled = [side.take(rng.permutation(len(side))) for side in sides]
    assert particles(*shuffled, 4) == pytest.approx(whole, rel=1e-12)
