"""Exports each change of a warning as an OpenTelemetry log event."""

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


def emit_warning_events(episodes: Iterable[Episode]) -> None:
    """Emits an event for each episode. Call it after the commit, which only one replica can make."""
    for episode in episodes:
        fields = episode.model_dump(mode="json", include=_PUBLIC_FIELDS, exclude_none=True)
        fields["cohorts"] = episode.public_cohorts
        fields["state"] = "resolved" if episode.resolved_at else "open"
        severity = _severity(episode)
        attributes = {f"daews.warning.{name}": value for name, value in fields.items()}
        _logger.emit(
            event_name="daews.warning",
            timestamp=time.time_ns(),
            severity_number=severity,
            severity_text=severity.name,
            body=public_summary(episode),
            attributes={MODEL_NAME: episode.model} | attributes,
        )


def _severity(episode: Episode) -> SeverityNumber:
    if episode.resolved_at or (episode.kind == "drift" and episode.level < 2):
        return SeverityNumber.INFO
    return SeverityNumber.ERROR if episode.level == 4 else SeverityNumber.WARN
