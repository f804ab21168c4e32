"""Finds the stack's programs, and runs them as servers on loopback."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from daews.errors import InputError
from daews.stack.bundle import ROOT

_DEBIAN_NAMES = {"alertmanager": "prometheus-alertmanager"}
_START_SECONDS = 90

# A proxy cannot reach this machine's loopback. No connection is kept, since the servers come and go.
LOOPBACK = httpx.Client(
    trust_env=False, follow_redirects=True, timeout=30, limits=httpx.Limits(max_keepalive_connections=0)
)


def find_program(name: str) -> str:
    """Returns the path of a program on PATH, or else in a checkout's .tools."""
    found = (
        shutil.which(name)
        or shutil.which(_DEBIAN_NAMES.get(name, name))
        or shutil.which(name, path=ROOT / ".tools/bin")
    )
    if not found:
        raise InputError(
            f"{name} is not on PATH. Install Prometheus and Alertmanager (https://prometheus.io/download/; "
            "on Debian, `apt install prometheus prometheus-alertmanager`), or run `make tools` in a checkout."
        )
    return found


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get_json(url: str) -> Any:
    return LOOPBACK.get(url).raise_for_status().json()


@contextmanager
def serving(name: str, flags: list[str], directory: Path, ready: Callable[[str], object]) -> Iterator[str]:
    """Runs a server until the block ends, and yields its URL once `ready(url)` is true."""
    address, log = free_address(), directory / f"{name}.log"
    url = f"http://{address}"
    command = [find_program(name), f"--web.listen-address={address}", f"--web.external-url={url}", *flags]
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):  # not ready yet
                if ready(url):
                    break
            time.sleep(0.1)
        else:
            raise InputError(f"{name} did not start. Its log ends:\n{log.read_text()[-1500:]}")
        yield url
    finally:
        process.kill()  # its data is scratch, so there is nothing to flush
        process.wait()
