"""Asking the metrics for the tables behind their scores, which are too large to come unasked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import scopescore
from scopescore import arguments, events
from scopescore.comparison.results import Loaded
from scopescore.data import Input, Points
from scopescore.engine import provenance, reconciled
from scopescore.errors import InputError, ScopescoreError
from scopescore.report.subject import Result, described
from scopescore.scores import Score

NEAREST = "nearest partners"
"""Stands among the metrics for `rmsmd` at its defaults, on whose partners `detection` rests."""
ROW = "row"
"""The attribute that keeps each point's row when some are taken out."""

_SWITCHES = ("errors", "pairs", "partners")
"""A metric with a boolean parameter of such a name lists its errors or pairs when that is set."""
_THRESHOLDS = [step / 20 for step in range(2, 21)]


@dataclass(frozen=True, eq=False)
class Detailed:
    """A result and its truth in the frames, axes and unit in which they were scored."""

    name: str
    truth: Input | None
    result: Input
    scores: dict[str, Score]
    """Of the metrics that did not fail; without those that need a truth, if that is withheld."""
    withheld: str = ""
    """Why a truth that a server holds cannot be shown."""


def detailed(shown: Result, backend: Any) -> Detailed:
    """Raises INPUT_CHANGED unless the inputs give the very scores that are shown."""
    assert shown.load
    scores = {name: score for name, score in shown.scores.items() if not score.error}
    recorded, withheld = [described(shown.scores, side) for side in ("truth", "result")], ""
    # Whatever there is to say about these inputs was said when they were first scored.
    with events.muted():
        known, found = shown.load()
        truth, result = None, _at_hand("result", found, recorded[1], backend)
        try:
            truth = _at_hand("truth", known, recorded[0], backend) if recorded[0] else None
        except ScopescoreError as error:
            if error.reason == "INPUT_CHANGED":
                raise
            scores, withheld = {}, error.message
        scores |= _with_tables(
            scores, recorded[0]["name"] if isinstance(known, str) else truth, result, backend
        )
        truth, result = reconciled(truth, result)
    return Detailed(
        shown.name, None if truth is None else _with_rows(truth), _with_rows(result), scores, withheld
    )


def _at_hand(side: str, data: Loaded, recorded: Mapping[str, Any], backend: Any) -> Input:
    """The input that was scored. Of a stored reference, that is the version which the scores name."""
    if data is None or recorded.get("hidden"):
        raise InputError("TRUTH_MISSING", f"{data} is hidden" if data else "it was not given to the report")
    if isinstance(data, str):
        if backend is scopescore:
            raise InputError("REFERENCE_NOT_HERE", f"{data} is on a server; give its client as the backend")
        stored: Input = backend.references.get(recorded["name"].removeprefix(arguments.REFERENCE_PREFIX))
        data = stored
    now = provenance.described(data)
    if any(now.get(key) != recorded.get(key) for key in ("type", "digest", "rows", "images")):
        raise InputError("INPUT_CHANGED", f"the {side} is not the one that was scored")
    return data


def _with_tables(scores: Mapping[str, Score], truth: object, result: Input, backend: Any) -> dict[str, Score]:
    def score(parameters: dict[str, Any]) -> dict[str, Score]:
        tags = {} if backend is scopescore else {"tags": ["report"]}
        answer = dict(backend.score(truth, result, list(parameters), parameters, **tags))
        for each in answer.values():
            if each.error:
                raise each.error
        return answer

    wanted = {name: given for name, each in scores.items() if (given := _listing(each))}
    found = score(wanted) if wanted else {}
    for name, each in found.items():
        if each.values != scores[name].values:
            raise InputError("INPUT_CHANGED", f"the inputs no longer give the same values of {name}")
    if "detection" in scores:
        known = found.get("rmsmd")
        plain = known and (known.parameters["mode"], known.parameters["align"]) == ("movie", "none")
        found[NEAREST] = known if known and plain else score({"rmsmd": {"partners": True}})["rmsmd"]
    return found


def _listing(score: Score) -> dict[str, Any]:
    """The parameters that give the same values with more tables; empty if there are no more."""
    used = score.parameters
    more: dict[str, Any] = {name: True for name in _SWITCHES if isinstance(used.get(name), bool)}
    if more and "thresholds" in score.tables and len(used.get("thresholds", ())) == 1:
        # The values are those of the first threshold, and the others make a curve.
        more["thresholds"] = list(dict.fromkeys([*used["thresholds"], *_THRESHOLDS]))
    return more and used | more


def _with_rows(data: Input) -> Input:
    return data.replace(attributes={ROW: np.arange(len(data))}) if isinstance(data, Points) else data
