"""Real Prometheus and Alertmanager for tests. `daews.stack.local.run_stack` starts them."""

import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest

from daews.metrics.exposition import render
from daews.metrics.samples import Sample
from daews.stack.programs import find_program

T = TypeVar("T")


def run_tool(name: str, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs promtool or amtool; all of its output is in `stdout`."""
    return subprocess.run(
        [find_program(name), *arguments],
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )


def assert_passes(done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        pytest.fail(done.stdout[:6000], pytrace=False)


def eventually(probe: Callable[[], T], what: str, seconds: float = 90) -> T:
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def swap_config_map(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """As a kubelet updates a mounted ConfigMap: a new folder, one link swapped, the old folder deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    data, version = folder / "..data", Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, content in files.items():
        (version / name).write_bytes(content.encode() if isinstance(content, str) else content)
    older = data.resolve() if data.exists() else None
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(data)
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    if older:
        shutil.rmtree(older)


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def scrape_target(samples: Callable[[], Iterable[Sample] | None]) -> Iterator[str]:
    """Serves `samples()` at the host:port that it gives; a scrape fails while that is None."""

    def respond(environ, start_response):
        current = samples()
        body, content_type = render(current or (), environ.get("HTTP_ACCEPT", ""))
        start_response("503 Unavailable" if current is None else "200 OK", [("Content-Type", content_type)])
        return [body]

    with make_server("127.0.0.1", 0, respond, handler_class=_Quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
