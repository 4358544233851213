"""The warning for beads that were left in a table."""

import numpy as np

from scopescore.data import Points
from scopescore.errors import InputError
from scopescore.plugin import Block, log
from scopescore_plugins.field import looks_like_pixels
from scopescore_plugins.kernels.pairs import by_runs
from scopescore_plugins.localization.axes import in_xyz

_FRAMES_SAMPLED, _FRAMES_PRESENT = 32, 24
_REACH = 30.0
"""In nm. Even a crowded structure has a point this close to a given place in only a minority of frames."""


def doubt_fiducials(block: Block[Points]) -> None:
    """For `block.shared`. A spot that never goes dark is in both halves, and in every pair of frames."""
    points = block.result
    if points.frame is None or len(points.frames) < 2 * _FRAMES_SAMPLED or looks_like_pixels(points):
        return
    # Most frames of a small region, such as one picked structure, have no point, and so no bead.
    if len(points.frames) * _FRAMES_SAMPLED < _FRAMES_PRESENT * (points.frames[-1] - points.frames[0]):
        return
    chosen = points.frames[np.arange(_FRAMES_SAMPLED) * len(points.frames) // _FRAMES_SAMPLED]
    rows = np.flatnonzero(np.isin(points.frame, chosen))
    sample, place = in_xyz(points, block.truth)[rows, :2], chosen.searchsorted(points.frame[rows])
    candidates = sample[place % 8 == 4]
    try:
        (near,) = by_runs(lambda pairs: pairs, candidates, sample, _REACH, None, None)
    except InputError:
        return  # Too crowded to tell, which is no reason to withhold a score.
    present = np.zeros((len(candidates), _FRAMES_SAMPLED), bool)
    present[near.truth, place[near.result]] = True
    stays = present.sum(axis=1) >= _FRAMES_PRESENT
    # A table of nothing but beads is a measurement of them.
    if stays.any() and len(np.unique(near.result[stays[near.truth]])) < 0.9 * len(sample):
        x, y = candidates[stays.argmax()]
        log.warning(
            "fiducial_suspected",
            message=f"a spot near x = {x:.0f}, y = {y:.0f} is in nearly every frame, as a fiducial bead is; "
            "even one can make the resolution and the precision several times too fine, so filter them out",
        )
