import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scopescore
from scopescore import InputError, Masks, Points, ScopescoreError, engine
from scopescore.plugin.registry import Registry
from scopescore.wire.hidden import Hidden
from scopescore.wire.inputs import encode_input
from scopescore.wire.packing import Packer
from scopescore_server.execution.blind import score_blind
from scopescore_server.execution.cache import Stored, cached
from scopescore_server.parcel import Parcel
from tests.facility.common import LARGE, RESULT, TRUTH, probe, reason

RULES = {
    "values": ["rmsmd.rmsmd", "detection.recall"],
    "parameters": {"detection": {"radius": 30}},
    "digits": 2,
}


def test_a_reference_scores_like_its_data_every_time(facility):
    lab = facility.group()
    stored = lab.references.add("beads", LARGE, description="µ-beads")
    assert (stored["name"], stored["contents"]["rows"]) == (f"{lab.group}/beads@1", 100_000)
    for result in (RESULT, TRUTH, RESULT):
        scores = lab.score("ref:beads", result, "rmsmd")
        assert scores["rmsmd"].values == scopescore.score(LARGE, result, "rmsmd")["rmsmd"].values
    assert scores.provenance["inputs"]["truth"]["name"] == f"ref:{lab.group}/beads@1"
    assert f"{lab.group}/beads@1" in scores.logs[0]["message"]
    assert np.array_equal(lab.references.get("ref:beads").coordinates, LARGE.coordinates)
    assert lab.score("ref:beads", "ref:beads", "rmsmd")["rmsmd"].values["rmsmd"] == 0


def test_masks_are_stored_whole_and_checked_first(facility):
    lab, labels = facility.group(), np.random.default_rng(0).integers(0, 9, (3, 40, 50))
    lab.references.add("cells", Masks(labels, "TYX", labels_are_tracks=True))
    assert np.array_equal(lab.references.get("cells"), labels)
    assert lab.score("ref:cells", Masks(labels, "TYX"), "segmentation")["segmentation"].values["f"] == 1
    assert reason(lab.references.add, "bad", Masks(-labels, "TYX")) == "INVALID_LABEL"
    assert [entry["name"] for entry in lab.references.list() if lab.group in entry["name"]] == [
        f"{lab.group}/cells@1"
    ]


def test_versions_never_change_and_numbers_are_not_reused(facility):
    lab = facility.group()
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda x: (lab.references.add("t", [[x, 0]])["name"], x), range(4)))
    assert sorted(name[-1] for name, _ in added) == list("1234")
    for name, x in added:
        assert lab.score(f"ref:{name}", [[0, 0]])["rmsmd"].values["rmsmd"] == x
    assert reason(lab.references.delete, "t") == "INVALID_NAME"
    lab.references.delete("t@4")
    assert reason(lab.score, "ref:t@4", [[0, 0]]) == "NOT_FOUND"
    assert lab.references.add("t", [[9, 0]])["name"].endswith("@5")


@pytest.mark.parametrize("name", ["", "../x", "a/b", "a@1", "a b", "x" * 101, "a\0", "a\n"])
def test_names_are_checked(facility, name):
    assert reason(facility.group().references.add, name, TRUTH) == "INVALID_NAME"


def test_other_groups_see_only_what_is_shared(facility):
    owner, other = facility.group(), facility.group()
    name = owner.references.add("private", TRUTH)["name"]
    calls = [
        (other.score, f"ref:{name}", RESULT),
        (other.references.get, name),
        (other.references.delete, name),
        (other.references.share, name, ["*"]),
    ]
    assert {reason(*call) for call in calls} == {"NOT_FOUND"}
    assert name not in str(other.references.list())

    owner.references.share("private", [other.group])
    assert other.score("ref:private", TRUTH, "rmsmd")["rmsmd"].values["rmsmd"] == 0
    assert {reason(*call) for call in calls[2:]} == {"NOT_OWNER"}
    owner.references.add("private", RESULT)
    assert np.array_equal(other.references.get("private").coordinates, TRUTH.coordinates), (
        "sharing is by version"
    )
    owner.references.share(name, [])
    assert reason(*calls[0]) == "NOT_FOUND"


