"""Keeps the config and its references together in the working folder, and runs the command there.

They are links, so that daews sees each update of a ConfigMap, and reloads.
This is no init container, because a failed download must not keep a sidecar's workload from starting.
"""

import argparse
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from http.client import HTTPException, InvalidURL
from pathlib import Path
from typing import NoReturn


def visible(folder: Path) -> list[Path]:
    """Lists a mounted folder, without the entries in which Kubernetes keeps a ConfigMap's versions."""
    return [path for path in folder.iterdir() if not path.name.startswith("..")]


def download(url: str, sha256: str, target: Path) -> None:
    """Downloads a file and checks its hash. No message repeats the URL, which may be signed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.partial")
    try:
        with urllib.request.urlopen(url.strip(), timeout=60) as answer, partial.open("wb") as file:
            shutil.copyfileobj(answer, file)
            file.flush()
            os.fsync(file.fileno())
    except (ValueError, InvalidURL):
        sys.exit(f"cannot download the reference {target.name}: its URL is not valid")
    except (OSError, HTTPException) as error:
        sys.exit(f"cannot download the reference {target.name}: {error}")
    with partial.open("rb") as content:
        found = hashlib.file_digest(content, "sha256").hexdigest()
    if found != sha256:
        partial.unlink()
        sys.exit(f"the reference {target.name} has the SHA-256 {found}, but references.urls gives {sha256}")
    partial.replace(target)


def downloaded(wanted: list[list[str]], cache: Path) -> list[Path]:
    """Files stay in the cache while they are wanted, so that a restart does not depend on their server."""
    for stale in set(cache.glob("*")) - {cache / sha256 for _, sha256, _ in wanted}:
        shutil.rmtree(stale)
    files = []
    for name, sha256, variable in wanted:
        files.append(cache / sha256 / name)
        if not files[-1].exists():
            download(os.environ[variable], sha256, files[-1])
    return files


def link(source: Path) -> None:
    fresh = Path(f"..{os.getpid()}")
    fresh.symlink_to(source)
    fresh.replace(source.name)


def link_new(folders: list[Path]) -> None:
    """Links the files that are not here yet. If two share a name, the later folder wins."""
    for folder in reversed(folders):
        with suppress(OSError):  # a volume's bad moment must not end daews
            for source in visible(folder):
                if not Path(source.name).exists():
                    link(source)


def run(command: list[str], folders: list[Path]) -> int:
    """Runs the command and returns its exit code. Meanwhile, it links files that are added to the folders."""
    link_new(folders)
    with subprocess.Popen(command) as child:
        signal.signal(signal.SIGHUP, lambda *_: child.send_signal(signal.SIGHUP))
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(1)
                link_new(folders)
        finally:
            child.terminate()


def keep_running(command: list[str], folders: list[Path]) -> NoReturn:
    """A sidecar that exits makes its whole pod unready, so it is started again from inside the container."""
    pause = 1
    while True:
        began = time.monotonic()
        code = run(command, folders)
        pause = 1 if time.monotonic() - began > 600 else min(2 * pause, 60)
        print(f"daews ended with the code {code}; next try in {pause} s", flush=True)
        time.sleep(pause)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--link", type=Path, action="append", default=[], help="a mounted folder")
    parser.add_argument(
        "--download", nargs=3, action="append", default=[], help="name, SHA-256, URL variable"
    )
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--retry", action="store_true", help="never exit, except on SIGTERM")
    parser.add_argument("--child", action="store_true", help="download, and then become the command")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # a container's first process would ignore it
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if options.child:
        for source in downloaded(options.download, options.cache):
            link(source)
        os.execvp(options.command[0], options.command)
    child = [sys.executable, sys.argv[0], "--child", *sys.argv[1:]]
    if options.retry:
        keep_running(child, options.link)
    code = run(child, options.link)
    sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
