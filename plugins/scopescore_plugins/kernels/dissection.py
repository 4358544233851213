"""Planning the sparse QR factor of a Jacobian whose columns are spots on a camera.

Each emitter lights a window of pixels: (left, right, top, bottom), with right and bottom excluded. Emitters
whose windows overlap form a group. A group's rectangle is halved again and again, and an emitter is solved
for in the smallest rectangle that holds its whole window.
"""

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import Integers
from scopescore.errors import InputError
from scopescore_plugins.kernels.compiler import kernel

_MOST_NODES = 3 * 10**7

NODE = np.dtype(
    [
        *((side, np.int64) for side in ("left", "right", "top", "bottom")),
        ("parent", np.int64),  # -1 for a group's root
        ("leaf", np.int64),
        ("front", np.int64),  # where its emitters start in the list of fronts
        ("members", np.int64),  # how many emitters it has
        ("pivots", np.int64),  # how many of them, from the first, are solved for here
        ("scratch", np.int64),  # the summed squared sizes of its ancestors
    ]
)


def trees(windows: Integers, groups: Integers, dimensions: int) -> tuple[NDArray[np.void], Integers]:
    """The nodes and the list of fronts, for emitters that are sorted into `groups`."""
    room = 2 * len(windows) + 64
    while room <= _MOST_NODES:
        nodes, fronts = np.empty(room, NODE), np.empty(8 * room, np.int64)
        scratch = (
            np.arange(len(windows)),
            *(np.empty(shape, np.int64) for shape in (len(windows), (128, 7), 4)),
        )
        if (count := _dissect(windows, groups, dimensions, nodes, fronts, scratch)) >= 0:
            return nodes[:count], fronts
        room *= 2
    raise InputError("TOO_LARGE", "the Fisher information has too many parts; use fewer frames or emitters")


@kernel(allocates=False)
def group_leaders(windows: Integers, scenes: Integers, lowest: Integers, leaders: Integers) -> None:
    """The first row of each row's group. Rows come sorted by scene, then by top.

    `lowest` starts as -1 for each column of pixels, and follows the window that reaches furthest down it.
    Any other that reaches a new window's top overlaps that one too, so it is in the same group already.
    """
    for row in range(len(windows)):
        leaders[row] = own = row
        for column in range(windows[row, 0], windows[row, 1]):
            found = lowest[column]
            bottom = windows[found, 3] if found >= 0 and scenes[found] == scenes[row] else 0
            if windows[row, 3] >= bottom:
                lowest[column] = row
            if bottom > windows[row, 2]:
                while leaders[found] != found:
                    leaders[found] = leaders[leaders[found]]
                    found = leaders[found]
                leaders[own] = leaders[found] = min(own, found)
                own = min(own, found)
    for row in range(len(windows)):
        leaders[row] = leaders[leaders[row]]


@kernel(allocates=False)
def _dissect(
    windows: Integers,
    groups: Integers,
    dimensions: int,
    nodes: NDArray[np.void],
    fronts: Integers,
    scratch: tuple[Integers, ...],
) -> int:
    """Fill in every group's tree, parents first. Returns the number of nodes, or -1 if there is no room.

    A node's front lists its pivots, then those of its parent's front that reach it, in the parent's order.
    Of the scratch, `inside` starts as all emitters in order, and a row of `waiting` is a node to come: its
    rectangle, its parent, and the run of `inside` that lies wholly within it.
    """
    inside, spare, waiting, box = scratch
    count = filled = 0
    for group in range(len(groups) - 1):
        waiting[0, 0] = waiting[0, 2] = 0
        waiting[0, 1] = waiting[0, 3] = 2**62
        waiting[0, 4], waiting[0, 5], waiting[0, 6] = -1, groups[group], groups[group + 1]
        depth = 1
        while depth:
            depth -= 1
            limits = waiting[depth]
            parent, start, stop = limits[4], limits[5], limits[6]
            inherited = nodes[parent].members if parent >= 0 else 0
            if count == len(nodes) or filled + stop - start + inherited > len(fronts):
                return -1
            own, members = stop - start, 0
            box[0] = box[2] = 2**62
            box[1] = box[3] = 0
            for at in range(own + inherited):
                emitter = inside[start + at] if at < own else fronts[nodes[parent].front + at - own]
                left, right = max(windows[emitter, 0], limits[0]), min(windows[emitter, 1], limits[1])
                top, bottom = max(windows[emitter, 2], limits[2]), min(windows[emitter, 3], limits[3])
                if left < right and top < bottom:
                    box[0], box[1] = min(box[0], left), max(box[1], right)
                    box[2], box[3] = min(box[2], top), max(box[3], bottom)
                    spare[members] = emitter
                    members += 1

            low = 0 if box[1] - box[0] > box[3] - box[2] else 2
            cut = (box[low] + box[low + 1]) // 2
            before = after = own_before = own_after = 0
            for at in range(members):
                is_before, is_after = windows[spare[at], low + 1] <= cut, windows[spare[at], low] >= cut
                before, after = before + is_before, after + is_after
                own_before, own_after = (
                    own_before + (is_before and at < own),
                    own_after + (is_after and at < own),
                )
            # Halving pays when it saves more operations on the pixels than joining the halves costs.
            # A single pixel has no halves, which also keeps the depth within `waiting`.
            area = float(box[1] - box[0]) * (box[3] - box[2])
            saved = area * (2 * members * members - (members - before) ** 2 - (members - after) ** 2)
            joined = float(members - own_before - own_after)
            leaf = area == 1 or saved <= 4 * dimensions * joined * joined * joined + 2000

            size, next_before, next_after = 0, start, start + own_before
            for at in range(members):
                emitter = spare[at]
                if not leaf and at < own and windows[emitter, low + 1] <= cut:
                    inside[next_before] = emitter
                    next_before += 1
                elif not leaf and at < own and windows[emitter, low] >= cut:
                    inside[next_after] = emitter
                    next_after += 1
                else:
                    fronts[filled + size] = emitter
                    size += 1
            node = nodes[count]
            node.left, node.right, node.top, node.bottom = box[0], box[1], box[2], box[3]
            node.parent, node.leaf, node.front = parent, leaf, filled
            node.members, node.pivots = size, size - (members - own)
            node.scratch = nodes[parent].scratch + inherited * inherited if parent >= 0 else 0
            for half in range(0 if leaf else 2):
                for side in range(4):
                    waiting[depth, side] = box[side]
                waiting[depth, low + 1 - half], waiting[depth, 4] = cut, count
                waiting[depth, 5] = start + half * own_before
                waiting[depth, 6] = start + own_before + half * own_after
                depth += 1
            count, filled = count + 1, filled + size
    return count
