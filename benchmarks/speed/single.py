"""One row a request over 32 connections, beside an empty FastAPI route under the same settings of uvicorn.

Each row has 30 features and a UUID, and is on disk before its answer. The two servers take turns, and the
sidecar's time by the clock runs while it closes windows; its CPU time, until it has closed the last.
"""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from benchmarks.speed import load
from benchmarks.speed.measuring import cpu_seconds
from benchmarks.speed.served import rows, served

WINDOWS, EACH, CONNECTIONS = 4, 20_000, 32
EMPTY = """
import gc, socket, sys, fastapi, uvicorn
app = fastapi.FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False})
@app.post("/api/v1/models/m/rows")
async def empty(): return fastapi.Response(b"{}")
settings = uvicorn.Config(
    app, interface="asgi3", log_config=None, access_log=False, lifespan="off", ws="none",
    proxy_headers=False, server_header=False, timeout_keep_alive=75,
)
gc.freeze()
uvicorn.Server(settings).run([socket.socket(fileno=int(sys.argv[1]))])
"""


@contextmanager
def empty_route() -> Iterator[tuple[int, int]]:
    """Runs a server with one empty route, and yields its process and port."""
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        command = [sys.executable, "-c", EMPTY, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                load.fire(port := listener.getsockname()[1], [load.request(load.ROWS_PATH, b"{}")])
                yield process.pid, port
            finally:
                process.kill()


def requests(window: int) -> list[bytes]:
    lines = load.with_ids(rows(window * load.MINUTE, load.MINUTE, EACH)).write_ndjson().encode()
    return [load.request(load.ROWS_PATH, line) for line in lines.splitlines()]


if __name__ == "__main__":
    with served(load.past(), id="id") as sidecar, empty_route() as empty, load.on_first_core():
        pids, ports = zip((sidecar.process.pid, sidecar.port), empty, strict=True)
        turns, wall = [requests(window) for window in range(WINDOWS)], np.zeros(2)
        before = np.array([cpu_seconds(pid) for pid in pids])
        for turn in turns:
            for at, port in enumerate(ports):
                start = time.monotonic()
                load.fire(port, turn, CONNECTIONS)
                wall[at] += time.monotonic() - start
        later = load.close_through(sidecar, WINDOWS, EACH)
        cpu = np.array([cpu_seconds(pid) for pid in pids]) - before
        load.check_scored(sidecar, WINDOWS * EACH, EACH, later)
    for clock, (ours, theirs) in (("of CPU", WINDOWS * EACH / cpu), ("by the clock", WINDOWS * EACH / wall)):
        print(f"a second {clock}: daews {ours:,.0f}, empty route {theirs:,.0f}; ratio {ours / theirs:.2f}")
