"""Bringing two inputs to the same frame numbers. Frames pair by number or by name, never on a guess."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scopescore.data import Input, Masks, Part, Points
from scopescore.data.frame_names import stem
from scopescore.errors import InputError
from scopescore.events import log


def pair_frames(truth: Input, result: Input) -> tuple[Input, Input]:
    """Both inputs numbered as the truth is. A caller's `frame_shift` replaces this step."""
    wanted, found = truth.source, result.source
    if wanted.shifted_by_caller or found.shifted_by_caller:
        return truth, result
    if not any(source.stack or source.frame_names for source in (wanted, found)):
        return truth, _by_first_frames(truth, result)
    if not len(truth.frames) or not len(result.frames):
        return truth, result
    if len(truth.frames) == len(result.frames) == 1 and (_is_lone(truth) or _is_lone(result)):
        return truth, _as_one_frame(truth, result)
    if any(source.stack and source.frame_names for source in (wanted, found)):
        return truth, _by_name(truth, result, wanted.frame_names, found.frame_names)
    if wanted.stack and found.stack:
        names = given_names(truth), given_names(result)
        named_alike = names[0] != names[1] and set(map(stem, names[0])) & set(map(stem, names[1]))
        return truth, _by_name(truth, result, *names) if named_alike else result
    if wanted.stack and numbered_by_user(result):
        return truth, _shifted(result, -_count_from(result, "result", truth), "the truth is a stack")
    if found.stack and numbered_by_user(truth):
        return truth, _shifted(result, _count_from(truth, "truth", result), "the result is a stack")
    return truth, _by_first_frames(truth, result)


def _by_first_frames(truth: Input, result: Input) -> Input:
    wanted, found = truth.source, result.source
    why = f"the truth counts frames from {wanted.first_frame} and the result from {found.first_frame}"
    return _shifted(result, found.frames_to(wanted), why)


def _shifted(result: Input, shift: int, why: str) -> Input:
    if not shift:
        return result
    log.info(
        "frames_renumbered", shift=shift, message=f"{why}, so the result's frames are moved by {shift:+}"
    )
    return result.renumbered(shift)


def _is_lone(data: Input) -> bool:
    """Whether the one frame is a bare image, or a file that the caller named by itself."""
    source = data.source
    return source.name in source.frame_names if source.frame_names else source.stack


def _as_one_frame(truth: Input, result: Input) -> Input:
    wanted, found = int(truth.frames[0]), int(result.frames[0])
    if wanted != found and not (truth.source.stack or result.source.stack):
        log.warning(
            "frame_numbers_differ",
            message=f"the truth is numbered {wanted} and the result {found}; they count as one frame",
        )
    return result if wanted == found else result.renumbered(wanted - found)


def numbered_by_user(data: Input) -> bool:
    """Whatever a format's custom, people number their files from 0 as well as from 1."""
    source = data.source
    return source.first_frame is None or (source.first_frame != 0 and bool(source.frame_names))


def _count_from(numbered: Input, side: str, stack: Input) -> int:
    """Whether `numbered` calls the stack's first image 0 or 1."""
    (low, high), (first, last) = numbered.frames[[0, -1]], stack.frames[[0, -1]]
    fits = [start for start in (0, 1) if first <= low - start and high - start <= last]
    if len(fits) == 1:
        return fits[0]
    other = "result" if side == "truth" else "truth"
    raise InputError(
        "AMBIGUOUS_FRAMES",
        f"the {side}'s frames {low} to {high} fit the {other}'s stack of {len(stack.frames)} images "
        f"{'both' if fits else 'neither'} when counted from 0 {'and' if fits else 'nor'} from 1; "
        f"set {other}.frame_shift to the number that the {side} gives to the stack's first image",
    )


def given_names(stack: Input) -> Sequence[str]:
    """What a caller called the images of a stack in memory, if that tells them apart."""
    names = stack.names if isinstance(stack, Masks) and not stack.source.format else []
    unnamed = all(re.fullmatch(r"frame -?\d+", name) for name in names)
    return names if not unnamed and len(set(map(stem, names))) == len(names) else []


def _by_name(truth: Input, result: Input, wanted: Sequence[str], found: Sequence[str]) -> Input:
    """The result's frames get the numbers of their namesakes. Those without one follow the truth's last."""
    number_of = dict(zip(map(stem, wanted), truth.frames.tolist(), strict=False))
    paired = sum(stem(name) in number_of for name in found)
    if not paired or (len(wanted), len(found)) != (len(truth.frames), len(result.frames)):
        examples = [names[0] if names else "no file names" for names in (wanted, found)]
        raise InputError(
            "NO_SHARED_FRAME",
            "files that do not all end in a frame number pair by name, but none has a namesake: "
            f"the truth has {examples[0]} and the result {examples[1]}; name them alike, or number them",
        )
    log.info("frames_paired_by_name", count=paired)
    after = int(truth.frames[-1]) + 1
    numbers = np.array([number_of.get(stem(name), after + at) for at, name in enumerate(found)])
    source = replace(result.source, frame_names=tuple(found[at] for at in numbers.argsort()))
    return _with_numbers(result, result.frames, numbers).replace(source=source)


def _with_numbers(data: Input, old: NDArray[np.int64], new: NDArray[np.int64]) -> Input:
    def mapped(frame: NDArray[Any]) -> NDArray[np.int64]:
        if not np.isin(frame, old).all():
            raise InputError("FRAMES_MISSING", "a further part has frames that the named files do not")
        return new[old.searchsorted(frame)]

    def part_with_numbers(part: Part) -> Part:
        if isinstance(part, Input):
            return _with_numbers(part, old, new)
        raise InputError("FRAMES_MISSING", "a lineage needs numbered frames, but these pair by name")

    parts = {name: part_with_numbers(part) for name, part in data.parts.items()}
    if isinstance(data, Points):
        frame = None if data.frame is None else mapped(data.frame)
        return data.replace(frame=frame, empty_frames=mapped(data.empty_frames), parts=parts)
    assert isinstance(data, Masks)
    frame = mapped(data.frame)
    order = frame.argsort(kind="stable")
    return data.replace(
        frame=frame[order],
        planes=data.planes[order],
        names=[data.names[at] for at in order],
        loaders=[data.loaders[at] for at in order],
        parts=parts,
    )
