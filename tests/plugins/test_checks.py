"""Each check passes a sound metric, and catches the faults that it is there for."""

from types import SimpleNamespace

import numpy as np
import pytest

from scopescore import Points, work
from scopescore.plugin import Inputs, Metric, Report, Value
from scopescore.testing import CHECKS, Scene, conformance, scenes
from scopescore.testing.subject import Subject, offering

FAULTY = "tests.plugins.faulty"
FAULTS = {
    "declaration_is_complete": {
        "Bad-Name": "is no name",
        "no_summary": "the metric has no description",
        "undescribed_value": "the value n has no description",
        "undescribed_parameter": "the parameter radius has no description",
        "infinite_default": "not strict JSON",
        "unset_parameter": "set unset_parameter.radius",
        "absent": "no plugin offers absent",
    },
    "some_scene_gets_a_number": {
        "never_defined": "too few points",
        "always_refuses": "needs more",
        "admits_no_scene": "no scene gets a number",
    },
    "reports_only_what_it_declares": {"undeclared": "extra without declaring", "ragged": "equally long"},
    "values_are_strict_json": {
        "bare_nan": "n is nan",
        "no_reason": "without a reason",
        "infinite_entry": "t.a holds an infinity",
    },
    "empty_input_gets_a_deliberate_answer": {
        "divides_by_zero": "scene both_empty: .*ZeroDivisionError",
        "perfect_when_empty": "scene empty_result: n is a perfect 0",
    },
    "inputs_are_not_modified": {
        "sorts_in_place": "read-only",
        "needs_writable": "read-only",
        "erases_labels": "read-only",
        "forces_a_write": "it changed its input",
    },
    "is_repeatable": {"remembers": "the second time"},
    "is_independent_of_threads": {"counts_threads": "n is 1 on one thread"},
    "live_totals_equal_batch": {"last_block_only": "n is 1 live, but otherwise 4", "drains": "n is 0 live"},
    "survives_the_wire": {"huge_count": "cannot be sent", "zero_byte": "row 0 of t.a"},
    "is_unaffected_by_other_metrics": {
        "spoils_shared_work": "its_own_copy: n is 2",
        "forces_a_write": "in one request with forces_a_write",
    },
}


@pytest.fixture(autouse=True)
def several_cores(monkeypatch):
    monkeypatch.setattr(work, "cores", lambda: 2)


test_a_sound_metric_passes = conformance("sound", plugin=FAULTY)


@pytest.mark.parametrize(
    ("check", "metric"), [(check, metric) for check in FAULTS for metric in FAULTS[check]]
)
def test_a_fault_is_caught(check, metric):
    with pytest.raises(AssertionError, match=FAULTS[check][metric]):
        conformance(metric, plugin=FAULTY)(check)


@pytest.mark.parametrize(
    ("scene", "look"),
    [
        ("masks_sparse_truth", lambda block: block.truth[0]),
        ("masks_missing_frame", lambda block: block.result[0]),
        ("masks_other_shape", lambda block: list(map(np.minimum, block.truth, block.result))),
    ],
)
def test_a_mask_metric_that_counts_on_two_like_images_is_caught(scene, look):
    scorer = SimpleNamespace(add=look, report=lambda: Report({"n": 0}))
    subject = Subject("trusting", {}, {})
    metric = Metric(
        name="trusting",
        summary="Looks at both images",
        scorer=lambda parameters: scorer,
        inputs=Inputs(types=("masks",)),
        values={"n": Value("nothing")},
    )
    vars(subject)["registry"] = offering([metric])
    with pytest.raises(AssertionError, match=f"scene {scene}: "):
        CHECKS["reports_only_what_it_declares"](subject)


def test_every_check_has_a_fault_to_catch():
    assert CHECKS.keys() == FAULTS.keys() | {"declaration_imports_nothing_heavy"}


def test_a_heavy_import_is_caught(tmp_path, monkeypatch):
    (tmp_path / "heavy_plugin.py").write_text(f"import scipy\nfrom {FAULTY} import scopescore_metrics\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(AssertionError, match="heavy_plugin imports scipy;"):
        conformance("sound", plugin="heavy_plugin")("declaration_imports_nothing_heavy")


def test_a_default_metric_may_not_need_parameters():
    with pytest.raises(AssertionError, match="runs by default cannot need parameters"):
        conformance("needy_default", {"radius": 1}, plugin=FAULTY)("declaration_is_complete")


def test_an_author_adds_scenes():
    seven = Points([[0] * 7])
    conformance("admits_no_scene", scenes={"seven": Scene(seven, seven)}, plugin=FAULTY)(
        "some_scene_gets_a_number"
    )


@pytest.mark.parametrize(
    ("scene", "metric", "values"),
    [
        ("shifted", "rmsmd", {"rmsmd": 50}),
        ("one_missed", "rmsmd", {"msmd": 1000**2 / 7}),
        ("one_false", "rmsmd", {"msmd": 2 * 500**2 / 9}),
        ("tracks_perfect", "tracking", {"truth": 6, "f": 1}),
        ("tracks_swapped", "tracking", {"correct": 4, "long_term_correct": 0}),
        ("masks_perfect", "instances", {"tp": 2, "mean_ap": 1}),
        ("masks_split", "instances", {"splits": 1, "merges": 0}),
        ("masks_merged", "instances", {"splits": 0, "merges": 1}),
    ],
)
def test_scenes_show_what_their_names_say(api, scene, metric, values):
    shown = scenes()[scene]
    found = api.score(shown.truth, shown.result, [metric])[metric].values
    assert {name: found[name] for name in values} == pytest.approx(values)
