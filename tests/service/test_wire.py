"""Messages written by hand, as a client in another language would."""

import queue

import grpc
import numpy as np
import pytest
from google.protobuf import json_format
from google.protobuf.struct_pb2 import Struct
from google.rpc import error_details_pb2
from grpc_status import rpc_status
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import scopescore
from scopescore import Images, InputError, Masks, Points, ScopescoreError
from scopescore.events import plain
from scopescore.v1 import data_pb2, scoring_pb2, scoring_pb2_grpc
from scopescore.wire.inputs import decode_input, encode_input
from scopescore.wire.packing import Packer
from scopescore.wire.structs import decode_struct, encode_struct
from scopescore.wire.unpacking import Unpacker

Step = scoring_pb2.ScoreStreamRequest
END = Step(end={})
POINT = {"points": {"coordinates": {"shape": [1, 2], "numbers": [0, 0]}}}
XY = np.array([[3.0, 4.0]]).tobytes()


@pytest.fixture(scope="module")
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield scoring_pb2_grpc.ScoringStub(channel)


def header(rows=1, size=None, **fields):
    array = {
        "shape": [rows, 2],
        "type": "DATA_TYPE_FLOAT64",
        "deferred": {"name": "xy", "size": size or 16 * rows},
    }
    return Step(header={"truth": POINT, "result": {"points": {"coordinates": array}}, **fields})


def movie(count):
    return Step(
        header={"result": {"masks": {"deferred": {"name": "m", "size": count}}}, "metrics": ["probe"]}
    )


def image(**pixels):
    return Step(
        piece={"name": "m", "image": {"pixels": {"shape": [2, 2], "type": "DATA_TYPE_UINT8", **pixels}}}
    )


def piece(data, name="xy"):
    return Step(piece={"name": name, "data": data})


def runs(lengths, values):
    return image(encoding="ENCODING_RUNS", data=np.array(lengths, "<u4").tobytes() + bytes(values))


def values(responses):
    (scores,) = [response.scores for response in responses if response.HasField("scores")]
    return {value.name: getattr(value, value.WhichOneof("value")) for value in scores.metrics[0].values}


def failure(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value


def test_pieces_may_split_anywhere(stub):
    assert values(stub.ScoreStream(iter([header(), piece(XY[:3]), piece(XY[3:]), END])))["rmsmd"] == 5


def test_images_come_raw_as_runs_as_numbers_or_deferred(stub):
    deferred = [image(deferred={"name": "p", "size": 4}), piece(b"\1\1", "p"), piece(b"\1\1", "p")]
    steps = [
        movie(4),
        image(data=b"\1\2\3\4"),
        runs([3, 1], [10, 70]),
        image(numbers=[0, 0, 0, 200]),
        *deferred,
    ]
    assert values(stub.ScoreStream(iter([*steps, END]))) == {"blocks": 4, "total": 10 + 100 + 200 + 4}


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([header(), piece(XY)], "UPLOAD_INCOMPLETE"),
        ([header(), piece(XY[:8]), END], "UPLOAD_INCOMPLETE"),
        ([movie(2), image(data=bytes(4)), END], "UPLOAD_INCOMPLETE"),
        ([header(), piece(XY + XY), END], "UPLOAD_TOO_LONG"),
        ([movie(1), image(data=bytes(4)), image(data=bytes(4)), END], "UPLOAD_TOO_LONG"),
        ([header(rows=2**31)], "TOO_LARGE"),
        ([movie(2**40)], "TOO_LARGE"),
        ([movie(1), image(shape=[2**20, 2**20], encoding="ENCODING_RUNS", data=bytes(5))], "TOO_LARGE"),
        ([], "MALFORMED_MESSAGE"),
        ([END], "MALFORMED_MESSAGE"),
        ([Step(header={}), END], "MALFORMED_MESSAGE"),
        ([header(), header()], "MALFORMED_MESSAGE"),
        ([header(size=24)], "MALFORMED_MESSAGE"),
        ([header(), piece(XY, "other")], "MALFORMED_MESSAGE"),
        ([movie(1), image(data=bytes(5)), END], "MALFORMED_MESSAGE"),
        ([movie(1), runs([3, 2], [1, 2]), END], "MALFORMED_MESSAGE"),
        ([movie(1), image(numbers=[0, 0, 0, 256]), END], "MALFORMED_MESSAGE"),
        ([header(), piece(np.array([1, np.nan]).tobytes()), END], "NON_FINITE_COORDINATE"),
    ],
)
def test_a_faulty_upload_gets_its_reason_and_the_server_carries_on(stub, steps, reason):
    error = failure(lambda: list(stub.ScoreStream(iter(steps))))
    assert dict(error.trailing_metadata())["scopescore-reason"] == reason
    assert error.code().name == ("RESOURCE_EXHAUSTED" if reason == "TOO_LARGE" else "INVALID_ARGUMENT")
    assert values(stub.ScoreStream(iter([header(), piece(XY), END])))["rmsmd"] == 5


