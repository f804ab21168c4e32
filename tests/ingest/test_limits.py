"""Input past a limit is refused before it is expanded, on every route; and the docs state it truly."""

import gzip
import io
import json
import re
from pathlib import Path

import grpc
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest import limits
from daews.ingest.formats import child_process, parquet
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.python_records import from_records
from daews.ingest.limits import MAX_BODY_BYTES, MAX_NODES, MAX_ROWS, MAX_VALUES, TooLargeError
from daews.ingest.protocols.otlp_protobuf import MAX_FIELDS, MAX_RECORD_FIELDS
from daews.ingest.protocols.otlp_wire import LOGS, read_protobuf
from daews.ingest.validation import validate_rows
from daews.ingest.values import categories, embeddings
from daews.runtime.writing import journal_writer, kserve_pairing, write_batches
from daews.store.journal import scored_ids
from daews.web import form_route, request_bodies
from daews.web.pages import page_router
from support.senders import PROTOBUF, event_headers, grpc_address
from support.sidecar import run_sidecar, write_config

SETTINGS = {"name": "m", "id": "id", "features": {"x": "numeric"}}
SETTINGS |= {"prediction": {"column": "p", "task": "binary"}, "label": "y"}
MODEL = Model(**SETTINGS)
JSON = {"Content-Type": "application/json"}
LONG = "a" * (1 << 16)


def stated():
    page = (Path(__file__).parents[2] / "docs/reference/data.md").read_text().partition("## Limits")[2]
    units = {"": 1, " KiB": 1 << 10, " MiB": 1 << 20, " s": SECOND}
    rows = re.findall(r"^\| (.+?) \| ([\d,]+)( \w+)? \|", page.partition("\n## ")[0], re.MULTILINE)
    return {what: int(number.replace(",", "")) * units[unit] for what, number, unit in rows}


def nested_json(levels):
    return b'{"x":' * levels + b"1" + b"}" * levels


def nested_protobuf(levels):
    request = LOGS.request()
    message = request.resource_logs.add().scope_logs.add().log_records.add().attributes.add().value
    for level in range(levels - 1):
        message = message.values.add() if level % 2 else message.array_value
    message.SetInParent()
    return request.SerializeToString()


def deepest(read, nested):
    for levels in range(5, 300):
        try:
            read(nested(levels + 1))
        except InputError as error:
            assert "nested" in str(error) and str(levels) in str(error)
            return levels
    return None


def test_the_docs_state_the_limits_of_the_code():
    assert stated() == {
        "body": MAX_BODY_BYTES,
        "Parquet, unpacked": parquet.MAX_UNPACKED_BYTES,
        "memory to unpack": child_process.MAX_UNPACKING_BYTES,
        "time to unpack": child_process.MAX_UNPACKING_SECONDS * SECOND,
        "rows or lines": MAX_ROWS,
        "values": MAX_VALUES,
        "objects or lists": MAX_NODES,
        "fields of protobuf": MAX_FIELDS,
        "fields of one record": MAX_RECORD_FIELDS,
        "what OTLP records inherit": MAX_BODY_BYTES,
        "cells of a CSV for each of its bytes": limits.MAX_CSV_CELLS_PER_BYTE,
        "rows \u00d7 (watched columns + 1)": write_batches.MAX_CELLS,
        "columns": limits.MAX_COLUMNS,
        "cells that rows leave out": limits.MAX_EMPTY_CELLS,
        "nesting of JSON": deepest(lambda body: parse_body(body, "json"), nested_json),
        "nesting of protobuf": deepest(lambda body: read_protobuf(body, LOGS), nested_protobuf),
        "a watched value": limits.MAX_TEXT_BYTES,
        "characters of a category, cohort, device or id": categories.MAX_LENGTH,
        "numbers in an embedding": embeddings.MAX_DIMENSIONS,
        "JSON form": form_route.MAX_FORM_BYTES,
        "a page's form": page_router._MAX_FORM_BYTES,
        "bodies being read": request_bodies.MAX_HELD_BYTES,
        "rows that are read, and wait for the store": journal_writer.MAX_UNWRITTEN_BYTES,
        "requests in progress": journal_writer.MAX_WAITING,
        "KServe events that wait for their other half": kserve_pairing.MAX_UNPAIRED,
        "rows of closed windows whose ids are known": scored_ids.MAX_REMEMBERED,
    }


def arrow(column, batches=1, new=pa.ipc.new_stream, compression="zstd"):
    table, body = pa.table({"x": column}), io.BytesIO()
    with new(body, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        for _ in range(batches):
            writer.write(table)
    return body.getvalue()


def repeated(value, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int8), pa.array([value]))


def in_one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


EXPANDING = {
    "zstd": (lambda: arrow([LONG] * 100, 11), "64 MiB"),
    "lz4 in a file": (lambda: arrow([LONG] * 100, 11, pa.ipc.new_file, "lz4"), "64 MiB"),
    "a dictionary": (lambda: arrow(repeated(LONG, 1100)), "64 MiB"),
    "a dictionary in a list": (lambda: arrow(in_one_list(repeated(LONG, 1100))), "64 MiB"),
    "a dictionary of lists": (lambda: arrow(repeated([0.0] * 9000, 1100)), "is not read"),
    "views": (
        lambda: arrow(pl.Series([LONG]).gather([0] * 1100).to_arrow(compat_level=pl.CompatLevel.newest())),
        "64 MiB",
    ),
    "nulls": (lambda: arrow(pa.nulls(MAX_ROWS + 1)), "rows are more"),
    "nulls in a list": (lambda: arrow(in_one_list(pa.nulls(MAX_VALUES + 1))), "values are more"),
    "runs": (lambda: arrow(pa.RunEndEncodedArray.from_arrays([1100], [LONG])), "is not read"),
}


