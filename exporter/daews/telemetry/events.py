"""Warnings as log events."""

import time
from collections.abc import Iterable

from opentelemetry.logs import SeverityNumber, get_logger

from daews.policy.episode import Episode
from daews.telemetry.spans import MODEL_NAME

_logger = get_logger("daews")


def announce(episodes: Iterable[Episode]) -> None:
    """Call it once the change is committed, which only one replica can do."""
    for episode in episodes:
        fields = episode.model_dump(mode="json", exclude={"model", "summary", "evidence"}, exclude_none=True)
        fields["state"] = "resolved" if episode.resolved_at else "open"
        severity = _severity(episode)
        _logger.emit(
            event_name="daews.warning",
            timestamp=time.time_ns(),
            severity_number=severity,
            severity_text=severity.name,
            body=episode.summary,
            attributes={MODEL_NAME: episode.model} | {f"daews.warning.{k}": v for k, v in fields.items()},
        )


def _severity(episode: Episode) -> SeverityNumber:
    if episode.resolved_at or (episode.kind == "drift" and episode.level < 2):
        return SeverityNumber.INFO
    return SeverityNumber.ERROR if episode.level == 4 else SeverityNumber.WARN
