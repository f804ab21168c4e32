"""People with tokens, and what they do on the pages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from playwright.sync_api import Browser, Page

from support.sidecar import Sidecar

ROLES = {"guest": "viewer", "on-call": "reviewer", "model-owner": "approver", "sender": "ingest"}
ROLES["colleague"] = "reviewer"
TOKENS = {name: f"a-token-that-belongs-to-{name}" for name in ROLES}
TOKENS_ENV = {"DAEWS_TOKENS": ",".join(f"{name}:{ROLES[name]}:{token}" for name, token in TOKENS.items())}
PHONE = {"width": 360, "height": 740}


def bearer(name: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {TOKENS[name]}"}


def open_phone(browser: Browser, *, scripts: bool = False) -> Page:
    """A browser of its own, with no cookies."""
    context = browser.new_context(viewport=PHONE, java_script_enabled=scripts)
    context.set_default_timeout(45_000)
    return context.new_page()


def sign_in(page: Page, name: str) -> None:
    """`name` is one of ROLES, or else a token."""
    if not page.get_by_label("Your token").count():
        page.get_by_role("link", name="Sign in", exact=True).click()
    page.get_by_label("Your token").fill(TOKENS.get(name, name))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()


class Visitor(httpx.Client):
    """Keeps cookies and fills in forms, where a real browser would only cost time."""

    def __init__(self, sidecar: Sidecar, **options) -> None:
        super().__init__(base_url=f"http://{sidecar.address}", timeout=60, trust_env=False, **options)

    def form_key(self) -> str:
        return re.search(r'name="form_key" value="(\w+)"', self.get("/sign-in").text)[1]

    def submit(self, path: str, headers: dict[str, str] | None = None, **fields: str) -> httpx.Response:
        return self.post(path, data={"form_key": self.form_key(), **fields}, headers=headers)

    def sign_in(self, token: str) -> None:
        assert self.submit("/sign-in", token=token).status_code == 303


@contextmanager
def signed_in(sidecar: Sidecar, name: str) -> Iterator[Visitor]:
    with Visitor(sidecar) as visitor:
        visitor.sign_in(TOKENS[name])
        yield visitor
