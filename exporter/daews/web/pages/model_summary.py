"""Gathers the present state of a model, for the front page and the model's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from daews.config.schema import Model
from daews.review.documents import WarningRecord
from daews.review.episode_kinds import is_weak_signal
from daews.review.model_status import ModelStatus
from daews.review.pauses import PauseService
from daews.review.urgency import most_urgent_first
from daews.runtime import clock
from daews.store.access.roles import Actor
from daews.store.episodes import EpisodeQuery
from daews.store.pauses import StoredPause
from daews.store.status import ModelProgress
from daews.web.pages.model_health import ModelHealth, model_health
from daews.web.pages.model_status import ModelStatusReader
from daews.web.services import Services

_MOST_OPEN = 200


@dataclass(frozen=True)
class ModelSummary:
    model: Model
    progress: ModelProgress
    status: ModelStatus
    health: ModelHealth
    warnings: list[WarningRecord]  # open, with the most urgent first, and without weak signals
    weak_signals: int
    pauses: Sequence[StoredPause]  # active


class ModelSummaryReader:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._statuses = ModelStatusReader(services)
        self._pauses = PauseService(services.store, services.models)

    def read(self, actor: Actor, model: Model) -> ModelSummary:
        services, name = self._services, model.name
        progress, status = services.metrics_cache.statuses[name], self._statuses.read(name)
        search = EpisodeQuery([name], open=True, limit=_MOST_OPEN)
        records = most_urgent_first(services.review_service.records(actor, search))
        pauses = [pause for pause in self._pauses.find(actor, name) if pause.state == "active"]
        fit_failure = services.metrics_cache.fit_failure(name)
        health = model_health(model, progress, status, records, pauses, clock.now(), fit_failure)
        warnings = [record for record in records if not is_weak_signal(record.warning)]
        return ModelSummary(model, progress, status, health, warnings, len(records) - len(warnings), pauses)
