"""KServe's requests and responses wait here for each other, whichever replicas they came to.

Every writer locks the model's row first, as the journal's do.
"""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from daews.config.durations import MINUTE
from daews.store.database import Store
from daews.store.schema.tables import models, pairs

KEY_RETENTION = 10 * MINUTE  # how long a repeated event is known after its rows have gone to the journal
BATCH_PAIRS = 2000
_BATCH_CELLS = 2_000_000


class PairStage(IntEnum):
    WAITING = 0  # one half has come
    PAIRED = 1
    CLAIMED = 2  # part of a batch on its way to the journal
    DONE = 3  # only the key is kept, to know a repeat


class PairEvent(NamedTuple):
    """One half of a pair: a parsed request or response. Both halves have the same key."""

    key: bytes
    side: str  # "request" or "response"
    content: bytes
    cells: int
    arrived_at: int
    complete: bool = False  # no other half is needed


@dataclass(frozen=True)
class PairBatch:
    """Pairs on their way to the journal. A batch never changes, so its name is an idempotency key."""

    name: str
    halves: list[tuple[bytes | None, bytes | None]]  # requests and responses, in order of arrival


_OF_MODEL = pairs.c.model == sa.bindparam("name")
_LOCK = sa.select(models.c.number).where(models.c.name == sa.bindparam("name")).with_for_update()
_AMONG_KEYS = pairs.c.key.in_(sa.bindparam("keys", expanding=True))
_KNOWN = sa.select(pairs.c.key, pairs.c.stage, pairs.c.request.is_not(None).label("has_request")).where(
    _OF_MODEL, _AMONG_KEYS
)
_COMPLETE = {
    side: pairs.update()
    .where(_OF_MODEL, pairs.c.key == sa.bindparam("pair"))
    .values(
        {
            side: sa.bindparam("content"),
            "stage": PairStage.PAIRED,
            "cells": pairs.c.cells + sa.bindparam("more"),
        }
    )
    for side in ("request", "response")
}


def add(store: Store, model: str, events: Sequence[PairEvent]) -> int:
    """Stores events in one transaction, and returns the number that were repeats."""
    new_rows: list[dict[str, Any]] = []
    completing: dict[str, list[dict[str, Any]]] = {side: [] for side in _COMPLETE}
    repeats = 0
    with store.writing() as connection:
        connection.execute(_LOCK, {"name": model})
        known = connection.execute(_KNOWN, {"name": model, "keys": [event.key for event in events]})
        awaited: dict[bytes, str | None] = {}  # by key: the side that has yet to come, if any
        for key, stage, has_request in known:
            missing_side = "response" if has_request else "request"
            awaited[key] = missing_side if stage == PairStage.WAITING else None
        for event in events:
            if event.key not in awaited:
                other_side = "response" if event.side == "request" else "request"
                awaited[event.key] = None if event.complete else other_side
                new_rows.append(
                    {
                        "model": model,
                        "key": event.key,
                        event.side: event.content,
                        other_side: None,
                        "cells": event.cells,
                        "arrived_at": event.arrived_at,
                        "stage": PairStage.PAIRED if event.complete else PairStage.WAITING,
                    }
                )
            elif awaited[event.key] == event.side:
                awaited[event.key] = None
                completing[event.side].append(
                    {"name": model, "pair": event.key, "content": event.content, "more": event.cells}
                )
            else:
                repeats += 1
        if new_rows:
            connection.execute(pairs.insert(), new_rows)
        for side, rows in completing.items():
            if rows:
                connection.execute(_COMPLETE[side], rows)
    return repeats


def oldest(store: Store, names: Collection[str]) -> dict[str, dict[PairStage, int]]:
    """Returns the earliest arrival in each stage, for the models that have unfinished pairs."""
    query = (
        sa.select(pairs.c.model, pairs.c.stage, sa.func.min(pairs.c.arrived_at))
        .where(pairs.c.model.in_(names), pairs.c.stage < PairStage.DONE)
        .group_by(pairs.c.model, pairs.c.stage)
    )
    found: dict[str, dict[PairStage, int]] = {}
    with store.reading() as connection:
        for model, stage, arrived_at in connection.execute(query):
            found.setdefault(model, {})[PairStage(stage)] = arrived_at
    return found


