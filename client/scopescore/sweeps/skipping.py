"""The truth of a movie that keeps only some of its frames."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Input, Lineage, Masks, Part, Points, Source
from scopescore.data.arrays import Integers
from scopescore.engine.numbering import numbered_by_user, pair_frames
from scopescore.errors import InputError
from scopescore.scores import Scores


def evident_numbers(truth: Input, own: Integers, source: Source) -> Integers | None:
    """The images' numbers as the truth counts, unless they could be off by one."""
    try:
        _, paired = pair_frames(truth, Points(np.empty((0, 2)), [], empty_frames=own, source=source))
    except InputError:
        return None
    both_in_files = source.frame_names and truth.source.frame_names and numbered_by_user(truth)
    starts = [*truth.frames[:1], truth.source.first_frame]
    return paired.frames if both_in_files or paired.frames[0] in starts else None


@dataclass(frozen=True, eq=False)
class Skipping:
    """The kept frames move up to the first numbers, as their images do, so that they follow one another."""

    frames: Integers
    """Each image's number in the truth."""
    every: int

    @property
    def kept(self) -> Integers:
        return self.frames[:: self.every]

    def truth(self, whole: Input) -> Input:
        if not len(whole.frames):
            raise InputError("FRAMES_MISSING", "frames can be skipped only if the truth has frame numbers")
        for stray in np.setdiff1d(whole.frames, self.frames)[:1]:
            raise InputError(
                "FRAMES_MISSING",
                f"the truth has frame {stray}, but the images are {self.frames[0]} to {self.frames[-1]}; "
                "if they are numbered otherwise, set first_frame to the truth's number for the first image",
            )
        if not (chosen := np.isin(whole.frames, self.kept)).any():
            raise InputError("NO_SHARED_FRAME", f"with every = {self.every}, no annotated frame is kept")
        names = whole.source.frame_names
        names = tuple(np.array(names)[chosen].tolist()) if len(names) == len(chosen) else names
        thinned: Input = self._thinned(whole)
        return thinned.replace(source=replace(whole.source, frame_names=names))

    def restored(self, scores: Scores) -> Scores:
        """The scores with the truth's own frame numbers in their tables."""

        def column(heading: str, cells: NDArray[Any]) -> NDArray[Any]:
            if heading not in ("frame", "from_frame"):
                return cells
            place = np.minimum(self.frames.searchsorted(cells), len(self.kept) - 1)
            # A frame that the copy does not have stays outside the kept ones.
            beyond = cells + (self.kept[-1] - self.frames[len(self.kept) - 1]) * (cells > self.frames[0])
            return np.where(self.frames[place] == cells, self.kept[place], beyond)

        metrics = {
            name: replace(
                score,
                tables={
                    title: {heading: column(heading, cells) for heading, cells in table.items()}
                    for title, table in score.tables.items()
                },
            )
            for name, score in scores.items()
        }
        return replace(scores, metrics=metrics)

    def _moved(self, frames: Integers) -> Integers:
        return self.frames[self.kept.searchsorted(frames)]

    def _thinned(self, part: Part) -> Any:
        if isinstance(part, Lineage):
            return self._lineage(part)
        if not isinstance(part, Points | Masks):
            raise InputError("WRONG_INPUT_TYPE", f"frames cannot be skipped in a {type(part).__name__}")
        if part.frame is None:
            return part
        rows = np.flatnonzero(np.isin(part.frame, self.kept))
        common = {
            "frame": self._moved(part.frame[rows]),
            "parts": {name: self._thinned(further) for name, further in part.parts.items()},
        }
        if isinstance(part, Points):
            empty = self._moved(np.intersect1d(part.empty_frames, self.kept))
            return part.take(rows).replace(empty_frames=empty, **common)
        names, loaders = ([each[row] for row in rows.tolist()] for each in (part.names, part.loaders))
        return part.replace(planes=part.planes[rows], names=names, loaders=loaders, **common)

    def _lineage(self, lineage: Lineage) -> Lineage:
        """A track that lives between two kept frames is gone, and its children go to its parent."""
        first = self.kept.searchsorted(lineage.begin)
        last = self.kept.searchsorted(lineage.end, "right") - 1
        seen = first <= last
        gone = dict(zip(lineage.label[~seen].tolist(), lineage.parent[~seen].tolist(), strict=True))

        def heir(parent: int) -> int:
            for _ in gone:
                if parent not in gone:
                    break
                parent = gone[parent]
            return parent

        parents = [heir(parent) for parent in lineage.parent[seen].tolist()]
        spans = self.frames[first[seen]], self.frames[last[seen]]
        return Lineage(np.column_stack([lineage.label[seen], *spans, parents]))
