"""The route that gives a model's history."""

from datetime import UTC, datetime
from math import isfinite
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel

from daews.arrays import Floats
from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.episodes.episode import Instant, instant
from daews.history import series
from daews.history.axis import TimeAxis
from daews.history.source import TimeRange
from daews.history.table import HistoryTable
from daews.review import permissions
from daews.review.model_status import publisher_names
from daews.store.database import Store
from daews.store.episodes import micros
from daews.store.history.reader import StoredHistory
from daews.web.services import Services
from daews.windows.cohorts import ALL

_ALWAYS = TimeRange(-(2**62), 2**62)
_QUANTILES = ("p10", "p50", "p90")


class HistoryWindow(BaseModel):
    """One window or, further back, several that have been merged. What is unknown is null."""

    start: Instant
    end: Instant
    rows: int
    expected_rows: float | None = None
    labelled_rows: int | None = None
    loss: float | None = None
    estimated_loss: float | None = None
    reference_loss: float | None = None
    # The rest is of the `feature`.
    missing: float | None = None  # the share of rows without a usable value
    distance: float | None = None  # from what the reference expects
    mean: float | None = None
    p10: float | None = None
    p50: float | None = None
    p90: float | None = None
    expected_mean: float | None = None
    expected_p10: float | None = None
    expected_p50: float | None = None
    expected_p90: float | None = None
    shares: dict[str, float] | None = None  # of the categories that occurred


class HistoryAnswer(BaseModel):
    model: str
    cohort: str
    feature: str | None
    windows: list[HistoryWindow]


def stored_history(store: Store, model: Model) -> StoredHistory:
    return StoredHistory(store, publisher_names(model), model.hidden)


def require_known(history: StoredHistory, model: Model, cohort: str, feature: str | None) -> None:
    """Refuses with 404 a cohort or a column that is neither in the history nor could be in it yet."""
    if feature and feature not in (columns := {*model.columns, *history.columns()}):
        raise HTTPException(
            404, f"no column is named {feature[:80]!r}; {suggest(feature[:80], sorted(columns))}"
        )
    if cohort != ALL and not history.has_cohort(cohort):
        hint = suggest(cohort[:80], history.cohorts() or [ALL])
        raise HTTPException(404, f"the history has no cohort {cohort[:80]!r}; {hint}")


def router(services: Services) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(services.authorizer.allow(*permissions.READ))])

    @routes.get("/api/v1/models/{model}/history")
    def read_history(
        model: str,
        feature: str = "",
        cohort: str = "",
        start: Annotated[datetime | None, Query(alias="from")] = None,
        until: datetime | None = None,
    ) -> HistoryAnswer:
        """Lists the summaries of past windows, by `feature`, `cohort`, `from` and `until`.

        The oldest come first, and a time without an offset is UTC. An old entry covers several windows.
        Counts and means are exact. Quantiles are estimated from the reference's bins, so they are rough far
        outside its range, and null without a reference. `distance` is the Kolmogorov-Smirnov distance from
        the reference, or the total variation for categories, less what chance gives. A sensitive column has
        only `missing` and `distance`.
        """
        config, cohort = services.known_models.get(model) or services.model(model), cohort or ALL
        history = stored_history(services.store, config)
        require_known(history, config, cohort, feature)
        tables = history.read(cohort, TimeRange(_micros(start, _ALWAYS.start), _micros(until, _ALWAYS.end)))
        return HistoryAnswer(
            model=model, cohort=cohort, feature=feature or None, windows=_windows(tables, feature)
        )

    return routes


def _micros(time: datetime | None, default: int) -> int:
    return default if time is None else micros(time if time.tzinfo else time.replace(tzinfo=UTC))


def _windows(tables: list[HistoryTable], feature: str) -> list[HistoryWindow]:
    axis = TimeAxis.of(tables)
    traffic = series.traffic_series(tables, axis)
    fields = {"rows": traffic.rows, "expected_rows": traffic.expected_rows}
    if loss := series.loss_series(tables, axis):
        fields |= {
            "labelled_rows": loss.labelled,
            "loss": loss.measured,
            "estimated_loss": loss.estimated,
            "reference_loss": loss.reference,
        }
    of_column = series.column_tables(tables, feature)
    if of_column:
        fields |= _column_fields(of_column, axis, feature)
    categories = {name: observed for name, (observed, _) in series.category_series(of_column, axis).items()}
    return [
        HistoryWindow(
            start=instant(start),
            end=instant(end),
            shares={name: share for name, share in shares.items() if share} or None,
            **values,
        )
        for start, end, values, shares in zip(
            axis.starts, axis.ends, _by_span(fields, axis), _by_span(categories, axis), strict=True
        )
    ]


def _column_fields(of_column: list[HistoryTable], axis: TimeAxis, name: str) -> dict[str, Floats]:
    numbers, change = series.number_series(of_column, axis), series.change_series(of_column, axis)[name]
    return {
        "missing": change.unusable,
        "distance": change.distance,
        "mean": numbers.mean,
        "expected_mean": numbers.expected_mean,
        **dict(zip(_QUANTILES, numbers.quantiles.T, strict=True)),
        **dict(zip((f"expected_{each}" for each in _QUANTILES), numbers.expected_quantiles.T, strict=True)),
    }


def _by_span(named: dict[str, Floats], axis: TimeAxis) -> list[dict[str, Any]]:
    """Returns for each span the values that are known in it."""
    spans = np.reshape(list(named.values()), (len(named), len(axis))).T.tolist()
    return [
        {name: value for name, value in zip(named, span, strict=True) if isfinite(value)} for span in spans
    ]
