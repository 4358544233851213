"""The Fisher information of a movie, held as the QR factor R of its whitened Jacobian: F = R^T R."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore_plugins.kernels import triangular
from scopescore_plugins.kernels.dissection import group_leaders, trees
from scopescore_plugins.kernels.distinct import distinct_positions
from scopescore_plugins.kernels.frontal import covariance_roots, factor_nodes
from scopescore_plugins.simulation.camera import Camera, Spots, areas
from scopescore_plugins.simulation.spots import Gaussian

Outcome = TypeVar("Outcome")

MOST_OPERATIONS = 1e13
MOST_BYTES = 2e9
"""For the work on one group, and again for all the factors that are kept."""

_BATCH = 1.5e8
"""The operations of one task. The numbers do not depend on it."""
_STEP = 2e9
"""The operations between two chances to cancel, within a large group."""
_SHARED_PIXELS = 2**19


class Plan:
    """Which unknowns share light, and in which order they are solved for. Making it costs little.

    Each spot is an unknown position and each frame a scene of its own, unless `emitters` numbers the spots'
    emitters from 0 without gaps: then those are the unknowns, and the whole movie is one scene.
    Vectors have a row per unknown in the plan's own order; `order` holds the caller's row for each.
    """

    def __init__(self, camera: Camera, spots: Spots, emitters: Integers | None = None) -> None:
        self.camera, self.dimensions = camera, camera.dimensions
        windows = reach = camera.windows(spots.positions)
        self.scene_frames, scenes = np.unique(spots.frames, return_inverse=True)
        self.pixel_count = camera.pixel_count
        if emitters is not None:
            self.pixel_count *= max(len(self.scene_frames), 1)
            reach = np.zeros((emitters.max(initial=-1) + 1, 4), np.int64)
            reach[emitters] = windows
            scenes = np.zeros(len(reach), np.int64)
        self.scene_sizes = np.bincount(scenes)

        columns, lines = camera.optics.pixels
        swept = np.argsort((scenes * lines + reach[:, 2]) * lines + reach[:, 3], kind="stable")
        leaders = np.empty(len(reach), np.int64)
        group_leaders(reach.take(swept, axis=0), scenes[swept], np.full(columns, -1), leaders)
        by_group = np.argsort(leaders, kind="stable")
        self.order = swept[by_group]
        self.scenes = scenes[self.order]
        self.groups = np.append(np.flatnonzero(np.diff(leaders[by_group], prepend=-1)), len(reach))
        self.nodes, self.fronts = trees(reach.take(self.order, axis=0), self.groups, self.dimensions)
        self.roots = np.append(np.flatnonzero(self.nodes["parent"] < 0), len(self.nodes))

        rows, self.spots_of = self.order, np.arange(len(reach) + 1)
        if emitters is not None:
            places = np.argsort(self.order)[emitters]
            rows, self.spots_of = np.lexsort((spots.frames, places)), _starts(np.bincount(places))
        self.spots, self.windows = spots.take(rows), windows.take(rows, axis=0)
        self._weigh(1 if emitters is None else len(spots) / max(len(reach), 1))

    def map(self, task: Callable[["Piece"], Outcome]) -> list[Outcome]:
        """`task` applied to each piece of the factor as soon as that is worked out."""
        shared = self._shared_patches()
        return work.parallel(
            lambda groups: task(Piece(self, *groups, shared)), self.batches, "Fisher information"
        )

    def factor(self) -> "Factor":
        _check_size(8 * self.stored[-1], MOST_BYTES, "bytes for its factors")
        return Factor(self, self.map(lambda piece: piece))

    def conditions(self, extremes: Floats) -> Floats:
        """Each scene's cond(F) from its groups' `extremes`; infinite where it is singular."""
        largest = np.maximum.reduceat(
            extremes, np.flatnonzero(np.diff(self.scenes[self.groups[:-1]], prepend=-1))
        )
        with np.errstate(invalid="ignore", over="ignore"):
            condition = np.maximum(largest[:, 0] * largest[:, 1], 1)
        return np.where(condition < self.singular_from, condition, np.inf)

    @property
    def singular_from(self) -> Floats:
        """The cond(F) at which rounding hides each scene's weakest direction."""
        unknowns = self.scene_sizes * self.dimensions
        return np.where(unknowns > self.pixel_count, 0, (2.2e-16 * self.pixel_count) ** -2)

    def in_callers_order(self, rows: NDArray[Any]) -> NDArray[Any]:
        restored = np.empty_like(rows)
        restored[self.order] = rows
        return restored

    def _shared_patches(self) -> tuple[Integers, Floats] | None:
        """All spots' patches, where a few emitters come up again in batch after batch."""
        if len(self.batches) < 2:
            return None
        rows, _ = distinct_positions(self.spots.positions)
        if 2 * len(rows) > len(self.spots) or areas(self.windows[rows]).sum() > _SHARED_PIXELS:
            return None
        return self.camera.patches(self.spots.positions, self.windows, 1 + self.dimensions)

    def _weigh(self, repeats: float) -> None:
        """Refuse what would take too long or too much memory, and cut the rest into batches of groups."""
        nodes, dimensions = self.nodes, self.dimensions
        columns = nodes["members"] * float(dimensions)
        pixels = (nodes["right"] - nodes["left"]) * (nodes["bottom"] - nodes["top"])
        # Where an unknown has several spots, a leaf factors each frame's active columns and joins them up.
        frames = self.pixel_count / self.camera.pixel_count
        rows = np.where(nodes["leaf"], pixels * repeats**2 / frames + (repeats - 1) * columns / 2, columns)
        self.operations = _starts(2 * rows * columns**2)
        self.stored = _starts(nodes["pivots"] * nodes["members"] * dimensions**2)
        self.scratch = (nodes["scratch"] + nodes["members"] ** 2) * dimensions**2
        lit = _starts(areas(self.windows))[self.spots_of[self.groups]]
        _check_size(self.operations[-1] + self.camera.shape.cost * lit[-1], MOST_OPERATIONS, "operations")
        numbers = np.diff(lit * (1 + dimensions) + self.stored[self.roots]).max(initial=0)
        _check_size(8 * (numbers + 3 * self.scratch.max(initial=0)), MOST_BYTES, "bytes at once")
        # Costly shapes get no smaller batches, because an emitter's repeats in a batch share one patch.
        self.batches = list(_runs(self.operations[self.roots] + Gaussian.cost * lit, _BATCH))


