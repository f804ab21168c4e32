"""Sends one request, signed as the Standard Webhooks specification describes."""

import base64
import hmac
import ssl
import time
from collections.abc import Mapping

from daews.errors import InputError

TIMEOUT_SECONDS = 10
MIN_SECRET_LENGTH = 20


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


def send(url: str, key: bytes, action_id: str, body: bytes) -> str | None:
    """Posts the body once. Returns what went wrong, if anything, without the URL, which may hold a secret."""
    import httpx  # only a sidecar that sends a webhook pays for loading it

    try:
        request = httpx.Request(
            "POST",
            url,
            headers=_signed_headers(key, action_id, body),
            content=body,
            extensions={"timeout": httpx.Timeout(TIMEOUT_SECONDS).as_dict()},
        )
        # Unlike a client, a transport never logs the URL, follows a redirect, or looks for a proxy or .netrc.
        # The default context trusts the system's certificate authorities, where httpx would use its own list.
        with httpx.HTTPTransport(verify=ssl.create_default_context()) as transport:
            status = transport.handle_request(request).status_code  # the answer's body is never read
    except (httpx.TransportError, httpx.InvalidURL, OSError, UnicodeError) as error:
        return f"no answer: {_cause(error)}"
    return None if httpx.codes.is_success(status) else f"the target answered {status}"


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
    while not isinstance(error, OSError) and error.__context__:
        error = error.__context__
    return getattr(error, "strerror", None) or type(error).__name__
