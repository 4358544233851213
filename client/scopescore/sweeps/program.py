"""One run of the user's program, on this machine or on a cluster's worker."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil

from scopescore.errors import InputError
from scopescore.sweeps import records

RECORD = "run.json"


@dataclass(frozen=True, kw_only=True)
class Run:
    command: list[str]
    values: dict[str, str]
    """For the placeholders, except those that are known only where and when the program runs."""
    directory: Path
    """The working directory."""
    folder: Path
    timeout: float | None
    lifeline: Path
    """A file that exists for as long as the sweep wants its programs to run."""
    stamps: dict[Path, records.Stamp | None]
    """The program's files as they were when the trial got its fingerprint."""
    facts: dict[str, Any]
    """What else the record says of the trial."""

    def execute(self) -> dict[str, Any]:
        """Run the program and record how it ended. A run that is stopped leaves nothing behind."""
        if not self.lifeline.exists():
            raise InputError(
                "FOLDER_NOT_SHARED",
                f"a worker cannot see {self.lifeline.parent}; use a folder that all share",
            )
        # A program that has outlived a killed sweep may still be writing into an earlier attempt's folder.
        attempt = self.folder / uuid4().hex[:8]
        (output := attempt / "output").mkdir(parents=True)
        try:
            known = self.values | {"output": str(output), "python": sys.executable}
            arguments = [argument.format_map(known) for argument in self.command]
            start = time.monotonic()
            state, message = self._outcome(arguments, attempt / "log.txt")
            seconds = round(time.monotonic() - start, 3)
            self._require_same_files()
        except BaseException:
            shutil.rmtree(attempt, ignore_errors=True)
            raise
        record = self.facts | {"arguments": arguments, "attempt": attempt.name, "timeout": self.timeout}
        record |= {"state": state, "message": message, "seconds": seconds}
        record["contents"] = records.contents(records.files_of(output))
        records.save(self.folder / RECORD, record)
        return record

    def _outcome(self, arguments: list[str], log: Path) -> tuple[str, str]:
        with log.open("wb") as file:
            try:
                process = subprocess.Popen(
                    [located(arguments[0], self.directory) or arguments[0], *arguments[1:]],
                    cwd=self.directory,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    # Ctrl-C must reach the sweep alone, or a stopped program would count as crashed.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            except OSError as error:
                return "crashed", f"{arguments[0]} could not be started: {error.strerror or error}"
        try:
            status = self._wait(process)
        finally:
            _kill_tree(process)
        if status is None:
            return "timed_out", f"it was stopped after {self.timeout:g} s"
        if status:
            ending = f"signal {-status}" if status < 0 else f"exit status {status}"
            return "crashed", f"it ended with {ending}{_last_words(log)}"
        return "finished", ""

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        """The exit status, or None when the time is up."""
        deadline = time.monotonic() + (self.timeout or float("inf"))
        while (left := deadline - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(left, 0.1))
            if not self.lifeline.exists():
                raise InterruptedError
        return process.poll()

    def _require_same_files(self) -> None:
        for path, earlier in self.stamps.items():
            if records.stamp(path) != earlier:
                raise InputError(
                    "PROGRAM_CHANGED",
                    f"{path} changed during the sweep, so its trials are not comparable; start again. "
                    "If the program itself writes that file, let it write into {output}",
                )


def located(program: str, directory: Path) -> str | None:
    """A name is looked up on PATH, and a relative path from `directory`."""
    return shutil.which(program if Path(program).name == program else directory / program)


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    """Some descendants may have left the process group, and some of the group have lost their parent."""
    family = []
    if process.poll() is None:
        with suppress(psutil.Error):
            family = psutil.Process(process.pid).children(recursive=True)
    if kill_group := getattr(os, "killpg", None):
        with suppress(OSError):
            kill_group(process.pid, 9)
    process.kill()
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    process.wait()


def _last_words(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 300, 0))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return f": {lines[-1].strip()}" if lines else ""
