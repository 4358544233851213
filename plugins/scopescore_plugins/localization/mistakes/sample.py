"""The estimates that are looked at closely, and their partners."""

import math
from functools import cached_property

import numpy as np

from scopescore.data.arrays import Floats, Integers
from scopescore_plugins.kernels.nearest import Index, Nearest
from scopescore_plugins.localization.mistakes.excerpt import PROBES, Excerpt, median, spread_rows
from scopescore_plugins.localization.mistakes.glance import DECOY_STEP, LEAST_PROBES

_MOST_ROWS = 2**17


class Sample:
    """Some estimates of an excerpt, the probes, and the true points that they may belong to."""

    def __init__(self, pair: Excerpt) -> None:
        self.truth, self.is_patch = pair.truth, pair.is_patch
        self.outlines = _thinned(pair.truth), _thinned(pair.result)
        """Enough of the truth and of the result to show their extent."""
        chosen = spread_rows(len(pair.result), PROBES)
        self._all_probes = self.probes = pair.result[chosen]
        self._groups = groups = None
        if pair.frames:
            self._frames, groups = np.unique(pair.frames[0], return_inverse=True)
            self._probe_frames = pair.frames[1][chosen]
            places = self._places(0)
            shared = places < len(self._frames)
            self.probes, self._groups = self.probes[shared], places[shared]
        self.usable = min(len(self.probes), 2 * len(self.truth)) >= LEAST_PROBES
        self._index = Index(self.truth[:, :2], groups)

    @cached_property
    def as_given(self) -> tuple[Floats, Integers]:
        return self.nearest(self.probes[:, :2])

    def nearest(self, positions: Floats) -> tuple[Floats, Integers]:
        """The lateral distances to the truth, and its rows, with the first P probes put at ... x P x 2."""
        shape = positions.shape[:-1]
        groups = None if self._groups is None else np.broadcast_to(self._groups[: shape[-1]], shape).ravel()
        found = self._index.nearest(Index(positions.reshape(-1, 2), groups))
        return np.sqrt(found.squared).reshape(shape), found.row.reshape(shape)

    def at_lag(self, lag: int) -> Nearest:
        """Partners from `lag` frames later, also for the probes whose own frame has no truth."""
        return self._index.nearest(Index(self._all_probes[:, :2], self._places(lag)))

    def fits(self, positions: Floats, distances: Floats) -> bool:
        """Whether the probes lie closer to the truth than decoys beside them do, by more than chance.

        A decoy heads roughly for another probe, so that it does not lose merely by leaving the field.
        """
        typical, points = float(median(distances)), positions[:, 0] + 1j * positions[:, 1]
        heading = np.roll(points, 1) - points
        if median(np.abs(heading)) < 2 * DECOY_STEP * typical:
            return False
        turn = np.where(np.arange(len(points)) % 2, math.pi / 4, -math.pi / 4)
        decoys = points + DECOY_STEP * typical * np.exp(1j * (np.angle(heading) + turn))
        others = self.nearest(decoys.view(np.float64).reshape(-1, 2))[0]
        lead = np.sign(others - distances).sum()
        # Few probes can be placed well by luck.
        plainly = median(others) >= 2.5 * (1 + LEAST_PROBES / len(points)) * typical
        return bool(plainly or lead >= 4 * math.sqrt(len(points)))

    def _places(self, lag: int) -> Integers:
        """Each probe's frame among the truth's, or else one past those."""
        wanted = self._probe_frames + lag
        places = self._frames.searchsorted(wanted)
        return np.where(self._frames.searchsorted(wanted, "right") > places, places, len(self._frames))


def _thinned(points: Floats) -> Floats:
    return points[:: len(points) // _MOST_ROWS | 1]