def test_a_faulty_request_is_refused_before_its_upload(stub):
    steps = queue.Queue()
    steps.put(header(metrics=["rmsd"]))
    error = failure(lambda: list(stub.ScoreStream(iter(steps.get, None), timeout=30)))
    steps.put(None)
    info = error_details_pb2.ErrorInfo()
    rpc_status.from_call(error).details[0].Unpack(info)
    assert (info.reason, info.domain) == ("UNKNOWN_METRIC", "scopescore")


def test_an_aborted_upload_is_not_scored(stub, server):
    steps = queue.Queue()
    steps.put(header()), steps.put(piece(XY))
    call = stub.ScoreStream(iter(steps.get, None), metadata=[("x-request-id", "aborted")])
    stub.ListMetrics(scoring_pb2.ListMetricsRequest())
    call.cancel(), steps.put(None)
    assert server.wait_for("call_finished", request_id="aborted")["status"] != "OK"
    assert [event["event"] for event in server.events() if event.get("request_id") == "aborted"] == [
        "call_finished"
    ]


def test_a_huge_message_in_an_error_still_arrives(stub):
    request = json_format.ParseDict({"result": POINT, "metrics": ["µ" * 50_000]}, scoring_pb2.ScoreRequest())
    assert failure(lambda: stub.Score(request)).details().startswith("unknown metric 'µµ")


def test_large_tables_are_deferred_and_arrive_whole(remote):
    table = remote.score(None, [[1, 2]], "probe", {"probe": {"rows": 700_000}})["probe"].tables["rows"]
    assert np.array_equal(table["row"], np.arange(700_000))
    assert table["odd"].dtype == bool
    assert table["text"][-3:].tolist() == ["µm", "", "=1+1"]


def test_large_inputs_give_the_local_numbers_exactly(remote):
    rng = np.random.default_rng(0)
    truth, result = (Points(rng.random((n, 3)), rng.integers(0, 9, n), unit="nm") for n in (300_000, 70_001))
    parameters = {"rmsmd": {"partners": True}, "detection": {"radius": 0.01}}
    here, there = (api.score(truth, result, None, parameters).to_dict() for api in (scopescore, remote))
    assert here["metrics"] == there["metrics"]
    assert here["provenance"]["inputs"] == there["provenance"]["inputs"]


def test_an_image_that_fails_in_mid_upload_raises_its_own_error(remote):
    with pytest.raises(InputError, match="frame 2 has the negative label -1"):
        remote.score(None, Masks([[[1]], [[1]], [[-1]]], "TYX"), "probe")


def test_a_unary_call_gives_plain_numbers_or_says_that_they_do_not_fit(stub):
    def call(rows, **more):
        request = {"result": POINT, "metrics": ["probe"], "parameters": {"probe": {"rows": rows}}}
        return stub.Score(json_format.ParseDict(request, scoring_pb2.ScoreRequest(**more)))

    for rows in (3, 50_000):
        columns = {column.name: column.values for column in call(rows).scores.metrics[0].tables[0].columns}
        assert columns["row"].numbers == list(range(rows))
        assert len(columns["text"].texts) == rows
    error = failure(lambda: call(200_000, request_id="many rows"))
    assert dict(error.trailing_metadata())["scopescore-reason"] == "RESPONSE_TOO_LARGE"
    assert call(200_000, request_id="many rows", tables_as_bytes=True).run == error.details().split()[-1]


