"""Broken connections, leases, limits and crashes, on real servers."""

import os
import re
import time
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest

import scopescore
from scopescore import InputError, Points, ScopescoreError, work
from scopescore.v1 import data_pb2, live_pb2, scoring_pb2_grpc
from scopescore.wire.inputs import encode_input
from scopescore.wire.packing import Packer
from scopescore_server.store import Store
from tests.live.movies import assert_same, events
from tests.live.proxy import Proxy
from tests.servers import running_server

Request = live_pb2.LiveRequest
POINT = [[3, 4]]


@pytest.fixture(scope="module")
def strict(with_sample_plugin):
    """A server with short patience and room for two sessions."""
    limits = {"LEASE_SECONDS": 1, "MAX_SESSIONS": 2, "MAX_POINTS_MIB": 1}
    settings = {f"SCOPESCORE_{name}": str(value) for name, value in limits.items()}
    with running_server(**with_sample_plugin, **settings) as server:
        yield server


def reason_of(call, *arguments):
    with pytest.raises(ScopescoreError) as caught:
        call(*arguments)
    return caught.value.reason


def worker_of(session):
    return psutil.Process(events(session.add(POINT).frame, "probe_started")[0]["pid"])


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("seed", range(3))
def test_cuts_lose_and_repeat_nothing(server, seed):
    rng = np.random.default_rng(seed)
    truth, parameters = rng.random((300, 2)), {"rmsmd": {"partners": True}}
    # The large frames go in several pieces, and so do the final tables.
    frames = [rng.random((rng.choice([5, 500, 70_000], p=[0.5, 0.4, 0.1]), 2)) for _ in range(40)]
    frames[-1] = rng.random((70_000, 2))
    with Proxy(server.address) as proxy, scopescore.connect(proxy.address) as remote:
        with remote.live(truth, "rmsmd", parameters) as session:
            futures = []
            for start in range(0, len(frames), 4):
                burst, direction = frames[start : start + 4], rng.choice(["up", "down"])
                bytes_due = sum(frame.nbytes for frame in burst) if direction == "up" else 600
                proxy.cut_after(direction, int(rng.integers(bytes_due)))
                futures += [session.submit(frame) for frame in burst]
                futures[-1].result(60)
            proxy.cut_after(*[("up", 3), ("down", 40), ("down", 900_000)][seed])
        assert proxy.cuts == 11
    updates = [future.result() for future in futures]
    assert [update.first for update in updates] == list(range(len(frames)))
    counted = [update.total["rmsmd"].values["result_points"] for update in updates]
    assert counted == np.cumsum([len(frame) for frame in frames]).tolist()
    assert_same(session.scores, scopescore.score(truth, np.concatenate(frames), "rmsmd", parameters))


@pytest.mark.parametrize(
    ("direction", "count", "listed"),
    [("up", 30, False), ("up", 30, True), ("up", 400_000, True), ("down", None, True)],
)
def test_an_opening_that_is_cut_off_is_tried_again_and_takes_one_place(strict, direction, count, listed):
    truth, tag = np.random.default_rng(0).random((50_000, 2)), f"cut-{direction}-{count}-{listed}"
    with Proxy(strict.address) as proxy, scopescore.connect(proxy.address) as remote:
        remote.live(POINT, "rmsmd") if listed else remote.history.list()
        proxy.cut_after(direction, count) if count else proxy.cut_at(re.compile(rb"\n [0-9a-f]{32}"))
        with remote.live(truth, "rmsmd", tags=tag) as session, remote.live(POINT, "rmsmd") as second:
            assert proxy.cuts == 1
            assert session.add(truth[::-1]).total["rmsmd"].values["rmsmd"] == 0
            second.add(POINT)
        assert [run["state"] for run in remote.history.list([tag])] == ["finished"]


