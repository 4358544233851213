"""Track ids in tables that are read a frame at a time, where their readers expect a whole movie."""

import numpy as np

from scopescore.data import Input, Points
from scopescore.errors import InputError


class LinkedFiles:
    """Some readers number the tracks themselves, from links, and so each file's numbers are its own."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def check(self, **sides: Input | None) -> None:
        for side, data in sides.items():
            if not isinstance(data, Points) or data.id is None or not len(data):
                continue
            source = data.source
            from_links = source.format in ("trackmate", "cellprofiler") or "previous" in source.columns
            if from_links and self._digests.setdefault(side, source.digest) != source.digest:
                raise InputError(
                    "INPUT_INCOMPLETE",
                    f"{side}: tracks that are built from links cannot go on from one file to the next; "
                    "score the whole movie",
                )


def has_ids(data: Input) -> bool:
    return isinstance(data, Points) and data.id is not None


def awaits_ids(data: Input | None) -> bool:
    """Whether a table of cells has a place for track ids, but none of its cells has one."""
    if data is None or has_ids(data) or data.source.format != "yit":
        return False
    return "id" in data.source.columns or "tracks" in data.source.settings


def tracked_like(example: Input, data: Input) -> Input:
    """As in a folder that is read whole, one table without ids holds cells without a track."""
    if isinstance(data, Points) and data.id is None and data.source.format == "yit" and has_ids(example):
        return data.replace(id=np.full(len(data), -1))
    return data
