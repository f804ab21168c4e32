"""`pytest --quick`, which `make check` runs.

A test is quick if it is in one of the folders below, and starts no process. So a new folder, or a new test
that starts a sidecar, a database or a browser, stays out without anyone having to mark it.
"""

import sys
import threading
from pathlib import Path

import pytest

QUICK_FOLDERS = (
    "api",
    "checkpoint",
    "breaks",
    "cli",
    "config",
    "docs",
    "drift",
    "ingest",
    "monitor",
    "notifications",
    "outcome",
    "references",
    "report",
    "review",
    "store",
)
_TESTS = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the quick tests, as `make check` does")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path.parent == _TESTS and collection_path.is_dir():
        return collection_path.name not in QUICK_FOLDERS or None
    return None


def _skip_at_a_new_process(event: str, _arguments: tuple) -> None:
    if event == "subprocess.Popen" and threading.current_thread() is threading.main_thread():
        pytest.skip("starts a process, so it is left to `make test`")


def pytest_runtest_setup(item):
    # Playwright starts its process in an event loop, which turns a skip into an error.
    if item.config.getoption("quick") and "browser" in item.fixturenames:
        pytest.skip("starts a browser, so it is left to `make test`")


def pytest_collection_finish(session):
    if session.config.getoption("quick"):
        sys.addaudithook(_skip_at_a_new_process)
