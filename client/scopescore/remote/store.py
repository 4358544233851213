"""What a server keeps: references, the history of its runs, and tokens. Listings are JSON data."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from google.protobuf.message import Message

from scopescore import arguments, readers, work
from scopescore.data import Input
from scopescore.events import relay
from scopescore.remote.connection import Connection, upload
from scopescore.scores import Scores
from scopescore.v1 import admin_pb2, admin_pb2_grpc, store_pb2, store_pb2_grpc
from scopescore.wire.hidden import Hidden, decode_hidden, encode_hidden
from scopescore.wire.inputs import decode_input, encode_input
from scopescore.wire.packing import Packer
from scopescore.wire.results import decode_scores, decode_values
from scopescore.wire.status import decode_error
from scopescore.wire.structs import decode_struct
from scopescore.wire.unpacking import Unpacker

Listed = dict[str, Any]

_ROW_BYTES = 2**17
"""What is not deferred lies in a row of the database, where more than this is slower than a file."""


class References:
    """Ground truths on the server. A name is [GROUP/]NAME[@VERSION], and by default the latest version."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._stub = connection, store_pb2_grpc.StoreStub(connection.channel)

    def add(
        self,
        name: str,
        data: object,
        settings: Mapping[str, Any] | None = None,
        *,
        description: str = "",
        shared: Sequence[str] = (),
        hidden: Mapping[str, Any] | None = None,
        progress: work.Watcher | None = None,
    ) -> Listed:
        """Store `data`, read with these reader `settings`, as the next version of `name`.

        `shared` lists the other groups that can use it, where "*" is all. `hidden` has the fields of Hidden.
        """
        packer = Packer(_ROW_BYTES)
        header = store_pb2.NewReference(
            name=_bare(name),
            hidden=None if hidden is None else encode_hidden(Hidden.parse("hidden", hidden)),
            data=encode_input(readers.load(data, settings or {}, side="truth"), packer),
            description=description,
            shared=arguments.names(shared),
        )
        with work.limit(watcher=progress):
            messages = upload(store_pb2.AddReferenceRequest, header, packer)
            answer = self._connection.call(self._stub.AddReference, messages)
        _warn_of(answer.unknown_groups)
        return _reference(answer.reference)

    def list(self) -> Sequence[Listed]:
        pages = _pages(self._connection, self._stub.ListReferences, store_pb2.ListReferencesRequest())
        return [_reference(reference) for page in pages for reference in page.references]

    def get(self, name: str) -> Input:
        return decode_input(
            *self._connection.stream(self._stub.GetReference, store_pb2.GetReferenceRequest(name=_bare(name)))
        )

    def share(self, name: str, groups: Sequence[str]) -> None:
        """Let just these other groups use it."""
        request = store_pb2.ShareRequest(reference=_bare(name), groups=arguments.names(groups))
        _warn_of(self._connection.call(self._stub.Share, request).unknown_groups)

    def delete(self, name: str) -> None:
        """Delete NAME@VERSION."""
        self._connection.call(self._stub.DeleteReference, store_pb2.DeleteReferenceRequest(name=_bare(name)))


class History:
    """The server's runs."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._stub = connection, store_pb2_grpc.StoreStub(connection.channel)

    def list(self, tags: Sequence[str] = (), most: int | None = 50) -> Sequence[Listed]:
        """The newest runs that have all these tags, with their values."""
        request = store_pb2.ListRunsRequest(tags=arguments.names(tags), page_size=min(most or 200, 200))
        pages = _pages(self._connection, self._stub.ListRuns, request)
        return [*islice((_run(run) for page in pages for run in page.runs), most)]

    def get(self, run: str) -> Listed:
        """One run as it stands, with its values."""
        return _run(self._fetch(run, wait=False)[0])

    def scores(self, run: str) -> Scores:
        """Wait for a run to end, and give its whole result or raise its error."""
        message, unpacker = self._fetch(run, wait=True)
        if message.HasField("error"):
            raise decode_error(message.error)
        scores = decode_scores(message.scores, unpacker)
        relay(scores.logs)
        return scores

    def cancel(self, run: str) -> Listed:
        return _run(self._connection.call(self._stub.CancelRun, store_pb2.CancelRunRequest(id=run)).run)

    def share(self, run: str, groups: Sequence[str]) -> None:
        """Let just these other groups see it."""
        request = store_pb2.ShareRequest(run=run, groups=arguments.names(groups))
        _warn_of(self._connection.call(self._stub.Share, request).unknown_groups)

    def delete(self, run: str) -> None:
        self._connection.call(self._stub.DeleteRun, store_pb2.DeleteRunRequest(id=run))

    def _fetch(self, run: str, wait: bool) -> tuple[store_pb2.Run, Unpacker]:
        return self._connection.stream(self._stub.GetRun, store_pb2.GetRunRequest(id=run, wait=wait))


class Tokens:
    """Who may call the server. This needs an admin token."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._stub = connection, admin_pb2_grpc.AdminStub(connection.channel)

    def create(self, name: str, group: str = "", *, admin: bool = False) -> str:
        """A new token's secret, which cannot be shown again."""
        request = admin_pb2.CreateTokenRequest(token=admin_pb2.Token(name=name, group=group, admin=admin))
        return str(self._connection.call(self._stub.CreateToken, request).secret)

    def list(self) -> Sequence[Listed]:
        answer = self._connection.call(self._stub.ListTokens, admin_pb2.ListTokensRequest())
        return [
            {"name": token.name, "group": token.group, "admin": token.admin}
            | _times(token, "created", "revoked")
            for token in answer.tokens
        ]

    def revoke(self, name: str) -> None:
        self._connection.call(self._stub.RevokeToken, admin_pb2.RevokeTokenRequest(name=name))


def _warn_of(unknown: Sequence[str]) -> None:
    if unknown:
        message = (
            f"it is shared with {', '.join(unknown)}, but no token is of such a group; check the spelling"
        )
        relay([{"level": "warning", "event": "unknown_groups", "message": message}])


def _pages(connection: Connection, method: Any, request: Any) -> Iterator[Any]:
    while True:
        yield (page := connection.call(method, request))
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def _bare(name: str) -> str:
    """A reference's name, also as it is written for scoring."""
    return name.removeprefix(arguments.REFERENCE_PREFIX)


def _reference(message: store_pb2.Reference) -> Listed:
    return {
        "name": message.name,
        **_times(message, "created"),
        "description": message.description,
        "hidden": decode_hidden(message.hidden).model_dump() if message.HasField("hidden") else None,
        "contents": decode_struct(message.contents),
        "shared": [*message.shared],
    }


def _run(message: store_pb2.Run) -> Listed:
    return {
        **{name: getattr(message, name) for name in ("id", "kind", "state", "owner", "user", "request_id")},
        **_times(message, "created", "ended"),
        "tags": [*message.tags],
        "request": decode_struct(message.request),
        "values": {score.name: decode_values(score)[0] for score in message.scores.metrics},
        "error": decode_error(message.error).to_dict() if message.HasField("error") else None,
    }


def _times(message: Message, *names: str) -> dict[str, str | None]:
    return {name: getattr(message, name).ToJsonString() if message.HasField(name) else None for name in names}
