"""The verdicts of the localization metrics, which list rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Points
from scopescore.data.arrays import Integers
from scopescore.report.details import NEAREST
from scopescore.report.overlay.outcomes import CORRECT, IGNORED, WORDS, WRONG, Outcomes, Verdict, have_frames
from scopescore.scores import Score, Table


def point_verdicts(scores: Mapping[str, Score], truth: Points, result: Points) -> Iterator[Verdict]:
    for metric, read in _READERS.items():
        if metric in scores:
            yield from read(scores, truth, result)


def _by_row(points: Points, *assignments: tuple[NDArray[Any] | slice, int]) -> Outcomes:
    """Rows that no assignment names were not scored. A later assignment overrules an earlier one."""
    codes = np.full(len(points), IGNORED, np.uint8)
    for rows, code in assignments:
        codes[rows] = code
    frames = np.empty(0, np.int64) if points.frame is None else points.frame[codes == WRONG]
    return Outcomes(lambda _, rows: codes[rows], frames)


def _partners(result: Points, pairs: Table) -> Integers:
    partners = np.full(len(result), -1)
    partners[pairs["result"]] = pairs["truth"]
    return partners


def _both_ways(name: str, frames: Integers, numbered: bool, **fields: Any) -> Iterator[Verdict]:
    """A frame of localizations is sparse, and only all of them together show the structure."""
    if numbered:
        yield Verdict(title=f"{name}, frame by frame", frames=frames, **fields)
    if not numbered or len(frames) > 1:
        yield Verdict(title=f"{name}, all frames together", frames=None, **fields)


def _challenge(scores: Mapping[str, Score], truth: Points, result: Points) -> Iterator[Verdict]:
    tables = scores["challenge"].tables
    pairs, errors = tables["pairs"], tables["errors"]
    yield from _both_ways(
        "challenge",
        tables["frames"]["frame"],
        have_frames(truth, result),
        truth=_by_row(truth, (pairs["truth"], CORRECT), (errors["row"][errors["error"] == "missed"], WRONG)),
        result=_by_row(
            result, (pairs["result"], CORRECT), (errors["row"][errors["error"] == "false"], WRONG)
        ),
        words=WORDS,
        partners=_partners(result, pairs),
    )


def _detection(scores: Mapping[str, Score], truth: Points, result: Points) -> Iterator[Verdict]:
    """`detection` applies its radius to the nearest partners that `rmsmd` lists."""
    score, tables = scores["detection"], scores[NEAREST].tables
    of_truth, of_result, radius = tables["truth_partners"], tables["result_partners"], score.values["radius"]
    hit = of_result["distance"] <= radius
    pairs = {"truth": of_result["partner"][hit], "result": of_result["row"][hit]}
    by_region = score.parameters["fn_rule"] == "region"
    found = of_truth["row"][of_truth["distance"] <= radius] if by_region else pairs["truth"]
    yield Verdict(
        title="detection, all frames together",
        frames=None,
        truth=_by_row(truth, (of_truth["row"], WRONG), (found, CORRECT)),
        result=_by_row(result, (slice(None), WRONG), (pairs["result"], CORRECT)),
        words=WORDS,
        partners=_partners(result, pairs),
    )


def _rmsmd(scores: Mapping[str, Score], truth: Points, result: Points) -> Iterator[Verdict]:
    """RMSMD calls no point wrong. It does tell which are each other's nearest."""
    score = scores["rmsmd"]
    pairs, moved = score.tables["kernel_pairs"], None
    if motion := score.tables.get("alignment"):
        rotation = np.array([motion[f"rotation_{axis}"] for axis in motion["axis"]])
        moved = result.replace(coordinates=result.coordinates @ rotation + motion["translation"])
    by_frame = score.parameters["mode"] == "frame" and have_frames(truth, result)
    yield Verdict(
        title=f"rmsmd, {'frame by frame' if by_frame else 'all frames together'}{', aligned' * bool(motion)}",
        frames=score.tables["frames"]["frame"] if by_frame else None,
        truth=_by_row(truth, (score.tables["truth_partners"]["row"], WRONG), (pairs["truth"], CORRECT)),
        result=_by_row(result, (slice(None), WRONG), (pairs["result"], CORRECT)),
        words=dict.fromkeys(["found", "correct"], "in a mutually nearest pair")
        | dict.fromkeys(["missed", "false"], "in no such pair")
        | {"errors": "points in no pair"},
        partners=_partners(result, pairs),
        moved=moved,
    )


def _particles(scores: Mapping[str, Score], truth: Points, result: Points) -> Iterator[Verdict]:
    pairs, sides = scores["particles"].tables["pairs"], {}
    for side, points in (("truth", truth), ("result", result)):
        tracks = np.full(len(points), -1) if points.id is None else points.id
        sides[side] = _by_row(points, (tracks != -1, WRONG), (np.isin(tracks, pairs[side]), CORRECT))
    words = dict.fromkeys(["found", "correct"], "of a paired track")
    words |= dict.fromkeys(["missed", "false"], "of a track without a partner")
    frames = np.union1d(truth.frames, result.frames)
    yield from _both_ways("particles", frames, have_frames(truth, result), words=words, **sides)


_READERS = {"challenge": _challenge, "detection": _detection, "particles": _particles, "rmsmd": _rmsmd}
