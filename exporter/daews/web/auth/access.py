"""Identifies the caller of a request, and checks that their role allows it."""

import ipaddress
import re
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request

from daews.review import permissions
from daews.runtime.token_cache import TokenCache
from daews.store.access.roles import Actor, Role
from daews.store.access.tokens import TokenHolder, token_digest
from daews.web.auth.single_sign_on import SignOn

_LOCAL_NAME = re.compile(r"(.+\.)?localhost\.?|host\.(docker|containers)\.internal")


class Authorizer:
    """Refuses a request with 401 or 403, by raising HTTPException.

    With `trust_loopback`, which is for a sidecar that only this machine can reach, sending and reading data
    need no token. A decision always needs one, because the audit log names who made it.
    """

    def __init__(self, token_cache: TokenCache, trust_loopback: bool, sign_on: SignOn | None = None) -> None:
        self._token_cache = token_cache
        self._trust_loopback = trust_loopback
        self._sign_on = sign_on
        self.holder_now = token_cache.holder_now

    async def check(self, request: Request, *roles: Role) -> None:
        """Asks for no token on loopback, and elsewhere for one of these roles."""
        if not self._trust_loopback:
            await self.identify(request, *roles)
        elif cause := _cross_site_cause(request):
            if "authorization" not in request.headers and not await self.caller(request):
                raise _cross_site_error(cause)
            await self.identify(request, *roles)

    def check_logger(self, request: Request, model: str) -> None:
        """Does `check` for an event of KServe's logger, without ever waiting for the store.

        KServe logs the logger's URL, so only the model's own `kserve` token is taken from there.
        """
        url_token = request.query_params.get("token", "").replace(" ", "+")  # a space was a plus sign
        if self._trust_loopback and not url_token:
            cause = _cross_site_cause(request)
            if not cause:
                return
            if "authorization" not in request.headers:
                raise _cross_site_error(cause)
        token = url_token or _bearer_token(request)
        holder = self._token_cache.cached_holder(token_digest(token))
        remedy = "put the token of `daews token create MODEL --role kserve` in the URL, as ?token="
        if holder is None:
            cause = "the token is unknown or revoked" if token else "there is no token"
            raise HTTPException(401, f"{cause}; {remedy}", {"WWW-Authenticate": "Bearer"})
        if holder.role is Role.KSERVE:
            if holder.model != model:
                raise HTTPException(403, f"the token is for the model {holder.model!r}, not {model[:80]!r}")
        elif url_token:
            cause = f"the URL has the {holder.role} token {holder.name!r}, and KServe logs its URL"
            raise HTTPException(403, f"{cause}; replace that token everywhere, and {remedy}")
        elif holder.role is not Role.INGEST:
            raise HTTPException(403, f"the token's role is {holder.role}; this needs kserve or ingest")

    def allow(self, *roles: Role) -> Callable[[Request], Awaitable[None]]:
        """Returns `check` as a dependency for FastAPI."""

        async def dependency(request: Request) -> None:
            await self.check(request, *roles)

        return dependency

    def actor(self, *roles: Role) -> Callable[[Request], Awaitable[Actor]]:
        """Returns `identify` as a dependency for FastAPI. Of several roles, the first is preferred."""

        async def dependency(request: Request) -> Actor:
            return (await self.identify(request, *roles)).actor

        return dependency

    async def allow_scrape(self, request: Request) -> None:
        """Lets anyone scrape, but on loopback keeps other sites' pages out."""
        if self._trust_loopback:
            await self.check(request, *permissions.READ)

    async def caller(self, request: Request, *roles: Role) -> TokenHolder | None:
        """Returns whoever the token names, or else the sign-on proxy, which may send a token of its own."""
        token = _bearer_token(request)
        holder = await self._token_cache.holder(token) if token else None
        if holder and holder.role is Role.KSERVE:  # even where any other role would do
            raise HTTPException(403, "the token's role is kserve; it can only post events to /kserve")
        return holder or (self._sign_on.holder(request, *roles) if self._sign_on else None)

    async def identify(self, request: Request, *roles: Role) -> TokenHolder:
        """Returns the caller, who needs one of these roles wherever the sidecar is bound."""
        holder = await self.caller(request, *roles)
        if holder is None:
            sent = _bearer_token(request)
            cause = "the token is unknown or revoked" if sent else "send `Authorization: Bearer TOKEN`"
            raise HTTPException(
                401, f"{cause}; `daews token create` makes one", {"WWW-Authenticate": "Bearer"}
            )
        if holder.role not in roles:
            raise HTTPException(403, f"the token's role is {holder.role}; this needs {' or '.join(roles)}")
        return holder


def _cross_site_error(cause: str) -> HTTPException:
    return HTTPException(403, f"{cause}; call 127.0.0.1 directly, or send a bearer token")


def _bearer_token(request: Request) -> str:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else ""


def _cross_site_cause(request: Request) -> str | None:
    """Returns why the request may come from another site's page, or None.

    Any web page can make a browser call loopback: across sites, or under a name that it rebinds there.
    """
    host = request.headers.get("host", "localhost").lower()
    origin = request.headers.get("origin")
    if origin is not None and origin.lower().partition("://")[2] != host:
        return "the request comes from another site's page"
    name = re.sub(r":\d*$", "", host)
    if name == "127.0.0.1" or _LOCAL_NAME.fullmatch(name):
        return None
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return "the Host header names another machine"
    return None
