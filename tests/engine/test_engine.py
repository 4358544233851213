import json

import numpy as np
import pytest

import scopescore
from scopescore import InputError, Masks, Points, ScopescoreError, Source
from scopescore.plugin import Inputs, Metric, Report, Value, hookimpl
from scopescore.plugin.registry import Registry
from tests import sample_plugin

TRUTH, RESULT = [[0, 0], [10, 0]], [[0, 3], [10, 3]]


@pytest.fixture(params=["local", "remote"])
def score(request):
    """Scoring with the sample plugin loaded."""
    if request.param == "remote":
        return request.getfixturevalue("remote").score
    registry = Registry.discover()
    registry.add(sample_plugin)
    return lambda *arguments, **options: scopescore.score(*arguments, **options, registry=registry)


def refusal(call, *arguments, **options):
    with pytest.raises(InputError) as caught:
        call(*arguments, **options)
    return caught.value.reason, caught.value.message


def event(scores, name):
    (found,) = [entry for entry in scores.logs if entry["event"] == name]
    return found


@pytest.mark.parametrize("does", ["raise", "undeclared"])
def test_a_failing_metric_costs_the_others_nothing(score, does):
    scores = score(TRUTH, RESULT, ["probe", "rmsmd"], {"probe": {"does": does}})
    assert scores["rmsmd"].values["rmsmd"] == 3
    assert scores["probe"].error.reason == "METRIC_FAILED"
    assert scores["probe"].values == {"blocks": None, "total": None}
    assert "Traceback" not in json.dumps(scores.to_dict())


def test_when_every_metric_fails_the_call_does(score):
    with pytest.raises(ScopescoreError, match="ZeroDivisionError: on purpose") as caught:
        score(TRUTH, RESULT, "probe", {"probe": {"does": "raise"}})
    assert not isinstance(caught.value, InputError)


def test_results_are_strict_json(score):
    nan = score(None, RESULT, "probe", {"probe": {"does": "nan"}}).to_dict()["metrics"]["probe"]
    assert (nan["values"], nan["undefined"]) == ({"total": None}, {"total": "it came out as nan"})
    data = json.loads(
        json.dumps(score(None, RESULT, "probe", {"probe": {"rows": 3}}).to_dict(), allow_nan=False)
    )
    assert data["metrics"]["probe"]["tables"]["rows"] == {
        "row": [0, 1, 2],
        "half": [0, None, 1],
        "odd": [False, True, False],
        "text": ["=1+1", "µm", ""],
    }


@pytest.mark.parametrize(
    ("metrics", "parameters", "reason", "words"),
    [
        ("rmsd", None, "UNKNOWN_METRIC", "did you mean 'rmsmd'"),
        ("RMSMD", None, "UNKNOWN_METRIC", "did you mean 'rmsmd'"),
        (None, {"detectoin": {"radius": 1}}, "UNKNOWN_METRIC", "did you mean 'detection'"),
        ("detection", {"detection": {"radus": 1}}, "UNKNOWN_PARAMETER", "did you mean 'radius'"),
        ("detection", {"detection": {"radius": True}}, "INVALID_PARAMETER", "must be a number"),
        ("detection", {"detection": {"radius": -1}}, "INVALID_PARAMETER", "detection.radius"),
        ("detection", {"detection": {"radius": float("nan")}}, "INVALID_PARAMETER", "finite"),
        ("rmsmd", {"detection": {"radius": 1}}, "INVALID_PARAMETER", "not among the metrics"),
        ("rmsmd", {"mode": "frame"}, "INVALID_PARAMETER", "grouped by metric"),
        ({"rmsmd": {"mode": "frame"}}, None, "INVALID_PARAMETER", "as parameters="),
        ([["rmsmd"]], None, "INVALID_PARAMETER", "must be names"),
    ],
)
def test_a_faulty_request_is_named(score, metrics, parameters, reason, words):
    found, message = refusal(score, TRUTH, RESULT, metrics, parameters)
    assert found == reason
    assert words in message


@pytest.mark.parametrize(
    ("truth", "result", "reason", "words"),
    [
        (TRUTH, [[0, 0], [1, np.nan]], "NON_FINITE_COORDINATE", "result: row 1"),
        ([[np.inf, 0]], RESULT, "NON_FINITE_COORDINATE", "truth: row 0"),
        (TRUTH, [[1e200, 0]], "NON_FINITE_COORDINATE", "1e100"),
        (TRUTH, [[0, 0, 1]], "DIMENSION_MISMATCH", "truth is 2-D and the result 3-D"),
        (TRUTH, [[0, 0], [1]], "INVALID_ARRAY", "regular"),
        (TRUTH, [["a", "b"]], "INVALID_ARRAY", "real numbers"),
        (TRUTH, np.ma.masked_equal(RESULT, 10), "INVALID_ARRAY", "masked"),
        (None, RESULT, "TRUTH_MISSING", "rmsmd needs a ground truth"),
        (Masks([[1]]), Masks([[1]]), "WRONG_INPUT_TYPE", "needs points"),
        (Points(TRUTH, unit="nm"), Points(RESULT, unit="px"), "PIXEL_SIZE_MISSING", "result.pixel_size"),
        (Points(TRUTH, axes="xy"), Points(RESULT, axes="xz"), "DIMENSION_MISMATCH", "x, z"),
    ],
)
def test_faulty_input_is_named(score, truth, result, reason, words):
    found, message = refusal(score, truth, result, "rmsmd")
    assert found == reason
    assert words in message


