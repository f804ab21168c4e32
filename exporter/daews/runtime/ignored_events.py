"""Counts and logs the OTLP records and KServe events that daews ignores. Their senders read no answers."""

import logging
import time
from collections.abc import Mapping

_REASONS = {
    "otlp": ("unknown_model",),
    "kserve": (
        "unknown_model",
        "unreadable",
        "refused",
        "not_inference",
        "other_component",
        "no_prediction",
        "repeated",
    ),
}
_QUIET_SECONDS = 600

log = logging.getLogger(__name__)


class IgnoredEvents:
    """Call its methods on the event loop only. `counts` is replaced whole, so any thread may read it."""

    def __init__(self) -> None:
        self.counts: Mapping[tuple[str, str], int] = {
            (protocol, reason): 0 for protocol, reasons in _REASONS.items() for reason in reasons
        }
        self._quiet_until: dict[tuple[str, str], float] = {}

    def count(self, protocol: str, reason: str, cause: str = "", events: int = 1) -> None:
        """Counts ignored events, and logs their cause if one is given."""
        self.counts = {**self.counts, (protocol, reason): self.counts[protocol, reason] + events}
        if cause:
            self.warn(protocol, reason, cause)

    def warn(self, protocol: str, topic: str, cause: str) -> None:
        """Logs a warning, at most once in a while for each topic."""
        now = time.monotonic()
        if now >= self._quiet_until.get((protocol, topic), now):
            self._quiet_until[protocol, topic] = now + _QUIET_SECONDS
            log.warning("%s: %s", protocol, cause)
