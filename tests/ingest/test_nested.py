"""Fields of objects, by their dotted names, in every format and protocol."""

import csv
import io
import json

import polars as pl
import pyarrow as pa
import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from polars.testing import assert_frame_equal

from daews.client.encoding import encode
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import Flaw
from daews.ingest.columns import source_columns
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.python_records import from_records
from daews.ingest.nested import flattened
from daews.ingest.protocols.kserve import REQUEST, RESPONSE, EventReader
from daews.ingest.protocols.kserve_join import join_halves
from daews.ingest.protocols.otlp import group_by_model, parse_records
from daews.ingest.protocols.otlp_wire import LOGS, read_json, read_protobuf
from daews.ingest.reference_file import reference_from
from daews.ingest.validation import validate_rows
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.labels.parsing import label_columns, usable_labels
from daews.runtime.writing.single_rows import can_share_table
from support.senders import logs_protobuf

MODEL = Model(
    name="m",
    timestamp="meta.at",
    id="meta.id",
    cohorts=["user.home.country"],
    features={"user.age": "numeric", "user.tastes": "embedding"},
    prediction={"task": "multiclass", "probabilities": "out.p", "classes": ["cat", "dog"]},
    label="truth.class",
)
INPUTS = [
    {
        "meta": {"at": f"2026-03-0{day}T10:00:00Z", "id": f"r{day}"},
        "user": {"age": age, "tastes": [0.5, 1.5], "home": {"country": "FR", "street": "Rue Haute"}},
    }
    for day, age in ((1, 31.5), (2, 0.0))
]
OUTPUTS = [{"out": {"p": {"dog": dog, "cat": 1 - dog}}} for dog in (0.25, 0.75)]
ROWS = [inputs | outputs for inputs, outputs in zip(INPUTS, OUTPUTS, strict=True)]
FLAT = [
    {
        "meta.at": row["meta"]["at"],
        "meta.id": row["meta"]["id"],
        "user.age": row["user"]["age"],
        "user.tastes": [0.5, 1.5],
        "user.home.country": "FR",
        "out.p": [row["out"]["p"]["cat"], row["out"]["p"]["dog"]],
    }
    for row in ROWS
]


def posted(body: bytes, content_type: str = "", model: Model = MODEL):
    return parse_body(body, content_type, source_columns(model))