def test_a_name_that_two_groups_share_is_never_guessed(facility):
    first, second, user = facility.group(), facility.group(), facility.group()
    for lab in (first, second):
        lab.references.add("twin", TRUTH, shared=[user.group])
    assert reason(user.score, "ref:twin", RESULT) == "AMBIGUOUS_NAME"


@pytest.fixture
def blind(facility):
    """The owner of the hidden reference "exam", and a group that may submit to it."""
    owner, entrant = facility.group(), facility.group()
    source = scopescore.Source(
        name="secret.csv", digest="sha256:secret", events=({"level": "warning", "event": "secret"},)
    )
    owner.references.add(
        "exam", TRUTH.replace(source=source), shared=[entrant.group], hidden=RULES | {"quota": 4}
    )
    return owner, entrant


def test_a_hidden_reference_gives_only_the_owners_values(blind):
    owner, entrant = blind
    scores = entrant.score("ref:exam", RESULT)
    full = owner.score("ref:exam", RESULT, None, RULES["parameters"])
    assert {name: score.values for name, score in scores.items()} == {
        "rmsmd": {"rmsmd": round(full["rmsmd"].values["rmsmd"])},
        "detection": {"recall": round(full["detection"].values["recall"], 2)},
    }
    run = scores.provenance["run"]
    seen = [
        scores.to_dict(),
        entrant.history.list(),
        entrant.history.scores(run).to_dict(),
        entrant.references.list(),
    ]
    assert "secret" not in json.dumps(seen)
    assert "kernel" not in json.dumps(seen)
    assert scores.provenance["inputs"]["truth"].keys() == {"name", "hidden"}
    assert not scores.logs
    assert owner.history.get(run)["owner"] == entrant.group


def test_a_hidden_reference_cannot_be_used_any_other_way(blind):
    _, entrant = blind
    calls = [
        (entrant.references.get, "exam"),
        (entrant.score, RESULT, "ref:exam"),
        (entrant.score, "ref:exam", "ref:exam"),
        (entrant.score, None, "ref:exam", "probe"),
        (entrant.score, "ref:exam", RESULT, "probe"),
        (entrant.score, "ref:exam", RESULT, None, {"rmsmd": {"partners": True}}),
        (entrant.submit, "ref:exam", RESULT, None, {"detection": {"radius": 31}}),
        (entrant.live("ref:exam", "rmsmd").add, RESULT),
    ]
    assert {reason(*call) for call in calls} == {"REFERENCE_HIDDEN"}


def test_probes_are_refused_alike_and_use_up_the_quota(blind):
    _, entrant = blind
    point, rng = np.array([[2500.0, 2500]]), np.random.default_rng(1)
    assert reason(entrant.score, "ref:exam", np.repeat(point, 50, axis=0)) == "RESULT_TOO_SMALL"
    messages = set()
    padded, blurred = (
        np.vstack([point, rng.uniform(1e6, 2e6, (500, 2))]),
        point + rng.normal(0, 1e-3, (500, 2)),
    )
    for result in (padded, blurred, Points(rng.uniform(0, 5000, (500, 3)))):
        with pytest.raises(InputError) as caught:
            entrant.score("ref:exam", result)
        messages.add(caught.value.message)
    assert len(messages) == 1
    assert reason(entrant.score, "ref:exam", RESULT) == "QUOTA_USED"


def test_the_quota_holds_under_a_race_and_deleting_runs_does_not_refill_it(facility, blind):
    _, entrant = blind

    def attempt(_):
        try:
            return entrant.score("ref:exam", RESULT).provenance["run"]
        except ScopescoreError as error:
            return error.reason

    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(attempt, range(8)))
    assert outcomes.count("QUOTA_USED") == 4
    for run in set(outcomes) - {"QUOTA_USED"}:
        facility.group(admin=True).history.delete(run)
    assert attempt(0) == "QUOTA_USED"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"values": ["rmsmd.rmsd"]}, "UNKNOWN_VALUE"),
        ({"values": ["detection.recall"]}, "INVALID_PARAMETER"),
        ({"values": ["rmsmd.rmsmd"] * 201}, "TOO_LARGE"),
        ({"values": []}, "INVALID_PARAMETER"),
        ({"values": ["rmsmd.rmsmd"], "qota": 3}, "UNKNOWN_PARAMETER"),
    ],
)
def test_faulty_rules_are_refused(facility, rules, expected):
    assert reason(facility.group().references.add, "exam", TRUTH, hidden=rules) == expected


