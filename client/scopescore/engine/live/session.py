"""One live session, wherever it runs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from scopescore import events
from scopescore.data import Input, Points
from scopescore.engine.conventions import is_blank
from scopescore.engine.live.clock import Clock, span
from scopescore.engine.live.repeats import Repeats
from scopescore.engine.live.totals import Frame, Totals
from scopescore.engine.live.tracks import LinkedFiles, awaits_ids, has_ids
from scopescore.engine.provenance import provenance
from scopescore.engine.request import Request
from scopescore.engine.scoring import finish, score
from scopescore.errors import InputError, unknown_name
from scopescore.events import log
from scopescore.scores import Scores, Update


class Session:
    """Takes frames in order. The inputs become the session's own: the caller must not change them."""

    def __init__(
        self, request: Request, truth: Input | None, every: Mapping[str, int], totals_only: bool = False
    ) -> None:
        for name in every:
            if name not in (known := request.registry.metrics if request.uses_defaults else request.named):
                raise unknown_name("UNKNOWN_METRIC", "metric in `every`", name, known)
        self._request, self._every, self._totals_only = request, every, totals_only
        self._truth = None if truth is None else truth.kept()
        self._clock, self._repeats = Clock(self._truth), Repeats()
        self._totals: Totals | None = None
        self._examples: dict[str, Input] = {} if self._truth is None else {"truth": self._truth}
        self._backlog: list[Frame] | None = []
        """The frames so far, while a side has not yet shown its layout and the totals may be set up anew."""
        self._offered = self._count = self._truth_frames = self._without_truth = 0
        self._sizes = {"truth": 0, "result": 0}
        self._linked = LinkedFiles()
        self._lone: Input | None = None
        """The only frame so far, as it came, if by its number it missed a truth of one frame."""
        self._repeats.news(_reader_events(truth=truth))

    def prepare(self) -> None:
        """Load the kernels and index a known truth now, so that the first frame need not wait for that."""
        if isinstance(truth := self._truth, Points) and len(truth):
            with events.muted(), suppress(InputError):
                result, _ = Clock(None).stamp(truth.take(slice(1)).replace(parts={}), None, None)
                number = int(result.frames[0])
                frame = Frame(None, result.during(number, number), number, number)
                Totals(self._request, truth, frame.result, up_front=True).add(frame)

    def add(self, result: Input, truth: Input | None = None, number: int | None = None) -> Update:
        """Score the next frame. After an InputError the totals are as they were."""
        if truth is not None and self._truth is not None:
            self.skip(number)
            raise InputError("INVALID_PARAMETER", "the truth was given up front, so frames bring none")
        self._offered += 1
        given, self._lone = result, None
        with events.collect() as logs, self._repeats.unlogged():
            result, truth = self._clock.stamp(result, truth, number)
            frame = Frame(truth, result, *span(result, truth))
            self._linked.check(truth=truth, result=result)
            totals, examples = self._set_up(frame)
            own = totals.add(frame, totals_only=self._totals_only)
            self._accept(totals, examples, frame)
            total = totals.due(self._count, self._every)
        if self._offered == 1 == self._without_truth and number is None and self._truth is not None:
            self._lone = given if len(given.frames) == len(self._truth.frames) == 1 else None
        news = self._repeats.news([*_reader_events(truth=truth, result=result), *logs])
        return Update(frame.first, frame.last, Scores(own, news, {}), Scores(total, [], {}))

    def skip(self, number: int | None = None) -> None:
        """Note a frame that could not even be read, or that the caller left out."""
        self._offered += 1
        self._lone = None
        self._clock.skip(number)

    def finish(self) -> Scores:
        """What the batch call gives for the same frames, tables included."""
        if self._totals is None:
            raise InputError("FRAMES_MISSING", "the session ended without a frame that could be scored")
        if self._lone is not None:
            # Two lone frames may pair whatever their numbers, and only now is it known that it stays alone.
            with self._repeats.unlogged():
                scores = score(self._request, self._truth, self._lone)
            return Scores(scores.metrics, scores.logs, scores.provenance | {"updates": 1})
        with events.collect() as logs, self._repeats.unlogged():
            self._totals.first_look.finish()
            self._warn_of_gaps()
            self._totals.catch_up()
            for task in self._totals.tasks:
                if task.metric.inputs.truth and "truth" not in self._examples:
                    task.error = InputError("TRUTH_MISSING", f"{task.metric.name} needs a ground truth")
            scores = finish(self._totals.tasks, [], self._provenance())
        self._repeats.news(logs)
        return Scores(scores.metrics, self._repeats.summary(), scores.provenance)

    def _set_up(self, frame: Frame) -> tuple[Totals, dict[str, Input]]:
        """The totals to add to: new ones if this frame is the first to show a side's layout."""
        shown = {}
        for side, data in {"truth": frame.truth, "result": frame.result}.items():
            known = self._examples.get(side)
            if data is not None and (known is None or _shows_more(data, known)):
                shown[side] = data
        examples = self._examples | shown
        if self._totals and (self._backlog is None or not shown):
            return self._totals, examples
        totals = Totals(self._request, examples.get("truth"), examples["result"], self._truth is not None)
        for earlier in self._backlog or ():
            totals.add(earlier, totals_only=True)
        return totals, examples

    def _accept(self, totals: Totals, examples: dict[str, Input], frame: Frame) -> None:
        self._totals, self._examples, self._clock.last = totals, examples, frame.last
        self._count += 1
        self._sizes["result"] += len(frame.result)
        if frame.truth is not None:
            self._sizes["truth"] += len(frame.truth)
        if self._truth is not None:
            start, stop = self._truth.frames.searchsorted((frame.first, frame.last + 1)).tolist()
            self._truth_frames += stop - start
            self._without_truth += start == stop and bool(len(self._truth.frames))
        result, truth = examples["result"], examples.get("truth")
        needs_truth = any(task.metric.inputs.truth for task in totals.tasks)
        if needs_truth and truth is None:
            log.warning("truth_awaited", message="no ground truth has come yet, up front or with a frame")
        if frame.truth is not None and not needs_truth and self._request.uses_defaults:
            message = "the first frame had no truth, so the default metrics use none; name the metrics"
            log.warning("truth_not_used", message=message)
        if self._backlog is not None:
            self._backlog.append(frame)
            awaits_truth = needs_truth and self._truth is None and (truth is None or is_blank(truth))
            untracked = awaits_ids(result) or (self._truth is None and awaits_ids(truth))
            # Masks are too large to keep, and have only one layout.
            if not (isinstance(result, Points) and (is_blank(result) or awaits_truth or untracked)):
                self._backlog = None

    def _warn_of_gaps(self) -> None:
        if count := self._offered - self._count:
            message = f"{count} of {self._offered} frames were refused or skipped"
            log.warning("frames_not_scored", count=count, message=message)
        if count := self._without_truth:
            message = f"the truth has nothing for {count} of the {self._count} frames that came"
            log.info("frames_without_truth", count=count, message=message)
        if self._truth is not None and (count := len(self._truth.frames) - self._truth_frames):
            log.warning(
                "frames_without_result",
                count=count,
                message=f"no result came for {count} of the truth's {len(self._truth.frames)} frames; "
                "they are in the final scores, as in a batch call",
            )

    def _provenance(self) -> dict[str, Any]:
        origin = provenance(self._request.registry, self._examples)
        for side, described in origin["inputs"].items():
            if side == "result" or self._truth is None:
                described["rows" if "rows" in described else "images"] = self._sizes[side]
                for of_one_frame in ("name", "digest"):
                    described.pop(of_one_frame, None)
        return origin | {"updates": self._count}


def _shows_more(data: Input, known: Input) -> bool:
    return (is_blank(known) or (awaits_ids(known) and has_ids(data))) and not is_blank(data)


def _reader_events(**sides: Input | None) -> list[events.Event]:
    return [
        event | {"input": side}
        for side, data in sides.items()
        if data is not None
        for event in data.source.events
    ]
