"""What a caller is told when the server cannot do its work."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from scopescore.errors import ScopescoreError
from scopescore.events import log


@contextmanager
def explained(request_id: str) -> Iterator[None]:
    """Turn any failure into one that a caller may see. Tracebacks and paths stay in the log."""
    try:
        yield
    except ScopescoreError:
        raise
    except MemoryError:
        raise ScopescoreError("MEMORY_LIMIT", "the server has not enough memory for this") from None
    except Exception as failure:
        log.error("call_crashed", exc_info=failure)
        if isinstance(failure, OSError) and failure.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_full() from None
        raise ScopescoreError(
            "INTERNAL", f"the server failed; its log has the cause under request {request_id}"
        ) from None


def out_of_time(seconds: float) -> ScopescoreError:
    return ScopescoreError("TIME_LIMIT", f"the work passed this server's limit of {seconds:g} s")


def disk_full() -> ScopescoreError:
    return ScopescoreError("DISK_FULL", "the server's disk is full, so nothing of this call was kept")
