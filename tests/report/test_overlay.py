"""What the viewer draws is what was scored."""

from collections import Counter
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import scopescore
from scopescore import Masks, Points, Source
from scopescore.report.overlay import scene
from scopescore.report.overlay.shapes import Shapes, shapes
from tests.report.cases import EXAMPLES, blinks, boxes, cells

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.fixture
def scored(shown):
    def score_and_show(truth, result, *choice, api=scopescore, **keywords):
        scores = api.score(truth, result, *choice)
        return scores, shown(scores, truth=truth, result=result, backend=api, **keywords)

    return score_and_show


def paired(tp, fn, fp, **further):
    return Counter(found=tp, correct=tp, missed=fn, false=fp, **further)


def of_segmentation(scores):
    values = scores["segmentation"].values
    tp = values["correct"]
    return paired(tp, values["truth"] - tp, values["result"] - tp)


def of_tracking(scores):
    values = scores["tracking"].values
    return Counter(
        missed_link=values["truth"] - values["correct"], wrong_link=values["result"] - values["correct"]
    )


def test_every_class_of_cell_is_counted_as_scored(scored, api):
    scores, report = scored(*cells(), ["segmentation", "tracking", "instances"], api=api)
    assert report.views() == ["segmentation and tracking", "instances and tracking"]
    joins = Counter(split=1, merged=1)
    assert report.totals() == of_segmentation(scores) + of_tracking(scores) + joins
    tp, fn, fp = (scores["instances"].values[name] for name in ("tp", "fn", "fp"))
    assert report.view("instances and tracking").totals() == paired(tp, fn, fp) + of_tracking(scores) + joins


def test_the_worst_frame_is_first_and_the_slider_changes_the_picture(scored):
    _, report = scored(*cells(), "segmentation")
    assert [caption[:8] for caption in report.frames()] == ["Frame 6:", "Frame 5:", "Frame 4:"]
    assert len({report.picture() for _ in report.frames()}) == 3
    assert [caption[:8] for caption in report.order("time").frames()] == ["Frame 4:", "Frame 5:", "Frame 6:"]
    report.page.click("#previous")
    assert report.settle().text("#frame").startswith("Frame 5: 2 errors")
    assert report.counts() == paired(3, 1, 1)


def test_zoom_pan_and_hiding(scored):
    _, report = scored(*cells(), "segmentation")
    page, whole = report.page, report.slide(1).picture()
    page.locator("#canvas").scroll_into_view_if_needed()
    corner = page.locator("#canvas").bounding_box()
    x, y = page.evaluate("[view.x(74.5), view.y(44.5)]")
    x, y = x + corner["x"], y + corner["y"]
    page.mouse.move(x, y)
    assert "result 9: false" in report.text("#pointed")
    page.mouse.wheel(0, -400)
    zoomed = report.picture()
    page.mouse.move(x + 1, y)
    assert zoomed != whole
    assert "result 9: false" in report.text("#pointed")
    page.mouse.down()
    page.mouse.move(x - 100, y)
    page.mouse.up()
    page.mouse.move(x - 101, y)
    assert report.picture() != zoomed
    assert "result 9: false" in report.text("#pointed")
    page.click("#fit")
    assert report.picture() == whole
    page.uncheck("#class-false input")
    assert report.picture() != whole
    page.click("#next-error")
    assert "truth 1: missed" in report.text("#pointed")


@pytest.mark.parametrize("suffix", ["", ".csv"])
def test_cells_that_do_not_count_are_not_called_correct(scored, suffix):
    chosen = {"segmentation": {"border": 36, "image_size": [160, 160], "frame_step": 2}}
    scores, report = scored(
        EXAMPLES / f"cells/truth{suffix}", EXAMPLES / "cells/result.csv", "segmentation", chosen
    )
    totals = report.totals()
    assert totals.pop("truth_ignored") > 0 < totals.pop("result_ignored")
    assert totals == of_segmentation(scores)


def test_twin_positions_are_told_apart(scored):
    truth = Points([[5, 5], [50, 50]], unit="px")
    result = Points([[5, 5], [5, 5], [5, 5]], axes="yx", unit="px")
    assert scored(truth, result, "segmentation")[1].totals() == paired(1, 1, 2)


