"""Everything that an operator can set."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import Field

from scopescore import work
from scopescore.errors import InputError
from scopescore.plugin import Parameters

MIB = 2**20


class GroupLimits(Parameters):
    max_points_mib: float = Field(4096, gt=0, description="points and tables in one request or live frame")
    max_images_mib: float = Field(
        65536, gt=0, description="images in one request, live frame or simulation, as sent"
    )
    max_memory_mib: float = Field(8192, gt=0, description="memory of one job or live session")
    max_seconds: float = Field(86400, gt=0, description="running time of one job")
    max_frame_seconds: float = Field(300, gt=0, description="running time of one live frame")
    max_jobs: int = Field(64, ge=1, description="a group's jobs that are uploading, waiting or running")
    max_sessions: int = Field(16, ge=0, description="a group's live sessions")
    max_storage_mib: float = Field(102400, gt=0, description="a group's references, results and jobs' inputs")


class Settings(GroupLimits):
    listen: str = Field("127.0.0.1:50051", description="HOST:PORT to listen on; port 0 picks a free one")
    data: Path = Field(
        user_data_path("scopescore"), description="the store's folder; by default ~/.local/share/scopescore"
    )
    database: str = Field("", repr=False, description="a postgresql:// URL; by default SQLite in the folder")
    tls_cert: Path | None = Field(None, description="the server's certificate chain, as PEM")
    tls_key: Path | None = Field(None, description="its private key, as PEM")
    allow_unencrypted: bool = Field(False, description="listen beyond loopback without TLS")
    allow_anonymous: bool = Field(False, description="listen beyond loopback while there are no tokens")
    plugins: list[str] | None = Field(
        None, description="the other packages whose plugins load; by default all"
    )
    workers: int = Field(work.cores(), ge=1, description="long jobs at a time; by default one for each core")
    dask: str = Field("", description="a Dask scheduler's address, to run long jobs on its cluster")
    dask_after_seconds: float = Field(
        5, gt=0, description="when a job with small inputs counts as long, and starts again on the cluster"
    )
    dask_wait_seconds: float = Field(
        600, gt=0, description="how long a job waits for a scheduler that is away"
    )
    cache_mib: float = Field(512, ge=0, description="each worker's memory for references and their indexes")
    retention_days: float | None = Field(None, gt=0, description="delete older runs; by default none")
    lease_seconds: float = Field(60, gt=0, description="how long a live session outlives its connection")
    idle_seconds: float = Field(86400, gt=0, description="how long a connected live session may be silent")
    takeover_seconds: float = Field(15, gt=0, description="when the jobs of a silent replica are run again")
    drain_seconds: float = Field(25, ge=0, description="how long running calls may go on after SIGTERM")
    prometheus: str = Field("", description="HOST:PORT for /metrics and /ready over HTTP; by default off")
    groups: dict[str, GroupLimits] = Field(
        {}, description="other values of the max_ settings, by group; it has no variable"
    )

    @classmethod
    def gather(cls, file: Path | None, flags: Mapping[str, Any]) -> "Settings":
        """From a TOML file, then SCOPESCORE_* variables, then flags; the later wins."""
        if not file and (named := os.environ.get("SCOPESCORE_CONFIG")):
            file = Path(named)
        try:
            given = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        except (OSError, ValueError) as error:
            raise InputError("INVALID_SETTINGS", f"cannot read {file}: {error}") from None
        for name in ("data", "tls_cert", "tls_key"):
            # Otherwise a command run from another folder would work on another store.
            if file and isinstance(given.get(name), str):
                given[name] = file.parent / Path(given[name]).expanduser()
        for variable, name in _VARIABLES.items():
            if text := os.environ.get(variable):
                given[name] = text
        given |= {name: value for name, value in flags.items() if value is not None}
        if isinstance(given.get("plugins"), str):
            given["plugins"] = given["plugins"].replace(",", " ").split()
        groups = given.get("groups")
        for group, limits in groups.items() if isinstance(groups, dict) else ():
            GroupLimits.parse(f"groups.{group}", limits)
        settings = cls.parse("server", given)
        if bool(settings.tls_cert) != bool(settings.tls_key):
            raise InputError("INVALID_SETTINGS", "TLS needs both tls_cert and tls_key")
        for name, address in {"listen": settings.listen, "prometheus": settings.prometheus}.items():
            host, _, port = address.rpartition(":")
            if (address or name == "listen") and not (host and port.isdecimal() and int(port) <= 65535):
                raise InputError("INVALID_SETTINGS", f"{name} must be HOST:PORT, not {address!r}")
        return settings.model_copy(update={"data": settings.data.expanduser().absolute()})

    def limits(self, group: str) -> GroupLimits:
        own = self.groups.get(group)
        return self.model_copy(update=own.model_dump(exclude_unset=True)) if own else self


_VARIABLES = {f"SCOPESCORE_{name.upper()}": name for name in Settings.model_fields if name != "groups"}


def unknown_variables() -> list[str]:
    """Those that look like ours, but mean nothing to a server or a client."""
    known = {*_VARIABLES, "SCOPESCORE_CONFIG", "SCOPESCORE_SERVER", "SCOPESCORE_TOKEN", "SCOPESCORE_CA"}
    return sorted(name for name in os.environ if name.startswith("SCOPESCORE_") and name not in known)