def test_a_reference_needs_a_server():
    assert reason(scopescore.score, "ref:beads", RESULT) == "REFERENCE_NOT_HERE"


def test_rules_must_suit_the_type_of_the_reference(facility):
    masks, rules = Masks(np.ones((1, 4, 4), int), "TYX"), {"values": ["rmsmd.rmsmd"]}
    assert reason(facility.group().references.add, "exam", masks, hidden=rules) == "WRONG_INPUT_TYPE"


def test_an_entrant_cannot_take_a_submission_from_the_owners_sight(blind):
    owner, entrant = blind
    run = entrant.score("ref:exam", RESULT).provenance["run"]
    assert reason(entrant.history.share, run, []) == reason(entrant.history.delete, run) == "REFERENCE_HIDDEN"
    assert [entry["id"] for entry in owner.history.list()] == [run]


def test_padding_counts_neither_at_another_depth_nor_in_other_frames(facility):
    owner, entrant, rng = facility.group(), facility.group(), np.random.default_rng(0)
    xyz, frame = rng.uniform(0, [5000, 5000, 10], (300, 3)), np.arange(300) % 3
    owner.references.add(
        "deep", Points(xyz, frame=frame), shared=[entrant.group], hidden={"values": ["rmsmd.kernel_msmd"]}
    )
    padding = np.arange(300) > 0
    for result in (
        Points(xyz + np.outer(padding, [0, 0, 1e9]), frame=frame),
        Points(xyz, frame=padding * 99),
    ):
        assert reason(entrant.score, "ref:deep", result) == "NOT_SCORED_BLIND"
    assert entrant.score("ref:deep", Points(xyz + rng.normal(0, 50, xyz.shape), frame=frame))["rmsmd"].values


def test_no_group_can_make_a_listing_too_large_to_send(facility):
    lab, other = facility.group(), facility.group()

    def named(size):
        return TRUTH.replace(source=scopescore.Source(name="x" * size))

    names = [lab.references.add("t", named(10**6), shared=[other.group])["name"] for _ in range(5)]
    assert [entry["name"] for entry in other.references.list() if lab.group in entry["name"]] == names
    assert reason(lab.references.add, "t", named(2**21)) == "TOO_LARGE"
    assert reason(lab.score, *probe("count", mark="x" * 2**20)) == "TOO_LARGE"
    assert reason(lab.score, TRUTH, RESULT, ["rmsmd"] * 1000) == "TOO_LARGE"
    assert reason(lab.simulate, "noise", {"frames": [0] * 10**5}) == "TOO_LARGE"


def test_a_job_whose_reference_was_deleted_says_so(sqlite_site):
    lab = sqlite_site.client(sqlite_site.serve(workers=1))
    lab.references.add("t", LARGE)
    ahead, run = lab.submit(*probe("wait", 300, LARGE)), lab.submit("ref:t", LARGE)
    lab.references.delete("t@1")
    lab.history.cancel(ahead)
    assert reason(lab.history.scores, run) == "NOT_FOUND"


def test_blind_scoring_can_be_cancelled_but_tells_no_progress():
    steps, rules = set(), Hidden(values=["rmsmd.rmsmd"])
    with scopescore.work.limit(watcher=lambda *step: steps.add(step)):
        score_blind(engine.Request(Registry.discover(), ["rmsmd"], {}), TRUTH, RESULT, rules, "exam")
    assert steps == {("scoring", 0, 0)}


def test_the_cache_weighs_a_reference_as_it_lies_in_memory():
    points = Points(np.ones((10_000, 2)), np.arange(10_000) % 9)
    parcel = Parcel(encode_input(points, Packer()).SerializeToString())
    for times, stays in ((6, False), (18, True)):
        stored = Stored(f"weighed-{times}", "t", parcel, times * parcel.size)
        assert (cached(stored) is cached(stored)) == stays