def test_a_server_that_is_not_there_is_told_at_once(strict):
    with Proxy(strict.address) as proxy, scopescore.connect(proxy.address, timeout=20) as remote:
        session, proxy.refusing = remote.live(POINT, "rmsmd"), True
        proxy.cut()
        assert reason_of(remote.metrics) == "UNAVAILABLE"
        assert reason_of(session.__enter__) == "UNAVAILABLE"


def test_a_first_frame_needs_no_connection_to_be_read(server):
    with Proxy(server.address) as proxy, scopescore.connect(proxy.address) as remote:
        with remote.live(Points([[0, 0]]), "rmsmd") as session:
            proxy.refusing = True
            proxy.cut()
            future, proxy.refusing = session.submit(POINT), False
        assert future.result().total["rmsmd"].values["rmsmd"] == 5


def test_a_name_that_has_frames_is_not_opened_again(server):
    def opening(name):
        return Request(open=live_pb2.Open(truth=encode_input(Points([[0, 0]]), Packer()), session=name))

    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        live = scoring_pb2_grpc.ScoringStub(channel).Live
        list(live(iter([opening("n" * 32), *frame(0), Request(end=data_pb2.End())])))
        for name, words in (("n" * 32, "resume it"), ("short", "is random")):
            with pytest.raises(grpc.RpcError, match=words):
                list(live(iter([opening(name)])))


def test_a_name_that_is_opened_again_is_scored_against_the_new_truth(strict):
    def opening(x):
        truth = encode_input(Points([[x, 0]]), packer := Packer(0))
        head = live_pb2.Open(truth=truth, metrics=["rmsmd"], session="r" * 32, tags=["again"])
        return [Request(open=head), *(Request(piece=piece) for piece in packer.pieces())]

    with grpc.insecure_channel(strict.address, [("grpc.enable_http_proxy", 0)]) as channel:
        live = scoring_pb2_grpc.ScoringStub(channel).Live
        for _ in range(3):
            with pytest.raises(grpc.RpcError, match="can be resumed"):
                list(live(iter(opening(3))))
        *_, last = live(iter([*opening(0), *frame(0), Request(end=data_pb2.End())]))
    assert {value.name: value.number for value in last.scores.metrics[0].values}["rmsmd"] == 5
    with scopescore.connect(strict.address) as remote:
        assert [run["state"] for run in remote.history.list(["again"])] == ["finished"]


def test_final_scores_arrive_though_they_cannot_be_stored(caplog):
    result = np.random.default_rng(0).random((100_000, 2))
    with running_server() as server, scopescore.connect(server.address) as remote:
        with remote.live(POINT, "rmsmd", parameters := {"rmsmd": {"partners": True}}) as session:
            session.add(result)
            with Store(server.data).database.writing() as connection:
                connection.exec_driver_sql("DROP TABLE runs")
        assert "the history may lack them" in caplog.text
    assert_same(session.scores, scopescore.score(POINT, result, "rmsmd", parameters))


def test_a_cut_while_the_worker_is_busy(server):
    with Proxy(server.address) as proxy, scopescore.connect(proxy.address) as remote:
        with remote.live(None, "probe", {"probe": {"does": "wait", "seconds": 0.2}}) as session:
            future = session.submit(POINT)
            time.sleep(0.1)
            proxy.cut()
            assert future.result(60).total["probe"].values == {"blocks": 1, "total": 7}
        assert session.scores["probe"].values == {"blocks": 1, "total": 7}


def test_a_lease_runs_out_and_frees_the_worker(strict):
    with Proxy(strict.address) as proxy, scopescore.connect(proxy.address) as remote:
        session = remote.live(None, "probe", tags="leased")
        worker = worker_of(session)
        proxy.refusing = True
        proxy.cut()
        assert session.submit(POINT).exception(30).reason == "UNAVAILABLE"
        assert reason_of(session.finish) == "UNAVAILABLE"
        wait_until(lambda: not worker.is_running())
    with scopescore.connect(strict.address) as remote:
        wait_until(lambda: remote.history.list(["leased"]))
        assert remote.history.list(["leased"])[0]["state"] == "failed"


