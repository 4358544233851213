"""Live sessions and uploads, beside a bare gRPC echo and sink in another process."""

import itertools
import queue
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import numpy as np
import trustme

import scopescore
from benchmarks.harness import duration, heading, row, verdict
from scopescore import Masks, Points, work
from scopescore.wire.packing import PIECE_BYTES
from scopescore_server.store import Store
from tests.cells.scenes import label_pair
from tests.servers import ROOT, running_server

TRUTH, FRAME, FIELD = 100_000, 1000, 50_000
rng = np.random.default_rng(0)


@contextmanager
def servers(secure):
    """A client of our server and a channel to the bare one. If `secure`, with TLS, and ours with a token."""
    with tempfile.TemporaryDirectory() as folder:
        key, certificate, ca = (Path(folder) / name for name in ("key.pem", "certificate.pem", "ca.pem"))
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(ca)
        issued.private_key_pem.write_to_path(key)
        issued.cert_chain_pems[0].write_to_path(certificate)
        command = [sys.executable, "-m", "benchmarks.bare_server", *([key, certificate] if secure else [])]
        with (
            running_server(*(["--tls-key", key, "--tls-cert", certificate] if secure else [])) as server,
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as bare,
        ):
            try:
                address, options, access = bare.stdout.readline().strip(), [("grpc.enable_http_proxy", 0)], {}
                if secure:
                    access = {"ca": ca, "token": Store(server.data).tokens.create("bench", "lab", False)}
                    channel = grpc.secure_channel(
                        address, grpc.ssl_channel_credentials(ca.read_bytes()), options
                    )
                else:
                    channel = grpc.insecure_channel(address, options)
                with channel, scopescore.connect(server.address, **access) as remote:
                    yield remote, channel
            finally:
                bare.terminate()


def chunks(*arrays):
    for array in arrays:
        data = array.reshape(-1).view(np.uint8)
        for start in range(0, len(data), PIECE_BYTES):
            yield data[start : start + PIECE_BYTES].tobytes()


@contextmanager
def echoing(channel):
    """A function that sends arrays' bytes on one open stream and waits until they are back."""
    outbox = queue.SimpleQueue()
    answers = channel.stream_stream("/Bare/Echo")(iter(outbox.get, None))

    def echo(*arrays):
        count = sum(1 for chunk in chunks(*arrays) if not outbox.put(chunk))
        assert sum(map(len, itertools.islice(answers, count))) == sum(array.nbytes for array in arrays)

    yield echo
    outbox.put(None)
    list(answers)


def take_turns(calls, count, turn):
    """The seconds of each call with 0 to `count` - 1. In turns, so that a disturbance meets them all."""
    seconds = np.empty((len(calls), count))
    for first in range(0, count, turn):
        for times, call in zip(seconds, calls, strict=True):
            for at in range(first, min(first + turn, count)):
                start = time.perf_counter()
                call(at)
                times[at] = time.perf_counter() - start
    return seconds


def report(title, ours, yardstick, most, least_rate=False):
    figures = [np.percentile(times, [50, 99]) for times in (ours, yardstick)]
    ratios = figures[0] / figures[1]
    shown = [f"{1 / ratio:.0%}" if least_rate else f"{ratio:.2f}" for ratio in ratios]
    target = "none"
    if most:
        target = verdict(ratios[0] <= most, f"{1 / most:.0%} of its rate" if least_rate else f"within {most}")
    row(title, *(" / ".join(map(duration, pair)) for pair in figures), " / ".join(shown), target)


def movie(frames):
    """100,000 emitters, and frames that each find 1,000 of them."""
    emitters = rng.uniform(0, FIELD, (TRUTH, 2))
    return emitters, emitters[rng.integers(0, TRUTH, (frames, FRAME))] + rng.normal(0, 20, (frames, FRAME, 2))


def agree(session, truth, result, parameters=None):
    scores = session.finish()
    for name, wanted in scopescore.score(truth, result, list(scores), parameters).items():
        for key, value in wanted.values.items():
            assert abs(scores[name].values[key] - value) <= 1e-9 * abs(value), (name, key)


