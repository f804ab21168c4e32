"""The client: a bounded queue of rows, and the thread that sends them."""

import atexit
import logging
import os
import random
import threading
import time
import uuid
import weakref
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from daews.client.batches import RefusedError, Verdict, end_batch
from daews.client.encoding import Row, encode
from daews.client.endpoint import Answer, Endpoint

if TYPE_CHECKING:  # The client also runs on Python 3.10, which lacks this name.
    from typing import Self

EXIT_SECONDS = 2.0
_MAX_BODY_BYTES = 8 << 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_IDLE_SECONDS = 30
_QUIET_SECONDS = 60

log = logging.getLogger("daews.client")


@dataclass(frozen=True)
class Stats:
    """Each row given to the client in this process is sent, pending or dropped."""

    sent: int
    pending: int
    dropped: dict[str, int]  # by reason
    unscored: int  # among the sent: late, or dated ahead of the sidecar's clock


class Client:
    """Sends one model's rows in the background. Only the constructor raises, for unusable arguments.

    It is safe to share between threads, and to create before a fork.
    """

    _ROUTE = "rows"

    def __init__(
        self,
        model: str,
        url: str | None = None,
        *,
        token: str | None = None,
        timestamp: str | None = None,
        batch_rows: int = 1000,
        interval: float = 0.5,
        max_pending: int = 100_000,
        retry_for: float = 600,
        block: bool = False,
    ) -> None:
        """`url` and `token` default to DAEWS_URL and DAEWS_TOKEN.

        `timestamp` names a column that gets the time of the call, in rows that lack it.
        With `block`, which suits a batch job, `log` waits for room in the queue instead of dropping rows.
        """
        if min(batch_rows, interval, max_pending) <= 0:
            raise ValueError("batch_rows, interval and max_pending must be above 0")
        url = url or os.environ.get("DAEWS_URL") or "http://127.0.0.1:9790"
        self._endpoint = Endpoint(
            url, model, self._ROUTE, (token or os.environ.get("DAEWS_TOKEN", "")).strip()
        )
        self._model, self._timestamp = model, timestamp
        self._batch_rows, self._interval = batch_rows, interval
        self._max_pending, self._retry_for = max_pending, retry_for
        self._closed, self._block = False, block
        self._reset()
        _clients.add(self)

    def _reset(self) -> None:
        """Empties the state. It also runs in a forked child, which must not send its parent's rows again."""
        self._lock = threading.RLock()  # a signal handler may log a row while its thread holds this
        self._changed = threading.Condition(self._lock)
        self._queue: deque[Row] = deque()
        self._finished = 0  # of the rows queued, those that are sent or dropped
        self._queued = 0  # all rows ever queued
        self._flush_target = 0  # this many rows must be finished without waiting for the interval
        self._sent = self._unscored = 0
        self._dropped: Counter[str] = Counter()
        self._quiet_until: dict[str, float] = {}
        self._pending_logs: deque[str] = deque(maxlen=20)
        self._running = False
        self._needs_flush = False  # the sidecar says so for a model with batches
        self._flushed = 0, 0  # rows sent, and rows dropped, before the last batch ended
        self._batch_key = uuid.uuid4().hex
        self.verdict: Verdict | None = None

    def log(self, row: Mapping[str, Any]) -> None:
        """Queues a copy of the row, or counts it as dropped."""
        try:
            copy = dict(row)
        except Exception:
            self._drop("invalid", 1, "a row must map column names to values")
            return
        if self._timestamp and self._timestamp not in copy:
            copy[self._timestamp] = time.time()
        with self._lock:
            if self._block and self._queued - self._finished >= self._max_pending:
                self._request_flush()
                self._changed.wait_for(lambda: self._queued - self._finished < self._max_pending)
            if self._closed:
                self._drop("closed", 1, "the client is closed")
            elif self._queued - self._finished >= self._max_pending:
                self._drop("queue_full", 1, "max_pending rows are waiting already")
            else:
                self._queue.append(copy)
                self._queued += 1
                if not self._running:
                    self._start()
                elif len(self._queue) == self._batch_rows:
                    self._changed.notify_all()

    def log_many(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """As `log`, for several rows, or a pandas or Polars frame."""
        frame: Any = rows
        try:
            if hasattr(frame, "to_dicts"):
                rows = frame.to_dicts()
            elif hasattr(frame, "to_dict"):
                rows = frame.to_dict("records")
            for row in rows:
                self.log(row)
        except Exception:
            self._drop("invalid", 1, "log_many takes an iterable of rows, or a data frame")

    @property
    def stats(self) -> Stats:
        with self._lock:
            return Stats(self._sent, self._queued - self._finished, dict(self._dropped), self._unscored)

    def flush(self, timeout: float = 10) -> bool:
        """Waits until the rows queued so far are sent or dropped. False if the time ran out.

        For a model with `window: batch`, it then ends the batch, and waits for `verdict`.
        """
        deadline, self.verdict = time.monotonic() + timeout, None
        if not self._drain(timeout):
            return False
        sent, dropped = self._sent, self._dropped.total()
        if not self._needs_flush or sent == self._flushed[0]:
            return True
        try:
            # The key changes with the rows, so that a second call asks for the same verdict.
            verdict = end_batch(self._endpoint, f"{self._batch_key}/{sent}", deadline - time.monotonic())
        except RefusedError as error:
            log.warning("daews client of %s: the batch was not ended: %s", self._model, error)
            return False
        if verdict is None:
            return False
        if (lost := dropped - self._flushed[1]) and verdict.state == "fine":
            verdict = replace(verdict, state="unjudged", reasons=[f"the client dropped {lost:,} of its rows"])
        self.verdict, self._flushed = verdict, (sent, dropped)
        return True

    def _drain(self, timeout: float) -> bool:
        with self._lock:
            target = self._request_flush()
            return self._changed.wait_for(lambda: self._finished >= target, timeout)

    def close(self, timeout: float = EXIT_SECONDS) -> None:
        """Drops what is still pending after `timeout` seconds. It ends no batch: the job may have failed."""
        self._drain(timeout)
        with self._lock:
            if pending := self._queued - self._finished:
                self._quiet_until.pop("closed", None)
                self._drop("closed", pending, "the sidecar had not taken them when the client closed")
            self._closed, self._finished = True, self._queued
            self._queue.clear()
            self._changed.notify_all()
        self._emit_logs()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request_flush(self) -> int:
        """Has the thread send all queued rows now, and returns the count that it must reach."""
        with self._lock:
            self._flush_target = self._queued
            if self._queue and not self._running:
                self._start()
            self._changed.notify_all()
            return self._flush_target

    def _start(self) -> None:
        self._running = True
        try:
            threading.Thread(target=self._work, name="daews-client", daemon=True).start()
        except RuntimeError:  # no thread is to be had now; the next row tries again
            self._running = False

    def _work(self) -> None:
        busy_at = time.monotonic()
        while True:
            with self._lock:
                self._changed.wait_for(self._is_due, self._interval)
                rows = [self._queue.popleft() for _ in range(min(len(self._queue), self._batch_rows))]
                if not rows and (self._closed or time.monotonic() - busy_at > _IDLE_SECONDS):
                    self._running = False
                    break
            if rows:
                self._deliver(rows)
                busy_at = time.monotonic()
            self._emit_logs()
        self._emit_logs()

    def _is_due(self) -> bool:
        return self._closed or self._finished < self._flush_target or len(self._queue) >= self._batch_rows

    def _deliver(self, rows: list[Row]) -> None:
        """Sends rows.

        A batch that is too large or cannot be encoded is halved, so that a bad row costs only itself.
        """
        try:
            body = encode(rows)
            answer = self._post(body) if len(body) <= _MAX_BODY_BYTES else Answer(413, "a row is over 8 MiB")
        except Exception as error:
            reason, answer = "invalid", Answer(413, f"a row cannot be sent as JSON: {type(error).__name__}")
        else:
            reason = "unreachable" if answer.is_transient else "refused"
        if answer.status == 413 and len(rows) > 1:
            self._deliver(rows[: len(rows) // 2])
            self._deliver(rows[len(rows) // 2 :])
            return
        with self._lock:
            if self._closed:
                return
            sent, rejected, unscored = answer.counts
            if answer.status != 200:
                self._drop(reason, len(rows), answer.detail)
            elif rejected:
                self._drop("rejected", rejected, answer.detail)
            self._needs_flush |= answer.needs_flush
            self._sent += sent
            self._unscored += unscored
            self._finished += len(rows)
            self._changed.notify_all()

    def _post(self, body: bytes) -> Answer:
        """Posts a batch with retries.

        All have one key, so the batch counts once even if an answer is lost.
        """
        key, pause, deadline = uuid.uuid4().hex, _FIRST_PAUSE, time.monotonic() + self._retry_for
        while not self._closed:
            wanted = self._flush_target
            answer = self._endpoint.post(body, key)
            if self._closed or not answer.is_transient or time.monotonic() >= deadline:
                return answer
            with self._lock:
                self._note_problem("retry", f"{answer.detail}; retrying")
            self._emit_logs()
            wait = max(pause * random.uniform(0.5, 1), answer.retry_after)
            pause = min(2 * pause, _LONGEST_PAUSE)
            self._pause(min(wait, deadline - time.monotonic()), wanted)
        return Answer(0, "the client is closed")

    def _pause(self, seconds: float, wanted: int) -> None:
        """Waits before a retry.

        A new flush ends the wait, since at exit there may be time for only one more attempt.
        """
        with self._lock:
            self._changed.wait_for(lambda: self._closed or self._flush_target != wanted, seconds)

    def _drop(self, reason: str, rows: int, detail: str) -> None:
        with self._lock:
            self._dropped[reason] += rows
            text = f"{self._dropped[reason]} rows dropped so far as {reason}: {detail}"
            if self._note_problem(reason, text) and not self._running:
                self._start()

    def _note_problem(self, topic: str, text: str) -> bool:
        """Queues a log message, unless its topic had one recently.

        The sending thread logs it, because a log handler can block, and so must not run in the caller's
        thread.
        """
        now = time.monotonic()
        if now < self._quiet_until.get(topic, now):
            return False
        self._quiet_until[topic] = now + _QUIET_SECONDS
        self._pending_logs.append(text)
        return True

    def _emit_logs(self) -> None:
        with self._lock:
            messages = list(self._pending_logs)
            self._pending_logs.clear()
        for text in messages:
            log.warning("daews client of %s: %s", self._model, text)


class LabelClient(Client):
    """Sends labels, as rows of an id and a label."""

    _ROUTE = "labels"

    def label(self, id: object, label: object) -> None:
        self.log({"id": id, "label": label})


_clients: weakref.WeakSet[Client] = weakref.WeakSet()


def _after_fork() -> None:
    for client in _clients:
        client._reset()


@atexit.register
def _close_all() -> None:
    deadline, clients = time.monotonic() + EXIT_SECONDS, list(_clients)
    for client in clients:
        client._request_flush()
    for client in clients:
        client.close(deadline - time.monotonic())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
