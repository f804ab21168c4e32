"""Sends one request, signed as the Standard Webhooks specification describes."""

import asyncio
import base64
import hmac
import os
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass

from daews.errors import InputError

TIMEOUT_SECONDS = 10
MIN_SECRET_LENGTH = 20

_UNAVAILABLE = 503  # the one server error which says that the request was not taken


@dataclass(frozen=True)
class Failure:
    """Why an attempt failed. The text leaves out the URL, which may hold a secret."""

    problem: str
    may_be_taken: bool  # the target may act on the request all the same


def read_secret(variable: str, environment: Mapping[str, str], use: str) -> str:
    """Returns the secret in an environment variable. `use` names the setting for the error message."""
    secret = environment.get(variable, "").strip()
    if len(secret) < MIN_SECRET_LENGTH:
        raise InputError(f"{use}: set {variable} to a secret of at least {MIN_SECRET_LENGTH} characters")
    return secret


def signing_key(variable: str, environment: Mapping[str, str], use: str) -> bytes:
    secret = read_secret(variable, environment, use)
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        raise InputError(f"{use}: {variable} starts with whsec_, so the rest must be base64") from None


def send(url: str, key: bytes, action_id: str, body: bytes) -> Failure | None:
    """Posts the body once, and returns None if the target confirms it."""
    return asyncio.run(_post(url, _signed_headers(key, action_id, body), body))


async def _post(url: str, headers: dict[str, str], body: bytes) -> Failure | None:
    """Only a task can be given a deadline. A timeout for each read would let a target trickle forever."""
    import httpx  # only a sidecar that sends a webhook pays for loading it

    is_sent = False

    async def trace(event: str, _: object) -> None:
        nonlocal is_sent
        is_sent |= event == "http11.send_request_headers.started"

    try:
        request = httpx.Request("POST", url, headers=headers, content=body, extensions={"trace": trace})
        # Unlike a client, a transport never logs the URL, follows a redirect, or looks for a proxy or .netrc.
        # The default context trusts the system's certificate authorities, where httpx would use its own list.
        transport = httpx.AsyncHTTPTransport(verify=ssl.create_default_context())
        async with transport, asyncio.timeout(TIMEOUT_SECONDS):
            status = (await transport.handle_async_request(request)).status_code  # its body is never read
    except TimeoutError:
        return Failure(f"no {'answer' if is_sent else 'connection'} within {TIMEOUT_SECONDS} s", is_sent)
    except (httpx.TransportError, httpx.InvalidURL, OSError, UnicodeError) as error:
        if is_sent:
            return Failure("the connection ended without an answer", may_be_taken=True)
        return Failure(f"no connection: {_cause(error)}", may_be_taken=False)
    if httpx.codes.is_success(status):
        return None
    may_be_taken = httpx.codes.is_server_error(status) and status != _UNAVAILABLE
    return Failure(f"the target answered {status}", may_be_taken)


def _signed_headers(key: bytes, action_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{action_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "User-Agent": "daews",
        "Idempotency-Key": action_id,
        "webhook-id": action_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def _cause(error: BaseException) -> str:
    """Returns the operating system's words for the error behind this one, or else that error's name."""
    while inner := error.__cause__ or error.__context__:
        error = inner.exceptions[0] if isinstance(inner, ExceptionGroup) else inner
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)  # asyncio's own text has the address
    return getattr(error, "strerror", None) or type(error).__name__
