"""Which frame it is. As in a batch call, frames pair by number or by name, never on a guess."""

from dataclasses import replace

import numpy as np

from scopescore.data import Input, Points
from scopescore.data.numbers import LARGEST_WHOLE
from scopescore.engine.live.namesakes import Namesakes
from scopescore.engine.numbering import numbered_by_user
from scopescore.errors import InputError
from scopescore.events import log


class Clock:
    """Numbers each new frame as the truth does, and keeps frames in order."""

    def __init__(self, truth: Input | None) -> None:
        self._truth = truth if truth is not None and len(truth.frames) else None
        self.last: int | None = None
        """The latest frame that was scored."""
        self._next: int | None = 0
        self._place: int | None = 0
        """How many frames went before, until the caller first numbers one."""
        self._shifts: dict[str, int] = {}
        """By format. The first file decides, as it does for a whole folder."""
        self._unshifted: set[str] = set()
        """The formats that kept their numbers because no truth had come to say how it counts."""
        self._namesakes = None if self._truth is None else Namesakes(self._truth)
        self._doubts_one = False
        """Whether frame 1 is taken for the first only because someone's numbers begin there."""
        if self._truth is not None:
            source, first = self._truth.source, int(self._truth.frames[0])
            moved = source.settings.get("frame_shift", 0)
            if source.first_frame is not None:
                self._next = source.first_frame + moved
            else:
                # A truth that begins later may be sparse, and then says nothing of where the movie begins.
                self._next = first if {first, first - moved} & {0, 1} else None
            self._doubts_one = self._next == 1 and not source.stack and numbered_by_user(self._truth)

    def stamp(self, result: Input, truth: Input | None, number: int | None) -> tuple[Input, Input | None]:
        """Both sides with their frame numbers: `number`, else those that they carry, else the next.

        The frame uses up its number even if it is refused, so that the frames after it keep theirs.
        """
        if number is not None:
            self._place = None
        has_its_own = _is_numbered(result)
        try:
            result, truth = self._numbered(*self._as_in_stacks(result, truth), number)
            first, last = span(result, truth)
            if max(-first, last) >= LARGEST_WHOLE:
                raise InputError("INVALID_ARRAY", f"frame numbers must be below 2^53, not {first}")
        except InputError:
            self.skip(number)
            raise
        self._advance(last, last - first + 1)
        if has_its_own:
            self._place = None
        if self.last is not None and first <= self.last:
            raise InputError("FRAME_OUT_OF_ORDER", f"frame {first} came after frame {self.last} was scored")
        return result, truth

    def skip(self, number: int | None) -> None:
        """Pass over a frame that is not scored. Its `number` still says where the next one is."""
        if number is not None:
            self._place = None
        self._advance(number, 1)

    def _advance(self, number: int | None, count: int) -> None:
        """Pass over `count` frames that end with `number`, or else over the next."""
        if self._place is not None:
            self._place += count
        if number is None or abs(number) >= LARGEST_WHOLE:
            self._next = None if self._next is None else self._next + 1
        elif self.last is None or number > self.last:
            self._next = number + 1

    def _as_in_stacks(self, result: Input, truth: Input | None) -> tuple[Input, Input | None]:
        """As in a batch call, images count from their stack's first once either side has a `frame_shift`."""
        other, place = self._truth if truth is None else truth, self._place
        shifted = result.source.shifted_by_caller or (other is not None and other.source.shifted_by_caller)
        if place is None or not shifted:
            return result, truth
        return _placed(result, place), None if truth is None else _placed(truth, place)

    def _numbered(self, result: Input, truth: Input | None, number: int | None) -> tuple[Input, Input | None]:
        if truth is not None and _is_numbered(truth):
            if not _is_numbered(result):
                result = _starting_at(result, int(truth.frames[0]))
            elif not np.isin(truth.frames, (result := self._like(truth, result)).frames).any():
                raise InputError(
                    "NO_SHARED_FRAME",
                    f"the truth is of frame {truth.frames[0]}, but the result of frame {result.frames[0]}",
                )
            shift = 0 if number is None else number - span(result, truth)[0]
            return _moved(result, shift), _moved(truth, shift)
        if number is None and self._namesakes:
            number = self._namesakes.number_of(
                result, is_first=self.last is None, follows_number=self._place is None
            )
        if number is None and _is_numbered(result):
            # A true table without rows still says how its format counts.
            tells = truth is not None and truth.source.first_frame is not None and not truth.source.stack
            result = self._like(truth if tells else self._truth, result)
        else:
            result = _starting_at(result, self._following(result) if number is None else number)
        return result, None if truth is None else _starting_at(truth, int(result.frames[0]))

    def _following(self, result: Input) -> int:
        if self._next is not None and not (
            self._doubts_one and result.source.stack and self._place is not None
        ):
            return self._next
        assert self._truth is not None
        # A batch call tells by the stack's length whether its first image is 0 or 1. That is still open here.
        frames = self._truth.frames
        if self._next is None or frames[-1] != len(frames):
            raise InputError(
                "AMBIGUOUS_FRAMES",
                f"the truth begins at frame {frames[0]} and may be sparse, and this frame has no number; "
                "give the first frame its number, as the truth counts",
            )
        if self._next + len(result.frames) - 1 > frames[-1]:
            log.warning(
                "first_frame_assumed",
                message="the first image was taken for frame 1, but more images have come than the truth "
                "has; if the movie begins at 0, start again and give the first frame that number",
            )
        return self._next

    def _like(self, truth: Input | None, result: Input) -> Input:
        """A result with numbers of its own, counted as `truth` counts."""
        if result.source.shifted_by_caller or (truth is not None and truth.source.shifted_by_caller):
            return result
        if (written_as := result.source.format) not in self._shifts:
            if truth is None:
                self._unshifted.add(written_as)
                return result
            if (shift := _shift(truth, result)) and written_as in self._unshifted:
                raise InputError(
                    "AMBIGUOUS_FRAMES",
                    "the truth counts frames unlike the result, whose first frames came without a truth; "
                    f"start again with result.frame_shift set to {shift}",
                )
            self._shifts[written_as] = shift
        return _moved(result, self._shifts[written_as])


