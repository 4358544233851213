"""Numbering, bad frames and warnings."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

import scopescore
from scopescore import InputError, Masks, Points
from tests.cells.scenes import colony
from tests.live.movies import assert_same, blinking, events, frames_of, labelled

BAD_POINTS = {
    "NON_FINITE_COORDINATE": {"frame": [[1, np.nan]]},
    "INVALID_ARRAY": {"frame": [[1, 2], [3]]},
    "DIMENSION_MISMATCH": {"frame": [[1, 2, 3]]},
    "INVALID_UNIT": {"frame": Points([[1, 2]], unit="px")},
    "WRONG_INPUT_TYPE": {"frame": Masks(np.ones((4, 4), int))},
    "FILE_NOT_FOUND": {"frame": "no-such-frame.csv"},
    "INVALID_PARAMETER": {"frame": [[1, 2]], "truth": [[1, 2]]},
    "INVALID_ARRAY number": {"frame": [[1, 2]], "number": 2.5},
    "INVALID_ARRAY huge": {"frame": [[1, 2]], "number": 2**62},
    "NON_FINITE_COORDINATE numbered": {"frame": [[1, np.inf]], "number": 3},
}
BAD_MASKS = {
    "INVALID_LABEL": -np.ones((40, 48), int),
    "SHAPE_MISMATCH": np.ones((41, 48), int),
    "AMBIGUOUS_AXES": np.ones((3, 40, 48), int),
    "FRAMES_MISSING": Masks([], "TYX"),
    "DIMENSION_MISMATCH": Masks(np.ones((3, 40, 48), int), "ZYX"),
}


def refused(call, *arguments, **options):
    with pytest.raises(InputError) as caught:
        call(*arguments, **options)
    return caught.value.reason


@pytest.mark.parametrize("fault", BAD_POINTS)
def test_bad_points_cost_only_their_own_frame(api, fault):
    truth, result = blinking(5)
    parameters = {"rmsmd": {"mode": "frame"}, "detection": {"radius": 40}}
    with api.live(truth, None, parameters) as session:
        for number, frame in enumerate(frames_of(result), 1):
            if number == 3:
                assert refused(session.add, **BAD_POINTS[fault]) == fault.split()[0]
            else:
                assert session.add(Points(frame.coordinates, unit="nm")).first == number
    rest = result.take(result.frame != 3).replace(empty_frames=np.array([1, 2, 4, 5]))
    assert_same(session.scores, scopescore.score(truth, rest, None, parameters))
    assert events(session.scores, "frames_not_scored")[0]["count"] == 1


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize("fault", BAD_MASKS)
def test_a_bad_image_costs_only_its_own_frame(api, fault, at):
    truth, result = labelled(4)
    metrics, good = ["segmentation", "instances", "statistics"], [n for n in range(4) if n != at]
    with api.live(truth, metrics, totals_only=bool(at)) as session:
        for number, image in enumerate(result):
            if number == at:
                assert refused(session.add, BAD_MASKS[fault]) == fault
            else:
                assert session.add(image).first == number
    assert_same(
        session.scores, scopescore.score(truth, Masks([result[n] for n in good], "TYX", good), metrics)
    )


def test_a_fault_that_only_one_metric_sees_leaves_all_totals_alone(api):
    truth, result = colony(4, 12)
    with api.live(truth) as session:
        for frame in frames_of(result):
            twins = frame.replace(id=np.zeros_like(frame.id))
            assert refused(session.add, twins) == "DUPLICATE_ID"
            if frame.frames[0]:
                assert refused(session.add, frame.replace(id=None)) == "INPUT_INCOMPLETE"
            session.add(frame)
    assert_same(session.scores, scopescore.score(truth, result))


def test_numbers_are_given_or_carried_or_counted(api):
    point = [[0, 0]]
    with api.live(point, "rmsmd") as session:
        assert session.add(point).first == 0
        session.skip()
        assert session.add(point).first == 2
        assert session.add(point, number=10).first == 10
        assert refused(session.add, point, number=10) == "FRAME_OUT_OF_ORDER"
        assert refused(session.add, Points(point, [4])) == "FRAME_OUT_OF_ORDER"
        assert session.add(point).first == 11
        assert refused(session.add, [[np.nan, 0]], number=20) == "NON_FINITE_COORDINATE"
        assert session.add(point).first == 21
        update = session.add(Points(point * 2, [30, 32]))
        assert (update.first, update.last) == (30, 32)
        assert session.add(Points(point, [1]), number=40).first == 40
    assert session.scores["rmsmd"].values["result_points"] == 8


def test_a_number_moves_both_sides_alike(api):
    truth, result = Points([[0, 0], [9, 9]], [3, 4]), Points([[9, 9]], [4])
    with api.live(None, "rmsmd", {"rmsmd": {"mode": "frame"}}) as session:
        assert session.add(result, truth, number=7).frame["rmsmd"].values["rmsmd"] == 0
        assert refused(session.add, Points([[0, 0]], [20]), Points([[0, 0]], [21])) == "NO_SHARED_FRAME"


def test_the_first_number_is_not_guessed(api):
    with api.live(Points([[0, 0], [1, 1]], [5, 10]), "rmsmd") as session:
        assert refused(session.add, [[0, 0]]) == "AMBIGUOUS_FRAMES"
        session.add([[0, 0]], number=2)
        assert session.add([[0, 0]]).first == 3
    images = np.asarray(labelled(3)[0])
    with api.live(Masks(images, "TYX"), "instances") as session:
        assert refused(session.add, Masks(images[0], frame=1)) == "AMBIGUOUS_FRAMES"
    with api.live(Masks(images, "TYX"), "instances", {"truth": {"frame_shift": 1}}) as session:
        assert session.add(Masks(images[0], frame=1)).frame["instances"].values["f1"] == 1


def test_files_without_numbers_pair_by_name(api, tmp_path):
    images = dict(zip(["ant", "bee", "cat"], labelled(6)[0].loaders[::2], strict=True))
    for name, image in images.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", image())
    (tmp_path / "found").mkdir()
    for name in ("bee", "dog"):
        tifffile.imwrite(tmp_path / "found" / f"{name}_masks.tif", images["bee"]())
    with api.live(tmp_path, "instances") as session:
        assert session.add(tmp_path / "found/bee_masks.tif").frame["instances"].values["f1"] == 1
        assert refused(session.add, tmp_path / "found/dog_masks.tif") == "NO_SHARED_FRAME"


def test_a_metrics_warning_appears_once(api, caplog):
    truth, result = labelled(4)
    with api.live(truth, ["segmentation", "instances"]) as session:
        updates = [session.add(image > 0) for image in result]
    assert [len(events(update.frame, "mask_looks_binary")) for update in updates] == [1, 0, 0, 0]
    assert len(events(session.scores, "mask_looks_binary")) == 1
    assert sum("binary mask" in message for message in caplog.messages) == 1


def test_a_readers_warning_appears_once_for_each_side(api, caplog):
    points, settings = Points([[0, 0]], unit="nm"), {"pixel_size": 100}
    with api.live(points, "rmsmd", {"truth": settings, "result": settings}) as session:
        for _ in range(3):
            session.add(points)
    told = {event["input"]: event.get("repeats") for event in events(session.scores, "already_in_nm")}
    assert told == {"truth": None, "result": 2}
    assert sum("not in pixels" in message for message in caplog.messages) == 2


@pytest.mark.parametrize(
    "options", [{"metrics": "rmsd"}, {"every": {"rmsd": 2}}, {"every": {"rmsmd": 0}}, {"buffer": 0}], ids=str
)
def test_a_bad_request_is_refused_before_any_frame(api, options):
    with pytest.raises(InputError), api.live([[0, 0]], **options):
        pytest.fail("the session opened")


def test_frames_past_the_end_of_the_truth_are_counted(api):
    image = np.ones((4, 4), int)
    with api.live(Masks([image, image], "TYX"), "instances") as session:
        for _ in range(5):
            session.add(image)
    assert [log["count"] for log in session.scores.logs if log["event"] == "frames_without_truth"] == [3]


@pytest.mark.parametrize(("shift", "skipped"), [(0, 0), (2, 0), (2, 1), (-1, 0)])
def test_a_shift_moves_images_without_numbers_as_it_moves_their_stack(api, shift, skipped):
    truth, result = labelled(6)
    images, settings = np.asarray(result)[2:], {"result": {"frame_shift": shift}}
    with api.live(truth := truth.renumbered(1), "instances", settings) as session:
        for _ in range(skipped):
            session.skip()
        numbers = [session.add(image).first for image in images]
    assert numbers == [shift + skipped + position for position in range(4)]
    settings = {"result": {"frame_shift": shift + skipped}}
    assert_same(session.scores, scopescore.score(truth, Masks(images, "TYX"), "instances", settings))


@pytest.mark.parametrize("known", [(3, 8), (1, 1)], ids=["begins later", "has ended"])
def test_the_default_metrics_are_those_of_the_batch_call_when_the_first_frame_has_no_truth(api, known):
    truth, result = (side.replace(source=replace(side.source, kind="localizations")) for side in blinking())
    truth, result = truth.during(*known), result.during(2, 8)
    with api.live(truth) as session:
        for frame in frames_of(result):
            session.add(frame)
    assert ("challenge" in session.scores) == (known == (3, 8))
    assert_same(session.scores, scopescore.score(truth, result))


LINKED = {
    "previous": ("frame,cell,x,y,previous", "{0},1,10,10,{1}\n"),
    "trackmate": ("FRAME,TRACK_ID,POSITION_X,POSITION_Y,ID", "{0},5,10,10,{0}\n"),
    "cellprofiler": (
        "ImageNumber,ObjectNumber,Location_Center_X,Location_Center_Y,TrackObjects_Label",
        "{0},1,10,10,5\n",
    ),
}


@pytest.mark.parametrize("side", ["truth", "result"])
@pytest.mark.parametrize("form", LINKED)
def test_tracks_from_links_do_not_go_on_from_file_to_file(api, tmp_path, side, form):
    header, row = LINKED[form]
    settings = {"columns": header.split(",")} if form == "previous" else {}

    def table(*frames):
        (file := tmp_path / "cells.csv").write_text(
            f"{header}\n" + "".join(row.format(f, f - 1) for f in frames)
        )
        return scopescore.read(file, **settings)

    def add(session, frame, cells):
        sides = dict.fromkeys(["result", "truth"], Points([[10, 10]], [frame], id=[7])) | {side: cells}
        session.add(*sides.values())

    with api.live(None, "tracking") as session:
        add(session, 1, table(1))
        with pytest.raises(InputError, match="from one file to the next"):
            add(session, 2, table(2))
    with api.live(None, "tracking") as session:
        for frame in (1, 2):
            add(session, frame, table(1, 2).during(frame, frame))
    assert session.scores["tracking"].values["f"] == 1
