"""Counts and sizes that need no ground truth."""

from itertools import pairwise
from typing import Any

import numpy as np

from scopescore.data import Masks
from scopescore.data.arrays import Columns
from scopescore.plugin import Block, Parameters, Report, Undefined, ratio
from scopescore_plugins.cells.cells import block_cells
from scopescore_plugins.cells.declarations import has_tracks
from scopescore_plugins.cells.forest import Census
from scopescore_plugins.cells.label_check import LabelCheck
from scopescore_plugins.cells.tracks import Tracks
from scopescore_plugins.growing import Table
from scopescore_plugins.kernels.overlap import Objects, block_objects, find_overlap


class Statistics:
    def __init__(self, parameters: Parameters) -> None:
        self._frames = Table()
        self._cells = self._drops = self._last_count = 0
        self._sizes: Sizes | None = None
        self._tracks: Tracks | None = None
        self._census: Census | None = None

    def add(self, block: Block[Any]) -> None:
        result = block.result
        if isinstance(result, Masks):
            row = self._add_masks(block)
        else:
            cells = block.shared(block_cells, "result")
            row = {"frame": cells.frames, "count": cells.counts(cells.frames)}
        self._frames.extend(**row)
        counts = row["count"].tolist()
        self._cells += sum(counts)
        self._drops += sum(max(before - after, 0) for before, after in pairwise([self._last_count, *counts]))
        self._last_count = counts[-1] if counts else self._last_count
        if has_tracks(result):
            self._tracks = self._tracks or Tracks()
            lineage = result.lineage if isinstance(result, Masks) else None
            self._tracks.add(block.shared(block_cells, "result"), lineage)

    def _add_masks(self, block: Block[Masks]) -> Columns:
        masks, objects = block.result, block.shared(block_objects, "result")
        block.accumulated(LabelCheck, "result")
        if self._census or (masks.lineage is not None and not self._cells):
            self._census = block.accumulated(Census, "result")
        self._sizes = self._sizes or Sizes()
        count, size = len(objects), self._sizes.add(objects) if len(masks) else 0
        row = {"count": count, "size_sum": size, "size_mean": size / count if count else np.nan}
        return {"frame": masks.frame} | {name: np.array([value])[: len(masks)] for name, value in row.items()}

    def report(self) -> Report:
        if self._census:
            self._census.forest(whole=True)  # Refuses a track table that disagrees with the masks.
        return self.interim()

    def interim(self) -> Report:
        values: dict[str, float | Undefined] = {"cells": self._cells, "count_drops": self._drops}
        if self._sizes:
            values |= self._sizes.values(self._cells)
        if self._tracks:
            values |= self._tracks.values()
        return Report(values, {"frames": self._frames.view()})


class Sizes:
    """What outlines tell beyond positions."""

    def __init__(self) -> None:
        self._total = self._small = self._large = self._fissions = self._fusions = 0
        self._previous: Objects | None = None
        self._not_a_movie: Undefined | None = None

    def add(self, objects: Objects) -> int:
        """Returns their summed size."""
        rising, count = np.sort(objects.size), len(objects)
        total = int(rising.sum())
        self._total += total
        if count:
            twice_median = int(rising[count // 2] + rising[(count - 1) // 2])
            self._small += int(rising.searchsorted(-(-twice_median // 4)))
            self._large += count - int(rising.searchsorted(twice_median, "right"))
        previous, self._previous = self._previous, objects
        if previous is None or self._not_a_movie:
            return total
        if previous.shape != objects.shape:
            self._not_a_movie = Undefined(f"{previous.name} and {objects.name} differ in shape")
        else:
            overlap = find_overlap(previous, objects)
            self._fissions += len(overlap.splits)
            self._fusions += len(overlap.merges)
        return total

    def values(self, cells: int) -> dict[str, float | Undefined]:
        return {
            "size_mean_overall": ratio(self._total, cells, "there are no cells"),
            "small": self._small,
            "large": self._large,
            "fissions": self._not_a_movie or self._fissions,
            "fusions": self._not_a_movie or self._fusions,
        }
