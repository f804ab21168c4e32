"""The one way to read and change references, for the API, the CLI and the page alike.

    references.versions(actor, "flights")        # newest first, each with its checks and differences
    references.propose_live(actor, "flights", LiveForm(reason="..."))
    references.approve(actor, "flights", 2, InForceForm(reason="..."))
    references.roll_back(actor, "flights", 1, InForceForm(reason="..."))

A version is `gathering` until the model's window processor has made it from live windows and its checks
pass. It is then `proposed`, `active` and finally `retired`.

The caller establishes who the actor is; roles are checked here.
Every method blocks on the store, and raises an `InputError` (most often a `RefusedError`) or a `StoreError`.
"""

from collections.abc import Callable, Mapping
from functools import cache

import polars as pl
import sqlalchemy as sa
from pydantic import Field

from daews.config.schema import Model
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import reference_from
from daews.layers.registry import layers_of
from daews.monitor.monitor import kept_windows
from daews.references import files, lifecycle, proposals, storage, tuning, validation
from daews.references.distributions import Distributions, compare_distributions
from daews.references.explained_warnings import ReferenceChange
from daews.references.versions import DrawnDifference, ReferenceVersion, VersionReceipt, WarningsAffected
from daews.review import history, permissions
from daews.review.errors import ConflictError, NotFoundError
from daews.review.forms import Form, Reason
from daews.review.permissions import require
from daews.store import audit
from daews.store.access.roles import Actor, Role
from daews.store.database import Store
from daews.store.episodes import open_episodes

_MOST_PENDING = 10
_MOST_DRAWN = 12
_REQUEST_FIELDS = {"source", "proposed_by", "reason", "latest"}


class ReasonForm(Form):
    reason: Reason


class InForceForm(ReasonForm):
    # The version that was in force when the person decided. If another is now, the form is refused.
    seen_version: int | None = Field(None, ge=1)


class LiveForm(ReasonForm):
    # Only this many of the latest windows are used. Without it, all that are sampled are.
    windows: int | None = Field(None, ge=tuning.MIN_WINDOWS_TO_ACCEPT)


