"""Reading the file of one frame."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from scopescore.arguments import Loader
from scopescore.data import Input, Points
from scopescore.data.frame_names import frame_number
from scopescore.engine.live.clock import in_frame
from scopescore.engine.live.repeats import Repeats
from scopescore.errors import InputError
from scopescore.readers.cells.images import open_image
from scopescore.readers.settings import ReaderSettings


def frame_reader(
    backend: Any, metrics: list[str] | None, parameters: dict[str, Any], reading: dict[str, Any]
) -> Callable[[Path, bool], Input]:
    """What a `Follower` reads with. `reading` holds the result's reader settings."""
    if (axes := (ReaderSettings.parse("result", reading).axes or "").upper()) in ("TYX", "TZYX"):
        # Time runs from file to file. Read as a movie, a file would lose its name and number.
        reading = reading | {"axes": axes[1:]}
    repeats, declared = Repeats(), cache(lambda: backend.metrics()["metrics"])
    ahead = 0
    """How far the latest table's frame column was ahead of the number in its name."""

    def load(path: Path, **settings: object) -> Input:
        given = parameters | {"result": reading | settings}
        loader = Loader(metrics, given, lambda name: declared()[name]["inputs"]["types"])
        with repeats.unlogged():
            data = loader.load(path, "result").loaded()
        # It is the folder that was named. A file named by itself pairs with any truth of one frame.
        return data.replace(source=replace(data.source, name=path.parent.name))

    def read(path: Path, by_name: bool) -> Input:
        nonlocal ahead
        try:
            data = load(path, by_name=True) if by_name else load(path)
        except InputError as error:
            if error.reason != "AMBIGUOUS_AXES" or by_name:
                raise
            if (file := open_image(path)).has_channels or file.has_time:
                raise
            # As in a folder that is scored whole, a numbered file is one frame and so no movie.
            data = load(path, axes="ZYX")
        if not isinstance(data, Points) or (number := frame_number(path.name)) is None:
            return data
        if len(data.frames):
            ahead = int(data.frames[-1]) - number
            return data
        # A table without rows counts as its format does, since the first file settles that for all.
        if data.source.format == "yit" and number + ahead < 1:
            # As in a folder that is scored whole, a frame 0 shows that the format's custom is not kept.
            data = data.replace(source=replace(data.source, first_frame=None))
        return in_frame(data, number + ahead)

    return read
