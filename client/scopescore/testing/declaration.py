"""Checks of what a metric declares."""

import json
import re
import subprocess
import sys
from functools import cache

from scopescore.testing.subject import Subject, during, require

HEAVY = frozenset(
    {"cv2", "h5py", "imagecodecs", "jax", "matplotlib", "numba", "pandas", "PIL", "polars", "scipy"}
    | {"skimage", "sklearn", "tensorflow", "tifffile", "torch"}
)

_LOAD = """
import importlib, json, sys
sys.path[:] = json.loads(sys.argv[2])
from scopescore.plugin.registry import Registry
registry = Registry()
registry.add(importlib.import_module(sys.argv[1]))
registry.describe()
print()
print(*sys.modules)
"""


def declaration_is_complete(subject: Subject) -> None:
    """Help, reports and other languages' clients know a metric by its declaration alone."""
    metric = subject.metric
    for name in (metric.name, *metric.values, *metric.tables):
        require(re.fullmatch(r"[a-z]\w*", name, re.ASCII), f"{name!r} is no name such as mean_distance")
    require(metric.values, "it declares no value")
    descriptions = {
        "the metric": metric.summary,
        **{f"the value {name}": value.description for name, value in metric.values.items()},
        **{f"the table {name}": description for name, description in metric.tables.items()},
        **{
            f"the parameter {name}": field.description
            for name, field in metric.parameters.model_fields.items()
        },
    }
    for what, description in descriptions.items():
        require(description, f"{what} has no description")
    try:
        json.dumps(metric.describe(), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"the declaration is not strict JSON: {error}") from None
    with during("the parameters that were given to this check"):
        metric.parameters.parse(metric.name, subject.parameters)
    if metric.inputs.default_for:
        with during("a metric that runs by default cannot need parameters"):
            metric.parameters.parse(metric.name, {})


def declaration_imports_nothing_heavy(subject: Subject) -> None:
    """Every command imports every plugin, whether it uses it or not."""
    heavy = ", ".join(sorted(HEAVY & _imported_by(subject.module)))
    require(
        not heavy,
        f'{subject.module} imports {heavy}; import that where it is used, or set scorer="module:name"',
    )


@cache
def _imported_by(module: str) -> set[str]:
    command = [sys.executable, "-c", _LOAD, module, json.dumps(sys.path)]
    loading = subprocess.run(command, capture_output=True, text=True, errors="replace")
    require(loading.returncode == 0, f"{module} does not load in a fresh process: {loading.stderr}")
    return set(loading.stdout.splitlines()[-1].split())
