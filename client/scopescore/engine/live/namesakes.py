"""Pairing frames with a truth by their names, where a batch call would."""

from collections.abc import Sequence
from functools import cached_property

from scopescore.data import Input
from scopescore.data.frame_names import stem
from scopescore.engine.conventions import is_blank
from scopescore.engine.numbering import given_names
from scopescore.errors import InputError

_IN_ORDER = "or set truth.frame_shift=0 to pair them in the truth's order"


class Namesakes:
    def __init__(self, truth: Input) -> None:
        self._truth, source = truth, truth.source
        self._given = given_names(truth) if source.stack and not source.frame_names else ()
        self._only_names = source.stack and bool(source.frame_names)
        """Whether the truth's frames are numbered by nothing but the alphabet."""

    def number_of(self, result: Input, *, is_first: bool, follows_number: bool) -> int | None:
        """None if the frame does not go by name."""
        wanted, found = self._truth.source, result.source
        if not (found.frame_names or self._given or self._only_names):
            return None
        if wanted.shifted_by_caller or found.shifted_by_caller:
            return None
        if found.frame_names:
            return self._find(found.frame_names) if found.stack or self._only_names else None
        if self._given:
            return self._find(names) if found.stack and (names := given_names(result)) else None
        if follows_number or is_blank(result) or (is_first and len(wanted.frame_names) == 1):
            return None
        raise InputError(
            "NO_SHARED_FRAME",
            f"the truth's files, such as {wanted.frame_names[0]}, pair by name, but this frame is no such "
            f"file; give the first frame its number, {_IN_ORDER}",
        )

    def _find(self, names: Sequence[str]) -> int:
        if len(names) > 1 or stem(names[0]) not in self._numbers:
            raise InputError(
                "NO_SHARED_FRAME",
                f"frames that have names in place of numbers pair by name, one at a time, but {names[-1]} "
                f"has no namesake in the truth; name them alike, number them, {_IN_ORDER}",
            )
        return self._numbers[stem(names[0])]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        names = self._truth.source.frame_names or self._given
        return dict(zip(map(stem, names), self._truth.frames.tolist(), strict=False))
