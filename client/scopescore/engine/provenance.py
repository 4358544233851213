"""What a methods section needs in order to repeat a result."""

import platform
import sys
from collections.abc import Mapping
from typing import Any

from scopescore.data import Input, Points
from scopescore.events import plain
from scopescore.plugin.registry import Registry

_NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba")


def provenance(registry: Registry, inputs: Mapping[str, Input]) -> dict[str, Any]:
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _NUMERICAL_LIBRARIES}
    libraries = {name: version for name, version in loaded.items() if version}
    return {
        "versions": {**registry.versions, "python": platform.python_version(), **libraries},
        "inputs": {name: described(data) for name, data in inputs.items()},
    }


def described(data: Input) -> dict[str, Any]:
    source = data.source
    always: dict[str, Any] = {"type": data.type, "kind": source.kind, "dimensions": data.dimensions}
    always["rows" if isinstance(data, Points) else "images"] = len(data)
    optional = {
        "unit": data.unit,
        "name": source.reference or source.name,
        "format": source.format,
        "digest": source.digest,
        "columns": source.columns,
        "settings": source.settings,
    }
    return always | {name: plain(value) for name, value in optional.items() if value}
