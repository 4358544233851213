"""Whether two tables number their frames alike, and cover the same ones."""

import math
from dataclasses import replace

import numpy as np

from scopescore.data import Points
from scopescore_plugins.localization.mistakes.excerpt import MOST_LAG, excerpt, median
from scopescore_plugins.localization.mistakes.fix import Fix
from scopescore_plugins.localization.mistakes.glance import CLOSE_NM, LEAST_GAIN, LEAST_PROBES
from scopescore_plugins.localization.mistakes.sample import Sample

_LAGS = sorted(range(-MOST_LAG, MOST_LAG + 1), key=abs)


def better_frame_shift(truth: Points, result: Points, fix: Fix, sample: Sample) -> int:
    """The shift that pairs clearly more points than that of the `fix` and its `sample`; or else that one.

    Those near it are tried, and those near the shift that makes both tables begin together.
    """
    current = fix.frame_shift
    distances = {current: np.sqrt(sample.at_lag(0).squared)}
    paired = np.count_nonzero(distances[current] <= CLOSE_NM)
    if result.unit == "nm" and LEAST_GAIN * paired > len(distances[current]):
        return current
    distances |= {current + lag: np.sqrt(sample.at_lag(lag).squared) for lag in _LAGS[1:]}
    if (together := int(truth.frames[0] - result.frames[0])) not in distances:
        far = Sample(excerpt(truth, result, replace(fix, frame_shift=together), framed=True))
        distances = {together + lag: np.sqrt(far.at_lag(lag).squared) for lag in _LAGS} | distances
    distances = {shift: found for shift, found in distances.items() if len(found) >= LEAST_PROBES}
    if current not in distances:
        return current
    close = CLOSE_NM if result.unit == "nm" else 1.5 * min(map(median, distances.values()))
    shares = {shift: float((found <= close).mean()) for shift, found in distances.items()}
    best = max(shares, key=shares.__getitem__)
    doubt = math.sqrt(
        sum((shares[at] * (1 - shares[at]) + 0.1) / len(distances[at]) for at in (best, current))
    )
    return best if shares[best] > max(LEAST_GAIN * shares[current], shares[current] + 3 * doubt) else current


def early_end(truth: Points, result: Points, shift: int) -> str | None:
    """Says so if one table stops long before the other, and is not just sparse."""
    frames = {"truth": truth.frames, "result": result.frames + shift}
    short, long = ("truth", "result") if frames["truth"][-1] < frames["result"][-1] else ("result", "truth")
    later = len(frames[long]) - int(frames[long].searchsorted(frames[short][-1], "right"))
    share = later / len(frames[long])
    # Points of one frame say less than as many frames do, so they count only for a very early end.
    unlikely = (1 - share) ** len(frames[short]) < 1e-3 or (
        share >= 0.75 and min(len(truth), len(result)) >= 8
    )
    if later < 3 or share < 0.25 or not unlikely:
        return None
    # Blinks span frames, so a sparse table comes in bursts. A pause like those between them is no end.
    if later <= 2 * np.diff(frames[long].searchsorted(frames[short]), prepend=0).max():
        return None
    return (
        f"the {short} ends at frame {frames[short][-1]}, but the {long} goes on to {frames[long][-1]}, "
        f"so {share:.0%} of its frames have nothing to pair with; check that the {short} is complete"
    )
