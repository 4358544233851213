"""Small jobs as whole processes, where starting up is most of the time."""

import subprocess
import sys
from functools import partial

from benchmarks.harness import compile_sources, duration, fastest, heading, row, verdict
from benchmarks.rmsmd import SCRIPT
from tests.servers import COMMAND, ROOT, running_server

PAIR = [ROOT / "examples/truth.csv", ROOT / "examples/result.csv"]


def race(name, arguments, peer, script, most):
    commands = {"ours": [*COMMAND, *arguments], peer: [sys.executable, "-c", script, *PAIR]}
    calls = {
        key: partial(subprocess.run, command, capture_output=True, check=True)
        for key, command in commands.items()
    }
    (ours, _), (theirs, _) = fastest(calls, seconds=4).values()
    row(
        name,
        duration(ours),
        f"{peer}, {duration(theirs)}",
        f"{ours / theirs:.2f}",
        verdict(ours <= most * theirs, f"at most {most}"),
    )


if __name__ == "__main__":
    compile_sources()
    heading("Whole process", "scopescore", "Beside", "Times as long", "Target")
    race("`--help`", ["--help"], "importing NumPy", "import numpy", 5)
    race("`metrics`", ["metrics"], "importing NumPy", "import numpy", 5)
    race("two small files, `-m rmsmd`", ["score", *PAIR, "-m", "rmsmd"], "pandas and SciPy", SCRIPT, 1.8)
    race("two small files, default metrics", ["score", *PAIR], "pandas and SciPy", SCRIPT, 1.8)
    with running_server() as server:
        race(
            "the same through a server",
            ["score", *PAIR, "--server", server.address],
            "pandas and SciPy",
            SCRIPT,
            1.8,
        )
