"""Finds the stored parts that cannot be read, and removes them with whatever depends on them.

A part is damaged if it fails its checksum or does not fit its schema. A part that a later version of daews
wrote is whole, and nothing is removed from a model that has one.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from daews.checkpoint import codec
from daews.checkpoint.documents import DocumentFormat
from daews.checkpoint.errors import DamagedError, NewerStateError
from daews.checkpoint.record import Storable
from daews.episodes.episode import Episode
from daews.layers.interface import parent_of
from daews.layers.registry import layer_named
from daews.monitor.arrivals import Arrivals
from daews.monitor.checkpoint import Checkpoint, WarmUpPeriods
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.checkpoints import (
    ARRIVALS,
    DEVICES,
    FRAMES,
    KEPT_ROWS,
    MONITOR,
    MONITOR_STATUS,
    SAMPLES,
    SCHEDULE,
    is_whole,
)
from daews.store.database import Store
from daews.store.episodes import as_ended, open_episodes, write_episodes
from daews.store.model_registry import RegisteredModel
from daews.store.schema import documents
from daews.store.schema.tables import models, parts

_STATE = (MONITOR, FRAMES)  # These parts only make sense together.
_DERIVED_FROM_STATE = (SAMPLES, DEVICES, MONITOR_STATUS, KEPT_ROWS, documents.BUDGET_PERIOD_PART)

# A monitor's parts, by the end of their names.
_RECORDS: dict[str, type[Storable]] = {
    "state": Checkpoint,
    "baseline": Baseline,
    "lessons": WarmUpPeriods,
    "arrivals": Arrivals,
}
# The parts that are JSON documents, by the start of their names, and what each is read into.
_DOCUMENTS: dict[str, tuple[DocumentFormat, type[Any]]] = {
    "verdict": (documents.BATCH_VERDICT, BatchVerdict),
    "lineup": (documents.MODEL_REGISTRY, dict[str, RegisteredModel]),
    SCHEDULE: (documents.BOOKMARK, dict),
    documents.BUDGET_PERIOD_PART: (documents.BUDGET_PERIOD, dict),
}


@dataclass(frozen=True)
class Damage:
    """The damaged parts of one model or layer."""

    model: str  # Empty for the list of models.
    parts: list[str]

    @property
    def resets(self) -> bool:
        """Whether a repair makes the monitor start again from its reference."""
        return any(name.startswith(_STATE) for name in self.parts if name != ARRIVALS)

    def __str__(self) -> str:
        return f"{self.model or 'the store'}: {', '.join(self.parts)}"


def find_damage(store: Store) -> list[Damage]:
    damaged = defaultdict(list)
    with store.frozen() as connection:
        for part in connection.execute(parts.select().execution_options(yield_per=8)):
            with suppress(NewerStateError):
                if not _is_readable(part):
                    damaged[part.model].append(part.name)
    return [Damage(model, sorted(names)) for model, names in sorted(damaged.items())]


def repair(store: Store, damage: Damage, actor: Actor, now: int) -> list[Episode]:
    """Removes the damaged parts, and gives the episodes that this ends. Raises NewerStateError.

    A running window processor cannot commit afterwards, so it opens the model again.
    """
    next_version = {"version": models.c.version + 1, "published": models.c.version + 1}
    lost: list[sa.ColumnElement[bool]] = [parts.c.name.in_(damage.parts)]
    if damage.resets:
        for prefix in _STATE + _DERIVED_FROM_STATE:
            lost.append(parts.c.name.startswith(prefix) & (parts.c.name != ARRIVALS))
    with store.writing() as connection:
        connection.execute(models.update().where(models.c.name == damage.model).values(next_version))
        audit.lock(connection)
        _refuse_newer_state(connection, damage.model)
        connection.execute(parts.delete().where(parts.c.model == damage.model, sa.or_(*lost)))
        ended = _end_episodes(connection, damage.model, now) if damage.resets else []
        detail = {"parts": damage.parts, "warnings": [episode.id for episode in ended]}
        model = parent_of(damage.model)
        audit.append(connection, actor, "store.repaired", model=model, subject=damage.model, detail=detail)
    return ended


def _is_readable(part: Any) -> bool:
    """Takes a row of the table `parts`. Raises NewerStateError."""
    if not is_whole(part):
        return False
    family = part.name.partition("/")[0]
    try:
        if stored_class := _stored_class(part.model, part.name):
            codec.decode(stored_class, part.content)
        elif family in _DOCUMENTS:
            document_format, kind = _DOCUMENTS[family]
            document_format.load(kind, part.content)
    except DamagedError:
        return False
    return True


def _stored_class(model: str, part_name: str) -> type[Storable] | None:
    """Gives the class that a part of a checkpoint holds, or None for any other part."""
    if not part_name.startswith(MONITOR):
        return None
    name = part_name.removeprefix(MONITOR)
    layer = layer_named(model.partition("/")[2])
    if layer and name in layer.extra_parts:
        return layer.extra_parts[name]
    return _RECORDS.get(name.rpartition("/")[2])


def _refuse_newer_state(connection: sa.Connection, name: str) -> None:
    """Runs under the repair's locks, because an upgraded replica may have written since the search."""
    for part in connection.execute(parts.select().where(parts.c.model == name)):
        _is_readable(part)


def _lasting_incidents(connection: sa.Connection, name: str) -> set[str]:
    """The ids of the incidents that the next state takes over."""
    query = sa.select(parts.c.content).where(parts.c.model == name, parts.c.name == ARRIVALS)
    stored = connection.scalar(query)
    if not stored:
        return set()
    return {incident.episode.id for incident in codec.decode(Arrivals, stored).incidents.open}


def _end_episodes(connection: sa.Connection, name: str, now: int) -> list[Episode]:
    """Ends the episodes of one monitor. A model and each of its layers have separate monitors."""
    lasting = _lasting_incidents(connection, name)
    model = parent_of(name)
    monitors = set(connection.scalars(sa.select(models.c.name)))
    ended = []
    for episode in open_episodes(connection, model):
        layer_monitors = {f"{model}/{layer}" for layer in episode.layers} & monitors
        if name in (layer_monitors or {model}) and episode.id not in lasting:
            ended.append(as_ended(episode, now, "reset"))
    write_episodes(connection, ended, now)
    return ended
