"""The time and the memory of a call and of a command. Linux only."""

import ctypes
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import peak_megabytes
from tests.servers import ROOT

_COMMAND = """
import contextlib, io, json, sys, time
from benchmarks.harness import peak_megabytes
from scopescore.cli import main
def run():
    start = time.time()
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
    sys.stdout.flush()
    return time.time() - start
run()
end, peak = time.time(), peak_megabytes()
with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
    again = [run()]
    while sum(again) < 0.15:
        again.append(run())
print(json.dumps([end, min(again), peak]), file=sys.stderr)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    outcome: Any


def measure(call, least=2):
    """The best time of at least `least` calls, and the least memory that one of those added at its peak."""
    times, added, spent = [], [], 0.0
    while len(times) < least or (spent < 0.15 and len(times) < 200):
        outcome = None
        if len(times) < least:
            ctypes.CDLL(None).malloc_trim(0)
            # This sets the peak back to what is held now.
            Path("/proc/self/clear_refs").write_text("5")
            before = peak_megabytes()
        start = time.perf_counter()
        outcome = call()
        times.append(time.perf_counter() - start)
        # The first call may load kernels, which must not cut the samples short.
        spent += times[-1] if len(times) > 1 or least == 1 else 0
        if len(times) <= least:
            added.append(peak_megabytes() - before)
    return Measured(min(times), max(min(added), 0), outcome)


def measure_command(arguments):
    """The whole process up to its answer, and the seconds that the command takes when run again in it."""
    start = time.time()
    done = subprocess.run(
        [sys.executable, "-c", _COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT
    )
    assert not done.returncode, done.stderr
    end, again, peak = json.loads(done.stderr.splitlines()[-1])
    return Measured(end - start, peak, done.stdout), again
