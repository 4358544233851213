"""The verdicts of the cell metrics, which list their errors by frame, label and position."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from scopescore.data import Input, Masks, Points
from scopescore.data.arrays import Integers
from scopescore.report.overlay.outcomes import (
    IGNORED,
    JOINED,
    WORDS,
    WRONG,
    Codes,
    Outcomes,
    Verdict,
    have_frames,
    in_xyz,
)
from scopescore.scores import Score, Table

_CODES = {"truth": {"missed": WRONG, "split": JOINED}, "result": {"false": WRONG, "merge": JOINED}}
_LINK_WORDS = {"missed_link": "missed link", "wrong_link": "wrong link"}
_AOGM_OBJECTS = {"fn": "missed", "fp": "false", "ns": "merge"}
_AOGM_EDGES = {"ea": "missed", "ed": "wrong", "ec": "wrong"}


def cell_verdicts(scores: Mapping[str, Score], truth: Input, result: Input) -> Iterator[Verdict]:
    """Any metric's table `errors` is drawn, if it says which cells or links are meant."""
    tables = {name: score.tables.get("errors", {}) for name, score in scores.items()}
    listing = {name: table for name, table in tables.items() if {"error", "frame", "x", "y"} <= table.keys()}
    frames = {name: scores[name].tables.get("frames", {}).get("frame", truth.frames) for name in listing}
    tracker = next((name for name, table in listing.items() if {"from_x", "label"} <= table.keys()), None)
    joins = {} if Points in (type(truth), type(result)) else {"split": "split", "merged": "merged"}

    def verdict(names: list[str], cells: Table | None, links: Table | None, words: dict[str, str]) -> Verdict:
        scored = np.unique(np.concatenate([frames[name] for name in names]))
        fields: dict[str, Any] = {}
        if cells:
            marked = {side: _marked(cells, scores[names[0]].tables.get("ignored"), side) for side in _CODES}
            fields["truth"] = _listed(truth, marked["truth"], frames[names[0]])
            fields["result"] = _listed(result, marked["result"], frames[names[0]])
            columns = [each[name] for each in marked.values() for name in ("frame", "x", "y", "code")]
            fields["fingerprint"] = (
                b"|".join(map(bytes, [frames[names[0]], *columns])) + repr(names[1:]).encode()
            )
        scored_frames = scored if have_frames(truth, result) else None
        return Verdict(title=" and ".join(names), frames=scored_frames, links=links, words=words, **fields)

    of_cells = [name for name, table in listing.items() if "label" in table and "from_x" not in table]
    for name in of_cells:
        if tracker:
            yield verdict([name, tracker], listing[name], listing[tracker], WORDS | joins | _LINK_WORDS)
        else:
            yield verdict([name], listing[name], None, WORDS | joins)
    if tracker and not of_cells:
        yield verdict([tracker], None, listing[tracker], _LINK_WORDS)
    if (errors := listing.get("ctc")) and isinstance(truth, Masks) and len(truth):
        # A frame with outlines but no markers counts in SEG alone, and so lists no errors.
        frames["ctc"] = truth.frame
        labels = np.where(errors["error"] == "fn", errors["truth_label"], errors["result_label"])
        cells, links = (_renamed(errors | {"label": labels}, kinds) for kinds in (_AOGM_OBJECTS, _AOGM_EDGES))
        words = WORDS | {"missed": "missed (fn)", "false": "false (fp)", "merged": "merged"}
        if scores["ctc"].values.get("ea") is not None:
            words |= {"missed_link": "missed link (ea)", "wrong_link": "wrong link (ed, ec)"}
        yield replace(verdict(["ctc"], cells, links, words), fingerprint=None)


def _renamed(errors: Table, kinds: Mapping[str, str]) -> Table:
    """The rows of these kinds, under the names that the other metrics use."""
    rows = np.isin(errors["error"], list(kinds))
    renamed = np.array([kinds[kind] for kind in errors["error"][rows].tolist()], str)
    return {name: column[rows] for name, column in errors.items()} | {"error": renamed}


def _marked(errors: Table, ignored: Table | None, side: str) -> Table:
    """The cells of one side that are not plainly correct, with a `code`."""
    chosen = [(errors, errors["error"] == kind, code) for kind, code in _CODES[side].items()]
    if ignored:
        chosen.append((ignored, ignored["side"] == side, IGNORED))
    names = [name for name in ("frame", "label", "x", "y", "z") if name in errors]
    marked = {name: np.concatenate([table[name][rows] for table, rows, _ in chosen]) for name in names}
    return marked | {
        "code": np.concatenate([np.full(rows.sum(), code, np.uint8) for _, rows, code in chosen])
    }


def _listed(data: Input, marked: Table, scored: Integers) -> Outcomes:
    """Masks are looked up by label. Points need have no label, so they are looked up by position."""
    axes = [axis for axis in "xyz" if axis in marked]

    def codes(frame: int | None, keys: Integers) -> Codes:
        if frame is not None and frame not in scored:
            return np.full(len(keys), IGNORED, np.uint8)
        here = np.flatnonzero(marked["frame"] == frame) if frame is not None else slice(None)
        found = np.zeros(len(keys), np.uint8)
        if not isinstance(data, Points):
            for code in (WRONG, IGNORED, JOINED):
                found[np.isin(keys, marked["label"][here][marked["code"][here] == code])] += code
            return found
        places = zip(*(marked[axis][here].tolist() for axis in axes), strict=True)
        waiting = Counter(zip(places, marked["code"][here].tolist(), strict=True))
        for at, place in enumerate(in_xyz(data.take(keys), len(axes)).tolist()):
            for code in (WRONG, IGNORED):
                if waiting[key := (tuple(place), code)]:
                    waiting[key] -= 1
                    found[at] = code
                    break
        return found

    return Outcomes(codes, marked["frame"][marked["code"] != IGNORED])
