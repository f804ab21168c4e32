"""The page on which a person exchanges a token for a session, and the form that ends the session."""

import re

from fastapi import Response

from daews.review import permissions
from daews.runtime import clock
from daews.store.access.sessions import close_session, new_secret, open_session
from daews.store.access.tokens import token_digest
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import SESSION_LIFETIME, PageRouter
from daews.web.services import Services

_OWN_PAGE = re.compile(r"([\w%-][\w%.@-]*/?)*+(\?[\w%.=&+-]*)?", re.ASCII)


def _redirect_target(asked: str) -> str:
    """Returns the page that was asked for if it is plainly below the root, and otherwise the front page."""
    return asked if _OWN_PAGE.fullmatch(asked) and "%2e" not in asked.lower() else ""


def add_routes(pages: PageRouter, services: Services) -> None:
    store, authorizer = services.store, services.authorizer

    def show(request: PageRequest) -> Response:
        return request.render("sign_in.html", page=request.http.query_params.get("page", ""), problem=None)

    def sign_in(request: PageRequest) -> Response:
        token = request.form_value("token").strip()
        holder = authorizer.holder_now(token_digest(token))
        if holder is None:
            return request.render(
                "sign_in.html", 401, page=request.current_page, problem="That token is unknown or revoked."
            )
        if holder.role not in permissions.READ:
            problem = (
                f"That token's role is {holder.role}. The pages need {permissions.listed(permissions.READ)}."
            )
            return request.render("sign_in.html", 403, page=request.current_page, problem=problem)
        if request.signed_in:
            close_session(store, request.secret)
        request.secret = open_session(store, token, clock.now(), SESSION_LIFETIME)
        return request.redirect(_redirect_target(request.current_page))

    def sign_out(request: PageRequest) -> Response:
        if request.signed_in:
            close_session(store, request.secret)
        request.secret = new_secret()
        return request.redirect(_redirect_target(request.current_page))

    pages.add_page("/sign-in", show, public=True)
    pages.add_form("/sign-in", sign_in, (), shown_on="/sign-in")
    pages.add_form("/sign-out", sign_out, (), shown_on="/")
