"""Complete tracks, track fractions, divisions and cell cycles. Only unique matches count."""

import numpy as np

from scopescore.data.arrays import Floats, Integers
from scopescore.plugin import Undefined, ratio
from scopescore_plugins.cells.ctc.declaration import TOLERANCES
from scopescore_plugins.cells.ctc.graph import Matches
from scopescore_plugins.cells.forest import Forest, looked_up
from scopescore_plugins.kernels import matching
from scopescore_plugins.kernels.keys import numbered


def biological_scores(truth: Forest, result: Forest, matches: Matches) -> dict[str, float | Undefined]:
    values = _followed_tracks(truth, result, matches) | {"cca": _cycle_accuracy(truth, result)}
    wanted, found = (int((side.children > 1).sum()) for side in (truth, result))
    for frames, tp in zip(TOLERANCES, _agreeing_divisions(truth, result, matches), strict=True):
        bc = 2 * tp / (wanted + found) if wanted else Undefined("the truth has no division")
        parts = [values["ct"], values["tf"], bc, values["cca"]]
        defined = [part for part in parts if not isinstance(part, Undefined)]
        values |= {
            f"division_tp_{frames}": tp,
            f"division_precision_{frames}": ratio(tp, found, "the result has no division"),
            f"division_recall_{frames}": ratio(tp, wanted, "the truth has no division"),
            f"bc_{frames}": bc,
            f"bio_{frames}": ratio(sum(defined), len(defined), "neither side has a track"),
        }
    return values


def _followed_tracks(truth: Forest, result: Forest, matches: Matches) -> dict[str, float | Undefined]:
    track = truth.track[truth.along_tracks]
    follower = looked_up(result.track, matches.result_of[truth.along_tracks])
    starts = np.flatnonzero(np.diff(track, prepend=-1) | np.diff(follower, prepend=-1))
    lengths = np.diff(starts, append=len(track))
    followed = follower[starts] >= 0
    # From here on, a row is an unbroken run of frames in which one result track follows one true track.
    track, follower, lengths = track[starts[followed]], follower[starts[followed]], lengths[followed]
    whole, fraction = lengths == truth.length[track], lengths / truth.length[track]
    complete = int((whole & (lengths == result.length[follower])).sum())
    # The challenge's program looks no further than the first true track that a result track follows wholly.
    stop = np.full(len(result), len(truth))
    np.minimum.at(stop, follower[whole], track[whole])
    seen = track <= stop[follower]
    return {
        "ct": ratio(2 * complete, len(truth) + len(result), "neither side has a track"),
        "tf": _mean_of_best(track[seen], fraction[seen], len(truth)),
        "tf_label_free": _mean_of_best(track, fraction, len(truth)),
    }


def _mean_of_best(track: Integers, fraction: Floats, tracks: int) -> float | Undefined:
    if not tracks:
        return Undefined("the truth has no track")
    best = np.zeros(tracks)
    np.maximum.at(best, track, fraction)
    return float(best.sum()) / max(int(np.count_nonzero(best)), 1)


def _agreeing_divisions(truth: Forest, result: Forest, matches: Matches) -> list[int]:
    """At each tolerance."""
    # Two tracks match in the earlier of their last frames only where one's last object lies in the other.
    mother, other = _meeting(truth, result, matches, truth.last, result.last)
    alike = (truth.children[mother] > 1) & (truth.children[mother] == result.children[other])
    mother, other = mother[alike], other[alike]
    lag = np.abs(truth.end[mother] - result.end[other])

    child, other_child = _meeting(truth, result, matches, truth.first, result.first)
    born = (truth.parent[child] >= 0) & (result.parent[other_child] >= 0)
    child, other_child = child[born], other_child[born]
    child_lag = np.abs(truth.begin[child] - result.begin[other_child])
    child_and_other = child << 32 | result.parent[other_child]

    counts = []
    for frames in TOLERANCES:
        placed = numbered(child_and_other[child_lag <= frames])[0]
        families = np.sort(truth.parent[placed >> 32] << 32 | placed & 0xFFFFFFFF)
        pair = mother << 32 | other
        children_placed = families.searchsorted(pair, "right") - families.searchsorted(pair)
        agree = (lag <= frames) & (children_placed == truth.children[mother])
        counts.append(len(matching.greedy(mother[agree], other[agree], np.zeros(agree.sum()))))
    return counts


def _meeting(
    truth: Forest, result: Forest, matches: Matches, own: Integers, others: Integers
) -> tuple[Integers, Integers]:
    """The pairs of tracks that match in one of the truth's `own` objects or of the result's `others`."""
    objects = np.concatenate([own, matches.truth_of[others]])
    objects = objects[looked_up(matches.result_of, objects) >= 0]
    pairs = numbered(truth.track[objects] << 32 | result.track[matches.result_of[objects]])[0]
    return pairs >> 32, pairs & 0xFFFFFFFF


def _cycle_accuracy(truth: Forest, result: Forest) -> float | Undefined:
    wanted, found = (
        np.sort(side.length[(side.children > 1) & (looked_up(side.children, side.parent) > 1)])
        for side in (truth, result)
    )
    if not len(wanted):
        return Undefined("the truth has no whole cell cycle, from one division to the next")
    if not len(found):
        return 0.0
    lengths = np.concatenate([wanted, found])
    shares = [side.searchsorted(lengths, "right") / len(side) for side in (wanted, found)]
    return 1 - float(np.abs(shares[0] - shares[1]).max())