@pytest.mark.parametrize("limits", [{}, {"border": 600, "field": 5000, "photon_quantile": 0.3}])
def test_challenge_counts(scored, limits):
    scores, report = scored(*blinks(dimensions=3), "challenge", {"challenge": limits})
    expected = paired(*(scores["challenge"].values[name] for name in ("tp", "fn", "fp")))
    assert "projected onto the x-y plane" in report.text("#scene-notes")
    for title in ("challenge, frame by frame", "challenge, all frames together"):
        totals = report.view(title).totals()
        assert bool(totals.pop("truth_ignored", 0)) == bool(totals.pop("result_ignored", 0)) == bool(limits)
        assert totals == expected


@pytest.mark.parametrize("rule", ["nearest", "region"])
def test_detection_and_rmsmd_counts(scored, rule):
    chosen = {"detection": {"radius": 200, "fn_rule": rule}, "rmsmd": {"mode": "frame"}}
    scores, report = scored(*blinks(count=100), list(chosen), chosen)
    values, counts = scores["detection"].values, report.view("detection, all frames together").counts()
    assert [counts[name] for name in ("correct", "false", "missed")] == [
        values[name] for name in ("tp", "fp", "fn")
    ]
    pairs = scores["rmsmd"].values["kernel_pairs"]
    assert report.view("rmsmd, frame by frame").totals() == paired(pairs, 400 - pairs, 320 - pairs)


def drawn_positions(report):
    return [
        np.transpose(side)
        for side in report.page.evaluate("[shown.truth, shown.result].map(s => [s.x, s.y])")
    ]


def test_the_overlay_has_the_frames_axes_and_origin_of_the_scores(scored):
    source = Source(first_frame=1, origin="corner", pixel_size=(100, 100))
    truth = Points([[1000, 200, 7], [3000, 900, 8]], [1, 2], axes="xyz", unit="nm", source=source)
    other = replace(source, first_frame=0, origin="centre")
    result = Points([[150, 950], [850, 2950]], [0, 1], axes="yx", unit="nm", source=other)
    _, report = scored(truth, result, "challenge")
    assert report.slide(1).text("#frame").startswith("Frame 2: 0 errors")
    assert np.array(drawn_positions(report)).tolist() == [[[3000, 900]]] * 2
    assert "has no z" in report.text("#warnings")


def test_an_aligned_result_is_drawn_aligned(scored):
    truth = np.random.default_rng(1).uniform(0, 1000, (40, 2))
    turn = np.array([[np.cos(0.01), -np.sin(0.01)], [np.sin(0.01), np.cos(0.01)]])
    _, report = scored(truth, truth @ turn + 5, "rmsmd", {"rmsmd": {"align": "rigid"}})
    assert report.views() == ["rmsmd, all frames together, aligned"]
    np.testing.assert_allclose(*drawn_positions(report), atol=0.02)


def test_reader_settings_apply_once(scored):
    truth, result = blinks()
    moved = scopescore.read(EXAMPLES / "result.csv", shift=[30, 0])
    for sides, settings in [
        ((truth, result.renumbered(5)), {"result": {"frame_shift": -5, "shift": [30, 0]}}),
        ((EXAMPLES / "truth.csv", moved), {"truth": {"scale": 1.001}}),
    ]:
        scores, report = scored(*sides, "challenge", settings)
        assert (
            report.view("challenge, all frames together").counts()["correct"]
            == scores["challenge"].values["tp"]
        )


def test_tracks_of_particles(scored):
    truth = Points([[0, 0], [1, 0], [50, 0], [51, 0]], [0, 1, 0, 1], [1, 1, 2, 2])
    result = Points([[0, 1], [1, 1], [90, 9]], [0, 1, 1], [7, 7, 8])
    assert scored(truth, result, "particles", {"particles": {"gate": 5}})[1].totals() == paired(2, 2, 1)