@pytest.mark.parametrize("empty", [[], np.empty((0, 2)), Points([], axes="xyz")])
def test_an_empty_side_is_undefined_not_zero(score, empty):
    for pair in ((TRUTH, empty), (empty, RESULT), (empty, empty)):
        found = score(*pair, "rmsmd")["rmsmd"]
        assert found.values["rmsmd"] is None
        assert found.undefined["rmsmd"]


def test_defaults_follow_the_kind_and_the_parameters(score):
    assert list(score(TRUTH, RESULT)) == ["rmsmd"]
    assert list(score(TRUTH, RESULT, parameters={"detection": {"radius": 5}})) == ["rmsmd", "detection"]
    scores = score(Points(TRUTH, source=Source(kind="localizations")), RESULT)
    needs = {entry["metric"]: entry["needs"] for entry in scores.logs if entry["event"] == "metric_available"}
    assert "radius" in needs["detection"]
    assert refusal(score, None, RESULT)[0] == "NO_METRIC"


def test_a_unit_is_stated_only_when_the_input_gave_one(score):
    assert score(TRUTH, RESULT)["rmsmd"].units == {}
    assert score(Points(TRUTH, unit="nm"), RESULT)["rmsmd"].units["msmd"] == "nm^2"


def test_named_axes_are_matched_up(score):
    truth = Points([[0, 0, 50], [10, 0, 70]], axes="xyz")
    scores = score(truth, Points(np.fliplr(RESULT), axes="yx"), "rmsmd")
    assert scores["rmsmd"].values["rmsmd"] == 3
    assert event(scores, "z_dropped")["level"] == "warning"
    flat = score(truth, Points([[0, 3, 0], [10, 3, 0]], axes="xyz"), "rmsmd")
    assert flat["rmsmd"].values["rmsmd"] == 3
    assert event(flat, "z_all_zero")["input"] == "result"


def test_known_conventions_are_reconciled_unless_the_caller_corrects(score):
    corner = Source(origin="corner", first_frame=1)
    centre = Source(origin="centre", first_frame=0, pixel_size=(100, 80))
    truth = Points([[50, 40], [950, 40]], [1, 2], unit="nm", source=corner)
    result = Points([[0, 0], [900, 0]], [0, 1], unit="nm", source=centre)
    by_frame = {"rmsmd": {"mode": "frame"}}
    for pair in ((truth, result), (result, truth)):
        values = score(*pair, "rmsmd", by_frame)["rmsmd"].values
        assert (values["rmsmd"], values["frames_left_out"]) == (0, 0)
    own = score(truth, result, "rmsmd", by_frame | {"result": {"shift": [50, 0], "frame_shift": 1}})
    assert own["rmsmd"].values["rmsmd"] == 40


def test_results_carry_their_own_events_and_provenance(score):
    source = Source(name="a.csv", digest="sha256:1", events=({"level": "info", "event": "title_skipped"},))
    scores = score(Points(TRUTH, source=source), RESULT, ["rmsmd", "probe"])
    assert event(scores, "title_skipped")["input"] == "truth"
    assert event(scores, "probe_started")["metric"] == "probe"
    assert scores.provenance["inputs"]["truth"]["digest"] == "sha256:1"
    assert {"scopescore", "numpy"} <= scores.provenance["versions"].keys()
    assert "probe_started" not in str(score(TRUTH, RESULT).logs)


def test_a_chatty_plugin_cannot_flood_a_result(remote):
    logs = remote.score(None, RESULT, "probe", {"probe": {"does": "chatter"}}).logs
    chatter = [entry for entry in logs if entry["event"] == "chatter"]
    assert len(chatter) == 101
    assert chatter[-1]["further_ones_left_out"]
    assert logs[-1]["event"] == "metric_finished"


def test_masks_arrive_frame_by_frame(score):
    movie = Masks(np.arange(24).reshape(4, 2, 3), "TYX")
    assert score(None, movie, "probe")["probe"].values == {"blocks": 4, "total": 276}


def test_shared_work_is_done_once():
    calls = []

    class Counter:
        def add(self, block):
            calls.append("add")

    def work(block):
        calls.append("work")

    class User:
        def __init__(self, parameters):
            pass

        def add(self, block):
            block.shared(work), block.accumulated(Counter)

        def report(self):
            return Report({"n": 1})

    inputs = Inputs(types=("masks",), truth=False)
    declared = [
        Metric(name=name, summary="", scorer=User, values={"n": Value("")}, inputs=inputs) for name in "ab"
    ]

    class Plugin:
        @hookimpl
        def scopescore_metrics(self):
            return declared

    registry = Registry()
    registry.add(Plugin())
    scopescore.score(None, Masks(np.ones((3, 2, 2)), "TYX"), ["a", "b"], registry=registry)
    assert calls == ["work", "add"] * 3


@pytest.mark.parametrize(
    ("truth", "result", "words"),
    [
        (Masks(np.ones((2, 2), int)), Points([[1, 1, 1]]), 'set result.columns to {"z":null}'),
        (Masks(np.ones((2, 2, 2), int), "ZYX"), Masks(np.ones((2, 2), int)), "set truth.axes=TYX"),
    ],
)
def test_masks_of_other_dimensions_get_advice_that_fits_them(score, truth, result, words):
    assert words in refusal(score, truth, result, "segmentation")[1]


@pytest.mark.parametrize("given", [True, [True, 100]])
def test_true_is_no_number_where_one_number_stands_for_two(given):
    with pytest.raises(InputError, match=r"pixel_size .* must be a number"):
        scopescore.simulate("helix", {"pixel_size": given})


def test_a_faulty_reader_setting_names_its_side_once():
    with pytest.raises(InputError, match=r"^result\.shift cannot"):
        scopescore.score([[0, 0]], [[0, 0]], "rmsmd", {"result": {"shift": "1,1"}})
