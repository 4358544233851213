"""One metric's scores of several results, pooled over data sets and resampled in pairs."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from scopescore.comparison.jackknife import FEWEST_FRAMES, Blocks, interval
from scopescore.comparison.results import Estimate
from scopescore.comparison.terms import Terms
from scopescore.data.arrays import Floats, Integers
from scopescore.plugin.pooling import NOT_BY_FRAME

Choice = Callable[[int, Integers], NDArray[np.bool_]]
"""Given a data set's position and its frames, says which of them count."""

AVERAGED = "this is the plain mean over the data sets, since the metric does not say how to pool it"
REFUTED = "the metric's frames do not add up to it as its pooling declares"
NO_DIRECTION = "neither more nor less of it is better"

_MOST_MARGIN_OF_A_COUNT = 3
"""With more, the interval would reach from below a tenth of the count to over ten times it."""


class Pool:
    """`terms` has each result's terms for every data set, in the same order."""

    def __init__(
        self, terms: Mapping[str, Sequence[Terms]], confidence: float, choice: Choice | None = None
    ) -> None:
        self._terms, self._confidence, self._choice = terms, confidence, choice
        self._values: dict[str, dict[str, Floats]] = {}

    def estimate(self, result: str, name: str, rankable: bool, with_interval: bool) -> Estimate:
        parts = self._terms[result]
        unit, value = parts[0].score.units.get(name, ""), self._value(result, name)
        if value is None:
            own = [each for part in parts if (each := part.score.values[name]) is not None]
            if rankable and len(own) == len(parts):
                return Estimate(fmean(own), unit, why=AVERAGED)
            value = self._undefined(result, name) or "the metric does not say how to pool it"
        if isinstance(value, str):
            return Estimate(None, unit, why=value)
        if not rankable or not with_interval:
            return Estimate(value, unit, why="" if rankable else NO_DIRECTION)
        if why := self._inseparable(result, name) or self._too_short:
            return Estimate(value, unit, why=why)
        if isinstance(margin := self._spreads[result, name], str):
            return Estimate(value, unit, why=margin)
        if name in parts[0].pooling.sums and margin > _MOST_MARGIN_OF_A_COUNT * abs(value):
            return Estimate(value, unit, why="it changes too much through the movie for a useful one")
        return Estimate(value, unit, interval(value, margin, *parts[0].pooling.bounds_of(name)))

    def margins(self, first: str, others: Sequence[str], name: str, pairs: int) -> dict[str, float | str]:
        """The noise of the difference between one result and each of the others, or why it is unknown."""
        whys = {
            other: self._inseparable(first, name) or self._inseparable(other, name) or self._too_short
            for other in others
        }
        if not (usable := [other for other, why in whys.items() if not why]):
            return dict(whys)
        rows, values = self._by_block
        differences = values[:, [rows[first, name]]] - values[:, [rows[other, name] for other in usable]]
        margins = self._blocks.margins(differences[0], differences[1], self._confidence, pairs)
        return {**whys, **dict(zip(usable, margins, strict=True))}

    def _value(self, result: str, name: str) -> float | str | None:
        """The value, or why there is none; None if the metric does not say how to pool it."""
        first, *others = parts = self._terms[result]
        if not others and not self._choice:
            own = first.score.values[name]
            return first.score.undefined[name] if own is None else own
        if not _alike(parts):
            return "the data sets were scored in different ways"
        if any(name in part.refuted for part in parts):
            return REFUTED
        if self._choice and (why := self._inseparable(result, name)):
            return why
        if self._choice and not all(map(len, self._frames)):
            return "the metric did not score the frames in question"
        if result not in self._values:
            sums = self._by_frame(result).sum(axis=-1) if self._choice else sum(part.total for part in parts)
            self._values[result] = first.values(np.asarray(sums))
        if name not in self._values[result]:
            return None
        if not np.isfinite(value := float(self._values[result][name])):
            return self._undefined(result, name) or "it is undefined on these frames"
        return round(value) if name in first.pooling.sums and type(first.score.values[name]) is int else value

    def _undefined(self, result: str, name: str) -> str:
        return next(filter(None, (part.score.undefined.get(name) for part in self._terms[result])), "")

    def _inseparable(self, result: str, name: str) -> str:
        for part in self._terms[result]:
            if name not in part.separable:
                return REFUTED if name in part.refuted else part.pooling.inseparable or NOT_BY_FRAME
        return ""

    @cached_property
    def _too_short(self) -> str:
        count = sum(map(len, self._frames))
        return f"an interval needs {FEWEST_FRAMES} frames, not {count}" if count < FEWEST_FRAMES else ""

    @cached_property
    def _spreads(self) -> dict[tuple[str, str], float | str]:
        """By result and value: its margin, or why it has none."""
        rows, (within, without) = self._by_block
        return dict(zip(rows, self._blocks.margins(within, without, self._confidence), strict=True))

    @cached_property
    def _by_block(self) -> tuple[dict[tuple[str, str], int], Floats]:
        """Each result's and value's row; and these rows within each block, then without each block."""
        alike: dict[tuple[object, ...], list[str]] = {}
        for result, parts in self._terms.items():
            if (first := parts[0]).separable and _alike(parts):
                alike.setdefault((id(first.pooling), *first.score.values), []).append(result)
        keys: list[tuple[str, str]] = []
        rows: list[Floats] = []
        for results in alike.values():
            sums = np.stack([self._blocks.sums(self._by_frame(result)) for result in results], axis=2)
            values = self._terms[results[0]][0].values(
                np.stack([sums, self._blocks.without_each(sums)], axis=2)
            )
            keys += [(result, name) for name in values for result in results]
            rows += values.values()
        return {key: row for row, key in enumerate(keys)}, np.concatenate(rows, axis=1)

    @cached_property
    def _frames(self) -> list[Integers]:
        """For each data set, the frames that count and that any result has a row for."""
        chosen = []
        for position, (first, *others) in enumerate(zip(*self._terms.values(), strict=True)):
            frames = first.frames
            for part in others:
                frames = frames if np.array_equal(frames, part.frames) else np.union1d(frames, part.frames)
            chosen.append(frames[self._choice(position, frames)] if self._choice else frames)
        return chosen

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks([len(frames) for frames in self._frames])

    def _by_frame(self, result: str) -> Floats:
        """The terms of `_frames`, end to end. A frame without a row adds nothing."""
        spread = []
        for part, frames in zip(self._terms[result], self._frames, strict=True):
            terms = part.by_frame
            if not np.array_equal(frames, part.frames):
                _, places, rows = np.intersect1d(frames, part.frames, True, return_indices=True)
                terms = np.zeros((*terms.shape[:-1], len(frames)))
                terms[..., places] = part.by_frame[..., rows]
            spread.append(terms)
        return np.concatenate(spread, axis=-1) if len(spread) > 1 else spread[0]


def _alike(parts: Sequence[Terms]) -> bool:
    first, *others = parts
    return all((part.pooling, part.names) == (first.pooling, first.names) for part in others)
