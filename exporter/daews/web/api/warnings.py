"""Episodes out."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from daews.episodes.episode import Episode, EpisodeKind, Resolution
from daews.store.episodes import EpisodeQuery, find_episodes
from daews.web.auth.access import READERS
from daews.web.services import Services


class Page(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not pass for an empty result

    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class Filters(Page):
    model: str | None = None
    kind: EpisodeKind | None = None
    state: Literal["open", "resolved"] | None = None
    resolution: Resolution | None = None
    min_level: int = Field(0, ge=0, le=4)
    since: datetime | None = None


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/warnings", dependencies=[Depends(sidecar.gate.allow(*READERS))])

    def known(name: str) -> str:
        """A retired model's history stays readable."""
        return name if name in sidecar.known else sidecar.model(name).name

    @routes.get("", response_model=list[Episode])
    def list_warnings(wanted: Annotated[Filters, Query()]) -> Response:
        """Open episodes first, then the most recently raised."""
        search = EpisodeQuery(
            models=list(sidecar.known) if wanted.model is None else [known(wanted.model)],
            kind=wanted.kind,
            open=None if wanted.state is None else wanted.state == "open",
            resolution=wanted.resolution,
            min_level=wanted.min_level,
            since=wanted.since and wanted.since.replace(tzinfo=wanted.since.tzinfo or UTC),
            limit=wanted.limit,
            offset=wanted.offset,
        )
        return Response(f"[{','.join(find_episodes(sidecar.store, search))}]", media_type="application/json")

    @routes.get("/{id}", response_model=Episode)
    def get_warning(id: str) -> Response:
        found = id.isprintable() and find_episodes(sidecar.store, EpisodeQuery(list(sidecar.known), id=id))
        if not found:
            raise HTTPException(404, f"no warning has the id {id[:80]!r}")
        return Response(found[0], media_type="application/json")

    return routes
