"""What starting with a config would reset in a store. It neither creates nor upgrades one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import sqlalchemy as sa

from daews.config.schema import Model
from daews.engine.monitor import Monitor
from daews.engine.streams import parent_of
from daews.engine.versions import Approved, Version
from daews.ingest.reference import read_reference, reference_digest
from daews.layers import streams_of
from daews.review import succession
from daews.review.keeper import key_of, still_holds
from daews.store import engines, tables
from daews.store.database import StoreError, store_errors
from daews.store.progress import MONITOR


def resets(url: str, models: Sequence[Model]) -> list[str] | None:
    """A sentence for each loss; None if there is no store yet. Raises StoreError."""
    parsed = engines.parse_url(url)
    if parsed.get_backend_name() == "sqlite" and not Path(str(parsed.database)).exists():
        return None
    engine = engines.create_engine(parsed)
    try:
        with store_errors(), engine.connect() as connection:
            if not sa.inspect(connection).has_table("daews_revision"):
                return None
            if connection.scalar(sa.text("SELECT version_num FROM daews_revision")) != tables.REVISION:
                raise StoreError("another version of daews wrote it")
            stored = set(map(parent_of, connection.scalars(sa.select(tables.models.c.name))))
            gone = sorted(stored - {model.name for model in models})
            found = [
                f"{name}: is not in the config; its state stays in the store, unwatched." for name in gone
            ]
            for model in models:
                for each in (model, *(stream.model for stream in streams_of(model))):
                    found += _losses(connection, each)
            return found
    finally:
        engine.dispose()


def _losses(connection: sa.Connection, model: Model) -> Iterator[str]:
    parent, _, layer = model.name.partition("/")
    active = succession.in_force(connection, parent, layer or None)
    approved = None
    if active and still_holds(active, model, reference_digest(model)):
        approved = Approved(key_of(active), lambda: read_reference(model))
    elif active:
        yield f"{model.name}: {_replacement(active, model)}"
    own = tables.parts.c.model == model.name, tables.parts.c.name == f"{MONITOR}state"
    state = connection.scalar(sa.select(tables.parts.c.content).where(*own))
    if state and Monitor.would_reset(model, {"state": state}, approved):
        windows, opened = Monitor.at_stake({"state": state})
        ended = f", and these open warnings end: {', '.join(each.id for each in opened)}" if opened else ""
        yield (
            f"{model.name}: the baseline is fitted again. What {windows:,} windows have accumulated "
            f"(scores, levels, devices) is reset{ended}."
        )


def _replacement(active: Version, model: Model) -> str:
    named = f"reference version {active.version}"
    if active.source != "config":
        named += f", which {active.approved_by} approved,"
    if model.reference:
        return f"{named} is replaced by a new version from {model.reference.name}."
    return f"{named} is retired, and drift is not scored until another is approved."