def test_the_tracking_challenge(scored):
    truth, result = cells()
    lineages = (
        [[1, 4, 6, 0], [2, 4, 6, 0], [3, 4, 6, 0]],
        [[2, 4, 6, 0], [3, 4, 5, 0], [7, 6, 6, 0], [9, 5, 5, 0]],
    )
    truth, result = (
        Masks(
            [np.where(np.isin(image, [row[0] for row in rows]), image, 0) for image in side],
            "TYX",
            [4, 5, 6],
            lineage=rows,
        )
        for side, rows in zip((truth, result), lineages, strict=True)
    )
    scores, report = scored(truth, result, "ctc")
    values, totals = scores["ctc"].values, report.totals()
    drawn = [totals[name] for name in ("missed", "false", "merged", "missed_link", "wrong_link")]
    assert drawn == [values["fn"], values["fp"], values["ns"], values["ea"], values["ed"] + values["ec"]]
    assert all(drawn[:4])


@pytest.mark.parametrize("marked", [slice(1), slice(0)])
def test_frames_without_markers_are_not_called_correct(scored, marked):
    outlines, result = cells()
    truth = Masks(np.asarray(outlines)[marked], "TYX", [4][marked], parts={"outlines": outlines})
    scores, report = scored(truth, result, "ctc")
    assert report.totals()["correct"] == (scores["ctc"].values["vertices"] or 0)
    assert report.views() == ["ctc"] * len(truth) + ["ctc, SEG outlines"]


def test_the_outlines_of_seg_are_drawn_where_it_is_scored(scored):
    scores, report = scored(EXAMPLES / "ctc/01_GT", EXAMPLES / "ctc/01_RES", images=EXAMPLES / "ctc/01_RES")
    table = scores["ctc"].tables["frames"]
    assert list(report.view("ctc, SEG outlines").frames()) == [
        f"Frame {frame}: SEG {table['seg'][frame]:#.4g}{place} of 2 \u00b7 mask00{frame}.tif"
        for place, frame in ((1, 2), (2, 6))
    ]
    assert report.totals()["truth"] == scores["ctc"].values["seg_objects"]


def test_an_outlined_slice_is_drawn_with_that_slice_of_the_result(scored):
    slices = [boxes((1, 5, 5, 25, 25)), boxes((2, 10, 10, 20, 20), (3, 30, 30, 40, 40)), boxes()]
    result = Masks([np.stack(slices)], "TZYX", [7])
    outlines = Masks(slices[:2], "TZYX", [7, 7], planes=[0, 1])
    truth = result.replace(parts={"outlines": outlines})
    _, report = scored(truth, result, "ctc", images=np.stack(slices) > 0)
    report.view("ctc, SEG outlines")
    seen = [(caption[:38], report.counts(), *report.brightness((7, 7))) for caption in report.frames()]
    assert [each[:2] for each in seen] == [
        (f"Slice {plane} of frame 7, whose SEG is 1.000", Counter(truth=plane + 1, result=plane + 1))
        for plane in (0, 1)
    ]
    assert seen[0][2] > seen[1][2]
    assert "projected" not in report.text("#scene-notes")


def test_results_are_switched_on_the_same_frame(shown):
    truth, result = cells()
    comparison = scopescore.compare(
        truth, {"flawed": result, "perfect": truth}, "segmentation", by="segmentation.f"
    )
    report = shown(comparison).order("time").slide(1)
    assert report.page.locator("#results label").all_text_contents() == ["perfect", "flawed"]
    assert report.counts() == paired(4, 0, 0)
    assert report.choose("flawed").counts() == paired(3, 1, 1)


def test_results_without_a_truth_show_their_outlines(shown):
    truth, result = cells()
    report = shown(scopescore.compare(None, {"one": truth, "other": result.during(4, 5)}))
    assert report.totals() == {"result": 12}
    assert report.choose("other").totals() == {"result": 8}
    assert "not scored" in report.text("#frame")
    assert "statistics.cells" in report.text("#values")


