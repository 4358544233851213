"""Setting results against each other: which may be compared, and who leads by how much."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import comb, isclose
from typing import NamedTuple

import numpy as np

from scopescore.comparison.judge import Judge
from scopescore.comparison.pool import AVERAGED, Choice, Pool
from scopescore.comparison.results import Estimate, Lead, Ranking, Standings
from scopescore.comparison.terms import Terms
from scopescore.scores import Scores

_TIED = 1e-12


class Field:
    """The results that take part. Each has, for every data set, its Scores or why it has none."""

    def __init__(
        self,
        judge: Judge,
        scores: Mapping[str, Mapping[str, Scores | str]],
        choice: Choice | None = None,
    ) -> None:
        self._judge, self._results = judge, list(scores)
        self._failures = {
            result: f"{data}: {why}" if data else why
            for result, by_data in scores.items()
            for data, why in reversed(list(by_data.items()))
            if isinstance(why, str)
        }
        self._scores = {
            result: [each for each in by_data.values() if isinstance(each, Scores)]
            for result, by_data in scores.items()
            if result not in self._failures
        }
        self._bases = {result: list(map(_Basis.of, parts)) for result, parts in self._scores.items()}
        self._terms: dict[str, dict[str, list[Terms]]] = {}
        for result, parts in self._scores.items():
            for metric in parts[0]:
                if all(metric in part and not part[metric].error for part in parts):
                    terms = [judge.terms(metric, part[metric]) for part in parts]
                    self._terms.setdefault(metric, {})[result] = terms
        self._pools = {metric: Pool(terms, judge.confidence, choice) for metric, terms in self._terms.items()}

    def standings(self, by: str | None) -> Standings:
        estimates = {result: self.estimates(result) for result in self._results}
        keys = dict.fromkeys(key for each in estimates.values() for key in each)
        clashes = {
            key: self.clash(key, [name for name, each in estimates.items() if _has(each.get(key))])
            for key in keys
            if self._judge.declared(key)["better"]
        }
        return Standings(
            estimates=estimates,
            incomparable={key: why for key, why in clashes.items() if why},
            ranking=self.ranking(by) if by else None,
        )

    def estimates(self, result: str) -> dict[str, Estimate]:
        keys = [
            f"{metric}.{name}"
            for metric, terms in self._terms.items()
            if result in terms
            for name in terms[result][0].score.values
        ]
        return {key: self.estimate(result, key) for key in keys}

    def estimate(self, result: str, key: str, with_interval: bool = True) -> Estimate:
        metric, name = key.split(".", 1)
        if result in self._failures:
            return Estimate(None, why=self._failures[result])
        parts = self._scores[result]
        for part in parts:
            if metric in part and (error := part[metric].error):
                return Estimate(None, why=error.message)
            if metric not in part or name not in part[metric].values:
                return Estimate(None, why=f"{key} does not apply to this result")
        if len(parts) > 1:
            kinds = zip(self._bases[result], parts, strict=True)
            if len({(basis.dimensions, part[metric].units.get(name)) for basis, part in kinds}) > 1:
                return Estimate(None, why="the data sets differ in their dimensions or units")
        rankable = self._judge.declared(key)["better"] is not None
        return self._pools[metric].estimate(result, name, rankable, with_interval)

    def frames_scored(self, result: str, key: str) -> int:
        """How many frames that hold some truth went into a value."""
        metric, name = key.split(".", 1)
        parts = self._terms[metric][result]
        return sum(len(np.intersect1d(part.scored_frames(name), part.true_frames)) for part in parts)

    def clash(self, key: str, results: Sequence[str]) -> str:
        """Why these results, which all have the value, must not be ranked by it; or nothing."""
        metric, name = key.split(".", 1)
        needs_truth = self._judge.needs_truth(metric)
        for position, parts in enumerate(zip(*(self._terms[metric][each] for each in results), strict=True)):
            bases = [self._bases[result][position] for result in results]
            aspects = {
                "in different dimensions": [f"{basis.dimensions}-D" for basis in bases],
                "in different units": [part.score.units.get(name) or "no unit" for part in parts],
                "by different rules": [basis.against_masks for basis in bases if needs_truth],
            }
            for aspect, kinds in aspects.items():
                if len(set(kinds)) > 1:
                    return _differing(aspect, results, kinds)
            if lacking := _differing_frames(parts, name):
                return _differing("on different frames", results, lacking)
        return ""

    def ranking(self, by: str, excluded: Mapping[str, str] | None = None) -> Ranking:
        values = {result: self.estimate(result, by, with_interval=False) for result in self._results}
        left_out = {name: each.why for name, each in values.items() if each.value is None} | dict(
            excluded or {}
        )
        known = {name: each.value or 0 for name, each in values.items() if name not in left_out}
        better = self._judge.declared(by)["better"]
        unranked = Ranking(by=by, better=better, left_out=left_out, verdict="")
        if not known:
            return replace(unranked, verdict=f"Nothing is ranked by {by}: {next(iter(left_out.values()))}.")
        if clash := self.clash(by, list(known)):
            return replace(unranked, verdict=f"Nothing is ranked by {by}: {clash}.")
        first, *others = order = sorted(known, key=known.__getitem__, reverse=better == "higher")
        metric, name = by.split(".", 1)
        margins = self._pools[metric].margins(first, others, name, comb(len(order), 2))
        leads = [
            _lead(other, known[first], known[other], values[first].unit, margins[other]) for other in others
        ]
        winner = None if leads and not leads[0].size.value else first
        basis = f"the mean of {by} over the data sets" if values[first].why == AVERAGED else by
        return replace(
            unranked, order=order, winner=winner, leads=leads, verdict=_verdict(basis, first, leads)
        )


def _lead(over: str, best: float, other: float, unit: str, margin: float | str) -> Lead:
    size = 0 if isclose(best, other, rel_tol=_TIED) else abs(best - other)
    if isinstance(margin, str):
        return Lead(over, Estimate(size, unit, why=margin), None if size else True)
    return Lead(over, Estimate(size, unit, (size - margin, size + margin)), size <= margin)


def _has(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate.value is not None


class _Basis(NamedTuple):
    """What a pair was scored in."""

    dimensions: int
    against_masks: str
    """The result's type if the truth is masks, for outlines pair by overlap and positions by distance."""

    @classmethod
    def of(cls, scores: Scores) -> "_Basis":
        inputs = scores.provenance.get("inputs", {})
        # Neither a z that is all 0 counts, nor an empty table's layout.
        flat = {event.get("input") for event in scores.logs if event["event"] == "z_all_zero"}
        sides = {side: each for side, each in inputs.items() if "dimensions" in each}
        filled = {side: each for side, each in sides.items() if each.get("rows") != 0} or sides
        dimensions = (2 if side in flat else int(each["dimensions"]) for side, each in filled.items())
        on_masks = inputs.get("truth", {}).get("type") == "masks"
        return cls(min(dimensions, default=0), inputs["result"]["type"] if on_masks else "")


