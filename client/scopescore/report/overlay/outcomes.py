"""What a metric made of each point, cell and link, read from its own tables. Nothing is matched here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Input, Points
from scopescore.data.arrays import Integers
from scopescore.scores import Table

Codes = NDArray[np.uint8]

# The viewer's script has the same numbers.
CORRECT, WRONG, IGNORED, UNJUDGED = range(4)
"""A wrong object is missed if it is the truth's, and false if it is the result's."""
JOINED = 4
"""Added for a true cell that was split, or a result's cell that merges several, be it correct or wrong."""

WORDS = {"found": "found", "missed": "missed", "correct": "correct", "false": "false"}


@dataclass(frozen=True)
class Outcomes:
    """The codes of one side's objects."""

    of: Callable[[int | None, Integers], Codes]
    """Given a frame and its objects, which are the rows of points or the labels of an image."""
    error_frames: Integers
    """The frame of each error."""


def _unjudged() -> Outcomes:
    return Outcomes(lambda _, keys: np.full(len(keys), UNJUDGED, np.uint8), np.empty(0, np.int64))


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One metric's view of one result."""

    title: str
    frames: Integers | None
    """The frames that were scored, or None if all were pooled."""
    truth: Outcomes = field(default_factory=_unjudged)
    result: Outcomes = field(default_factory=_unjudged)
    words: Mapping[str, str] = field(default_factory=dict)
    """What the legend calls each class that this metric knows."""
    partners: Integers | None = None
    """For each row of the result, its partner's row in the truth, or -1."""
    links: Table | None = None
    """The missed and wrong links."""
    moved: Points | None = None
    """The result as the metric saw it, if it moved it first."""
    captions: Sequence[str] = ()
    """By frame, if the frames' numbers would mean nothing to a reader."""
    fingerprint: bytes | None = None
    """Equal for two verdicts that would be drawn alike."""

    def errors(self, frames: Integers) -> Integers:
        """How many each of `frames` has."""
        links = [self.links["frame"]] if self.links else []
        every = np.sort(np.concatenate([self.truth.error_frames, self.result.error_frames, *links]))
        return every.searchsorted(frames, "right") - every.searchsorted(frames)


def have_frames(*sides: Input) -> bool:
    """Points without frame numbers are one frame, which an image on the other side can name."""
    numbered = [not isinstance(side, Points) or side.frame is not None for side in sides]
    return all(numbered) or not all(isinstance(side, Points) for side in sides)


def in_xyz(points: Points, count: int) -> NDArray[np.float64]:
    """The first so many axes, with those called x, y and z in that order. It is a view if it can be."""
    names = points.axis_names
    order = np.argsort(names)[:count] if set(names) <= set("xyz") else np.arange(0)
    return points.coordinates[:, slice(count) if (order == np.arange(len(order))).all() else order]
