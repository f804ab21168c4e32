"""The real `daews serve` process, as its users meet it."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.stack import eventually

DAEWS = str(Path(sys.executable).with_name("daews"))

Series = dict[tuple[str, frozenset[tuple[str, str]]], float]


def write_config(directory: Path, *models: Mapping[str, object], **top: object) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "daews.yaml"
    path.write_text(yaml.safe_dump({**top, "models": list(models)}, sort_keys=False))
    return path


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    """A developer's own DAEWS_STORE must never receive a test's rows."""
    return {name: value for name, value in os.environ.items() if not name.startswith("DAEWS_")} | {
        **(extra or {})
    }


def run_daews(
    *arguments: str | Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [DAEWS, *arguments], env=_environment(env), capture_output=True, text=True, timeout=180, check=False
    )


def running() -> dict[int, int]:
    """The parent of each process that has not ended."""
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = status.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(status.parent.name)] = int(parent)
    return parents


class Sidecar:
    """`start` again after `stop` or `kill` is a restart, on the same port."""

    def __init__(self, config: Path, *flags: str, env: Mapping[str, str] | None = None) -> None:
        self._command = [DAEWS, "serve", "--config", str(config), *flags]
        self._env, self._log = _environment(env), config.with_name(f"sidecar-{id(self)}.log")
        self.port = 0
        self.http = httpx.Client(timeout=60, trust_env=False)

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def log(self) -> str:
        return self._log.read_text()

    def launch(self) -> None:
        with self._log.open("wb") as output:
            command = [*self._command, "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self._env, stdout=output, stderr=output)

    def wait_until_ready(self) -> None:
        def announced() -> re.Match[str] | None:
            assert self.process.poll() is None, self.log
            return re.search(r"serving http://\S+:(\d+)", self.log)

        self.port = int(eventually(announced, "the sidecar to listen", 180)[1])
        self.http.base_url = f"http://{self.address}"
        eventually(lambda: self.http.get("/readyz").is_success, "the sidecar to be ready")

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def children(self) -> list[int]:
        return [pid for pid, parent in running().items() if parent == self.process.pid]

    def post(self, model: str, rows: object, key: str | None = None) -> dict:
        headers = {"Idempotency-Key": key} if key else {}
        answer = self.http.post(f"/api/v1/models/{model}/rows", json=rows, headers=headers)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def get(self, path: str, **query: object):
        answer = self.http.get(path, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def series(self, **labels: str) -> Series:
        """A scrape, narrowed to the series that have these labels."""
        return {
            (sample.name, frozenset(sample.labels.items())): sample.value
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for sample in family.samples
            if labels.items() <= sample.labels.items()
        }

    def value(self, name: str, **labels: str) -> float | None:
        """The highest value among the matching series."""
        return max((value for key, value in self.series(**labels).items() if key[0] == name), default=None)

    def wait_for(self, name: str, at_least: float, **labels: str) -> None:
        def reached() -> bool:
            assert self.process.poll() is None, self.log
            return (self.value(name, **labels) or 0) >= at_least

        eventually(reached, f"{name}{labels} to reach {at_least}; see {self._log}")


@contextmanager
def run_sidecars(*sidecars: Sidecar) -> Iterator[tuple[Sidecar, ...]]:
    """Starts them side by side, and ends them with the block."""
    for sidecar in sidecars:
        sidecar.launch()
    try:
        for sidecar in sidecars:
            sidecar.wait_until_ready()
        yield sidecars
    finally:
        for sidecar in sidecars:
            sidecar.kill()
            sidecar.http.close()


@contextmanager
def run_sidecar(config: Path, *flags: str, env: Mapping[str, str] | None = None) -> Iterator[Sidecar]:
    with run_sidecars(Sidecar(config, *flags, env=env)) as (sidecar,):
        yield sidecar
