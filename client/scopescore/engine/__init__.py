"""The one engine behind the library, the command line and the server. It sees no file and no message."""

from scopescore.engine.request import Request
from scopescore.engine.scoring import reconciled, score

__all__ = ["Request", "reconciled", "score"]