def overflow_time(store: Store, model: str, limit: int) -> int:
    """Returns the time before which waiting halves must expire for about `limit` to be left, or 0."""
    waiting = sa.select(pairs.c.arrived_at).where(_OF_MODEL, pairs.c.stage == PairStage.WAITING)
    query = waiting.order_by(pairs.c.arrived_at.desc()).offset(limit).limit(1)
    with store.reading() as connection:
        last_to_expire: int | None = connection.scalar(query, {"name": model})
    return last_to_expire + 1 if last_to_expire else 0


def claim(store: Store, model: str, expired_before: int) -> PairBatch | None:
    """Returns a batch that was left unfinished, or else a new one of pairs and of expired halves."""
    claimed = (
        sa.select(pairs.c.batch, pairs.c.request, pairs.c.response)
        .where(_OF_MODEL, pairs.c.stage == PairStage.CLAIMED)
        .order_by(pairs.c.arrived_at, pairs.c.key)
    )
    with store.writing() as connection:
        connection.execute(_LOCK, {"name": model})
        rows = connection.execute(claimed, {"name": model}).all()
        if not rows:
            _start_batch(connection, model, expired_before)
            rows = connection.execute(claimed, {"name": model}).all()
    return PairBatch(rows[0].batch, [(row.request, row.response) for row in rows]) if rows else None


def _start_batch(connection: sa.Connection, model: str, expired_before: int) -> None:
    """Claims the oldest pairs and expired halves, and counts those halves as orphans."""
    columns = pairs.c.arrived_at, pairs.c.key, pairs.c.cells, pairs.c.stage, pairs.c.request.is_not(None)
    earliest = sa.select(*columns).where(_OF_MODEL).order_by(pairs.c.arrived_at).limit(BATCH_PAIRS)
    paired = earliest.where(pairs.c.stage == PairStage.PAIRED)
    expired = earliest.where(pairs.c.stage == PairStage.WAITING, pairs.c.arrived_at < expired_before)
    due = sorted(
        tuple(row) for query in (paired, expired) for row in connection.execute(query, {"name": model})
    )
    keys: list[Any] = []
    total_cells = 0
    orphans = {"orphan_requests": 0, "orphan_responses": 0}
    for _, key, cells, stage, has_request in due[:BATCH_PAIRS]:
        if keys and total_cells + cells > _BATCH_CELLS:
            break
        keys.append(key)
        total_cells += cells
        if stage == PairStage.WAITING:
            orphans["orphan_requests" if has_request else "orphan_responses"] += 1
    update = (
        pairs.update()
        .where(_OF_MODEL, _AMONG_KEYS)
        .values(stage=PairStage.CLAIMED, batch=secrets.token_hex(16))
    )
    connection.execute(update, {"name": model, "keys": keys})
    if any(orphans.values()):
        counts = {name: models.c[name] + more for name, more in (orphans | {"appends": 1}).items()}
        connection.execute(models.update().where(models.c.name == model).values(counts))


def finish(store: Store, model: str, batch: PairBatch, now: int) -> None:
    """Forgets a batch's contents once the journal has them."""
    in_batch = (_OF_MODEL, pairs.c.stage == PairStage.CLAIMED, pairs.c.batch == batch.name)
    statements = (
        _LOCK,
        pairs.delete().where(*in_batch, pairs.c.request.is_(None)),  # its request may yet come, and be scored
        pairs.update().where(*in_batch).values(stage=PairStage.DONE, request=None, response=None, batch=None),
        pairs.delete().where(
            _OF_MODEL, pairs.c.stage == PairStage.DONE, pairs.c.arrived_at < now - KEY_RETENTION
        ),
    )
    with store.writing() as connection:
        for statement in statements:
            connection.execute(statement, {"name": model})
