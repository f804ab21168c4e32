"""People with tokens, warnings to review, and a webhook's target on loopback."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from daews.episodes.episode import Episode, instant
from daews.store.database import Store
from daews.store.episodes import write_episodes

HOSTILE = '<script>alert(1)</script> =1+1 {{ 7*7 }} "é"\r\n\x1b[2J\x00\u202e'
SECRET = "a-secret-for-signing-webhooks"
ROLES = {"feed": "ingest", "watcher": "viewer", "reviewer": "reviewer", "approver": "approver"}
ROLES |= {"ci": "proposer"}


def token(name: str) -> str:
    return f"the-token-that-belongs-to-{name}"


def bearer(name: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token(name)}"} if name else {}


ENVIRONMENT = {
    "DAEWS_TOKENS": ",".join(f"{name}:{role}:{token(name)}" for name, role in ROLES.items()),
    "HOOK_SECRET": SECRET,
}


def episode(id: str = "w", **fields: object) -> Episode:
    usual = {"model": "m", "kind": "drift", "level": 2, "diagnosis": "covariate", "layers": ["observable"]}
    usual |= {"cohorts": ["all"], "features": ["x"], "raised_at": instant(1), "since": instant(0)}
    return Episode(id=id, summary="x rose.", next_step="Review it.", **(usual | fields))


def store_episode(store: Store, changed: Episode) -> None:
    with store.writing() as connection:
        write_episodes(connection, [changed], 1)


@dataclass
class Target:
    url: str = ""
    status: int | None = 200  # with None, it hangs up without an answer
    delay: float = 0  # seconds between reading the request and answering
    trickles: bool = False  # it sends one more header every half second, until the sender hangs up
    requests: list[tuple[dict[str, str], bytes]] = field(default_factory=list)


@contextmanager
def open_target(**answers: object) -> Iterator[Target]:
    target, closing = Target(**answers), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status = target.status
            target.requests.append((dict(self.headers), body))
            if status is None or closing.wait(target.delay):
                return
            with suppress(ConnectionError):  # the sender has stopped waiting
                self.send_response(status)
                self.send_header("Location", f"{target.url}/elsewhere")
                while target.trickles and not closing.wait(0.5):
                    self.send_header("X-Wait", "more")
                    self.flush_headers()
                self.end_headers()

        def log_message(self, *_: object) -> None:
            """Stays off the terminal."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        target.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield target
        finally:
            closing.set()
            server.shutdown()
