"""KServe's logger has no timeout, never retries, and logs its URL. None of that may do harm."""

import gzip
import json
import socket
import sqlite3
import time
from contextlib import closing, contextmanager
from http.client import HTTPResponse

import pytest

from support.postgres import run_postgres
from support.senders import event_headers, send_event
from support.sidecar import Sidecar, run_daews, run_sidecar, write_config
from support.stack import eventually

INGEST, APPROVER = "ingest-token-0123456789", "approver-token-0123456789"
TOKENS = {"DAEWS_TOKENS": f"app:ingest:{INGEST},lead:approver:{APPROVER}"}
REQUEST = {"instances": [[1.5]]}
MEBIBYTE = json.dumps(REQUEST).encode().ljust(1 << 20)


def config_of(folder, *names: str):
    return write_config(folder, *({"name": name, "features": {"x": "numeric"}} for name in names))


def post(sidecar: Sidecar, model: str, token: str = "", body: bytes = MEBIBYTE[:100], name: str = "1"):
    headers = event_headers(model, "request", name)
    return sidecar.http.post("/kserve", params={"token": token}, content=body, headers=headers)


def refused(sidecar: Sidecar) -> float:
    return sidecar.value("daews_events_ignored_total", protocol="kserve", reason="refused")


@contextmanager
def locked_store(folder):
    """No write can finish within the block, so any answer that comes in it has waited for none."""
    with closing(sqlite3.connect(folder / "daews.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return config_of(tmp_path_factory.mktemp("logger"), "iris", "loans", "flooded", "quiet")


@pytest.fixture(scope="module")
def guarded(config):
    with run_sidecar(config, "--require-token", env=TOKENS) as sidecar:
        yield sidecar


def test_a_broader_token_in_the_url_is_refused_counted_and_explained(guarded):
    for token in (INGEST, APPROVER):
        answer = post(guarded, "loans", token)
        assert (answer.status_code, "--role kserve" in answer.text) == (403, True)
    assert refused(guarded) == 2
    assert "the URL has the ingest token 'app'" in guarded.log
    assert INGEST not in guarded.log


def test_a_loggers_token_posts_its_models_events_and_does_nothing_else(guarded, config):
    mistyped = run_daews("token", "create", "irs", "--role", "kserve", "--config", config)
    assert (mistyped.returncode, "did you mean 'iris'" in mistyped.stderr) == (1, True)
    token = run_daews("token", "create", "iris@2", "--role", "kserve", "--config", config).stdout.strip()
    eventually(lambda: post(guarded, "iris", token).is_success, "the token to be known")
    guarded.wait_for("daews_rows_accepted_total", 1, model="iris")
    assert [post(guarded, model, token).status_code for model in ("loans", "iris@2", "unknown")] == [403] * 3

    bearer = {"Authorization": f"Bearer {token}"}
    headers = bearer | event_headers("loans", "request", "1")
    assert guarded.http.post("/kserve", json=REQUEST, headers=headers).status_code == 403
    paths = guarded.http.get("/openapi.json", headers={"Authorization": f"Bearer {APPROVER}"}).json()["paths"]
    routes = [
        (method, path) for path in paths for method in paths[path] if path.startswith(("/api/", "/v1/"))
    ]
    assert ("get", "/api/v1/models/{model}/flags") in routes  # open to every other role
    for method, route in routes:
        path = route.replace("{model}", "iris").replace("{", "").replace("}", "")
        assert guarded.http.request(method, path, json={}, headers=bearer).status_code == 403, route
    assert guarded.value("daews_rows_accepted_total", model="loans") == 0


def test_on_a_stalled_store_every_event_is_answered_and_later_stored_or_counted(guarded, config):
    def send(model: str, name: int, body: bytes) -> int:
        headers = event_headers(model, "request", str(name)) | {"Authorization": f"Bearer {INGEST}"}
        return guarded.http.post("/kserve", content=body, headers=headers).status_code

    before = refused(guarded)
    with locked_store(config.parent):
        assert send("quiet", 0, MEBIBYTE) == 202
        flood = [send("flooded", number, MEBIBYTE) for number in range(100)]
        assert send("quiet", 1, MEBIBYTE) == 202
        assert post(guarded, "quiet", "a-token-that-nobody-made").status_code == 401
    assert flood == [202] * 64 + [429] * 36
    guarded.wait_for("daews_rows_accepted_total", 64, model="flooded")
    guarded.wait_for("daews_rows_accepted_total", 2, model="quiet")
    assert refused(guarded) - before == 36 + 1
    assert send("flooded", 100, MEBIBYTE) == 202


def test_a_body_that_never_ends_is_answered_and_counted(guarded):
    headers = event_headers("loans", "request", "1") | {"Authorization": f"Bearer {INGEST}"}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    before = refused(guarded)
    with socket.create_connection(("127.0.0.1", guarded.port), timeout=60) as connection:
        connection.sendall(
            f"POST /kserve HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n{lines}\r\n".encode()
        )
        with HTTPResponse(connection) as answer:
            answer.begin()
            assert answer.status == 408
    assert refused(guarded) - before == 1


def test_loopback_refuses_a_broader_token_too_and_a_full_journal_is_counted(tmp_path):
    with run_sidecar(config_of(tmp_path, "m"), "--max-journal-mib", "1", env=TOKENS) as sidecar:
        assert post(sidecar, "m", INGEST).status_code == 403
        rows = gzip.compress(json.dumps({"instances": [[n / 7] for n in range(200_000)]}).encode(), 1)
        statuses = []

        def is_full() -> bool:
            statuses.append(post(sidecar, "m", body=rows, name=str(len(statuses))).status_code)
            if statuses[-1] == 202:
                sidecar.wait_for("daews_rows_accepted_total", 1)
            return statuses[-1] == 429

        eventually(is_full, "the journal to be full")
        assert refused(sidecar) == 2


def test_a_shutdown_stores_the_buffered_events(tmp_path):
    with run_sidecar(config_of(tmp_path, "m")) as sidecar:
        with locked_store(tmp_path):
            for number in range(20):
                send_event(sidecar, "m", "request", str(number), REQUEST)
            sidecar.process.terminate()
            eventually(lambda: not listens(sidecar), "the shutdown to begin")
            time.sleep(0.5)  # the server's own shutdown takes less
        assert sidecar.process.wait(60) == 0
        sidecar.start()
        sidecar.wait_for("daews_rows_accepted_total", 20)


def listens(sidecar: Sidecar) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", sidecar.port)) == 0


def test_events_that_come_while_postgresql_is_frozen_are_answered_and_stored_afterwards(tmp_path):
    with run_postgres() as postgres:
        env = {"DAEWS_STORE": postgres.new_database()}
        with run_sidecar(config_of(tmp_path, "m"), env=env) as sidecar:
            with postgres.frozen():
                send_event(sidecar, "m", "request", "early", REQUEST)
                eventually(lambda: sidecar.value("daews_store_up") == 0, "the outage to be noticed")
                send_event(sidecar, "m", "request", "late", REQUEST)
            sidecar.wait_for("daews_rows_accepted_total", 2)
            assert refused(sidecar) == 0
