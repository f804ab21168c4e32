"""Makes one request to the sidecar, and interprets its answer."""

import json
import re
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import quote, urlsplit

TRANSIENT_STATUSES = (408, 429, 502, 503, 504)
_TIMEOUT_SECONDS = 30
_UNREACHABLE = 0
_JSON = "application/json"


class Answer(NamedTuple):
    status: int
    detail: str
    counts: tuple[int, int, int] = (0, 0, 0)  # sent, rejected, unscored
    retry_after: float = 0
    needs_flush: bool = False

    @property
    def is_transient(self) -> bool:
        return self.status in (_UNREACHABLE, *TRANSIENT_STATUSES)


NOT_DAEWS = Answer(404, "something other than daews answers at this address")


class Endpoint:
    def __init__(self, url: str, model: str, route: str, token: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ValueError("url must be the sidecar's address, such as http://127.0.0.1:9790")
        if not re.fullmatch(r"[!-~]*", token):
            raise ValueError("the token holds a space or a character that is not ASCII")
        self._connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._address = parts.hostname, parts.port or self._connect.default_port
        self._path = f"{parts.path.rstrip('/')}/api/v1/models/{quote(model, safe='')}"
        self._route = route
        self._headers = {}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def post(self, body: bytes, key: str, kind: str = _JSON) -> Answer:
        answer = self.request(self._route, body, key, kind)
        return _receipt(answer.detail) if answer.status == 200 else answer

    def request(
        self, route: str, body: bytes, key: str, kind: str = _JSON, timeout: float = _TIMEOUT_SECONDS
    ) -> Answer:
        """Posts a body. If that succeeds, the answer's `detail` is the text of the response."""
        # A connection for each batch: none goes stale, and none is shared with a forked child.
        connection = self._connect(*self._address, timeout=timeout)
        headers = self._headers | {"Content-Type": kind, "Idempotency-Key": key}
        try:
            connection.request("POST", f"{self._path}/{route}", body, headers)
            response = connection.getresponse()
            text = response.read(1 << 16).decode(errors="replace")
        except (OSError, HTTPException) as error:
            return Answer(_UNREACHABLE, f"the sidecar does not answer: {error!r}")
        finally:
            connection.close()
        if response.status in (200, 202):
            return Answer(response.status, text)
        wait = response.getheader("Retry-After", "")
        detail = f"the sidecar answered {response.status}: {cause_in(text)[:300]!r}"
        return Answer(response.status, detail, retry_after=float(wait) if wait.isdecimal() else 0)


def cause_in(text: str) -> str:
    try:
        return str(json.loads(text)["detail"])
    except (ValueError, KeyError, TypeError):
        return text


def _receipt(text: str) -> Answer:
    try:
        fields = json.loads(text)
        fields = {
            "duplicates": 0,
            "late": 0,
            "future": 0,
        } | fields  # the receipt for labels has none of these
        counts = (
            fields["accepted"] + fields["duplicates"],
            fields["rejected"],
            fields["late"] + fields["future"],
        )
        return Answer(200, "; ".join(fields["examples"]), counts, needs_flush="needs_flush" in fields)
    except (ValueError, KeyError, TypeError):
        return NOT_DAEWS
