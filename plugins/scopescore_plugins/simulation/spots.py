"""The shapes of a spot: how far its light reaches, and how it falls on the pixels."""

import math
from typing import Protocol

import numpy as np

from scopescore import work
from scopescore.data.arrays import Floats, Integers
from scopescore.errors import InputError
from scopescore_plugins.kernels.patches import gaussian_patches
from scopescore_plugins.optics import sigma_from_optics
from scopescore_plugins.simulation.optics import Optics


class Shape(Protocol):
    cost: float
    """Roughly the operations that one pixel of one spot takes."""

    def widths(self, positions: Floats) -> Floats:
        """Each spot's Gaussian widths along x and y, which bound its light, then their slopes against z."""

    def fill(self, positions: Floats, windows: Integers, starts: Integers, layers: int, out: Floats) -> None:
        """Write each window's shares of the light, then their derivatives by x, y and z up to `layers`."""


def shape_of(optics: Optics) -> Shape:
    if optics.psf == "airy":
        return Airy(optics)
    return Astigmatic(optics) if optics.psf == "astigmatic" else Gaussian(optics)


class Gaussian:
    cost = 400.0

    def __init__(self, optics: Optics) -> None:
        self.optics = optics

    def widths(self, positions: Floats) -> Floats:
        optics = self.optics
        sigma = optics.sigma or sigma_from_optics(optics.na or 0, optics.wavelength or 0)
        return np.tile([sigma, sigma, 0, 0], (len(positions), 1))

    def fill(self, positions: Floats, windows: Integers, starts: Integers, layers: int, out: Floats) -> None:
        pixel = np.array(self.optics.pixel_size, np.float64)
        gaussian_patches(positions, self.widths(positions), pixel, windows, starts, layers, out)


class Astigmatic(Gaussian):
    def widths(self, positions: Floats) -> Floats:
        optics, z = self.optics, positions[:, 2:]
        if (beyond := ~(np.abs(z) <= optics.z_range)).any():
            raise InputError(
                "INVALID_PARAMETER",
                f"z = {z[beyond][0]:g} nm lies beyond the astigmatic model, which holds within "
                f"z_range = {optics.z_range:g} nm of the focus",
            )
        least, cubic, quartic = np.array(
            [(optics.sigma_x0, optics.sigma_y0), (optics.ax, optics.ay), (optics.bx, optics.by)]
        )
        w = (z + np.array([optics.focal_offset, -optics.focal_offset])) / optics.focal_depth
        growth = 1 + w * w * (1 + w * (cubic + w * quartic))
        if (vanished := (growth <= 0).any(axis=1)).any():
            raise InputError(
                "INVALID_PARAMETER",
                f"ax, bx, ay and by leave the spot no width at z = {z[vanished][0, 0]:g} nm",
            )
        sigma = least * np.sqrt(growth)
        slope = least**2 * w * (2 + w * (3 * cubic + 4 * w * quartic)) / (2 * sigma * optics.focal_depth)
        return np.hstack([sigma, slope])


class Airy:
    """Its rings fade too slowly to be cut off, so every spot covers the frame.

    All integrals run along pixel edges: by the divergence theorem, a pixel's share is the flux through them
    of the field E(r) / (2 pi r), where E is the light within the radius r.
    """

    def __init__(self, optics: Optics) -> None:
        self.pixel = optics.pixel_size
        self.frequency = 2 * math.pi * (optics.na or 0) / (optics.wavelength or 0)
        # The pattern holds no frequency above twice this one, so few nodes integrate it to rounding error.
        order = 7 + math.ceil(1.2 * self.frequency * max(self.pixel))
        if order > 200:
            raise InputError(
                "TOO_LARGE", "pixel_size (nm) is over 40 times the Airy spot's radius; check both"
            )
        nodes, weights = np.polynomial.legendre.leggauss(order)
        self.nodes, self.weights, self.cost = (nodes + 1) / 2, weights / 2, 2000.0 * order

    def widths(self, positions: Floats) -> Floats:
        return np.full((len(positions), 4), np.inf)

    def fill(self, positions: Floats, windows: Integers, starts: Integers, layers: int, out: Floats) -> None:
        for position, (_, columns, _, rows), start in zip(positions, windows, starts, strict=True):
            work.progress("integrating Airy spots")
            x, y = (
                (np.arange(count + 1) * pixel - centre) * self.frequency
                for count, pixel, centre in zip((columns, rows), self.pixel, position, strict=True)
            )
            across_x = np.diff(self._along_edges(x, y), axis=1).transpose(0, 2, 1)
            across_y = np.diff(self._along_edges(y, x), axis=1)
            shares = np.maximum(across_x[0] + across_y[0], 0)
            patch = [shares, -self.frequency * across_x[1], -self.frequency * across_y[1]]
            out[start : start + layers * rows * columns] = np.ravel(patch[:layers])

    def _along_edges(self, across: Floats, along: Floats) -> Floats:
        """The flux and the light's density, integrated along each edge that lies at `across`."""
        from scipy.special import j0, j1

        lengths, totals = np.diff(along), np.zeros((2, len(across), len(along) - 1))
        for node, weight in zip(self.nodes, self.weights, strict=True):
            square = np.maximum(across[:, None] ** 2 + (along[:-1] + node * lengths) ** 2, 1e-100)
            radius = np.sqrt(square)
            ring = j1(radius) ** 2
            # Near the centre the closed form cancels, and its series takes over.
            enclosed = np.where(square < 1e-4, 1 / 4 - square / 32, (1 - j0(radius) ** 2 - ring) / square)
            totals[0] += weight / 2 * enclosed * across[:, None]
            totals[1] += weight * ring / square
        return totals * lengths / math.pi
