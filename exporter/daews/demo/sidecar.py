"""Runs `daews serve` as a child process, with a config for the simulated fleet."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import polars as pl

from daews.errors import InputError
from daews.stack.programs import LOOPBACK, free_address

MODEL = "pumps"
CONFIG = f"""\
models:
  - name: {MODEL}
    reference: reference.parquet
    timestamp: timestamp
    window: 1s
    grace: 3s
    false_alert_every: 1d
    cohorts: [firmware, gateway]
    device: device
    features:
      temperature: numeric
      vibration: numeric
      pressure: numeric
    prediction: {{column: predicted_power, task: regression}}
    label: power
"""

_START_SECONDS = 120


@dataclass(frozen=True)
class DemoSidecar:
    address: str
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                LOOPBACK.get(f"{self.url}/readyz", timeout=5).raise_for_status()
                return
            time.sleep(0.1)
        raise self._failure("did not start")

    def post(self, rows: pl.DataFrame) -> None:
        try:
            LOOPBACK.post(
                f"{self.url}/api/v1/models/{MODEL}/rows",
                content=rows.write_ndjson(),
                headers={"Content-Type": "application/x-ndjson"},
            ).raise_for_status()
        except httpx.HTTPError as error:
            raise self._failure(f"took no rows ({error})") from None

    def harmless_movement(self, feature: str) -> str | None:
        """Returns the summary of this feature's episode, if it has level 1 and is known to be harmless."""
        try:
            episodes = LOOPBACK.get(f"{self.url}/api/v1/warnings").raise_for_status().json()
        except httpx.HTTPError as error:
            raise self._failure(f"listed no warnings ({error})") from None
        for episode in episodes:
            is_harmless = episode["level"] == 1 and episode["impact"]["verdict"] == "harmless"
            if is_harmless and feature in episode["features"]:
                return str(episode["summary"])
        return None

    def _failure(self, what: str) -> InputError:
        return InputError(f"the sidecar {what}. Its log ends:\n{self.log.read_text()[-1500:]}")


@contextmanager
def launch_sidecar(directory: Path, reference: pl.DataFrame) -> Iterator[DemoSidecar]:
    """Yields the sidecar while it is still fitting the reference, so that the stack can start meanwhile."""
    reference.write_parquet(directory / "reference.parquet")
    config, log, address = directory / "daews.yaml", directory / "sidecar.log", free_address()
    config.write_text(CONFIG)
    command = [sys.executable, "-P", "-c", "from daews.cli.main import app; app()", "serve"]
    command += ["--config", str(config), "--port", address.rpartition(":")[2]]
    # The user's own DAEWS_STORE must never receive simulated rows.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DAEWS_")}
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield DemoSidecar(address, process, log)
    finally:
        process.kill()
        process.wait()
