"""Calls the sidecar's API for a command, and turns each failure into a message for the user."""

import json
import os
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx

from daews.errors import InputError

_TIMEOUT_SECONDS = 60

_Parameters = Mapping[str, str | int]


def get(url: str, *path: str, query: _Parameters | None = None) -> Any:
    return _request("GET", url, path, query)


def post(url: str, *path: str, **fields: object) -> Any:
    """Posts the fields as a JSON object, leaving out those that are None."""
    given = {name: value for name, value in fields.items() if value is not None}
    return _request("POST", url, path, body=json.dumps(given).encode())


def upload(url: str, *path: str, content: bytes, query: _Parameters) -> Any:
    return _request("PUT", url, path, query, content)


def _request(
    method: str, url: str, path: tuple[str, ...], query: _Parameters | None = None, body: bytes | None = None
) -> Any:
    headers = {"Content-Type": "application/octet-stream" if method == "PUT" else "application/json"}
    if token := os.environ.get("DAEWS_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    elif method != "GET":
        raise InputError("set DAEWS_TOKEN to your token; `daews token create` makes one")
    try:
        # The token goes to this address alone, through no proxy or redirect. TLS trusts the system's CAs.
        response = httpx.request(
            method,
            _address(url, path),
            params=query,
            content=body,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            trust_env=False,
            follow_redirects=False,
            verify=ssl.create_default_context(),
        )
        answer = response.json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise InputError(f"no daews answers at {url} ({_cause(error)}); check --url") from None
    if response.is_success:
        return answer
    if failed := [f"  {check['name']}: {check['text']}" for check in answer.get("failed", ())]:
        raise InputError("\n".join(["these gates failed:", *failed]))
    raise InputError(str(answer.get("detail")))


def _address(url: str, path: tuple[str, ...]) -> httpx.URL:
    if not url.startswith(("http://", "https://")):
        raise InputError("--url must start with http:// or https://")
    base = httpx.URL(url)
    if base.userinfo:  # httpx would send it in place of the token
        raise InputError("--url must hold no user name or password; set DAEWS_TOKEN to your token")
    prefix = base.raw_path.decode().partition("?")[0].rstrip("/")
    # Dots are escaped too, or httpx would read the argument ".." as a step up the path.
    route = "/".join(quote(part, safe="").replace(".", "%2E") for part in path)
    return base.copy_with(raw_path=f"{prefix}/api/v1/{route}".encode())


def _cause(error: BaseException) -> str:
    """Returns the operating system's words, or else the error's type, since its text may hold the token."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, OSError) and inner.strerror:
            return inner.strerror
        inner = inner.__cause__ or inner.__context__
    return type(error).__name__
