"""The scorer of `detection`."""

import math

import numpy as np

from scopescore.data import Points
from scopescore.errors import InputError
from scopescore.plugin import Block, Report, Undefined
from scopescore_plugins.field import UnitCheck
from scopescore_plugins.kernels.pairs import squared_bound
from scopescore_plugins.localization.declarations import DetectionParameters
from scopescore_plugins.localization.neighbours import Partners, empty_side
from scopescore_plugins.localization.sides import Sides
from scopescore_plugins.optics import FWHM_PER_SIGMA, sigma_from_optics


class Detection:
    def __init__(self, parameters: DetectionParameters) -> None:
        self._parameters = parameters
        if parameters.na and parameters.wavelength:
            self._radius = FWHM_PER_SIGMA * sigma_from_optics(parameters.na, parameters.wavelength)
        else:
            self._radius = parameters.radius or 0.0
        self._bound = squared_bound(self._radius, strict=False)

    def add(self, block: Block[Points]) -> None:
        if self._parameters.radius is None and block.result.unit == "px":
            raise InputError(
                "PIXEL_SIZE_MISSING",
                "a radius from na and wavelength is in nm, not pixels; "
                "set truth.pixel_size and result.pixel_size, or detection.radius in pixels",
            )
        if self._parameters.radius is None:
            block.accumulated(UnitCheck)
        sides = self._sides = block.accumulated(Sides, None)
        if not sides.result.first:
            self._tp, self._sum, self._found = 0, 0.0, np.zeros(sides.truth.count, bool)
        partner, squared = block.accumulated(Partners, None, "result").found
        hits = np.flatnonzero(squared < self._bound)
        self._tp += len(hits)
        self._sum += float(squared.take(hits).sum())
        if self._parameters.fn_rule == "nearest":
            self._found[partner.take(hits)] = True
        else:
            self._found = block.accumulated(Partners, None, "truth").found.squared < self._bound

    def report(self) -> Report:
        truth, result = self._sides.truth, self._sides.result
        tp, fp, fn = self._tp, result.count - self._tp, truth.count - int(np.count_nonzero(self._found))
        empty = empty_side(truth.count, result.count)
        accuracy = (
            math.sqrt(self._sum / tp) if tp else Undefined("no estimate is within the radius of the truth")
        )
        return Report(
            {
                "tp": tp,
                "fp": fp,
                "fn": fn,
                "accuracy": empty or accuracy,
                "precision": empty or tp / (tp + fp),
                "recall": empty or tp / (tp + fn),
                "jac": empty or tp / (tp + fp + fn),
                "radius": self._radius,
                "truth_points": truth.count,
                "result_points": result.count,
            }
        )
