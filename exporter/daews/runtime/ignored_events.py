"""Counts and logs what OTLP and KServe's logger send in vain, since nobody reads the answers to them."""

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
    """Change it on the event loop only. `counts` is replaced, so any thread may read it."""

    def __init__(self) -> None:
        self.counts: Mapping[tuple[str, str], int] = {
            (protocol, reason): 0 for protocol, reasons in _REASONS.items() for reason in reasons
        }
        self._quiet_until: dict[tuple[str, str], float] = {}

    def count(self, protocol: str, reason: str, cause: str = "", events: int = 1) -> None:
        self.counts = {**self.counts, (protocol, reason): self.counts[protocol, reason] + events}
        if cause:
            self.warn(protocol, reason, cause)

    def warn(self, protocol: str, topic: str, cause: str) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get((protocol, topic), now):
            self._quiet_until[protocol, topic] = now + _QUIET_SECONDS
            log.warning("%s: %s", protocol, cause)
