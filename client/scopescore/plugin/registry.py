"""The plugins that are loaded, and what they offer."""

from collections.abc import Collection, Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

import pluggy

from scopescore.errors import ScopescoreError, unknown_name
from scopescore.events import log
from scopescore.plugin import hooks
from scopescore.plugin.metric import Metric
from scopescore.plugin.simulator import Simulator
from scopescore.plugin.soundness import check_declared

Declared = TypeVar("Declared", Metric, Simulator)

SIDES = ("truth", "result")
"""The two inputs. Their reader settings stand beside metrics' parameters, so no metric is called so."""


class Registry:
    """A set of plugins. One that fails to load is named in `broken` and hides no other."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("scopescore")
        self._manager.add_hookspecs(hooks)
        self.hook = self._manager.hook
        self.metrics: dict[str, Metric] = {}
        self.simulators: dict[str, Simulator] = {}
        self.versions: dict[str, str] = {}
        """Of the distributions that the plugins came from."""
        self.broken: dict[str, str] = {}

    @classmethod
    def discover(cls, packages: Collection[str] | None = None) -> "Registry":
        """Our plugins, and those of other `packages`, by default all. Ours go first and keep their names."""
        registry = cls()
        found = [(entry.dist.name if entry.dist else "", entry) for entry in entry_points(group="scopescore")]
        for package in packages or ():
            if _normalised(package) not in (_normalised(other) for other, _ in found):
                registry._note_broken(package, LookupError("no installed package of that name has a plugin"))
        for package, entry in sorted(found, key=lambda pair: (pair[0] != "scopescore", pair[1].name)):
            if packages is not None and _normalised(package) not in map(
                _normalised, ["scopescore", *packages]
            ):
                continue
            name = f"{package}:{entry.name}"
            try:
                registry.add(entry.load(), name)
            except (Exception, SystemExit) as error:
                registry._note_broken(name, error)
            else:
                if entry.dist and package not in registry.versions:
                    registry.versions[package] = entry.dist.version
        return registry

    def add(self, plugin: object, name: str | None = None) -> None:
        """Register a module or object with `@hookimpl` functions: all of it or, on an error, none."""
        others = self._manager.get_plugins()
        try:
            for hook in vars(self.hook):
                if hasattr(plugin, hook) and self._manager.parse_hookimpl_opts(plugin, hook) is None:
                    raise ScopescoreError("INVALID_DECLARATION", f"{hook} needs the decorator @hookimpl")
            self._manager.register(plugin, name)
            self._manager.check_pending()
            metrics = _joined(self.metrics, self._manager.subset_hook_caller("scopescore_metrics", others)())
            simulators = _joined(
                self.simulators, self._manager.subset_hook_caller("scopescore_simulators", others)()
            )
        except BaseException:
            if plugin not in others and self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        self.metrics, self.simulators = metrics, simulators

    def metric(self, name: str) -> Metric:
        return self._find(self.metrics, "metric", name)

    def simulator(self, name: str) -> Simulator:
        return self._find(self.simulators, "simulator", name)

    def describe(self) -> dict[str, Any]:
        """Everything on offer, as JSON data."""
        return {
            "metrics": {name: metric.describe() for name, metric in self.metrics.items()},
            "simulators": {name: simulator.describe() for name, simulator in self.simulators.items()},
            "versions": dict(self.versions),
            "broken_plugins": dict(self.broken),
        }

    def _note_broken(self, name: str, error: BaseException) -> None:
        self.broken[name] = f"{type(error).__name__}: {error}"
        log.warning("plugin_failed", plugin=name, message=f"plugin {name} failed to load: {error}")

    def _find(self, declared: dict[str, Declared], what: str, name: str) -> Declared:
        if name not in declared:
            raise unknown_name(f"UNKNOWN_{what.upper()}", what, name, declared)
        return declared[name]


@cache
def installed() -> Registry:
    """The registry that calls use unless they are given another."""
    return Registry.discover()


def _normalised(package: str) -> str:
    return package.lower().replace("_", "-").replace(".", "-")


def _joined(
    known: dict[str, Declared], offers: Iterable[Iterable[Declared] | Declared]
) -> dict[str, Declared]:
    joined = dict(known)
    for offer in offers:
        for declared in offer if isinstance(offer, Iterable) else [offer]:
            check_declared(declared)
            if declared.name in joined or declared.name in SIDES:
                raise ScopescoreError("DUPLICATE_NAME", f"the name {declared.name!r} is already taken")
            joined[declared.name] = declared
    return joined
