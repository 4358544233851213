"""What the name of a one-frame file says about its frame."""

import re

_ENDINGS = re.compile(
    r"(_cp_masks|_masks?|_labels?)?(\.ome)?(\.([a-z]{1,5}|h5|hdf5|parquet))?$", re.IGNORECASE
)
_NUMBER = re.compile(r"(?<![0-9])0*([0-9]{1,15})$")
_TIME = re.compile(r"(?<![a-z])t(?:ime)?0*([0-9]{1,15})(?:[ _-]?(?:z|c|ch)[0-9]+)+$", re.IGNORECASE)


def stem(name: str) -> str:
    """The name without its extension, and without an ending that only says that it holds masks."""
    return _ENDINGS.sub("", name, count=1)


def frame_number(name: str) -> int | None:
    """The number that ends the stem, or a time that only a slice or a channel follows, as in t007_z000."""
    found = _TIME.search(bare := stem(name)) or _NUMBER.search(bare)
    return int(found[1]) if found else None


def natural_order(name: str) -> list[str]:
    """A sort key for the stem: alphabetical, with 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", stem(name))]
