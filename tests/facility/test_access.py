from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import scopescore
from scopescore.remote.connection import guarded, is_loopback
from scopescore.v1 import admin_pb2, live_pb2, scoring_pb2, store_pb2
from scopescore.wire.inputs import encode_input
from scopescore.wire.packing import Packer
from tests.facility.common import RESULT, TRUTH, eventually, probe, reason, starts
from tests.servers import run_command

SERVICES = [
    service
    for module in (scoring_pb2, store_pb2, admin_pb2, reflection_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
]
METHODS = {method.name: method for service in SERVICES for method in service.methods}


def call(server, name, token, *requests):
    """The status and all answers of any RPC, made as a stream."""
    path = f"/{METHODS[name].containing_service.full_name}/{name}"
    messages = [request.SerializeToString() for request in requests] or [b""]
    with grpc.insecure_channel(server.address) as channel:
        answers = channel.stream_stream(path)(
            iter(messages), metadata=[("authorization", f"Bearer {token}")] if token else []
        )
        try:
            return "OK", b"".join(answers)
        except grpc.RpcError as error:
            return error.code().name, b""


def test_the_list_of_rpcs_is_the_servers_own(server):
    with grpc.insecure_channel(server.address) as channel:
        served = set(ProtoReflectionDescriptorDatabase(channel).get_services())
    assert served == {service.full_name for service in SERVICES} | {"grpc.health.v1.Health"}


@pytest.mark.parametrize("name", METHODS)
def test_every_rpc_refuses_a_missing_wrong_or_revoked_token(facility, name):
    revoked = facility.store.tokens.create("leaver", "lab", admin=True)
    facility.store.tokens.revoke("leaver")
    valid = facility.token("lab")
    for token in (None, valid[:-1], revoked):
        assert call(facility.server, name, token)[0] == "UNAUTHENTICATED"
    is_admin_call = METHODS[name].containing_service.name == "Admin"
    assert call(facility.server, name, valid)[0] in (
        ["PERMISSION_DENIED"] if is_admin_call else ["OK", "INVALID_ARGUMENT"]
    )


def test_no_rpc_gives_another_groups_token_anything(facility):
    owner, stranger = facility.group(), facility.token("stranger")
    name = owner.references.add("t", TRUTH)["name"]
    run = owner.score(f"ref:{name}", RESULT).provenance["run"]
    score = scoring_pb2.ScoreRequest(truth={"reference": name}, result=encode_input(RESULT, Packer()))
    upload = [scoring_pb2.ScoreStreamRequest(header=score), scoring_pb2.ScoreStreamRequest(end={})]
    aimed = {
        "Score": [score],
        "ScoreStream": upload,
        "Submit": upload,
        "Live": [live_pb2.LiveRequest(open={"truth": {"reference": name}})],
        "Simulate": [scoring_pb2.SimulateRequest(name="noise", inputs={"spots": {"reference": name}})],
        "AddReference": [
            store_pb2.AddReferenceRequest(header={"name": "copy", "data": {"reference": name}}),
            store_pb2.AddReferenceRequest(end={}),
        ],
        "GetReference": [store_pb2.GetReferenceRequest(name=name)],
        "DeleteReference": [store_pb2.DeleteReferenceRequest(name=name)],
        "Share": [store_pb2.ShareRequest(reference=name, groups=["*"])],
        **{rpc: [store_pb2.GetRunRequest(id=run)] for rpc in ("GetRun", "CancelRun", "DeleteRun")},
        **{rpc: [] for rpc in ("CreateToken", "ListTokens", "RevokeToken")},
    }
    listings = ["ListMetrics", "ListReferences", "ListRuns", "ServerReflectionInfo"]
    assert {*aimed, *listings} == METHODS.keys()
    for rpc, requests in aimed.items():
        assert call(facility.server, rpc, stranger, *requests)[0] in (
            "NOT_FOUND",
            "PERMISSION_DENIED",
            "INVALID_ARGUMENT",
        ), rpc
    for rpc in listings:
        assert owner.group.encode() not in call(facility.server, rpc, stranger)[1]
    assert owner.history.get(run)["state"] == "finished"


def test_an_upload_that_the_server_refuses_has_not_failed_by_itself():
    failures = []
    messages = guarded(iter("ab"), failures.append)
    next(messages)
    messages.close()
    assert failures == []


def test_health_needs_no_token(facility):
    with grpc.insecure_channel(facility.server.address) as channel:
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1


def test_tokens_are_hashed_never_logged_and_revoked_in_mid_call(facility):
    admin, before = facility.group(admin=True), len(starts(facility.server))
    secret = admin.tokens.create("visitor", "guests")
    assert reason(admin.tokens.create, "visitor") == "NAME_TAKEN"
    with scopescore.connect(facility.server.address, token=secret) as visitor, ThreadPoolExecutor() as pool:
        running = pool.submit(reason, visitor.score, *probe("wait", 120))
        eventually(lambda: starts(facility.server)[before:])
        admin.tokens.revoke("visitor")
        assert running.result() == "TOKEN_INVALID"
    written = [facility.server.log, *(path for path in facility.data.rglob("*") if path.is_file())]
    assert not any(secret.encode() in path.read_bytes() for path in written)
    assert secret not in str(admin.tokens.list())


def test_the_first_token_closes_an_open_server_for_good(sqlite_site):
    anonymous = sqlite_site.client(sqlite_site.serve())
    assert reason(anonymous.tokens.create, "intruder") == "ADMIN_ONLY"
    sqlite_site.store.tokens.create("first", "lab", admin=False)
    sqlite_site.store.tokens.revoke("first")
    assert reason(anonymous.metrics) == "TOKEN_MISSING"


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "ca.pem", ["--tls-cert", tmp_path / "server.pem", "--tls-key", tmp_path / "server.pem"]


def test_tls(sqlite_site, tls):
    ca, options = tls
    token, address = sqlite_site.token("lab"), sqlite_site.serve(*options).address
    with scopescore.connect(address, token=token, ca=ca) as remote:
        assert remote.score([[0]], [[2]])["rmsmd"].values["rmsmd"] == 2
    by_another_name = address.replace("127.0.0.1", "localhost")
    for mistaken, authority, hint in (
        (address, None, "if it uses TLS"),
        (f"https://{address}", None, "set --ca"),
        (by_another_name, ca, "the name that is on its certificate"),
        (sqlite_site.serve().address, ca, "does not use TLS"),
    ):
        with (
            scopescore.connect(mistaken, token=token, ca=authority) as remote,
            pytest.raises(scopescore.ScopescoreError, match=hint),
        ):
            remote.metrics()
    assert reason(scopescore.connect, address, ca=__file__) == "UNREADABLE_FILE"


def test_a_name_that_is_only_the_certificates_common_name_gets_the_hint(sqlite_site, tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1", common_name="localhost").private_key_and_cert_chain_pem.write_to_path(
        pem
    )
    address = sqlite_site.serve("--tls-cert", pem, "--tls-key", pem).address
    with (
        scopescore.connect(address.replace("127.0.0.1", "localhost"), ca=ca) as remote,
        pytest.raises(scopescore.ScopescoreError, match="the name that is on its certificate"),
    ):
        remote.metrics()


def test_a_certificate_without_its_key_is_a_faulty_setting(tmp_path, tls):
    ca, options = tls
    done = run_command(
        "serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "store", *options, "--tls-cert", ca
    )
    assert (done.returncode, "its own PEM key" in done.stderr) == (2, True)


def test_the_server_will_not_listen_beyond_loopback_unprotected(tmp_path, tls):
    serve = ["serve", "--listen", "0.0.0.0:0", "--data", tmp_path / "store"]
    for options, lacking in (
        ([], "TLS"),
        (["--allow-anonymous"], "TLS"),
        (["--allow-unencrypted"], "tokens"),
        (tls[1], "tokens"),
    ):
        done = run_command(*serve, *options)
        assert done.returncode == 2
        assert f"needs {lacking}" in done.stderr


def test_a_token_never_leaves_the_machine_unencrypted():
    # The refusal comes before any channel is made.
    assert reason(scopescore.connect, "scores.invalid:50051", token="secret") == "INSECURE_TOKEN"
    assert all(map(is_loopback, ["127.0.0.1:1", "127.8.0.1:1", "localhost:1", "[::1]:1"]))
    assert not any(
        map(
            is_loopback,
            ["0.0.0.0:1", "[::]:1", "localhost.invalid:1", "127.0.0.1.invalid:1", "127.0.0.1:1,x:1", ":1"],
        )
    )
