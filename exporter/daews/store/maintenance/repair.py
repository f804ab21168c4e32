"""Finds stored parts that fail their checksum, and removes them with whatever rests on them."""

from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from daews.checkpoint import codec
from daews.episodes.episode import Episode, instant
from daews.layers.interface import parent_of
from daews.monitor.arrivals import Arrivals
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.checkpoints import ARRIVALS, DEVICES, FRAMES, KEPT_ROWS, MONITOR, SAMPLES, is_whole
from daews.store.database import Store
from daews.store.episodes import open_episodes, write_episodes
from daews.store.schema.tables import models, parts

_STATE = MONITOR, FRAMES  # these only make sense together
_FROM_STATE = SAMPLES, DEVICES, KEPT_ROWS, "ageing"


@dataclass(frozen=True)
class Damage:
    model: str  # or a stream; empty for the list of models
    parts: list[str]

    @property
    def resets(self) -> bool:
        return any(name.startswith(_STATE) for name in self.parts if name != ARRIVALS)

    def __str__(self) -> str:
        return f"{self.model or 'the store'}: {', '.join(self.parts)}"


def find_damage(store: Store) -> list[Damage]:
    found = defaultdict(list)
    with store.frozen() as connection:
        for part in connection.execute(parts.select().execution_options(yield_per=8)):
            if not is_whole(part):
                found[part.model].append(part.name)
    return [Damage(model, sorted(names)) for model, names in sorted(found.items())]


def repair(store: Store, damage: Damage, actor: Actor, now: int) -> list[Episode]:
    """Gives the episodes that this ends. A running closer cannot commit after it, and so opens again."""
    moved_on = {"version": models.c.version + 1, "published": models.c.version + 1}
    lost: list[sa.ColumnElement[bool]] = [parts.c.name.in_(damage.parts)]
    if damage.resets:
        lost += [parts.c.name.startswith(name) & (parts.c.name != ARRIVALS) for name in _STATE + _FROM_STATE]
    with store.writing() as connection:
        connection.execute(models.update().where(models.c.name == damage.model).values(moved_on))
        connection.execute(parts.delete().where(parts.c.model == damage.model, sa.or_(*lost)))
        audit.lock(connection)
        ended = _end_episodes(connection, damage.model, now) if damage.resets else []
        detail = {"parts": damage.parts, "warnings": [each.id for each in ended]}
        model = parent_of(damage.model)
        audit.append(connection, actor, "store.repaired", model=model, subject=damage.model, detail=detail)
    return ended


def _lasting_incidents(connection: sa.Connection, name: str) -> set[str]:
    """The ids of those that the next state takes over."""
    stored = connection.scalar(
        sa.select(parts.c.content).where(parts.c.model == name, parts.c.name == ARRIVALS)
    )
    return {each.episode.id for each in codec.decode(Arrivals, stored).incidents.open} if stored else set()


def _end_episodes(connection: sa.Connection, name: str, now: int) -> list[Episode]:
    """A model's streams have states of their own, and keep their episodes."""
    lasting = _lasting_incidents(connection, name)
    model, known = parent_of(name), set(connection.scalars(sa.select(models.c.name)))
    ended = [
        each.model_copy(update={"resolved_at": max(instant(now), each.raised_at), "resolution": "reset"})
        for each in open_episodes(connection, model)
        if name in ({f"{model}/{layer}" for layer in each.layers} & known or {model})
        and each.id not in lasting
    ]
    write_episodes(connection, ended, now)
    return ended
