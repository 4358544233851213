"""A stranger's plugin, with metrics that misbehave on request."""

import ctypes
import os
import time
from pathlib import Path
from typing import Literal

import numpy as np
import structlog

from scopescore import Images, Points, work
from scopescore.plugin import (
    LENGTH,
    Inputs,
    Metric,
    Parameters,
    Report,
    Simulator,
    Value,
    hookimpl,
    log,
)


class Behaviour(Parameters):
    does: Literal["count", "raise", "undeclared", "nan", "chatter", "wait", "spin", "segfault", "eat"] = (
        "count"
    )
    seconds: float = 0
    rows: int = 0
    mark: str = ""


class Probe:
    def __init__(self, parameters):
        self.parameters, self.blocks, self.total = parameters, 0, 0.0

    def add(self, block):
        self.blocks += 1
        result = block.result
        self.total += result.coordinates.sum() if isinstance(result, Points) else sum(i.sum() for i in result)

    def report(self):
        does, rows = self.parameters.does, self.parameters.rows
        log.info("probe_started", pid=os.getpid())
        if self.parameters.mark:
            Path(f"{self.parameters.mark}-{os.getpid()}").touch()
        deadline = time.monotonic() + self.parameters.seconds
        if does == "raise":
            raise ZeroDivisionError("on purpose")
        if does == "undeclared":
            return Report({"surprise": 1})
        if does == "nan":
            return Report({"total": float("nan")})
        if does == "segfault":
            ctypes.string_at(0)
        if does == "chatter":
            for _ in range(500):
                structlog.get_logger().info("chatter")
        eaten = []
        while time.monotonic() < deadline:
            if does == "wait":
                work.progress("waiting", 1, 2)
                time.sleep(0.01)
            elif does == "eat" and len(eaten) < 300:
                eaten.append(np.ones(10_000_000, np.uint8))
        numbers = np.arange(rows)
        text = np.resize(["=1+1", "µm", ""], rows)
        table = {"row": numbers, "half": np.where(numbers % 2, np.nan, numbers / 2), "odd": numbers % 2 == 1}
        return Report({"blocks": self.blocks, "total": self.total}, {"rows": table | {"text": text}})


class Size(Parameters):
    frames: int = 3
    seconds: float = 0
    mark: str = ""


def noise(parameters, seed, spots=None):
    if parameters.mark:
        Path(f"{parameters.mark}-{os.getpid()}").touch()
    deadline = time.monotonic() + parameters.seconds
    while time.monotonic() < deadline:
        work.progress("waiting", 1, 2)
        time.sleep(0.01)

    def image(frame):
        return lambda: np.random.default_rng([seed, frame]).integers(0, 999, (700, 600), np.uint16)

    drawn = Points(np.random.default_rng(seed).random((50_000, 2)), axes="xy", unit="nm")
    images = Images([image(frame) for frame in range(parameters.frames)])
    return {"spots": drawn if spots is None else spots, "frames": images}


@hookimpl
def scopescore_metrics():
    yield Metric(
        name="probe",
        summary="Does what it is told.",
        scorer=Probe,
        parameters=Behaviour,
        inputs=Inputs(types=("points", "masks"), truth=False),
        values={"blocks": Value("blocks seen"), "total": Value("sum of the result", LENGTH)},
        tables={"rows": "one of each type of column"},
    )


@hookimpl
def scopescore_simulators():
    yield Simulator(
        name="noise",
        summary="Random spots and pixels.",
        generate=noise,
        parameters=Size,
        inputs={"spots": "returned as they are"},
        outputs={"spots": "points", "frames": "images"},
    )
