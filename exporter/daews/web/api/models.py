"""The routes that list the models and their devices."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from daews.config.schema import Model
from daews.episodes.episode import Instant, instant
from daews.isolation import FitError
from daews.review import permissions
from daews.store.snapshots import read_devices
from daews.store.status import ModelProgress
from daews.web.api.warnings import Pagination
from daews.web.services import Services


class RowCounts(BaseModel):
    accepted: int
    duplicates: int
    rejected: dict[str, int]
    late: int
    future: int


class ModelOverview(BaseModel):
    name: str
    window: str
    features: dict[str, str]
    cohorts: list[str]
    healthy: bool
    fit_failure: str | None  # why this replica's last fit of the model failed
    rows: RowCounts
    closed_until: Instant | None
    last_close_at: Instant | None


class DeviceList(BaseModel):
    total: int
    devices: list[dict[str, Any]]


def overview(model: Model, status: ModelProgress, fit_failure: FitError | None) -> ModelOverview:
    return ModelOverview(
        name=model.name,
        window=str(model.window),
        features={name: feature.type for name, feature in model.columns.items()},
        cohorts=list(model.cohorts),
        healthy=status.healthy and not fit_failure,
        fit_failure=fit_failure and fit_failure.detail,
        rows=RowCounts.model_validate(status, from_attributes=True),
        closed_until=None if status.closed_until is None else instant(status.closed_until),
        last_close_at=None if status.last_close_at is None else instant(status.last_close_at),
    )


def router(services: Services) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(services.authorizer.allow(*permissions.READ))])

    @routes.get("/api/v1/models")
    def list_models() -> list[ModelOverview]:
        """Lists each model with its window, columns, health and counts of rows."""
        cache = services.metrics_cache
        return [
            overview(model, cache.statuses[name], cache.fit_failure(name))
            for name, model in services.models.items()
        ]

    @routes.get("/api/v1/models/{model}/devices")
    def list_devices(model: str, page: Annotated[Pagination, Query()]) -> DeviceList:
        """Lists the devices as of the last closed window, worst first."""
        table = read_devices(services.store, services.model(model).name)
        shown = table.slice(page.offset, page.limit).with_columns(pl.selectors.float().fill_nan(None))
        return DeviceList(total=table.height, devices=shown.to_dicts())

    return routes
