"""Adds to a warning's record how it stands now, since its episode is as of the last notification."""

from daews.config.schema import Model
from daews.notifications.impact import assess
from daews.review.documents import WarningRecord
from daews.review.model_status import ModelStatus
from daews.store.episodes import CONFIRMED, micros


def with_present(record: WarningRecord, model: Model, status: ModelStatus) -> WarningRecord:
    episode = record.warning
    current = None if episode.resolved_at else status.monitor.current_reading(episode.id)
    if current is None:
        return record
    is_confirmed = record.standing == "confirm" and current.level < 4
    in_cohorts = current.as_episode(episode) if current.state == "ongoing" else episode
    impact = assess(model, in_cohorts, episode.impact.importance, status.loss_report, micros(current.as_of))
    level = CONFIRMED if is_confirmed else min(current.level, record.level)
    return record.model_copy(update={"current": current, "current_impact": impact, "level": level})
