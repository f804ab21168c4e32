"""One signed request, in the form of the Standard Webhooks specification."""

import base64
import hmac
import http.client
import time
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

from daews.errors import InputError

TIMEOUT_SECONDS = 10
MIN_SECRET_LENGTH = 20


def read_secret(variable: str, environment: Mapping[str, str], use: str) -> str:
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


def send(url: str, key: bytes, id: str, body: bytes) -> str | None:
    """Gives what went wrong, without the URL, which may hold a secret. A redirect is not followed."""
    now = str(int(time.time()))
    signature = hmac.digest(key, f"{id}.{now}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "daews",
        "Idempotency-Key": id,
        "webhook-id": id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(kind(parts.netloc, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(
                "POST", (parts.path or "/") + f"?{parts.query}" * bool(parts.query), body, headers
            )
            status = connection.getresponse().status
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        return f"no answer: {getattr(error, 'strerror', None) or type(error).__name__}"
    return None if 200 <= status < 300 else f"the target answered {status}"
