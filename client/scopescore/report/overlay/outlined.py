"""The images on which `ctc` scores SEG, which are only some frames of a movie or some slices of a volume.

They are shown as a movie of their own, whose frame numbers are the places among those images.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Masks
from scopescore.report.details import Detailed
from scopescore.report.overlay.outcomes import Verdict
from scopescore.report.wording import number

TITLE = "ctc, SEG outlines"


def outlines_of(detailed: Detailed) -> Masks | None:
    outlines = detailed.truth.parts.get("outlines") if detailed.truth is not None else None
    return outlines if isinstance(outlines, Masks) and len(outlines) and "ctc" in detailed.scores else None


def outlined_view(detailed: Detailed, outlines: Masks) -> tuple[Detailed, Verdict]:
    """The metric calls no outline wrong, so the objects are shown alone, under their frame's SEG."""
    assert isinstance(detailed.result, Masks)
    table, places = detailed.scores["ctc"].tables["frames"], np.arange(len(outlines))
    values = map(number, table["seg"][table["frame"].searchsorted(outlines.frame)].tolist())
    captions = [
        (
            f"Frame {frame}: SEG {value}"
            if plane < 0
            else f"Slice {plane} of frame {frame}, whose SEG is {value}"
        )
        for frame, plane, value in zip(outlines.frame.tolist(), outlines.planes.tolist(), values, strict=True)
    ]
    truth, result = outlines.replace(frame=places), where_outlined(detailed.result, outlines)
    return replace(detailed, truth=truth, result=result), Verdict(
        title=TITLE, frames=places, captions=captions
    )


def where_outlined(movie: Masks, outlines: Masks) -> Masks:
    """The frame or slice of `movie` that belongs to each outlined image, if it has that."""
    places = np.flatnonzero(np.isin(outlines.frame, movie.frame))
    rows, planes = movie.frame.searchsorted(outlines.frame[places]).tolist(), outlines.planes[places]
    return movie.replace(
        loaders=[
            partial(_plane, movie, row, plane) for row, plane in zip(rows, planes.tolist(), strict=True)
        ],
        frame=places,
        planes=planes,
        names=[movie.names[row] for row in rows],
        parts={},
    )


def _plane(movie: Masks, row: int, plane: int) -> NDArray[Any]:
    """A raw image may be a projection already."""
    image = movie[row]
    return image[plane] if image.ndim == 3 and image.shape[-1] > 4 and 0 <= plane < len(image) else image
