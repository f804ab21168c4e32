"""Forty models in one sidecar: memory, CPU, scrape time and a reload. Linux only.

Each has 10 features, 5 cohorts, hourly windows and a reference of 60,000 rows in 300 windows. The store is
SQLite, with the chart's two threads. Every model is given its last six hours before anything is measured.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import httpx
import numpy as np
import yaml

from benchmarks.speed.measuring import DAEWS, THIS_CHECKOUT, cpu_seconds, mebibytes
from benchmarks.speed.resources import rows
from daews.stack.programs import free_address

MODELS = int(sys.argv[1]) if len(sys.argv) > 1 else 40
FEATURES, COHORTS, ROWS_AN_HOUR, SECONDS = 10, 5, 200, 20
NAMES = [f"model-{number}" for number in range(MODELS)]


def hours_before(end: float, hours: int):
    count = hours * ROWS_AN_HOUR
    return rows(count, FEATURES, COHORTS).with_columns(
        time=end - np.arange(count)[::-1] * 3600 / ROWS_AN_HOUR
    )


def write_config(folder: Path, names: list[str]) -> str:
    """Gives the file's hash."""
    features = {f"x{number}": "numeric" for number in range(FEATURES)}
    config = {
        "budget": {"false_alert_every": "1d"},
        "defaults": {
            "reference": "reference.parquet",
            "timestamp": "time",
            "cohorts": ["site"],
            "features": features,
        },
        "models": [{"name": name, "labels": {"team": f"team-{at % 4}"}} for at, name in enumerate(names)],
    }
    text = yaml.safe_dump(config).encode()
    (folder / "daews.yaml").write_bytes(text)
    return sha256(text).hexdigest()


class Sidecar:
    def __init__(self, process: subprocess.Popen[bytes], http: httpx.Client) -> None:
        self.process, self.http = process, http

    def wait_until(self, shows: Callable[[str], bool]) -> None:
        deadline = time.monotonic() + 900
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if shows(self.http.get("/metrics").text):
                    return
            time.sleep(0.25)
        sys.exit("the sidecar ended, or took too long")

    def post(self, name: str, body: str) -> None:
        self.http.post(f"/api/v1/models/{name}/rows", content=body).raise_for_status()

    def scrape_milliseconds(self) -> float:
        began = time.perf_counter()
        self.http.get("/metrics").raise_for_status()
        return 1000 * (time.perf_counter() - began)

    def report(self, what: str, work: Callable[[], object]) -> None:
        pid, began = self.process.pid, time.monotonic()
        before = cpu_seconds(pid)
        scrapes = work()
        used, elapsed = cpu_seconds(pid) - before, time.monotonic() - began
        line = f"{what}: {elapsed:.1f} s, {used:.1f} CPU s ({1000 * used / elapsed:.0f}m)"
        line += f", {mebibytes(pid, 'VmRSS')} MiB"
        if isinstance(scrapes, list):
            line += (
                f"; {len(scrapes)} scrapes, median {np.median(scrapes):.1f} ms, slowest {max(scrapes):.1f} ms"
            )
        print(line, flush=True)


def measure(sidecar: Sidecar, folder: Path) -> None:
    def close_six_hours() -> None:
        body = hours_before(time.time(), 6).write_json()
        for name in NAMES:
            sidecar.post(name, body)
        sidecar.wait_until(
            lambda text: text.count('\ndaews_window_score{cohort="all",lag="3",layer="observable"') == MODELS
        )

    def each_second(senders: list[str]) -> list[float]:
        began, scrapes = time.monotonic(), []
        for second in range(1, SECONDS + 1):
            body = rows(10, FEATURES, COHORTS).with_columns(time=time.time()).write_json()
            for name in senders:
                sidecar.post(name, body)
            scrapes.append(sidecar.scrape_milliseconds())
            time.sleep(max(0.0, began + second - time.monotonic()))
        return scrapes

    def add_a_model() -> None:
        digest = write_config(folder, [*NAMES, "one-more"])
        sidecar.wait_until(lambda text: digest in text)

    sidecar.report("start", lambda: sidecar.wait_until(bool))
    sidecar.report("six windows of every model", close_six_hours)
    sidecar.report("idle", lambda: each_second([]))
    sidecar.report("ten rows a second for every model", lambda: each_second(NAMES))
    scrape = sidecar.http.get("/metrics").content
    sidecar.report("a reload that adds a model, and so changes every budget", add_a_model)
    series = sum(not line.startswith(b"#") for line in scrape.splitlines())
    peak = mebibytes(sidecar.process.pid, "VmHWM")
    print(f"{MODELS} models: {series:,} series in {len(scrape) / 2**20:.1f} MiB; peak memory {peak} MiB")


def main() -> None:
    host, port = free_address().split(":")
    options = {"base_url": f"http://{host}:{port}", "headers": {"Content-Type": "application/json"}}
    with tempfile.TemporaryDirectory() as name, httpx.Client(timeout=120, trust_env=False, **options) as http:
        folder = Path(name)
        hours_before(time.time() - 7 * 3600, 300).write_parquet(folder / "reference.parquet")
        write_config(folder, NAMES)
        command = [DAEWS, "serve", "--port", port]
        env = THIS_CHECKOUT | {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "2"}
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, env=env, stderr=log) as process,
        ):
            try:
                measure(Sidecar(process, http), folder)
            except SystemExit:
                print((folder / "log").read_text()[-2000:], file=sys.stderr)
                raise
            finally:
                process.kill()


if __name__ == "__main__":
    main()
