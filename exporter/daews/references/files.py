"""Turns files into reference versions.

The config's file comes into force without approval only when no other version can stay in force.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Literal

import sqlalchemy as sa

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import cohort_column
from daews.ingest.reference_file import Reference, reference_digest
from daews.isolation import isolated
from daews.layers.registry import layers_of
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.references import compatibility, lifecycle, proposals, storage, validation
from daews.references.proposals import Candidate
from daews.references.versions import ReferenceCheck, ReferenceVersion
from daews.review.errors import ConflictError
from daews.store import audit, checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.database import Store

FileStep = Literal[
    "keep",  # Nothing is new.
    "load",  # The file comes into force.
    "retire",  # The version in force cannot stay, and there is no file.
    "propose",  # The file becomes a proposal.
    "waiting",  # The file is a proposal already.
    "turned_down",  # A person has withdrawn the file's proposal.
]

log = logging.getLogger(__name__)


def monitor_key(version: ReferenceVersion, model: Model, digest: str) -> str:
    """Gives the key by which a monitor knows the version, under a config whose file has this digest."""
    lacking = compatibility.incompatible_columns(version, model)
    lacks_cohorts = any(cohort_column(name) in lacking for name in model.cohorts)
    is_partial = lacks_cohorts or compatibility.unscored(version, model)
    if is_partial and version.key != digest:
        return f"{version.key} in part"  # Checkpoints hold this text.
    return version.key


def rows_of(store: Store, version: ReferenceVersion, model: Model) -> Reference:
    """Gives the version's stored rows with the model's columns. Raises ConflictError if none are usable."""
    reference = storage.read_rows(store, version)
    if reference is None or not compatibility.covers_a_column(version, model):
        raise ConflictError(lifecycle.missing_rows_message(version))
    return compatibility.with_model_columns(reference, version, model)


def is_on_disk(model: Model, digest: str) -> bool:
    """Whether the config's file is still the one that was loaded. A refused one may have taken its place."""
    try:
        return reference_digest(model) == digest
    except InputError:
        return False


def approved(
    store: Store, version: ReferenceVersion, model: Model, digest: str, read_file: Callable[[], Reference]
) -> ApprovedReference:
    """The store may hold only part of a large file, so the file is read while it is the approved one."""
    stored = partial(rows_of, store, version, model)

    def read() -> Reference:
        return read_file() if version.key == digest and is_on_disk(model, digest) else stored()

    return ApprovedReference(monitor_key(version, model, digest), read, version.moves, version.keeps)


def next_step(versions: list[ReferenceVersion], model: Model, digest: str) -> FileStep:
    """Decides what the config's file means for a layer's versions, which come newest first."""
    active = lifecycle.active_among(versions)
    if active and active.key == digest:
        return "keep" if active.reading == compatibility.reading_digest(model) else "load"
    if not (active and compatibility.covers_a_column(active, model)):
        if digest:
            return "load"
        return "retire" if active else "keep"
    if not digest or (active.file_digest == digest and not compatibility.incompatible_columns(active, model)):
        return "keep"
    offered = next((version for version in versions if version.source == "config"), None)
    if offered and (offered.file_digest, offered.reading) == (digest, compatibility.reading_digest(model)):
        if offered.state == "proposed":
            return "waiting"
        if offered.withdrawn_by:
            return "turned_down"
    return "propose"


def checked_proposal(
    store: Store, model: Model, draft: ReferenceVersion, reference: Reference, active: ReferenceVersion | None
) -> tuple[ReferenceVersion, bytes]:
    """Checks a file, and gives its proposal and packed rows. Fitting them can take some seconds."""
    current = (active, rows_of(store, active, model)) if active else None
    if model.columns:
        candidate = proposals.from_file(model, reference, current[1].batch if current else None)
    else:
        candidate = Candidate(proposals.bounded(reference), [])
    assert candidate.reference
    rows = storage.packed(candidate.reference.batch)
    has_labels = True
    approved_rows = ApprovedReference("", lambda: reference)
    try:
        labelled_layers = [layer for layer in layers_of(model) if layer.needs_labels]
        has_labels = all(replace(layer, approved=approved_rows).can_learn() for layer in labelled_layers)
    except InputError as error:
        failure = ReferenceCheck(name="quality", passed=False, detail=f"{error}.")
        candidate = replace(candidate, checks=validation.with_failures(candidate.checks, [failure]))
    fields = {
        "state": "proposed",
        "teaches_outcomes": has_labels or draft.source == "config",
        "rows_digest": sha256(rows).hexdigest(),
    }
    return lifecycle.with_candidate(store, model, draft.model_copy(update=fields), candidate, current), rows


