"""One side's objects in one frame, as positions or outlines in the x-y plane."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from scopescore.data import Input, Masks, Points
from scopescore.data.arrays import Integers
from scopescore.report.details import ROW
from scopescore.report.overlay.outcomes import in_xyz
from scopescore.report.overlay.tracing import outlines

_DENSE_LABELS = 2**20
"""Up to this label, a list with a place for every label is cheap."""


@dataclass(frozen=True, eq=False)
class Shapes:
    keys: Integers
    """Rising rows of the points, or labels of the image."""
    centres: NDArray[np.float64]
    image: NDArray[Any] | None = None
    boxes: NDArray[np.int64] | None = None
    """For each label: its value in `image`, then the start and stop along each axis."""

    def __len__(self) -> int:
        return len(self.keys)

    def reach(self, centre: NDArray[np.float64], rows: Integers | slice) -> NDArray[np.float64]:
        """Half the side of the square about `centre` that each of these objects lies on."""
        return np.asarray(np.maximum(*np.abs(self.centres[rows] - centre).T))

    def within(self, centre: NDArray[np.float64], half: float) -> Integers:
        """The objects inside such a square."""
        x = self.centres[:, 0]
        near = np.flatnonzero((x >= centre[0] - half) & (x <= centre[0] + half))
        return near[self.reach(centre, near) < half]

    def take(self, rows: NDArray[Any]) -> Self:
        boxes = None if self.boxes is None else self.boxes[rows]
        return replace(self, keys=self.keys[rows], centres=self.centres[rows], boxes=boxes)

    def described(self, decimals: int) -> dict[str, Any]:
        """As the viewer's script takes them."""
        x, y = self.centres.T.round(decimals).tolist()
        if self.image is None or self.boxes is None:
            return {"x": x, "y": y}
        return {"x": x, "y": y, "labels": self.keys.tolist(), "outlines": outlines(self.image, self.boxes)}


def shapes(data: Input | None, frame: int | None) -> Shapes:
    """What `data` holds in `frame`, or in all frames."""
    if isinstance(data, Points):
        points = data if frame is None or data.frame is None else data.during(frame, frame)
        centres = in_xyz(points, 2)
        return Shapes(
            points.attributes[ROW], centres if data.dimensions > 1 else np.pad(centres, [(0, 0), (0, 1)])
        )
    if isinstance(data, Masks) and frame is not None and len(images := data.during(frame, frame)):
        return _of_image(images[0])
    return Shapes(np.empty(0, np.int64), np.empty((0, 2)))


def _of_image(image: NDArray[Any]) -> Shapes:
    labels = None
    if image.max(initial=0) > _DENSE_LABELS:
        labels = np.union1d(image, [0])
        image = labels.searchsorted(image)
    found = [
        [value, *(end for extent in extents for end in (extent.start, extent.stop))]
        for value, extents in enumerate(ndimage.find_objects(image) if image.size else [], 1)
        if extents
    ]
    boxes = np.array(found, np.int64).reshape(-1, 1 + 2 * image.ndim)
    centres = (boxes[:, [-2, -4]] + boxes[:, [-1, -3]] - 1) / 2
    return Shapes(boxes[:, 0] if labels is None else labels[boxes[:, 0]], centres, image, boxes)