def span(result: Input, truth: Input | None) -> tuple[int, int]:
    """The first and last frame of a stamped pair."""
    sides = [side.frames for side in (result, truth) if side is not None]
    return min(int(frames[0]) for frames in sides), max(int(frames[-1]) for frames in sides)


def _shift(truth: Input, result: Input) -> int:
    if truth.source.stack and numbered_by_user(result):
        # The batch call tells 0 from 1 by the last frame too, which is still to come here.
        if result.frames[0]:
            raise InputError(
                "AMBIGUOUS_FRAMES",
                f"the truth is a stack, and frame {result.frames[0]} may count from 0 or from 1; "
                "set truth.frame_shift to the number of its first image",
            )
        return 0
    return result.source.frames_to(truth.source)


def _is_numbered(data: Input) -> bool:
    return bool(len(data.frames)) and not data.source.stack


def _placed(data: Input, place: int) -> Input:
    if not data.source.stack:
        return data
    return data.renumbered(place).replace(source=replace(data.source, stack=False))


def _moved(data: Input, shift: int) -> Input:
    return data.renumbered(shift) if shift else data


def _starting_at(data: Input, start: int) -> Input:
    if abs(start) >= LARGEST_WHOLE:
        raise InputError("INVALID_ARRAY", f"frame numbers must be below 2^53, not {start}")
    if len(data.frames):
        return _moved(data, start - int(data.frames[0]))
    if not isinstance(data, Points):
        raise InputError("FRAMES_MISSING", "a frame of masks needs an image; send a blank one for no cells")
    return in_frame(data, start)


def in_frame(points: Points, number: int) -> Points:
    """Points without frames as the frame `number`."""
    frames = np.array([number])
    return points.replace(frame=np.full(len(points), number), empty_frames=frames, frames=frames)
