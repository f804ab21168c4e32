"""A load generator that costs far less than any server: prepared bytes over kept connections."""

import os
import selectors
import socket
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.served import rows
from daews.windows.schedules.tuning import MAX_VOTES
from support.sidecar import Sidecar

ROWS_PATH = "/api/v1/models/m/rows"
MINUTE = 60


@contextmanager
def on_first_core() -> Iterator[None]:
    """Enter it after starting the server, which would otherwise come along."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, range(os.cpu_count()))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def request(path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> bytes:
    fields = {"Host": "localhost", "Content-Type": "application/json", **(headers or {})}
    lines = [
        f"{name}: {value}\r\n" for name, value in (fields | {"Content-Length": len(body or b"")}).items()
    ]
    return f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + (
        body or b""
    )


def fire(port: int, requests: Iterable[bytes], connections: int = 1, pause: float = 0) -> list[float]:
    """Each connection sends its next request `pause` seconds after an answer. Gives the latencies."""
    waiting, latencies = iter(requests), []
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())

        def send_next(connection: socket.socket) -> None:
            if (message := next(waiting, None)) is None:
                selector.unregister(connection)
            else:
                selector.get_key(connection).data[0] = time.perf_counter()
                connection.sendall(message)

        for _ in range(connections):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(connection, selectors.EVENT_READ, [0.0])
            send_next(connection)
        while selector.get_map():
            for key, _ in selector.select():
                _read_answer(key.fileobj)
                latencies.append(time.perf_counter() - key.data[0])
                if pause:
                    time.sleep(pause)
                send_next(key.fileobj)
    return latencies


def _read_answer(connection: socket.socket) -> None:
    head, _, body = connection.recv(1 << 16).partition(b"\r\n\r\n")
    if not head.startswith((b"HTTP/1.1 200", b"HTTP/1.1 202")):
        raise RuntimeError(f"the server answered {head[:40]!r} {body[:300]!r}")
    lacking = int(head.partition(b"content-length:")[2].split()[0]) - len(body)
    if lacking:
        connection.recv(lacking, socket.MSG_WAITALL)


def with_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Adds random ids in the shape of UUIDs."""
    digits = np.frombuffer(os.urandom(18 * len(table)).hex().encode(), np.uint8).reshape(-1, 36).copy()
    digits[:, [8, 13, 18, 23]] = ord("-")
    return table.with_columns(id=pl.Series(digits.view("S36").ravel()).cast(pl.String))


def past(each: int = 1000, windows: int = 60, **shape: int) -> pl.DataFrame:
    """Returns a reference whose windows end where the stream begins."""
    return rows(-windows * MINUTE, windows * MINUTE, windows * each, **shape)


def in_batches(table: pl.DataFrame, size: int = 1000, path: str = ROWS_PATH) -> Iterator[bytes]:
    return (request(path, part.write_json().encode()) for part in table.iter_slices(size))


def closing_rows(windows: int, each: int, **shape: int) -> pl.DataFrame:
    """Returns enough later rows to move the watermark past so many windows."""
    return with_ids(rows((windows + 0.9) * MINUTE, 1, min(each, MAX_VOTES) // 2 + 21, **shape))


def close_through(sidecar: Sidecar, windows: int, each: int, **shape: int) -> int:
    """Sends later rows, waits until so many windows have closed, and gives the number that it sent."""
    later = closing_rows(windows, each, **shape)
    fire(sidecar.port, in_batches(later))
    wait_for(sidecar, "daews_windows_closed_total", windows)
    return len(later)


def check_scored(sidecar: Sidecar, sent: int, each: int, later: int) -> None:
    """A row leaves the journal only by being scored, or counted as late or corrupt."""
    with closing(sqlite3.connect(Path(sidecar.process.args[3]).with_name("daews.db"))) as store:
        (waiting,) = store.execute("SELECT sum(length(times) / 8) FROM daews_journal").fetchone()
    wanted = {
        "daews_rows_accepted_total": sent + later,
        "daews_rows_late_total": 0,
        "daews_rows_future_total": 0,
        "daews_journal_corrupt_entries_total": 0,
    }
    found = {name: sidecar.value(name) for name in wanted}
    last = sidecar.value("daews_window_rows", cohort="all")
    if (found, waiting, last) != (wanted, later, each):
        raise RuntimeError(f"not every row was scored: {found}; {waiting} wait; the last window had {last}")


def reading(sidecar: Sidecar, name: str) -> float:
    """Returns the value of a metric's first series. It parses no others, so it is cheap to repeat."""
    line = sidecar.http.get("/metrics").text.partition(f"\n{name}{{")[2].partition("\n")[0]
    return float(line.split()[-1]) if line else 0


def wait_for(sidecar: Sidecar, name: str, at_least: float) -> None:
    start = time.monotonic()
    while reading(sidecar, name) < at_least:
        if (waited := time.monotonic() - start) > 180:
            raise TimeoutError(f"{name} did not reach {at_least}\n{sidecar.log}")
        time.sleep(0.05 + waited / 10)  # scrapes take the sidecar's time too
