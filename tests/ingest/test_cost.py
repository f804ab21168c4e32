"""Work and memory follow a body's size, whatever its shape. benchmarks/parsers.py measures CPU time."""

import sys
import tracemalloc
from random import Random

import pytest
from polars.testing import assert_frame_equal

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.columns import source_columns
from daews.ingest.formats import json_rows
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.python_records import from_records
from daews.ingest.limits import TooLargeError
from daews.ingest.protocols.otlp import group_by_model
from daews.ingest.protocols.otlp_protobuf import MAX_RECORD_FIELDS, ProtobufExport
from daews.ingest.protocols.otlp_wire import LOGS, read_protobuf
from daews.ingest.validation import validate_rows
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.labels.parsing import label_columns, usable_labels
from support.awkward import MODEL, PACKED_PARSERS, PARSERS, SHAPES, as_json
from support.senders import logs_protobuf

FEW, MANY = 60, 240
FIXED_CALLS, FIXED_BYTES = 5000, 100_000  # what a second way through the code may add, at any size
TABLES = {name: (PARSERS | PACKED_PARSERS)[name] for name in ("JSON", "JSON Lines", "Arrow", "Parquet")}


def cost(parser, shape, count):
    """The body's bytes, the calls that reading it makes, and the peak of Python's and NumPy's memory."""
    body, calls = parser.encode(SHAPES[shape](Random(0), count)), 0

    def count_call(*_):
        nonlocal calls
        calls += 1

    tracemalloc.start()
    sys.setprofile(count_call)
    try:
        parser.read(body)
    finally:
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return len(body), calls, peak


@pytest.mark.parametrize("name", [name for name in PARSERS if name != "GenAI JSON"])  # too slow to trace
def test_cost_grows_no_faster_than_the_body(name):
    parser, steep = PARSERS[name], []
    assert parser.read(parser.encode(SHAPES["plain"](Random(0), FEW)))
    for shape in SHAPES:
        (few, calls, peak), (many, more_calls, higher_peak) = (cost(parser, shape, n) for n in (FEW, MANY))
        most = 1.5 * many / few
        if more_calls > most * calls + FIXED_CALLS or higher_peak > most * peak + FIXED_BYTES:
            steep.append((shape, (few, many), (calls, more_calls), (peak, higher_peak)))
    assert not steep


@pytest.mark.parametrize("name", TABLES)
def test_other_columns_are_not_built_and_change_nothing(name):
    rows = [{"x": 0.5, "c": "a", "note": [number]} for number in range(300)] + [{"note": [1]}]
    body, kind = TABLES[name].encode(rows), "ndjson" if name == "JSON Lines" else ""
    parsed = parse_body(body, kind, source_columns(MODEL))
    assert [each.name for each in parsed.table if each.count()] in (["x", "c"], ["c", "x"])
    assert_frame_equal(
        validate_rows(parsed, MODEL, 0).batch, validate_rows(from_records(rows), MODEL, 0).batch
    )


@pytest.mark.parametrize("name", TABLES)
def test_rows_of_other_columns_only_are_counted_and_get_a_suggestion(name):
    body = TABLES[name].encode([{"idd": 1, "y_": 1}] * 3)
    parsed = parse_body(body, "", label_columns(MODEL))
    assert validate_rows(parsed, MODEL, 0).rejected == {"unknown_columns": 3}
    with pytest.raises(InputError, match="did you mean 'idd'"):
        usable_labels(parsed, MODEL, BinaryLabels())


def test_a_model_reads_joined_columns_and_all_that_grounding_may_use():
    grounding = {"text": {"source": "docs", "output": "answer"}, "conversation": "chat"}
    model = Model(name="m", timestamp="Date + Time", grounding=grounding)
    assert source_columns(model) >= {"Date", "Time", "docs", "answer", "question", "chat"}


@pytest.mark.parametrize(
    "lists", [[[1.0, 2.0], None, [], [3.0], None], [None, ["a", None], [], ["b"]], [[], None]]
)
def test_lists_of_unequal_lengths_are_kept(lists):
    assert from_records([{"v": each} for each in lists]).table["v"].to_list() == lists


@pytest.mark.parametrize("seed", range(5))
def test_an_array_is_read_in_chunks_as_it_is_whole(seed, monkeypatch):
    rows = SHAPES["mixture"](Random(seed), 200)
    rows[50:50] = [7, {"c": "}, {" * 200}, {"c": [{}] * 200}, {"x": float("nan")}, None]
    body, load_json, sizes = as_json(rows), json_rows.load_json, []
    whole = validate_rows(parse_body(body, "json"), MODEL, 0)
    monkeypatch.setattr(json_rows, "_CHUNK_BYTES", 300)
    monkeypatch.setattr(json_rows, "load_json", lambda text: sizes.append(len(text)) or load_json(text))
    chunked = validate_rows(parse_body(body, "json"), MODEL, 0)
    assert_frame_equal(chunked.batch, whole.batch)
    assert (chunked.rejected, chunked.examples) == (whole.rejected, whole.examples)
    assert max(sizes) < len(body) / 2
    with pytest.raises(InputError, match=f"column {len(body)}"):
        parse_body(body[:-1] + b"}", "json")


def test_short_lines_under_a_wide_header_are_refused_unpadded():
    header = ",".join(f"k{index}" for index in range(4000))
    with pytest.raises(TooLargeError, match="cells for each byte"):
        parse_body(f"{header}\n{header}\n{header}\n".encode() + b"1\n" * 4000, "text/csv")


def test_what_records_inherit_counts_as_if_each_spelt_it_out():
    groups = read_protobuf(logs_protobuf([{"x": 1}] * 100, "m", {"site": "a" * (1 << 20)}), LOGS)
    with pytest.raises(TooLargeError, match="inherit"):
        group_by_model(groups, {"m": MODEL})


def test_one_record_of_very_many_fields_is_refused_before_it_is_built():
    request = LOGS.request()
    record = request.resource_logs.add().scope_logs.add().log_records.add()
    record.MergeFromString(b"\x32\x00" * (MAX_RECORD_FIELDS + 1))
    with pytest.raises(TooLargeError, match="in one record"):
        read_protobuf(request.SerializeToString(), LOGS)


def test_an_export_is_split_as_protobuf_itself_reads_it():
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    def pair(number, key):
        return field(number, field(1, key))

    unknown = b"\x78\x81\x01" + b"\x79" + bytes(8) + b"\x7d" + bytes(4) + field(15, b"later")
    scope = field(2, pair(6, b"a")) + unknown + field(1, pair(3, b"s")) + field(2, b"")
    resource = field(1, pair(1, b"r")) + field(2, scope) + field(1, pair(1, b"q"))
    body = unknown + field(1, resource) + field(1, b"")
    assert [
        (resource, [(scope, list(records)) for scope, records in scopes])
        for resource, scopes in ProtobufExport(body, "logs").resources()
    ] == [
        (each.resource, [(scope.scope, list(scope.log_records)) for scope in each.scope_logs])
        for each in LOGS.request.FromString(body).resource_logs
    ]
    with pytest.raises(InputError, match="not an OTLP export"):
        read_protobuf(body[:-3], LOGS)