def test_a_silent_session_expires():
    with running_server(SCOPESCORE_IDLE_SECONDS="1") as server, scopescore.connect(server.address) as remote:
        session = remote.live(POINT, "rmsmd").__enter__()
        server.wait_for("session_ended", seconds=30, reason="SESSION_EXPIRED")
        # As an InputError it would pass for one bad frame, and `with` and `watch` would carry on.
        for call in (lambda: session.submit(POINT).result(30), lambda: session.__exit__(None)):
            with pytest.raises(ScopescoreError) as caught:
                call()
            assert (caught.type, caught.value.reason) == (ScopescoreError, "SESSION_EXPIRED")


def test_ended_sessions_do_not_pile_up():
    def held():
        links = Path(f"/proc/{server.process.pid}/fd").glob("*")
        return sum(os.path.realpath(link).startswith(str(server.data / "files")) for link in links)

    def resumed(name):
        resume = Request(resume=live_pb2.Resume(session=name, received=1))
        return next(scoring_pb2_grpc.ScoringStub(channel).Live(iter([resume]))).opened.session

    names, result = [], np.random.default_rng(0).random((100_000, 2))
    with (
        running_server(SCOPESCORE_MAX_SESSIONS="2", SCOPESCORE_LEASE_SECONDS="600") as server,
        scopescore.connect(server.address) as remote,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        for _ in range(8):
            with remote.live(POINT, "rmsmd", {"rmsmd": {"partners": True}}) as session:
                session.add(result)
            names.append(session._backend._opening.session)
        assert held() == (3 if psutil.LINUX else 0)
        assert [resumed(name) for name in names[-3:]] == names[-3:]
        with pytest.raises(grpc.RpcError, match="in the history"):
            resumed(names[-4])
        assert [run["state"] for run in remote.history.list()] == ["finished"] * 8


def test_the_session_limit_and_what_frees_a_place(strict):
    with scopescore.connect(strict.address) as remote:
        sessions = [remote.live(POINT, "rmsmd").__enter__() for _ in range(2)]
        for end in (lambda session: session.close(), lambda session: session.finish()):
            assert reason_of(remote.live(POINT, "rmsmd").__enter__) == "TOO_MANY_SESSIONS"
            sessions[0].add(POINT)
            end(sessions.pop(0))
            sessions.append(remote.live(POINT, "rmsmd").__enter__())
        for session in sessions:
            session.close()


def test_closing_stops_a_frame_that_never_ends(remote):
    session = remote.live(None, "probe", {"probe": {"does": "spin", "seconds": 600}}, tags="spinning")
    future = session.submit(POINT)
    time.sleep(0.1)
    session.close()
    assert future.exception(0).reason == "SESSION_ENDED"
    assert [run["state"] for run in remote.history.list(["spinning"])] == ["cancelled"]


def test_a_crash_ends_only_its_own_session(remote):
    with remote.live([[0, 0]], "rmsmd") as other:
        other.add(POINT)
        crashing = remote.live(None, "probe", {"probe": {"does": "segfault"}})
        assert reason_of(crashing.add, POINT) == "WORKER_CRASHED"
        assert reason_of(crashing.finish) == "WORKER_CRASHED"
        assert other.add(POINT).total["rmsmd"].values["result_points"] == 2


def test_a_metric_that_raises_costs_no_other_its_score(remote):
    with remote.live([[0, 0]], ["probe", "rmsmd"], {"probe": {"does": "raise"}}) as session:
        for _ in range(2):
            assert session.add(POINT).total["probe"].error.reason == "METRIC_FAILED"
    assert session.scores["rmsmd"].values["rmsmd"] == 5


def test_a_frame_over_the_limit_costs_only_itself(strict):
    with scopescore.connect(strict.address) as remote, remote.live([[0, 0]], "rmsmd") as session:
        with pytest.raises(InputError, match=r"the limit is 1\.0 MiB"):
            session.add(np.full((100_000, 2), 0.1))
        assert session.add(POINT).first == 1


def test_a_closed_connection_ends_its_sessions(server):
    with scopescore.connect(server.address) as remote:
        session = remote.live([[0, 0]], "rmsmd")
        session.add(POINT)
    assert reason_of(session.add, POINT) == "SESSION_ENDED"
    session.close()


def test_an_upload_that_is_cut_off_leaves_no_file_open(server):
    def watch(stage, done, total):
        if stage == "uploading" and done == total - 1:
            wait_until(spooled)
            raise work.Cancelled

    def spooled():
        files = psutil.Process(server.process.pid).open_files()
        return [file for file in files if file.path.endswith("upload")]

    with scopescore.connect(server.address) as remote, pytest.raises(work.Cancelled):
        remote.score(POINT, np.zeros((200_000, 2)), "rmsmd", progress=watch)
    # psutil leaves out deleted files, whose space is the point here.
    descriptors = Path(f"/proc/{server.process.pid}/fd")
    wait_until(lambda: not any("upload" in os.path.realpath(link) for link in descriptors.glob("*")))


def frame(sequence, room=100):
    """The messages of a frame with one point, whose coordinates are deferred if there is no `room`."""
    packer = Packer(room)
    head = live_pb2.Frame(sequence=sequence, result=encode_input(Points(POINT), packer))
    return [Request(frame=head), *(Request(piece=piece) for piece in packer.pieces())]


def test_the_stream_as_another_client_sees_it(server):
    opening = Request(open=live_pb2.Open(truth=encode_input(Points([[0, 0]]), Packer())))
    (head, piece), end = frame(2, room=0), Request(end=data_pb2.End())
    too_long = Request(piece=data_pb2.Piece(name=piece.piece.name, data=bytes(99)))
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        live = scoring_pb2_grpc.ScoringStub(channel).Live
        # A frame without its piece, one with too much, and a stream that stops before a piece.
        call = live(iter([opening, *frame(0), frame(1, 0)[0], head, too_long, piece, frame(3, 0)[0]]))
        name = next(call).opened.session
        assert [next(call).update.error.reason for _ in range(3)] == [
            "",
            "UPLOAD_INCOMPLETE",
            "UPLOAD_TOO_LONG",
        ]
        with pytest.raises(grpc.RpcError, match="can be resumed"):
            next(call)

        def resumed(received, *messages):
            resume = Request(resume=live_pb2.Resume(session=name, received=received))
            return list(live(iter([resume, *messages])))[1:]

        for wrong in ([9], [3, *frame(5)], [3, piece]):
            with pytest.raises(grpc.RpcError) as caught:
                resumed(*wrong)
            assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        *updates, final = resumed(2, *frame(0), *frame(3, 0), end)
        assert [(answer.update.sequence, answer.update.first) for answer in updates] == [(2, 0), (3, 3)]
        assert resumed(4, end) == [final]
        assert {value.name: value.count for value in final.scores.metrics[0].values}["result_points"] == 2


def test_only_its_own_group_resumes_or_abandons_a_session():
    opening = Request(open=live_pb2.Open(truth=encode_input(Points([[0, 0]]), Packer())))
    with (
        running_server() as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        tokens = Store(server.data).tokens
        secrets = {group: tokens.create(group, group, False) for group in ("ours", "theirs")}

        def call(group, *messages):
            metadata = [("authorization", f"Bearer {secrets[group]}")]
            return scoring_pb2_grpc.ScoringStub(channel).Live(iter(messages), metadata=metadata)

        name = next(call("ours", opening)).opened.session
        resume = Request(resume=live_pb2.Resume(session=name))
        abandon = Request(abandon=live_pb2.Abandon(session=name))
        assert list(call("theirs", abandon)) == []
        with pytest.raises(grpc.RpcError, match="has expired"):
            next(call("theirs", resume))
        assert next(call("ours", resume)).opened.session == name
        list(call("ours", abandon))
        with pytest.raises(grpc.RpcError, match="has expired"):
            next(call("ours", resume))
