"""The front page."""

from fastapi import Response

from daews.review.documents import WarningRecord
from daews.review.history import SILENCING
from daews.review.pauses import PauseService
from daews.store.episodes import EpisodeQuery
from daews.web.api.models import overview
from daews.web.pages.model_status import ModelStatusReader
from daews.web.pages.page_request import PageRequest
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services

_PER_PAGE = 50
_MAX_OPEN = 1000


def add_routes(pages: PageRouter, services: Services) -> None:
    review_service = services.review_service
    statuses = ModelStatusReader(services)
    names = list(services.models)
    pauses = PauseService(services.store, services.models)

    def show_front(request: PageRequest) -> Response:
        records = review_service.records(request.actor, EpisodeQuery(names, open=True, limit=_MAX_OPEN))
        records.sort(key=lambda record: (record.standing in SILENCING, -_urgency(record)))
        return request.render(
            "front.html",
            records=records[:_PER_PAGE],
            has_more=len(records) > _PER_PAGE,
            actions=[action for name in names for action in review_service.live_actions(request.actor, name)],
            pauses=[pause for pause in pauses.find(request.actor) if pause.state == "active"],
            proposals=[
                version
                for name in names
                for version in services.references.versions(request.actor, name)
                if version.state == "proposed"
            ],
            models=[
                (overview(model, services.metrics_cache.statuses[name]), statuses.read(name))
                for name, model in services.models.items()
            ],
        )

    pages.add_page("/", show_front)


def _urgency(record: WarningRecord) -> int:
    """An incident ranks with confirmed drift, because a broken pipeline cannot wait as emerging drift can."""
    if record.warning.is_settled and record.standing != "confirm":
        return 1
    return 3 if record.warning.kind == "quality" else record.level
