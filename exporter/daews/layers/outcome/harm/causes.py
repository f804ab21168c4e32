"""Relates harm to the episodes of the model's own monitor."""

from collections.abc import Collection, Iterable
from datetime import datetime

from daews.config.schema import Model
from daews.episodes.disclosure import split_cohort
from daews.episodes.episode import Episode
from daews.episodes.wording import distinct
from daews.layers.outcome import tuning
from daews.windows.cohorts import ALL


def open_between(
    model: Model, episodes: Iterable[Episode], cohorts: Collection[str], start: datetime, end: datetime
) -> list[Episode]:
    """The episodes that were open at some time in this span, in cohorts that can share rows with these."""
    return [
        episode
        for episode in episodes
        if episode.raised_at <= end
        and (episode.resolved_at is None or episode.resolved_at > start)
        and any(_overlap(model, one, other) for one in episode.cohorts for other in cohorts)
    ]


def break_fired_between(episodes: Iterable[Episode], start: datetime, end: datetime) -> bool:
    """Gross breaks, steps and segments are the episodes that fire with an abrupt onset."""
    return any(
        fired <= end and (stopped is None or stopped > start)
        for episode in episodes
        if episode.onset == "abrupt" and not _is_ignored_by_the_prediction(episode)
        for fired, stopped in episode.firing
    )


def _is_ignored_by_the_prediction(episode: Episode) -> bool:
    shares = [episode.impact.importance.get(name, 1) for name in episode.features]
    return bool(shares) and max(shares) < tuning.LEAST_CAUSE_IMPORTANCE


def moved_features(model: Model, episodes: Collection[Episode]) -> dict[str, float]:
    """The inputs that drift episodes name, each with its importance, the most important first.

    One that the prediction is known to ignore is left out.
    """
    drift = [episode for episode in episodes if episode.kind == "drift"]
    importance = {name: share for episode in drift for name, share in episode.impact.importance.items()}
    names = distinct(name for episode in drift for name in episode.features if name in model.features)
    least = tuning.LEAST_CAUSE_IMPORTANCE
    names = [name for name in names if importance.get(name, least) >= least]
    ranked = sorted(names, key=lambda name: -importance.get(name, 0))
    return {name: importance.get(name, 0) for name in ranked}


def _overlap(model: Model, one: str, other: str) -> bool:
    return one == other or ALL in (one, other) or split_cohort(model, one)[0] != split_cohort(model, other)[0]
