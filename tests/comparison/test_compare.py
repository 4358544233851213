import csv
import json

import numpy as np
import pytest

import scopescore
from scopescore import InputError, Masks, Points, ScopescoreError
from scopescore.cli.standings import brief
from scopescore.comparison.comparing import default_names
from tests.comparison.scenes import colony, emitters, fitted, save
from tests.servers import run_command

TRUTH = emitters(0)
GOOD, POOR = fitted(TRUTH, 1, recall=0.9), fitted(TRUTH, 2, recall=0.6)


@pytest.fixture
def compare(api):
    return lambda *given, **named: scopescore.compare(
        *given, **named, remote=None if api is scopescore else api
    )


def test_values_are_those_of_score_and_the_lead_is_clear(compare):
    comparison = compare(TRUTH, {"poor": POOR, "good": GOOD}, by="challenge.jaccard")
    for name, result in (("poor", POOR), ("good", GOOD)):
        for metric, score in scopescore.score(TRUTH, result).items():
            estimates = comparison.overall.estimates[name]
            assert {value: estimates[f"{metric}.{value}"].value for value in score.values} == score.values
    assert comparison.entry("good").counts["result"] == {"points": len(GOOD), "frames": 40}
    ranking = comparison.ranking
    assert (ranking.order, ranking.winner, ranking.leads[0].within_noise) == (["good", "poor"], "good", False)
    assert "any frame" in comparison.overall.estimates["good"]["rmsmd.rmsmd"].why
    here = scopescore.compare(TRUTH, {"poor": POOR, "good": GOOD}, by="challenge.jaccard")
    assert comparison.overall == here.overall
    json.dumps(comparison.to_dict(), allow_nan=False)


def test_lower_can_be_better_ties_have_no_winner_and_without_by_nobody_wins():
    assert scopescore.compare(TRUTH, {"a": POOR, "b": GOOD}, by="rmsmd.rmsmd").ranking.order == ["b", "a"]
    tied = scopescore.compare(TRUTH, {"a": GOOD, "b": GOOD, "c": POOR}, by="challenge.f1").ranking
    assert (tied.winner, tied.verdict) == (None, "a and b tie by challenge.f1.")
    assert scopescore.compare(TRUTH, [POOR, GOOD]).ranking is None


def test_a_small_lead_is_within_the_noise():
    ranking = scopescore.compare(TRUTH, [fitted(TRUTH, 3), fitted(TRUTH, 4)], by="challenge.recall").ranking
    assert ranking.leads[0].within_noise
    assert "within the noise" in ranking.verdict


def test_an_unreadable_result_is_marked_and_the_rest_ranked(compare, tmp_path):
    (broken := tmp_path / "broken.csv").write_text("frame,x [nm],y [nm]\n1,2,oops\n")
    comparison = compare(TRUTH, {"x": broken, "y": tmp_path / "none.csv", "z": GOOD}, by="rmsmd.rmsmd")
    assert [entry.error and entry.error.reason for entry in comparison.entries] == [
        "DAMAGED_ROW",
        "FILE_NOT_FOUND",
        None,
    ]
    assert (comparison.ranking.order, list(comparison.ranking.left_out)) == (["z"], ["x", "y"])
    with pytest.raises(InputError, match="oops"):
        compare(TRUTH, [broken])


@pytest.mark.parametrize("flat_as", ["no column", "zeros"])
def test_different_dimensions_are_not_ranked(compare, flat_as):
    truth = emitters(0, dimensions=3)
    deep = fitted(truth, 1)
    flat = deep.replace(coordinates=deep.coordinates * [1, 1, 0])
    if flat_as == "no column":
        flat = deep.replace(coordinates=deep.coordinates[:, :2].copy(), axes=("x", "y"))
    comparison = compare(truth, {"deep": deep, "flat": flat}, by="rmsmd.rmsmd")
    assert (comparison.ranking.order, comparison.ranking.winner) == ([], None)
    assert "deep: 3-D; flat: 2-D" in comparison.ranking.verdict
    assert "challenge.jaccard" in comparison.overall.incomparable


