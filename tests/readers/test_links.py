"""Tracks from links, against following the links one by one."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scopescore.readers.cells.graph import with_families, with_tracks
from scopescore.readers.cells.ids import find_cells

FRAMES = st.lists(st.integers(0, 5), min_size=1, max_size=14)
NUMBERS = st.integers(-1, 4) | st.sampled_from([-(2**52), 2**52])


def followed(frames, links, tracked):
    links = {tuple(sorted(link, key=frames.__getitem__)) for link in links}
    rows = range(len(frames))
    before = [[a for a, b in links if b == row] for row in rows]
    after = [[b for a, b in links if a == row] for row in rows]

    def start(row):
        sole = before[row][0] if len(before[row]) == 1 else None
        return (
            start(sole)
            if sole is not None and after[sole] == [row] and frames[row] == frames[sole] + 1
            else row
        )

    starts = sorted(set(map(start, rows)))
    number = [starts.index(start(row)) + 1 for row in rows]
    ids = [number[row] if tracked[row] or before[row] or after[row] else -1 for row in rows]
    return ids, [number[before[start(row)][0]] if len(before[start(row)]) == 1 else -1 for row in rows]


def cells_in(frames):
    return {"frame": np.array(frames), "cell": np.arange(len(frames))}


@given(FRAMES, st.data(), st.booleans())
def test_links_in_any_order_and_direction(frames, data, tracked):
    row = st.integers(0, len(frames) - 1)
    links = [(a, b) for a, b in data.draw(st.lists(st.tuples(row, row))) if frames[a] != frames[b]]
    cells = with_tracks(cells_in(frames), *np.array(links, np.int64).reshape(-1, 2).T, tracked, Path())
    assert (cells["id"].tolist(), cells["parent"].tolist()) == followed(
        frames, links, [tracked] * len(frames)
    )


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-1, 3)), min_size=1, unique=True), st.booleans())
def test_families(rows, in_order):
    frames, family = zip(*(sorted(rows) if in_order else rows), strict=True)
    order = sorted(
        (row for row in range(len(rows)) if family[row] >= 0), key=lambda row: (family[row], frames[row])
    )
    links = [(a, b) for a, b in pairwise(order) if family[a] == family[b]]
    cells = with_families(cells_in(frames), np.array(family), Path(), "")
    wanted = followed(frames, links, [each >= 0 for each in family])
    assert (cells["id"].tolist(), cells["parent"].tolist()) == wanted


@given(st.lists(st.tuples(NUMBERS, NUMBERS), unique=True), st.lists(st.tuples(NUMBERS, NUMBERS)))
def test_finding_cells(cells, wanted):
    (frame, cell), asked = (np.array(each, np.int64).reshape(-1, 2).T for each in (cells, wanted))
    rows = find_cells({"frame": frame, "cell": cell}, *asked, Path())
    assert rows.tolist() == [cells.index(each) if each in cells else -1 for each in wanted]
