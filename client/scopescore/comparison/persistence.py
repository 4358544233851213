"""How far a movie's total may be from its expectation, given that errors may persist from frame to frame.

A short movie fits a brief persistence about as well as a long one, and the best fit is mostly too brief.
So a range of models is kept, each weighted by its likelihood: white noise plus a first-order autoregression.
The odds of the models are set for coverage, which `benchmarks.intervals` measures.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from scopescore.data.arrays import Floats

_TIMES = 2.0 ** np.arange(-6, 2)
"""The correlation times that are tried, in lengths of the movie."""
_ODDS_OF_TIMES = (1, 1, 1, 1, 1, 1, 1, 13)
"""The longest stands for all that are longer still."""
_SHARES = np.array([1, 0.8, 0.4, 0.12])
"""How much of the variation within the movie is persistent."""
_ODDS_OF_SHARES = (1, 0.24, 0.15, 0.07)
_ODDS_OF_NONE = 340
"""Over the root of the number of blocks, since few of them hardly rule out any model."""

_STEPS, _REACH = 512, 8
"""Student's distribution is listed in so many steps to a factor of e, from 1 / e**reach to e**reach."""


def powers(blocks: Floats) -> Floats:
    """Each row's variation in cosine waves, the slowest first. They are nearly independent in every model."""
    # Here and below not a matrix product, whose threads the caller could not limit.
    amplitudes: Floats = np.einsum("rb,wb->rw", blocks, _models(blocks.shape[1])[0])
    return amplitudes**2


def margins(movies: Sequence[Floats], chance: float, pairs: int) -> Floats:
    """For each row, the distance by which the sum over all movies misses its expectation with this chance.

    `movies` holds the `powers` of each. With several `pairs`, the chance is shared among so many rows.
    """
    fit = variance = np.zeros(1)
    for power in movies:
        waves = power.shape[1]
        _, precisions, log_sizes, of_total = _models(waves + 1)
        scale = np.einsum("rw,mw->rm", power, precisions) / waves
        # A movie in which nothing varies favours no model.
        varies = scale[:, :1] > 0
        fit = fit - varies * (log_sizes + waves * np.log(np.where(varies, scale, 1))) / 2
        variance = variance + scale * of_total
    counts = [power.shape[1] for power in movies]
    odds = np.append(_ODDS_OF_NONE / np.sqrt(sum(counts)), np.outer(_ODDS_OF_TIMES, _ODDS_OF_SHARES))
    weights = odds * np.exp(fit - fit.max(axis=1, keepdims=True))
    # Sharing all the chance among the models would let the least likely ones decide, and no lead be clear.
    mixed = chance / pairs ** (1 / 3)
    allowed, beyond = mixed * weights.sum(axis=1), _student(min(counts))
    places = np.rint(_STEPS * (_REACH - np.log(variance / variance[:, :1]) / 2)).astype(np.intp)
    steps = np.full(len(places), -2 * _STEPS)
    for stride in _REACH * _STEPS >> np.arange(1, (_REACH * _STEPS).bit_length()):
        missed = np.einsum("rm,rm->r", weights, beyond.take(places + (steps + stride)[:, None], mode="clip"))
        steps += stride * (missed > allowed)
    steps += np.count_nonzero(beyond > chance / pairs) - np.count_nonzero(beyond > mixed)
    found: Floats = np.sqrt(variance[:, 0]) * np.exp((steps + 1) / _STEPS)
    return found


def wave_variances(likeness: Floats, count: int) -> Floats:
    """The variance in each cosine wave, from the constant one on, of terms so correlated with the next."""
    wave = np.arange(count)
    angle = np.pi * wave / count
    damping = 1 - 2 * likeness * np.cos(angle) + likeness**2
    ends = np.where(wave, 4, 2) * np.cos(angle / 2) ** 2 * (1 - (-1) ** wave * likeness**count) / count
    variances: Floats = (1 - likeness**2) / damping - ends * likeness * ((1 - likeness) / damping) ** 2
    return variances


@lru_cache(maxsize=64)
def _models(count: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The waves; then by model, from white noise on: their precisions, log volume, total's variance."""
    waves = np.sqrt(2 / count) * np.cos(np.outer(np.arange(1, count), np.arange(count) + 0.5) * np.pi / count)
    persistent = wave_variances(np.exp(-1 / (count * _TIMES[:, None, None])), count)
    persistent /= persistent[..., 1:].mean(axis=-1, keepdims=True)
    with_noise = _SHARES[:, None] * (persistent - 1) + 1
    spectra = np.vstack([np.ones(count), with_noise.reshape(-1, count)])
    return waves, 1 / spectra[:, 1:], np.log(spectra[:, 1:]).sum(axis=1), count * spectra[:, 0]


@lru_cache(maxsize=64)
def _student(freedom: int) -> Floats:
    """The chance that Student's t is beyond each listed size. A remote client loads no SciPy."""
    sizes = np.exp((np.arange(-_REACH * _STEPS, _REACH * _STEPS) + 0.5) / _STEPS)
    beyond = (sizes * (1 + sizes**2 / freedom) ** (-(freedom + 1) / 2))[::-1].cumsum()[::-1]
    chances: Floats = beyond / (beyond[0] + _STEPS * np.exp(-_REACH))
    return chances
