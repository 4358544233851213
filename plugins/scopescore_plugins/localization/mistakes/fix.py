"""A correction, and the reader settings that bring it about."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scopescore import events
from scopescore.data import Points
from scopescore.data.arrays import Floats
from scopescore.engine.conventions import Conventions
from scopescore_plugins.localization.axes import in_xyz

Settings = dict[str, dict[str, Any]]
"""Reader settings by side, as `scopescore.score` takes them."""


@dataclass
class Fix:
    """Further steps for a pair as it is scored: for the result they are in the order of the settings."""

    swap: bool = False
    scale: Floats = field(default_factory=lambda: np.ones(3))
    shift: Floats = field(default_factory=lambda: np.zeros(3))
    truth_scale: Floats = field(default_factory=lambda: np.ones(3))
    frame_shift: int = 0

    def on_result(self, points: Floats) -> Floats:
        if not (self.swap or self.shift.any() or (self.scale != 1).any()):
            return points
        axes = points.shape[1]
        return self._swapped(points) * self.scale[:axes] + self.shift[:axes]

    def on_truth(self, points: Floats) -> Floats:
        return points * self.truth_scale[: points.shape[1]] if (self.truth_scale != 1).any() else points

    def position_settings(self, truth: Points, result: Points) -> Settings:
        """What replaces the caller's settings of the same names, and so includes them."""
        given, half_pixel = result.source.settings, _half_pixel(truth, result)
        scale, shift = _scale_and_shift(result)
        own: dict[str, Any] = {"swap_xy": not given.get("swap_xy")} if self.swap else {}
        own |= _changed("scale", scale, self._swapped(scale) * self.scale, 1)
        # The half pixel is added last, and only as long as no shift is set.
        moved = self._swapped(shift + half_pixel) * self.scale + self.shift
        own |= _changed("shift", shift + (self._swapped(half_pixel) if self.swap else half_pixel), moved, 0)
        scale, shift = _scale_and_shift(truth)
        other = _changed("scale", scale, scale * self.truth_scale, 1)
        other |= _changed("shift", shift, shift * self.truth_scale, 0)
        return {side: settings for side, settings in (("truth", other), ("result", own)) if settings}

    def _swapped(self, values: Floats) -> Floats:
        return values[..., [1, 0, 2][: values.shape[-1]]] if self.swap else values


def roundings(factor: float) -> list[float]:
    """The factor with ever more digits. One below 1 is rounded as its inverse, as in 1/130."""
    power = 1 if abs(factor) > 1 else -1
    return [float(f"{factor**power:.{digits}g}") ** power for digits in range(1, 9)]


def roundest(factor: float, tolerance: float) -> float:
    return next((choice for choice in roundings(factor) if abs(choice / factor - 1) <= tolerance), factor)


def options(settings: Settings) -> str:
    """The settings for a command line. Double quotes keep brackets whole in every common shell."""
    words = [
        f"{side}.{name}={json.dumps(value, separators=(',', ':'))}"
        for side, named in settings.items()
        for name, value in named.items()
    ]
    return " ".join(f'--set "{word}"' if "[" in word else f"--set {word}" for word in words)


def _half_pixel(truth: Points, result: Points) -> Floats:
    """How far the engine moved the result, to bring it to the truth's origin."""
    origin = result.take(slice(1)).replace(coordinates=np.zeros((1, result.dimensions)))
    with events.muted():
        moved = Conventions(truth, result).apply(origin, "result")
    assert isinstance(moved, Points)
    return np.append(in_xyz(moved, moved)[0, :2], 0)


def _scale_and_shift(points: Points) -> tuple[Floats, Floats]:
    scale, shift = points.source.settings.get("scale", 1), points.source.settings.get("shift", ())
    factors = [scale] * points.dimensions if np.isscalar(scale) else scale
    return np.array([*factors, 1, 1, 1][:3], float), np.array([*shift, 0, 0, 0][:3], float)


def _changed(name: str, old: Floats, new: Floats, neutral: float) -> dict[str, list[float]]:
    if np.array_equal(old, new):
        return {}
    rounded = [float(f"{value:.12g}") for value in (new[:2] if new[2] == neutral else new)]
    return {name: [int(value) if value.is_integer() and abs(value) < 1e15 else value for value in rounded]}
