"""The models that this sidecar watches."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from daews.config.schema import Model
from daews.episodes.episode import Instant, instant
from daews.store.snapshots import read_devices
from daews.store.status import Status
from daews.web.api.warnings import Page
from daews.web.auth.access import READERS
from daews.web.services import Services


class Rows(BaseModel):
    accepted: int
    duplicates: int
    rejected: dict[str, int]
    late: int
    future: int


class Overview(BaseModel):
    name: str
    window: str
    features: dict[str, str]
    cohorts: list[str]
    healthy: bool
    rows: Rows
    closed_until: Instant | None
    last_close_at: Instant | None


class Devices(BaseModel):
    total: int
    devices: list[dict[str, Any]]


def overview(model: Model, status: Status) -> Overview:
    return Overview(
        name=model.name,
        window=str(model.window),
        features={name: feature.type for name, feature in model.columns.items()},
        cohorts=list(model.cohorts),
        healthy=status.healthy,
        rows=Rows.model_validate(status, from_attributes=True),
        closed_until=None if status.closed_until is None else instant(status.closed_until),
        last_close_at=None if status.last_close_at is None else instant(status.last_close_at),
    )


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(sidecar.gate.allow(*READERS))])

    @routes.get("/api/v1/models")
    def list_models() -> list[Overview]:
        return [
            overview(model, sidecar.metrics_cache.statuses[name]) for name, model in sidecar.models.items()
        ]

    @routes.get("/api/v1/models/{model}/devices")
    def list_devices(model: str, page: Annotated[Page, Query()]) -> Devices:
        """As of the last closed window, worst first."""
        table = read_devices(sidecar.store, sidecar.model(model).name)
        shown = table.slice(page.offset, page.limit).with_columns(pl.selectors.float().fill_nan(None))
        return Devices(total=table.height, devices=shown.to_dicts())

    return routes
