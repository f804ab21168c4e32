import json
import struct

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import Flaw
from daews.ingest.protocols.otlp import group_by_model, parse_records
from daews.ingest.protocols.otlp_wire import LOGS, TRACES, read_json, read_protobuf
from daews.ingest.validation import validate_rows
from support.senders import logs_protobuf, otlp_json, spans_protobuf

MODEL = Model(
    name="m", timestamp="at", id="id", device="device.id", features={"x": "numeric", "kind": "categorical"}
)


def conformed(body, signal=LOGS):
    groups = (
        read_protobuf(body, signal)
        if isinstance(body, bytes)
        else read_json(json.dumps(body).encode(), signal)
    )
    return validate_rows(parse_records(group_by_model(groups, {"m": MODEL}).records["m"], MODEL), MODEL, 7)


@pytest.mark.parametrize("encode", [logs_protobuf, otlp_json])
def test_zero_false_and_null_keep_their_meaning(encode):
    rows = [
        {"x": 0.0, "kind": False},
        {"x": 0, "kind": 2**60},
        {"x": None, "kind": ""},
        {"x": "NaN", "kind": "a"},
    ]
    assert conformed(encode(rows, "m")).batch.select("value:x", "value:kind").rows() == [
        (0, "false"),
        (0, str(2**60)),
        (None, None),
        (None, "a"),
    ]


def test_a_list_is_a_flaw_of_its_own_cell():
    flaws = conformed(logs_protobuf([{"x": [1.0]}, {"x": 1.0}], "m")).batch["flaw:x"]
    assert flaws.to_list() == [Flaw.TYPE, Flaw.NONE]


def test_a_record_inherits_from_its_resource_and_is_dated_by_its_own_time():
    rows = [{"x": 1, "t": 1_700_000_000}, {"x": 1, "t": 1, "at": 1_600_000_000, "device.id": "own"}]
    batch = conformed(logs_protobuf(rows, "m", {"device.id": "shared"}, time="t")).batch
    assert batch.select("time", "device").rows() == [(17 * 10**14, "shared"), (16 * 10**14, "own")]
    assert conformed(otlp_json([{"x": 1}], "m")).batch["time"][0] == 7


def test_a_span_without_an_id_is_known_by_its_own():
    ids = conformed(otlp_json([{"x": 1}, {"x": 1, "id": 5}], "m", "traces"), TRACES).batch["id"]
    assert ids.to_list() == [f"{'ab' * 16}-{1:016x}", "5"]


def test_a_record_without_any_column_is_refused_despite_its_time():
    assert conformed(logs_protobuf([{"y": 1}], "m")).rejected == {"unknown_columns": 1}


def test_values_that_the_sdk_dropped_do_not_pass_for_missing():
    filler, row = {f"filler{n}": n for n in range(130)}, {"x": 1, "kind": "a"}
    result = conformed(spans_protobuf([row | filler, filler | row], "m"), TRACES)
    assert (len(result.batch), result.rejected) == (1, {"truncated": 1})


@pytest.mark.parametrize(
    "body", [b"{", b"[1]", b'{"resource_logs": []}', b'{"resourceLogs": [{"scopeLogs": 1}]}']
)
def test_json_of_another_form_is_refused(body):
    with pytest.raises(InputError, match="JSON"):
        read_json(body, LOGS)


@pytest.mark.parametrize("as_json", [False, True])
def test_an_array_is_an_embedding(as_json):
    model = Model(name="m", features={"v": "embedding"})
    body = logs_protobuf([{"v": [0.0, 1.5]}, {"v": [0, 2]}, {"v": ["a", "b"]}], "m")
    if as_json:
        groups = read_json(MessageToJson(ExportLogsServiceRequest.FromString(body)).encode(), LOGS)
    else:
        groups = read_protobuf(body, LOGS)
    found = validate_rows(
        parse_records(group_by_model(groups, {"m": model}).records["m"], model), model, 7
    ).batch
    assert found.select("value:v", "flaw:v").rows() == [([0, 1.5], 0), ([0, 2], 0), (None, Flaw.TYPE)]


def test_attributes_that_repeat_are_read_as_the_first_were():
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    def record(number):
        double = field(2, b"\x21" + struct.pack("<d", number))
        pairs = [
            field(1, b"daews.model") + field(2, field(1, b"m")),
            field(1, b"x") + double,
            double + field(1, b"key after value"),  # Its last eight bytes are no number.
            field(1, b"text") + field(2, field(1, f"!{number:8.1f}".encode())),
            field(1, b"zero") + field(2, b"\x18\x00"),
        ]
        return field(2, b"".join(field(6, pair) for pair in pairs))

    numbers = [1.5, 0.0, 1.5, -2.0]
    body = b"".join(field(1, field(2, record(number))) for number in numbers)
    assert [records[0].attributes for _, records in read_protobuf(body, LOGS)] == [
        {"daews.model": "m", "x": number, "key after value": number, "text": f"!{number:8.1f}", "zero": 0}
        for number in numbers
    ]
