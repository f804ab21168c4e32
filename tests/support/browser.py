"""A real browser, which Playwright drives."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from playwright.sync_api import Browser, sync_playwright

from daews.stack.bundle import ROOT

_NAMES = ("chromium", "chromium-browser", "google-chrome", str(ROOT / ".tools/bin/chromium"))


@contextmanager
def open_browser() -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        pytest.fail("chromium is not on PATH. Install it, or run `make tools`.", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
