"""A sweep's trials: which are done already, running the others, and scoring their outputs."""

import sys
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from structlog.contextvars import bound_contextvars

from scopescore import work
from scopescore.comparison.judge import spoils_only_one
from scopescore.errors import InputError, ScopescoreError
from scopescore.events import log, relay
from scopescore.scores import Scores
from scopescore.sweeps import records
from scopescore.sweeps.data import Data
from scopescore.sweeps.imports import local_modules
from scopescore.sweeps.plan import Plan, blaming, faulty
from scopescore.sweeps.program import RECORD, Run, located
from scopescore.sweeps.results import Setting, Trial, label, spelt
from scopescore.tags import LONGEST_LABEL, MOST_TAGS

Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Job:
    """A trial that is planned. Its id is a fingerprint of all that the program's output depends on."""

    id: str
    data: Data
    parameters: Setting
    blur: float
    every: int
    stamps: dict[Path, records.Stamp | None]

    @property
    def facts(self) -> Record:
        return {"data": self.data.name, "parameters": self.parameters, "blur": self.blur, "every": self.every}

    def __str__(self) -> str:
        degraded = f" (blur {self.blur:g}, every {self.every})" if (self.blur, self.every) != (0, 1) else ""
        return f"{label(self.parameters)} on {self.data.name}{degraded}"