def follow_config(store: Store, model: Model, digest: str, read: Callable[[], Reference]) -> None:
    """Loads, proposes or retires versions as the config's file asks, and withdraws outdated proposals.

    `model` may be a layer's. Raises SupersededError if the versions change meanwhile.
    """
    parent, _, name = model.name.partition("/")
    layer = name or None
    with store.reading() as connection:
        versions = lifecycle.of_layer(connection, parent, layer)
    step = next_step(versions, model, digest)
    active = lifecycle.active_among(versions)
    new, rows = None, None
    if step == "load":
        new, rows = isolated(model.name, _version_of_config_file, model, digest, read(), active)
    elif step == "propose" and active and is_on_disk(model, digest):
        changed = "changed" if active.file_digest != digest else "has columns that the version in force lacks"
        reason = f"The config's reference file {changed}."
        draft = lifecycle.draft(parent, "config", SYSTEM, reason, layer=layer, file_digest=digest)
        new, rows = checked_proposal(store, model, draft, read(), active)
    stale = [version for version in versions if _is_outdated(version, model, step)]
    if not (new or stale or step == "retire"):
        return
    with store.writing() as connection:
        audit.lock(connection)
        if lifecycle.of_layer(connection, parent, layer) != versions:
            raise checkpoints.SupersededError
        for proposal in stale:
            lifecycle.withdraw(
                connection, SYSTEM, proposal, "the config's columns or its reference file changed"
            )
        _write_step(connection, step, active, new, rows)


def _is_outdated(version: ReferenceVersion, model: Model, step: FileStep) -> bool:
    """Whether this is a proposal from other columns, or from an earlier file of the config."""
    if version.state not in storage.PENDING:
        return False
    read_otherwise = version.reading not in ("", compatibility.reading_digest(model))
    return read_otherwise or (version.source == "config" and step != "waiting")


def _version_of_config_file(
    model: Model, digest: str, reference: Reference, active: ReferenceVersion | None
) -> tuple[ReferenceVersion, bytes]:
    reference = proposals.bounded(reference)
    parent, _, layer = model.name.partition("/")
    same = active if active and active.key == digest else None
    if same:
        reason = "The config's reference file, read with its new settings."
    elif active:
        reason = "The config's reference file, as no column of the last version is left."
    else:
        reason = "The config's reference file."
    version = lifecycle.draft(
        parent,
        "config",
        SYSTEM,
        reason,
        layer=layer or None,
        based_on=active and active.version,
        notes=reference.notes,
        file_digest=digest,
        teaches_outcomes=True,
        widened=same.widened if same else {},
        **lifecycle.row_fields(model, reference),
    )
    return version, storage.packed(reference.batch)


def _write_step(
    connection: sa.Connection,
    step: FileStep,
    active: ReferenceVersion | None,
    new: ReferenceVersion | None,
    rows: bytes | None,
) -> None:
    if new and step == "load":
        lifecycle.activate(
            connection, SYSTEM, "loaded", storage.add_version(connection, new, rows), new.reason
        )
    elif new:
        new = lifecycle.request(connection, SYSTEM, new, rows)
        log.warning(
            "%s: the config's reference file awaits approval as version %d, and version %s stays in force",
            new.model,
            new.version,
            new.based_on,
        )
    elif active and step == "retire":
        storage.change_version(connection, active.model_copy(update={"state": "retired"}))
        lifecycle.log(connection, SYSTEM, "retired", active, "none of its columns is left in the config")
