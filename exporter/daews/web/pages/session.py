"""What every page passes through: the cookie, the right to read or change, and the check of forms."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from daews.config.durations import HOUR, SECOND
from daews.runtime import clock
from daews.store.access.roles import Role
from daews.store.access.sessions import new_secret, session_token
from daews.web.auth.access import READERS
from daews.web.error_responses import EXPECTED, answer_to
from daews.web.pages.page_request import PageRequest
from daews.web.services import Services

SESSION_LIFETIME = 12 * HOUR
_MOST_FORM_BYTES = 128 << 10

Handler = Callable[[PageRequest], Response]


class Site:
    def __init__(self, sidecar: Services) -> None:
        self.sidecar, self.routes = sidecar, APIRouter(include_in_schema=False)
        # Cookies ignore the port, and several sidecars may be forwarded to one localhost.
        self._cookie = f"daews_{sidecar.store.id}"

    def page(self, path: str, handler: Handler, *, public: bool = False) -> None:
        self._add("GET", path, handler, () if public else READERS)

    def form(self, path: str, handler: Handler, roles: tuple[Role, ...]) -> None:
        """Without roles, anyone may send it."""
        self._add("POST", path, handler, roles)

    def _add(self, method: str, path: str, handler: Handler, roles: tuple[Role, ...]) -> None:
        async def endpoint(request: Request) -> Response:
            sent = request.cookies.get(self._cookie)
            visit = PageRequest(request, sent or new_secret())
            try:
                if method == "POST":
                    visit.form = await _read_form(request)
                await self._recognise(visit)
                if roles:
                    await self._admit(visit, roles)
                if method == "POST":
                    _check_form(visit)
                response = await run_in_threadpool(handler, visit)
            except EXPECTED as error:
                response = _failure(visit, error)
            if visit.secret != sent:
                self._set_cookie(visit, response)
            return response

        self.routes.add_api_route(path, endpoint, methods=[method])

    async def _recognise(self, visit: PageRequest) -> None:
        gate, store = self.sidecar.gate, self.sidecar.store
        digest = await run_in_threadpool(session_token, store, visit.secret, clock.now())
        if digest and (holder := await run_in_threadpool(gate.holder_now, digest)):
            visit.held, visit.signed_in = [holder], True
            return
        for role in reversed(READERS):
            with suppress(HTTPException):
                visit.held.append(await gate.identify(visit.request, role))

    async def _admit(self, visit: PageRequest, roles: tuple[Role, ...]) -> None:
        gate, request = self.sidecar.gate, visit.request
        if not visit.held:
            await (gate.check if request.method == "GET" else gate.identify)(request, *roles)
        elif not visit.has_role(*roles):
            raise HTTPException(403, f"your role is {visit.actor.role}; this needs {' or '.join(roles)}")
        else:
            visit.held.sort(key=lambda holder: holder.role not in roles)

    def _set_cookie(self, visit: PageRequest, response: Response) -> None:
        request = visit.request
        response.set_cookie(
            self._cookie,
            visit.secret,
            max_age=SESSION_LIFETIME // SECOND,
            httponly=True,
            samesite="lax",  # under `strict`, a link in a notification would arrive signed out
            secure=request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https"),
        )


async def _read_form(request: Request) -> dict[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_FORM_BYTES:
            raise HTTPException(413, f"the form is larger than the limit of {_MOST_FORM_BYTES >> 10} KiB")
    return {name: value.replace("\r\n", "\n") for name, value in parse_qsl(body.decode(errors="replace"))}


def _check_form(visit: PageRequest) -> None:
    """The key alone would not do: a neighbouring host or port can plant a cookie, and so know the key."""
    headers = visit.request.headers
    if "sec-fetch-site" in headers:
        foreign = headers["sec-fetch-site"] not in ("same-origin", "none")
    else:
        ours = headers.get("host"), headers.get("x-forwarded-host")
        foreign = "origin" in headers and headers["origin"].partition("://")[2] not in ours
    if foreign:
        raise HTTPException(403, "the form comes from another site's page")
    if not secrets.compare_digest(visit.typed("form_key").encode(), visit.form_key.encode()):
        raise HTTPException(403, "the form has expired, or cookies are blocked; load the page again")


def _failure(visit: PageRequest, error: Exception) -> Response:
    """With the status and the words that the API gives."""
    answer = answer_to(error)
    if answer.status_code != 401:
        return visit.page("failure.html", answer.status_code, detail=json.loads(bytes(answer.body))["detail"])
    response = visit.page("sign_in.html", 401, page=visit.here, refusal=None)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
