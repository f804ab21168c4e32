"""The steps that every page passes through: the session cookie, the permission and the check of forms."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict

from daews.config.durations import HOUR, SECOND
from daews.review import permissions
from daews.review.permissions import Roles
from daews.runtime import clock
from daews.store.access.sessions import new_secret, session_token
from daews.web.error_responses import EXPECTED_ERRORS, describe_error
from daews.web.pages.page_request import PageRequest
from daews.web.services import Services

SESSION_LIFETIME = 12 * HOUR
_MAX_FORM_BYTES = 128 << 10

Handler = Callable[[PageRequest], Response]


class PageRouter:
    def __init__(self, services: Services) -> None:
        self.routes = APIRouter(include_in_schema=False)
        self._authorizer, self._store = services.authorizer, services.store
        self._models = services.known_models
        # Cookies ignore the port, and several sidecars may be forwarded to one localhost.
        self._cookie = f"daews_{services.store.id}"

    def add_page(self, path: str, handler: Handler, *, public: bool = False) -> None:
        self._add("GET", path, handler, () if public else permissions.READ)

    def add_form(self, path: str, handler: Handler, roles: Roles, *, shown_on: str) -> None:
        """If `roles` is empty, anyone may send the form. `shown_on` is the path of the page that has it."""

        def show_page(request: PageRequest) -> Response:
            parts = {name: quote(part, safe="") for name, part in request.http.path_params.items()}
            return request.redirect(shown_on.format_map(parts).removeprefix("/"))

        self._add("POST", path, handler, roles)
        if shown_on != path:  # a refused form leaves its address in the browser, from where it gets opened
            self._add("GET", path, show_page, ())

    async def explain_unknown_address(self, http: Request, status: int) -> Response:
        """Answers a browser that asks for a path or a method that no route has."""

        def show(request: PageRequest) -> Response:
            return request.render("failure.html", status, detail="no page has this address")

        return await self._respond(http, show)

    def _add(self, method: str, path: str, handler: Handler, roles: Roles) -> None:
        async def endpoint(http: Request) -> Response:
            return await self._respond(http, handler, roles)

        self.routes.add_api_route(path, endpoint, methods=[method])

    async def _respond(self, http: Request, handler: Handler, roles: Roles = ()) -> Response:
        cookie = http.cookies.get(self._cookie)
        request = PageRequest(http, self._models, cookie or new_secret())
        try:
            if http.method == "POST":
                request.form = await _read_form(http)
            await self._authenticate(request)
            if roles:
                await self._authorize(request, roles)
            if http.method == "POST":
                _check_form(request)
            response = await run_in_threadpool(handler, request)
        except EXPECTED_ERRORS as error:
            response = _error_page(request, error)
        if request.secret != cookie:
            self._set_cookie(request, response)
        return response

    async def _authenticate(self, request: PageRequest) -> None:
        """Finds out who asks: by the session, or else by a bearer token or the sign-on proxy."""
        digest = await run_in_threadpool(session_token, self._store, request.secret, clock.now())
        if digest and (holder := await run_in_threadpool(self._authorizer.holder_now, digest)):
            request.identities, request.signed_in = [holder], True
            return
        for role in reversed(permissions.READ):
            with suppress(HTTPException):
                request.identities.append(await self._authorizer.identify(request.http, role))

    async def _authorize(self, request: PageRequest, roles: Roles) -> None:
        """Refuses a person without one of the roles, and otherwise makes such a role the one that acts."""
        if request.may(roles):
            request.identities.sort(key=lambda identity: identity.role not in roles)
        elif request.identities:
            raise HTTPException(
                403, f"your role is {request.actor.role}; this needs {permissions.listed(roles)}"
            )
        elif request.http.method == "GET":
            await self._authorizer.check(request.http, *roles)  # reading on loopback needs no token
        else:
            await self._authorizer.identify(request.http, *roles)

    def _set_cookie(self, request: PageRequest, response: Response) -> None:
        scheme = request.http.headers.get("x-forwarded-proto", request.http.url.scheme)
        response.set_cookie(
            self._cookie,
            request.secret,
            max_age=SESSION_LIFETIME // SECOND,
            httponly=True,
            samesite="lax",  # under `strict`, a link in a notification would arrive signed out
            secure=scheme.startswith("https"),
        )


async def _read_form(http: Request) -> ImmutableMultiDict[str, str]:
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise HTTPException(413, f"the form is larger than the limit of {_MAX_FORM_BYTES >> 10} KiB")
    fields = parse_qsl(body.decode(errors="replace"))
    return ImmutableMultiDict([(name, value.replace("\r\n", "\n")) for name, value in fields])


def _check_form(request: PageRequest) -> None:
    """Refuses a forged form, by its origin and by its key.

    The key alone would not do: a neighbouring host or port can plant a cookie, and so know the key.
    """
    headers = request.http.headers
    if "sec-fetch-site" in headers:
        foreign = headers["sec-fetch-site"] not in ("same-origin", "none")
    else:
        own_hosts = headers.get("host"), headers.get("x-forwarded-host")
        foreign = "origin" in headers and headers["origin"].partition("://")[2] not in own_hosts
    if foreign:
        raise HTTPException(403, "the form comes from another site's page")
    if not secrets.compare_digest(request.form_value("form_key").encode(), request.form_key.encode()):
        raise HTTPException(403, "the form has expired, or cookies are blocked; load the page again")


def _error_page(request: PageRequest, error: Exception) -> Response:
    """Returns a page with the status and the words that the API would give."""
    description = describe_error(error)
    if description.status != 401:
        return request.render("failure.html", description.status, detail=description.detail)
    response = request.render("sign_in.html", 401, page=request.current_page, problem=None)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
