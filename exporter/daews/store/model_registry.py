"""Which models the installation watches, by the config that was loaded last, and which have retired.

Replicas read it, so that all show the same labels while two configs are live, and so that a model which
was removed while no sidecar ran is still known to have gone.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from daews.checkpoint.errors import UnreadableStateError
from daews.config.durations import DAY, HOUR
from daews.episodes.episode import Episode
from daews.layers.interface import Layer, parent_of
from daews.layers.registry import layer_named
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.checkpoints import ARRIVALS, MONITOR, MONITOR_STATUS, SAMPLES
from daews.store.database import replace_rows
from daews.store.episodes import as_ended, load_episode, open_episodes, write_episodes
from daews.store.schema.documents import MODEL_REGISTRY
from daews.store.schema.tables import episodes, models, parts

ENDS_SHOWN_FOR = DAY + HOUR  # longer than the rules hold an alert
_MOST_ENDS = 50
_KEY = {"model": "", "name": "lineup"}  # the part's name is part of the stored format


class SeriesEnd(BaseModel):
    """From `at` on, the model has no series with these labels."""

    labels: dict[str, str]
    resolution: Literal["retired", "relabelled"]
    at: int


class RegisteredModel(BaseModel):
    """The registry's entry for a model or one of its layers."""

    settings: str  # a digest
    labels: dict[str, str] = {}
    file: str = ""  # the config that listed it
    sha256: str = ""
    retired: bool = False
    ends: list[SeriesEnd] = []

    def matches(self, wanted: "RegisteredModel") -> bool:
        return (self.settings, self.labels, self.retired) == (wanted.settings, wanted.labels, False)


_STORED = sa.select(parts.c.content).filter_by(**_KEY)


def stored_registry(connection: sa.Connection) -> bytes:
    return connection.scalar(_STORED) or b"{}"


def parse_registry(stored: bytes) -> dict[str, RegisteredModel]:
    """Raises UnreadableStateError."""
    return MODEL_REGISTRY.load(dict[str, RegisteredModel], stored)


def read_registry(connection: sa.Connection) -> dict[str, RegisteredModel]:
    return parse_registry(stored_registry(connection))


def register_models(
    connection: sa.Connection, wanted: Mapping[str, RegisteredModel], now: int
) -> dict[str, RegisteredModel]:
    """Registers these, and leaves the others as they are. Returns the registry as it was."""
    audit.lock(connection)
    before = read_registry(connection)
    after = dict(before)
    for name, entry in wanted.items():
        ends = []
        if old := before.get(name):
            moved = [] if old.retired else [SeriesEnd(labels=old.labels, resolution="relabelled", at=now)]
            ends = [
                end
                for end in (*old.ends, *moved)
                if end.labels != entry.labels and end.at > now - ENDS_SHOWN_FOR
            ]
        after[name] = entry.model_copy(update={"ends": ends})
    _write(connection, after)
    return before


def retire(connection: sa.Connection, names: Collection[str], now: int) -> list[Episode]:
    """Ends the open episodes of these models or layers, and returns them. Everything else is kept."""
    for name in sorted(
        names
    ):  # whatever a window processor has computed meanwhile can no longer be committed
        moved_on = {"version": models.c.version + 1, "published": models.c.version + 1}
        connection.execute(models.update().where(models.c.name == name).values(moved_on))
    audit.lock(connection)
    registry, ended = read_registry(connection), []
    for name in sorted(names):
        if (entry := registry[name]).retired:
            continue
        entry.retired = True
        entry.ends.append(SeriesEnd(labels=entry.labels, resolution="retired", at=now))
        closed = _end_episodes(connection, name, now)
        with suppress(UnreadableStateError):  # such a state resumes nothing either
            _lower_levels(connection, name)
        if name == parent_of(name):
            detail = {"warnings": [episode.id for episode in closed]}
            audit.append(connection, SYSTEM, "model.retired", model=name, detail=detail)
        ended += closed
    _write(connection, registry)
    return ended


def unrecovered(connection: sa.Connection, model: str, now: int) -> list[Episode]:
    """The model's episodes that have lately ended for another reason than recovery."""
    query = sa.select(episodes.c.body).where(
        episodes.c.model == model,
        ~episodes.c.open,
        episodes.c.written_at > now - ENDS_SHOWN_FOR,
        ~episodes.c.body.contains('"resolution":"recovered"'),
    )
    newest = query.order_by(episodes.c.written_at.desc()).limit(_MOST_ENDS)
    return [load_episode(body) for body in connection.scalars(newest)]


def _write(connection: sa.Connection, registry: dict[str, RegisteredModel]) -> None:
    replace_rows(connection, parts, [{**_KEY, "content": MODEL_REGISTRY.dump(registry).encode()}])


def _end_episodes(connection: sa.Connection, name: str, now: int) -> list[Episode]:
    model, _, layer = name.partition("/")
    closed = [
        as_ended(each, now, "retired")
        for each in open_episodes(connection, model)
        if not layer or each.layers == [layer]
    ]
    write_episodes(connection, closed, now)
    return closed


def _lower_levels(connection: sa.Connection, name: str) -> None:
    """A model or layer that is put back keeps what it has learned, but resumes no episode that ended."""
    of_model = parts.c.model == name
    connection.execute(parts.delete().where(of_model, parts.c.name.in_([SAMPLES, MONITOR_STATUS, ARRIVALS])))
    found = connection.execute(parts.select().where(of_model, parts.c.name.startswith(MONITOR)))
    checkpoint = {row.name.removeprefix(MONITOR): row.content for row in found}
    layer = layer_named(name.partition("/")[2]) or Layer  # a model's checkpoint is like a plain layer's
    for part, content in layer.retired_parts(checkpoint).items():
        connection.execute(
            parts.update().where(of_model, parts.c.name == MONITOR + part).values(content=content)
        )
