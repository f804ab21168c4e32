"""One request for a page: who made it, what they typed, and the ways to answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import ImmutableMultiDict

from daews.config.schema import Model
from daews.review.permissions import ANONYMOUS, Roles
from daews.store.access.roles import Actor
from daews.store.access.tokens import TokenHolder
from daews.web.pages import rendering


def whole_number(name: str, text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise HTTPException(400, f"`{name}` must be a whole number below a billion")
    return int(text)


@dataclass
class PageRequest:
    http: Request
    models: Mapping[str, Model]  # the retired ones too
    secret: str  # the cookie's value, which is a session only if the store knows it
    # Single sign-on may give a person several roles. The first identity is the one that acts.
    identities: list[TokenHolder] = field(default_factory=list)
    signed_in: bool = False  # by a session, and not by a header
    form: ImmutableMultiDict[str, str] = field(default_factory=ImmutableMultiDict)

    @property
    def actor(self) -> Actor:
        return self.identities[0].actor if self.identities else ANONYMOUS

    def may(self, roles: Roles) -> bool:
        """Returns whether the person has one of the roles that a permission lists."""
        return any(identity.role in roles for identity in self.identities)

    @property
    def form_key(self) -> str:
        """Proves that a form came from a page that was served to this browser."""
        return sha256(f"form {self.secret}".encode()).hexdigest()

    @property
    def root(self) -> str:
        """The path to the root. It is relative, so it holds under any host name and behind any proxy."""
        return "../" * (self.http.scope["path"].count("/") - 1) or "./"

    @property
    def current_page(self) -> str:
        """The page to come back to, from the root. Each form says which page it is on."""
        url = self.http.url
        if self.http.method == "POST":
            return self.form.get("page", "")
        return f"{url.path[1:]}?{url.query}" if url.query else url.path[1:]

    def zone(self, model: str | None) -> str:
        """Returns the time zone in which a model's times are shown and read."""
        return self.models[model].timezone if model and model in self.models else "UTC"

    def query_number(self, name: str) -> int | None:
        text = self.http.query_params.get(name)
        return whole_number(name, text) if text else None

    def form_value(self, name: str) -> str:
        return self.form.get(name, "")

    def render(self, template: str, status: int = 200, /, **context: object) -> Response:
        return HTMLResponse(rendering.render(template, request=self, **context), status, rendering.headers())

    def redirect(self, page: str) -> Response:
        return RedirectResponse(self.root + page, 303, rendering.headers())
