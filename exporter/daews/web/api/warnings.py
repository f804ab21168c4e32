"""The routes that list warnings. decisions.py has those that decide about them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from daews.episodes.episode import Episode, EpisodeKind, Resolution
from daews.review import permissions
from daews.store.episodes import EpisodeQuery, find_episodes
from daews.web.services import Services

_EARLIEST, _LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def _in_utc_by_default(given: datetime) -> datetime:
    """A time at the calendar's edge is moved inward, since it might have no equal in UTC."""
    return min(max(given.replace(tzinfo=given.tzinfo or UTC), _EARLIEST), _LATEST)


UtcByDefault = Annotated[datetime, AfterValidator(_in_utc_by_default)]


class Pagination(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not pass for an empty result

    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class WarningFilters(Pagination):
    model: str | None = None
    kind: EpisodeKind | None = None
    state: Literal["open", "resolved"] | None = None
    resolution: Resolution | None = None
    min_level: int = Field(0, ge=0, le=4)
    since: UtcByDefault | None = None
    until: UtcByDefault | None = None
    person: str | None = Field(None, pattern=r"^[^\x00]*$")
    order: Literal["newest", "urgency"] = "newest"


def router(services: Services) -> APIRouter:
    routes = APIRouter(
        prefix="/api/v1/warnings", dependencies=[Depends(services.authorizer.allow(*permissions.READ))]
    )

    def checked_name(name: str) -> str:
        """Refuses an unknown model with 404. A retired model's history stays readable."""
        return name if name in services.known_models else services.model(name).name

    @routes.get("", response_model=list[Episode])
    def list_warnings(filters: Annotated[WarningFilters, Query()]) -> Response:
        """Lists warnings in the form of `alerts.json`, with the open ones first.

        The others follow from the most recently raised. `order=urgency` ranks the open ones. `since` and
        `until` are about when a warning was raised, in UTC unless they have an offset, and `person` selects
        those on which someone has decided.
        """
        query = EpisodeQuery(
            models=list(services.known_models) if filters.model is None else [checked_name(filters.model)],
            kind=filters.kind,
            open=None if filters.state is None else filters.state == "open",
            resolution=filters.resolution,
            min_level=filters.min_level,
            since=filters.since,
            until=filters.until,
            person=filters.person,
            limit=filters.limit,
            offset=filters.offset,
        )
        if filters.order == "urgency":
            ranked = services.review_service.records_by_urgency(permissions.ANONYMOUS, query)
            found = [record.warning.model_dump_json() for record in ranked]
        else:
            found = find_episodes(services.store, query)
        return Response(f"[{','.join(found)}]", media_type="application/json")

    @routes.get("/{id}", response_model=Episode)
    def get_warning(id: str) -> Response:
        """Returns one warning.

        Each finding in its `evidence` lists the `measurements` behind its text. A measurement's `role` is
        `change` for the figure itself. `before`, `peers` and `peers_before` are what it is set against, and
        `newest` is the newest window alone. A sensitive column has no measurements. `record` holds what the
        detectors saw, with up to 30 sample rows; it is null for harm and for breaks that were found by their
        own tests.
        """
        found = id.isprintable() and find_episodes(
            services.store, EpisodeQuery(list(services.known_models), id=id)
        )
        if not found:
            raise HTTPException(404, f"no warning has the id {id[:80]!r}")
        return Response(found[0], media_type="application/json")

    return routes