def received(message, packer):
    unpacker = Unpacker()
    unpacker.expect(message)
    for part in packer.pieces():
        unpacker.add(part)
    unpacker.check_complete()
    return unpacker


def sent(data, room=0):
    packer = Packer(room)
    message = data_pb2.Input.FromString(encode_input(data, packer).SerializeToString())
    return message, received(message, packer)


def round_trip(data, room):
    return decode_input(*sent(data, room))


@pytest.mark.parametrize("whole", [0, 127, 128, -128, -129, 2**15, 2**31 - 1, 2**31, -(2**31) - 1, 2**53 - 1])
@pytest.mark.parametrize("real", [-0.0, 0.5, 0.1, 2.0**24 + 1, 1e100, 1e-300])
def test_narrow_columns_lose_nothing(whole, real):
    coordinates, frame = np.ones((10_000, 2)), np.zeros(10_000, np.int64)
    coordinates[-1, -1], frame[-1] = real, whole
    points = Points(coordinates, frame, np.arange(10_000) - 1, attributes={"photons": coordinates[:, 0]})
    message, unpacker = sent(points)
    back = decode_input(message, unpacker)
    for name in ("coordinates", "frame", "id"):
        assert getattr(back, name).tobytes() == getattr(points, name).tobytes()
    assert back.attributes["photons"].dtype == np.float64
    assert message.points.coordinates.deferred.size == 20_000 * (4 if real in (0, 0.5) else 8)
    assert message.points.id.deferred.size == 20_000


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 255)), min_size=1), st.sampled_from("BHI"))
def test_runs_give_back_their_pixels(pairs, kind):
    lengths, labels = np.transpose([*pairs, (3000, 0)])
    pixels = labels.astype(kind).repeat(lengths)[None]
    message, unpacker = sent(Masks(pixels, "YX"))
    assert message.masks.images[0].pixels.encoding == data_pb2.ENCODING_RUNS
    np.testing.assert_array_equal(decode_input(message, unpacker)[0], pixels, strict=True)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 7, -1, 0.5, 2.0**32, np.nan])), max_size=4))
def test_checking_runs_finds_what_expanding_them_finds(pairs):
    lengths, labels = np.transpose([*pairs, (1, 0)])
    data = lengths.astype("<u4").tobytes() + labels.astype("<f8").tobytes()
    pixels = {"shape": [2, 2], "type": "DATA_TYPE_FLOAT64", "encoding": "ENCODING_RUNS", "data": data}

    def verdict(expands):
        unpacker = Unpacker()
        unpacker.expands = expands
        try:
            return set(decode_input(data_pb2.Input(masks={"images": [{"pixels": pixels}]}), unpacker)[0].flat)
        except InputError as error:
            return error.message

    assert verdict(False) == verdict(True)


def test_a_digest_covers_every_pixel_and_number_of_a_movie():
    def digest(last=0, frame=(0, 1)):
        labels = np.random.default_rng(0).integers(1, 250, (2, 800, 800), np.uint8)
        labels[-1, -1, -1] = last
        message, unpacker = sent(Masks(labels, "TYX", frame, names="ab"))
        return unpacker.spool.digest(message)

    assert len({digest(), digest(), digest(last=1), digest(frame=(0, 2))}) == 3


