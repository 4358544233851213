"""A caller's arguments, turned into inputs in the same way for local and remote calls."""

from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar

from scopescore import readers
from scopescore.data import Input
from scopescore.errors import InputError
from scopescore.plugin.registry import SIDES, Registry

Settings = Mapping[str, Mapping[str, Any]]
"""Parameters by metric name, and reader settings under "truth" and "result"."""


Loaded = TypeVar("Loaded")

REFERENCE_PREFIX = "ref:"
BUFFER = 64
"""How many frames of a live session may await their answers, by default."""


def names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def metric_names(given: Any) -> list[str]:
    """Parameters in the place of the metrics would otherwise name them, and be lost."""
    listed = names(given)
    if isinstance(given, Mapping) or not all(isinstance(name, str) for name in listed):
        raise InputError("INVALID_PARAMETER", "metrics must be names; give their settings as parameters=")
    return listed


class Loader:
    """Sorts out one call's metrics, parameters and reader settings, and reads its inputs accordingly."""

    def __init__(
        self,
        metrics: str | Sequence[str] | None,
        settings: Settings | None,
        types_of: Callable[[str], Collection[str]],
        registry: Registry | None = None,
    ) -> None:
        self._settings, self._types_of, self._registry = settings or {}, types_of, registry
        for name, values in self._settings.items():
            if not isinstance(values, Mapping):
                example = f'{{"METRIC": {{"{name}": ...}}}}'
                raise InputError("INVALID_PARAMETER", f"parameters are grouped by metric, as in {example}")
        self.metrics = metric_names(metrics)
        self.parameters = {name: values for name, values in self._settings.items() if name not in SIDES}

    def load(self, data: object, side: str) -> Input:
        if is_reference(data):
            raise InputError("REFERENCE_NOT_HERE", f"{data} is a stored reference, so a server must score it")
        try:
            settings = self._settings.get(side, {})
            return readers.load(data, settings, side=side, takes=self._takes, registry=self._registry)
        except InputError as error:
            raise on_side(side, error) from None

    def load_or_name(self, data: object, side: str) -> Input | str:
        """As `load`, but a stored reference gives its name."""
        if not is_reference(data):
            return self.load(data, side)
        if side in self._settings:
            raise InputError(
                "INVALID_PARAMETER", f"reader settings cannot change the stored reference {data}"
            )
        return str(data).removeprefix(REFERENCE_PREFIX)

    def pair(
        self, truth: object, result: object, load: Callable[[object, str], Loaded]
    ) -> tuple[Loaded | None, Loaded]:
        """Both sides through `load`, in turn, since a large file keeps all threads busy by itself."""
        check_truth(truth, self._settings)
        return None if truth is None else load(truth, "truth"), load(result, "result")

    def _takes(self) -> set[str]:
        """The types of input that all the named metrics accept."""
        return {"points", "masks"}.intersection(*map(self._types_of, self.metrics or self.parameters))


def is_reference(data: object) -> bool:
    return isinstance(data, str) and data.startswith(REFERENCE_PREFIX)


def check_truth(truth: object, settings: Settings) -> None:
    if truth is None and "truth" in settings:
        raise InputError("TRUTH_MISSING", "there are reader settings for the truth, but no truth")


def on_side(side: str, error: InputError) -> InputError:
    return (
        error
        if error.message.startswith(f"{side}.")
        else InputError(error.reason, f"{side}: {error.message}")
    )


def checked_every(every: Mapping[str, int] | None) -> dict[str, int]:
    if not isinstance(every, Mapping | None) or not all(
        isinstance(count, Integral) and 0 < int(count) < 2**31 for count in (every or {}).values()
    ):
        raise InputError("INVALID_PARAMETER", f'every must be like {{"METRIC": 100}}, not {every!r}')
    return {name: int(count) for name, count in (every or {}).items()}


def load_simulator_inputs(
    parameters: Mapping[str, Any] | None, names: Collection[str], registry: Registry | None = None
) -> tuple[dict[str, Any], dict[str, Input]]:
    """The plain parameters, and those in `names` as point sets, whose reader settings are NAME.SETTING."""
    given, inputs = dict(parameters or {}), {}
    for name in filter(given.__contains__, names):
        settings = {key.partition(".")[2]: given.pop(key) for key in [*given] if key.startswith(f"{name}.")}
        inputs[name] = readers.load(
            given.pop(name), settings, side=name, takes=lambda: {"points"}, registry=registry
        )
    return given, inputs
