"""Declared pooling must give what the metric itself gives."""

from contextlib import suppress

import numpy as np
import pytest

import scopescore
from scopescore import Masks, Points
from scopescore.comparison.judge import Judge
from scopescore.comparison.pool import AVERAGED, REFUTED
from scopescore.plugin import Metric, Pooling, Report, Value, hookimpl
from scopescore.plugin.registry import Registry, installed
from scopescore.testing import scenes
from tests.comparison.scenes import colony, emitters, fitted, with_lineage


def localizations(seed, dimensions=2):
    truth = emitters(seed, frames=10 + 5 * seed, each=3 + seed, dimensions=dimensions)
    return truth, fitted(truth, seed + 50, recall=0.3 * seed)


def volumes(seed):
    return localizations(seed, 3)


def cells(seed):
    return colony(seed, 3 + seed), colony(seed, 3 + seed, lost=0.2 * seed)


def lineages(seed):
    return tuple(map(with_lineage, cells(seed)))


def particles(seed):
    rng = np.random.default_rng(seed)
    frame, track = (each.ravel() for each in np.indices((6, 4 + seed)))
    truth = Points(np.column_stack([100 * track, frame]), frame, track)
    result = truth.replace(coordinates=truth.coordinates + rng.normal(0, 2, (len(truth), 2)))
    return truth, result.take(result.id != 1)


CASES = [
    ("rmsmd", {}, localizations),
    ("rmsmd", {"mode": "frame"}, localizations),
    ("detection", {"radius": 50}, localizations),
    ("challenge", {}, localizations),
    ("challenge", {"matching": "optimal"}, volumes),
    ("particles", {"gate": 4}, particles),
    ("segmentation", {}, cells),
    ("tracking", {}, cells),
    ("instances", {}, cells),
    ("instances", {"by_image": True}, cells),
    ("ctc", {}, lineages),
    ("ctc", {"weights": {"fp": 3, "ea": 2}}, lineages),
]


def test_every_built_in_pooling_has_a_case():
    declaring = {name for name, metric in installed().metrics.items() if metric.pooling}
    assert declaring == {name for name, _, _ in CASES}


@pytest.mark.parametrize(("metric", "parameters", "scene"), CASES)
def test_all_rows_and_the_totals_give_the_metrics_own_values(metric, parameters, scene):
    score = scopescore.score(*scene(1), metric, {metric: parameters})[metric]
    terms = Judge().terms(metric, score)
    assert set(terms.pooling.names) <= installed().metric(metric).values.keys()
    assert not terms.refuted
    assert terms.separable == {name for name in score.values if not terms.pooling.why_inseparable(name)}
    for sums, names in ((terms.total, terms.names), (terms.by_frame.sum(axis=-1), terms.separable)):
        for name in names:
            assert terms.values(sums)[name] == pytest.approx(score.values[name], rel=1e-12), name


def joined(first, second):
    """One movie after the other, too far apart for any partner or link."""
    if isinstance(first, Masks):
        later = np.where(np.asarray(second) > 0, np.asarray(second) + 1000, 0)
        labels = np.concatenate([np.asarray(first), later])
        if first.lineage is None:
            return Masks(labels, "TYX", labels_are_tracks=True)
        rows = np.asarray(second.lineage) + np.array([1000, len(first), len(first), 0])
        return Masks(labels, "TYX", lineage=np.vstack([first.lineage, rows]))
    return first.replace(
        coordinates=np.vstack([first.coordinates, second.coordinates + 2**22]),
        frame=np.concatenate([first.frame, second.frame + 1000]),
        id=None if first.id is None else np.concatenate([first.id, second.id + 1000]),
    )


@pytest.mark.parametrize(("metric", "parameters", "scene"), CASES)
def test_pooled_data_sets_equal_one_long_movie(metric, parameters, scene):
    truth, result = ({"a": a, "b": b} for a, b in zip(scene(1), scene(2), strict=True))
    comparison = scopescore.compare(truth, [result], metric, {metric: parameters}, data=["a", "b"])
    whole = scopescore.score(joined(*truth.values()), joined(*result.values()), metric, {metric: parameters})
    pooled = {
        name: each.value
        for key, each in comparison.pooled.estimates["result_1"].items()
        if each.value is not None and each.why != AVERAGED and "long_term" not in (name := key.split(".")[1])
    }
    assert len(pooled) >= 6
    assert pooled == pytest.approx({name: whole[metric].values[name] for name in pooled}, rel=1e-7)


