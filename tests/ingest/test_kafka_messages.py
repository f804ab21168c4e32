"""What a batch of Kafka messages becomes."""

import json

import pytest

from daews.ingest.protocols.kafka import parse_messages

GOOD = [json.dumps({"x": number + 0.5, "site": "north"}).encode() for number in range(300)]


def read(values):
    parsed, origins = parse_messages(values, {"x"})
    return list(zip(origins.tolist(), parsed.table["x"].to_list(), strict=True)), parsed.rejected


@pytest.mark.parametrize(
    ("value", "found", "rejected"),
    [
        (b'{"x": -1}\n', [-1], None),
        (b'{\r\n  "x": -1,\r\n  "a": [{"b": 1},\n{"b": 2}]\r\n}', [-1], None),
        (b'{"x": -1}\r\n{"x": -2}\n', [-1, -2], None),
        (b'[{"x": -1},\n {"x": -2}]', [-1, -2], None),
        (b'[{"x": -1, "y": NaN}, 7]', [-1], "not_an_object"),
        (b'\0\0\0\0\n{"x": -1}', [-1], None),
        (b'\xef\xbb\xbf{"x": -1}', [-1], None),
        (b"", [], None),
        (b"[]", [], None),
        (b'{"x": -1}\n{"x": }\n{"x": -2}', [-1, -2], "invalid_json"),
        (b'{"x": -1,\n"y": 2,\n', [], "invalid_json"),
        (b'{"x": -1} {"x": -2}', [], "invalid_json"),
        (b"\0\0\0\0\1\x0cav\nro\r\xff", [], "invalid_json"),
        (b"[" * 5000, [], "invalid_json"),
        (b'"text"', [], "not_an_object"),
        (b'{"other": 1}', [], "unknown_columns"),
    ],
)
@pytest.mark.parametrize("neighbours", [1, 150])
def test_a_message_is_read_alike_among_any_neighbours(value, found, rejected, neighbours):
    before, after = GOOD[:neighbours], GOOD[neighbours : 2 * neighbours]
    rows, reasons = read([*before, value, *after])
    assert rows == [
        *((number, number + 0.5) for number in range(neighbours)),
        *((neighbours, x) for x in found),
        *((number + 1, number + 0.5) for number in range(neighbours, 2 * neighbours)),
    ]
    assert reasons == ({rejected: 1} if rejected else {})


def test_two_damaged_messages_do_not_make_a_row():
    rows, reasons = read([*GOOD, b'{"x": -1, "site":', b'{"name": "north"}}'])
    assert (len(rows), reasons) == (len(GOOD), {"invalid_json": 2})
