"""The scorer of `partition`."""

import math

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Undefined
from scopescore_plugins.kernels.distinct import distinct_positions
from scopescore_plugins.kernels.nearest import Index
from scopescore_plugins.kernels.sharing import share
from scopescore_plugins.localization.neighbours import empty_side
from scopescore_plugins.simulation.collected import Collected
from scopescore_plugins.simulation.parameters import PartitionParameters

Assignments = tuple[Integers, Integers, Floats]
"""Estimates, their emitters and their squared distances."""


class Partition:
    def __init__(self, parameters: PartitionParameters) -> None:
        self._activations = parameters.activations

    def add(self, block: Block[Points]) -> None:
        self._blocks = block.accumulated(Collected)

    def report(self) -> Report:
        truth, result = self._blocks.whole()
        rows, listed = np.arange(len(truth)), truth.attributes.get("activations")
        if truth.frame is not None:
            rows, places = distinct_positions(truth.coordinates)
            listed = np.bincount(places) if listed is None else listed[rows]
        counts = {"truth_points": len(rows), "result_points": len(result)}
        if undefined := empty_side(len(rows), len(result)):
            return Report({"rmse_p": undefined, "rmsmd_p": undefined, **counts})

        activations = _checked(listed if self._activations is None else self._activations, len(rows))
        quotas = _quotas(len(result), activations)
        estimates, emitters, squared = _assign(result.coordinates, truth.coordinates[rows], quotas)
        least = np.full(len(rows), np.inf)
        np.minimum.at(least, emitters, squared)
        values: dict[str, float | Undefined] = {
            "rmse_p": math.sqrt(squared.mean()),
            "rmsmd_p": math.sqrt((squared.sum() + least.sum()) / (len(squared) + len(rows))),
        }
        if "emitter" in result.attributes:
            values["rmse_true_labels"] = _labelled_rmse(truth, result)
        tables = {
            "assignments": {"estimate": estimates, "emitter": rows[emitters], "distance": np.sqrt(squared)},
            "emitters": {
                "row": rows,
                "activations": activations,
                "quota": quotas,
                "count": np.bincount(emitters),
            },
        }
        return Report(values | counts, tables)


def _checked(given: object, emitters: int) -> Floats:
    if given is None:
        raise InputError(
            "MISSING_PARAMETER",
            "set partition.activations (each emitter's number of active frames, or one number for all), "
            "or give the truth frames or an activations column",
        )
    activations = np.asarray(given, np.float64)
    if activations.ndim and len(activations) != emitters:
        raise InputError(
            "INVALID_PARAMETER",
            f"partition.activations has {len(activations)} entries for {emitters} emitters",
        )
    if not (((activations >= 0) & (activations <= 1e15)).all() and activations.any()):
        raise InputError("INVALID_PARAMETER", "activations count frames: from 0 to 1e15, and not all 0")
    return np.full(emitters, activations)


def _quotas(estimates: int, activations: Floats) -> Integers:
    """Each emitter's share of the estimates. One division of whole numbers keeps the halves exact."""
    weights = activations if estimates >= 2 * len(activations) else np.ones(len(activations))
    return np.asarray(np.floor(estimates * weights / weights.sum() + 0.5), np.int64)


def _assign(estimates: Floats, emitters: Floats, quotas: Integers) -> Assignments:
    made = []
    free, room = np.arange(len(estimates)), quotas
    while len(free):
        if room.any():
            owners, squared = share(estimates[free], emitters, room)
            # An emitter without a quota takes any number, so the nearest pairs alone fill the round.
            taken = np.argsort(squared, kind="stable")[: room.sum()]
            made.append((free[taken], owners[taken], squared[taken]))
            free = np.delete(free, taken)
        room = np.ones(len(emitters), np.int64)
    served = np.concatenate([owners for _, owners, _ in made])
    if len(left_out := np.flatnonzero(np.bincount(served, minlength=len(emitters)) == 0)):
        nearest = Index(estimates).nearest(emitters[left_out])
        made.append((nearest.row, left_out, nearest.squared))
    rows, owners, squared = map(np.concatenate, zip(*made, strict=True))
    return rows, owners, squared


def _labelled_rmse(truth: Points, result: Points) -> float | Undefined:
    """A label is an entry of the truth's own emitter column or, without one, a row of the truth from 0."""
    labels, first, places = np.unique(
        truth.attributes.get("emitter", np.arange(len(truth))), return_index=True, return_inverse=True
    )
    if truth.frame is not None and "emitter" not in truth.attributes:
        return Undefined("a truth with frames needs an emitter column too")
    if (truth.coordinates != truth.coordinates[first][places]).any():
        return Undefined("an emitter of the truth has more than one position")
    named = result.attributes["emitter"]
    found = np.minimum(np.searchsorted(labels, named), len(labels) - 1)
    if (unknown := labels[found] != named).any():
        return Undefined(f"the result names the emitter {named[unknown][0]:g}, which the truth lacks")
    return math.sqrt(np.square(result.coordinates - truth.coordinates[first[found]]).sum() / len(result))
