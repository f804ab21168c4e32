"""A receiver on loopback that refuses what PagerDuty and Slack document that they refuse or cut.

The rules come from PagerDuty's Events API v2 reference, and Slack's pages on attachments and long messages.
"""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jsonschema import Draft202012Validator

ROUTING_KEY = "0123456789abcdef" * 2
PAGERDUTY_BYTES = 512_000
SLACK_CHARACTERS = 40_000


def _text(shortest, longest):
    return {"type": "string", "minLength": shortest, "maxLength": longest}


_PAGERDUTY_PAYLOAD = {
    "type": "object",
    "required": ["summary", "source", "severity"],
    "properties": {
        "summary": _text(1, 1024),
        "source": {"type": "string", "minLength": 1},
        "severity": {"enum": ["critical", "error", "warning", "info"]},
        "component": {"type": "string"},
        "group": {"type": "string"},
        "class": {"type": "string"},
        "custom_details": {"type": "object"},
    },
}
_PAGERDUTY_EVENT = {
    "required": ["routing_key", "event_action"],
    "properties": {
        "routing_key": _text(32, 32),
        "event_action": {"enum": ["trigger", "acknowledge", "resolve"]},
        "dedup_key": _text(1, 255),
        "payload": _PAGERDUTY_PAYLOAD,
    },
    "if": {"properties": {"event_action": {"const": "trigger"}}},
    "then": {"required": ["payload"]},
    "else": {"required": ["dedup_key"]},
}
_SLACK_ATTACHMENT = {
    "required": ["fallback"],
    "properties": {
        "fallback": _text(1, SLACK_CHARACTERS),
        "text": _text(0, SLACK_CHARACTERS),
        "footer": _text(0, 300),
        "color": {"pattern": "^(good|warning|danger|#[0-9A-Fa-f]{6})$"},
    },
}
_SLACK_MESSAGE = {
    "required": ["attachments"],
    "properties": {"attachments": {"type": "array", "maxItems": 100, "items": _SLACK_ATTACHMENT}},
}


def _violations(schema, message) -> list[str]:
    errors = Draft202012Validator(schema).iter_errors(message)
    return [f"{error.json_path}: {error.message[-200:]}" for error in errors]


def pagerduty_errors(body: bytes) -> list[str]:
    too_large = [f"the event has {len(body)} bytes"] if len(body) > PAGERDUTY_BYTES else []
    return _violations(_PAGERDUTY_EVENT, json.loads(body)) + too_large


def slack_errors(body: bytes) -> list[str]:
    message = json.loads(body)
    unescaped = [
        f"{key} has an unescaped &, < or >"
        for attachment in message.get("attachments", [])
        for key in ("title", "fallback", "text")
        if re.search(r"[<>]|&(?!amp;|lt;|gt;)", attachment.get(key, ""))
    ]
    return _violations(_SLACK_MESSAGE, message) + unescaped


@dataclass
class Services:
    """Alertmanager posts to `url`/pagerduty and `url`/slack."""

    url: str = ""
    accepted: dict[str, list[dict]] = field(default_factory=lambda: {"pagerduty": [], "slack": []})
    refused: list[str] = field(default_factory=list)


@contextmanager
def run_services() -> Iterator[Services]:
    services = Services()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            service = self.path.lstrip("/")
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if errors := {"pagerduty": pagerduty_errors, "slack": slack_errors}[service](body):
                services.refused += [f"{service}: {error}" for error in errors]
                self.send_error(400)
                return
            services.accepted[service].append(json.loads(body))
            self.send_response(202 if service == "pagerduty" else 200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        services.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield services
        finally:
            server.shutdown()
