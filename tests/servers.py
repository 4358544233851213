"""Real `scopescore` processes for tests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "scopescore"]


def run_command(*arguments, cwd=None, **environment):
    """The finished command line, with its output as text."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env={**os.environ, "PYTHONUTF8": "1", **environment},
        timeout=600,
    )


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    data: Path
    address: str = ""

    def events(self):
        lines = self.log.read_text(encoding="utf-8").splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    def wait_for(self, event, seconds=300, **fields):
        """The first logged event of this name that has these fields."""
        deadline = time.monotonic() + seconds
        while True:
            alive = self.process.poll() is None
            for entry in self.events():
                if entry.items() >= {"event": event, **fields}.items():
                    return entry
            assert alive, self.log.read_text(encoding="utf-8")
            assert time.monotonic() < deadline, f"no {event} in {self.log.read_text(encoding='utf-8')}"
            time.sleep(0.02)


@contextmanager
def running_server(*options, wait_until_ready=True, **environment):
    """A server on a free loopback port."""
    with (
        # On Windows, workers that are still stopping hold the log.
        tempfile.TemporaryDirectory(ignore_cleanup_errors=os.name == "nt") as folder,
        (Path(folder) / "log").open("wb") as log,
    ):
        command = [*COMMAND, "serve", "--listen", "127.0.0.1:0", "--data", folder, *map(str, options)]
        with subprocess.Popen(command, stderr=log, env={**os.environ, **environment}) as process:
            try:
                server = Server(process, Path(log.name), Path(folder))
                server.address = server.wait_for("listening")["address"]
                if wait_until_ready:
                    server.wait_for("ready")
                yield server
            finally:
                process.terminate()
                try:
                    process.wait(5)
                except subprocess.TimeoutExpired:
                    process.kill()


def install_plugins(folder, **modules):
    """Make `folder` hold a distribution with these entry points, and return the environment that finds it."""
    info = Path(folder) / "strangers-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: strangers\nVersion: 1.2\n")
    entries = "".join(f"{name} = {module}\n" for name, module in modules.items())
    (info / "entry_points.txt").write_text(f"[scopescore]\n{entries}")
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