class ReferenceService:
    def __init__(self, store: Store, models: Mapping[str, Model]) -> None:
        self.store, self.models = store, models

    def versions(self, actor: Actor, model: str) -> list[ReferenceVersion]:
        require(actor, *permissions.READ)
        with self.store.reading() as connection:
            return storage.read_versions(connection, self._model(model).name)

    def version(self, actor: Actor, model: str, number: int) -> ReferenceVersion:
        require(actor, *permissions.READ)
        with self.store.reading() as connection:
            return self._version(connection, model, number)

    def compare(
        self, actor: Actor, model: str, number: int, against: int | None = None
    ) -> list[DrawnDifference]:
        """Gives the largest differences of a version from another, by default the one in force."""
        after = self.version(actor, model, number)
        with self.store.reading() as connection:
            current = lifecycle.in_force(connection, model, after.layer)
            before = current if against is None else self._version(connection, model, against)
        if before is None:
            raise ConflictError("no reference is in force, so there is nothing to compare with")
        compare = self._comparer(before, after)
        if after.based_on == before.version and after.differences:
            differences = after.differences
        elif before.layer or after.layer:
            raise ConflictError("a layer's version is only compared with the one that it was based on")
        else:
            differences = validation.compare(self._model(model), self._rows(before), self._rows(after))
        comparisons = [DrawnDifference(**dict(difference)) for difference in differences]
        for each in comparisons[:_MOST_DRAWN]:
            if each.feature not in self._model(model).hidden and (both := compare(each.cohort, each.feature)):
                each.text, each.histogram = both.text, both.histogram
        return comparisons

    def warnings_affected(self, actor: Actor, model: str, number: int) -> WarningsAffected:
        """Says which open warnings would end if the version came into force now."""
        require(actor, *permissions.READ)
        return self._warnings_affected(self.version(actor, model, number))

    def propose_live(self, actor: Actor, model: str, form: LiveForm) -> VersionReceipt:
        """The same request again gives the same proposal, for as long as that waits."""
        require(actor, *permissions.PROPOSE_LIVE_REFERENCE)
        most = kept_windows(self._model(model))
        if form.windows and form.windows > most:
            raise ConflictError(f"only the last {most} windows keep a sample of their rows")
        wanted = form.windows or proposals.windows_to_learn(self._model(model))
        about = {"windows": 0, "wanted_windows": wanted, "latest": form.windows}
        draft = lifecycle.draft(model, "live", actor, form.reason, **about)
        with self.store.writing() as connection:
            audit.lock(connection)
            for other in storage.read_versions(connection, model, storage.PENDING):
                if other.model_dump(include=_REQUEST_FIELDS) == draft.model_dump(include=_REQUEST_FIELDS):
                    return VersionReceipt(**dict(other), repeated=True)
            return VersionReceipt(**dict(_request(connection, actor, draft)))

    def propose_file(
        self, actor: Actor, model: str, parsed: InputTable, name: str, form: ReasonForm
    ) -> ReferenceVersion:
        """`name` stands for the rows in messages. The same rows again give the same version."""
        require(actor, *permissions.PROPOSE_REFERENCE_FILE)
        settings = self._model(model)
        with self.store.reading() as connection:
            active = lifecycle.in_force(connection, model, None)
        draft = lifecycle.draft(model, "file", actor, form.reason)
        version, rows = files.checked_proposal(
            self.store, settings, draft, reference_from(parsed, settings, name), active
        )
        with self.store.writing() as connection:
            audit.lock(connection)
            known = lifecycle.of_layer(connection, model, None, "active", "proposed")
            for other in known:
                if other.rows_digest == version.rows_digest:
                    return other
            if actor.role == Role.PROPOSER:
                for other in known:
                    if (other.state, other.source, other.proposed_by) == ("proposed", "file", actor.name):
                        lifecycle.withdraw(connection, actor, other, "the same job proposed a newer file")
            return _request(connection, actor, version, rows)

    def obstacle(self, actor: Actor, version: ReferenceVersion) -> str | None:
        """Says why this actor cannot approve the version now, or gives None."""
        with self.store.reading() as connection:
            return self._obstacle(connection, actor, version)

    def approve(self, actor: Actor, model: str, number: int, form: InForceForm) -> VersionReceipt:
        """Scoring uses it within a few seconds, on whichever replica closes the model's windows."""
        require(actor, *permissions.APPROVE_REFERENCE)
        with self.store.reading() as connection:
            seen = self._version(connection, model, number)
            together = [*_proposals_of_same_file(connection, seen), seen]
        # This reads the rows, which must not keep every other writer of the audit log waiting.
        affected = {each.version: self._warnings_affected(each) for each in together}
        with self.store.writing() as connection:
            audit.lock(connection)
            version = self._version(connection, model, number)
            if version.state == "active":
                raise ConflictError(f"version {number} is in force already, by {version.approved_by}")
            obstacle = self._obstacle(connection, actor, version)
            if not obstacle:
                if version != seen:
                    raise ConflictError(f"version {number} has just changed; look at it again")
                _check_in_force(connection, version, form.seen_version, affected[number].in_force)
                for each in together:
                    if each is seen or not self._obstacle(connection, actor, each):
                        approved = _with_warnings(each, affected[each.version])
                        version = lifecycle.activate(connection, actor, "approved", approved, form.reason)
                return VersionReceipt(**dict(version))
            lifecycle.log(connection, actor, "refused", version, obstacle)
        raise ConflictError(f"version {number} cannot be approved: {obstacle}")

    def withdraw(self, actor: Actor, model: str, number: int, form: ReasonForm) -> ReferenceVersion:
        require(actor, *permissions.WITHDRAW_REFERENCE)
        with self.store.writing() as connection:
            audit.lock(connection)
            version = self._version(connection, model, number)
            if version.state not in storage.PENDING:
                raise ConflictError(f"version {number} is {version.state}; only a proposal can be withdrawn")
            for other in _proposals_of_same_file(connection, version):
                lifecycle.withdraw(connection, actor, other, form.reason)
            return lifecycle.withdraw(connection, actor, version, form.reason)

    def roll_back(self, actor: Actor, model: str, number: int, form: InForceForm) -> VersionReceipt:
        """Puts a retired version back in force, as a new one. It needs one approver, and no checks."""
        require(actor, *permissions.ROLL_BACK_REFERENCE)
        affected = self.warnings_affected(actor, model, number)
        with self.store.writing() as connection:
            audit.lock(connection)
            old = self._version(connection, model, number)
            if old.state != "retired":
                raise ConflictError(f"version {number} is {old.state}; name one that was in force before")
            current = lifecycle.in_force(connection, model, old.layer)
            if current and current.restores == number:
                return VersionReceipt(**dict(current), repeated=True)
            _check_in_force(connection, old, form.seen_version, affected.in_force)
            rows = storage.read_packed(connection, old)
            if not (rows and current and current.reading == old.reading):
                raise ConflictError(lifecycle.missing_rows_message(old))
            kept = lifecycle.same_rows(old)
            version = lifecycle.draft(
                model, "rollback", actor, form.reason, restores=number, based_on=current.version, **kept
            )
            version = storage.add_version(connection, _with_warnings(version, affected), rows)
            version = lifecycle.activate(connection, actor, "rolled_back", version, form.reason)
        return VersionReceipt(**dict(version))

    def _warnings_affected(self, version: ReferenceVersion) -> WarningsAffected:
        with self.store.reading() as connection:
            current = lifecycle.in_force(connection, version.model, version.layer)
            opened = open_episodes(connection, version.model)
        if current is None:
            return WarningsAffected(in_force=None, ends=[], keeps=opened)
        change = ReferenceChange(current, version, self._comparer(current, version))
        ends = [episode for episode in opened if change.explains(episode)]
        keeps = [episode for episode in opened if episode not in ends]
        return WarningsAffected(in_force=current.version, ends=ends, keeps=keeps)

    def _comparer(
        self, before: ReferenceVersion, after: ReferenceVersion
    ) -> Callable[[str, str], Distributions | None]:
        """Gives a function of a cohort and a column, which reads the versions' rows on its first call."""

        @cache
        def rows() -> tuple[pl.DataFrame, pl.DataFrame] | None:
            try:
                return self._rows(before), self._rows(after)
            except ConflictError:  # one of them has no rows yet, or no longer has them
                return None

        def compare(cohort: str, column: str) -> Distributions | None:
            both = rows()
            return compare_distributions(self._model_of(after), *both, cohort, column) if both else None

        return compare

    def _obstacle(self, connection: sa.Connection, actor: Actor, version: ReferenceVersion) -> str | None:
        if version.state not in storage.PENDING:
            return f"it is {version.state}"
        checks = version.checks
        opened = open_episodes(connection, version.model)
        if version.source in ("live", "accept"):  # An incident may have begun since its checks passed.
            moved = [move.feature for move in version.moves]
            checks = validation.with_failures(checks, validation.blocking_episodes(opened, moved))
        if failed := [f"{check.name}: {check.detail}" for check in checks if not check.passed]:
            return " ".join(failed)
        if version.state == "gathering":
            return "a running sidecar has yet to make it from live windows"
        if version.warning:
            warning = next((episode for episode in opened if episode.id == version.warning), None)
            if warning is None:
                return "its warning has ended, so the regime has passed"
            if history.read_record(connection, warning).standing == "data_issue":
                return "quality: a reviewer called its warning a data issue."
        if actor.role not in permissions.APPROVE_REFERENCE:
            return "this needs the role approver"
        is_proposer = actor.name.casefold() == version.proposed_by.casefold()
        if is_proposer and self.models[version.model].review.two_people:
            return f"{actor.name} proposed it, so another person must approve"
        return None

    def _rows(self, version: ReferenceVersion) -> pl.DataFrame:
        return files.rows_of(self.store, version, self._model_of(version)).batch

    def _model_of(self, version: ReferenceVersion) -> Model:
        """Gives the model, or the layer, whose columns the version's rows have."""
        model = self.models[version.model]
        return next((layer.model for layer in layers_of(model) if layer.name == version.layer), model)

    def _model(self, name: str) -> Model:
        if name not in self.models:
            raise NotFoundError(f"no model is named {name[:80]!r}")
        return self.models[name]

    def _version(self, connection: sa.Connection, model: str, number: int) -> ReferenceVersion:
        name = self._model(model).name
        fits_the_column = 0 < number < 2**31
        version = storage.read_version(connection, name, number) if fits_the_column else None
        if version is None:
            raise NotFoundError(f"{name} has no reference version {number}")
        return version