def as_arrow(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def as_parquet(rows: list[dict]) -> bytes:
    sink = io.BytesIO()
    pl.DataFrame(rows).write_parquet(sink)
    return sink.getvalue()


def as_csv_of_json(rows: list[dict]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([list(rows[0]), *(map(json.dumps, row.values()) for row in rows)])
    return text.getvalue().encode()


def with_arrow_map(rows: list[dict]) -> bytes:
    table = pa.Table.from_pylist(rows)
    meta = pa.array([list(row["meta"].items()) for row in rows], pa.map_(pa.string(), pa.string()))
    return as_arrow(table.set_column(0, "meta", meta))


def over_otlp(body: bytes, *, as_json: bool = False):
    if as_json:
        groups = read_json(MessageToJson(ExportLogsServiceRequest.FromString(body)).encode(), LOGS)
    else:
        groups = read_protobuf(body, LOGS)
    return parse_records(group_by_model(groups, {"m": MODEL}).records["m"], MODEL)


def over_kserve(request: dict):
    reader = EventReader(MODEL)
    bodies = {REQUEST: request, RESPONSE: {"predictions": OUTPUTS}}
    halves = tuple(reader.read(kind, json.dumps(body).encode(), {}) for kind, body in bodies.items())
    assert "Rue Haute" not in repr(halves)  # A half is stored while it waits.
    (parsed,) = join_halves([halves], MODEL)
    return parsed


WAYS = {
    "JSON": lambda: posted(json.dumps(ROWS).encode()),
    "the client": lambda: posted(encode(ROWS), "application/json"),
    "flat and nested rows together": lambda: from_records([FLAT[0], ROWS[1]]),
    "CSV with JSON in its cells": lambda: posted(as_csv_of_json(ROWS), "text/csv"),
    "Arrow structs": lambda: posted(as_arrow(pa.Table.from_pylist(ROWS))),
    "an Arrow map": lambda: posted(with_arrow_map(ROWS)),
    "Parquet": lambda: posted(as_parquet(ROWS)),
    "OTLP": lambda: over_otlp(logs_protobuf(ROWS, "m")),
    "flat OTLP with an array": lambda: over_otlp(logs_protobuf(FLAT, "m")),
    "OTLP in JSON": lambda: over_otlp(logs_protobuf(ROWS, "m"), as_json=True),
    "KServe's instances": lambda: over_kserve({"instances": INPUTS}),
    "KServe's columns": lambda: over_kserve(
        {"inputs": {key: [row[key] for row in INPUTS] for key in INPUTS[0]}}
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_nested_rows_give_the_batch_of_flat_ones(way):
    flat = validate_rows(from_records(FLAT), MODEL, 0).batch
    assert flat["value:predicted class"].to_list() == ["cat", "dog"]
    assert_frame_equal(validate_rows(WAYS[way](), MODEL, 0).batch, flat)


def test_a_column_with_a_dot_stands_before_a_field_and_a_bad_parent_affects_only_its_row():
    rows = [{"a.b": 1, "a": {"b": 2}}, {"a": {"b": 3}}, {"a": 4}, {"a": {"b": {"c": 5}}}, {"a": "{broken"}]
    batch = validate_rows(from_records(rows), Model(name="m", features={"a.b": "numeric"}), 0).batch
    assert batch["value:a.b"].to_list() == [1, 3, None, None, None]
    assert batch["flaw:a.b"].to_list() == [0, 0, Flaw.MISSING, Flaw.TYPE, Flaw.MISSING]


def test_a_key_may_have_dots_of_its_own():
    model = Model(name="m", features={"app.features.x.y": "numeric"})
    parsed = posted(b'[{"app.features": {"x.y": 1}}, {"app": {"features.x": {"y": 2}}}]', model=model)
    assert validate_rows(parsed, model, 0).batch["value:app.features.x.y"].to_list() == [1, 2]


def test_labels_may_be_nested():
    parsed = parse_body(b'[{"meta": {"id": "r1"}, "truth": {"class": "dog"}}]', "", label_columns(MODEL))
    assert usable_labels(parsed, MODEL, BinaryLabels()).table.rows() == [("r1", "dog")]


def test_a_single_row_whose_nested_time_is_ambiguous_is_read_alone():
    assert can_share_table(MODEL, ROWS[0])
    assert not can_share_table(MODEL, {"meta": {"at": "03/04/2026"}})


def test_unwatched_fields_never_become_columns():
    model = Model(name="m", features={"a.b": "numeric"})
    # As columns, these keys would be past the limits on width and on empty cells.
    rows = [{"a": {"b": row, f"key {row}": 1}, "z": {f"key {row}": 1}} for row in range(6000)]
    parsed = posted(json.dumps(rows).encode(), model=model)
    assert parsed.table.columns == ["a"]
    assert validate_rows(parsed, model, 0).batch["value:a.b"].sum() == sum(range(6000))
    wide = pa.Table.from_pylist([{"a": {"b": 1, "c": "unwatched"}}, {"a": None}])
    assert posted(as_arrow(wide), model=model).table.to_dicts() == [{"a": {"b": 1}}, {"a": {"b": None}}]


def test_a_misspelt_field_gets_a_suggestion():
    with pytest.raises(InputError, match=r"did you mean 'user\.age'"):
        reference_from(from_records(ROWS), Model(name="m", features={"user.agee": "numeric"}), "rows.json")


def test_flattening_keeps_the_usual_fields():
    rows = [{"x": 1, "a": {"b": {"c": row}, f"key {row}": 1}} for row in range(50)]
    assert flattened(from_records(rows).table).row(7, named=True) == {"x": 1, "a.b.c": 7}
