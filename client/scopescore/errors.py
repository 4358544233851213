"""The errors that callers see, the same in process and over the wire."""

from collections.abc import Iterable


def legible(text: str) -> str:
    """`text` with escapes for the stray bytes that a file's name can hold, and JSON and protobuf refuse."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class ScopescoreError(Exception):
    """A failure with a stable `reason` for programs and a `message` for people."""

    def __init__(self, reason: str, message: str) -> None:
        self.reason, self.message = reason, legible(message)
        super().__init__(reason, self.message)

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, str]:
        return {"reason": self.reason, "message": self.message}


class InputError(ScopescoreError, ValueError):
    """The data or the request is at fault, and the message says what to change."""


def unknown_name(reason: str, what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, which suggests the nearest known one."""
    from difflib import get_close_matches

    choices = sorted(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(reason, f"unknown {what} {name!r}; {hint}known: {', '.join(choices) or 'none'}")


def not_installed(error: ModuleNotFoundError) -> ScopescoreError:
    return ScopescoreError(
        "NOT_INSTALLED",
        f"this needs the module {error.name}, which is not installed; the light install only reads files "
        "and calls a server (--server or connect), so for more, install scopescore with its dependencies",
    )