@pytest.mark.parametrize("name", EXPANDING)
def test_small_arrow_that_stands_for_much_is_refused_unexpanded(name):
    make, message = EXPANDING[name]
    body, pool = make(), pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    with pytest.raises(InputError, match=message):
        parse_body(body, "")
    assert max(len(body), pool.total_bytes_allocated() - before) < 1 << 20


def as_parquet(table):
    table.write_parquet(body := io.BytesIO())
    return body.getvalue()


def with_a_far_cell():
    with xlsxwriter.Workbook(body := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write(999_999, 49, 1)
    return body.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: as_parquet(pl.select(x=pl.repeat(True, MAX_ROWS + 1))), "2,000,001 rows"),
        (lambda: as_parquet(pl.select(x=pl.repeat(LONG, 20_000, dtype=pl.Categorical))), "MiB"),
        (with_a_far_cell, "MiB"),
        (lambda: b"x\n" + b"1\n" * MAX_ROWS, "lines"),
        (lambda: b'{"x":[' + b"0," * (MAX_VALUES + 1), "values"),
    ],
    ids=["Parquet rows", "Parquet text", "workbook", "CSV", "JSON"],
)
def test_other_formats_are_bounded_too(make, message):
    with pytest.raises(TooLargeError, match=message):
        parse_body(make(), "")


@pytest.mark.parametrize("field", [b"\x32\x00", b"\x6a\x00", b"\x0a\x00", b"\xb2\x00\x00", b"\x32\x80\x00"])
def test_protobuf_of_empty_fields_is_refused_before_it_is_built(field):
    with pytest.raises(TooLargeError, match="fields of protobuf"):
        read_protobuf(field * (MAX_FIELDS + 1), LOGS)


def test_protobuf_with_long_texts_or_many_empty_scopes_is_cheap():
    request = LOGS.request()
    scopes = request.resource_logs.add().scope_logs
    scopes.add().log_records.add().body.string_value = "2jJZ" * MAX_FIELDS
    for _ in range(1000):
        scopes.add()
    assert read_protobuf(request.SerializeToString(), LOGS) == [({}, [])]


def test_too_long_a_value_costs_its_row_only_and_only_if_it_is_watched():
    text = "a" * limits.MAX_TEXT_BYTES
    rows = [{"id": text}, {"id": text + "a", "x": text + "a"}, {"id": "b", "note": text + "a"}]
    result = validate_rows(from_records(rows), MODEL, 0)
    assert (len(result.batch), result.rejected) == (2, {"too_long": 1})
    assert result.examples[0].startswith("row 2: ")


def test_every_route_refuses_and_goes_on_serving(tmp_path):
    token = "reviewer-token-0123456789"
    env = {"DAEWS_TOKENS": f"eye:reviewer:{token}"}
    with run_sidecar(write_config(tmp_path, SETTINGS), "--grpc-port", "0", env=env) as sidecar:

        def send(path, body, headers=JSON):
            if "references" in path:
                headers = headers | {"Authorization": f"Bearer {token}"}
            return sidecar.http.request(
                "PUT" if "file" in path else "POST", path, content=body, headers=headers
            )

        sidecar.post("m", [{"x": 0.5, "id": str(number)} for number in range(500)])
        if (maps := Path(f"/proc/{sidecar.process.pid}/maps")).exists():
            assert not re.search("pyarrow|calamine|_upb", maps.read_text())

        tables = [f"/api/v1/models/m/{end}" for end in ("rows", "labels", "references/file?reason=new")]
        inflating, crowded = gzip.compress(b" " * (MAX_BODY_BYTES + 1), 1), b"[" + b"{}," * (MAX_NODES + 1)
        event = event_headers("m", "request", "a")
        for path in (*tables, "/v1/logs", "/v1/traces"):
            answer = send(path, inflating, event | {"Content-Encoding": "gzip"})
            assert (answer.status_code, "64 MiB" in answer.text) == (413, True), path
            answer = send(path, crowded, event)
            assert (answer.status_code, "5,000,000" in answer.text) == (413, True), path
        for body in (inflating, crowded):  # KServe's events are read after their answer
            assert send("/kserve", body, event).status_code == 202
        sidecar.wait_for("daews_events_ignored_total", 2, reason="unreadable")
        assert "64 MiB" in sidecar.log
        for path in tables:
            assert send(path, EXPANDING["zstd"][0](), {}).status_code == 413
            assert send(path, nested_json(5000)).status_code == 400
        assert send("/v1/logs", b'{"a":' + nested_json(5000) + b"}").status_code == 400
        assert send("/api/v1/models/m/references", json.dumps({"reason": LONG})).status_code == 413

        records = b"\x12\x00" * (MAX_FIELDS + 1)
        assert send("/v1/logs", records, PROTOBUF).status_code == 413
        with grpc.insecure_channel(grpc_address(sidecar), [("grpc.enable_http_proxy", 0)]) as channel:
            for body in (records, bytes(MAX_BODY_BYTES + 1)):
                with pytest.raises(grpc.RpcError) as refusal:
                    channel.unary_unary(f"/{LOGS.service}/Export")(
                        body, 60, compression=grpc.Compression.Gzip
                    )
                assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED

        assert send(tables[0], as_parquet(pl.DataFrame({"x": [1.0]})), {}).json()["accepted"] == 1
        assert sidecar.value("daews_rows_accepted_total", model="m") == 501
