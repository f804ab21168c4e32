"""References from files. The config's is taken unasked only when no other can be in force."""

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
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.references import compatibility, lifecycle, proposals, storage, validation
from daews.references.proposals import Candidate
from daews.references.versions import ReferenceCheck, ReferenceVersion
from daews.review.errors import ConflictError
from daews.store import audit, checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.database import Store

# keep: nothing is new. load: the file comes into force. retire: nothing can stay, and there is no file.
FileStep = Literal["keep", "load", "retire", "propose", "waiting", "turned_down"]

log = logging.getLogger(__name__)


def key_under(version: ReferenceVersion, model: Model, digest: str) -> str:
    """What a monitor knows the version by, under a config whose file has this digest."""
    lacking = compatibility.unfit(version, model)
    whole = not (compatibility.unscored(version, model) or lacking & set(map(cohort_column, model.cohorts)))
    return version.key if whole or version.key == digest else f"{version.key} in part"


def rows_of(store: Store, version: ReferenceVersion, model: Model) -> Reference:
    reference = storage.read_rows(store, version)
    if reference is None or not compatibility.is_of_use(version, model):
        raise ConflictError(lifecycle.gone(version))
    return compatibility.fitting(reference, version, model)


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

    return ApprovedReference(key_under(version, model, digest), read, version.moves)


def next_step(versions: list[ReferenceVersion], model: Model, digest: str) -> FileStep:
    """What the config means for a layer's versions, which come newest first."""
    active = next((each for each in versions if each.state == "active"), None)
    if active and active.key == digest:
        return "keep" if active.reading == compatibility.reading_of(model) else "load"
    if not (active and compatibility.is_of_use(active, model)):
        return "load" if digest else "retire" if active else "keep"
    if not digest or (active.file_digest == digest and not compatibility.unfit(active, model)):
        return "keep"
    offered = next((each for each in versions if each.source == "config"), None)
    if offered and (offered.file_digest, offered.reading) == (digest, compatibility.reading_of(model)):
        if offered.state == "proposed":
            return "waiting"
        if offered.withdrawn_by:
            return "turned_down"
    return "propose"


def vetted(
    store: Store, model: Model, draft: ReferenceVersion, reference: Reference, active: ReferenceVersion | None
) -> tuple[ReferenceVersion, bytes]:
    """A file as a proposal, and its rows. Fits them, which can take some seconds."""
    current = (active, rows_of(store, active, model)) if active else None
    candidate = (
        proposals.from_file(model, reference, current[1].batch if current else None)
        if model.columns
        else Candidate(proposals.bounded(reference), [])
    )
    assert candidate.reference
    rows, teaches = storage.packed(candidate.reference.batch), True
    if model.label:
        try:
            outcome = replace(OutcomeLayer.of(model), approved=ApprovedReference("", lambda: reference))
            teaches = outcome.fitted.expectation is not None
        except InputError as error:
            failure = ReferenceCheck(name="quality", passed=False, detail=f"{error}.")
            candidate = replace(candidate, checks=validation.overruled(candidate.checks, [failure]))
    made = {
        "state": "proposed",
        "teaches_outcomes": teaches or draft.source == "config",
        "rows_digest": sha256(rows).hexdigest(),
    }
    return lifecycle.filled(store, model, draft.model_copy(update=made), candidate, current), rows


def follow_config(store: Store, model: Model, digest: str, read: Callable[[], Reference]) -> None:
    """`model` may be a stream's. Raises SupersededError if the versions change meanwhile."""
    parent, _, name = model.name.partition("/")
    layer = name or None
    with store.reading() as connection:
        versions = lifecycle.of_layer(connection, parent, layer)
    step, active = next_step(versions, model, digest), lifecycle.active_among(versions)
    new, rows = None, None
    if step == "load":
        new, rows = _loaded(model, digest, proposals.bounded(read()), active)
    elif step == "propose" and active and is_on_disk(model, digest):
        changed = "changed" if active.file_digest != digest else "has columns that the version in force lacks"
        reason = f"The config's reference file {changed}."
        draft = lifecycle.draft(parent, "config", SYSTEM, reason, layer=layer, file_digest=digest)
        new, rows = vetted(store, model, draft, read(), active)
    stale = [
        each
        for each in versions
        if each.state in storage.PENDING
        and (
            each.reading not in ("", compatibility.reading_of(model))
            or (each.source == "config" and step != "waiting")
        )
    ]
    if not (new or stale or step == "retire"):
        return
    with store.writing() as connection:
        audit.lock(connection)
        if lifecycle.of_layer(connection, parent, layer) != versions:
            raise checkpoints.SupersededError
        for each in stale:
            lifecycle.withdraw(connection, SYSTEM, each, "the config's columns or its reference file changed")
        _store(connection, step, active, new, rows)


def _loaded(
    model: Model, digest: str, reference: Reference, active: ReferenceVersion | None
) -> tuple[ReferenceVersion, bytes]:
    parent, _, layer = model.name.partition("/")
    same = active if active and active.key == digest else None
    reason = "The config's reference file" + (
        ", read with its new settings."
        if same
        else ", as no column of the last version is left."
        if active
        else "."
    )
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
        **lifecycle.about_rows(model, reference),
    )
    return version, storage.packed(reference.batch)


def _store(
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
