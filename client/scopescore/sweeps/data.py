"""One data set of a sweep: its images, its truth, and how an output is scored against it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from scopescore import arguments
from scopescore.comparison.judge import Judge, held
from scopescore.data import Input
from scopescore.data.arrays import Integers
from scopescore.errors import InputError
from scopescore.readers.settings import ReaderSettings
from scopescore.scores import Scores
from scopescore.sweeps import records
from scopescore.sweeps.movie import Movie
from scopescore.sweeps.plan import Plan, blaming, faulty
from scopescore.sweeps.skipping import Skipping, evident_numbers


class Data:
    """Making one checks everything about the data set that can be checked before a program has run."""

    def __init__(self, name: str, plan: Plan, directory: Path, judge: Judge) -> None:
        self.name, self._plan, self._judge = name, plan, judge
        given, key = plan.data[name], f"data.{name}"
        with blaming(f"set or {key}.set" if given.set else "set"):
            self._metrics, self.settings = judge.checked(plan.metrics, plan.settings(name), plan.by)
            ReaderSettings.parse("result", self.settings.get("result", {}))
        if plan.tunes:
            self._check_tuning()
        with blaming(f"{key}.truth"):
            is_stored = arguments.is_reference(given.truth)
            self._truth = self._read(
                given.truth if is_stored else records.within(directory, given.truth), "truth", directory
            )
            self._truth_digest = self._digest()
        if isinstance(self._truth, Input):
            with blaming(f"by or {key}.truth"):
                judge.check_suits(plan.by.partition(".")[0], self._truth)
        self.images = records.within(directory, given.images) if given.images else None
        self._skipping: dict[int, Skipping] = {}
        self._truths: dict[int, Input | str] = {1: self._truth}
        self._held: dict[int, Input | str] = {}
        with blaming(f"{key}.images"):
            if self.images and not records.files_of(self.images):
                raise InputError("FILE_NOT_FOUND", f"no file matches {self.images}")
            self.images_digest = self.images and records.contents(records.files_of(self.images))
            self._movie = Movie(self.images) if self.images and plan.degradations != [(0, 1)] else None
            for every in set(plan.degrade.every) - {1}:
                self._skipping[every] = Skipping(self._numbers, every)
                self._truths[every] = self._skipping[every].truth(self._opened)
        self.tuning_frame = self._tuning_frame() if plan.tunes else None

    def degraded(self, output: Path, blur: float, every: int) -> Path | None:
        """What the program gets as its images."""
        if not self._movie or (blur, every) == (0, 1):
            return self.images
        name = f"blur{blur:g}-every{every}-{records.fingerprint(self.images_digest, blur, every)}"
        with blaming(f"data.{self.name}.images"):
            return self._movie.degraded(output / "degraded" / name, blur, every)

    @cached_property
    def scoring(self) -> str:
        """A fingerprint of everything besides a program's output that its scores depend on."""
        catalog, plan = self._judge.catalog, self._plan
        versions = catalog["versions"], {name: each["version"] for name, each in catalog["metrics"].items()}
        asked = self._metrics, self.settings, plan.result, plan.data[self.name].first_frame
        return records.fingerprint(self._truth_digest, asked, versions, self._judge.remote is not None)

    def inputs(self, output: Path, every: int) -> tuple[Input | str, Input | str]:
        """The truth and a program's result, in the frame numbers of the images that it was given."""
        if self._plan.result:
            path = records.within(output, self._plan.result)
        elif not (entries := [entry for entry in output.iterdir() if not entry.name.startswith(".")]):
            raise InputError("FILE_NOT_FOUND", "the program wrote nothing into {output}")
        else:
            path = entries[0] if len(entries) == 1 else output
        return self._truths[every], self._read(path, "result", output)

    def score(self, output: Path, every: int, tags: Sequence[str]) -> Scores:
        truth, result = self.inputs(output, every)
        if every not in self._held:
            self._held[every] = held(truth) if isinstance(truth, Input) else truth
        scores = self._judge.score(self._held[every], result, self._metrics, self.settings, tags=tags)
        return self._skipping[every].restored(scores) if every > 1 else scores

    def release(self) -> None:
        """Let go of the decoded truth."""
        self._held.clear()

    def _read(self, data: object, side: str, directory: Path) -> Input | str:
        own: dict[str, Any] = dict(self.settings.get(side, {}))
        if isinstance(own.get("tracks"), str):
            own["tracks"] = records.within(directory, own["tracks"])
        return self._judge.read(data, side, self._metrics, self.settings, own)

    @cached_property
    def _opened(self) -> Input:
        """The truth itself, fetched if a server holds it."""
        if isinstance(self._truth, Input):
            return self._truth
        assert self._judge.remote
        return self._judge.remote.references.get(self._truth.removeprefix(arguments.REFERENCE_PREFIX))

    @cached_property
    def _numbers(self) -> Integers:
        """Each image's frame number in the truth."""
        assert self._movie
        own, source = self._movie.numbers()
        if (first := self._plan.data[self.name].first_frame) is not None:
            return own - int(own[0]) + first
        numbers = evident_numbers(self._opened, own, source)
        if numbers is not None and "frame_shift" not in self.settings.get("result", {}):
            return numbers
        raise InputError(
            "AMBIGUOUS_FRAMES",
            "to skip frames it must be clear which image is which frame of the truth; "
            f"set data.{self.name}.first_frame to the truth's number for the first image",
        )

    def _digest(self) -> str:
        if isinstance(self._truth, Input):
            return records.fingerprint(self._truth.source.digest, self._truth.source.frame_names)
        assert self._judge.remote
        # A name may leave out its group and version, so every namesake counts.
        namesakes = [
            (stored["name"], stored["created"])
            for stored in self._judge.remote.references.list()
            if _bare(stored["name"]) == _bare(self._truth.removeprefix(arguments.REFERENCE_PREFIX))
        ]
        if not namesakes:
            raise InputError("NOT_FOUND", f"the server has no {self._truth}")
        return records.fingerprint(self._truth, sorted(namesakes))

    def _check_tuning(self) -> None:
        metric, name = self._plan.by.split(".", 1)
        if why := self._judge.pooling(metric, self.settings.get(metric, {})).why_inseparable(name):
            raise faulty("tune", f"{self._plan.by} cannot be tuned on one frame: {why}")

    def _tuning_frame(self) -> int:
        frames, mildest = self._opened.frames.tolist(), min(self._plan.degrade.every)
        if mildest > 1:
            frames = sorted(set(frames).intersection(self._skipping[mildest].kept.tolist()))
        if len(frames) < 2:
            raise faulty("tune", f"the truth of {self.name} needs two frames or more, to tune and to report")
        if self._plan.tune is True:
            return int(frames[len(frames) // 2])
        if self._plan.tune not in frames:
            raise faulty(
                "tune",
                f"{self._plan.tune} is no frame of {self.name}, which has {frames[0]} to {frames[-1]}",
            )
        return int(self._plan.tune)


def _bare(reference: str) -> str:
    return reference.rpartition("/")[2].partition("@")[0]
