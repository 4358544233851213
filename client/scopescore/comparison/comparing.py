"""`scopescore.compare`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import fsdecode
from os.path import lexists
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from structlog.contextvars import bound_contextvars

from scopescore import arguments, readers, work
from scopescore.comparison.judge import Judge, held, spoils_only_one
from scopescore.comparison.results import DATA, Comparison, Entry, Loaded
from scopescore.comparison.standings import Field
from scopescore.data import Input, Points
from scopescore.errors import InputError, ScopescoreError, unknown_name
from scopescore.plugin.registry import SIDES, Registry
from scopescore.readers.settings import ReaderSettings
from scopescore.scores import Scores

if TYPE_CHECKING:
    from scopescore.remote.client import Remote


def compare(
    truth: object,
    results: Sequence[object] | Mapping[str, object],
    metrics: str | Sequence[str] | None = None,
    parameters: arguments.Settings | None = None,
    *,
    by: str | None = None,
    data: Sequence[str] | None = None,
    confidence: float = 0.95,
    remote: "Remote | None" = None,
    tags: Sequence[str] = (),
    threads: int | None = None,
    progress: work.Watcher | None = None,
    registry: Registry | None = None,
) -> Comparison:
    """Score several results against one truth. Arguments that are not listed are those of `score`.

    Args:
        results: a list, or a mapping from names to results. Paths in a list are named by what differs.
        parameters: as for `score`. Reader settings for one result alone go under its name.
        by: the value to rank by, as "METRIC.VALUE". Without it no winner is named.
        data: the names of several data sets. The truth and each result are then a path in which "{data}"
            stands for the name, or a mapping from these names to inputs.
        confidence: of the intervals.
        remote: a server to score on, from `connect`. `tags` label the runs in its history.

    Raises:
        InputError: the request or a truth is at fault, or no result could be scored. A result that fails
            while others do not has the error in its entry.
    """
    judge, named = Judge(remote, registry, confidence), _named(results)
    given = dict(parameters or {})
    own = {name: given.pop(name) for name in named if name in given and name not in (*judge.metrics, *SIDES)}
    for name in given.keys() - {*judge.metrics, *SIDES}:
        raise unknown_name("UNKNOWN_METRIC", "metric or result", name, [*named, *SIDES, *judge.metrics])
    for name, settings in own.items():
        ReaderSettings.parse(name, settings)
    names, given = judge.checked(metrics, given, by)
    arguments.check_truth(truth, given)
    if tags and not remote:
        raise InputError("SERVER_NEEDED", "tags label runs in a server's history; name a server")
    request = _Request(judge, names, given, own, {"tags": tags, "threads": threads})
    data_sets = _data_sets(data)
    truths = {name: _within(truth, name, "the truth") for name in data_sets}
    found = {name: {each: _within(named[each], name, each) for each in named} for name in data_sets}
    with work.limit(threads, progress):
        entries = [entry for name in data_sets for entry in request.entries(name, truths[name], found[name])]
    if all(errors := [entry.error for entry in entries]):
        assert errors[0]
        raise errors[0]

    def field(chosen: Sequence[str]) -> Field:
        scores: dict[str, dict[str, Scores | str]] = {name: {} for name in named}
        for entry in entries:
            if entry.data in chosen:
                scores[entry.result][entry.data if len(chosen) > 1 else ""] = entry.scores or str(entry.error)
        return Field(judge, scores)

    by_data = {name: field([name]).standings(by) for name in data_sets}
    return Comparison(
        entries=entries,
        by_data=by_data,
        pooled=field(data_sets).standings(by) if len(data_sets) > 1 else None,
        declared={key: judge.declared(key) for standings in by_data.values() for key in standings.keys},
        confidence=judge.confidence,
    )


@dataclass(frozen=True)
class _Request:
    judge: Judge
    metrics: list[str]
    parameters: arguments.Settings
    own: arguments.Settings
    """Reader settings by result."""
    on_server: dict[str, Any]

    def entries(self, data: str, truth: object, results: Mapping[str, object]) -> list[Entry]:
        """One data set's entries. Its truth is let go when they are done."""
        read_truth = partial(self._read, truth, "truth", "", data)
        known = read_truth()
        if isinstance(known, Input) and len(results) > 1:
            known = held(known)

        def entry(name: str) -> Entry:
            read: Callable[[], Any] = partial(self._read, results[name], "result", name, data)
            made = partial(Entry, result=name, data=data, load=lambda: (read_truth(), read()))
            counts = {"truth": _counts(known)} if isinstance(known, Input) else {}
            try:
                with bound_contextvars(entry=f"{name} on {data}" if data else name, result_name=name):
                    if isinstance(result := read(), Input):
                        counts["result"] = _counts(result)
                    scores = self.judge.score(known, result, self.metrics, self.parameters, **self.on_server)
            except ScopescoreError as error:
                if not spoils_only_one(error):
                    raise
                return made(error=error.with_traceback(None), counts=counts)
            return made(scores=scores, counts=counts)

        first, *others = results
        # The first result builds the truth's index for the others. A server is given one at a time.
        done = [entry(first)]
        if self.judge.remote:
            return [*done, *map(entry, others)]
        return [*done, *work.parallel(entry, others, "results")]

    def _read(self, given: object, side: str, name: str, data: str) -> Loaded:
        if given is None and side == "truth":
            return None
        own = {**self.parameters.get(side, {}), **self.own.get(name, {})}
        if data and readers.is_path(own.get("tracks")):
            own["tracks"] = _within(own["tracks"], data, f"{name or side}.tracks")
        return self.judge.read(given, side, self.metrics, self.parameters, own)


