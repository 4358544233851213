"""Simulated movies whose errors persist in several ways, and how often their intervals hold the truth."""

from math import comb
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from scopescore.comparison.pool import Pool
from scopescore.comparison.terms import Terms
from scopescore.plugin import Pooling
from scopescore.scores import Score

POOLING = Pooling(sums=("tp", "fn"), means={"recall": ("tp", "fn")}, bounds={"recall": (0, 1)})
SWING = 0.6
"""The standard deviation of a frame's log odds of finding an object."""
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


# Each kind gives a standard normal number for every frame, whose correlation falls to 1/e in `time` frames.
def independent(rng, frames, time=0):
    return rng.normal(size=frames)


def fading(rng, frames, time):
    likeness = np.exp(-1 / time)
    shocks = rng.normal(size=frames) * np.append(1, np.full(frames - 1, np.sqrt(1 - likeness**2)))
    return lfilter([1], [1, -likeness], shocks)


def smooth(rng, frames, time):
    reach = int(2 * time) + 1
    bell = np.exp(-2 * (np.arange(-reach, reach + 1) / time) ** 2)
    return np.convolve(rng.normal(size=frames + 2 * reach), bell / np.linalg.norm(bell), "valid")


def jumping(rng, frames, time):
    return rng.normal(size=frames + 1)[np.cumsum(rng.random(frames) > np.exp(-1 / time))]


def layered(rng, frames, time):
    """Equal parts that persist for the time, a fifth of it and a twenty-fifth."""
    return sum(fading(rng, frames, time / 5**layer) for layer in range(3)) / np.sqrt(3)


def faint(rng, frames, time):
    """Only a fifth of the variance persists."""
    return np.sqrt(0.2) * fading(rng, frames, time) + np.sqrt(0.8) * independent(rng, frames)


def movie(rng, chance, each=40):
    count = rng.poisson(each, len(chance)) + 1
    tp = rng.binomial(count, chance)
    table = {"frame": np.arange(len(count)), "tp": tp, "fn": count - tp, "recall": tp / count}
    values = {"tp": int(tp.sum()), "fn": int((count - tp).sum()), "recall": tp.sum() / count.sum()}
    return Terms(Score(version="1", parameters={}, values=values, tables={"frames": table}), POOLING)


def recall(pool, result):
    return pool.estimate(result, "recall", rankable=True, with_interval=True)


class Rates(NamedTuple):
    given: float
    """The share of results with a 95% interval."""
    covered: float
    """The share of those intervals that hold the true recall."""
    led: float
    """The share of comparisons in which the first has a clear lead over any other."""


def rates(kind, frames, share=0, *, runs, results=2, movies=1, ahead=0, odds=1, each=40):
    """Errors persist for a `share` of each movie. One result is better by `ahead`, in log odds."""
    rng, covered, led = np.random.default_rng(frames), [], []
    levels = {str(result): odds + ahead * (result == 0) for result in range(results)}
    true = {name: expit(level + SWING * NODES) @ WEIGHTS / WEIGHTS.sum() for name, level in levels.items()}

    def scored(level):
        return movie(rng, expit(level + SWING * kind(rng, frames, share * frames)), each)

    for _ in range(runs):
        pool = Pool({name: [scored(level) for _ in range(movies)] for name, level in levels.items()}, 0.95)
        found = {name: recall(pool, name) for name in levels}
        covered += [e.interval[0] <= true[name] <= e.interval[1] for name, e in found.items() if e.interval]
        first, *others = sorted(found, key=lambda name: -found[name].value)
        margins = pool.margins(first, others, "recall", comb(results, 2))
        known = {name: margin for name, margin in margins.items() if not isinstance(margin, str)}
        led.append(any(found[first].value - found[name].value > margin for name, margin in known.items()))
    return Rates(len(covered) / runs / results, np.mean(covered) if covered else np.nan, np.mean(led))