def test_an_empty_result_on_one_data_set_is_not_dropped_from_the_pool():
    truth, result = localizations(2)
    results = {"lazy": {"a": truth, "b": result.take(slice(0))}, "honest": {"a": result, "b": result}}
    pooled = scopescore.compare({"a": truth, "b": truth}, results, data=["a", "b"], by="rmsmd.rmsmd").pooled
    assert pooled.ranking.order == ["honest"]
    assert pooled.estimates["lazy"]["challenge.recall"].value == 0.5


def test_a_value_without_a_rule_is_averaged_and_says_so():
    truth, result = ({"a": a, "b": b} for a, b in zip(cells(1), cells(2), strict=True))
    comparison = scopescore.compare(truth, {"x": result, "y": truth}, data=["a", "b"], by="instances.mean_ap")
    own = [comparison.entry("x", data).scores["instances"].values["mean_ap"] for data in "ab"]
    assert comparison.pooled.estimates["x"]["instances.mean_ap"].value == pytest.approx(np.mean(own))
    assert "the mean of instances.mean_ap over the data sets" in comparison.ranking.verdict


class Spread:
    def __init__(self, parameters):
        pass

    def add(self, block):
        self.points = block.result

    def report(self):
        x, frame = self.points.coordinates[:, 0], self.points.frame
        frames = self.points.frames
        table = {"frame": frames, "count": np.bincount(frame)[frames]}
        table |= {name: [how(x[frame == each]) for each in frames] for name, how in self.HOW.items()}
        return Report({"count": len(x)} | {name: how(x) for name, how in self.HOW.items()}, {"frames": table})

    HOW = {"mean": np.mean, "median": np.median}  # noqa: RUF012


def test_an_outside_metric_gets_intervals_only_where_its_declaration_is_true():
    class Plugin:
        @hookimpl
        def scopescore_metrics(self):
            values = {"count": Value("")} | dict.fromkeys(Spread.HOW, Value("", better="lower"))
            pooling = Pooling(sums=("count",), means=dict.fromkeys(Spread.HOW, ("count",)))
            return [
                Metric(
                    name="spread",
                    summary="",
                    scorer=Spread,
                    values=values,
                    tables={"frames": ""},
                    pooling=pooling,
                )
            ]

    (registry := Registry()).add(Plugin())
    points = emitters(0)
    estimates = scopescore.compare(points, [points], "spread", registry=registry).overall.estimates[
        "result_1"
    ]
    assert estimates["spread.mean"].interval[0] < 1e4 < estimates["spread.mean"].interval[1]
    assert estimates["spread.median"].interval is None
    assert estimates["spread.median"].why == REFUTED

    both = {"a": points, "b": emitters(1)}
    pooled = scopescore.compare(both, [both], "spread", data=["a", "b"], registry=registry).pooled
    x = np.concatenate([each.coordinates[:, 0] for each in both.values()])
    assert pooled.estimates["result_1"]["spread.mean"].value == pytest.approx(x.mean())
    median = pooled.estimates["result_1"]["spread.median"]
    assert (median.value, median.why) == (None, REFUTED)


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        *((metric, parameters) for metric, parameters, _ in CASES),
        ("rmsmd", {"mode": "frame", "align": "rigid"}),
        ("challenge", {"border": 100, "field": 1000}),
        ("segmentation", {"frames": "common", "frame_step": 2}),
        ("tracking", {"frames": "all"}),
    ],
)
def test_no_empty_frame_or_side_refutes_a_built_in_pooling(metric, parameters):
    scores = []
    for scene in scenes().values():
        with suppress(scopescore.InputError):
            scores.append(scopescore.score(scene.truth, scene.result, metric, {metric: parameters})[metric])
    assert scores
    assert not any(Judge().terms(metric, score).refuted for score in scores)
