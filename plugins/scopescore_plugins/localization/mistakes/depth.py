"""Whether the result's z follows the truth's."""

import math

import numpy as np

from scopescore.data.arrays import Floats
from scopescore_plugins.localization.mistakes.excerpt import median
from scopescore_plugins.localization.mistakes.fix import roundest
from scopescore_plugins.localization.mistakes.glance import MOST_SLOPE
from scopescore_plugins.localization.mistakes.sample import Sample

_LEAST_PAIRS = 16


def depth_error(sample: Sample) -> tuple[float, float, float] | None:
    """If z is mirrored or scaled: the slope over the closer pairs, and the factor and shift that mend it."""
    distances, rows = sample.as_given
    close = distances <= median(distances)
    close = close if close.sum() >= 4 * _LEAST_PAIRS else distances <= 3 * median(distances)
    true, found = sample.truth[rows[close], 2], sample.probes[close, 2]
    count = len(true)
    if count < _LEAST_PAIRS:
        return None
    one, other = (_centred(side) for side in (true, found))
    if not (sizes := math.sqrt(one @ one) * math.sqrt(other @ other)):
        return None
    correlation, ratio = float(one @ other) / sizes, math.sqrt(other @ other) / math.sqrt(one @ one)
    depths = len(np.unique(true))
    if abs(correlation) < 0.3 or correlation**2 * (depths - 2) <= 25 * (1 - correlation**2) or depths < 4:
        return None
    # Wrong partners flatten the regression, and noise steepens the reverse one. The slope lies between.
    doubt = 3 * math.sqrt(max(1 - correlation**2, 0) / count)
    least, most = ratio * (abs(correlation) - doubt), ratio / abs(correlation) * (1 + doubt)
    scaled = least > MOST_SLOPE or most < 1 / MOST_SLOPE
    if correlation > 0 and not scaled:
        return None
    slopes = math.copysign(1, correlation) * np.geomspace(max(least, most / 20), most, 200)
    residuals = found - slopes[:, None] * true
    # Under a root, the residuals of wrong partners weigh little.
    slope = float(slopes[np.sqrt(np.abs(residuals - median(residuals)[:, None])).sum(axis=1).argmin()])
    factor = roundest(1 / slope, min(doubt / 2, 0.03)) if scaled else -1.0
    offsets = true - factor * found
    shift = float(median(offsets))
    return slope, factor, float(f"{shift:.3g}") if abs(shift) > median(np.abs(offsets - shift)) else 0.0


def _centred(values: Floats) -> Floats:
    """With the few most extreme values drawn in."""
    ordered = np.sort(values)
    values = values.clip(ordered[len(values) // 50], ordered[-1 - len(values) // 50])
    return np.asarray(values - values.mean()) if np.ptp(values) else np.zeros_like(values)
