"""Ends a batch, and fetches its verdict."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from daews.client.endpoint import NOT_DAEWS, Answer, Endpoint

NO_BATCHES = 409  # the status for a model that has other windows
_LONGEST_WAIT = 20  # of one request, in seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


@dataclass(frozen=True)
class Verdict:
    state: str  # fine, drift, fault or unjudged
    batch: int
    rows: int
    reasons: list[str]


class RefusedError(Exception):
    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.detail)
        self.status, self.is_transient = answer.status, answer.is_transient


def retry_request(attempt: Callable[[], Answer], seconds: float) -> Answer:
    """Repeats a request while the sidecar is down or overloaded. Raises RefusedError."""
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while (answer := attempt()).status not in (200, 202):
        left = deadline - time.monotonic()
        if not answer.is_transient or left <= 0:
            raise RefusedError(answer)
        time.sleep(min(max(pause, answer.retry_after), left))
        pause = min(2 * pause, _LONGEST_PAUSE)
    return answer


def end_batch(endpoint: Endpoint, key: str, seconds: float, wait: bool = True) -> Verdict | None:
    """Ends a batch and returns its verdict, or None if it has none yet. One key ends a batch only once."""
    deadline = time.monotonic() + seconds

    def attempt() -> Answer:
        wait_seconds = min(max(deadline - time.monotonic(), 0), _LONGEST_WAIT) if wait else 0
        return endpoint.request(
            f"flush?wait={wait_seconds:.1f}", b"", key, timeout=wait_seconds + min(max(seconds, 1), 10)
        )

    while (answer := retry_request(attempt, deadline - time.monotonic())).status == 202:
        if not wait or time.monotonic() >= deadline:
            return None
    try:
        fields = json.loads(answer.detail)
        return Verdict(
            fields["verdict"]["state"],
            fields["batch"],
            fields["verdict"]["rows"],
            fields["verdict"]["reasons"],
        )
    except (ValueError, KeyError, TypeError):
        raise RefusedError(NOT_DAEWS) from None
