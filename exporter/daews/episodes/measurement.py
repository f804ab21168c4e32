"""A figure in a sentence, with all that is needed to compute it again from the rows."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, PlainSerializer, field_validator

from daews.config.schema import Model

Instant = Annotated[datetime, PlainSerializer(datetime.isoformat, when_used="json")]

Statistic = Literal[
    "mean",
    "share_above",  # of the values, above the one bound
    "share_below",  # at or below the one bound
    "share_between",  # above the first bound, and at or below the second
    "share_outside",  # not between them
    "category_share",  # of the values that are `subject`; without a subject, of the rare and the new ones
    "cohort_share",  # of the rows that belong to the cohort `subject`
    "failure_share",  # of what the check `subject` has tested
    "rows",
    "factor",  # by which the values seem to have been multiplied
    "quantity",  # the gauge, or the measure of a model or an embedding, that `subject` names
]
# What `Measurement.expected` is.
ComparedWith = Literal[
    "reference",  # what the reference shows of these cohorts, at these times of day and week
    "whole_reference",  # the same of all cohorts together, since it has too few rows of these
    "served_cohorts",  # for a release: what it shows of the cohorts that the release served
    "reference_loss",  # the mean loss of these cohorts in the reference
    "usual_volume",
    "predictions",  # what the model's outputs and inputs lead to expect of the labels
    "inputs",  # what the inputs lead to expect of the model's error
    "boundary",
]
# A finding has one measurement of the change. The others are what that is set against.
MeasurementRole = Literal["change", "newest", "before", "peers", "peers_before"]


def instant(micros: int) -> datetime:
    """Returns the time that lies so many microseconds after the Unix epoch."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(micros))


def without_rounding_noise(value: float) -> float:
    """The last digits of a sum depend on the order in which its rows came."""
    return float(f"{value:.12g}")


class Period(BaseModel):
    """A run of whole windows. Only a gross break is measured on a part of one, which counts as none."""

    start: Instant
    end: Instant
    windows: int
    timezone: str | None  # the model's; none if its windows are no spans of time


def period_of(model: Model, start: int, end: int, windows: int) -> Period:
    """The times are in microseconds."""
    timezone = model.timezone if model.window.micros else None
    return Period(start=instant(start), end=instant(end), windows=windows, timezone=timezone)


class Measurement(BaseModel):
    """One statistic of all the rows that these cohorts had in this period."""

    role: MeasurementRole = "change"
    cohorts: list[str]
    segment: str | None = None  # a condition on the rows; for peers, the one that they do not meet
    column: str | None
    period: Period
    rows: int | None  # the values or rows behind it; none if a gauge or a sample gave it
    statistic: Statistic
    subject: str | None = None
    bounds: list[float] = []
    value: float
    comparison: ComparedWith | None = None
    expected: float | None = None
    deviation: float | None = None  # of the column in the reference, which is the unit `sd`

    @field_validator("value", "expected")
    @classmethod
    def _without_rounding_noise(cls, value: float | None) -> float | None:
        return None if value is None else without_rounding_noise(value)

    @property
    def excess(self) -> float:
        """The value less what was expected, if anything was."""
        return self.value - (self.expected or 0)
