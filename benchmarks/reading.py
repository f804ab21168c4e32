"""CPU time from a request's body to a model's batch, for rows of 30 numbers, a UUID and a timestamp."""

import json
import statistics
import time
import uuid
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from google.protobuf.json_format import ParseDict

from daews.config.schema import Model
from daews.ingest.formats import Parsed, parse_body
from daews.ingest.kserve import REQUEST, EventReader, Half, join
from daews.ingest.otlp import parse_records, sort_records
from daews.ingest.otlp_wire import LOGS, read_json, read_protobuf
from daews.ingest.rows import conform

FEATURES = {f"f{number}": "numeric" for number in range(30)}
MODEL = Model(name="bench", timestamp="timestamp", id="id", features=FEATURES)
EVENTS = EventReader(MODEL)


def as_otlp(rows: list[dict]) -> dict:
    kinds = {str: "stringValue", float: "doubleValue"}
    tagged = (row | {"daews.model": MODEL.name} for row in rows)
    records = [
        {"attributes": [{"key": key, "value": {kinds[type(value)]: value}} for key, value in row.items()]}
        for row in tagged
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def from_otlp(read: Callable, body: bytes) -> Parsed:
    return parse_records(sort_records(read(body, LOGS), {MODEL.name: MODEL}).records[MODEL.name], MODEL)


def from_kserve(body: bytes) -> Parsed:
    stored = EVENTS.read(REQUEST, body, {"ce-id": "a", "ce-time": "2026-01-01T00:00:00Z"}).encode()
    return join([(Half.decode(stored), None)], MODEL)[0]


def parsers(rows: int) -> dict[str, Callable[[], Parsed]]:
    rng = np.random.default_rng(0)
    moments = pl.Series(1_767_225_600_000_000 + np.arange(rows) * 100_000).cast(pl.Datetime("us", "UTC"))
    ids = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(rows)]
    values = pl.DataFrame({name: rng.normal(size=rows).round(4) for name in FEATURES})
    table = values.with_columns(timestamp=moments.dt.strftime("%+"), id=pl.Series(ids))
    otlp = as_otlp(table.to_dicts())
    return {
        "JSON": partial(parse_body, table.write_json().encode(), "application/json"),
        "JSON Lines": partial(parse_body, table.write_ndjson().encode(), "application/x-ndjson"),
        "CSV": partial(parse_body, table.write_csv().encode(), "text/csv"),
        "Arrow": partial(parse_body, table.write_ipc_stream(None).getvalue(), ""),
        "OTLP protobuf": partial(
            from_otlp, read_protobuf, ParseDict(otlp, LOGS.request()).SerializeToString()
        ),
        "OTLP JSON": partial(from_otlp, read_json, json.dumps(otlp).encode()),
        "KServe": partial(from_kserve, json.dumps({"instances": values.rows()}).encode()),
    }


def seconds(parse: Callable[[], Parsed]) -> float:
    start = time.process_time()
    conform(parse(), MODEL, arrival=0)
    return time.process_time() - start


if __name__ == "__main__":
    for rows, runs in ((1, 301), (1000, 51), (10_000, 7)):
        for name, parse in parsers(rows).items():
            median = statistics.median(seconds(parse) for _ in range(runs))
            print(f"{rows:>6} rows  {name:<14} {1000 * median:7.2f} ms")