class Piece:
    """The rows of R for the groups from `first` to `last`."""

    def __init__(self, plan: Plan, first: int, last: int, shared: tuple[Integers, Floats] | None) -> None:
        self.plan, self.groups = plan, np.arange(first, last)
        self.nodes = start, stop = int(plan.roots[first]), int(plan.roots[last])
        self.values = np.empty(plan.stored[stop] - plan.stored[start])
        spots = slice(*plan.spots_of[plan.groups[[first, last]]].tolist())
        windows = plan.windows[spots]
        if shared:
            patches = shared[0][spots], shared[1]
        else:
            patches = plan.camera.patches(plan.spots.positions[spots], windows, 1 + plan.dimensions)
        light = (windows, *patches, plan.spots.photons[spots], plan.camera.dark_variance)
        schedule, scratch = (plan.spots_of, plan.spots.frames, spots.start), self._scratch()
        self.triangle = (
            plan.nodes,
            plan.fronts,
            plan.stored,
            int(plan.stored[start]),
            self.values,
            plan.dimensions,
        )
        for low, high in self._steps(reverse=True):
            factor_nodes(self.triangle, low, high, schedule, light, scratch)

    def covariance_roots(self, out: Floats) -> None:
        """For each unknown, a matrix U whose U^T U is its own block of the inverse of F."""
        scratch = self._scratch()
        for low, high in self._steps(reverse=False):
            covariance_roots(self.triangle, low, high, scratch, out)

    def extremes(self, out: Floats, wanted: NDArray[np.bool_] | None = None) -> None:
        """For each group, or each `wanted` one, the largest eigenvalue of F and that of its inverse."""
        plan = self.plan
        chosen = self.groups if wanted is None else self.groups[wanted[self.groups]]
        if len(chosen):
            # Only the pages that these groups touch are ever backed by memory.
            vectors = np.empty((3, len(plan.order) * plan.dimensions))
            triangular.extreme_eigenvalues(self.triangle, plan.roots, plan.groups, chosen, vectors, out)

    def _scratch(self) -> Floats:
        return np.empty(self.plan.scratch[slice(*self.nodes)].max())

    def _steps(self, reverse: bool) -> Iterator[tuple[int, int]]:
        start, stop = self.nodes
        operations = self.plan.operations[start : stop + 1]
        if operations[-1] - operations[0] < _STEP:
            yield start, stop
            return
        steps = sorted(_runs(operations, _STEP), reverse=reverse)
        for done, (low, high) in enumerate(steps):
            work.progress("a large group of emitters", done, len(steps))
            yield start + low, start + high


