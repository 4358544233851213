"""Runs the cases and judges them."""

import logging
import sys
import tempfile
from collections import Counter
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import scopescore
from benchmarks.everything.jobs import CASES, Reading, Scoring, size_in_bytes
from benchmarks.everything.measuring import measure, measure_command
from benchmarks.harness import compile_sources, duration, heading, row
from benchmarks.live import servers
from scopescore import Points, work
from scopescore.readers.tables.catalogue import BY_HEADER
from tests.readers.samples import CONVENTIONS

GROUPS = ("metrics", "simulators", "readers")
MOST_GROWTH = 15
"""For ten times the input. Sorting, and outgrowing the processor's caches, may add a half."""
NOISE_MEGABYTES = 8
"""Below this a call may reuse pages that the process holds, and seem to need none."""
CHUNK = bytes(2**20)

METHOD = """{threads} threads. A row is **slower** when:

- Python takes longer than the peer;
- the command, run again in its process (in brackets), takes longer than the peer, plus pandas or tifffile on
  its files, plus a command that scores one point ({command});
- gRPC takes longer than the peer, plus a bare gRPC upload of its arrays, plus a call that scores or stores
  one point (about {call}, measured again beside the row).

Memory is what the Python call and the peer add at their peaks, and the command's whole process. Growth is
that of the three times, then of Python's memory, for ten times the input; over {growth} is **too fast**.
Readers are timed as `read`, as `inspect` (which decodes one image only) and as storing a reference."""


def grouped_cases():
    """By group. Anything on offer that has no case is an error."""
    offered = scopescore.metrics() | {
        "readers": [format.name for format in BY_HEADER] + [writer.__name__ for writer in CONVENTIONS]
    }
    groups = {}
    for group in GROUPS:
        known = len(CASES)
        import_module(f"benchmarks.everything.{group}")
        groups[group] = CASES[known:]
        if missing := set(offered[group]) - {case.feature for case in groups[group]}:
            sys.exit(f"benchmarks/everything/{group}.py has no case for {', '.join(sorted(missing))}")
    return groups


class Bench:
    def __init__(self, remote, bare):
        self.remote, self.save = remote, bare.stream_unary("/Bare/Save")
        self.tally = Counter()
        least = Scoring("rmsmd", {}, [Points([[0, 0]])] * 2, None, {})
        with tempfile.TemporaryDirectory() as folder:
            self.least_command = measure_command(least.command(Path(folder))[0])[1]
        self._least = least

    def least_call(self, job=None):
        """The gRPC call of the job's kind, on one point."""
        storing = partial(self.remote.references.add, "least", self._least.sides[0])
        return measure(
            storing if isinstance(job, Reading) else partial(self._least.send, self.remote)
        ).seconds

    def run(self, case):
        costs = []
        for size in case.sizes:
            with tempfile.TemporaryDirectory() as folder:
                job = case.make(size, Path(folder))
                cells, cost, faults = self._row(job, Path(folder), warm=bool(costs))
            costs.append(cost)
            growth = ""
            if len(costs) == 3:
                factors = np.divide(costs[2], costs[1])
                growth = ", ".join(f"{factor:.0f}" for factor in factors)
                faults += ["**grows too fast**"] * bool(max(factors) > MOST_GROWTH)
            self.tally["missed" if faults else "met"] += 1
            name = f"`{case.feature}`, {case.shape}" if len(costs) == 1 else ""
            row(name, f"{size:,} {case.unit}", *cells, growth, "; ".join(faults) or "met")

    def _row(self, job, folder, warm):
        local = measure(partial(job.call, scopescore))
        served = measure(partial(job.send, self.remote))
        if served.outcome is not None:
            np.testing.assert_equal(job.figure(served.outcome), job.figure(local.outcome))
        arguments, on_files = job.command(folder)
        command, again = measure_command(arguments)
        job.check_command(command.outcome, local.outcome)
        peers = {name: measure(call, 1 if warm else 2) for name, call in job.peers.items()}
        for peer in peers.values():
            ours, theirs = job.figure(local.outcome), job.peers_figure(peer.outcome)
            assert np.shape(ours) == np.shape(theirs)
            assert np.allclose(ours, theirs, rtol=job.tolerance, atol=0), (ours, theirs)

        times = {"Python": local.seconds, "command": again, "gRPC": served.seconds}
        beside, peer_memory, slower = ["infeasible: a table of all pairs", ""], "-", []
        if peers:
            name, peer = min(peers.items(), key=lambda item: item[1].seconds)
            beside = f"{name}, {duration(peer.seconds)}", f"{peer.seconds / local.seconds:.1f}"
            peer_memory = f"{peer.megabytes:.0f}"
            extras = {
                "Python": lambda: 0,
                "command": lambda: self.least_command + measure(on_files, 1).seconds,
                "gRPC": lambda: self.least_call(job) + self._upload(size_in_bytes(job.moved(local.outcome))),
            }
            behind = {way: seconds - peer.seconds for way, seconds in times.items() if seconds > peer.seconds}
            slower = [way for way, seconds in behind.items() if seconds > extras[way]()]
        cells = (
            duration(local.seconds),
            f"{duration(command.seconds)} ({duration(again)})",
            duration(served.seconds),
            *beside,
            f"{local.megabytes:.0f}, {peer_memory}, {command.megabytes:.0f}",
        )
        cost = [*times.values(), max(local.megabytes, NOISE_MEGABYTES)]
        return cells, cost, [f"**slower**: {', '.join(slower)}"] if slower else []

    def _upload(self, size):
        chunks = [CHUNK[: size - start] for start in range(0, size, len(CHUNK))]
        return measure(lambda: self.save(iter(chunks))).seconds


def main(wanted):
    groups = grouped_cases()
    if unknown := wanted - {*GROUPS, *(case.feature for case in CASES)}:
        sys.exit(f"no such feature or group: {', '.join(sorted(unknown))}")
    logging.disable()
    compile_sources()
    with servers(secure=False) as ends:
        bench = Bench(*ends)
        floors = {"command": duration(bench.least_command), "call": duration(bench.least_call())}
        print(METHOD.format(threads=work.threads(), growth=MOST_GROWTH, **floors))
        for group, cases in groups.items():
            if chosen := [case for case in cases if not wanted or wanted & {group, case.feature}]:
                columns = "Python", "Command", "gRPC", "Fastest peer", "Times as fast", "Memory, MB", "Growth"
                heading(group.capitalize(), "Size", *columns, "Verdict")
                for case in chosen:
                    bench.run(case)
    print(f"\n{bench.tally['met']} rows met, {bench.tally['missed']} missed.")


if __name__ == "__main__":
    main(set(sys.argv[1:]))
