"""Side-by-side timing, shared by the benchmarks. Run each as `python -m benchmarks.NAME`."""

import compileall
import time
from pathlib import Path


def fastest(calls, seconds=2.0, least=3):
    """Each call's best wall time and its outcome, as {name: (seconds, outcome)}.

    The calls take turns, so that a disturbance of the machine meets them all. The first round warms up.
    A call of under a second runs twice in its turn: a virtual machine hands back memory that lay idle
    during the others' turns, and getting it again can cost more than the work.
    """
    outcomes = {name: call() for name, call in calls.items()}
    best = dict.fromkeys(calls, float("inf"))
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < least or time.perf_counter() < deadline:
        for name, call in calls.items():
            for _ in range(2):
                start = time.perf_counter()
                call()
                best[name] = min(best[name], time.perf_counter() - start)
                if best[name] > 1:
                    break
        rounds += 1
    return {name: (best[name], outcomes[name]) for name in calls}


def compile_sources():
    """As installing does, and did for the peers. A checkout may have no bytecode."""
    for folder in ("client/scopescore", "plugins", "server"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def heading(*columns):
    """Start a Markdown table."""
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(met, target):
    return f"{target}" if met else f"{target}: **missed**"


def peak_megabytes(process="self"):
    """A process's peak resident memory so far. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000
