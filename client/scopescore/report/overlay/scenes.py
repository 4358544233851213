"""Which scenes the viewer offers."""

from collections.abc import Sequence

import numpy as np

from scopescore.data import Points
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.report.details import Detailed
from scopescore.report.overlay import backdrops, outlined
from scopescore.report.overlay.cells import cell_verdicts
from scopescore.report.overlay.outcomes import Verdict, have_frames
from scopescore.report.overlay.points import point_verdicts
from scopescore.report.overlay.scene import Scene


def scenes(
    name: str, results: Sequence[Detailed], raw: backdrops.RawImages | None, first: str
) -> list[Scene]:
    """A data set's scenes. Those of the metric `first` lead."""
    groups: dict[tuple[str, str | None], list[tuple[Detailed, Verdict]]] = {}
    outlines = next(filter(None, map(outlined.outlines_of, results)), None)
    for detailed in results:
        own = outlined.outlines_of(detailed)
        # A truth that has nothing but outlines would be missing from any other view.
        views = [(detailed, verdict) for verdict in _verdicts(detailed) if not own or detailed.truth]
        for view in views + ([outlined.outlined_view(detailed, own)] if own else []):
            groups.setdefault((view[1].title, detailed.result.unit), []).append(view)
    images = None
    try:
        images = raw.by_frame(results[0].truth, results[0].result) if raw and results else None
    except InputError as error:
        log.warning("images_left_out", message=f"the report leaves out the raw images: {error.message}")
    found: dict[object, Scene] = {}
    for (title, unit), judged in sorted(groups.items(), key=lambda group: not group[0][0].startswith(first)):
        # Two metrics that list the very same errors need only one scene.
        look = tuple((each.name, verdict.fingerprint or (title, unit)) for each, verdict in judged)
        if look not in found:
            shown = images
            if images and outlines and title == outlined.TITLE:
                shown = outlined.where_outlined(images, outlines)
            found[look] = Scene(f"{name}: {title}" if name else title, judged, shown)
    return list(found.values())


def _verdicts(detailed: Detailed) -> list[Verdict]:
    """Every way to colour this result. There is at least one."""
    truth, result = detailed.truth, detailed.result
    found: list[Verdict] = []
    if truth is not None:
        found += cell_verdicts(detailed.scores, truth, result)
    if isinstance(truth, Points) and isinstance(result, Points):
        found += point_verdicts(detailed.scores, truth, result)
    if found:
        return found
    sides = [side for side in (truth, result) if side is not None]
    frames = np.unique(np.concatenate([side.frames for side in sides]))
    if not have_frames(*sides):
        return [Verdict(title="positions", frames=None)]
    by_frame = Verdict(title="frame by frame", frames=frames)
    if isinstance(result, Points) and result.source.kind != "cells" and len(frames) > 1:
        return [Verdict(title="all frames together", frames=None), by_frame]
    return [by_frame]
