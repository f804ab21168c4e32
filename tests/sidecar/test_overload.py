"""More than the sidecar can take, and one kind of work beside a slow other."""

import asyncio
import json
import re
import select
import socket
import sqlite3
import sys
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest

from daews.config.schema import Model
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing import kserve_pairing as pairing
from daews.runtime.writing.journal_writer import MAX_UNWRITTEN_BYTES, JournalWriter
from daews.store.database import Store
from daews.store.journal import kserve_pairs
from daews.store.status import read_statuses, register
from support.sidecar import Sidecar, run_sidecar, write_config
from support.stack import eventually

REQUESTS, ROWS = 400, 5000
# A request of 10 kB becomes a write batch of over 2 MB, so all of them together would take some 2 GB.
WIDE = {"name": "m", "window": "1d", "features": {f"x{number}": "numeric" for number in range(50)}}
BODY = b"x0\n" + b"1\n" * ROWS


def post(sidecar: Sidecar) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", sidecar.port), timeout=60)
    head = f"POST /api/v1/models/m/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(BODY)}\r\n\r\n"
    connection.sendall(head.encode() + BODY)
    return connection


def rows_taken(connection: socket.socket) -> int:
    with HTTPResponse(connection) as answer:
        answer.begin()
        if answer.status == 200:
            return json.load(answer)["accepted"]
        assert (answer.status in (429, 503), int(answer.headers["Retry-After"]) > 0) == (True, True)
        return 0


def peak_bytes(sidecar: Sidecar) -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{sidecar.process.pid}/status").read_text())[1]) << 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads the sidecar's memory from /proc")
def test_a_flood_on_a_stalled_store_is_refused_in_bounded_memory_and_loses_nothing_acknowledged(tmp_path):
    with run_sidecar(write_config(tmp_path, WIDE)) as sidecar, ExitStack() as stack:
        usual = peak_bytes(sidecar)
        with closing(sqlite3.connect(tmp_path / "daews.db", timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            flood = [stack.enter_context(post(sidecar)) for _ in range(REQUESTS)]
            eventually(lambda: len(select.select(flood, [], [], 0)[0]) > REQUESTS // 2, "most to be refused")
            assert sidecar.http.get("/healthz").is_success
            assert sidecar.http.get("/readyz").status_code in (200, 503)
            assert sidecar.value("daews_rows_accepted_total") == 0
        acknowledged = sum(map(rows_taken, flood))
        assert peak_bytes(sidecar) - usual < 4 * MAX_UNWRITTEN_BYTES
        assert acknowledged < REQUESTS * ROWS // 2
        acknowledged += eventually(lambda: rows_taken(stack.enter_context(post(sidecar))), "rows to be taken")
        sidecar.kill()
    with closing(sqlite3.connect(tmp_path / "daews.db")) as store:
        assert store.execute("SELECT sum(length(times) / 8) FROM daews_journal").fetchone() == (acknowledged,)


@pytest.fixture
def parts(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:
        register(store, ["m"])
        metrics_cache = MetricsCache(store)
        metrics_cache.track(["m"])
        metrics_cache.closing = frozenset({"m"})
        with closing(JournalWriter(store, metrics_cache, 1 << 30)) as journal_writer:
            yield store, metrics_cache, journal_writer


@pytest.mark.parametrize("slow", [b"PK\x03\x04", b" " * (5 << 20)], ids=["workbook", "large"])
def test_a_slow_body_does_not_hold_up_usual_ones(parts, slow):
    journal_writer, done = parts[2], threading.Event()

    async def story():
        waiting = asyncio.create_task(journal_writer.parse(slow, "", lambda: done.wait(60)))
        await asyncio.sleep(0)
        receipt = await journal_writer.write_body(Model(**WIDE), BODY, "text/csv", None)
        done.set()
        return receipt.accepted, await waiting

    assert asyncio.run(story()) == (ROWS, True)


def test_past_the_limit_the_oldest_unpaired_events_stop_waiting(parts, monkeypatch):
    store, metrics_cache, journal_writer = parts
    monkeypatch.setattr(pairing, "MAX_UNPAIRED", 3)
    first = clock.now() - 5_000_000
    kserve_pairs.add(
        store, "m", [kserve_pairs.PairEvent(bytes([at]), "response", b"", 1, first + at) for at in range(10)]
    )
    model = Model(**WIDE, prediction={"column": "p", "task": "binary"}, kserve={"pair_within": "5m"})

    async def story():
        running = asyncio.create_task(
            pairing.KServePairing(store, {"m": model}, metrics_cache, journal_writer, 1 << 30).run()
        )
        await asyncio.to_thread(
            eventually, lambda: read_statuses(store, ["m"])["m"].orphan_responses, "orphans"
        )
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    asyncio.run(story())
    assert read_statuses(store, ["m"])["m"].orphan_responses == 7
    assert kserve_pairs.oldest(store, ["m"])["m"][kserve_pairs.PairStage.WAITING] == first + 7
