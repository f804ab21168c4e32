"""The sidecar's CPU time for a row of 30 numbers and a UUID, by each way in, in requests of three sizes.

It covers HTTP, reading and the commit, and for KServe also the pairing. No window closes. The memory is how
far the process peaked above where it began.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import polars as pl
from google.protobuf.json_format import ParseDict

from benchmarks.speed import load
from benchmarks.speed.measuring import cpu_seconds, mebibytes
from benchmarks.speed.served import rows, served
from daews.client import Client
from daews.ingest.protocols.otlp_wire import LOGS
from support.senders import PROTOBUF, event_headers, grpc_address, otlp_json
from support.sidecar import Sidecar

SIZES = {1: (1500, 32), 1000: (20, 2), 10_000: (3, 1)}  # requests, and connections
TABLES = {
    "JSON": ("application/json", lambda table: table.write_json().encode()),
    "JSON Lines": ("application/x-ndjson", lambda table: table.write_ndjson().encode()),
    "CSV": ("text/csv", lambda table: table.write_csv().encode()),
    "Arrow": ("application/vnd.apache.arrow.stream", lambda table: table.write_ipc_stream(None).getvalue()),
}
Send = Callable[[], object]


def protobuf_bodies(table: pl.DataFrame, count: int) -> list[bytes]:
    """Makes bodies that differ in one record's time, so that none counts as a retry."""
    message, bodies = ParseDict(otlp_json(table.to_dicts(), "m"), LOGS.request()), []
    for _ in range(count):
        message.resource_logs[0].scope_logs[0].log_records[0].time_unix_nano = time.time_ns()
        bodies.append(message.SerializeToString())
    return bodies


def over_grpc(sidecar: Sidecar, bodies: list[bytes], together: int) -> None:
    with grpc.insecure_channel(grpc_address(sidecar), [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary(f"/{LOGS.service}/Export")
        for first in range(0, len(bodies), together):
            for call in [export.future(body) for body in bodies[first : first + together]]:
                call.result()


def events(table: pl.DataFrame) -> list[bytes]:
    halves = {
        "request": {"instances": table.select("^x.*$").rows()},
        "response": {"predictions": table["p"].to_list()},
    }
    headers = partial(
        event_headers, "m", name=table["id"][0], metadata={"Site": "0"}, time="2026-01-05T00:00:00Z"
    )
    return [
        load.request("/kserve", json.dumps(body).encode(), headers(side)) for side, body in halves.items()
    ]


def prepare(way: str, sidecar: Sidecar, size: int, count: int, connections: int) -> Send:
    tables = list(load.with_ids(with_prediction(rows(0, 1, size * count))).iter_slices(size))
    if way == "OTLP gRPC":
        return partial(over_grpc, sidecar, protobuf_bodies(tables[0], count), connections)
    if way == "OTLP protobuf":
        requests = [load.request("/v1/logs", body, PROTOBUF) for body in protobuf_bodies(tables[0], count)]
    elif way == "OTLP JSON":
        requests = [
            load.request("/v1/logs", json.dumps(otlp_json(t.to_dicts(), "m")).encode()) for t in tables
        ]
    elif way == "KServe":
        requests = [event for table in tables for event in events(table)]
    else:
        media, write = TABLES[way]
        requests = [load.request(load.ROWS_PATH, write(table), {"Content-Type": media}) for table in tables]
    return partial(load.fire, sidecar.port, requests, connections)


def with_prediction(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(p=(1 / (1 + (-pl.col("x0")).exp())).round(4))


def cost(sidecar: Sidecar, send: Send, total: int) -> tuple[float, int]:
    """Returns the microseconds for each row, and the memory in MiB."""
    pid, accepted = sidecar.process.pid, load.reading(sidecar, "daews_rows_accepted_total")
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before, resident = cpu_seconds(pid), mebibytes(pid)
    send()
    load.wait_for(sidecar, "daews_rows_accepted_total", accepted + total)
    return 1e6 * (cpu_seconds(pid) - before) / total, mebibytes(pid, "VmHWM") - resident


def client(sidecar: Sidecar, calls: int) -> str:
    records = load.with_ids(with_prediction(rows(0, 1, calls))).to_dicts()
    with Client("m", f"http://{sidecar.address}") as monitor:
        start, waits = time.process_time(), np.empty(calls)
        for at, record in enumerate(records):
            called = time.perf_counter()
            monitor.log(record)
            waits[at] = time.perf_counter() - called
        if not monitor.flush(60) or monitor.stats.sent != calls:
            raise RuntimeError(f"the client did not send every row: {monitor.stats}")
        whole = (time.process_time() - start) / calls
    median, tail = 1e6 * np.percentile(waits, [50, 99])
    return f"median {median:.1f} us, p99 {tail:.1f} us; {1e6 * whole:.0f} us of CPU with the sending"


if __name__ == "__main__":
    settings = {"id": "id", "prediction": {"column": "p", "task": "binary"}, "grace": "1000d"}
    with (
        served(with_prediction(load.past()), "--grpc-port", "0", **settings) as sidecar,
        load.on_first_core(),
    ):
        for way in (*TABLES, "OTLP protobuf", "OTLP gRPC", "OTLP JSON", "KServe"):
            cost(sidecar, prepare(way, sidecar, 2, 1, 1), 2)  # loads what this way needs
            figures = {}
            for size, (count, connections) in SIZES.items():
                figures[size] = cost(sidecar, prepare(way, sidecar, size, count, connections), size * count)
            each = ", ".join(f"{micros:.0f} us at {size:,}" for size, (micros, _) in figures.items())
            growth = figures[10_000][0] / figures[1000][0]
            print(f"{way}: {each} ({growth:.1f} times that at 1,000; +{figures[10_000][1]} MiB)", flush=True)
        for calls in (10_000, 100_000):
            print(f"the client's log(), {calls:,} calls: {client(sidecar, calls)}")
