"""Seeded input of awkward shapes for each of our parsers, at any size.

A shape makes rows that take about `count` times some constant number of bytes, so that a parser's cost should
grow no faster than `count`.
"""

import csv
import io
import json
from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import xlsxwriter
from google.protobuf.json_format import ParseDict

from daews.config.expression import parse_condition
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.columns import source_columns
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.protocols.genai_wire import read_genai_records
from daews.ingest.protocols.kserve import REQUEST, EventReader
from daews.ingest.protocols.kserve_join import join_halves
from daews.ingest.protocols.otlp import group_by_model, parse_records
from daews.ingest.protocols.otlp_wire import LOGS, read_json, read_protobuf
from daews.ingest.validation import validate_rows
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.labels.parsing import label_columns, usable_labels

MODEL = Model(
    name="m",
    id="id",
    timestamp="t",
    cohorts=["site"],
    features={"x": "numeric", "c": "categorical", "v": "embedding"},
    prediction={"column": "p", "task": "binary"},
    label="y",
)
WATCHED = ("id", "t", "site", "x", "c", "v", "p", "y")
SCALARS = (
    None,
    True,
    0,
    -7,
    2**62,
    2**70,
    0.5,
    1e300,
    "",
    "a",
    "1,5",
    "\u00e9\n",
    '"',
    "2026-01-02T03:04:05Z",
)
DATES = ("2026/1/2", "1/2/2026", "1.2.2026", "2 May 2026", "02-May-26", "May 2, 2026", "2026-1-2")


def any_value(random: Random, depth: int = 3) -> object:
    kind = random.randrange(4) if depth else 0
    if kind == 2:
        return [any_value(random, depth - 1) for _ in range(random.randrange(3))]
    if kind == 3:
        return {random.choice("abc"): any_value(random, depth - 1) for _ in range(random.randrange(3))}
    return random.choice(SCALARS)


def nested(levels: int) -> object:
    return [nested(levels - 1)] if levels else 1


def any_time(random: Random) -> str:
    """Each of very many spellings."""
    gap, zone = " " * random.randint(1, 30), random.choice(["", "Z", " GMT", "+01:00", " pm"])
    return f"{random.choice(DATES)}{gap}{random.randint(1, 12)}:{random.randint(10, 59)}{zone}"


def any_mixture(random: Random, count: int) -> list[dict]:
    """Each seed gives every column a kind of value and a share of rows, and adds other keys."""
    kinds = [any_value, any_time, Random.random, lambda r: [r.random()] * r.randrange(4), lambda r: ["a"]]
    columns = {name: (random.choice(kinds), random.choice([0.01, 0.5, 1])) for name in WATCHED}
    other, keys = random.choice(kinds), random.choice([3, count])
    return [
        {name: make(random) for name, (make, share) in columns.items() if random.random() < share}
        | {f"k{random.randrange(keys)}": other(random)}
        for _ in range(count)
    ]


