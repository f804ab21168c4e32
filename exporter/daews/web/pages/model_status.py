"""How each model stands now, from the gauges that Prometheus reads too."""

from dataclasses import dataclass

from daews.config.durations import SECOND
from daews.episodes.episode import Episode
from daews.metrics import catalog
from daews.references.budget_monitor import BudgetUse
from daews.review.model_status import ModelStatus, publisher_names
from daews.web.services import Services


@dataclass(frozen=True)
class ScoreTrend:
    """A cohort's last scored windows, oldest first."""

    cohort: str
    layer: str
    scores: list[float]
    threshold: float
    required: int


class ModelStatusView:
    def __init__(self, gauges: ModelStatus) -> None:
        self._of = gauges.of

    @property
    def calibration(self) -> str | None:
        return next((state for (state,) in self._of(catalog.CALIBRATION)), None)

    @property
    def reference_time(self) -> int | None:
        seconds = self._of(catalog.REFERENCE_TIME).get(("observable",))
        return None if seconds is None else round(seconds * SECOND)

    @property
    def budget(self) -> BudgetUse | None:
        metrics = catalog.DISMISSED_ALERTS, catalog.BUDGETED_ALERTS, catalog.BUDGET_EXCEEDED
        dismissed, allowed, exceeded = (self._of(metric).get((), 0) for metric in metrics)
        return BudgetUse(int(dismissed), allowed, bool(exceeded)) if allowed else None

    @property
    def unscored(self) -> dict[str, str]:
        """Why each of these cohorts got no drift score in the last window."""
        return {labels[0]: labels[1] for labels in self._of(catalog.UNSCORED)}

    def trends(self, episode: Episode, most: int) -> list[ScoreTrend]:
        rank = {cohort: at for at, cohort in enumerate(episode.cohorts)}
        members = [labels[1:] for labels in self._of(catalog.EPISODE_MEMBER) if labels[0] == episode.id]
        scores, level = self._of(catalog.WINDOW_SCORE), "1" if episode.level == 1 else "2"
        trends: list[ScoreTrend] = []
        for cohort, layer in sorted(members, key=lambda member: rank.get(member[0], len(rank))):
            lags: list[float] = []
            while (score := scores.get((cohort, layer, str(len(lags))))) is not None:
                lags.append(score)
            threshold = self._of(catalog.BREACH_THRESHOLD).get((layer, level))
            required = self._of(catalog.BREACHES_REQUIRED).get((layer,))
            if lags and threshold is not None and required is not None and len(trends) < most:
                trends.append(ScoreTrend(cohort, layer, lags[::-1], threshold, int(required)))
        return trends


class ModelStatusReader:
    """Reads each snapshot once."""

    def __init__(self, sidecar: Services) -> None:
        self._sidecar = sidecar
        self._known: dict[str, tuple[list[int], ModelStatusView]] = {}

    def of(self, name: str) -> ModelStatusView:
        model, statuses = self._sidecar.known[name], self._sidecar.metrics_cache.statuses
        versions = [statuses[source].published for source in publisher_names(model)]
        known = self._known.get(name)
        if known is None or known[0] != versions:
            known = self._known[name] = (
                versions,
                ModelStatusView(ModelStatus.read(self._sidecar.store, model)),
            )
        return known[1]