@pytest.mark.parametrize(
    ("by", "parameters", "is_ranked"),
    [
        ("rmsmd.rmsmd", {"mode": "frame"}, False),
        ("rmsmd.msmd", {"mode": "frame"}, False),
        ("rmsmd.kernel_msmd", {"mode": "frame"}, False),
        ("segmentation.f", {"frames": "common", "max_distance": 20}, False),
        ("segmentation.f", {"max_distance": 20}, True),
        ("challenge.rmse_lateral", {}, True),
    ],
)
def test_a_result_cannot_win_by_leaving_frames_out(by, parameters, is_ranked):
    results = {"whole": GOOD, "part": GOOD.take(GOOD.frame < 30)}
    ranking = scopescore.compare(TRUTH, results, parameters={by.split(".")[0]: parameters}, by=by).ranking
    assert bool(ranking.order) == is_ranked
    assert (
        is_ranked
        or "on different frames (whole: all 40; part: all but 30, 31, 32 and 7 others)" in ranking.verdict
    )


def test_false_points_in_frames_without_truth_count_and_are_ranked():
    truth = TRUTH.take(TRUTH.frame % 5 > 0)
    results = {"stray": GOOD, "clean": GOOD.take(GOOD.frame % 5 > 0)}
    comparison = scopescore.compare(truth, results, by="challenge.jaccard")
    assert (comparison.ranking.order, comparison.ranking.leads[0].within_noise) == (["clean", "stray"], False)


def test_outlines_and_positions_are_not_ranked_against_true_masks():
    centres = Points([[4, 4]] * 3, [0, 1, 2])
    ranking = scopescore.compare(
        colony(0, 3), {"a": colony(1, 3, 0.2), "b": centres}, by="segmentation.f"
    ).ranking
    assert "different rules (a: masks; b: points)" in ranking.verdict


def test_true_masks_are_decoded_once():
    images, decoded = np.asarray(colony(0, 6)), []
    truth = Masks([lambda at=at: decoded.append(at) or images[at] for at in range(6)], "TYX")
    comparison = scopescore.compare(truth, [colony(seed, 6, 0.2) for seed in range(4)], "instances")
    assert sorted(decoded) == list(range(6))
    assert (
        comparison.entries[3].scores["instances"].values
        == scopescore.score(truth, colony(3, 6, 0.2))["instances"].values
    )


def test_a_true_point_set_is_indexed_once(monkeypatch):
    from scopescore_plugins.localization import sides

    built, build = [], sides._index_whole
    monkeypatch.setattr(sides, "_index_whole", lambda truth: built.append(truth) or build(truth))
    scopescore.compare(TRUTH, [GOOD, POOR, GOOD], "rmsmd")
    assert len(built) == 1


def test_results_without_a_truth_and_against_a_stored_one(remote):
    alone = scopescore.compare(None, {"a": colony(1, 5, 0.3), "b": colony(0, 5)}, by="statistics.count_drops")
    assert alone.ranking.winner == "b"
    remote.references.add("compared", TRUTH)
    stored = scopescore.compare("ref:compared", [GOOD, POOR], by="challenge.f1", remote=remote, tags=["two"])
    assert stored.overall == scopescore.compare(TRUTH, [GOOD, POOR], by="challenge.f1").overall
    assert len(remote.history.list(["two"])) == 2
    remote.references.delete("compared@1")


def test_a_lost_server_ends_the_comparison(remote, monkeypatch):
    calls, score = [], remote.score

    def once(*given, **named):
        if calls:
            raise ScopescoreError("UNAVAILABLE", "gone")
        calls.append(1)
        return score(*given, **named)

    monkeypatch.setattr(remote, "score", once)
    with pytest.raises(ScopescoreError, match="gone"):
        scopescore.compare(TRUTH, [GOOD, POOR], remote=remote)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "rmsmd"}, "METRIC.VALUE"),
        ({"by": "rmsmd.rmsd"}, "did you mean 'rmsmd'"),
        ({"by": "rmsmd.truth_points"}, "neither more nor less"),
        ({"by": "detection.jac"}, "radius"),
        ({"metrics": "nope"}, "unknown metric"),
        ({"metrics": "rmsmd", "parameters": {"challenge": {"lateral": 5}}}, "not among the metrics"),
        ({"confidence": 95}, "confidence"),
        ({"data": ["a", "a"]}, "name of its own"),
        ({"data": ["a"]}, "put {data} in its path"),
    ],
)
def test_a_faulty_request_is_refused_before_anything_is_read(compare, options, message):
    with pytest.raises(InputError) as refusal:
        compare("no-such-truth.csv", ["no-such-result.csv"], **options)
    assert message in refusal.value.message


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ([], []),
        (["x/a.csv", "x/b.csv"], ["a", "b"]),
        (["a/locs.csv", "b/locs.csv"], ["a", "b"]),
        (["a/*.tif", "b/*.png"], ["a", "b"]),
        (["a/{data}.csv", "b/{data}.csv"], ["a", "b"]),
        (["a.csv", "a.hdf5"], ["a.csv", "a.hdf5"]),
        (["a/1.csv", "a/2.csv", "b/1.csv"], ["a/1", "a/2", "b/1"]),
        (["a.csv", "a.csv"], ["result_1", "result_2"]),
    ],
)
def test_results_are_named_by_what_differs(paths, names):
    assert default_names(paths) == names


