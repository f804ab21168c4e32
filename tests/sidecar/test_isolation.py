"""One request, or one model's full journal, costs the other models nothing."""

import asyncio
import json
import sys
import threading
import urllib.error
import urllib.request
from contextlib import closing

import pytest
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter as HttpExporter

from daews.config.schema import Model
from daews.ingest.formats.dispatch import parse_body
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing import journal_writer as journal_writer_module
from daews.runtime.writing.journal_writer import JournalWriter
from daews.store.database import Store
from daews.store.status import register
from support.senders import PROTOBUF, grpc_address, logs_protobuf, otlp_json, sdk_logs
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

JSON = "application/json"
A, B = (Model(name=name, window="1d", features={"f0": "numeric"}) for name in "ab")


@pytest.fixture
def journal_writer(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:
        register(store, ["a", "b"])
        metrics_cache = MetricsCache(store)
        metrics_cache.track(["a", "b"])
        with closing(JournalWriter(store, metrics_cache, 1 << 30)) as running:
            yield running


def sparse_lists(rows):
    return json.dumps([{"f0": 1, f"k{index}": [1]} for index in range(rows)]).encode()


def test_unwatched_lists_add_no_work(journal_writer, monkeypatch):
    calls = []

    def counted(*arguments):
        sys.setprofile(lambda *_: calls.append(None))
        try:
            return parse_body(*arguments)
        finally:
            sys.setprofile(None)

    monkeypatch.setattr(journal_writer_module, "parse_body", counted)

    async def story():
        assert (await journal_writer.write_body(A, sparse_lists(150), JSON, None)).accepted == 150
        assert 0 < len(calls) < 150 * 50
        assert (await journal_writer.write_body(A, sparse_lists(30_000), JSON, None)).accepted == 30_000

    asyncio.run(story())


@pytest.mark.parametrize("padding", [0, 5 << 20], ids=["usual", "large"])
def test_one_models_slow_bodies_do_not_hold_up_anothers(journal_writer, monkeypatch, padding):
    slow, quick = (b"f0\n%d\n" % value + b" " * padding for value in (1, 2))
    released = threading.Event()

    def stalling(body, *arguments):
        if body is slow:
            released.wait(120)
        return parse_body(body, *arguments)

    monkeypatch.setattr(journal_writer_module, "parse_body", stalling)

    async def story():
        stalled = asyncio.gather(*(journal_writer.write_body(A, slow, "text/csv", None) for _ in range(6)))
        await asyncio.sleep(0)
        try:
            assert (
                await asyncio.wait_for(journal_writer.write_body(B, quick, "text/csv", None), 30)
            ).accepted == 1
        finally:
            released.set()
            assert [receipt.accepted for receipt in await stalled] == [1] * 6

    asyncio.run(story())


def test_one_large_write_batch_does_not_get_other_models_refused(journal_writer, monkeypatch):
    monkeypatch.setattr(journal_writer_module, "MAX_UNWRITTEN_BYTES", 10_000)
    append, writing, released = journal_writer_module.log.append, threading.Event(), threading.Event()

    def stalling(store, model, *arguments):
        if model == "a":
            writing.set()
            released.wait(120)
        return append(store, model, *arguments)

    monkeypatch.setattr(journal_writer_module.log, "append", stalling)

    async def story():
        large = b"f0\n" + b"".join(b"%d\n" % value for value in range(20_000))
        stalled = asyncio.create_task(journal_writer.write_body(A, large, "text/csv", None))
        await asyncio.to_thread(writing.wait, 60)
        try:
            assert (await journal_writer.write_body(B, b"f0\n1\n", "text/csv", None)).accepted == 1
        finally:
            released.set()
            await stalled

    asyncio.run(story())


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    """The journals of `full`, `full-http` and `full-grpc` hold their limit until a flush."""
    full = [f"full{end}" for end in ("", "-http", "-grpc")]
    healthy = [f"healthy{end}" for end in ("", "-http", "-grpc", "-undated")]
    models = [{"name": name, "window": "batch", "features": {"x": "numeric"}} for name in full + healthy]
    config = write_config(tmp_path_factory.mktemp("isolation"), *models)
    with run_sidecar(config, "--grpc-port", "0", "--max-journal-mib", "1") as running:
        rows = "x\n" + "".join(f"{value / 7}\n" for value in range(50_000))
        for name in full:
            path = f"/api/v1/models/{name}/rows"
            assert 429 in (running.http.post(path, content=rows).status_code for _ in range(20))
        yield running


def accepted(sidecar, model):
    return sidecar.value("daews_rows_accepted_total", model=model)


def rows_for(*models):
    return [{"x": float(value), "daews.model": model} for model in models for value in range(3)]


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_an_sdk_retries_for_a_full_journal_and_every_row_counts_once(sidecar, transport):
    full, healthy = f"full-{transport}", f"healthy-{transport}"
    before, results = accepted(sidecar, full), []
    exporter = (
        HttpExporter(f"http://{sidecar.address}/v1/logs", timeout=25)
        if transport == "http"
        else GrpcExporter(grpc_address(sidecar), insecure=True, timeout=60)
    )
    records = sdk_logs(rows_for(full, healthy), None)
    exporting = threading.Thread(target=lambda: results.append(exporter.export(records)))
    exporting.start()
    eventually(lambda: accepted(sidecar, healthy) or results, "the healthy model's rows")
    assert (accepted(sidecar, healthy), accepted(sidecar, full)) == (3, before)
    assert sidecar.http.post(f"/api/v1/models/{full}/flush").is_success
    exporting.join()
    exporter.shutdown()
    assert [result.name for result in results] == ["SUCCESS"]
    assert (accepted(sidecar, healthy), accepted(sidecar, full)) == (3, before + 3)


def test_the_refusal_is_one_that_old_and_new_sdks_retry_within_their_default_timeout(sidecar):
    body = logs_protobuf(rows_for("full", "healthy"), None)
    for _ in range(2):
        answer = sidecar.http.post("/v1/logs", content=body, headers=PROTOBUF)
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
    assert accepted(sidecar, "healthy") == 3


def test_no_retry_is_asked_for_if_it_would_count_rows_twice(sidecar):
    answer = sidecar.http.post("/v1/logs", json=otlp_json(rows_for("healthy-undated", "full"), ""))
    assert answer.status_code == 200
    partial = answer.json()["partialSuccess"]
    assert (partial["rejectedLogRecords"], "--max-journal-mib" in partial["errorMessage"]) == ("3", True)
    assert accepted(sidecar, "healthy-undated") == 3


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/v1/models/healthy/rows", 413, b"64 MiB"),
        ("/v1/logs", 413, b"64 MiB"),
        ("/api/v1/models/none/rows", 404, b"no model"),
    ],
)
def test_a_client_that_closes_its_connection_can_read_an_early_refusal(sidecar, path, status, cause):
    request = urllib.request.Request(
        f"http://{sidecar.address}{path}", bytes(65 << 20), {"Content-Type": JSON}
    )
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
    with refusal.value as answer:
        assert (answer.code, cause in answer.read()) == (status, True)