@dataclass(frozen=True)
class Factor:
    """All of R, for as many draws as are wanted."""

    plan: Plan
    pieces: list[Piece]

    def apply(self, operation: int, vector: Floats) -> Floats:
        """An operation of `triangular`. SOLVE turns normal numbers into errors of covariance F^-1."""
        out = vector.copy() if operation == triangular.SOLVE else np.zeros_like(vector)
        for piece in self.pieces:
            triangular.apply(piece.triangle, *piece.nodes, operation, vector.ravel(), out.ravel())
        return out

    @cached_property
    def probed_variances(self) -> Floats:
        """Each unknown's squared error in one fixed draw: a rough measure of its variance."""
        probe = np.random.default_rng(0).standard_normal((len(self.plan.order), self.plan.dimensions))
        errors = self.apply(triangular.SOLVE, probe)
        return np.asarray(np.einsum("ij,ij->i", errors, errors))

    def singular_scenes(self) -> NDArray[np.bool_]:
        """As `Plan.conditions` decides, which is asked only about scenes that the probe finds weak."""
        plan = self.plan
        information = self.apply(triangular.DIAGONAL, plan.spots.positions[: len(plan.order)])
        traces = (
            np.bincount(plan.scenes, np.einsum("ij->i", information)),
            np.bincount(plan.scenes, self.probed_variances),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            # The product exceeds cond(F) times the square of a normal number.
            suspect = ~(traces[0] * traces[1] < 1e-12 * plan.singular_from)
        if not suspect.any():
            return suspect
        extremes, wanted = np.ones((len(plan.groups) - 1, 2)), suspect[plan.scenes[plan.groups[:-1]]]
        work.parallel(lambda piece: piece.extremes(extremes, wanted), self.pieces, "singular frames")
        return np.isinf(plan.conditions(extremes))


def _starts(sizes: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([[0], np.cumsum(sizes)])


def _runs(running_total: Floats, size: float) -> Iterator[tuple[int, int]]:
    """Consecutive ranges of items that each add about `size` to the total, or one larger item."""
    cuts = np.flatnonzero(np.diff(running_total[:-1] // size, prepend=-1))
    return pairwise([*cuts.tolist(), len(running_total) - 1])


def _check_size(needed: float, most: float, what: str) -> None:
    if needed > most:
        raise InputError(
            "TOO_LARGE",
            f"the Fisher information needs about {needed:.1e} {what}, and the limit is {most:.0e}; use fewer "
            "frames, fewer emitters in a frame or a smaller spot, and check that a movie has frame numbers",
        )
