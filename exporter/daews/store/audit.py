"""The audit log is append-only, and each entry's hash covers the entry before it.

An entry is written in the transaction of the change that it records:

    with store.writing() as connection:
        ...  # the change
        audit.append(connection, actor, "reference.approved", model="flights", subject="v3", detail={...})
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple

import sqlalchemy as sa

from daews.store.access.roles import SYSTEM, Actor
from daews.store.database import Store
from daews.store.schema.review_tables import audit, audit_head

HASHED = ("number", "at", "actor", "role", "event", "model", "subject", "detail", "previous")
_PAGE_ROWS = 2000


class AuditHead(NamedTuple):
    """The number and hash of the newest entry."""

    number: int
    hash: str

    def __str__(self) -> str:
        return f"{self.number}:{self.hash}"


EMPTY = AuditHead(0, "0" * 64)


@dataclass(frozen=True)
class AuditEntry:
    number: int
    at: datetime
    actor: str
    role: str
    event: str  # For example, `review.confirm`.
    model: str  # Empty if the event concerns no model.
    subject: str  # A warning's id, a token's name or a reference's version.
    detail: dict[str, Any]
    previous: str
    hash: str


def entry_hash(row: Mapping[Any, Any]) -> str:
    return sha256(json.dumps([row[name] for name in HASHED], separators=(",", ":")).encode()).hexdigest()


def lock(connection: sa.Connection) -> AuditHead:
    """Makes every other writer of the log wait until this transaction ends.

    Call it before reading what a decision rests on. A transaction that also updates a model's row must do
    that first, as the window processor does, or the two can deadlock.
    """
    return AuditHead(*connection.execute(audit_head.select().with_for_update()).one())


def append(
    connection: sa.Connection,
    actor: Actor,
    event: str,
    *,
    model: str = "",
    subject: str = "",
    detail: Mapping[str, Any] | None = None,
) -> AuditEntry:
    """Adds an entry inside the caller's `store.writing()`, so that both happen or neither."""
    head = lock(connection)
    row: dict[str, Any] = {
        "number": head.number + 1,
        "at": _stored_time(datetime.now(UTC)),
        "actor": actor.name,
        "role": str(actor.role),
        "event": event,
        "model": model,
        "subject": subject,
        "detail": json.dumps(detail or {}, separators=(",", ":")),
        "previous": head.hash,
    }
    row["hash"] = entry_hash(row)
    connection.execute(audit.insert().values(row))
    connection.execute(audit_head.update().values(number=row["number"], hash=row["hash"]))
    return _entry(row)


def read_head(connection: sa.Connection) -> AuditHead:
    return AuditHead(*connection.execute(audit_head.select()).one_or_none() or EMPTY)


def read_entries(
    connection: sa.Connection,
    *,
    model: str | None = None,
    subject: str | None = None,
    person: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[AuditEntry]:
    """Gives the matching entries, newest first. `before` is an entry's number."""
    query = audit.select().order_by(audit.c.number.desc()).limit(limit)
    for column, wanted in ((audit.c.model, model), (audit.c.subject, subject), (audit.c.actor, person)):
        if wanted is not None:
            query = query.where(column == wanted)
    if since is not None:
        query = query.where(audit.c.at >= _stored_time(since))
    if until is not None:
        query = query.where(audit.c.at < _stored_time(until))
    if before is not None:
        query = query.where(audit.c.number < before)
    return [_entry(row) for row in connection.execute(query).mappings()]


def read_people(connection: sa.Connection) -> list[str]:
    """Gives the names of those who have made an entry, in order."""
    query = sa.select(audit.c.actor).where(audit.c.role != SYSTEM.role).distinct().order_by(audit.c.actor)
    return list(connection.scalars(query))


def stored_rows(store: Store) -> Iterator[dict[str, Any]]:
    """Gives every entry exactly as it was hashed, oldest first. No connection is held between pages."""
    query = audit.select().order_by(audit.c.number).limit(_PAGE_ROWS)
    page = query
    while True:
        with store.reading() as connection:
            rows = [dict(row) for row in connection.execute(page).mappings()]
        yield from rows
        if len(rows) < _PAGE_ROWS:
            return
        page = query.where(audit.c.number > rows[-1]["number"])


def _stored_time(moment: datetime) -> str:
    """Texts of this form are in the same order as their times."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def _entry(row: Mapping[Any, Any]) -> AuditEntry:
    return AuditEntry(**{**row, "at": datetime.fromisoformat(row["at"]), "detail": json.loads(row["detail"])})
