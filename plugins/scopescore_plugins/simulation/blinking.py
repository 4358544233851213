"""The activation chain: state 0 is dark, and state k is an emitter's k-th bright frame in a row."""

import math
from dataclasses import dataclass

import numpy as np

from scopescore import work
from scopescore.data.arrays import Floats, Integers


@dataclass(frozen=True)
class Chain:
    r00: float
    off: tuple[float, ...]
    """The probability of going dark from each bright state. The last is 1."""

    @property
    def stationary(self) -> Floats:
        weights = np.cumprod([1, 1 - self.r00, *(1 - np.array(self.off[:-1]))])
        return np.asarray(weights / weights.sum())

    @property
    def p_active(self) -> float:
        return float(self.stationary[1:].sum())

    def frames_for(self, activations: float) -> int:
        """The length of a movie in which an emitter is active this often on average, rounded down."""
        # The nudge keeps rounding from taking a frame off a whole number.
        return math.floor(activations / self.p_active * (1 + 1e-13))

    def draw(self, emitters: int, frames: int, random: np.random.Generator) -> tuple[Integers, Integers]:
        """The frame (from 1) and the emitter of each activation, in that order. All start dark, in frame 0.

        Whole dark and bright spells are drawn, so the time goes with the activations, not with the frames.
        """
        ended = 1 - np.cumprod(1 - np.array(self.off))
        waiting = np.arange(emitters if self.r00 < 1 else 0)
        last_dark, keys = np.zeros(len(waiting), np.int64), [np.empty(0, np.int64)]
        while len(waiting):
            work.progress("blinking")
            shape = len(waiting), 1 + int((frames - last_dark.mean()) * self.stationary[1])
            dark = np.minimum(random.geometric(1 - self.r00, shape), frames + 1)
            bright = 1 + np.searchsorted(ended, random.random(shape), side="right")
            ends = last_dark[:, None] + np.cumsum(dark + bright, axis=1)
            starts = (ends - bright).ravel()
            lengths = np.clip(frames + 1 - starts, 0, bright.ravel())
            # Each activation is one key: its frame times the number of emitters, plus its emitter.
            first = (starts - np.cumsum(lengths) + lengths) * emitters + np.repeat(waiting, shape[1])
            keys.append(np.repeat(first, lengths) + emitters * np.arange(lengths.sum()))
            unfinished = ends[:, -1] < frames
            waiting, last_dark = waiting[unfinished], ends[unfinished, -1]
        frame, emitter = np.divmod(np.sort(np.concatenate(keys)), emitters)
        return frame, emitter
