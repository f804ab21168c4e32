"""A real browser, which Playwright drives."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from daews.stack.bundle import ROOT
from support.programs import unavailable

_NAMES = ("chromium", "chromium-browser", "google-chrome", str(ROOT / ".tools/bin/chromium"))


@contextmanager
def open_browser() -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        unavailable(
            "chromium is neither on PATH nor in .tools/bin; `make tools` provides it or says why not."
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
