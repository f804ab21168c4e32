"""How one version of a reference follows another. Each step is audited in the caller's transaction."""

from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference
from daews.references import compatibility, storage, validation
from daews.references.proposals import FEWEST_TO_ACCEPT, Candidate
from daews.references.versions import ReferenceVersion, VersionSource, VersionState
from daews.review.errors import ConflictError
from daews.review.records import Review
from daews.store import audit
from daews.store.access.roles import SYSTEM, Actor
from daews.store.database import Store

_AUDITED = {"source", "layer", "warning", "based_on", "restores", "rows", "windows", "checks"}
_AUDITED |= {"file_digest", "widened"}
_OF_ROWS = ("layer", "anchor", "rows", "timed", "moves", "widened", "from_anchor", "reading", "columns")


def draft(model: str, source: VersionSource, actor: Actor, reason: str, **rest: Any) -> ReferenceVersion:
    made = {"proposed_by": actor.name, "proposed_at": datetime.now(UTC), "state": "gathering", **rest}
    return ReferenceVersion(model=model, version=0, source=source, reason=reason, **made)


def of_layer(
    connection: sa.Connection, model: str, layer: str | None, *states: VersionState
) -> list[ReferenceVersion]:
    return [each for each in storage.read_versions(connection, model, states) if each.layer == layer]


def in_force(connection: sa.Connection, model: str, layer: str | None) -> ReferenceVersion | None:
    return next(iter(of_layer(connection, model, layer, "active")), None)


def active_among(versions: Iterable[ReferenceVersion]) -> ReferenceVersion | None:
    return next((each for each in versions if each.state == "active"), None)


def is_unchanged(connection: sa.Connection, version: ReferenceVersion) -> bool:
    """Takes the audit log's lock, so that it stays so."""
    audit.lock(connection)
    return storage.read_version(connection, version.model, version.version) == version


def about_rows(model: Model, reference: Reference) -> dict[str, Any]:
    newest = instant(reference.batch[TIME].to_numpy().max()) if reference.timed else None
    return {
        "rows": reference.batch.height,
        "timed": reference.timed,
        "newest": newest,
        **compatibility.stamp(model),
    }


def same_rows(old: ReferenceVersion) -> dict[str, Any]:
    """The fields of a version that has an earlier one's rows."""
    kept = {"fitted_as": old.key, "newest": old.dated, "outcomes_from": old.outcomes_from}
    return {name: getattr(old, name) for name in _OF_ROWS} | kept


def gone(version: ReferenceVersion) -> str:
    return f"version {version.version} has no stored rows, or they were read under another config"


def log(
    connection: sa.Connection,
    actor: Actor,
    event: str,
    version: ReferenceVersion,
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


def request(
    connection: sa.Connection, actor: Actor, version: ReferenceVersion, rows: bytes | None = None
) -> ReferenceVersion:
    """Adds a proposal. Without rows, the model's closer fills it in from live traffic."""
    audit.lock(connection)
    current = in_force(connection, version.model, version.layer)
    if current:
        if rows and version.based_on != current.version:
            raise ConflictError("the reference in force has just changed; propose again")
        anchor = None if version.source == "config" else current.anchor  # that file is a new original
        version = version.model_copy(update={"based_on": current.version, "anchor": anchor})
    version = storage.add_version(connection, version, rows)
    log(connection, actor, "proposed" if rows else "requested", version, version.reason, rows)
    return version


def request_accept(connection: sa.Connection, actor: Actor, episode: Episode, review: Review) -> None:
    """An `accept` review proposes the new regime."""
    if "outcome" in episode.layers:
        raise ConflictError(
            "a change of outcomes cannot be accepted, because that layer learns from files alone; "
            "propose a file with labelled rows of the new regime"
        )
    if any(
        each.warning == episode.id
        for each in storage.read_versions(connection, episode.model, storage.PENDING)
    ):
        return
    layer = "grounding" if "grounding" in episode.layers else None
    about = {"warning": episode.id, "layer": layer, "windows": 0, "wanted_windows": FEWEST_TO_ACCEPT}
    request(connection, actor, draft(episode.model, "accept", actor, review.reason, **about))


def filled(
    store: Store,
    model: Model,
    version: ReferenceVersion,
    candidate: Candidate,
    current: tuple[ReferenceVersion, Reference] | None,
) -> ReferenceVersion:
    """The proposal with its checks, and how its rows differ from the current ones and the anchor's."""
    update: dict[str, Any] = {
        "checks": candidate.checks,
        "windows": candidate.windows,
        "wanted_windows": candidate.wanted,
    }
    if reference := candidate.reference:
        rows = reference.batch
        update |= {"notes": reference.notes, **about_rows(model, reference)}
        if candidate.newest:
            update["newest"] = candidate.newest
        if current:
            inherited = current[0].moves if candidate.moves else []
            update |= {"based_on": current[0].version, "moves": [*inherited, *candidate.moves]}
            update["widened"] = current[0].widened if candidate.moves else {}
        if current and model.columns:
            update["differences"] = validation.compare(model, current[1].batch, rows)
        if current and model.columns and version.source != "config":
            update["from_anchor"] = update["differences"]
            with store.reading() as connection:
                anchor = storage.read_version(connection, version.model, current[0].anchor or 0)
            if (
                anchor
                and anchor.version != current[0].version
                and compatibility.is_of_use(anchor, model)
                and (first := storage.read_rows(store, anchor))
            ):
                update["from_anchor"] = validation.compare(
                    model, compatibility.fitting(first, anchor, model).batch, rows
                )
    return version.model_copy(update=update)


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
    taught = version.version if version.teaches_outcomes else version.outcomes_from
    for other in of_layer(connection, version.model, version.layer, "active", *storage.PENDING):
        if other.state == "active":
            storage.change_version(connection, other.model_copy(update={"state": "retired"}))
            if not version.file_digest:  # so that a restart does not bring the same file back
                version = version.model_copy(update={"file_digest": other.file_digest})
            taught = taught or other.outcomes_from
        elif other.version != version.version and not _outlasts(other, version):
            _withdraw(connection, actor, other, f"version {version.version} came into force", None)
            if other.source == "config" and version.source != "config":  # the same file, uploaded
                version = version.model_copy(update={"file_digest": other.file_digest})
    signed = {"state": "active", "approved_by": actor.name, "approved_at": datetime.now(UTC)}
    version = version.model_copy(update={**signed, "outcomes_from": taught})
    storage.change_version(connection, version)
    storage.forget_old_rows(connection, version.model)
    log(connection, actor, event, version, reason)
    return version


def _outlasts(proposal: ReferenceVersion, version: ReferenceVersion) -> bool:
    """The config's file waits for a decision of its own, and a recalibration leaves the rows as they are."""
    if proposal.source == "config":
        return not (proposal.rows_digest and proposal.rows_digest == version.rows_digest)
    return version.source == "recalibration" and proposal.source in ("file", "live")
