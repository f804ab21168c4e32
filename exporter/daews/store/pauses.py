"""Stores every pause of a model, whether a person or the config asked for it."""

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
    id: int  # The number of the audit entry that added it.
    model: str
    start: Instant
    until: Instant  # The first moment that is not paused.
    reason: str
    cohorts: list[str]  # An empty list stands for the whole model.
    source: Literal["person", "config"]
    by: str
    at: Instant
    ended_by: str | None = None  # The person who cut it short or cancelled it.
    cancelled: bool = False  # A cancelled pause covers nothing.
    closed: bool = False  # Whether the audit log has an entry for its end.

    def state_at(self, now: datetime) -> PauseState:
        if self.cancelled:
            return "cancelled"
        if now < self.start:
            return "scheduled"
        return "active" if now < self.until else "over"

    def as_pause(self) -> Pause:
        return Pause.model_construct(
            start=self.start, until=self.until, reason=self.reason, cohorts=tuple(self.cohorts)
        )


def read_pauses(connection: sa.Connection, model: str) -> list[StoredPause]:
    """Gives a model's pauses in the order in which they were entered."""
    query = sa.select(pauses.c.body).where(pauses.c.model == model).order_by(pauses.c.entry)
    return [PAUSE.load(StoredPause, body) for body in connection.scalars(query)]


def write_pause(connection: sa.Connection, pause: StoredPause) -> None:
    replace_rows(connection, pauses, [{"model": pause.model, "entry": pause.id, "body": PAUSE.dump(pause)}])
