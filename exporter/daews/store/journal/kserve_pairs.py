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

MEMORY = 10 * MINUTE  # how long a repeated event is known after its rows have gone to the journal
BATCH_PAIRS = 2000
_BATCH_CELLS = 2_000_000


class PairStage(IntEnum):
    WAITING = 0
    PAIRED = 1
    CLAIMED = 2  # part of a batch on its way to the journal
    DONE = 3


class PairEvent(NamedTuple):
    key: bytes
    side: str  # "request" or "response"
    content: bytes
    cells: int
    arrived_at: int
    complete: bool = False  # no other half is needed


@dataclass(frozen=True)
class PairBatch:
    """The same until it is finished, so its name can serve as an idempotency key."""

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
    """Stores events in one transaction, and gives the number that were repeats."""
    fresh: dict[bytes, dict[str, Any]] = {}
    completing: dict[str, list[dict[str, Any]]] = {side: [] for side in _COMPLETE}
    repeats = 0
    with store.writing() as connection:
        connection.execute(_LOCK, {"name": model})
        known = connection.execute(_KNOWN, {"name": model, "keys": [event.key for event in events]})
        awaited = {
            key: None if stage != PairStage.WAITING else "response" if has_request else "request"
            for key, stage, has_request in known
        }
        for key, side, content, cells, arrived_at, complete in events:
            if key not in awaited:
                other = "response" if side == "request" else "request"
                awaited[key] = None if complete else other
                fresh[key] = {"model": model, "key": key, side: content, other: None, "cells": cells}
                fresh[key] |= {
                    "arrived_at": arrived_at,
                    "stage": PairStage.PAIRED if complete else PairStage.WAITING,
                }
            elif awaited[key] == side:
                awaited[key] = None
                completing[side].append({"name": model, "pair": key, "content": content, "more": cells})
            else:
                repeats += 1
        if fresh:
            connection.execute(pairs.insert(), list(fresh.values()))
        for side, rows in completing.items():
            if rows:
                connection.execute(_COMPLETE[side], rows)
    return repeats


def oldest(store: Store, names: Collection[str]) -> dict[str, dict[PairStage, int]]:
    """For the models that have unfinished pairs: the earliest arrival in each stage."""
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


def crowded_before(store: Store, model: str, most: int) -> int:
    """The time before which waiting halves must expire for about `most` to be left, or 0."""
    waiting = sa.select(pairs.c.arrived_at).where(_OF_MODEL, pairs.c.stage == PairStage.WAITING)
    query = waiting.order_by(pairs.c.arrived_at.desc()).offset(most).limit(1)
    with store.reading() as connection:
        return (connection.scalar(query, {"name": model}) or -1) + 1


def claim(store: Store, model: str, expired_before: int) -> PairBatch | None:
    """A batch that was left unfinished, or else a new one of pairs and of halves that have expired."""
    claimed = (
        sa.select(pairs.c.batch, pairs.c.request, pairs.c.response)
        .where(_OF_MODEL, pairs.c.stage == PairStage.CLAIMED)
        .order_by(pairs.c.arrived_at, pairs.c.key)
    )
    with store.writing() as connection:
        connection.execute(_LOCK, {"name": model})
        if not (rows := connection.execute(claimed, {"name": model}).all()):
            _start_batch(connection, model, expired_before)
            rows = connection.execute(claimed, {"name": model}).all()
    return PairBatch(rows[0].batch, [(row.request, row.response) for row in rows]) if rows else None


def _start_batch(connection: sa.Connection, model: str, expired_before: int) -> None:
    columns = pairs.c.arrived_at, pairs.c.key, pairs.c.cells, pairs.c.stage, pairs.c.request.is_not(None)
    earliest = sa.select(*columns).where(_OF_MODEL).order_by(pairs.c.arrived_at).limit(BATCH_PAIRS)
    paired = earliest.where(pairs.c.stage == PairStage.PAIRED)
    expired = earliest.where(pairs.c.stage == PairStage.WAITING, pairs.c.arrived_at < expired_before)
    due = sorted(
        tuple(row) for query in (paired, expired) for row in connection.execute(query, {"name": model})
    )
    keys: list[Any] = []
    total, orphans = 0, {"orphan_requests": 0, "orphan_responses": 0}
    for _, key, cells, stage, has_request in due[:BATCH_PAIRS]:
        if keys and total + cells > _BATCH_CELLS:
            break
        keys.append(key)
        total += cells
        orphans["orphan_requests" if has_request else "orphan_responses"] += stage == PairStage.WAITING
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
    ours = (_OF_MODEL, pairs.c.stage == PairStage.CLAIMED, pairs.c.batch == batch.name)
    statements = (
        _LOCK,
        pairs.delete().where(*ours, pairs.c.request.is_(None)),  # its request may yet come, and be scored
        pairs.update().where(*ours).values(stage=PairStage.DONE, request=None, response=None, batch=None),
        pairs.delete().where(_OF_MODEL, pairs.c.stage == PairStage.DONE, pairs.c.arrived_at < now - MEMORY),
    )
    with store.writing() as connection:
        for statement in statements:
            connection.execute(statement, {"name": model})
