"""Says what a config would reset in a store, for `daews check`. It neither creates nor upgrades a store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import sqlalchemy as sa

from daews.config.nearest import listing
from daews.config.schema import Model
from daews.ingest.reference_file import read_reference, reference_digest
from daews.layers.interface import Layer, parent_of
from daews.layers.registry import layers_of
from daews.monitor.checkpoint import BASELINE, STATE, StateLoss, loss_of
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.references import compatibility, files, lifecycle
from daews.references.versions import ReferenceVersion
from daews.store.checkpoints import MONITOR
from daews.store.database import StoreError, store_errors
from daews.store.drivers import engines
from daews.store.episodes import open_episodes
from daews.store.model_registry import read_registry
from daews.store.schema import tables


def resets(url: str, models: Sequence[Model]) -> list[str] | None:
    """Gives a sentence for each loss or proposal, or None if there is no store yet. Raises StoreError."""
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
            found = list(_retirements(connection, models))
            for model in models:
                found += [f"{model.name}: {text}" for text in _losses(connection, model)]
                for layer in layers_of(model):
                    found += [f"{layer.model.name}: {text}" for text in _layer_losses(connection, layer)]
            return found
    finally:
        engine.dispose()


def _retirements(connection: sa.Connection, models: Sequence[Model]) -> Iterator[str]:
    watched = {parent_of(name) for name, entry in read_registry(connection).items() if not entry.retired}
    for name in sorted(watched - {model.name for model in models}):
        ids = ", ".join(episode.id for episode in open_episodes(connection, name))
        ended = f" These open warnings end as retired: {ids}." if ids else ""
        yield f"{name}: is not in the config, so it retires. Its history stays.{ended}"


def _losses(connection: sa.Connection, model: Model) -> Iterator[str]:
    parent, _, layer = model.name.partition("/")
    versions = lifecycle.of_layer(connection, parent, layer or None)
    digest = reference_digest(model)
    step = files.next_step(versions, model, digest)
    approved = None
    if active := lifecycle.active_among(versions):
        yield from _describe_reference_step(step, active, model, digest)
        if step not in ("load", "retire"):
            approved = ApprovedReference(
                files.monitor_key(active, model, digest), lambda: read_reference(model)
            )
    yield from _checkpoint_losses(connection, model, MONITOR, approved)


def _layer_losses(connection: sa.Connection, layer: Layer) -> Iterator[str]:
    if layer.has_own_rows:
        return _losses(connection, layer.model)
    return _checkpoint_losses(connection, layer.model, MONITOR + layer.monitor_prefix, None)


def _checkpoint_losses(
    connection: sa.Connection, model: Model, prefix: str, approved: ApprovedReference | None
) -> Iterator[str]:
    names = prefix + STATE, prefix + BASELINE
    query = tables.parts.select().where(tables.parts.c.model == model.name, tables.parts.c.name.in_(names))
    parts = {row.name.removeprefix(prefix): row.content for row in connection.execute(query)}
    if loss := loss_of(model, parts, approved):
        yield from _describe_loss(loss)


def _describe_reference_step(
    step: files.FileStep, active: ReferenceVersion, model: Model, digest: str
) -> Iterator[str]:
    named = f"reference version {active.version}"
    file = model.reference.name if model.reference else ""
    if active.key == digest:
        return
    if step in ("load", "retire"):
        after = f"{file} takes its place" if file else "drift is not scored until another is approved"
        yield f"no column of {named} is left, so it is retired, and {after}."
        return
    if step == "turned_down":
        yield f"{file} was proposed and turned down, so {named} stays in force."
    elif step != "keep":
        becomes = "is a proposal already" if step == "waiting" else "becomes a proposal"
        yield f"{file} {becomes}. Until a named person approves it, {named} stays in force."
    elif active.source == "config" and not digest:
        yield f"the config names no reference file, but {named} stays in force until another is approved."
    if unscored := compatibility.unscored(active, model):
        yield f"{named} lacks {listing(unscored)}, whose drift is not scored until another is approved."


def _describe_loss(loss: StateLoss) -> Iterator[str]:
    ids = ", ".join(episode.id for episode in loss.episodes)
    ended = f", and these open warnings end: {ids}" if ids else ""
    if loss.everything:
        yield (
            f"the baseline is fitted again, because of {listing(loss.everything)}. What {loss.windows:,} "
            f"windows have accumulated (scores and levels) is reset{ended}. "
            "Missing rows stay an incident."
        )
    elif loss.columns:
        yield f"the scores and levels of {listing(loss.columns)} are reset{ended}. Other columns keep theirs."
    if loss.learned_calibration:
        yield "the calibration that live windows gave is lost, and is provisional until they give another."
