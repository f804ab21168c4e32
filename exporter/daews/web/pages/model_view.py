"""What a model's page shows: a column, a cohort and a period. All of it is in the page's URL."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import HTTPException

from daews.config.durations import DAY, HOUR
from daews.config.schema import Model
from daews.history.source import TimeRange
from daews.store.episodes import micros
from daews.windows.cohorts import ALL

WHOLE_HISTORY = "all"
# The periods that end with the newest window, by their names in the URL.
RECENT_PERIODS = {
    "1h": HOUR,
    "6h": 6 * HOUR,
    "24h": DAY,
    "7d": 7 * DAY,
    "30d": 30 * DAY,
    "90d": 90 * DAY,
    "1y": 365 * DAY,
}
_DEFAULT_WINDOWS, _FEWEST_WINDOWS = 150, 6


@dataclass(frozen=True)
class ModelView:
    model: str
    column: str | None = None  # by default, the first of the heat map
    cohort: str = ALL
    last: str | None = None  # a key of RECENT_PERIODS, or WHOLE_HISTORY
    start: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, model: Model, query: Mapping[str, str]) -> Self:
        """A time without an offset is in the model's zone. Refuses a query that it cannot read."""
        start, until = (_time(name, query.get(name), model.timezone) for name in ("from", "until"))
        if start and until and start >= until:
            raise HTTPException(400, "the period's start must be before its end")
        last = None if start or until else query.get("last") or _default_period(model)
        if last not in (None, WHOLE_HISTORY, *RECENT_PERIODS):
            raise HTTPException(400, f"`last` must be one of {', '.join(RECENT_PERIODS)} or {WHOLE_HISTORY}")
        return cls(model.name, query.get("feature") or None, query.get("cohort") or ALL, last, start, until)

    def period(self, extent: TimeRange) -> TimeRange:
        """`extent` is what the history covers. An entry that takes no time must be inside the result."""
        start = extent.end - RECENT_PERIODS[self.last] if self.last in RECENT_PERIODS else extent.start - 1
        return TimeRange(
            micros(self.start) if self.start else start, micros(self.until) if self.until else extent.end + 1
        )

    def query(self) -> dict[str, str]:
        fields = {
            "feature": self.column,
            "cohort": None if self.cohort == ALL else self.cohort,
            "last": self.last,
            "from": self.start and self.start.isoformat(timespec="seconds"),
            "until": self.until and self.until.isoformat(timespec="seconds"),
        }
        return {name: value for name, value in fields.items() if value}

    def url(self, **changes: Any) -> str:
        """Returns the path from the root to this view, or to one with some fields changed."""
        query = urlencode(replace(self, **changes).query())
        return f"models/{self.model}?{query}" if query else f"models/{self.model}"


def offered_periods(model: Model) -> list[str]:
    long_enough = (
        name for name, length in RECENT_PERIODS.items() if length >= _FEWEST_WINDOWS * _window(model)
    )
    return [*long_enough, WHOLE_HISTORY]


def _default_period(model: Model) -> str:
    wanted = _DEFAULT_WINDOWS * _window(model)
    return next((name for name, length in RECENT_PERIODS.items() if length >= wanted > 0), WHOLE_HISTORY)


def _window(model: Model) -> int:
    return model.window.micros or model.expect_every or 0


def _time(name: str, text: str | None, zone: str) -> datetime | None:
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise HTTPException(400, f"`{name}` must be a time such as 2026-03-01T08:00") from None
    if not 1000 < time.year < 9000:
        raise HTTPException(400, f"`{name}` is too far in the past or the future")
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone))
