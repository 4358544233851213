"""What a sweep keeps on disk, and the fingerprints that tell whether it still holds."""

import glob
import hashlib
import json
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from scopescore.errors import InputError
from scopescore.readers.location import at_home, digest
from scopescore.scores import Score, Scores

Stamp = tuple[int, int]
"""A file's size and time of change."""


def fingerprint(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def within(folder: Path, name: str) -> Path:
    """A path or pattern that is relative to `folder`, whose own name is never a pattern."""
    path = folder / at_home(name)
    is_pattern = glob.has_magic(name) and not path.exists()
    return Path(glob.escape(str(folder))) / at_home(name) if is_pattern else path


def files_of(path: Path) -> list[Path]:
    """A file, all the files in and below a folder, or those of a pattern. Hidden ones do not count."""
    found = [path] if path.exists() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    below = (
        [each for each in entry.rglob("*") if not _is_hidden(each.relative_to(entry))]
        if entry.is_dir()
        else [entry]
        for entry in found
    )
    return sorted(file for files in below for file in files if file.is_file())


def contents(files: list[Path]) -> str:
    """A fingerprint of the files' names and bytes."""
    try:
        return fingerprint([file.name for file in files], digest(files))
    except OSError as error:
        raise InputError("UNREADABLE_FILE", f"cannot read {error.filename}: {error.strerror}") from None


def save(path: Path, record: Any) -> None:
    """The file is whole or absent, whenever the sweep is stopped."""
    draft = path.with_name(f".{uuid4().hex}.partial")
    draft.write_text(json.dumps(record, default=str), encoding="utf-8")
    draft.replace(path)


def recall(path: Path) -> Any:
    """None if there is no sound record, so that the work is done again."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None


def as_scores(record: dict[str, Any]) -> Scores:
    """The inverse of `Scores.to_dict`, for scores without an error."""
    metrics = {}
    for name, fields in record["metrics"].items():
        tables = {
            table: {
                heading: np.array(cells, float if None in cells else None)
                for heading, cells in columns.items()
            }
            for table, columns in fields["tables"].items()
        }
        metrics[name] = Score(**fields | {"tables": tables})
    return Scores(metrics, record["logs"], record["provenance"])


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__pycache__" for part in path.parts)
