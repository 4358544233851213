"""A sweep's plan, checked as far as it can be without its data."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from math import prod
from pathlib import Path, PurePath
from string import Formatter
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scopescore.errors import InputError, unknown_name
from scopescore.sweeps.results import Setting, spelt

MOST_TRIALS = 100_000

PLACEHOLDERS = ("images", "output", "data", "python")
_COLUMNS = ("trial", "blur", "every", "state", "seconds", "message", "folder")

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Settings = dict[str, dict[str, Any]]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSet(_Section):
    truth: Text
    images: Text | None = None
    first_frame: int | None = Field(None, ge=-(2**40), le=2**40)
    set: Settings = {}


class Degrade(_Section):
    blur: list[Annotated[float, Field(ge=0, le=100)]] = Field([0.0], min_length=1)
    every: list[Annotated[int, Field(ge=1, le=10**6)]] = Field([1], min_length=1)


class Plan(_Section):
    command: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] = Field(min_length=1)
    by: Text
    output: Text
    data: dict[Text, DataSet] = Field(min_length=1)
    grid: dict[str, Annotated[list[bool | int | float | str], Field(min_length=1)]] = {}
    degrade: Degrade = Degrade()
    result: Text | None = None
    metrics: list[Text] = []
    set: Settings = {}
    tune: bool | int = False
    timeout: float | None = Field(None, gt=0)
    jobs: int = Field(1, ge=1, le=1024)
    watch: list[Text] = []
    tags: list[Text] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError("UNREADABLE_FILE", f"cannot read {path}: {error.strerror or error}") from None
        except ValueError as error:
            raise InputError("INVALID_PLAN", f"{path} is not TOML in UTF-8: {error}") from None
        return cls.parse(given)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        try:
            plan = cls.model_validate(dict(given))
        except ValidationError as failure:
            raise _explained(failure) from None
        plan._check_axes()
        plan._check_command()
        result = PurePath(plan.result or "")
        if result.anchor or {"..", "{output}"}.intersection(result.parts):
            raise faulty("result", "it must be a path within {output} and relative to it, such as masks.tif")
        return plan

    @property
    def combinations(self) -> list[Setting]:
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]

    @property
    def degradations(self) -> list[tuple[float, int]]:
        """Each (blur, every), the mildest first."""
        return list(product(sorted(map(float, self.degrade.blur)), sorted(self.degrade.every)))

    @property
    def tunes(self) -> bool:
        return self.tune is not False

    def settings(self, data: str) -> Settings:
        """The metrics' parameters and the reader settings of one data set."""
        own = self.data[data].set
        return {name: self.set.get(name, {}) | own.get(name, {}) for name in self.set | own}

    def _check_axes(self) -> None:
        axes: dict[str, list[Any]] = {f"grid.{name}": values for name, values in self.grid.items()}
        axes |= {"degrade.blur": self.degrade.blur, "degrade.every": self.degrade.every}
        for key, values in axes.items():
            if len(set(map(spelt, values))) < len(values):
                raise faulty(key, "it lists a value twice")
            if any("\0" in spelt(value) for value in values):
                raise faulty(key, "a program cannot be given a null character")
        if (count := len(self.data) * prod(map(len, axes.values()))) > MOST_TRIALS:
            raise InputError(
                "TOO_LARGE", f"the plan's grid makes {count:,} trials; the limit is {MOST_TRIALS:,}"
            )

    def _check_command(self) -> None:
        for name in self.grid:
            if not name.isidentifier() or name in PLACEHOLDERS + _COLUMNS:
                taken = ", ".join(PLACEHOLDERS + _COLUMNS)
                raise faulty(f"grid.{name}", f"use letters, digits and _ for the name, and none of: {taken}")
        used = set().union(*map(self._placeholders, self.command))
        if "output" not in used:
            raise faulty("command", "it lacks {output}, the folder into which the program must write")
        for name in self.grid.keys() - used:
            raise faulty(f"grid.{name}", f"the command has no {{{name}}}, so it would have no effect")
        if len(self.data) > 1 and not used & {"images", "data"}:
            raise faulty(
                "command", "it has neither {images} nor {data}, so all data sets would get one result"
            )
        if self.degradations != [(0, 1)] and "images" not in used:
            raise faulty("degrade", "the command has no {images}, so it would not see the degraded copies")
        for name, data in self.data.items():
            if "images" in used and not data.images:
                raise faulty(f"data.{name}.images", "it is missing, and the command has {images}")

    def _placeholders(self, argument: str) -> frozenset[str]:
        hint = "for a brace itself, write it twice"
        try:
            fields = [field[1:] for field in Formatter().parse(argument) if field[1] is not None]
        except ValueError as error:
            raise faulty("command", f"in {argument!r}: {error}; {hint}") from None
        for name, form, conversion in fields:
            if name not in (known := [*self.grid, *PLACEHOLDERS]):
                raise faulty("command", f"{unknown_name('', 'placeholder', name or '', known)}; {hint}")
            if form or conversion:
                raise faulty("command", f"in {argument!r}: a placeholder is only a name; {hint}")
        return frozenset(name for name, _, _ in fields if name)


def faulty(key: str, problem: str) -> InputError:
    return InputError("INVALID_PLAN", f"the plan's {key}: {problem}")


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Name the plan's key in any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(error.reason, faulty(key, error.message).message) from None


def _explained(failure: ValidationError) -> InputError:
    # A misspelt key explains a missing one, so it goes first.
    problem = min(failure.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    # Behind the key come a list's position and the alternatives of a union.
    path = [str(step) for step in problem["loc"]]
    section = {"data": DataSet, "degrade": Degrade}.get(path[0], Plan) if len(path) > 1 else Plan
    depth = {"data": 3, "degrade": 2, "grid": 2, "set": 2}.get(path[0], 1)
    key = ".".join(path[:depth])
    if problem["type"] == "extra_forbidden":
        return faulty(key, str(unknown_name("", "key", path[-1], section.model_fields)))  # type: ignore[attr-defined]
    if problem["type"] == "missing":
        return faulty(key, "it is missing")
    expected = {
        "command": 'a list of texts, one for each argument, as in ["program", "{images}", "{output}"]',
        "grid": "a list of one or more numbers, texts or booleans",
        "tune": "true, false or a frame number",
    }.get(path[0])
    if path[0] == "data" and len(path) < 3:
        expected = "a table [data.NAME] for each data set"
    why = f"it must be {expected}" if expected else problem["msg"].lower()
    return faulty(key, f"{why}, not {problem['input']!r:.80}")