class Trials:
    def __init__(
        self, plan: Plan, directory: Path, output: Path, data_sets: Sequence[Data], runs_here: bool
    ) -> None:
        self._plan, self._directory, self._output, self._runs_here = plan, directory, output, runs_here
        self._contents = cache(lambda path: (records.stamp(path), records.contents([path])))
        self._modules = cache(local_modules)
        self._watched: list[Path] = []
        for name in plan.watch:
            if not (files := records.files_of(records.within(directory, name))):
                raise faulty("watch", f"no file matches {name}")
            self._watched += [file for file in files if not file.is_relative_to(output)]
        self.jobs = [
            self._job(data, parameters, blur, every)
            for data in data_sets
            for blur, every in plan.degradations
            for parameters in plan.combinations
        ]

    def finished(self, executor: Executor, retry: bool) -> Generator[Trial, None, None]:
        """Each trial as it ends. Closing the iterator stops the programs that are running."""
        (lifeline := self._output / f".running-{uuid4().hex[:8]}").touch()
        earlier = {job: record for job in self.jobs if (record := self._recall(job, retry))}
        running: dict[Future[Record], Job] = {}
        ended: SimpleQueue[Future[Record]] = SimpleQueue()
        try:
            for job in self.jobs:
                if job not in earlier:
                    running[future := executor.submit(self._run(job, lifeline).execute)] = job
                    future.add_done_callback(ended.put)
            for done, (job, record) in enumerate(earlier.items()):
                work.progress("trials", done, len(self.jobs))
                yield self._trial(job, record, done, reused=True)
            for done in range(len(earlier), len(self.jobs)):
                future = _next(ended, done, len(self.jobs))
                yield self._trial(running[future], _outcome(future), done, reused=False)
        finally:
            for future in running:
                future.cancel()
            lifeline.unlink()

    def _job(self, data: Data, parameters: Setting, blur: float, every: int) -> Job:
        known = {name: spelt(value) for name, value in parameters.items()} | {"data": data.name}
        known |= {"python": sys.executable, "images": "{images}", "output": "{output}"}
        program, *arguments = (argument.format_map(known) for argument in self._plan.command)
        if not (found := located(program, self._directory)) and self._runs_here:
            raise faulty("command", f"there is no program {program!r}, or it may not be run")
        named = [self._directory / part for each in arguments for part in {each, each.partition("=")[2]}]
        given = set(filter(_is_file, [*named, Path(found or "")]))
        imported = (module for file in given if file.suffix == ".py" for module in self._modules(file))
        files = sorted({*given, *imported, *self._watched})
        with blaming("command or watch"):
            states = [self._contents(file) for file in files]
        images = data.images and (data.images.name, data.images_digest)
        digests = sorted(digest for _, digest in states)
        id = records.fingerprint(program, arguments, digests, data.name, parameters, images, blur, every)
        # A cluster's workers may have the program in the same place, and yet as a file of their own.
        stamps = {file: state[0] for file, state in zip(files, states, strict=True)}
        if not self._runs_here:
            stamps = {file: each for file, each in stamps.items() if file.is_relative_to(self._directory)}
        return Job(id, data, parameters, blur, every, stamps)

    def _folder(self, job: Job) -> Path:
        return self._output / "trials" / job.id

    def _run(self, job: Job, lifeline: Path) -> Run:
        images = job.data.degraded(self._output, job.blur, job.every)
        return Run(
            command=self._plan.command,
            values={name: spelt(value) for name, value in job.parameters.items()}
            | {"data": job.data.name, "images": str(images)},
            directory=self._directory,
            folder=self._folder(job),
            timeout=self._plan.timeout,
            lifeline=lifeline,
            stamps=job.stamps,
            facts=job.facts,
        )

    def _recall(self, job: Job, retry: bool) -> Record | None:
        """The record of an earlier run, unless the program must run again."""
        record: Record | None = records.recall(self._folder(job) / RECORD)
        if not record:
            return None
        if record["state"] != "finished":
            has_more_time = record["state"] == "timed_out" and record["timeout"] != self._plan.timeout
            return None if retry or has_more_time else record
        attempt = self._folder(job) / record["attempt"]
        if _scores_file(job, attempt).exists():
            return record
        if retry and (attempt / "unscored.txt").exists():
            return None
        intact = (attempt / "output").is_dir()
        return (
            record
            if intact and records.contents(records.files_of(attempt / "output")) == record["contents"]
            else None
        )

    def _trial(self, job: Job, record: Record, done: int, reused: bool) -> Trial:
        attempt, scores = self._folder(job) / record["attempt"], None
        state, message = record["state"], record["message"]
        outer = copy_context()

        def watcher(*_: object) -> None:
            """One trial's progress would only hide the sweep's, but the sweep can be cancelled meanwhile."""
            outer.copy().run(work.progress, "trials", done, len(self.jobs))

        with bound_contextvars(entry=str(job)), work.limit(watcher=watcher):
            if state == "finished":
                try:
                    state, scores = "scored", self._scores(job, attempt)
                    message = "; ".join(
                        f"{name}: {each.error}" for name, each in scores.items() if each.error
                    )
                except ScopescoreError as error:
                    if not spoils_only_one(error):
                        raise
                    state, message = "unscored", error.message
                    (attempt / "unscored.txt").write_text(message, encoding="utf-8", errors="replace")
            if message and not reused:
                log.warning("trial_failed", trial=job.id, state=state, message=message)
        return Trial(
            id=job.id,
            **job.facts,
            state=state,
            message=message,
            seconds=record["seconds"],
            folder=attempt,
            reused=reused,
            scores=scores,
            load=partial(job.data.inputs, attempt / "output", job.every),
            images=str(job.data.images or "") if job.every == 1 else "",
        )

    def _scores(self, job: Job, attempt: Path) -> Scores:
        if record := records.recall(file := _scores_file(job, attempt)):
            relay((earlier := records.as_scores(record)).logs)
            return earlier
        scores = job.data.score(attempt / "output", job.every, self._tags(job))
        if not any(score.error for score in scores.values()):
            records.save(file, scores.to_dict())
        return scores

    def _tags(self, job: Job) -> list[str]:
        facts = {"sweep": self._output.name, "trial": job.id, "data": job.data.name}
        facts |= {"blur": f"{job.blur:g}", "every": str(job.every)}
        own = [f"{name}={spelt(value)}" for name, value in [*facts.items(), *job.parameters.items()]]
        printable = [
            "".join(filter(str.isprintable, tag))[:LONGEST_LABEL] for tag in [*self._plan.tags, *own]
        ]
        return list(filter(None, printable))[:MOST_TAGS]


def _scores_file(job: Job, attempt: Path) -> Path:
    return attempt / f"scores-{job.data.scoring}.json"


def _is_file(path: Path) -> bool:
    """An argument may be longer than any path can be."""
    with suppress(OSError):
        return path.is_file()
    return False


def _next(ended: SimpleQueue[Future[Record]], done: int, total: int) -> Future[Record]:
    """Progress is told while waiting too, since that is where a sweep is cancelled."""
    while True:
        work.progress("trials", done, total)
        with suppress(Empty):
            return ended.get(timeout=0.5)


def _outcome(future: Future[Record]) -> Record:
    try:
        return future.result()
    except (InputError, OSError):
        raise
    except Exception as error:
        # A cluster lost the run. Nothing is on record, so the next sweep tries again.
        return {
            "state": "crashed",
            "message": f"{type(error).__name__}: {error}",
            "seconds": 0.0,
            "attempt": "",
        }
