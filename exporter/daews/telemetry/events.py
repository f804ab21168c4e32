"""Warnings as log events."""

import time
from collections.abc import Iterable

from opentelemetry.logs import SeverityNumber, get_logger

from daews.episodes.episode import Episode
from daews.episodes.wording import public_summary
from daews.telemetry.spans import MODEL_NAME

_PUBLIC_FIELDS = {
    *("id", "kind", "level", "diagnosis", "layers", "features", "raised_at", "resolved_at", "resolution"),
    *("since", "next_step", "onset", "confidence", "outlook"),
}

_logger = get_logger("daews")


def announce(episodes: Iterable[Episode]) -> None:
    """Call it once the change is committed, which only one replica can do."""
    for episode in episodes:
        fields = episode.model_dump(mode="json", include=_PUBLIC_FIELDS, exclude_none=True)
        fields["cohorts"] = episode.public_cohorts
        fields["state"] = "resolved" if episode.resolved_at else "open"
        severity = _severity(episode)
        _logger.emit(
            event_name="daews.warning",
            timestamp=time.time_ns(),
            severity_number=severity,
            severity_text=severity.name,
            body=public_summary(episode),
            attributes={MODEL_NAME: episode.model} | {f"daews.warning.{k}": v for k, v in fields.items()},
        )


def _severity(episode: Episode) -> SeverityNumber:
    if episode.resolved_at or (episode.kind == "drift" and episode.level < 2):
        return SeverityNumber.INFO
    return SeverityNumber.ERROR if episode.level == 4 else SeverityNumber.WARN
