"""The formats that are recognised by their headers."""

from collections.abc import Sequence
from functools import lru_cache

from scopescore.readers.tables.format import TableFormat

IN_NM = dict.fromkeys("xyz", "nm")

_POSITION = ["{}", "position {}", "{} position", "pos {}", "{} pos", "{} coordinate", "{} coord"]

GENERIC = TableFormat(
    name="generic",
    columns={
        **{axis: [form.format(axis) for form in _POSITION] for axis in "xyz"},
        "frame": ["frame", "frame number", "frame no", "frame nr", "frame index", "frame ix", "frame id"],
        "track": ["track", "track id", "particle", "particle id", "trajectory", "trajectory id"],
        "photons": ["photons", "photon", "phot", "n photons", "photon count", "intensity [photon]"],
        "channel": ["channel"],
        "emitter": ["emitter", "emitter id"],
        "activations": ["activations"],
        "facultative": ["facultative"],
        "parent": ["parent"],
    },
    localizations=False,
)
HEADERLESS = TableFormat(name="headerless", localizations=False)

BY_HEADER = (
    TableFormat(
        name="nstorm",
        marks=["Channel Name"],
        columns={
            "x": ["Xwc", "Xc"],
            "y": ["Ywc", "Yc"],
            "z": ["Zwc", "Zc"],
            "frame": ["Frame"],
            "photons": ["Photons"],
            "channel": ["Channel Name"],
            "merged": ["Length"],
        },
        units=IN_NM,
        rejected="Z Rejected",
    ),
    TableFormat(
        name="elyra",
        marks=["First Frame"],
        columns={
            **{axis: [f"Position {axis}"] for axis in "xyz"},
            "frame": ["First Frame"],
            "photons": ["Number Photons"],
            "channel": ["Channel"],
            "merged": ["Number Frames"],
        },
        first_frame=1,
        end=b"\0",
    ),
    TableFormat(
        name="challenge",
        marks=["xnano"],
        columns={**GENERIC.columns, "photons": [*GENERIC.columns["photons"], "intensity"]},
        first_frame=1,
        origin="corner",
    ),
    TableFormat(
        name="thunderstorm",
        marks=["x [*]"],
        columns={**GENERIC.columns, "merged": ["detections"]},
        first_frame=1,
        origin="corner",
        imitated=True,
    ),
    TableFormat(name="nanoimager", marks=["Channel", "X (nm)"], columns=GENERIC.columns, first_frame=0),
    GENERIC,
)


def recognise(names: Sequence[str]) -> TableFormat | None:
    return _recognise(tuple(names))


@lru_cache(maxsize=64)
def _recognise(names: tuple[str, ...]) -> TableFormat | None:
    return next((format for format in BY_HEADER if format.recognises(names)), None)
