"""`challenge`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scopescore
from scopescore import InputError, Points
from scopescore.plugin import Block
from scopescore_plugins.localization import challenge
from scopescore_plugins.localization.matched.declarations import CHALLENGE
from tests.localization.scenes import movie, pooled
from tests.localization.smlm import plain_pairs


def score(truth, result, api=scopescore, **parameters):
    return api.score(truth, result, ["challenge"], {"challenge": parameters})["challenge"]


def listed(found):
    return list(zip(found.tables["pairs"]["truth"], found.tables["pairs"]["result"], strict=True))


ROWS = st.lists(st.tuples(*[st.integers(0, 1)] + [st.integers(0, 5)] * 3), max_size=14)


@given(ROWS, ROWS, st.sampled_from([2, 3]), st.sampled_from(["greedy", "optimal"]))
def test_equals_brute_force_with_ties(true, found, dimensions, matching):
    tables = (np.array([(0, 50, 0, 0), *rows]) for rows in (true, found))
    truth, result = (Points(100.0 * rows[:, 1 : 1 + dimensions], rows[:, 0]) for rows in tables)
    parameters = {"lateral": 200, "axial": 300, "matching": matching}
    ours, pairs = score(truth, result, pairs=True, **parameters), plain_pairs(truth, result, **parameters)
    if matching == "greedy":
        assert listed(ours) == pairs
    errors = np.array([result.coordinates[j] - truth.coordinates[i] for i, j in pairs])
    assert [ours.values[name] for name in ("tp", "fn", "fp")] == [
        len(pairs),
        len(truth) - len(pairs),
        len(result) - len(pairs),
    ]
    rmse = ours.values["rmse_volume" if dimensions == 3 else "rmse_lateral"]
    assert rmse == pytest.approx(np.sqrt((errors**2).sum(axis=1).mean()))


@pytest.mark.parametrize("matching", ["greedy", "optimal"])
def test_a_long_movie_scores_the_same_in_any_order_and_on_any_threads(matching):
    truth, result = movie(emitters=10**5, frames=500, active=200)
    shuffled = result.take(np.random.default_rng(0).permutation(len(result)))
    expected = challenge(truth, shuffled, matching=matching)
    assert expected["tp"] > 70_000
    for threads in (1, 2):
        assert challenge(truth, result, matching=matching, threads=threads) == expected
    rows = np.random.default_rng(1).permutation(len(truth))
    mixed = score(truth.take(rows), result, matching=matching, pairs=True)
    assert mixed.values == pytest.approx(expected, rel=1e-9)
    assert mixed.tables["by_photons"]["tp"].sum() == expected["tp"]
    found = mixed.tables["pairs"]
    errors = result.coordinates[found["result"], 0] - truth.coordinates[rows[found["truth"]], 0]
    assert (errors == found["error_x"]).all()


def test_tables_say_where_a_fitter_fails(api):
    truth, _ = movie(z=True, active=3)
    z, photons = truth.coordinates[:, 2], truth.attributes["photons"]
    seen = (z < 200) & (photons >= 1024)
    result = Points([*truth.coordinates[seen] + [3, 4, 0], [-900, 0, 1250]], [*truth.frame[seen], 1])
    found = score(truth, result, api)
    depth, light, frames = (found.tables[name] for name in ("by_depth", "by_photons", "frames"))
    for table, values, edge in ((depth, z, "z"), (light, photons, "photons")):
        for low, high, tp, fn in zip(
            table[f"{edge}_from"], table[f"{edge}_to"], table["tp"], table["fn"], strict=True
        ):
            inside = (values >= low) & (values < high)
            assert (tp, fn) == ((inside & seen).sum(), (inside & ~seen).sum())
        assert table["tp"].sum() + table["fn"].sum() == len(truth)
        np.testing.assert_allclose(table["rmse_lateral"][table["tp"] > 0], 5)
    assert depth["z_from"][depth["fp"] > 0].tolist() == [1200]
    assert "jaccard" not in light
    assert frames["tp"].tolist() == np.bincount(truth.frame[seen], minlength=61)[1:].tolist()


def test_a_flat_result_still_gets_recall_by_depth():
    truth, result = movie(z=True)
    flat = Points(result.coordinates[:, :2], result.frame, axes="xy")
    found = score(truth.replace(axes=("x", "y", "z")), flat)
    assert found.tables["by_depth"]["tp"].sum() == found.values["tp"]
    assert "fp" not in found.tables["by_depth"]


def test_axes_count_by_name():
    sides = movie(z=True)
    turned = (Points(side.coordinates[:, ::-1], side.frame, axes="zyx") for side in sides)
    assert score(*turned).values == score(*sides).values


def test_pairs_keep_the_input_rows_within_a_border():
    truth, result = Points([[5, 5], [500, 150], [500, 250]]), Points([[500, 240], [5, 5], [501, 150]])
    found = score(truth, result, border=100, field=[1000, 300], pairs=True)
    assert listed(found) == [(1, 2)]
    assert (found.values["fp"], found.values["fn"]) == (0, 0)


@pytest.mark.parametrize("parameters", [{}, {"photon_quantile": 0.25, "border": 450, "field": 6400}])
@pytest.mark.parametrize("up_front", [True, False])
def test_live_totals_equal_the_batch(parameters, up_front):
    truth, result = movie(z=True, frames=12)
    result = result.take(result.frame != 5)
    parameters = {"pairs": True, **parameters}
    with scopescore.live(truth if up_front else None, ["challenge"], {"challenge": parameters}) as session:
        for frame in range(1, 13):
            session.add(result.during(frame, frame), None if up_front else truth.during(frame, frame))
    live, batch = session.scores["challenge"], score(truth, result, **parameters)
    assert live.values == pytest.approx(batch.values)
    assert live.tables.keys() == batch.tables.keys()
    for name, table in batch.tables.items():
        for heading, column in table.items():
            same = np.testing.assert_equal if heading == "error" else np.testing.assert_allclose
            same(live.tables[name][heading], column)


def test_is_a_default_only_frame_by_frame_in_nm(api):
    truth, result = (side.replace(source=scopescore.data.Source(kind="localizations")) for side in movie())
    assert list(api.score(truth, result)) == ["rmsmd", "challenge"]
    for sides in (
        (truth.replace(frame=None), result),
        (truth.replace(frame=None), result.replace(frame=None)),
        (truth, result.renumbered(100)),
        (truth.replace(unit="px"), result.replace(unit="px")),
        (truth.replace(unit=None), result.replace(unit=None)),
    ):
        assert list(api.score(*sides)) == ["rmsmd"]
    with scopescore.live(truth.replace(frame=None)) as session:
        session.add(result.during(1, 1))
    assert list(session.scores) == ["rmsmd"]


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"border": 10}, "INVALID_PARAMETER"),
        ({"border": 450, "field": 64}, "INVALID_PARAMETER"),
        ({"min_photons": 1, "photon_quantile": 0.5}, "INVALID_PARAMETER"),
        ({"min_photons": 1}, "INPUT_INCOMPLETE"),
    ],
)
def test_refusals(parameters, reason):
    with pytest.raises(InputError) as refusal:
        score(*pooled(*movie()), **parameters)
    assert refusal.value.reason == reason


@pytest.mark.parametrize("parameters", [{}, {"photon_quantile": 0.5, "pairs": True}])
def test_an_empty_truth(parameters):
    found = score(Points(np.empty((0, 2))), [[1, 2]], **parameters)
    assert (found.values["fp"], found.values["jaccard"]) == (1, 0)
    assert found.undefined["recall"] == "the truth has no points"


def test_plain_function():
    assert challenge([[0, 0], [1000, 0]], [[3, 4]], lateral=5)["rmse_lateral"] == 5


def test_depths_that_only_some_blocks_know_stay_with_their_points():
    scorer, totals = CHALLENGE.open(CHALLENGE.parameters(photon_quantile=0)), {}
    for frame, (known, found) in enumerate((({}, 9000), ({"z": [250, 250]}, 0))):
        truth = Points([[0, 0], [5000, 0]], [frame] * 2, attributes={"photons": [9, 1], **known})
        scorer.add(Block(truth, Points([[found, 0]], [frame]), totals))
    depth = scorer.report().tables["by_depth"]
    assert [depth[name].tolist() for name in ("z_from", "tp", "fn")] == [[200], [1], [0]]