def _request(
    connection: sa.Connection, actor: Actor, version: ReferenceVersion, rows: bytes | None = None
) -> ReferenceVersion:
    audit.lock(connection)
    if len(storage.read_versions(connection, version.model, storage.PENDING)) >= _MOST_PENDING:
        raise ConflictError(f"{_MOST_PENDING} proposals are waiting; approve or withdraw one")
    return lifecycle.request(connection, actor, version, rows)


def _check_in_force(connection: sa.Connection, version: ReferenceVersion, *expected: int | None) -> None:
    """Refuses a decision that was made while another version was in force than now."""
    current = lifecycle.in_force(connection, version.model, version.layer)
    if current and any(number not in (None, current.version) for number in expected):
        raise ConflictError(
            f"{current.approved_by} has put version {current.version} in force since you looked. "
            "Nothing was changed. Compare with that version, and send this again if it still holds"
        )


def _with_warnings(version: ReferenceVersion, affected: WarningsAffected) -> ReferenceVersion:
    ends, keeps = ([episode.id for episode in episodes] for episodes in (affected.ends, affected.keeps))
    return version.model_copy(update={"ends": ends, "keeps": keeps})


def _proposals_of_same_file(connection: sa.Connection, version: ReferenceVersion) -> list[ReferenceVersion]:
    """Gives the other layers' proposals of the config's file. One decision holds for all of them."""
    return [
        other
        for other in storage.read_versions(connection, version.model, ["proposed"])
        if other.source == version.source == "config"
        and other.file_digest == version.file_digest
        and other.layer != version.layer
    ]