def shuffled(random: Random, count: int) -> list[dict]:
    names = [*WATCHED, *(f"k{index}" for index in range(count // 4))]
    return [dict.fromkeys(random.sample(names, len(names)), 1) for _ in range(8)]


SHAPES: dict[str, Callable[[Random, int], list[dict]]] = {
    "plain": lambda r, n: [{"id": i, "x": r.random(), "c": "a", "y": 1} for i in range(n)],
    "wide": lambda r, n: [{"id": 1, "x": 1, "y": 1} | {f"k{i}": r.random() for i in range(n)}] * 2,
    "wide, shuffled": shuffled,
    "sparse": lambda r, n: [{"id": i, "x": 1, "y": 1, f"k{i}": 1} for i in range(n)],
    "sparse lists": lambda r, n: [{"id": i, "x": 1, "y": 1, f"k{i}": [1]} for i in range(n)],
    "sparse, unwatched": lambda r, n: [{f"k{i}": ["a"]} for i in range(n)],
    "rare lists": lambda r, n: [{name: [1] for name in WATCHED}] + [{"k": 1}] * n,
    "rare texts": lambda r, n: [{name: ["a"] for name in WATCHED}] + [{"k": 1}] * n,
    "deep": lambda r, n: [dict.fromkeys(WATCHED, nested(20))] * (n // 20),
    "ragged": lambda r, n: [{name: [0.5] * r.randrange(4) for name in WATCHED} for _ in range(n // 4)],
    "one long list": lambda r, n: [dict.fromkeys(WATCHED, [1] * n)] + [{"v": [1]}] * n,
    "mixed types": lambda r, n: [{name: any_value(r) for name in WATCHED} for _ in range(n // 4)],
    "long keys": lambda r, n: [{"x": 1, f"{i}" + "id" * 5 * n: 1} for i in range(4)],
    "long values": lambda r, n: [dict.fromkeys(WATCHED, "1" + mark * 5 * n) for mark in ' 1,["\u0301'],
    "times": lambda r, n: [{"x": 1, "t": any_time(r)} for _ in range(n)],
    "mixture": any_mixture,
}


def as_json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def _names(rows: list[dict]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _cells(rows: list[dict]) -> list[list[str]]:
    """Under a header of all names, with each row only as long as its own values."""
    return [_names(rows), *([str(value) for value in row.values()] for row in rows)]


def as_csv(rows: list[dict]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(_cells(rows))
    return text.getvalue().encode()


def as_workbook(rows: list[dict]) -> bytes:
    with xlsxwriter.Workbook(body := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(_cells(rows)):
            sheet.write_row(number, 0, cells)
    return body.getvalue()


def _table(rows: list[dict]) -> pa.Table:
    """A column that fewer than three rows have is of the null type, which takes no bytes."""
    columns = {}
    counts = pl.Series([name for row in rows for name in row], dtype=pl.String).value_counts().rows()
    for name, count in sorted(counts):
        if count < min(3, len(rows)) and name not in WATCHED:
            columns[name] = pa.nulls(len(rows))
            continue
        values = [row.get(name) for row in rows]
        try:
            columns[name] = pa.array(values)
        except (pa.ArrowException, OverflowError):
            columns[name] = pa.array([None if value is None else str(value) for value in values])
    return pa.table(columns)


def as_arrow(rows: list[dict]) -> bytes:
    table = _table(rows)
    with pa.ipc.new_stream(body := io.BytesIO(), table.schema) as writer:
        writer.write(table)
    return body.getvalue()


def as_parquet(rows: list[dict]) -> bytes:
    table = pl.DataFrame(_table(rows))
    table.drop(name for name, kind in table.schema.items() if "Struct" in str(kind)).write_parquet(
        body := io.BytesIO()
    )
    return body.getvalue()


def _any_value(value: object) -> dict:
    match value:
        case list():
            return {"arrayValue": {"values": list(map(_any_value, value))}}
        case dict():
            return {"kvlistValue": {"values": _pairs(value)}}
        case bool():
            return {"boolValue": value}
        case int() | float():
            return {"doubleValue": float(value)}
    return {} if value is None else {"stringValue": value}


def _pairs(row: dict) -> list[dict]:
    return [{"key": key, "value": _any_value(value)} for key, value in row.items()]


def _export(rows: list[dict], mark: dict) -> dict:
    """The resource has many attributes too. Lists are left out: inherited, they count as spelt out."""
    shared = {key: value for key, value in rows[0].items() if not isinstance(value, list)}
    resource = {"attributes": _pairs(shared | {"service.name": "chat"})}
    records = [{"attributes": _pairs(row | mark)} for row in rows]
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}


def _protobuf(export: dict) -> bytes:
    return ParseDict(export, LOGS.request()).SerializeToString()


def _as_messages(rows: list[dict]) -> dict:
    def attributes(row: dict) -> dict:
        flat = {f"llm.input_messages.{at}.message.content": value for at, value in enumerate(row.values())}
        parts = [{"type": "text", "content": value} for value in row.values()]
        return row | flat | {"gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}])}

    return _export(list(map(attributes, rows)), {"openinference.span.kind": "LLM"})


def _as_tensors(rows: list[dict]) -> bytes:
    columns: dict[str, list] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    tensors = [
        {"name": n, "datatype": "FP64", "shape": [len(data)], "data": data} for n, data in columns.items()
    ]
    return as_json({"inputs": tensors})


def _as_conditions(rows: list[dict]) -> bytes:
    return as_json([" or ".join(f"{name} == {value!r}" for name, value in row.items()) for row in rows])


def _read_rows(body: bytes, content_type: str = "") -> None:
    validate_rows(parse_body(body, content_type, source_columns(MODEL)), MODEL, 0)


def _read_labels(body: bytes) -> None:
    usable_labels(parse_body(body, "json", label_columns(MODEL)), MODEL, BinaryLabels())


def _read_groups(groups: list) -> None:
    validate_rows(parse_records(group_by_model(groups, {"m": MODEL}).records["m"], MODEL), MODEL, 0)


def _read_event(body: bytes) -> None:
    for parsed in join_halves([(EventReader(MODEL).read(REQUEST, body, {}), None)], MODEL):
        validate_rows(parsed, MODEL, 0)


def _read_conditions(body: bytes) -> None:
    for text in json.loads(body):
        with suppress(ValueError):
            parse_condition(text)


class Parser(NamedTuple):
    encode: Callable[[list[dict]], bytes]
    parse: Callable[[bytes], object]

    def read(self, body: bytes) -> bool:
        """Whether the body was taken. Any error but a refusal is a crash."""
        try:
            self.parse(body)
        except InputError:
            return False
        return True


ROW = {"daews.model": "m"}
PARSERS = {
    "JSON": Parser(as_json, _read_rows),
    "JSON Lines": Parser(
        lambda rows: b"\n".join(map(as_json, rows)), lambda body: _read_rows(body, "ndjson")
    ),
    "CSV": Parser(as_csv, lambda body: _read_rows(body, "text/csv")),
    "Arrow": Parser(as_arrow, _read_rows),
    "labels": Parser(as_json, _read_labels),
    "OTLP protobuf": Parser(
        lambda rows: _protobuf(_export(rows, ROW)), lambda body: _read_groups(read_protobuf(body, LOGS))
    ),
    "OTLP JSON": Parser(
        lambda rows: as_json(_export(rows, ROW)), lambda body: _read_groups(read_json(body, LOGS))
    ),
    "GenAI protobuf": Parser(
        lambda rows: _protobuf(_as_messages(rows)),
        lambda body: read_genai_records(body, LOGS, False, {"chat": MODEL}),
    ),
    "GenAI JSON": Parser(
        lambda rows: as_json(_as_messages(rows)),
        lambda body: read_genai_records(body, LOGS, True, {"chat": MODEL}),
    ),
    "KServe V1": Parser(lambda rows: as_json({"instances": rows}), _read_event),
    "KServe V2": Parser(_as_tensors, _read_event),
    "conditions": Parser(_as_conditions, _read_conditions),
}
# Each body of these starts a child process.
PACKED_PARSERS = {"Parquet": Parser(as_parquet, _read_rows), "workbook": Parser(as_workbook, _read_rows)}
