"""Every pause of a model, whether a person or the config asked for it."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from daews.config.pauses import Pause
from daews.episodes.episode import Instant
from daews.store.database import replace_rows
from daews.store.schema.documents import PAUSE
from daews.store.schema.review_tables import pauses

PauseState = Literal["scheduled", "active", "over", "cancelled"]


class StoredPause(BaseModel):
    id: int  # the number of the audit entry that added it
    model: str
    start: Instant
    until: Instant  # the first moment that is not paused
    reason: str
    cohorts: list[str]  # none: the whole model
    source: Literal["person", "config"]
    by: str
    at: Instant
    ended_by: str | None = None  # if it was cut short or cancelled
    cancelled: bool = False  # it covers nothing
    closed: bool = False  # the audit log has its end

    def state_at(self, now: datetime) -> PauseState:
        if self.cancelled:
            return "cancelled"
        return "scheduled" if now < self.start else "active" if now < self.until else "over"

    def as_pause(self) -> Pause:
        return Pause.model_construct(
            start=self.start, until=self.until, reason=self.reason, cohorts=tuple(self.cohorts)
        )


def read_pauses(connection: sa.Connection, model: str) -> list[StoredPause]:
    """In the order in which they were entered."""
    query = sa.select(pauses.c.body).where(pauses.c.model == model).order_by(pauses.c.entry)
    return [PAUSE.load(StoredPause, body) for body in connection.scalars(query)]


def write_pause(connection: sa.Connection, pause: StoredPause) -> None:
    replace_rows(connection, pauses, [{"model": pause.model, "entry": pause.id, "body": PAUSE.dump(pause)}])
