"""The same rows give the same scores through every format. Each format feeds its own copy of one model."""

import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
from opentelemetry.exporter.otlp.proto.grpc import log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces

from daews.client import Client
from support.senders import grpc_address, otlp_json, sdk_logs, sdk_spans, send_event, tensor
from support.sidecar import run_sidecar, write_config
from support.traffic import hourly_model, incident_hours

OF_THE_PROCESS = {"daews_journal_bytes", "daews_last_close_timestamp_seconds"}
INPUTS = ["id", "time", "site", "unit", "x", "mode"]


def predicted(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(p=1 / (1 + (-pl.col("x")).exp()))


def post(media, encode):
    def send(sidecar, model, rows):
        path = f"/api/v1/models/{model}/rows"
        sidecar.http.post(path, content=encode(rows), headers={"Content-Type": media}).raise_for_status()

    return send


def arrow(rows):
    pl.DataFrame(rows).write_ipc_stream(buffer := io.BytesIO())
    return buffer.getvalue()


def exported(exporter, records):
    def send(sidecar, model, rows):
        real = exporter(sidecar)
        assert real.export(records(rows, model, time="time")).name == "SUCCESS"
        real.shutdown()

    return send


def json_export(signal):
    def send(sidecar, model, rows):
        body = gzip.compress(json.dumps(otlp_json(rows, model, signal)).encode())
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        assert sidecar.http.post(f"/v1/{signal}", content=body, headers=headers).json() == {}

    return send


def kserve_v1(sidecar, model, rows):
    instances = [[row[name] for name in INPUTS] for row in rows]
    send_event(sidecar, model, "request", "a", {"instances": instances})
    send_event(sidecar, model, "response", "a", {"predictions": [[1 - row["p"], row["p"]] for row in rows]})


def kserve_v2(sidecar, model, rows):
    frame = pl.DataFrame(rows)
    send_event(sidecar, model, "response", "a", {"outputs": [tensor("out", frame["p"].to_list())]})
    inputs = [tensor(name, frame[name].to_list()) for name in INPUTS]
    send_event(sidecar, model, "request", "a", {"inputs": inputs})


def client(sidecar, model, rows):
    with Client(model, f"http://{sidecar.address}", batch_rows=len(rows), interval=60) as sender:
        sender.log_many(rows)
        assert sender.flush(60)


SENDERS = {
    "json": post("application/json", json.dumps),
    "jsonl": post("application/x-ndjson", lambda rows: "\n".join(map(json.dumps, rows))),
    "csv": post("text/csv", lambda rows: pl.DataFrame(rows).write_csv()),
    "arrow": post("application/vnd.apache.arrow.stream", arrow),
    "logs-http": exported(
        lambda s: http_logs.OTLPLogExporter(f"http://{s.address}/v1/logs", timeout=60), sdk_logs
    ),
    "spans-http": exported(
        lambda s: http_traces.OTLPSpanExporter(
            f"http://{s.address}/v1/traces", timeout=60, compression=Compression.Gzip
        ),
        sdk_spans,
    ),
    "logs-grpc": exported(lambda s: grpc_logs.OTLPLogExporter(grpc_address(s), True, timeout=60), sdk_logs),
    "spans-grpc": exported(
        lambda s: grpc_traces.OTLPSpanExporter(grpc_address(s), True, timeout=60), sdk_spans
    ),
    "logs-json": json_export("logs"),
    "spans-json": json_export("traces"),
    "kserve-v1": kserve_v1,
    "kserve-v2": kserve_v2,
    "client": client,
}


def scores(series, model):
    """Without the labels that repeat the model's name."""
    found = {}
    for (name, labels), value in series.items():
        if ("model", model) in labels and name not in OF_THE_PROCESS:
            found[name, frozenset(pair for pair in labels if pair[0] not in ("model", "episode"))] = value
    return found


def test_every_format_gives_the_scores_of_json(tmp_path):
    model = hourly_model(tmp_path)
    predicted(pl.read_parquet(model["reference"]).tail(120 * 100)).write_parquet(model["reference"])
    model |= {"prediction": {"column": "p", "task": "binary"}, "kserve": {"columns": INPUTS}}
    rows = predicted(pl.DataFrame([row for hour in incident_hours()[:18] for row in hour])).to_dicts()
    for index in np.random.default_rng(0).choice(len(rows), 30, replace=False):
        rows[index]["x" if index % 2 else "mode"] = None
    config = write_config(tmp_path, *(model | {"name": name} for name in SENDERS))
    with run_sidecar(config, "--grpc-port", "0") as sidecar:
        for name, send in SENDERS.items():
            send(sidecar, name, rows)
        for name in SENDERS:
            sidecar.wait_for("daews_windows_closed_total", 17, model=name)
        series = sidecar.series()
        assert sidecar.value("daews_level", model="json") == 2
        assert sidecar.value("daews_feature_score", model="json", feature="p") > 0.9
    for name in SENDERS:
        assert scores(series, name) == pytest.approx(scores(series, "json"), rel=1e-9, abs=1e-12), name
