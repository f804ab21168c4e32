"""Marks the warnings that had ended before a pause was added for their windows."""

import time

import sqlalchemy as sa

from daews.config.schema import Model
from daews.drift.tuning import RECENT_WINDOWS
from daews.episodes.episode import Episode, instant
from daews.review.paused_windows import covers_cohort
from daews.store.episodes import ended_episodes, micros, write_episodes
from daews.windows.pauses import PauseSpan


def mark_ended_warnings(connection: sa.Connection, model: Model, pause: PauseSpan) -> list[Episode]:
    """Changes `recovered` to `paused` where the pause explains a warning. The monitor ends the open ones."""
    explained = [
        episode.model_copy(update={"resolution": "paused"})
        for episode in ended_episodes(connection, model.name, raised_after=pause.start)
        if episode.resolution == "recovered" and _explains(pause, episode, model)
    ]
    write_episodes(connection, explained, time.time_ns() // 1000)
    return explained


def _explains(pause: PauseSpan, episode: Episode, model: Model) -> bool:
    """A warning ends some windows after its change does, but one that went on for long was no holiday."""
    if episode.level == 4 or not episode.resolved_at or episode.since >= instant(pause.until):
        return False
    window = model.window.micros or pause.until - pause.start  # windows of rows have no length in time
    ended_soon = micros(episode.resolved_at) <= pause.until + RECENT_WINDOWS * window
    return ended_soon and all(covers_cohort(pause, cohort) for cohort in episode.cohorts)