def point_frames(remote, echo, how):
    emitters, found = movie(1000)
    numbers = np.arange(TRUTH) // FRAME
    shown = emitters.reshape(-1, FRAME, 2) + rng.normal(0, 20, (TRUTH // FRAME, FRAME, 2))
    by_frame = {"rmsmd": {"mode": "frame"}}
    cases = [
        ("truth without frames", emitters, found, None, {}),
        ("truth without frames, totals only", emitters, found, None, {"totals_only": True}),
        ("truth with frames", Points(emitters, numbers), shown, None, {}),
        ("truth with frames, mode frame", Points(emitters, numbers), shown, by_frame, {}),
    ]
    for name, truth, frames, parameters, options in cases:
        seconds = []
        for _ in range(len(found) // len(frames)):
            with remote.live(truth, "rmsmd", parameters, **options) as session:
                calls = [
                    lambda at, call=call, frames=frames: call(frames[at]) for call in (session.add, echo)
                ]
                seconds.append(take_turns(calls, len(frames), 20))
        agree(session, truth, Points(frames.reshape(-1, 2), np.arange(len(frames)).repeat(FRAME)), parameters)
        report(f"1,000 points against 100,000{how}: {name}", *np.concatenate(seconds, axis=1), 6)


def mask_frames(remote, echo, how):
    truth, result = label_pair((2048, 2048), 3000)
    with remote.live(None, ["segmentation", "instances"]) as session:
        session.add(result, truth)
        seconds = take_turns([lambda _: session.add(result, truth), lambda _: echo(truth, result)], 100, 5)
        agree(session, Masks([truth] * 101, "TYX"), Masks([result] * 101, "TYX"))
    report(f"2048 x 2048 mask pair, 3,000 cells{how}", *seconds, 2)


def late_frames(remote, how):
    """Frames 9,901 to 10,100 of one session take turns with frames 1 to 200 of another."""
    emitters, found = movie(10_100)
    for name, options in {"": {}, ", totals only": {"totals_only": True}}.items():
        with (
            remote.live(emitters, "rmsmd", **options) as old,
            remote.live(emitters, "rmsmd", **options) as new,
        ):
            for frame in found[:9900]:
                old.add(frame)
            seconds = take_turns(
                [lambda at: old.add(found[9900 + at]), lambda at: new.add(found[at])], 200, 20
            )
            agree(new, emitters, found[:200].reshape(-1, 2))
        report(f"frame 10,000 beside frame 100{how}{name}", *seconds, 1.3)


def upload(remote, channel, how):
    """On both sides until gRPC asks for the last piece, which leaves out the scoring that follows ours."""
    points = Points(rng.uniform(0, FIELD, (16_000_000, 2)))
    pieces, last_piece = -(-points.coordinates.nbytes // PIECE_BYTES), []

    def watch(stage, done, total):
        if stage == "uploading" and done == total - 1:
            last_piece.append(time.perf_counter())
            raise work.Cancelled

    def watched():
        for done, chunk in enumerate(chunks(points.coordinates), 1):
            if done == pieces:
                last_piece.append(time.perf_counter())
            yield chunk

    def start():
        # Deleting the last upload's file would otherwise slow this one.
        time.sleep(0.1)
        starts.append(time.perf_counter())

    starts = []
    for _ in range(8):
        start()
        with suppress(work.Cancelled):
            remote.score([[0, 0]], points, "rmsmd", progress=watch)
        for sink in ("Sink", "Save"):
            start()
            assert int(channel.stream_unary(f"/Bare/{sink}")(watched())) == points.coordinates.nbytes
    ours, dropped, saved = np.subtract(last_piece, starts).reshape(-1, 3)[1:].T
    report(f"upload of 256 MB{how}", ours, dropped, 1 / 0.8, least_rate=True)
    report("the same, beside a sink that writes a file", ours, saved, None, least_rate=True)


def main():
    print("Times and ratios are the median / the 99th percentile. The verdict is on the median.")
    heading("Work", "scopescore", "Yardstick", "Ratio", "Target")
    for secure, how in ((False, ""), (True, ", TLS and token")):
        with servers(secure) as (remote, channel), echoing(channel) as echo:
            point_frames(remote, echo, how)
            mask_frames(remote, echo, how)
            upload(remote, channel, how)
            if not secure:
                late_frames(remote, how)


if __name__ == "__main__":
    main()
