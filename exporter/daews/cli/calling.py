"""How commands call the sidecar's API."""

import json
import os
from typing import Annotated, Any
from urllib.parse import quote

import typer

from daews.cli.console import say
from daews.errors import InputError

TOKEN_HINT = "Set DAEWS_TOKEN to your token."
LOCAL = "http://127.0.0.1:9790"
Url = Annotated[str, typer.Option(envvar="DAEWS_URL", help="The sidecar's address.")]
ReasonOption = Annotated[str, typer.Option(help="Why; it goes into the audit log.")]
Json = Annotated[bool, typer.Option("--json", help="Print the API's answer.")]


def call(url: str, *path: str, query: str = "", upload: bytes | None = None, **form: object) -> Any:
    import http.client
    from contextlib import closing
    from urllib.parse import urlsplit

    headers = {"Content-Type": "application/json" if upload is None else "application/octet-stream"}
    if token := os.environ.get("DAEWS_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    elif form or upload is not None:
        raise InputError("set DAEWS_TOKEN to your token; `daews token create` makes one")
    body = json.dumps({name: value for name, value in form.items() if value is not None}) if form else None
    route = "/".join(quote(part, safe="") for part in path)
    if not url.startswith(("http://", "https://")):
        raise InputError("--url must start with http:// or https://")
    try:
        parts = urlsplit(url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        with closing(kind(parts.netloc, timeout=60)) as connection:
            target = f"{parts.path.rstrip('/')}/api/v1/{route}{query}"
            method = "POST" if form else "GET" if upload is None else "PUT"
            connection.request(method, target, body or upload, headers)
            response = connection.getresponse()
            answer = json.load(response)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(f"no daews answers at {url} ({cause}); check --url") from None
    if response.status >= 300:
        failed = [f"  {check['name']}: {check['text']}" for check in answer.get("failed", ())]
        raise InputError("\n".join(["these gates failed:", *failed]) if failed else str(answer.get("detail")))
    return answer


def line(text: str) -> None:
    """Users' text must not pass for a line of its own."""
    say(" ".join(text.splitlines()))
