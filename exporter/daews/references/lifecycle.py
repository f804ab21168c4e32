"""The steps of a reference version: drafted, proposed, put in force, retired or withdrawn.

Each step is written to the audit log in the caller's transaction.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference
from daews.references import compatibility, storage, validation
from daews.references.proposals import Candidate
from daews.references.versions import ReferenceVersion, VersionSource, VersionState
from daews.review.errors import ConflictError
from daews.store import audit
from daews.store.access.roles import SYSTEM, Actor
from daews.store.database import Store
from daews.store.episodes import EXPLAINED

_AUDITED_FIELDS = {"source", "layer", "warning", "based_on", "restores", "rows", "windows", "checks"}
_AUDITED_FIELDS |= {"file_digest", "widened", "ends"}
_ROW_FIELDS = ("layer", "anchor", "rows", "timed", "moves", "widened", "from_anchor", "reading", "columns")


def draft(model: str, source: VersionSource, actor: Actor, reason: str, **rest: Any) -> ReferenceVersion:
    """Makes a version that has no number yet, and is not stored."""
    fields = {"proposed_by": actor.name, "proposed_at": datetime.now(UTC), "state": "gathering", **rest}
    return ReferenceVersion(model=model, version=0, source=source, reason=reason, **fields)


def of_layer(
    connection: sa.Connection, model: str, layer: str | None, *states: VersionState
) -> list[ReferenceVersion]:
    """Gives one layer's versions, newest first. The layer None stands for the model's own columns."""
    versions = storage.read_versions(connection, model, states)
    return [version for version in versions if version.layer == layer]


def in_force(connection: sa.Connection, model: str, layer: str | None) -> ReferenceVersion | None:
    return next(iter(of_layer(connection, model, layer, "active")), None)


def active_among(versions: Iterable[ReferenceVersion]) -> ReferenceVersion | None:
    return next((version for version in versions if version.state == "active"), None)


def is_unchanged(connection: sa.Connection, version: ReferenceVersion) -> bool:
    """Whether the store still holds the version as given. It takes the audit log's lock to keep it so."""
    audit.lock(connection)
    return storage.read_version(connection, version.model, version.version) == version


def row_fields(model: Model, reference: Reference) -> dict[str, Any]:
    """Gives the fields of a version that describe its rows."""
    newest = instant(reference.batch[TIME].to_numpy().max()) if reference.timed else None
    return {
        "rows": reference.batch.height,
        "timed": reference.timed,
        "newest": newest,
        **compatibility.reading_fields(model),
    }


def same_rows(old: ReferenceVersion) -> dict[str, Any]:
    """Gives the fields of a new version that has the rows of `old`."""
    kept = {"fitted_as": old.key, "newest": old.dated, "outcomes_from": old.outcomes_from}
    return {name: getattr(old, name) for name in _ROW_FIELDS} | kept


def missing_rows_message(version: ReferenceVersion) -> str:
    return f"version {version.version} has no stored rows, or they were read under another config"


def log(
    connection: sa.Connection,
    actor: Actor,
    event: str,
    version: ReferenceVersion,
    reason: str,
    rows: bytes | None = None,
) -> None:
    detail = {
        "reason": reason,
        **version.model_dump(mode="json", include=_AUDITED_FIELDS, exclude_defaults=True),
    }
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


def request(
    connection: sa.Connection, actor: Actor, version: ReferenceVersion, rows: bytes | None = None
) -> ReferenceVersion:
    """Adds a proposal. Without rows, the model's window processor fills it in from live traffic."""
    audit.lock(connection)
    current = in_force(connection, version.model, version.layer)
    if current:
        if rows and version.based_on != current.version:
            raise ConflictError("the reference in force has just changed; propose again")
        anchor = None if version.source == "config" else current.anchor  # That file is a new original.
        version = version.model_copy(update={"based_on": current.version, "anchor": anchor})
    version = storage.add_version(connection, version, rows)
    log(connection, actor, "proposed" if rows else "requested", version, version.reason, rows)
    return version


