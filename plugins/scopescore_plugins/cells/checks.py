"""The warnings about frames that only one side has."""

import numpy as np

from scopescore.data import Input
from scopescore.plugin import log


def check_frames(truth: Input, result: Input) -> None:
    """Say which frames only one side has."""
    kinds = {truth.source.kind, result.source.kind}
    if (
        "cells" not in kinds
        or not kinds <= {"cells", "unknown"}
        or np.array_equal(truth.frames, result.frames)
    ):
        return
    if not len(truth.frames) or not len(result.frames):
        return
    if len(extra := np.setdiff1d(result.frames, truth.frames, assume_unique=True)):
        log.info(
            "frames_without_truth",
            count=len(extra),
            message=f"{len(extra)} of the result's {len(result.frames)} frames have no truth, "
            "and are left out by default",
        )
    if len(lost := np.setdiff1d(truth.frames, result.frames, assume_unique=True)):
        names = truth.source.frame_names
        first = names[truth.frames.searchsorted(lost[0])] if names else f"frame {lost[0]}"
        log.warning(
            "frames_without_result",
            count=len(lost),
            message=f"the result has nothing for {len(lost)} of the truth's {len(truth.frames)} frames, "
            f"beginning with {first}, so by default their cells count as missed; "
            "if the two are numbered differently, set result.frame_shift",
        )
