"""The keys of a pause, which is a span whose windows are shown, but neither judged nor learned from."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from daews.config.durations import SECOND
from daews.config.section import Column, Section


def parse_moment(given: object) -> date:
    """Reads a day, or a time with or without an offset."""
    text = str(given).strip()
    try:
        moment = date.fromisoformat(text) if len(text) <= len("2027-12-24") else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a date; write 2027-12-24 or 2027-12-24T18:00") from None
    if not 1900 <= moment.year <= 2200:
        raise ValueError(f"{text!r} is not between 1900 and 2200; check the year")
    return moment


Moment = Annotated[
    date,
    PlainValidator(parse_moment, json_schema_input_type=str),
    PlainSerializer(lambda moment: moment.isoformat(), return_type=str),
]


class Pause(Section):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    start: Moment = Field(alias="from")
    """The start, such as `2027-12-24` or `2027-12-24T18:00`, in the model's `timezone` unless it has an
    offset."""
    until: Moment
    """The end. A day without a time is included whole."""
    reason: str = Field(min_length=1, max_length=500)
    """The reason that the pages and the audit log show."""
    cohorts: tuple[Column, ...] = Field((), max_length=1000)
    """Limits the pause to these cohorts, such as `[origin=JFK]`."""

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        start, until = self.span("UTC")
        if until <= start:
            raise ValueError("`until` is not after `from`; swap them")
        return self

    def span(self, zone: str) -> tuple[int, int]:
        """Gives the start and end in microseconds. A day alone stands for that whole day, at either end."""
        whole_day = timedelta() if isinstance(self.until, datetime) else timedelta(days=1)
        return _micros(self.start, zone), _micros(self.until + whole_day, zone)

    def unknown_cohort(self, splits: tuple[str, ...]) -> str | None:
        """Gives the first name that no cohort of these columns could have."""
        prefixes = tuple(f"{column}=" for column in splits)
        return next((name for name in self.cohorts if name != "all" and not name.startswith(prefixes)), None)


def _micros(moment: date, zone: str) -> int:
    exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return round(exact.replace(tzinfo=exact.tzinfo or ZoneInfo(zone)).timestamp() * SECOND)