def with_candidate(
    store: Store,
    model: Model,
    version: ReferenceVersion,
    candidate: Candidate,
    current: tuple[ReferenceVersion, Reference] | None,
) -> ReferenceVersion:
    """Adds a candidate's checks to a proposal, and how its rows differ from those of earlier versions.

    `current` is the version in force, with its rows.
    """
    update: dict[str, Any] = {
        "checks": candidate.checks,
        "windows": candidate.windows,
        "wanted_windows": candidate.wanted,
    }
    reference = candidate.reference
    if reference is None:
        return version.model_copy(update=update)
    update |= {"notes": reference.notes, **row_fields(model, reference)}
    if candidate.newest:
        update["newest"] = candidate.newest
    if current is None:
        return version.model_copy(update=update)

    active, active_rows = current
    update |= {"based_on": active.version, "moves": [], "widened": {}}
    if candidate.moves:  # Moved rows descend from those in force, and keep what was done to them.
        update |= {"moves": [*active.moves, *candidate.moves], "widened": active.widened}
    if model.columns:
        update["differences"] = validation.compare(model, active_rows.batch, reference.batch)
    if model.columns and version.source != "config":
        update["from_anchor"] = update["differences"]
        if original := _original_rows(store, model, active):
            update["from_anchor"] = validation.compare(model, original.batch, reference.batch)
    return version.model_copy(update=update)


def _original_rows(store: Store, model: Model, active: ReferenceVersion) -> Reference | None:
    """Gives the rows of the earlier version that `active` descends from, if they are still usable."""
    with store.reading() as connection:
        original = storage.read_version(connection, active.model, active.anchor or 0)
    if (
        not original
        or original.version == active.version
        or not compatibility.covers_a_column(original, model)
    ):
        return None
    rows = storage.read_rows(store, original)
    return compatibility.with_model_columns(rows, original, model) if rows else None


def withdraw(
    connection: sa.Connection, actor: Actor, version: ReferenceVersion, reason: str
) -> ReferenceVersion:
    return _withdraw(connection, actor, version, reason, None if actor == SYSTEM else actor.name)


def _withdraw(
    connection: sa.Connection, actor: Actor, version: ReferenceVersion, reason: str, by: str | None
) -> ReferenceVersion:
    notes = [*version.notes, f"Withdrawn: {reason}"]
    version = version.model_copy(update={"state": "withdrawn", "withdrawn_by": by, "notes": notes})
    storage.change_version(connection, version)
    log(connection, actor, "withdrawn", version, reason)
    return version


def activate(
    connection: sa.Connection, actor: Actor, event: str, version: ReferenceVersion, reason: str
) -> ReferenceVersion:
    """Puts a stored version in force. The caller holds the audit log's lock."""
    outcomes_from = version.version if version.teaches_outcomes else version.outcomes_from
    for other in of_layer(connection, version.model, version.layer, "active", *storage.PENDING):
        if other.state == "active":
            storage.change_version(connection, other.model_copy(update={"state": "retired"}))
            if not version.file_digest:  # A restart must not propose the same file again.
                version = version.model_copy(update={"file_digest": other.file_digest})
            outcomes_from = outcomes_from or other.outcomes_from
        elif other.version != version.version and not _stays_pending(other, version):
            _withdraw(connection, actor, other, f"version {version.version} came into force", None)
            if other.source == "config" and version.source != "config":  # It is the same file, uploaded.
                version = version.model_copy(update={"file_digest": other.file_digest})
    approval = {"state": "active", "approved_by": actor.name, "approved_at": datetime.now(UTC)}
    version = version.model_copy(update={**approval, "outcomes_from": outcomes_from})
    storage.change_version(connection, version)
    storage.forget_old_rows(connection, version.model)
    log(connection, actor, event, version, reason)
    for warning in version.ends:
        detail = {"reference_version": version.version, "reason": reason}
        audit.append(connection, actor, EXPLAINED, model=version.model, subject=warning, detail=detail)
    return version


def _stays_pending(proposal: ReferenceVersion, version: ReferenceVersion) -> bool:
    """The config's file waits for a decision of its own, and a recalibration leaves the rows as they are."""
    if proposal.source == "config":
        return not (proposal.rows_digest and proposal.rows_digest == version.rows_digest)
    return version.source == "recalibration" and proposal.source in ("file", "live")