@pytest.mark.parametrize("shape", [(0, 2, 2), (3, 0, 4), (700, 23, 37), (2, 3, 300, 301)])
@pytest.mark.parametrize("kind", [">u2", "f4", "?"])
def test_a_stack_comes_back_frame_by_frame(shape, kind):
    frames = np.random.default_rng(0).integers(0, 3, shape).astype(kind)
    packer, message = Packer(), data_pb2.Array()
    packer.stack(Images([frame.copy for frame in frames]), message)
    back = received(message, packer).stack(message, "frames")
    assert len(back) == len(frames)
    assert all(map(np.array_equal, back, frames))


def test_a_stack_of_unlike_frames_is_refused():
    packer = Packer()
    packer.stack(Images([np.ones((2, 3)).copy, np.ones((3, 2)).copy]), data_pb2.Array())
    with pytest.raises(ScopescoreError, match="one shape"):
        list(packer.pieces())


LEAVES = st.none() | st.booleans() | st.integers(-(2**52), 2**52) | st.floats(allow_nan=False) | st.text()
LEAVES |= st.sampled_from(
    [np.float32(0.5), np.int8(3), np.bool_(True), np.eye(2), (1, 2), range(2), "\udc80"]
)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=9))
def test_structs_are_those_of_protobuf(value):
    theirs = Struct()
    theirs.update(plain({"value": value}, strict=False))
    assert encode_struct({"value": value}) == theirs
    assert decode_struct(theirs) == plain({"value": value}, strict=False)


@given(
    npst.arrays(
        st.sampled_from(["u1", "<u2", ">u2", "i4", "u8", "?"]),
        npst.array_shapes(min_dims=3, max_dims=4, max_side=9),
        elements=st.booleans(),
    ),
    st.sampled_from([0, 10**6]),
)
def test_masks_survive_the_wire(labels, room):
    axes = "TYX" if labels.ndim == 3 else "TZYX"
    masks = Masks(
        labels, axes, np.arange(len(labels)) * 3, lineage=[[1, 0, 2, 0]], parts={"more": Masks(labels, axes)}
    )
    back = round_trip(masks, room)
    assert np.array_equal(back, labels)
    assert np.array_equal(back.parts["more"], labels)
    assert (back.frame.tolist(), back.source, back.lineage.end.tolist()) == (
        masks.frame.tolist(),
        masks.source,
        [2],
    )


@given(st.data())
def test_mangled_messages_give_an_input_or_an_input_error(data):
    points = Points([[1, 2], [3, 4]], [1, 2], axes="xy", attributes={"photons": [5, 6]})
    original = data.draw(st.sampled_from([points, Masks(np.eye(2, 40), lineage=[[1, 0, 0, 0]])]))
    raw = bytearray(encode_input(original, Packer()).SerializeToString())
    raw[data.draw(st.integers(0, len(raw) - 1))] = data.draw(st.integers(0, 255))
    try:
        message = data_pb2.Input.FromString(bytes(raw))
    except Exception:
        return
    try:
        assert decode_input(message, Unpacker()).loaded().dimensions >= 1
    except InputError as error:
        assert error.reason.isupper()  # noqa: PT017


FLAT = {"points": {"coordinates": {"numbers": [0, 0, 5, 5]}}}
ROW = {"shape": [1, 2], "numbers": [1, 1]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"truth": FLAT, "result": FLAT}, "shape [points, dimensions]"),
        ({"result": {"points": {"coordinates": ROW | {"type": 77}}}}, "unknown type"),
        (
            {"result": {"masks": {"images": [{"pixels": ROW | {"encoding": "ENCODING_RUNS"}}]}}},
            "not sent as bytes",
        ),
        ({"result": {"masks": {"images": [{"pixels": ROW | {"shape": [1, 1, 2]}}]}}}, "`volumes`"),
        ({"result": POINT | {"source": {"settings": {"frame_shift": "a"}}}}, "whole numbers"),
        ({"result": POINT, "parameters": {"result": {"pixel_size": 100}}}, "for the client to apply"),
    ],
)
def test_a_message_that_could_be_misread_is_refused(stub, fields, words):
    request = json_format.ParseDict({"metrics": ["probe"], **fields}, scoring_pb2.ScoreRequest())
    assert words in failure(lambda: stub.Score(request)).details()