def _differing_frames(parts: Sequence[Terms], name: str) -> list[str]:
    """Which frames each was scored on; empty if these are the same wherever there is some truth."""
    scored = [part.scored_frames(name) for part in parts]
    if len({frames.tobytes() for frames in scored}) == 1:
        return []
    relevant = np.unique(np.concatenate([part.true_frames for part in parts]))
    scored = [np.intersect1d(frames, relevant, assume_unique=True) for frames in scored]
    every = np.unique(np.concatenate(scored))
    lacking = [np.setdiff1d(every, frames, assume_unique=True).tolist() for frames in scored]
    if not any(lacking):
        return []
    return [f"all but {_listed(list(map(str, each)))}" if each else f"all {len(every)}" for each in lacking]


def _differing(aspect: str, results: Sequence[str], kinds: Sequence[str]) -> str:
    examples: dict[str, str] = {}
    for result, kind in zip(results, kinds, strict=True):
        examples.setdefault(kind, f"{result}: {kind}")
    return f"the results were scored {aspect} ({'; '.join(list(examples.values())[:4])})"


def _verdict(by: str, first: str, leads: Sequence[Lead]) -> str:
    if not leads:
        return f"{first} is the only one that has {by}."
    if tied := [lead.over for lead in leads if not lead.size.value]:
        return f"{_listed([first, *tied])} tie by {by}."
    start = f"{first} is best by {by}"
    if close := [lead.over for lead in leads if lead.within_noise]:
        return f"{start}, but its lead over {_listed(close)} is within the noise."
    for lead in leads:
        if lead.within_noise is None:
            return (
                f"{start}. Whether its lead over {lead.over} is just noise cannot be told: {lead.size.why}."
            )
    return f"{start}, and its lead is beyond the noise."


def _listed(names: Sequence[str]) -> str:
    *first, last = [*names[:3], f"{len(names) - 3} others"] if len(names) > 4 else names
    return f"{', '.join(first)} and {last}" if first else last