def _counts(data: Input) -> dict[str, int]:
    return {"points" if isinstance(data, Points) else "images": len(data), "frames": len(data.frames)}


def _data_sets(data: Sequence[str] | None) -> list[str]:
    names = [str(name) for name in arguments.names(data)]
    if len(set(names)) < len(names) or "" in names:
        raise InputError("INVALID_PARAMETER", f"each data set needs a name of its own, unlike {names}")
    return names or [""]


def _within(given: Any, data: str, what: str) -> object:
    """One data set's input."""
    is_template = readers.is_path(given) and DATA in fsdecode(given)
    if not data and is_template and not lexists(given):
        raise InputError(
            "INVALID_PARAMETER", f"the path of {what} has {DATA}; name each data set with --data"
        )
    if not data or given is None:
        return given
    if isinstance(given, Mapping) and data in given:
        return given[data]
    if is_template:
        return fsdecode(given).replace(DATA, data)
    raise InputError(
        "INVALID_PARAMETER",
        f"{what} has nothing for the data set {data!r}; put {DATA} in its path where the name belongs",
    )


def _named(results: Any) -> dict[str, object]:
    if not isinstance(results, Mapping | list | tuple) or not results:
        raise InputError(
            "INVALID_PARAMETER", "give the results as a list, or as a mapping from names to results"
        )
    if isinstance(results, Mapping):
        return {str(name): result for name, result in results.items()}
    return dict(zip(default_names(results), results, strict=True))


def default_names(results: Sequence[Any]) -> list[str]:
    """The last parts of the paths that tell them apart, or else their numbers."""
    paths = [PurePath(fsdecode(each)).parts if readers.is_path(each) else () for each in results]
    for keeps_suffix in (False, True):
        parts = [[part for part in reversed(path) if part != DATA] for path in paths]
        for each in parts if not keeps_suffix else ():
            each[:1] = [PurePath(part).stem for part in each[:1]]
        shortest = min(map(len, parts), default=0)
        spans = [(start, start + length) for length in range(1, shortest + 1) for start in range(shortest)]
        for start, stop in spans:
            names = ["/".join(reversed(each[start:stop])) for each in parts]
            if len(set(names)) == len(names) and not any(map(_is_pattern, names)):
                return names
    return [f"result_{number}" for number in range(1, len(results) + 1)]


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name
