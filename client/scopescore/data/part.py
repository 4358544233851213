"""What every kind of input has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from scopescore.data.arrays import read_only

Outcome = TypeVar("Outcome")

Kind = Literal["localizations", "cells", "markers", "unknown"]
"""What the objects are. It picks the default metrics, so that a default in nm never meets pixels."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a reader knows about an input, beyond its numbers."""

    kind: Kind = "unknown"
    name: str = ""
    """The file, folder or pattern, without the folders above it."""
    reference: str = ""
    """`ref:` and the full name that a server's store gave it by. It does not travel on the wire."""
    format: str = ""
    digest: str = ""
    """`sha256:` and the hash of the file's bytes."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header that each of x, y, frame and so on was read from."""
    first_frame: int | None = None
    """The number that the format gives to a movie's first frame."""
    stack: bool = False
    """Whether the frame numbers are only positions in a stack, which nobody chose."""
    frame_names: tuple[str, ...] = ()
    """With one file a frame: each frame's file name, in the order of the frames."""
    origin: Literal["corner", "centre"] | None = None
    """Where in the first pixel the format puts (0, 0)."""
    pixel_size: tuple[float, float] | None = None
    """In nm, along x and y."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The reader settings that the caller gave."""
    events: tuple[dict[str, Any], ...] = ()
    """What the reader logged. Every result of this input repeats it."""

    @property
    def shifted_by_caller(self) -> bool:
        """Whether the caller gave a `frame_shift`, even of 0. That replaces every convention on frames."""
        return "frame_shift" in self.settings

    def frames_to(self, other: "Source") -> int:
        """What to add to these frame numbers to count as `other` does; 0 unless both formats say."""
        if self.first_frame is None or other.first_frame is None:
            return 0
        return other.first_frame - self.first_frame


class Part(ABC):
    """Data that is laid out in frames. Parts are never changed in place."""

    _derived: dict[Hashable, Any] | None = None

    @abstractmethod
    def during(self, first: int, last: int) -> Self:
        """What lies in the frames from `first` to `last`, both included."""

    @abstractmethod
    def renumbered(self, shift: int) -> Self:
        """The same with `shift` added to every frame number."""

    def loaded(self) -> Self:
        """The same with nothing left to read."""
        return self

    def copied(self) -> Self:
        """The same in memory of its own, so that the caller may reuse the original's."""
        return deepcopy(self.loaded())

    def sealed(self) -> Self:
        """The same with read-only views of its arrays."""
        return self

    def kept(self) -> Self:
        """The same, remembering what is `derived` from it. Only for data that nobody else can change."""
        return self.replace(_derived={})

    def derived(self, compute: Callable[..., Outcome], *arguments: Hashable) -> Outcome:
        """`compute(self, *arguments)`, such as a search index. Do not change it.

        It is worked out only once for a stored reference, and for a live session's truth and each frame.
        """
        if self._derived is None:
            return compute(self, *arguments)
        if (key := (compute, arguments)) not in self._derived:
            self._derived[key] = compute(self, *arguments)
        return cast(Outcome, self._derived[key])

    def replace(self, **fields: Any) -> Self:
        """A copy with other `fields`, which are trusted and not checked again."""
        copy = self._twin()
        for name in _cached_names(cast(Hashable, type(self))):
            vars(copy).pop(name, None)
        if self._derived is not None and not fields.keys() <= {"unit", "source"}:
            copy._derived = {}
        vars(copy).update(fields)
        return copy

    def _twin(self) -> Self:
        """A copy that shares all that was worked out so far."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy


@cache
def _cached_names(kind: type) -> list[str]:
    return [name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)]


class Input(Part):
    """One side of a comparison: a main part, and further named `parts` that accompany it."""

    type: ClassVar[str]
    unit: str | None
    source: Source
    parts: Mapping[str, Part]

    @abstractmethod
    def __len__(self) -> int:
        """The number of points, or of images."""

    @property
    @abstractmethod
    def dimensions(self) -> int:
        """The number of spatial axes."""

    @property
    @abstractmethod
    def frames(self) -> NDArray[np.int64]:
        """The rising numbers of the frames that were looked at, empty ones included."""

    def sealed(self) -> Self:
        twin = self._twin()
        vars(twin).update(
            (name, read_only(value)) for name, value in vars(self).items() if isinstance(value, np.ndarray)
        )
        if self.parts:
            twin.parts = self._each_part(lambda part: part.sealed())
        return twin

    def _each_part(self, change: Callable[[Part], Part]) -> dict[str, Part]:
        return {name: change(part) for name, part in self.parts.items()}
