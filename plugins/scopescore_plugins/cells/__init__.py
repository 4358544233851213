"""Scores for cell segmentation and tracking."""

from scopescore.data import Input
from scopescore.plugin import Metric, hookimpl
from scopescore_plugins.cells.checks import check_frames
from scopescore_plugins.cells.ctc.declaration import CTC
from scopescore_plugins.cells.declarations import INSTANCES, SEGMENTATION, STATISTICS, TRACKING


@hookimpl
def scopescore_metrics() -> list[Metric]:
    return [SEGMENTATION, TRACKING, INSTANCES, CTC, STATISTICS]


@hookimpl
def scopescore_check_inputs(truth: Input, result: Input) -> None:
    check_frames(truth, result)


@hookimpl
def scopescore_warm_up() -> None:
    import numpy as np

    from scopescore.data import Masks, Points
    from scopescore.plugin import Block
    from scopescore_plugins.kernels.overlap import find_objects
    from scopescore_plugins.kernels.pieces import stray_pixels

    sides: list[Input] = [Masks(np.ones((1, 1), f"u{width}"), labels_are_tracks=True) for width in (1, 2, 4)]
    for side in [*sides, Points([[0, 0], [0, 0]], [1, 0], [0, 0])]:
        for metric in (SEGMENTATION, TRACKING):
            for matching in ("greedy", "optimal"):
                metric.open(metric.parameters.parse(metric.name, {"matching": matching})).add(
                    Block(side, side)
                )
    stray_pixels(find_objects(np.ones((1, 1), np.uint8)))
    lineage = Masks(np.ones((1, 1), np.uint16), lineage=[[1, 0, 0, 0]])
    scorer = CTC.open(CTC.parameters.parse(CTC.name, {}))
    scorer.add(Block(lineage, lineage))
    scorer.report()
