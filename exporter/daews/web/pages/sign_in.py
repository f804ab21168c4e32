"""Trades a token for a session."""

import re

from fastapi import Response

from daews.runtime import clock
from daews.store.access.sessions import close_session, new_secret, open_session
from daews.store.access.tokens import token_digest
from daews.web.auth.access import READERS
from daews.web.pages.page_request import PageRequest
from daews.web.pages.session import SESSION_LIFETIME, Site

_OWN_PAGE = re.compile(r"([\w%-][\w%.@-]*/?)*+(\?[\w%.=&+-]*)?", re.ASCII)


def own_page(asked: str) -> str:
    """Anything that is not plainly a path below the root leads to the front page."""
    return asked if _OWN_PAGE.fullmatch(asked) and "%2e" not in asked.lower() else ""


def add(site: Site) -> None:
    store, gate = site.sidecar.store, site.sidecar.gate

    def ask(visit: PageRequest) -> Response:
        return visit.page("sign_in.html", page=visit.request.query_params.get("page", ""), refusal=None)

    def sign_in(visit: PageRequest) -> Response:
        token = visit.typed("token").strip()
        holder = gate.holder_now(token_digest(token))
        if holder is None:
            return visit.page(
                "sign_in.html", 401, page=visit.here, refusal="That token is unknown or revoked."
            )
        if holder.role not in READERS:
            refusal = f"That token's role is {holder.role}. The pages need {' or '.join(READERS)}."
            return visit.page("sign_in.html", 403, page=visit.here, refusal=refusal)
        if visit.signed_in:
            close_session(store, visit.secret)
        visit.secret = open_session(store, token, clock.now(), SESSION_LIFETIME)
        return visit.go_to(own_page(visit.here))

    def sign_out(visit: PageRequest) -> Response:
        if visit.signed_in:
            close_session(store, visit.secret)
        visit.secret = new_secret()
        return visit.go_to(own_page(visit.here))

    site.page("/sign-in", ask, public=True)
    site.form("/sign-in", sign_in, ())
    site.form("/sign-out", sign_out, ())
