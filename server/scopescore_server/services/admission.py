"""What is settled before a request's data is accepted: its references, its metrics and its group's limits."""

import asyncio
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from google.protobuf.struct_pb2 import Struct

from scopescore import engine
from scopescore.errors import InputError, ScopescoreError
from scopescore.plugin.registry import SIDES, Registry
from scopescore.tags import LONGEST_LABEL, MOST_TAGS
from scopescore.wire.hidden import encode_hidden
from scopescore.wire.inputs import decode_parameters
from scopescore.wire.spool import Spool
from scopescore.wire.unpacking import Unpacker
from scopescore_server import monitoring
from scopescore_server.services import streams
from scopescore_server.settings import MIB, GroupLimits, Settings
from scopescore_server.store import Store
from scopescore_server.store.ownership import Caller, check_storage
from scopescore_server.store.references import Reference

_MOST_METRICS = 200
_MOST_PARAMETER_BYTES = 2**18
"""They are read on the event loop, and come back in listings that other groups may see."""


@dataclass(eq=False)
class Ticket:
    """A place among a group's jobs or sessions, with scratch space. Leaving `with` gives both up."""

    caller: Caller
    limits: GroupLimits
    scratch: Path
    references: dict[str, Reference] = field(default_factory=dict)
    """By side."""
    hidden: Reference | None = None
    """The truth, if its rules bind this caller."""
    uploaded: int = 0
    """The bytes in its scratch space that the store has not charged to the group."""
    held: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, *_: object) -> None:
        self.held.close()


class Admission:
    def __init__(self, registry: Registry, store: Store, settings: Settings) -> None:
        self._registry, self._store, self._settings = registry, store, settings
        self._jobs: set[Ticket] = set()
        self._sessions: set[Ticket] = set()
        monitoring.JOBS.set_function(self._jobs.__len__)
        monitoring.SESSIONS.set_function(self._sessions.__len__)

    def job(self, caller: Caller) -> Ticket:
        most = self._settings.limits(caller.group).max_jobs
        if len(_of_group(self._jobs, caller)) >= most:
            raise ScopescoreError(
                "QUEUE_FULL", f"the group {caller.group} has {most} jobs here already; try again later"
            )
        return self._ticket(caller, self._jobs)

    def session(self, caller: Caller) -> Ticket:
        most = self._settings.limits(caller.group).max_sessions
        if len(_of_group(self._sessions, caller)) >= most:
            raise ScopescoreError(
                "TOO_MANY_SESSIONS", f"the group {caller.group} has {most} live sessions here already"
            )
        return self._ticket(caller, self._sessions)

    def resumed_job(self, caller: Caller) -> Ticket:
        """A place whatever the count, since the job was accepted before."""
        return self._ticket(caller, self._jobs)

    def scratch_in_use(self) -> list[Path]:
        return [ticket.scratch for ticket in self._jobs | self._sessions]

    def expecting(self, ticket: Ticket, head: Any) -> Unpacker:
        """Room for a job's upload, which counts as its group's storage from the moment it is declared."""
        caller, limits = ticket.caller, ticket.limits

        def claim(size: int) -> None:
            ticket.uploaded += size
            uploads = sum(job.uploaded for job in _of_group(self._jobs, caller))
            check_storage(caller.stored + uploads, limits.max_storage_mib * MIB)

        spool = _ClaimedSpool(ticket.scratch / "upload", claim)
        ticket.held.callback(spool.close)
        return streams.expecting(head, spool, limits)

    async def check(self, ticket: Ticket, request: Any) -> None:
        """Check a ScoreRequest or an Open. References get full names, and a hidden one sets the metrics."""
        checked_labels(request.tags)
        check_choice(request.metrics, request.parameters)
        for side in SIDES:
            message = getattr(request, side, None)
            if message is None or not message.HasField("reference"):
                continue
            if message.parts or message.HasField("source"):
                raise InputError("MALFORMED_MESSAGE", "a stored reference takes no parts and no source")
            reference = await asyncio.to_thread(self._store.references.find, ticket.caller, message.reference)
            ticket.references[side], message.reference = reference, reference.name
            if reference.hidden and not ticket.caller.owns(reference.owner):
                if side != "truth" or not hasattr(request, "result"):
                    raise hidden_from_caller(reference)
                ticket.hidden = reference
                _impose_rules(reference, request)
        engine.Request(self._registry, request.metrics, decode_parameters(request))

    def _ticket(self, caller: Caller, among: set[Ticket]) -> Ticket:
        ticket = Ticket(caller, self._settings.limits(caller.group), self._store.folder.scratch())
        check_storage(caller.stored, ticket.limits.max_storage_mib * MIB)
        among.add(ticket)
        ticket.held.callback(among.remove, ticket)
        ticket.held.callback(_remove_scratch, ticket.scratch)
        return ticket


class _ClaimedSpool(Spool):
    def __init__(self, path: Path, claim: Callable[[int], None]) -> None:
        super().__init__(path)
        self._claim = claim

    def reserve(self, name: str, size: int) -> None:
        self._claim(size)
        super().reserve(name, size)


def _of_group(tickets: set[Ticket], caller: Caller) -> list[Ticket]:
    return [ticket for ticket in tickets if ticket.caller.group == caller.group]


def _remove_scratch(path: Path) -> None:
    # Freeing gigabytes can take seconds.
    if path.exists():
        asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, path, True)


def hidden_from_caller(reference: Reference) -> ScopescoreError:
    return ScopescoreError(
        "REFERENCE_HIDDEN", f"{reference.name} is hidden, so it serves only as the truth of a batch call"
    )


def checked_labels(labels: Collection[str]) -> None:
    """Tags and request ids."""
    if len(labels) > MOST_TAGS or not all(
        0 < len(label) <= LONGEST_LABEL and label.isprintable() for label in labels
    ):
        raise InputError(
            "INVALID_NAME",
            f"tags (up to {MOST_TAGS}) and request ids have 1 to {LONGEST_LABEL} printable characters",
        )


def check_choice(names: Collection[str], parameters: Mapping[str, Struct]) -> None:
    """Refuse a choice of metrics or of a simulator that is too large even to look at."""
    if len(names) > _MOST_METRICS or len(parameters) > _MOST_METRICS:
        raise InputError("TOO_LARGE", f"at most {_MOST_METRICS} metrics or values can be named")
    size = sum(map(len, [*names, *parameters])) + sum(values.ByteSize() for values in parameters.values())
    if size > _MOST_PARAMETER_BYTES:
        raise InputError("TOO_LARGE", f"names and parameters may take {_MOST_PARAMETER_BYTES // 1024} KiB")


def _impose_rules(reference: Reference, request: Any) -> None:
    """A request may repeat the owner's choices, but is refused rather than silently overruled."""
    rules = reference.hidden
    assert rules
    given = decode_parameters(request)
    agrees = all(rules.parameters.get(name, {}).items() >= values.items() for name, values in given.items())
    if not agrees or not {*request.metrics, *given} <= {*rules.metrics}:
        raise ScopescoreError(
            "REFERENCE_HIDDEN",
            f"{reference.name} is hidden, and its owner has fixed the metrics and parameters; name none",
        )
    request.metrics[:] = rules.metrics
    for name, values in encode_hidden(rules).parameters.items():
        request.parameters[name].CopyFrom(values)
