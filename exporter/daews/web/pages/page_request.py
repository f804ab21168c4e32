"""One request for a page: who made it, what they typed, and the ways to answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from daews.review.service import ANONYMOUS
from daews.store.access.roles import Actor
from daews.store.access.tokens import TokenHolder
from daews.web.pages import layout


def whole_number(name: str, text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise HTTPException(400, f"`{name}` must be a whole number below a billion")
    return int(text)


@dataclass
class PageRequest:
    request: Request
    secret: str  # the cookie's value, which is a session only if the store knows it
    held: list[TokenHolder] = field(default_factory=list)  # sign-on may give several roles; the first acts
    signed_in: bool = False  # by a session, and not by a header
    form: Mapping[str, str] = field(default_factory=dict)

    @property
    def actor(self) -> Actor:
        return self.held[0].actor if self.held else ANONYMOUS

    def has_role(self, *roles: str) -> bool:
        return any(each.role in roles for each in self.held)

    @property
    def form_key(self) -> str:
        """Proves that a form came from a page that was served to this browser."""
        return sha256(f"form {self.secret}".encode()).hexdigest()

    @property
    def root(self) -> str:
        """Links are relative, so that they hold under any host name and any prefix that a proxy strips."""
        return "../" * (self.request.scope["path"].count("/") - 1) or "./"

    @property
    def here(self) -> str:
        """The page to come back to, from the root. Each form says which page it is on."""
        url = self.request.url
        if self.request.method == "POST":
            return self.form.get("page", "")
        return url.path[1:] + f"?{url.query}" * bool(url.query)

    def number(self, name: str) -> int | None:
        text = self.request.query_params.get(name)
        return whole_number(name, text) if text else None

    def typed(self, name: str) -> str:
        return self.form.get(name, "")

    def page(self, template: str, status: int = 200, /, **context: object) -> Response:
        return HTMLResponse(layout.render(template, visit=self, **context), status, layout.headers())

    def go_to(self, page: str) -> Response:
        return RedirectResponse(self.root + page, 303, layout.headers())