def test_volumes_are_projected(scored):
    volume = np.stack([boxes((1, 5, 5, 25, 25)), boxes((2, 10, 10, 20, 20))])
    _, report = scored(
        Masks(volume, "ZYX"), Masks(volume * (volume == 1), "ZYX"), "instances", images=volume * 0.5
    )
    assert report.counts() == paired(1, 1, 0)
    assert "maximum along z" in report.text("#scene-notes")
    both, one, none = report.brightness((12, 12), (7, 7), (40, 40))
    assert both > one > none


@pytest.mark.parametrize(
    ("truth", "result"),
    [
        ([[1, 2]], np.empty((0, 2))),
        (np.empty((0, 2)), np.empty((0, 2))),
        ([[3, 3]], [[3, 3]]),
        ([1.0, 2.0], [1.5]),
        ([[1e30, 1e30]], [[1e30, 1e30]]),
        (np.eye(5) * 0.5, np.eye(5) * 0.4),
    ],
)
def test_odd_point_sets_are_drawn(scored, truth, result):
    counts = scored(truth, result, "rmsmd")[1].counts()
    assert (counts["found"] + counts["missed"], counts["correct"] + counts["false"]) == (
        len(truth),
        len(result),
    )


def test_what_is_left_out_is_said(scored, monkeypatch):
    monkeypatch.setattr("scopescore.report.page.SCENE_BYTES", 24_000)
    truth, result = blinks(frames=60, count=40)
    scores, report = scored(truth, result.take(result.frame != 37), "challenge")
    assert "of 60 frames are drawn (those with the most errors)" in report.text("#scene-notes")
    assert report.text("#frame").startswith("Frame 37: 40 errors")
    counts = report.view("challenge, all frames together").counts()
    assert "outside the dashed window" in report.text("#scene-notes")
    assert 0 < counts["correct"] < scores["challenge"].values["tp"]
    assert len(report.text("#scenes")) < 26_000


@given(arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=2), elements={"max_value": 5}))
@pytest.mark.parametrize("strip", [30, 2**16])
def test_outlines_enclose_just_their_pixels(strip, image):
    from matplotlib.path import Path

    with patch("scopescore.report.overlay.tracing._STRIP_PIXELS", strip):
        described = shapes(Masks(image), 0).described(3)
    assert described["labels"] == np.setdiff1d(image, [0]).tolist()
    centres = np.indices(image.shape)[::-1].reshape(2, -1).T
    for label, outline in zip(described["labels"], described["outlines"], strict=True):
        inside = np.zeros(image.size, bool)
        for x, y, letters in outline:
            steps = np.transpose(np.divmod(np.frombuffer(letters.encode(), np.uint8).astype(int) - 97, 5)) - 2
            assert not steps.sum(axis=0).any()
            inside ^= Path(np.cumsum([(x, y), *steps], axis=0) / 2).contains_points(centres)
        assert (inside == (image == label).ravel()).all()


@pytest.mark.parametrize("count", [300, 350_000])
def test_a_window_holds_every_object_in_it_and_is_full(count):
    rng = np.random.default_rng(count)
    sides = [Shapes(np.arange(size), rng.random((size, 2))) for size in (count, count // 2, 5)]
    codes = tuple(np.uint8(side.centres[:, 0] < 0.2) for side in sides[:2])
    (left, top, right, bottom), kept = scene._window(sides, codes, (0, 0, 1, 1), 200)
    for side, rows in zip(sides, kept, strict=True):
        inside = (side.centres > (left + 1e-12, top + 1e-12)) & (
            side.centres < (right - 1e-12, bottom - 1e-12)
        )
        assert rows.tolist() == np.flatnonzero(inside.all(axis=1)).tolist()
    assert (len(kept[0]), left + right < 0.5) == (200, True)


def test_links_outside_the_window_are_left_out_with_their_cells(scored, monkeypatch):
    monkeypatch.setattr(scene, "MOST_MARKS", 150)
    places, frame = np.tile(np.indices((20, 20)).reshape(2, -1).T * 100.0, (2, 1)), np.repeat([0, 1], 400)
    truth = Points(places, frame, np.tile(np.arange(400), 2), unit="px")
    _, report = scored(truth, truth.replace(id=np.arange(800)), ["segmentation", "tracking"])
    counts = report.counts()
    assert 0 < counts["missed_link"] == counts["found"] <= 150