def test_the_command_pools_data_sets_and_keeps_names_inert(tmp_path):
    for data, seed in (("one", 0), ("two", 1)):
        save(truth := emitters(seed), tmp_path / data / "truth.csv")
        save(fitted(truth, 5, 0.9), tmp_path / data / "good.csv")
        poor = fitted(truth, 6, 0.5)
        save(poor.replace(coordinates=poor.coordinates[:, ::-1]), tmp_path / data / "swapped.csv")
    results = ["{data}/good.csv", "@sum={data}/swapped.csv", "{data}/absent.csv"]
    options = ["--data", "one", "--data", "two", "--by", "challenge.recall", "--set", "@sum.swap_xy=true"]
    done = run_command(
        "compare",
        "{data}/truth.csv",
        *results,
        *options,
        "--tables",
        "out",
        "--report",
        "r.html",
        cwd=tmp_path,
    )
    assert done.returncode == 2, done.stderr
    assert "absent on two: result: no file matches" in done.stderr
    assert done.stdout.count("good is best by challenge.recall, and its lead is beyond the noise.") == 3
    rows = list(csv.DictReader((tmp_path / "out/comparison.csv").read_text().splitlines()))
    (row,) = (
        row for row in rows if (row["pooled"], row["result"], row["name"]) == ("true", "'@sum", "recall")
    )
    assert 0.4 < float(row["low"]) < float(row["value"]) < float(row["high"]) < 0.55
    assert "beyond the noise" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_dense_fitters_are_ordered_oppositely_and_cellstar_beats_tracker(shared):
    truth, *fitters = (
        shared / f"data/smlm/pairs/dense_{name}.csv"
        for name in ("truth", "thunderstorm_multi", "thunderstorm_single")
    )
    orders = [
        scopescore.compare(truth, fitters, by=by).ranking.order for by in ("rmsmd.rmsmd", "challenge.jaccard")
    ]
    assert orders[0] == orders[1][::-1] == ["dense_thunderstorm_single", "dense_thunderstorm_multi"]
    truth, *trackers = (
        shared / "data/cells/yit/TestSet3" / name for name in ("GroundTruth", "Tracker", "CellStar")
    )
    answer = json.loads(run_command("compare", truth, *trackers, "--by", "tracking.f", "--json").stdout)
    assert answer["ranking"]["order"] == ["CellStar", "Tracker"]
    assert "needs 20 frames" in answer["ranking"]["verdict"]


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [("god", "pixel_size", "result 'god'; did you mean 'good'"), ("good", "pixelsize", "good parameter")],
)
def test_a_mistyped_setting_of_one_result_is_refused(name, setting, message):
    with pytest.raises(InputError, match=message):
        scopescore.compare(TRUTH, {"good": GOOD, "poor": POOR}, parameters={name: {setting: 100}})


def test_a_name_with_dots_takes_settings_and_a_table_in_the_way_is_refused_at_once(tmp_path):
    save(TRUTH, tmp_path / "truth.csv")
    save(GOOD, tmp_path / "fit.v1.csv")
    save(GOOD.replace(frame=GOOD.frame + 500), tmp_path / "fit.v2.csv")
    command = (
        "compare truth.csv fit.v1.csv fit.v2.csv --set fit.v2.frame_shift=-500 --by challenge.f1 --tables ."
    )
    done = run_command(*command.split(), cwd=tmp_path)
    assert "fit.v1 and fit.v2 tie" in done.stdout, done.stderr
    again = run_command(*command.split(), cwd=tmp_path)
    assert (again.returncode, again.stdout) == (2, "")
    assert "comparison.csv already exists" in again.stderr


def test_a_path_for_several_data_sets_asks_for_their_names():
    with pytest.raises(InputError, match="name each data set with --data"):
        scopescore.compare("{data}/truth.csv", ["{data}/result.csv"])


def test_a_share_short_of_one_is_not_printed_as_one():
    assert [brief(each) for each in (0.99996, 1.0, 0.123456, 12345.6)] == ["0.99996", "1", "0.1235", "12346"]
