"""Which points of two tables belong to the same frame."""

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Integers
from scopescore.data.ordering import distinct
from scopescore.errors import InputError
from scopescore.plugin import Block, log


class FramePairing:
    """For `block.accumulated`: the latest block's frames, checked that they can be paired.

    Points without frame numbers are one frame, so they can only meet a single frame.
    """

    frames: Integers
    """The rising frame numbers of both sides."""

    def __init__(self) -> None:
        self._frames_seen = 0
        self._unnumbered = ""
        self._merged = False

    def add(self, block: Block[Points]) -> None:
        truth, result = block.truth, block.result
        # A first block is all there is in a batch call. In a live session later frames may still meet.
        if not self._frames_seen:
            require_shared_frame(truth, result)
        if not self._merged and is_merged(result) and not is_merged(truth):
            self._merged = True
            log.warning(
                "result_merged",
                message="the result merges each blink into its first frame, so the truth's later frames "
                "of that blink count as missed; export the result unmerged",
            )
        self.frames = block.shared(frames_of)
        for side, points in (("result", result), ("truth", truth)):
            if points.frame is None and len(points):
                self._unnumbered = side
        self._frames_seen += len(self.frames)
        if self._unnumbered and self._frames_seen > 1:
            raise InputError(
                "FRAMES_MISSING",
                f"the {self._unnumbered} has no frame numbers, so it cannot be paired with "
                f"{self._frames_seen} frames; give it a frame column, or score the whole movie",
            )


def frames_of(block: Block[Points]) -> Integers:
    """For `block.shared`: the rising frame numbers of both sides, or 0 for points without any."""
    wanted, found = block.truth.frames, block.result.frames
    if len(wanted) == len(found) and not np.count_nonzero(wanted != found):
        return wanted if len(wanted) or not (len(block.truth) or len(block.result)) else np.zeros(1, np.int64)
    return distinct(np.concatenate([wanted, found]))


def places(frames: Integers, points: Points) -> Integers:
    """Where each point of one side of a block belongs among that block's frames."""
    if points.frame is None or len(frames) < 2:
        return np.zeros(len(points), np.int64)
    first, span = int(frames[0]), int(frames[-1] - frames[0]) + 1
    if span == len(frames):
        return points.frame - first
    if span > len(points):
        return np.searchsorted(frames, points.frame)
    return np.searchsorted(frames, np.arange(first, first + span)).take(points.frame - first)


def is_merged(points: Points) -> bool:
    """Whether the file says that detections in consecutive frames were merged into one row."""
    return any(event["event"] == "frames_merged" for event in points.source.events)


def share_a_frame(wanted: Integers, found: Integers) -> bool:
    """For rising frame numbers, some on each side."""
    return bool(
        wanted[0] == found[0] or (wanted.take(wanted.searchsorted(found), mode="clip") == found).any()
    )


def require_shared_frame(truth: Points, result: Points) -> None:
    """Refuse two numbered tables without a frame in common, and say how to renumber them."""
    wanted, found = truth.frames, result.frames
    if not len(wanted) or not len(found) or share_a_frame(wanted, found):
        return
    moved = shift_so_far(truth, result)
    raise InputError(
        "NO_SHARED_FRAME",
        f"no frame is on both sides: the truth has frames {wanted[0]} to {wanted[-1]} and the result "
        f"{found[0]} to {found[-1]}{f' (after a shift of {moved:+})' if moved else ''}; if both begin at the "
        f"same moment, use --set result.frame_shift={wanted[0] - found[0] + moved}",
    )


def shift_so_far(truth: Points, result: Points) -> int:
    """What was already added to the result's frames, and would be replaced by a new `frame_shift`."""
    wanted, found = truth.source, result.source
    if wanted.shifted_by_caller or found.shifted_by_caller:
        return int(found.settings.get("frame_shift", 0))
    return found.frames_to(wanted)
