"""Running one simulator."""

import secrets
from collections.abc import Mapping
from typing import Any

from scopescore import events
from scopescore.data import Images, Input, Points
from scopescore.engine.provenance import provenance
from scopescore.errors import InputError, ScopescoreError, unknown_name
from scopescore.events import log
from scopescore.plugin.registry import Registry
from scopescore.simulation import Simulation, checked_seed


def simulate(
    registry: Registry, name: str, given: Mapping[str, Any], inputs: Mapping[str, Input], seed: int | None
) -> Simulation:
    """The simulator's outputs. Without a seed, one is drawn and reported."""
    simulator = registry.simulator(name)
    parameters = simulator.parameters.parse(name, given)
    for key, data in inputs.items():
        if key not in simulator.inputs:
            raise unknown_name("UNKNOWN_PARAMETER", f"{name} input", key, simulator.inputs)
        if not isinstance(data, Points):
            raise InputError("WRONG_INPUT_TYPE", f"{name}.{key} must be points, not {data.type}")
    seed = secrets.randbits(32) if seed is None else checked_seed(seed)
    with events.collect() as logs:
        outputs = dict(simulator.load()(parameters, seed, **inputs))
        for key, output in outputs.items():
            if key not in simulator.outputs or not isinstance(output, Points | Images):
                raise ScopescoreError(
                    "SIMULATOR_FAILED",
                    f"{name} must return Points or Images under the names that it declares "
                    f"({', '.join(simulator.outputs)}), but gave {type(output).__name__} as {key}",
                )
        log.info("simulation_finished", simulator=name, seed=seed)
    made_by = {
        "simulator": name,
        "version": simulator.version,
        "parameters": parameters.model_dump(mode="json"),
        "seed": seed,
    }
    return Simulation(outputs, logs, made_by | provenance(registry, inputs))
