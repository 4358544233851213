"""Each client's example against a real server, compared with the same work done in Python."""

import asyncio
import json
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import trustme

import scopescore
from scopescore import Masks, Points
from scopescore.v1 import live_pb2
from scopescore_server.store import Store
from tests.clients.echo_plugin import COLUMNS, checksum
from tests.clients.programs import CLIENTS, NEEDS, columns, example, run, run_node
from tests.servers import install_plugins, running_server


def grid(start, stop, jitter):
    i = np.arange(start, stop)
    xy = [100 * (i % 500) + jitter * (i % 41 - 20), 100 * (i // 500) + jitter * (i % 37 - 18)]
    return Points(np.column_stack(xy), unit="nm")


def cells(speed):
    frame, y, x = np.ogrid[:4, :1024, :1024]
    x = x + speed * frame
    inside = (x % 64 < 48) & (y % 64 < 48) & ~(bool(speed) & (frame == 3) & (x % 2 == 1))
    return Masks(np.where(inside, 1 + x // 64 + 32 * (y // 64), 0), "TYX")


def lines(title, scores):
    return {
        f"{title} {metric}.{name}": f"undefined ({score.undefined[name]})"
        if value is None
        else (value, score.units.get(name, ""))
        for metric, score in scores.items()
        for name, value in score.values.items()
    }


def refusal(call, *arguments):
    with pytest.raises(scopescore.InputError) as caught:
        call(*arguments)
    return f"INVALID_ARGUMENT {caught.value.reason}: {caught.value.message}"


@pytest.fixture(scope="module")
def expected():
    """What every example prints, apart from the lines that list the server's metrics."""
    truth = grid(0, 300_000, 0)
    assert truth.coordinates.nbytes > 4 * 2**20
    parameters = {"rmsmd": {"partners": True}, "detection": {"radius": 20}}
    large = scopescore.score(truth, grid(0, 300_000, 1), list(parameters), parameters)
    partners = large["rmsmd"].tables["result_partners"]
    parameters = {"instances": {"thresholds": [0.7, 0.9], "errors": True}}
    movie = scopescore.score(cells(0), cells(3), ["instances"], parameters)
    printed = {
        "table rows": (300_000, ""),
        "table total distance": (pytest.approx(partners["distance"].sum(), rel=1e-10), ""),
        "table last partner": (partners["partner"][-1], ""),
        "table last error": movie["instances"].tables["errors"]["error"][-1],
        "glance tp": (movie["instances"].tables["frames"]["tp"][0], ""),
    }
    with scopescore.live(truth, ["rmsmd"]) as session:
        for frame in (0, 1, 3):
            if frame == 3:
                printed["frame 2 refused"] = refusal(session.add, np.array([[np.nan, 0]]))
            update = session.add(grid(5000 * frame, 5000 * (frame + 1), 1))
            printed[f"frame {frame} own"] = (update.frame["rmsmd"].values["rmsmd"], "")
            printed[f"frame {frame} total"] = (update.total["rmsmd"].values["rmsmd"], "")
    empty = scopescore.score(grid(0, 10, 0), grid(0, 0, 0), ["rmsmd"])
    assert empty["rmsmd"].values["rmsmd"] is None
    for title, scores in {"points": large, "masks": movie, "live": session.scores, "empty": empty}.items():
        printed |= lines(title, scores)
    return printed


def check(finished, expected):
    assert finished.returncode == 0, finished.stderr
    printed = dict(line.split(" = ", 1) for line in finished.stdout.splitlines())
    assert set(printed.pop("metrics").split()) >= scopescore.metrics()["metrics"].keys()
    assert printed.pop("misspelt").startswith("INVALID_ARGUMENT UNKNOWN_METRIC: unknown metric 'rmsd'")
    for name, text in printed.items():
        number, _, unit = text.partition(" ")
        with suppress(ValueError):
            printed[name] = (float(number), unit)
    assert printed == expected
    assert "warning: 1 of 4 frames were refused" in finished.stderr


@pytest.fixture(params=NEEDS)
def program(request, tool):
    return example(request.param, tool)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """The address of a server with TLS and a token, and the environment that gets in."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    with running_server(
        SCOPESCORE_TLS_CERT=str(folder / "cert.pem"),
        SCOPESCORE_TLS_KEY=str(folder / "key.pem"),
        **install_plugins(folder, echo="tests.clients.echo_plugin"),
    ) as server:
        token = Store(server.data).tokens.create("microscope", "lab", False)
        yield server.address, {"SCOPESCORE_CA": str(folder / "ca.pem"), "SCOPESCORE_TOKEN": token}


@contextmanager
def cutting_relay(address, markers):
    """A way to `address` that loses the first answer to hold each of `markers`, and its connection too."""

    async def pump(reader, writer, watched):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                if watched and watched[0] in data:
                    del watched[0]
                    break
                writer.write(data)
                await writer.drain()
        writer.transport.abort()

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(*address.rsplit(":", 1))
        await asyncio.gather(pump(from_client, to_server, []), pump(from_server, to_client, markers))

    with asyncio.Runner() as runner:
        stop, listener = asyncio.Event(), runner.run(asyncio.start_server(relay, "127.0.0.1", 0))
        thread = threading.Thread(target=runner.run, args=[stop.wait()])
        thread.start()
        try:
            yield f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        finally:
            runner.get_loop().call_soon_threadsafe(stop.set)
            thread.join()
            listener.close()


def ended_early(server):
    return sum(
        event["event"] == "session_ended" and event["reason"] == "RUN_CANCELLED" for event in server.events()
    )


def test_numbers_are_pythons_over_tls_with_a_token(program, guarded, expected):
    address, environment = guarded
    check(run([*program, address], **environment), expected)


@pytest.mark.parametrize("language", NEEDS)
def test_columns_of_every_type_cross_unchanged(language, tool, guarded):
    address, environment = guarded
    finished = run([*columns(language, tool), address], **environment)
    assert finished.returncode == 0, finished.stderr
    printed = finished.stdout.splitlines()
    sent = [np.arange(100_000) % [[3], [5], [7]], [[0, 0, 0, 0, 70000, 70000]], [[1, 40000]]]
    assert list(map(float, printed[:3])) == list(map(checksum, sent))
    for line, column in zip(printed[3:], COLUMNS.values(), strict=True):
        kind = str if column.dtype.kind == "U" else float
        np.testing.assert_array_equal(list(map(kind, line[1:-1].split(", "))), column.astype(kind))


def test_a_live_session_survives_the_loss_of_its_opening_an_update_and_its_scores(program, server, expected):
    before = ended_early(server)
    opened = live_pb2.Opened(lease_seconds=60, window=1024).SerializeToString()
    markers = [opened, b"NON_FINITE_COORDINATE", b"frames_not_scored"]
    with cutting_relay(server.address, markers) as address:
        check(run([*program, address]), expected)
    assert not markers
    assert ended_early(server) == before + 1


@pytest.mark.parametrize(
    ("token", "complaint"),
    [
        ("scs_wrong", "UNAUTHENTICATED TOKEN_INVALID: "),
        ("scs_wrong\ntoken", "INVALID_ARGUMENT INVALID_TOKEN: "),
    ],
)
def test_a_bad_token_is_explained_and_not_shown(program, guarded, token, complaint):
    address, environment = guarded
    finished = run([*program, address], **environment | {"SCOPESCORE_TOKEN": token})
    assert (finished.returncode, finished.stdout) == (1, "")
    assert complaint in finished.stderr
    assert "scs_wrong" not in finished.stderr


def test_a_server_of_another_authority_is_not_trusted(program, guarded, tmp_path):
    address, environment = guarded
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    finished = run([*program, address], **environment | {"SCOPESCORE_CA": str(tmp_path / "other.pem")})
    assert (finished.returncode, finished.stdout) == (1, "")
    assert "UNAVAILABLE UNAVAILABLE: " in finished.stderr


def test_a_certificate_for_another_name_is_not_trusted(program, guarded):
    address, environment = guarded
    finished = run([*program, address.replace("127.0.0.1", "localhost")], **environment)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert "UNAVAILABLE UNAVAILABLE: " in finished.stderr


def test_a_token_goes_unencrypted_only_to_loopback(program, server):
    # 0.0.0.0 does not count as loopback, yet without the guard the call would reach only our own server.
    beyond = run([*program, server.address.replace("127.0.0.1", "0.0.0.0")], SCOPESCORE_TOKEN="scs_wrong")
    assert "INVALID_ARGUMENT INSECURE_TOKEN: " in beyond.stderr
    assert (
        "UNAUTHENTICATED TOKEN_INVALID: "
        in run([*program, server.address], SCOPESCORE_TOKEN="scs_wrong").stderr
    )


def test_node_takes_frames_of_masks_without_waiting_for_each(server, tool):
    script = """
        import { Client, masks } from "scopescore-client";
        const client = new Client(process.argv[1]);
        const session = await client.live(null, ["instances"]);
        const truth = masks([[1, 1, 0, 2]], 2, 2);
        const frames = [[1, 1, 0, 0], [null, 0, 0, 0], [7, 7, 0, 3]];
        const answers = frames.map((labels) => session.add(masks([labels], 2, 2), { truth }));
        const told = (await Promise.allSettled(answers)).map(({ value, reason }) =>
            value ? [value.first, value.total.metrics.instances.values.tp] : reason.reason);
        await session.finish();
        console.log(JSON.stringify([...told, await session.add(truth).catch(({ reason }) => reason)]));
        client.close();
    """
    told = json.loads(run_node(script, tool, server.address))
    assert told == [[0, 1], "INVALID_LABEL", [2, 3], "SESSION_ENDED"]


def test_the_lock_file_names_no_registry():
    packages = json.loads((CLIENTS / "node/package-lock.json").read_text(encoding="utf-8"))["packages"]
    assert not [name for name, package in packages.items() if "resolved" in package]
