"""PostgreSQL connections that give up on a server that hangs, and wait for one that is working.

No timeout can tell the two apart: the server's own do not run while it is frozen, its kernel still answers
TCP keepalives, and a client's would cut off a migration. So a connection that receives nothing asks the
server, over a second connection, what its backend is doing.
"""

import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from daews.store.drivers.circuit_breaker import HUNG_AFTER_SECONDS, Breaker

_POLL_SECONDS = 0.1
# Counted and not timed, so that a busy or suspended sidecar does not take its own delay for the store's.
_POLLS_BETWEEN_PROBES = 10
_PROBE_SECONDS = 3
_ACTIVITY = (
    "SELECT pid, coalesce(wait_event, ''),"
    " CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn()::text END"
    " FROM pg_stat_activity WHERE usename = session_user"
)
_STUCK = {
    "ClientRead": "the connection has gone silent",
    "ClientWrite": "the connection has gone silent",
    "SyncRep": "no synchronous standby confirms the commit",
}
_NO_ANSWER = "the server does not answer"

T = TypeVar("T")


@dataclass(frozen=True)
class _Activity:
    """What one probe saw."""

    wait_events: dict[int, str] | None  # by backend; None if the server did not answer
    wal_flushed: str | None = None
    seen_at: float = field(default_factory=time.monotonic)

    def trouble(self, backend: int | None, before: "_Activity | None") -> str | None:
        """Says why the backend is stuck, if it is. `lock_timeout` bounds a wait for a lock."""
        if self.wait_events is None:
            return _NO_ANSWER
        if backend not in self.wait_events:
            return "the server has lost the session"
        event = self.wait_events[backend]
        if event.upper().startswith("WAL") and (before is None or before.wal_flushed == self.wal_flushed):
            return "the server cannot write its log"
        return _STUCK.get(event)


class Connector:
    """Opens a store's connections, and probes for them over at most one more."""

    def __init__(self, breaker: Breaker) -> None:
        self.breaker = breaker
        self._probing = threading.Lock()
        self._latest: dict[tuple[str, int], _Activity] = {}

    def connect(self, parameters: dict[str, Any]) -> "_ProbedConnection":
        connection = _ProbedConnection.connect(**parameters)
        info = connection.info
        # Of several hosts, a probe must reach the one that this connection did.
        same_host = {"host": info.host, "hostaddr": info.hostaddr, "port": info.port}
        connection.connector = self
        connection.parameters = parameters | same_host
        # Behind a pooler, the id that libpq knows is not the backend's.
        [(connection.backend,)] = connection.execute("SELECT pg_backend_pid()").fetchall()
        return connection

    def activity(self, parameters: dict[str, Any]) -> _Activity:
        """Connections that ask during a probe share its result."""
        server = (parameters["hostaddr"], parameters["port"])
        asked_at = time.monotonic()
        with self._probing:
            if server not in self._latest or self._latest[server].seen_at < asked_at:
                self._latest[server] = _probe(parameters)
            return self._latest[server]


class _ProbedConnection(psycopg.Connection[Any]):
    connector: Connector
    parameters: dict[str, Any]
    backend: int | None = None

    def wait(self, gen: PQGen[T], interval: float = _POLL_SECONDS, *args: Any, **kwargs: Any) -> T:
        """psycopg waits for the server here and nowhere else, once it has connected."""
        try:
            return super().wait(self._with_probes(gen), interval, *args, **kwargs)
        except _HungError as error:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"gave up after {HUNG_AFTER_SECONDS} s: {error}") from None

    def _with_probes(self, operation: PQGen[T]) -> PQGen[T]:
        """Runs psycopg's operation, and probes the server whenever it has been silent for a second."""
        alive_at = time.monotonic()
        empty_polls = 0
        activity: _Activity | None = None
        trouble: str | None = None
        try:
            wanted = next(operation)
            while True:
                ready = yield wanted
                wanted = operation.send(ready)
                empty_polls = 0 if ready else empty_polls + 1
                if ready:
                    alive_at, trouble = time.monotonic(), None
                elif empty_polls % _POLLS_BETWEEN_PROBES == 0:
                    earlier_activity, earlier_trouble = activity, trouble
                    activity = self.connector.activity(self.parameters)
                    trouble = activity.trouble(self.backend, earlier_activity)
                    if trouble is None:
                        alive_at = time.monotonic()
                    elif earlier_trouble and time.monotonic() - alive_at >= HUNG_AFTER_SECONDS:
                        if trouble == _NO_ANSWER:
                            self.connector.breaker.cause = trouble
                        raise _HungError(trouble)
        except StopIteration as finished:
            result: T = finished.value
            return result


class _TimeLimitedConnection(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[T], interval: float = _POLL_SECONDS, timeout: float | None = None) -> T:
        return super().wait(gen, interval, _PROBE_SECONDS)


class _HungError(Exception):
    """The server has shown no progress for too long."""


def _probe(parameters: dict[str, Any]) -> _Activity:
    probe_settings: dict[str, Any] = {"connect_timeout": _PROBE_SECONDS, "autocommit": True}
    try:
        with closing(_TimeLimitedConnection.connect(**parameters | probe_settings)) as connection:
            rows = connection.execute(_ACTIVITY).fetchall()
    except psycopg.Error:
        return _Activity(None)
    return _Activity({backend: event for backend, event, _ in rows}, rows[0][2])
