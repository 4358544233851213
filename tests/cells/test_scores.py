"""The four metrics against their definitions, written out plainly, and against stardist."""

import tracemalloc
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import scopescore
from scopescore import InputError, Masks, Points, Source
from scopescore.events import plain
from scopescore.plugin import Block
from scopescore.plugin.registry import installed
from scopescore_plugins.cells import pairing
from tests.cells.scenes import CELLS, cells, colony, label_pair, movie


def random_rows(rng):
    return [
        (frame, *rng.integers(0, 60, 2), None if rng.random() < 0.2 else track, rng.random() < 0.1)
        for frame in rng.permutation(9)[: rng.integers(1, 9)]
        for track in rng.permutation(6)[: rng.integers(1, 7)]
    ]


def plain_yit(truth, result, frames, step, border):
    """For each scored frame: the truth rows, the result rows and the pairs that count."""
    wanted, found = ({row[0] for row in side} for side in (truth, result))
    scenes = {}
    for frame in sorted({"truth": wanted, "common": wanted & found, "all": wanted | found}[frames])[::step]:
        ours, theirs = ([row for row in side if row[0] == frame] for side in (truth, result))
        pairs = {}
        for squared, i, j in sorted(
            ((a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2, i, j)
            for i, a in enumerate(ours)
            for j, b in enumerate(theirs)
        ):
            if squared < 400 and i not in pairs and j not in pairs.values():
                pairs[i] = j
        left, right = (
            {at for at, row in enumerate(side) if all(border <= value <= 60 - border for value in row[1:3])}
            for side in (ours, theirs)
        )
        left -= {at for at, row in enumerate(ours) if row[4]}
        for i, j in list(pairs.items()):
            if i not in left or j not in right:
                left, right = left - {i}, right - {pairs.pop(i)}
        tracks = {(ours[i][3], theirs[j][3]) for i, j in pairs.items()}
        scenes[frame] = {ours[i][3] for i in left}, {theirs[j][3] for j in right}, tracks, left, right, pairs
    return scenes


def links(earlier, later):
    return [len(a & b) for a, b in zip(earlier[:3], later[:3], strict=True)]


def rows_of(table, *columns):
    return list(zip(*(table[column].tolist() for column in columns), strict=True))


@pytest.mark.parametrize("frames", ["truth", "common", "all"])
def test_segmentation_and_tracking_equal_the_definition(frames):
    for seed in range(80):
        rng = np.random.default_rng(seed)
        truth, result, step, border = random_rows(rng), random_rows(rng), seed % 3 + 1, seed % 2 * 6
        given = {
            "frames": frames,
            "frame_step": step,
            "border": border,
            "image_size": [60, 60],
            "errors": True,
        }
        scores = scopescore.score(
            cells(truth), cells(result), None, {"segmentation": given, "tracking": given}
        )
        tables = [
            rows_of(score.tables["frames"], "frame", "truth", "result", "correct")
            for score in scores.values()
        ]

        scenes = plain_yit(truth, result, frames, step, border)
        assert tables[0] == [(frame, *map(len, scene[3:])) for frame, scene in scenes.items()]
        tracked = ([row for row in side if row[3] is not None] for side in (truth, result))
        scenes = plain_yit(*tracked, frames, step, border)
        assert tables[1] == [
            (later, *links(scenes[earlier], scenes[later])) for earlier, later in pairwise(scenes)
        ]
        long_term = links(scenes[min(scenes)], scenes[max(scenes)]) if len(scenes) > 2 else [None] * 3
        assert [
            scores["tracking"].values[f"long_term_{n}"] for n in ("truth", "result", "correct")
        ] == long_term
        for score, hard in zip(scores.values(), ("by_crowding", "by_displacement"), strict=True):
            values, kinds = score.values, Counter(score.tables["errors"]["error"])
            assert kinds["missed"] == values["truth"] - values["correct"]
            assert kinds["false"] + kinds["wrong"] == values["result"] - values["correct"]
            assert [score.tables[hard][n].sum() for n in ("truth", "correct")] == [
                values["truth"],
                values["correct"],
            ]


def reports(metric, given, truth, result, cuts):
    declared = installed().metric(metric)
    scorer, totals = declared.open(declared.parameters.parse(metric, given)), {}
    for first, stop in pairwise(cuts):
        scorer.add(Block(truth.during(first, stop - 1), result.during(first, stop - 1), totals))
        yield scorer.report()


@pytest.mark.parametrize("metric", ["segmentation", "tracking", "statistics"])
def test_scores_do_not_depend_on_the_blocks(metric):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        truth, result = (cells(random_rows(rng), empty_frames=rng.integers(0, 9, 1)) for _ in "tr")
        result = result.replace(attributes={"parent": rng.integers(-1, 6, len(result))})
        given = {"errors": True, "frame_step": seed % 3 + 1, "matching": ["greedy", "optimal"][seed % 2]}
        given = {} if metric == "statistics" else given | {"frames": rng.choice(["truth", "common", "all"])}
        for cuts in (range(10), [0, *sorted(rng.integers(1, 9, 2)), 9]):
            # The reports are compared after the last block, which must have changed none of them.
            for stop, report in zip(cuts[1:], list(reports(metric, given, truth, result, cuts)), strict=True):
                (whole,) = reports(metric, given, truth, result, [0, stop])
                assert report.values == whole.values
                assert plain(report.tables) == plain(whole.tables)


def test_track_statistics_equal_the_definition():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        rows = sorted(row for row in random_rows(rng) if row[3] is not None) or [(0, 0, 0, 0)]
        parent = rng.integers(-1, 6, 6)
        result = cells(rows).replace(attributes={"parent": parent[[row[3] for row in rows]]})
        frames = sorted({row[0] for row in rows})
        seen = {id: [frames.index(row[0]) for row in rows if row[3] == id] for id in {row[3] for row in rows}}
        born = {id for id in seen if parent[id] in seen and seen[parent[id]][0] < seen[id][0]}
        children, lengths = Counter(parent[id] for id in born), list(map(len, seen.values()))
        expected = {
            "tracks": len(seen),
            "length_min": min(lengths),
            "length_median": np.median(lengths),
            "length_mean": np.mean(lengths),
            "length_max": max(lengths),
            "single_frame": lengths.count(1),
            "with_gaps": sum(at[-1] - at[0] >= len(at) for at in seen.values()),
            "appear": sum(at[0] > 0 and id not in born for id, at in seen.items()),
            "vanish": sum(at[-1] < len(frames) - 1 and id not in children for id, at in seen.items()),
            "divisions": sum(count > 1 for count in children.values()),
        }
        assert scopescore.score(None, result)["statistics"].values.items() >= expected.items()


@pytest.mark.parametrize("shape", [(70, 90), (12, 30, 30)])
def test_instances_agree_with_stardist(shape):
    matching = pytest.importorskip("stardist.matching")
    thresholds = [0.05, 0.2, 0.35, *(np.arange(50, 100, 5) / 100)]
    for seed in range(15):
        pair = label_pair(shape, 40, seed, radius=5 + seed % 3)
        axes = "ZYX"[-len(shape) :]
        given = {"instances": {"thresholds": thresholds}}
        score = scopescore.score(*(Masks(image, axes) for image in pair), "instances", given)["instances"]
        table = score.tables["thresholds"]
        # stardist's IoU is in single precision, so a ratio that equals a threshold may fall just below it.
        peers = matching.matching(*pair, thresh=[threshold - 1e-6 for threshold in thresholds])
        for row, peer in enumerate(peers):
            for name in ("tp", "fp", "fn", "precision", "recall", "f1", "accuracy"):
                assert table[name][row] == pytest.approx(getattr(peer, name))
            if thresholds[row] >= 0.5:
                assert table["panoptic_quality"][row] == pytest.approx(peer.panoptic_quality, abs=2e-6)
                assert table["mean_true_iou"][row] == pytest.approx(peer.mean_true_score, abs=2e-6)
        assert score.values["mean_ap"] == pytest.approx(np.mean([peer.accuracy for peer in peers[3:]]))


def test_mask_errors_name_frame_label_and_position(api):
    truth = movie([[[1, 1, 1, 1, 1, 0, 2, 2, 2, 3, 3, 0, 4]]], [7])
    result = movie([[[1, 1, 1, 2, 2, 0, 9, 9, 9, 9, 9, 0, 0]]], [7])
    scores = api.score(truth, result, None, {"segmentation": {"errors": True}, "instances": {"errors": True}})
    for score in scores.values():
        assert rows_of(score.tables["errors"], "error", "frame", "label", "x", "y") == [
            ("missed", 7, 3, 9.5, 0),
            ("missed", 7, 4, 12, 0),
            ("false", 7, 2, 3.5, 0),
            ("split", 7, 1, 2, 0),
            ("merge", 7, 9, 8, 0),
        ]
    by_size = scores["segmentation"].tables["by_size"]
    assert rows_of(by_size, "size_from", "size_below", "truth", "recall") == [
        (1, 2, 1, 0),
        (2, 4, 2, 0.5),
        (4, 8, 1, 1),
    ]


def test_link_errors_and_hard_cases(api):
    truth = cells([(1, 0, 0, 1), (1, 30, 0, 2), (1, 200, 0, 3), (2, 0, 0, 1), (2, 30, 5, 2), (2, 200, 40, 3)])
    result = cells([(1, 0, 0, 7), (1, 30, 0, 8), (1, 200, 0, 9), (2, 0, 0, 7), (2, 30, 5, 9)])
    given = {"tracking": {"errors": True}, "segmentation": {"crowding_distance": 40}}
    scores = api.score(truth, result, None, given)
    tables = scores["tracking"].tables
    assert rows_of(
        tables["errors"], "error", "cause", "track", "from_frame", "from_x", "frame", "label", "y"
    ) == [
        ("missed", "identity", 2, 1, 30, 2, 2, 5),
        ("missed", "unpaired", 3, 1, 200, 2, 3, 40),
        ("wrong", "identity", 9, 1, 200, 2, 2, 5),
    ]
    assert rows_of(tables["by_displacement"], "displacement_from", "recall") == [(0, 1), (4, 0), (32, 0)]
    crowding = scores["segmentation"].tables["by_crowding"]
    assert rows_of(crowding, "neighbours", "truth", "correct") == [(0, 2, 1), (1, 4, 4)]


BLOCKS = np.kron([[1, 0, 0, 0], [0, 0, 2, 0]], np.ones((30, 30), np.uint8))


def test_masks_meet_points_at_their_centroids(api):
    points = Points([[14.5, 14.5], [44.5, 74.5]], axes="yx")
    for pair in ((Masks(BLOCKS), points), (points, Masks(BLOCKS))):
        assert (
            api.score(*pair, None, {"segmentation": {"max_distance": 0.01}})["segmentation"].values["f"] == 1
        )


@pytest.mark.parametrize("scale", [1, 10])
def test_crowding_of_masks_follows_the_cells_size(scale):
    image = np.kron([[1, 2, 3, 0, 0, 4]], np.ones((4 * scale, 4 * scale), int))
    table = scopescore.score(image, image % 4, "segmentation")["segmentation"].tables["by_crowding"]
    assert rows_of(table, "neighbours", "truth", "correct") == [(0, 1, 0), (1, 2, 2), (2, 1, 1)]


def test_volumes_have_a_z(api):
    volume = np.zeros((50, 4, 5), np.uint8)
    volume[40, 2, 3] = 1
    truth = Masks(volume, "ZYX")
    assert api.score(truth, Points([[3, 2, 21]]))["segmentation"].values["correct"] == 1
    score = api.score(truth, Points([[3, 2, 20]]), None, {"segmentation": {"errors": True}})["segmentation"]
    assert rows_of(score.tables["errors"], "error", "x", "y", "z") == [
        ("missed", 3, 2, 40),
        ("false", 3, 2, 20),
    ]


def test_masks_give_the_border_its_image_size(api):
    given = {"segmentation": {"border": 15}}
    assert api.score(BLOCKS, BLOCKS, "segmentation", given)["segmentation"].values["truth"] == 1
    with pytest.raises(InputError, match="120 wide and 60 high"):
        api.score(BLOCKS, BLOCKS, "segmentation", {"segmentation": {"border": 15, "image_size": [60, 120]}})
    with pytest.raises(InputError, match="needs image_size"):
        api.score(*colony(1, 9), "segmentation", given)


def test_blank_and_absent_mask_frames(api):
    blank = BLOCKS * 0
    truth = movie([BLOCKS, BLOCKS, blank, BLOCKS], [1, 2, 3, 4], labels_are_tracks=True)
    result = movie([BLOCKS] * 4, [0, 2, 3, 4], labels_are_tracks=True)
    scores = api.score(truth, result, None, {"instances": {"errors": True}})
    assert rows_of(scores["instances"].tables["frames"], "frame", "tp", "fp", "fn") == [
        (1, 0, 0, 2),
        (2, 2, 0, 0),
        (3, 0, 2, 0),
        (4, 2, 0, 0),
    ]
    assert scores["instances"].tables["errors"]["frame"].tolist() == [1, 1, 3, 3]
    assert scores["segmentation"].values["f"] == scores["instances"].values["f1"] == 2 / 3
    assert rows_of(scores["tracking"].tables["frames"], "truth", "result") == [(2, 0), (0, 2), (0, 2)]
    assert {"frames_without_truth", "frames_without_result"} <= {event["event"] for event in scores.logs}


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_every_label_type_scores_alike(dtype):
    assert scopescore.score(BLOCKS.astype(dtype), BLOCKS)["instances"].values["mean_ap"] == 1


def test_the_largest_label_is_ordinary(api):
    top = movie([np.where(BLOCKS == 1, 2**32 - 1, 2**32 - 2)] * 2, labels_are_tracks=True)
    scores = api.score(top, top)
    assert scores["tracking"].values["correct"] == 2
    assert scores["instances"].values["tp"] == 4


def test_defaults_follow_the_kind_of_input():
    tracked, _ = colony(2, 4)
    markers = Masks(BLOCKS, source=scopescore.Source(kind="markers"))
    assert list(scopescore.score(tracked, tracked)) == ["segmentation", "tracking"]
    assert list(scopescore.score(tracked, tracked.replace(id=None))) == ["segmentation"]
    assert list(scopescore.score(BLOCKS, BLOCKS)) == ["segmentation", "instances"]
    assert list(scopescore.score(None, BLOCKS)) == ["statistics"]
    assert list(scopescore.score(markers, BLOCKS)) == ["ctc"]
    with pytest.raises(InputError, match="labels_are_tracks"):
        scopescore.score(BLOCKS, BLOCKS, "tracking")


def test_empty_inputs_have_reasons(api):
    truth, nothing = colony(3, 4)[0], Points(np.empty((0, 2)), source=CELLS)
    scores = api.score(truth, nothing)
    for score in scores.values():
        assert (score.values["recall"], score.values["precision"]) == (0, None)
        assert "the result has no" in score.undefined["precision"]
    assert api.score(nothing, nothing, "segmentation")["segmentation"].values["f"] is None
    assert api.score(None, cells([]))["statistics"].undefined["length_median"] == "there are no tracks"
    no_images = Masks(np.empty((0, 4, 4)), "TYX")
    assert api.score(no_images, no_images)["instances"].values["f1"] is None


def test_points_without_frames_meet_one_frame_only():
    truth, _ = colony(2, 4)
    flat = Points(truth.during(1, 1).coordinates)
    assert scopescore.score(truth.during(1, 1), flat)["segmentation"].values["f"] == 1
    with pytest.raises(InputError, match="no frame numbers"):
        scopescore.score(truth, flat)


def test_images_of_different_shapes_are_no_movie():
    score = scopescore.score(None, movie([BLOCKS, BLOCKS.T]))["statistics"]
    assert score.values["size_mean_overall"] == 900
    assert "differ in shape" in score.undefined["fusions"]


@pytest.mark.parametrize(
    ("image", "warnings"),
    [
        (BLOCKS, []),
        (BLOCKS == 1, []),
        (BLOCKS > 0, ["mask_looks_binary"]),
        (np.random.default_rng(0).poisson(100, BLOCKS.shape), ["labels_look_like_intensities"]),
    ],
)
def test_images_that_are_no_labels_are_flagged_once(image, warnings):
    scores = scopescore.score(movie([BLOCKS] * 2), movie([image] * 2))
    assert [event["event"] for event in scores.logs if event["level"] == "warning"] == warnings


def test_memory_is_flat_in_the_number_of_mask_frames():
    pair = label_pair((256, 256), 200)

    def peak(frames):
        sides = [Masks([image.copy] * frames, "TYX", labels_are_tracks=True) for image in pair]
        tracemalloc.start()
        scopescore.score(*sides, ["segmentation", "tracking", "instances", "statistics"], threads=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(120) - peak(20) < 100 * 2000


@pytest.mark.parametrize("how", ["greedy", "optimal"])
def test_runs_of_frames_and_the_order_of_rows_change_no_score(how, monkeypatch):
    sides = colony(12, 40, spacing=15)
    given = {name: {"matching": how} for name in ("segmentation", "tracking")}
    whole = scopescore.score(*sides, None, given).to_dict()["metrics"]
    monkeypatch.setattr("scopescore_plugins.kernels.pairs._POINTS_PER_TASK", 100)
    monkeypatch.setattr(pairing, "_WORTH_A_THREAD", 0)
    shuffled = [side.take(np.random.default_rng(0).permutation(len(side))) for side in sides]
    assert scopescore.score(*shuffled, None, given).to_dict()["metrics"] == whole


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u8", "f2", "f4", "f8", "g", ">i4", ">f8"])
def test_labels_of_any_type_keep_their_values_or_are_refused(dtype):
    limits = np.finfo(dtype) if np.dtype(dtype).kind == "f" else np.iinfo(dtype)
    values = [0, -0.0, 127, 2**15 - 1, 65504, 2**31 - 1, 2**31, 2**32 - 1, 2**32, -1, -(2**40)]
    for value in (value for value in values if int(limits.min) <= value <= int(limits.max)):
        image = np.array([[1, value], [0, 2]], dtype).T
        if 0 <= int(image[1, 0]) < 2**32:
            assert Masks(image)[0].tolist() == [[1, 0], [int(image[1, 0]), 2]]
            assert Masks(image)[0].flags.c_contiguous
        else:
            with pytest.raises(InputError, match=r"negative|limit"):
                Masks(image)[0]


def test_small_and_large_cells_are_counted_from_the_median():
    for seed in range(40):
        sizes = np.random.default_rng(seed).integers(1, 12, seed % 9 + 1)
        image = np.arange(1, len(sizes) + 1).repeat(sizes)[None]
        values, median = (
            scopescore.score(None, Masks(image), "statistics")["statistics"].values,
            np.median(sizes),
        )
        assert (values["small"], values["large"]) == ((sizes < median / 2).sum(), (sizes > 2 * median).sum())


def test_later_and_longer_image_names_are_kept_whole():
    metric, names = installed().metric("instances"), ["a.tif", "a longer name.tif"]
    scorer = metric.open(metric.parameters.parse("instances", {}))
    for frame, name in enumerate(names):
        side = movie([[[1]]], [frame], names=[name], source=Source(frame_names=(name,)))
        scorer.add(Block(side, side))
    assert scorer.report().tables["frames"]["name"].tolist() == names


@pytest.mark.parametrize("metric", ["segmentation", "tracking"])
def test_the_default_distance_in_pixels_never_meets_nm(api, metric):
    truth, result = (Points([[x, 0], [x, 0]], [1, 2], [1, 1], unit="nm") for x in (0, 300))
    with pytest.raises(InputError, match=f"set {metric}.max_distance in nm"):
        api.score(truth, result, metric)
    assert api.score(truth, result, metric, {metric: {"max_distance": 2000}})[metric].values["f"] == 1


@pytest.mark.parametrize("metric", ["segmentation", "tracking"])
def test_a_limit_that_does_not_apply_to_the_inputs_is_flagged(metric):
    masks = Masks(np.ones((3, 2, 2), int), "TYX", labels_are_tracks=True)
    centres = Points(np.zeros((3, 2)), [0, 1, 2], [1, 1, 1])
    for result, idle, used in ((masks, "max_distance", "min_iou"), (centres, "min_iou", "max_distance")):
        for name, flagged in ((idle, [idle]), (used, [])):
            logs = scopescore.score(masks, result, metric, {metric: {name: 0.9}}).logs
            assert [event["parameter"] for event in logs if event["event"] == "parameter_unused"] == flagged


@pytest.mark.parametrize(
    ("metric", "size"), [("segmentation", "image_size"), ("tracking", "image_size"), ("challenge", "field")]
)
def test_a_size_given_as_height_and_width_is_flagged(metric, size):
    points = Points([[600, 100], [600, 100]], [1, 2], [1, 1])
    for given, count in (([640, 480], 0), ([570, 480], 0), ([480, 640], 1)):
        logs = scopescore.score(points, points, metric, {metric: {"border": 10, size: given}}).logs
        assert sum(event["event"] == "truth_beyond_field" for event in logs) == count
