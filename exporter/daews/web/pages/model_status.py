"""Gives the pages each model's newest status, and the charts of a warning's recent scores."""

from dataclasses import dataclass

from daews.episodes.episode import Episode
from daews.review.model_status import ModelStatus, publisher_names
from daews.web.services import Services


@dataclass(frozen=True)
class ScoreTrend:
    """A cohort's last scored windows, and how many of them must exceed which threshold."""

    cohort: str
    layer: str
    scores: list[float]  # oldest first
    threshold: float
    required: int


def score_trends(status: ModelStatus, episode: Episode) -> list[ScoreTrend]:
    """Returns a trend for each of the episode's cohorts, beginning with those that the episode names."""
    rank = {cohort: position for position, cohort in enumerate(episode.cohorts)}
    trends = []
    for member in sorted(status.members(episode), key=lambda member: rank.get(member.cohort, len(rank))):
        if recent := member.recent:
            weak, emerging = recent.thresholds
            threshold = weak if episode.level == 1 else emerging
            trends.append(
                ScoreTrend(member.cohort, member.layer, recent.scores, threshold, recent.breaches_required)
            )
    return trends


class ModelStatusReader:
    """Reads a model's status from the store only when a new snapshot has been published."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._cached: dict[str, tuple[list[int], ModelStatus]] = {}  # beside the snapshots' versions

    def read(self, name: str) -> ModelStatus:
        model, statuses = self._services.known_models[name], self._services.metrics_cache.statuses
        versions = [statuses[publisher].published for publisher in publisher_names(model)]
        if name not in self._cached or self._cached[name][0] != versions:
            self._cached[name] = versions, ModelStatus.read(self._services.store, model)
        return self._cached[name][1]
