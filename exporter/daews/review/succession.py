"""How one version of a reference follows another. Each step is audited in the caller's transaction."""

from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from daews.config.schema import Model
from daews.engine import vetting
from daews.engine.candidates import FEWEST_TO_ACCEPT, Candidate
from daews.engine.versions import Source, Standing, Version
from daews.ingest.reference import Reference
from daews.ingest.sensitive import key_mark
from daews.policy.episode import Episode
from daews.review.records import Review
from daews.review.refusals import RefusedError
from daews.store import audit, references
from daews.store.database import Store
from daews.store.roles import Actor

_READING = {"timestamp", "timestamp_format", "timezone", "id", "device", "cohorts", "recipe"}
_AUDITED = {"source", "layer", "warning", "based_on", "restores", "rows", "windows", "checks", "file_digest"}


def reading_of(model: Model) -> str:
    """A hash of the settings that turn rows into batches. Stored rows are of use while it stays the same."""
    columns = sorted(
        (name, each.model_dump_json(exclude_defaults=True)) for name, each in model.ingested.items()
    )
    text = f"{model.model_dump_json(include=_READING)} {columns} {sorted(model.hidden)} {key_mark(model)}"
    return sha256(text.encode()).hexdigest()[:16]


def draft(model: str, source: Source, actor: Actor, reason: str, **rest: Any) -> Version:
    made = {"proposed_by": actor.name, "proposed_at": datetime.now(UTC), "state": "gathering", **rest}
    return Version(model=model, version=0, source=source, reason=reason, **made)


def of_layer(connection: sa.Connection, model: str, layer: str | None, *states: Standing) -> list[Version]:
    return [each for each in references.read_versions(connection, model, states) if each.layer == layer]


def in_force(connection: sa.Connection, model: str, layer: str | None) -> Version | None:
    return next(iter(of_layer(connection, model, layer, "active")), None)


def log(
    connection: sa.Connection,
    actor: Actor,
    event: str,
    version: Version,
    reason: str,
    rows: bytes | None = None,
) -> None:
    detail = {"reason": reason, **version.model_dump(mode="json", include=_AUDITED, exclude_defaults=True)}
    if rows:
        detail["sha256"] = sha256(rows).hexdigest()
    audit.append(
        connection,
        actor,
        f"reference.{event}",
        model=version.model,
        subject=f"v{version.version}",
        detail=detail,
    )


def request(connection: sa.Connection, actor: Actor, version: Version, rows: bytes | None = None) -> Version:
    """Adds a proposal. Without rows, the model's closer fills it in from live traffic."""
    audit.lock(connection)
    current = in_force(connection, version.model, version.layer)
    if current:
        if rows and version.based_on != current.version:
            raise RefusedError("the reference in force has just changed; propose again")
        version = version.model_copy(update={"based_on": current.version, "anchor": current.anchor})
    version = references.add_version(connection, version, rows)
    log(connection, actor, "proposed" if rows else "requested", version, version.reason, rows)
    return version


def request_accept(connection: sa.Connection, actor: Actor, episode: Episode, review: Review) -> None:
    """An `accept` review proposes the new regime."""
    if "outcome" in episode.layers:
        raise RefusedError(
            "a change of outcomes cannot be accepted, because that layer learns from the config's reference "
            "file alone; replace the file with labelled rows of the new regime"
        )
    if any(
        each.warning == episode.id
        for each in references.read_versions(connection, episode.model, references.PENDING)
    ):
        return
    layer = "grounding" if "grounding" in episode.layers else None
    about = {"warning": episode.id, "layer": layer, "windows": 0, "wanted_windows": FEWEST_TO_ACCEPT}
    request(connection, actor, draft(episode.model, "accept", actor, review.reason, **about))


def filled(
    store: Store,
    model: Model,
    version: Version,
    candidate: Candidate,
    current: tuple[Version, Reference] | None,
) -> Version:
    """The proposal with its checks, and how its rows differ from the current ones and the anchor's."""
    update: dict[str, Any] = {
        "checks": candidate.checks,
        "windows": candidate.windows,
        "wanted_windows": candidate.wanted,
    }
    if reference := candidate.reference:
        rows = reference.batch
        update |= {
            "rows": rows.height,
            "timed": reference.timed,
            "notes": reference.notes,
            "reading": reading_of(model),
        }
        if current:
            inherited = current[0].moves if candidate.moves else []
            update |= {"based_on": current[0].version, "moves": [*inherited, *candidate.moves]}
            update["differences"] = update["from_anchor"] = vetting.compare(model, current[1].batch, rows)
            with store.reading() as connection:
                anchor = references.read_version(connection, version.model, current[0].anchor or 0)
            if (
                anchor
                and anchor.version != current[0].version
                and (first := references.read_rows(store, anchor))
            ):
                update["from_anchor"] = vetting.compare(model, first.batch, rows)
    return version.model_copy(update=update)


def withdraw(connection: sa.Connection, actor: Actor, version: Version, reason: str) -> Version:
    version = version.model_copy(
        update={"state": "withdrawn", "notes": [*version.notes, f"Withdrawn: {reason}"]}
    )
    references.change_version(connection, version)
    log(connection, actor, "withdrawn", version, reason)
    return version


def activate(connection: sa.Connection, actor: Actor, event: str, version: Version, reason: str) -> Version:
    """Puts a stored version in force. The caller holds the audit log's lock."""
    for other in of_layer(connection, version.model, version.layer, "active", *references.PENDING):
        if other.state == "active":
            references.change_version(connection, other.model_copy(update={"state": "retired"}))
            if version.source != "config":  # so that a restart does not bring the same file back
                version = version.model_copy(update={"file_digest": other.file_digest})
        elif other.version != version.version:
            withdraw(connection, actor, other, f"version {version.version} came into force")
    signed = {"state": "active", "approved_by": actor.name, "approved_at": datetime.now(UTC)}
    version = version.model_copy(update=signed)
    references.change_version(connection, version)
    references.forget_old_rows(connection, version.model)
    log(connection, actor, event, version, reason)
    return version
