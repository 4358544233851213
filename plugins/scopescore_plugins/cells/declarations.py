"""What the cell metrics take and give."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from scopescore.data import Input, Kind, Masks, Points
from scopescore.plugin import Inputs, Live, Metric, Parameters, Pooling, Value

Length = Annotated[float, Field(gt=0, le=1e9)]

_CELLS: tuple[Kind, ...] = ("cells", "markers")


class PairingParameters(Parameters):
    max_distance: Length = Field(
        20,
        description="positions pair when they are closer than this, in pixels; positions in nm need it in nm",
    )
    min_iou: float = Field(
        0.5, ge=0, lt=1, description="when both sides are masks, cells pair when their IoU is above this"
    )
    matching: Literal["greedy", "optimal"] = Field(
        "greedy", description="greedy takes the best candidates first; optimal makes the most pairs"
    )
    border: float = Field(
        0, ge=0, description="cells centred within this many pixels of the image's edge are ignored"
    )
    image_size: tuple[Length, Length] | None = Field(
        None, description="[width, height] in pixels, for the border; masks give their own"
    )
    frames: Literal["truth", "common", "all"] = Field(
        "truth",
        description="score every annotated frame (truth), or those with a cell on both sides (common) "
        "or on either (all)",
    )
    frame_step: int = Field(1, ge=1, le=10**9, description="score only every k-th of those frames")
    errors: bool = Field(False, description="list every error in a table")


class SegmentationParameters(PairingParameters):
    crowding_distance: Length | None = Field(
        None,
        description="true cells this close are neighbours in `by_crowding`, in pixels; by default 1.5 times "
        "the frame's median cell diameter for masks, and 1.5 times max_distance for positions",
    )


class InstanceParameters(Parameters):
    thresholds: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        (0.5,),
        min_length=1,
        max_length=100,
        description="objects pair when their IoU is at least this; one number or a list, each in (0, 1]",
    )
    by_image: bool = Field(False, description="average each ratio over the images, instead of pooling counts")
    errors: bool = Field(False, description="list every error at the first threshold in a table")

    @field_validator("thresholds", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return (given,) if isinstance(given, int | float) else given


def has_tracks(data: Input) -> bool:
    if isinstance(data, Points):
        return data.id is not None
    return isinstance(data, Masks) and data.labels_are_tracks


def _lacks_outlines(truth: Input, result: Input) -> str | None:
    """Markers serve as positions, but their overlap with an outline means nothing."""
    for data, other in ((truth, result), (result, truth)):
        overlaps = isinstance(other, Masks) or not len(data)
        if overlaps and data.source.kind == "markers" and isinstance(data, Masks):
            return 'full outlines; to take a challenge truth for such, name its files, as in "SEG/*.tif"'
    return None


def _lacks_tracks(truth: Input, result: Input) -> str | None:
    if lacking := _lacks_outlines(truth, result):
        return lacking
    for side, data in (("truth", truth), ("result", result)):
        if isinstance(data, Masks) and not has_tracks(data):
            return f"tracks in the {side}; if equal labels mean one cell, set {side}.labels_are_tracks=true"
        if isinstance(data, Points) and not has_tracks(data) and (len(data) or side == "truth"):
            return f"track ids in the {side}; if they are in a second table, set {side}.tracks"
    return None


def _counted(things: str, prefix: str = "") -> dict[str, Value]:
    return {
        f"{prefix}truth": Value(f"true {things}"),
        f"{prefix}result": Value(f"{things} in the result"),
        f"{prefix}correct": Value(f"{things} on both sides", better="higher"),
        f"{prefix}precision": Value(f"share of the result's {things} that are correct", better="higher"),
        f"{prefix}recall": Value(f"share of the true {things} that were found", better="higher"),
        f"{prefix}f": Value(
            "the balance of precision and recall: 2 correct / (truth + result)", better="higher"
        ),
    }


def _counted_pooling(*prefixes: str) -> Pooling:
    """The table `frames` has the values of the first prefix only."""
    weights = {"precision": ("result",), "recall": ("truth",), "f": ("truth", "result")}
    return Pooling(
        sums=tuple(prefix + name for prefix in prefixes for name in ("truth", "result", "correct")),
        means={
            prefix + name: tuple(prefix + count for count in counts)
            for prefix in prefixes
            for name, counts in weights.items()
        },
        bounds=dict.fromkeys(weights, (0, 1)),
        totals_only=tuple(name for prefix in prefixes[1:] for name in _counted("", prefix)),
        truth=("truth",),
    )


def _count_ratio(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"count_ratio": values["result"] / values["truth"]}


def _instance_pooling(parameters: InstanceParameters) -> Pooling:
    result, truth = ("tp", "fp"), ("tp", "fn")
    means = {"precision": result, "accuracy": (*result, "fn"), "mean_matched_iou": ("tp",)}
    means |= dict.fromkeys(("recall", "mean_true_iou"), truth)
    means |= dict.fromkeys(("f1", "panoptic_quality"), result + truth)
    shares = [*means, "foreground_dice", "foreground_iou"]
    return Pooling(
        sums=("tp", "fp", "fn", "splits", "merges"),
        means=dict.fromkeys(shares, ()) if parameters.by_image else means,
        bounds=dict.fromkeys(shares, (0, 1)),
        totals_only=("splits", "merges"),
        truth=truth,
    )


SEGMENTATION = Metric(
    name="segmentation",
    summary="Precision, recall and F of the cells found, as in the Yeast Image Toolkit",
    scorer="scopescore_plugins.cells.segmentation:Segmentation",
    parameters=SegmentationParameters,
    inputs=Inputs(types=("points", "masks"), dimensions=(2, 3), default_for=_CELLS, lacks=_lacks_outlines),
    pooling=replace(_counted_pooling(""), derived=_count_ratio),
    values=_counted("cells") | {"count_ratio": Value("result / truth; above 1, too many cells were found")},
    tables={
        "frames": "the counts and ratios of each scored frame",
        "by_size": "recall by the true cell's size in pixels, when the truth is masks",
        "by_crowding": "recall by the number of true neighbours; 8 stands for 8 or more",
        "errors": "each missed and false cell and, for masks, each split and merge",
        "ignored": "with errors, the cells of scored frames that count neither way, such as at the border",
    },
)

TRACKING = Metric(
    name="tracking",
    summary="Precision, recall and F of the links between frames, as in the Yeast Image Toolkit",
    scorer="scopescore_plugins.cells.tracking:Tracking",
    parameters=PairingParameters,
    inputs=Inputs(types=("points", "masks"), dimensions=(2, 3), default_for=_CELLS, lacks=_lacks_tracks),
    live=Live(span=2),
    pooling=_counted_pooling("", "long_term_"),
    values=_counted("links") | _counted("links from the first frame to the last", "long_term_"),
    tables={
        "frames": "the counts and ratios of the links that end in each frame",
        "by_displacement": "link recall by how far the true cell moved",
        "errors": "each missed and wrong link, with both its ends",
        "long_term_errors": "the same for the links from the first frame to the last",
    },
)

INSTANCES = Metric(
    name="instances",
    summary="Instance segmentation scores of label images, at any IoU thresholds",
    scorer="scopescore_plugins.cells.instances:Instances",
    parameters=InstanceParameters,
    pooling=_instance_pooling,
    inputs=Inputs(types=("masks",), default_for=("cells",), lacks=_lacks_outlines),
    values={
        "tp": Value("pairs of a true and a result object", better="higher"),
        "fp": Value("result objects without a partner", better="lower"),
        "fn": Value("true objects without a partner", better="lower"),
        "precision": Value("share of the result's objects that have a partner", better="higher"),
        "recall": Value("share of the true objects that have a partner", better="higher"),
        "f1": Value("the balance of precision and recall: 2 tp / (2 tp + fp + fn)", better="higher"),
        "accuracy": Value(
            "pairs among pairs and errors, tp / (tp + fp + fn); Cellpose's average precision", better="higher"
        ),
        "mean_matched_iou": Value("how well the pairs overlap: their mean IoU", better="higher"),
        "mean_true_iou": Value("mean IoU of the true objects, with 0 for a missed one", better="higher"),
        "panoptic_quality": Value(
            "finding and outlining in one number: f1 times mean_matched_iou", better="higher"
        ),
        "mean_ap": Value("mean accuracy over the thresholds 0.50, 0.55 ... 0.95", better="higher"),
        "splits": Value("true objects that hold most of two or more result objects", better="lower"),
        "merges": Value("result objects that hold most of two or more true objects", better="lower"),
        "foreground_dice": Value("Dice coefficient of all labelled pixels", better="higher"),
        "foreground_iou": Value("IoU of all labelled pixels", better="higher"),
    },
    tables={
        "thresholds": "the counts and ratios at each threshold",
        "frames": "the counts and ratios of each image, at the first threshold",
        "errors": "each missed and false object, split and merge",
    },
)

STATISTICS = Metric(
    name="statistics",
    summary="Counts, sizes and track lengths that hint at mistakes, without a ground truth",
    scorer="scopescore_plugins.cells.statistics:Statistics",
    inputs=Inputs(types=("points", "masks"), truth=False, dimensions=(2, 3), default_for=_CELLS),
    values={
        "cells": Value("cells in all frames together"),
        "count_drops": Value("sum of the falls in count from one frame to the next", better="lower"),
        "size_mean_overall": Value("total size over total count, in pixels or voxels"),
        "small": Value("cells below half their frame's median size"),
        "large": Value("cells above twice their frame's median size"),
        "fissions": Value("cells that hold most of two or more cells of the next frame"),
        "fusions": Value("cells that hold most of two or more cells of the frame before", better="lower"),
        "tracks": Value("number of tracks"),
        "length_min": Value("shortest track", "frames"),
        "length_median": Value("median track length", "frames"),
        "length_mean": Value("mean track length", "frames"),
        "length_max": Value("longest track", "frames"),
        "single_frame": Value("tracks that are present in one frame only", better="lower"),
        "with_gaps": Value("tracks that are absent from a frame between their ends", better="lower"),
        "appear": Value("tracks that begin after the first frame and have no parent", better="lower"),
        "vanish": Value("tracks that end before the last frame and have no child", better="lower"),
        "divisions": Value("tracks with two or more children"),
    },
    tables={"frames": "each frame's count and, for masks, the sum and mean of its cells' sizes"},
)
