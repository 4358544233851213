"""From links between cells to tracks."""

from pathlib import Path

import numpy as np

from scopescore.data.arrays import Columns, Integers
from scopescore.data.ordering import order_by
from scopescore.errors import InputError
from scopescore.events import log
from scopescore.readers.cells.ids import chain_numbers


def with_tracks(
    cells: Columns, source: Integers, target: Integers, tracked: bool | np.ndarray, path: Path
) -> Columns:
    """The cells with `id` and `parent`, from links between their rows, which may point either way in time.

    A track ends at a division, at a fusion and before a link that skips frames. A cell without a link is a
    track of its own only where it counts as `tracked`.
    """
    frame, count = cells["frame"], len(cells["frame"])
    steps = frame.take(target) - frame.take(source)
    for link in np.flatnonzero(steps == 0)[:1]:
        raise InputError(
            "INVALID_LINEAGE",
            f"{path} links {cells['cell'][source[link]]} and {cells['cell'][target[link]]}, "
            f"which are both in frame {frame[source[link]]}; remove that link",
        )
    if np.count_nonzero(backward := steps < 0):
        source, target = np.where(backward, target, source), np.where(backward, source, target)
    (leaves, divides), (arrives, fuses) = _partners(source, target, count), _partners(target, source, count)
    if len(fused := np.flatnonzero(fuses)):
        log.warning(
            "tracks_fuse",
            count=len(fused),
            message=f"{path.name}: {len(fused)} cell(s) have several predecessors, such as "
            f"{cells['cell'][fused[0]]} in frame {frame[fused[0]]}; each begins a track without a parent",
        )
    sole = ~fuses.take(target)
    goes_on = sole & ~divides.take(source) & ((steps == 1) | (steps == -1))
    ids, begins = chain_numbers(count, source[goes_on], target[goes_on]), np.flatnonzero(sole & ~goes_on)
    parents = np.full(ids.max(initial=0) + 1, -1)
    parents[ids[target[begins]]] = ids[source[begins]]
    parent = parents.take(ids)
    ids[~(tracked | leaves | arrives)] = -1
    return cells | {"id": ids, "parent": parent}


def _partners(ends: Integers, others: Integers, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are among the links' `ends`, and which are so with several different `others`."""
    partner, several = np.full(count, -1), np.zeros(count, bool)
    partner[ends] = others
    several[ends[partner.take(ends) != others]] = True
    return partner >= 0, several


def with_families(cells: Columns, family: Integers, path: Path, advice: str) -> Columns:
    """Tracks from a number that relatives share, or -1. Only a number that never divides tells its links."""
    rows = order_by(family, cells["frame"])[np.count_nonzero(family < 0) :]
    families, frames = family.take(rows), cells["frame"].take(rows)
    linked = families[1:] == families[:-1]
    for twin in rows[1:][linked & (frames[1:] == frames[:-1])][:1]:
        log.warning(
            "links_missing",
            message=f"{path.name} has track {family[twin]} twice in frame {cells['frame'][twin]}, as after a "
            f"division, so its links are unknown and only positions are read; {advice}",
        )
        return cells
    return with_tracks(cells, rows[:-1][linked], rows[1:][linked], family >= 0, path)
