"""What was recognised in an input, as JSON data."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Input, Masks, Points
from scopescore.data.numbers import extremes
from scopescore.data.ordering import distinct
from scopescore.events import plain


def summarise(data: Input) -> dict[str, Any]:
    source, frames = data.source, data.frames
    summary = {
        "name": source.name,
        "format": source.format,
        "type": data.type,
        "kind": source.kind,
        "columns": source.columns,
        "unit": data.unit,
        "pixel_size": source.pixel_size,
        "origin": source.origin,
        "first_frame": source.first_frame,
        "frames": {"count": len(frames), "first": frames[0], "last": frames[-1]} if len(frames) else None,
        **(_of_points(data) if isinstance(data, Points) else {}),
        **(_of_masks(data) if isinstance(data, Masks) else {}),
        "parts": list(data.parts),
        "settings": source.settings,
        "digest": source.digest,
        "logs": source.events,
    }
    return dict(plain(summary))


def _of_points(points: Points) -> dict[str, Any]:
    columns = {**dict(zip(points.axis_names, points.coordinates.T, strict=True)), **points.attributes}
    extents = {name: _extent(values) for name, values in columns.items()}
    return {
        "rows": len(points),
        "axes": points.axis_names,
        "tracks": None if points.id is None else np.count_nonzero(distinct(points.id) >= 0),
        "extent": {name: extent for name, extent in extents.items() if extent},
    }


def _extent(values: NDArray[Any]) -> list[float]:
    """The least and the greatest finite value, if there are any."""
    if not len(values):
        return []
    extent = list(map(float, extremes(values)))
    return extent if all(map(math.isfinite, extent)) else _extent(values[np.isfinite(values)])


def _of_masks(masks: Masks) -> dict[str, Any]:
    """Only the first image is decoded, so that a long movie takes no longer."""
    first = masks[0] if len(masks) else None
    return {
        "images": len(masks),
        "axes": masks.axes,
        "tracks": masks.labels_are_tracks,
        "first_image": None
        if first is None
        else {"shape": first.shape, "objects": np.count_nonzero(np.unique(first))},
    }
