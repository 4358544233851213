"""Scores for localization microscopy."""

import numpy as np

from scopescore import events
from scopescore.data import Input, Points
from scopescore.plugin import Block, Metric, hookimpl, log
from scopescore_plugins.localization import mistakes
from scopescore_plugins.localization.declarations import DETECTION, RMSMD, RmsmdParameters
from scopescore_plugins.localization.functions import challenge, detection, frc, nena, particles, rmsmd
from scopescore_plugins.localization.matched.declarations import CHALLENGE, PARTICLES, ChallengeParameters
from scopescore_plugins.localization.resolution.declarations import FRC, NENA

__all__ = ["challenge", "detection", "frc", "nena", "particles", "rmsmd"]


@hookimpl
def scopescore_metrics() -> list[Metric]:
    return [RMSMD, DETECTION, CHALLENGE, FRC, NENA, PARTICLES]


@hookimpl
def scopescore_check_inputs(truth: Input, result: Input) -> None:
    if isinstance(truth, Points) and len(truth) in (1, 2, 3) and truth.dimensions > 4:
        log.warning(
            "arrays_look_transposed",
            message=f"the truth is scored as {len(truth)} points in {truth.dimensions} dimensions; "
            "if its rows are really axes, transpose both arrays",
        )
    mistakes.check(truth, result)


@hookimpl
def scopescore_warm_up() -> None:
    from scopescore_plugins.kernels.distinct import Positions
    from scopescore_plugins.kernels.nearest import LEAST_SIFTED, Index

    # Two and three dimensions have a compiled walk and sieve each, and all others share one.
    for dimensions in (2, 3, 4):
        points = Points(np.eye(dimensions))
        Positions(dimensions).add(points.coordinates)
        RMSMD.open(RmsmdParameters(mode="frame")).add(Block(points, points))
        Index(points.coordinates).search(Index(np.zeros((LEAST_SIFTED, dimensions))))

    rows = np.arange(64)
    tracks = Points(np.column_stack([rows % 8, rows % 4]), rows // 8, rows % 8, unit="nm")
    with events.muted():
        for metric, given in (
            (CHALLENGE, {}),
            (FRC, {"block": 1, "pixel": 1}),
            (NENA, {}),
            (PARTICLES, {"gate": 2}),
        ):
            scorer = metric.open(metric.parameters.parse(metric.name, given))
            scorer.add(Block(tracks, tracks))
            scorer.report()
        # A pair that does not fit, which takes the longest way through the checks.
        mistakes.check(tracks.replace(frame=None), tracks.replace(coordinates=tracks.coordinates + 0.5))
        # Large enough to be cut down to a patch, and to be paired through a grid.
        line = Points(np.arange(40_000.0).reshape(-1, 2))
        mistakes.check(line, line)
        CHALLENGE.open(ChallengeParameters(lateral=1)).add(Block(line, line))
