"""A live session's scorers: those that add up all frames, and fresh ones for each frame alone."""

from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from scopescore.data import Input, Points
from scopescore.data.numbers import LARGEST_WHOLE
from scopescore.engine.blocks import blocks, nothing_like
from scopescore.engine.conventions import Conventions, is_blank
from scopescore.engine.live.first_look import FirstLook
from scopescore.engine.live.tracks import tracked_like
from scopescore.engine.request import Job, Request, refusal
from scopescore.engine.task import Task
from scopescore.errors import InputError
from scopescore.plugin import Block
from scopescore.scores import Score


class Frame(NamedTuple):
    """What a caller added at once, numbered from `first` to `last`."""

    truth: Input | None
    result: Input
    first: int
    last: int


class Totals:
    """Set up from an example of each side. `truth` is the truth itself if it is known `up_front`.

    A task that pools gets such a truth whole, before any result. The others get it frame by frame.
    """

    def __init__(self, request: Request, truth: Input | None, result: Input, up_front: bool) -> None:
        self._conventions = Conventions(truth, result)
        result = self._conventions.apply(result, "result")
        truth = None if truth is None else self._conventions.apply(truth, "truth")
        self._truth = truth if up_front else None
        self._frameless = self._truth is not None and not len(self._truth.frames)
        self._no_truth = nothing_like(result if truth is None else truth)
        self._no_result = nothing_like(result)
        self._jobs = request.jobs(truth, _once_it_meets(truth, result, up_front))
        self.tasks = [Task(job, result.unit, self._obstacle(job, result)) for job in self._jobs]
        if all(errors := [task.error for task in self.tasks]) and errors[0]:
            raise errors[0]
        self._pooling = [self._pools(job) for job in self._jobs]
        self._pooled: dict[Hashable, Any] = {}
        self._framewise: dict[Hashable, Any] = {}
        longest = max(1, *(job.metric.live.span for job in self._jobs))
        self._recent: deque[Block[Input]] = deque(maxlen=longest - 1)
        self._covered = -LARGEST_WHOLE
        self.first_look = FirstLook(request)
        if self._truth is not None and any(self._pooling):
            self._feed(Block(self._truth, self._no_result, self._pooled, whole_truth=True), pooling=True)

    def add(self, frame: Frame, *, totals_only: bool = False) -> dict[str, Score]:
        """Add a frame, and give its own scores. An InputError changes nothing."""
        # Kept, so that the frame's own scores and the totals share its index.
        result = self._conform(frame.result, "result", self._no_result).kept()
        truth = self._truth_of(frame)
        # An empty truth has nothing to offend with, unless by its type.
        judged = truth if len(truth) or truth.type != self._no_truth.type else result
        for task in self.tasks if len(truth) or not is_blank(result) else ():
            if not task.error and (obstacle := refusal(task.metric, judged, result)):
                raise obstacle
        alone = list(blocks(truth, result, {}))
        own = self._own_scores(alone, totals_only)
        self.first_look.add(truth, result)

        self.catch_up(frame.first - 1)
        self._covered = frame.last
        if any(self._pooling):
            self._feed(Block(self._no_truth, result, self._pooled), pooling=True)
        for block in alone if not all(self._pooling) else ():
            self._feed(block.within(self._framewise), pooling=False)
            self._remember(block)
        return own

    def catch_up(self, last: int = LARGEST_WHOLE) -> None:
        """Add the known truth of frames, up to `last`, for which no result came."""
        if self._truth is None or all(self._pooling) or last <= self._covered:
            return
        missed = self._truth.during(self._covered + 1, last)
        if len(missed.frames):
            for block in blocks(missed, self._no_result, self._framewise):
                self._feed(block, pooling=False)
        self._covered = last

    def due(self, count: int, every: Mapping[str, int]) -> dict[str, Score]:
        """The totals that are to be reported after `count` updates."""
        return {
            task.metric.name: task.score(brief=True)
            for task in self.tasks
            if task.error or count % every.get(task.metric.name, task.metric.live.every) == 0
        }

    def _truth_of(self, frame: Frame) -> Input:
        if self._truth is not None:
            return self._truth if self._frameless else self._truth.during(frame.first, frame.last)
        return self._no_truth if frame.truth is None else self._conform(frame.truth, "truth", self._no_truth)

    def _own_scores(self, alone: list[Block[Input]], totals_only: bool) -> dict[str, Score]:
        """Fresh scorers also find what is wrong with a frame before it can spoil the totals.

        For that they run even with `totals_only`, except those that declare that they pool.
        """
        tasks = [
            Task(job, running.unit)
            for job, running in zip(self._jobs, self.tasks, strict=True)
            if job.metric.live.span
            and not running.error
            and not (totals_only and job.metric.live.pools(job.parameters))
        ]
        for span in sorted({task.metric.live.span for task in tasks}):
            totals: dict[Hashable, Any] = {}
            for block in [*list(self._recent)[1 - span :], *alone] if span > 1 else alone:
                given = block.within(totals)
                for task in tasks:
                    if task.metric.live.span == span:
                        task.add(given)
        for task in tasks:
            if isinstance(task.error, InputError):
                raise task.error
        return {} if totals_only else {task.metric.name: task.score(brief=True) for task in tasks}

    def _remember(self, block: Block[Input]) -> None:
        """Keep the latest frames that have a truth, for the own scores that span several."""
        if not self._recent.maxlen:
            return
        frames = (block.truth if any(job.metric.inputs.truth for job in self._jobs) else block.result).frames
        if len(frames) == 1 and len(block.result.frames) == 1:
            self._recent.append(block)
            return
        for number in frames[-self._recent.maxlen :].tolist():
            self._recent.append(
                Block(block.truth.during(number, number), block.result.during(number, number))
            )

    def _feed(self, block: Block[Input], pooling: bool) -> None:
        for task, pools in zip(self.tasks, self._pooling, strict=True):
            if pools == pooling:
                task.add(block)

    def _pools(self, job: Job) -> bool:
        return self._frameless or (isinstance(self._truth, Points) and job.metric.live.pools(job.parameters))

    def _obstacle(self, job: Job, result: Input) -> InputError | None:
        """What a batch call would say to this truth and a result of several frames."""
        for side in (self._no_truth, result) if job.metric.inputs.truth else (result,):
            if side.type not in job.metric.inputs.types:
                return refusal(job.metric, side, side)
        if self._truth is None or not len(self._truth):
            return None
        if obstacle := refusal(job.metric, self._truth, self._truth) if job.metric.inputs.truth else None:
            if obstacle.reason != "INPUT_INCOMPLETE":
                return obstacle
            # What a truth lacks can depend on the type of the result: markers serve against positions.
            return refusal(job.metric, self._truth, self._no_result)
        if not self._frameless or job.metric.live.pools(job.parameters):
            return None
        if not isinstance(result, Points):
            return InputError("FRAMES_MISSING", "the truth needs frame numbers to meet label images")
        trial = Task(job, result.unit)
        trial.add(Block(self._truth, self._no_result.replace(empty_frames=np.arange(2)), whole_truth=True))
        if isinstance(trial.error, InputError) and trial.error.reason == "FRAMES_MISSING":
            return InputError(
                "FRAMES_MISSING",
                f"{job.metric.name} pairs frames, but the truth has no frame numbers; "
                "give it a frame column, or give the truth with each frame",
            )
        return None

    def _conform(self, data: Input, side: str, example: Input) -> Input:
        if is_blank(data) and isinstance(example, Points):
            return example.replace(empty_frames=data.frames)
        if side == "result" and data.type != example.type:
            raise InputError(
                "WRONG_INPUT_TYPE", f"this frame is {data.type}, but the session scores {example.type}"
            )
        return self._conventions.apply(tracked_like(example, data), side)


def _once_it_meets(truth: Input | None, result: Input, up_front: bool) -> Input:
    """A first frame that one side lacks must not rule out the default metrics that pair frames."""
    if truth is None or not len(result.frames):
        return result
    ahead = truth.frames[truth.frames >= result.frames[0]] if up_front else truth.frames
    return result.renumbered(int(ahead[0] - result.frames[0])) if len(ahead) else result
