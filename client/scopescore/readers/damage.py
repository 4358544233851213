"""Turning a library's complaint about a binary file into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scopescore.errors import InputError, ScopescoreError


@contextmanager
def reporting_damage(path: Path, what: str, *also: type[BaseException]) -> Iterator[None]:
    """File libraries raise nearly any exception on bad bytes, so all are taken to mean damage."""
    failures: tuple[type[BaseException], ...] = (Exception, *also)
    try:
        yield
    except (ScopescoreError, MemoryError):
        raise
    except failures as error:
        detail = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise InputError(
            "DAMAGED_FILE", f"{path} is a damaged or cut-off {what} ({detail}); copy or export it again"
        ) from None
