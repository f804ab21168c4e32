"""The filters that the list of warnings and the audit log read from their URL."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from fastapi import HTTPException
from pydantic import BaseModel, Field, ValidationError

from daews.web.invalid_input import describe_invalid
from daews.web.pages.page_request import PageRequest

_Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2200, 12, 31))]
_Position = Annotated[int, Field(ge=0, le=10**9)]


class ListFilters(BaseModel):
    model: str | None = None
    person: str | None = None
    since: _Day | None = None
    until: _Day | None = None  # the last day that is included

    @classmethod
    def of(cls, request: PageRequest) -> Self:
        """A form sends its empty fields too, and they filter nothing."""
        given = {name: text for name, text in request.http.query_params.items() if text}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise HTTPException(400, describe_invalid(error.errors())) from None

    def span(self, zone: str) -> tuple[datetime | None, datetime | None]:
        """Returns the start of the first day and the end of the last, in the time zone."""
        days = self.since, self.until and self.until + timedelta(days=1)
        start, end = (datetime.combine(day, time(), ZoneInfo(zone)) if day else None for day in days)
        return start, end

    def query(self, **changes: object) -> dict[str, object]:
        """Returns the query of a link to the same list, with these changes."""
        return self.model_dump(exclude_defaults=True) | changes


class WarningListFilters(ListFilters):
    state: Literal["all", "open", "ended"] = "all"
    offset: _Position = 0


class AuditListFilters(ListFilters):
    subject: str | None = None
    before: _Position | None = None
