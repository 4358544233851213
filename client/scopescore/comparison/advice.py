"""Messages advise settings as `score` takes them. A comparison and a sweep take them otherwise."""

import re

from scopescore.plugin.registry import SIDES
from scopescore.readers.settings import ReaderSettings

_OF_THE_RESULT = re.compile(rf"\bresult\.(?=(?:{'|'.join(ReaderSettings.model_fields)})\b)")
_OPTION = re.compile(r'--set "?([^\s"]+)"?')


def for_result(message: str, name: str) -> str:
    """`result.NAME` would mend this result and spoil all the others."""
    if re.fullmatch(r"[\w./-]+", name) and name not in SIDES:
        return _OF_THE_RESULT.sub(f"{name}.", message)
    message, count = _OF_THE_RESULT.subn("NAME.", message)
    return message + ", after naming this result as in NAME=PATH" * bool(count)


def for_plan(message: str) -> str:
    """A sweep has no `--set`."""
    message, count = _OPTION.subn(r"\1", message)
    return message + " (in the plan, under [set])" * bool(count)
