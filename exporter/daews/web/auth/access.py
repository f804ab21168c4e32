"""Who may call what."""

import ipaddress
import re
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request

from daews.runtime.token_cache import TokenCache
from daews.store.access.roles import READERS as READERS
from daews.store.access.roles import Role
from daews.store.access.tokens import TokenHolder, token_digest
from daews.web.auth.single_sign_on import SignOn

_LOCAL_NAME = re.compile(r"(.+\.)?localhost\.?|host\.(docker|containers)\.internal")


class Authorizer:
    def __init__(self, token_cache: TokenCache, trusting: bool, sign_on: SignOn | None = None) -> None:
        """`trusting` is for a sidecar that only this machine can reach."""
        self._token_cache, self._trusting, self._sign_on = token_cache, trusting, sign_on
        self.holder_now = token_cache.holder_now

    async def check(self, request: Request, *roles: Role) -> None:
        """Asks for no token on loopback, and elsewhere for one of these roles."""
        if not self._trusting:
            await self.identify(request, *roles)
        elif doubt := _browser_doubt(request):
            if "authorization" not in request.headers and not await self.caller(request):
                raise _doubted(doubt)
            await self.identify(request, *roles)

    def check_logger(self, request: Request, model: str) -> None:
        """`check`, for an event of KServe's logger. It never waits for the store.

        KServe logs the logger's URL, so only the model's own `kserve` token is taken from there.
        """
        in_url = request.query_params.get("token", "").replace(" ", "+")  # a space was a plus sign
        if self._trusting and not in_url:
            if not (doubt := _browser_doubt(request)):
                return
            if "authorization" not in request.headers:
                raise _doubted(doubt)
        token = in_url or _bearer(request)
        holder = self._token_cache.cached_holder(token_digest(token))
        remedy = "put the token of `daews token create MODEL --role kserve` in the URL, as ?token="
        if holder is None:
            cause = "the token is unknown or revoked" if token else "there is no token"
            raise HTTPException(401, f"{cause}; {remedy}", {"WWW-Authenticate": "Bearer"})
        if holder.role is Role.KSERVE:
            if holder.model != model:
                raise HTTPException(403, f"the token is for the model {holder.model!r}, not {model[:80]!r}")
        elif in_url:
            cause = f"the URL has the {holder.role} token {holder.name!r}, and KServe logs its URL"
            raise HTTPException(403, f"{cause}; replace that token everywhere, and {remedy}")
        elif holder.role is not Role.INGEST:
            raise HTTPException(403, f"the token's role is {holder.role}; this needs kserve or ingest")

    def allow(self, *roles: Role) -> Callable[[Request], Awaitable[None]]:
        """`check`, as a router's dependency."""

        async def dependency(request: Request) -> None:
            await self.check(request, *roles)

        return dependency

    async def allow_scrape(self, request: Request) -> None:
        if self._trusting:
            await self.check(request, *READERS)

    async def caller(self, request: Request, *roles: Role) -> TokenHolder | None:
        """Whoever the token names, or else the sign-on proxy, which may pass on a bearer token of its own."""
        token = _bearer(request)
        holder = await self._token_cache.holder(token) if token else None
        if holder and holder.role is Role.KSERVE:  # even where any other role would do
            raise HTTPException(403, "the token's role is kserve; it can only post events to /kserve")
        return holder or (self._sign_on.holder(request, *roles) if self._sign_on else None)

    async def identify(self, request: Request, *roles: Role) -> TokenHolder:
        """The caller, who needs one of these roles wherever the sidecar is bound."""
        holder = await self.caller(request, *roles)
        if holder is None:
            sent = _bearer(request)
            cause = "the token is unknown or revoked" if sent else "send `Authorization: Bearer TOKEN`"
            raise HTTPException(
                401, f"{cause}; `daews token create` makes one", {"WWW-Authenticate": "Bearer"}
            )
        if holder.role not in roles:
            raise HTTPException(403, f"the token's role is {holder.role}; this needs {' or '.join(roles)}")
        return holder


def _doubted(doubt: str) -> HTTPException:
    return HTTPException(403, f"{doubt}; call 127.0.0.1 directly, or send a bearer token")


def _bearer(request: Request) -> str:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else ""


def _browser_doubt(request: Request) -> str | None:
    """Any web page can make a browser call loopback: across sites, or under a name that it rebinds there."""
    host, origin = request.headers.get("host", "localhost").lower(), request.headers.get("origin")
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
