"""Counts a model's dismissed alerts against its budget, and proposes a recalibration when they exceed it."""

import logging
from collections.abc import Callable

import polars as pl

from daews.config.schema import Model
from daews.engine.monitor import Monitor
from daews.engine.recalibration import Recalibration, recalibrate
from daews.engine.versions import Approved, Version
from daews.review import succession, unpaused
from daews.review.ageing import Account, Mark, Reviewed
from daews.review.following import Decisions
from daews.store import progress, references
from daews.store.database import Store
from daews.store.roles import SYSTEM

_PART = "ageing"

log = logging.getLogger(__name__)


class Bookkeeper:
    def __init__(self, store: Store, model: Model, decisions: Decisions) -> None:
        self._store, self._model, self._decisions = store, model, decisions
        stored = progress.read_part(store, model.name, _PART)
        self._mark = Mark.model_validate_json(stored) if stored else Mark()
        self._reviewed = Reviewed([], [])
        self._entry = -1  # of the audit log, when the reviews were read
        self._tried: Account | None = None

    def follow(self, monitor: Monitor) -> None:
        if self._entry == self._decisions.entry:
            return
        name = self._model.name
        with self._store.reading() as connection:
            withdrawn = succession.of_layer(connection, name, None, "withdrawn")
            refused = [
                each.version for each in withdrawn if each.source == "recalibration" and each.withdrawn_by
            ]
            calibration = (
                f"{monitor.version} {self._model.false_alert_every} {self._model.window} {refused[:1]}"
            )
            if calibration != self._mark.calibration:
                self._mark = Mark(calibration=calibration, windows=monitor.windows, end=monitor.end)
            self._reviewed = Reviewed.read(
                connection, name, self._mark, unpaused.spans(self._decisions.pauses)
            )
        self._entry = self._decisions.entry

    def account(self, monitor: Monitor) -> Account:
        return Account.of(monitor, self._mark, self._reviewed.dismissed)

    def parts(self) -> dict[str, bytes]:
        return {_PART: self._mark.model_dump_json().encode()}

    def propose(self, monitor: Monitor, approved: Approved, sample: Callable[[], pl.DataFrame]) -> None:
        """Once. It is taken back if the dismissals behind it are."""
        self.follow(monitor)
        account, active = self.account(monitor), self._decisions.main
        waiting = [
            each for each in self._decisions.versions if each.source == "recalibration" and each != active
        ]
        if waiting and not account.exceeded:
            with self._store.writing() as connection:
                if succession.is_unchanged(connection, waiting[0]):
                    succession.withdraw(
                        connection, SYSTEM, waiting[0], "reviews no longer show too many alerts"
                    )
        elif account.exceeded and active and active.version == monitor.version and not waiting:
            if self._tried and self._tried.dismissed == account.dismissed:
                return
            try:
                reviewed = self._reviewed
                found = recalibrate(
                    self._model, approved, active.widened, sample(), reviewed.dismissed, reviewed.confirmed
                )
            except Exception:  # a proposal must never stop the scoring
                log.exception("%s: no recalibration could be made", self._model.name)
                self._tried = account
                return
            self._request(active, account, found)
        else:
            return
        self._decisions.read()

    def _request(self, active: Version, account: Account, found: Recalibration) -> None:
        reason = (
            f"Reviewers dismissed {account.dismissed} alerts where the budget allows {account.allowed:.2g}, "
            "which is more than chance explains."
        )
        made = succession.same_rows(active) | {"state": "proposed", "based_on": active.version, **vars(found)}
        version = succession.draft(active.model, "recalibration", SYSTEM, reason, **made)
        with self._store.writing() as connection:
            if succession.is_unchanged(connection, active):
                version = succession.request(
                    connection, SYSTEM, version, references.read_packed(connection, active)
                )
                log.warning("%s: %s Version %d would recalibrate it.", active.model, reason, version.version)
