"""Gives the pages each model's newest status, and the plots of a warning's recent scores."""

from daews.episodes.episode import Episode
from daews.plots.spec import Plot, Series
from daews.review.model_status import ModelStatus, publisher_names
from daews.web.services import Services

_MOST_SCORE_PLOTS = 2


def score_plots(status: ModelStatus, episode: Episode) -> list[Plot]:
    """Plots the last scored windows against their threshold, in the episode's leading cohorts."""
    rank = {cohort: position for position, cohort in enumerate(episode.cohorts)}
    plots = []
    for member in sorted(status.members(episode), key=lambda member: rank.get(member.cohort, len(rank))):
        if recent := member.recent:
            weak, emerging = recent.thresholds
            threshold, count = weak if episode.level == 1 else emerging, len(recent.scores)
            series = [
                Series("score", recent.scores, "live", shape="bars"),
                Series("threshold", [threshold] * count, "ink", dashed=True),
            ]
            plots.append(
                Plot(
                    f"Latest {member.layer} scores in {member.cohort}",
                    series,
                    x=list(range(1, count + 1)),
                    x_title="windows, oldest first",
                    from_zero=True,
                    note=f"A warning needs {recent.breaches_required} windows over the threshold.",
                )
            )
    return plots[:_MOST_SCORE_PLOTS]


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
