"""The client against the real sidecar, at times behind a relay that misbehaves."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest

from daews.client import Client, LabelClient, Stats
from daews.client.encoding import encode
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

TOKEN = "ingest-token-0123456789"
NAMES = ["threads", "retries", "split", "bad", "fork"]


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    models = ({"name": name, "timestamp": "at", "features": {"x": "numeric"}} for name in NAMES)
    labelled = {"name": "loans", "id": "key", "prediction": {"column": "p", "task": "binary"}, "label": "y"}
    config = write_config(tmp_path_factory.mktemp("client"), *models, labelled)
    with run_sidecar(config, "--require-token", env={"DAEWS_TOKENS": f"app:ingest:{TOKEN}"}) as running:
        running.url = f"http://{running.address}"
        yield running


@pytest.fixture
def silent():
    """An address that takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def relay(sidecar, fault):
    """`fault(body)` gives a status to answer with, "lose" to lose the sidecar's answer, or None."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, content = fault(body), b""
            if not isinstance(status, int):
                answer = sidecar.http.post(self.path, content=body, headers=dict(self.headers))
                if status == "lose":
                    return
                status, content = answer.status_code, answer.content
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def python(code: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=25, check=True)


def accepted(sidecar, model):
    return sidecar.value("daews_rows_accepted_total", model=model)


def test_it_imports_the_standard_library_only():
    code = "import sys; before = set(sys.modules); import daews.client; print(*set(sys.modules) - before)"
    loaded = python(code).stdout.split()
    foreign = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {name for name in foreign if not name.startswith("daews.client")} == {"daews"}


def test_rows_from_many_threads_arrive_without_a_flush(sidecar):
    with Client("threads", sidecar.url, token=TOKEN, timestamp="at") as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: client.log({"x": n}), range(2500)))
        client.log_many(pl.DataFrame({"x": [1.0, None]}))
        eventually(lambda: client.stats == Stats(2502, 0, {}, 0), "the rows")
    assert accepted(sidecar, "threads") == 2502


def test_a_lost_answer_is_retried_and_counts_once(sidecar):
    faults = iter([503, "lose", 429, None])
    with (
        relay(sidecar, lambda _: next(faults)) as url,
        Client("retries", url, token=TOKEN, interval=60) as client,
    ):
        client.log_many([{"x": 1}] * 5)
        assert client.flush(60)
    assert (client.stats, accepted(sidecar, "retries")) == (Stats(5, 0, {}, 0), 5)
    assert sidecar.value("daews_rows_duplicate_total", model="retries") == 5


def test_a_batch_that_is_too_large_is_split(sidecar):
    with relay(sidecar, lambda body: 413 if len(body) > 50 else None) as url:
        client = Client("split", url, token=TOKEN)
        client.log_many([{"x": 1}] * 12 + [{"x": "long" * 20}])
        client.close(60)
    assert (client.stats, accepted(sidecar, "split")) == (Stats(12, 0, {"refused": 1}, 0), 12)


def test_bad_rows_raise_nothing_cost_only_themselves_and_are_explained(sidecar, caplog):
    loop: dict = {}
    loop["x"] = [loop]
    client = Client("bad", sidecar.url, token=TOKEN)
    client.log_many([None, loop, {(1, 2): 3}, {"x": 1, "at": "noon"}, {"x": float("nan")}, {"x": "\ud800"}])
    client.log_many(5)
    client.close(60)
    client.log({"x": 1})
    assert client.stats == Stats(2, 0, {"invalid": 4, "rejected": 1, "closed": 1}, 0)
    eventually(lambda: "'noon'" in caplog.text, "the cause in the log")


@pytest.mark.parametrize(("model", "token", "cause"), [("bda", TOKEN, "404"), ("bad", "wrong-secret", "401")])
def test_a_refusal_is_not_retried(sidecar, caplog, model, token, cause):
    client = Client(model, sidecar.url, token=token)
    client.log({"x": 1})
    client.close(60)
    assert client.stats.dropped == {"refused": 1}
    eventually(lambda: cause in caplog.text, "the cause in the log")
    assert token not in caplog.text


def test_a_hung_sidecar_fills_the_queue_and_blocks_nobody(silent):
    client = Client("m", silent, max_pending=100, batch_rows=10)
    client.log_many([{"x": 1}] * 150)
    assert (client.flush(0.05), client.stats) == (False, Stats(0, 100, {"queue_full": 50}, 0))
    client.close(0.05)
    assert client.stats == Stats(0, 0, {"queue_full": 50, "closed": 100}, 0)


def test_retrying_has_an_end(sidecar):
    with relay(sidecar, lambda _: 503) as url:
        client = Client("m", url, retry_for=0.2)
        client.log({"x": 1})
        client.close(60)
    assert client.stats.dropped == {"unreachable": 1}


def test_exit_does_not_wait_for_a_hung_sidecar(silent):
    code = "import sys, daews.client as c; c.Client('m', sys.argv[1]).log({'x': 1})"
    assert "1 rows dropped so far as closed" in python(code, silent).stderr


def test_forked_workers_send_their_own_rows_at_exit_and_not_their_parents(sidecar):
    code = """
import os, sys
from daews.client import Client
client = Client("fork", sys.argv[1], token=sys.argv[2], interval=600)
client.log_many([{"x": 0}] * 100)
for worker in range(3):
    if os.fork() == 0:
        client.log({"x": worker})
        sys.exit()
    os.wait()
"""
    python(code, sidecar.url, TOKEN)
    eventually(lambda: accepted(sidecar, "fork") == 103, "103 rows", 20)


def test_the_values_of_model_code_become_plain_json():
    values = [
        np.float32(0.1),
        np.int64(3),
        np.bool_(True),
        np.array(0.5),
        Decimal("1.5"),
        np.datetime64("NaT"),
    ]
    times = [datetime(2026, 1, 2, tzinfo=UTC), np.datetime64("2026-01-02T03:04:05")]
    (row,) = json.loads(encode([{"values": values, "times": times}]))
    assert row["values"] == [0.1, 3, True, 0.5, "1.5", None]
    assert row["times"] == ["2026-01-02T00:00:00+00:00", "2026-01-02T03:04:05"]


@pytest.mark.parametrize("options", [{"url": "localhost:9790"}, {"token": "a\nb"}, {"batch_rows": 0}])
def test_unusable_arguments_are_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Client("m", **options)


def test_labels_arrive_and_a_bad_one_costs_only_itself(sidecar):
    with LabelClient("loans", sidecar.url, token=TOKEN) as labels:
        labels.label("a17", np.True_)
        labels.label("a18", "perhaps")
        labels.log_many(pl.DataFrame({"id": ["a19", "a20"], "label": [0, 1]}))
        assert labels.flush(60)
        assert labels.stats == Stats(3, 0, {"rejected": 1}, 0)
    sidecar.wait_for("daews_orphan_labels", 3, model="loans")
