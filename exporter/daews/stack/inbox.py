"""A webhook receiver that keeps what Alertmanager sends it."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Notification:
    receiver: str  # the path that it was posted to
    body: dict[str, Any]

    @property
    def status(self) -> str:
        """`firing` or `resolved`."""
        return str(self.body["status"])

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.body["commonLabels"])

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.body["commonAnnotations"])


@dataclass(frozen=True)
class Inbox:
    url: str
    notifications: list[Notification]  # grows, in order of arrival


@contextmanager
def open_inbox() -> Iterator[Inbox]:
    notifications: list[Notification] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            notifications.append(Notification(self.path.lstrip("/"), body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, format: str, *args: Any) -> None:
            """Stays off the terminal."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Inbox(f"http://127.0.0.1:{server.server_port}", notifications)
        finally:
            server.shutdown()
