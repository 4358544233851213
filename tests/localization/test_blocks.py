"""Scoring block by block, as a live session does, against one batch call and brute force."""

import importlib
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scopescore
from scopescore import InputError, Points
from scopescore.plugin import Block, Undefined
from scopescore_plugins.localization.declarations import DETECTION, RMSMD
from tests.localization import brute

FRAMES = 12
POOLED = [
    (RMSMD, {"partners": True}),
    (DETECTION, {"radius": 2}),
    (DETECTION, {"radius": 1, "fn_rule": "region"}),
    (RMSMD, {"partners": True, "align": "rigid"}),
]
FRAME_WISE = [
    (RMSMD, {"partners": True, "mode": "frame"}),
    (RMSMD, {"partners": True, "mode": "time", "time_scale": 2}),
    (RMSMD, {"partners": True, "mode": "frame", "align": "rigid"}),
    (RMSMD, {"mode": "time", "time_scale": 2, "align": "rigid"}),
]
NOTHING = Points(np.empty((0, 2)))


def opened(jobs):
    return [metric.open(metric.parameters(**given)) for metric, given in jobs]


def reports(jobs, blocks, whole_truth=False):
    scorers, totals = opened(jobs), {}
    for truth, result in blocks:
        block = Block(truth, result, totals, whole_truth=whole_truth and not totals)
        for scorer in scorers:
            scorer.add(block)
        latest = [scorer.report() for scorer in scorers]
    return latest


@st.composite
def movies(draw):
    """Lattice points, so that ties and repeats abound, and the frames at which blocks begin."""
    rng, width = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([3, 12, 60]))
    sizes = [draw(st.sampled_from([0, 1, 5, 60, 500])) for _ in range(2)]
    truth, result = (
        Points(
            rng.integers(width, size=(size, 2)), np.sort(rng.integers(FRAMES, size=size)), empty_frames=[0]
        )
        for size in sizes
    )
    cuts = np.flatnonzero(rng.random(FRAMES - 1) < draw(st.sampled_from([0.2, 1]))) + 1
    return truth, result, [(first, stop - 1) for first, stop in pairwise([0, *cuts, FRAMES])]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert one.values == {
            name: pytest.approx(value, rel=1e-12) if isinstance(value, float) else value
            for name, value in other.values.items()
        }
        np.testing.assert_equal(one.tables, other.tables)


def assert_brute_force(found, truth, result):
    if not len(truth) or not len(result):
        assert isinstance(found[0].values["rmsmd"], Undefined)
        return
    definitions = (
        brute.rmsmd(truth, result),
        brute.detection(truth, result, 2, "nearest"),
        brute.detection(truth, result, 1, "region"),
    )
    for report, expected in zip(found, definitions, strict=False):
        values = {
            name: np.nan if isinstance(value, Undefined) else value for name, value in report.values.items()
        }
        assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-12, nan_ok=True)


@given(movies(), st.booleans())
def test_a_truth_given_whole(movie, with_frames):
    truth, result, spans = movie
    truth = (truth if with_frames else Points(truth.coordinates)).kept()
    blocks = [(NOTHING if span[0] else truth, result.during(*span)) for span in spans]
    found = reports(POOLED, blocks, with_frames)
    assert_same(found, reports(POOLED, [(truth, result)]))
    # A second session reuses the truth's index, which the first must have left as it was.
    assert_same(found, reports(POOLED, blocks, with_frames))
    rows = brute.distinct_rows(truth.coordinates) if with_frames else slice(None)
    assert_brute_force(found, truth.coordinates[rows], result.coordinates)


@given(movies())
def test_a_truth_that_arrives_with_its_frames(movie):
    truth, result, spans = movie
    found = reports(POOLED + FRAME_WISE, [(truth.during(*span), result.during(*span)) for span in spans])
    assert_same(found, reports(POOLED + FRAME_WISE, [(truth, result)]))
    assert_brute_force(found, truth.coordinates[brute.distinct_rows(truth.coordinates)], result.coordinates)


def test_frames_that_have_not_met_yet_are_undefined_and_no_error():
    lone = [(Points([[0, 0]], [0]), NOTHING), (NOTHING, Points([[3, 4]], [1]))]
    assert reports(FRAME_WISE, lone)[0].values["rmsmd"] == Undefined("no frame has points on both sides")
    met = reports(FRAME_WISE, [*lone, (Points([[0, 0]], [2]), Points([[3, 4]], [2]))])[0].values
    assert (met["rmsmd"], met["frames_left_out"], met["points_left_out"]) == (5, 2, 2)


def test_a_truth_without_frames_is_neither_extended_nor_paired_with_a_second_frame():
    first = Points([[0, 0]]), Points([[1, 1]], [0])
    with pytest.raises(InputError, match="whole"):
        reports(POOLED, [first, (Points([[5, 5]]), Points([[1, 1]], [1]))])
    with pytest.raises(InputError, match="no frame numbers"):
        reports(FRAME_WISE, [first, (NOTHING, Points([[1, 1]], [1]))])


@pytest.mark.parametrize("whole", [True, False])
def test_neither_a_reused_buffer_nor_later_frames_change_what_was_scored(whole):
    rng = np.random.default_rng(0)
    data, buffer = rng.uniform(0, 100, (8, 2, 50, 2)), np.empty((2, 50, 2))
    jobs = POOLED if whole else POOLED + FRAME_WISE

    def blocks(through_buffer):
        for frame, sides in enumerate(data):
            buffer[:] = sides
            truth, result = (
                Points(side, np.full(50, frame)) for side in (buffer if through_buffer else sides)
            )
            yield (NOTHING if frame else truth.replace(frame=None)) if whole else truth, result

    assert_same(reports(jobs, blocks(True)), reports(jobs, blocks(False)))
    scorers, totals, kept = opened(jobs), {}, []
    for sides in blocks(False):
        block = Block(*sides, totals)
        for scorer in scorers:
            scorer.add(block)
        kept.append([scorer.report() for scorer in scorers])
    assert_same(kept[2], reports(jobs, list(blocks(False))[:3]))


def test_memory_stays_flat_against_a_whole_truth():
    rng = np.random.default_rng(0)
    held = []

    def blocks():
        for frame in range(200):
            held.append(tracemalloc.get_traced_memory()[0])
            yield NOTHING if frame else Points(rng.random((500, 2))), Points(rng.random((500, 2)))

    jobs = [(RMSMD, {}), (DETECTION, {"radius": 0.1})]
    reports(jobs, [(Points([[0, 0]]), Points([[0, 0]]))])
    tracemalloc.start()
    try:
        reports(jobs, blocks())
    finally:
        tracemalloc.stop()
    assert held[-1] - held[20] < 180 * 500, "less than a byte for each further estimate"


@pytest.mark.parametrize(
    ("metric", "given", "step"),
    [
        ("rmsmd", {"mode": "frame"}, "distances._score_frames"),
        ("challenge", {}, "matched.challenge._outcomes"),
        ("rmsmd", {}, "neighbours._final_partners"),
    ],
)
def test_a_live_frame_and_the_totals_share_their_work(metric, given, step, monkeypatch):
    path, name = f"scopescore_plugins.localization.{step}".rsplit(".", 1)
    calls, module = [], importlib.import_module(path)
    work = getattr(module, name)
    truth = Points([[0, 0], [500, 0]], None if name == "_final_partners" else [0, 1])
    with scopescore.live(truth, metric, {metric: given}) as session:
        session.add([[1, 1]])
        monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or work(*arguments))
        session.add([[501, 1]])
        assert len(calls) == 1
