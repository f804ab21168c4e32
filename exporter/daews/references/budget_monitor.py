"""Counts dismissed alerts against a model's budget, and proposes a recalibration when they exceed it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.references import lifecycle, storage
from daews.references.in_force import ReferenceInForce
from daews.references.recalibration import Recalibration, recalibrate
from daews.references.tuning import EXCESS_RATES, PERIODS_PER_MISTAKE
from daews.references.versions import ReferenceVersion
from daews.review import history, paused_windows
from daews.store import checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.database import Store
from daews.store.episodes import micros, notified_at, reviewed_drift
from daews.store.schema.documents import BUDGET_PERIOD, BUDGET_PERIOD_PART
from daews.windows.pauses import PauseSpan

log = logging.getLogger(__name__)


def evidence(times: Sequence[float]) -> float:
    """The highest Shiryaev-Roberts statistic of alerts at these times, which are in budget periods from 0.

    It adds up the likelihood ratios of a rise in the rate at every earlier moment, so a good year does not
    hide a bad month. While alerts come by chance and within the budget, it grows by at most 1 per period
    on average. However often it is looked at, reaching N then takes N periods or more on average.
    """
    rates = np.array(EXCESS_RATES)
    steady = -np.log(rates - 1)  # The logarithm settles here while no alert comes.
    logs = np.full(len(rates), -np.inf)
    highest = -np.inf
    for gap in np.maximum(np.diff(sorted(times), prepend=0), 1e-9):
        decay = (rates - 1) * gap
        logs = np.logaddexp(logs - decay, steady + np.log(-np.expm1(-decay))) + np.log(rates)
        highest = max(highest, np.logaddexp.reduce(logs) - np.log(len(rates)))
    return float(np.exp(min(highest, 700)))


class BudgetPeriodStart(BaseModel):
    """The moment from which dismissed alerts are counted."""

    calibration: str = ""  # The count restarts when this changes; see `BudgetMonitor._calibration`.
    windows: int = 0  # The number of windows that had closed.
    end: int = 0  # The end of the last of them.


@dataclass(frozen=True)
class ReviewedAlerts:
    """The drift alerts of level 2 and 3 that reviewers have decided on, oldest first."""

    dismissed: list[Episode]
    confirmed: list[Episode]

    @classmethod
    def read(
        cls, connection: sa.Connection, model: str, since: BudgetPeriodStart, paused: Sequence[PauseSpan]
    ) -> "ReviewedAlerts":
        """The budget promises nothing about a pause, and a dismissal that lapsed was of a real change."""
        records = [
            history.read_record(connection, episode)
            for episode in reviewed_drift(connection, model, instant(since.end))
            if episode.resolution != "paused" and not any(_raised_during(episode, span) for span in paused)
        ]
        return cls(
            dismissed=[record.warning for record in records if record.standing == "dismiss"],
            confirmed=[record.warning for record in records if record.standing == "confirm"],
        )


@dataclass(frozen=True)
class BudgetUse:
    """How many alerts were dismissed, against the number that the budget allows in that time."""

    dismissed: int
    allowed: float
    exceeded: bool

    @classmethod
    def of(cls, monitor: Monitor, since: BudgetPeriodStart, dismissed: Sequence[Episode]) -> "BudgetUse":
        windows, budget = monitor.windows - since.windows, monitor.baseline.budget
        times = _alert_times(monitor.model, since, windows, monitor.end, dismissed)
        separate = _without_clusters(times, monitor.model.persistence.k)
        exceeded = evidence([time / budget for time in separate]) >= PERIODS_PER_MISTAKE
        return cls(len(dismissed), windows / budget, exceeded)

    def samples(self, model: str) -> Iterator[Sample]:
        yield Sample(catalog.DISMISSED_ALERTS, (model,), self.dismissed)
        yield Sample(catalog.BUDGETED_ALERTS, (model,), self.allowed)
        yield Sample(catalog.BUDGET_EXCEEDED, (model,), self.exceeded)


def _raised_during(episode: Episode, span: PauseSpan) -> bool:
    named = any(paused_windows.covers_cohort(span, cohort) for cohort in episode.cohorts[:1])
    return named and span.start < micros(notified_at(episode)) <= span.until


def _alert_times(
    model: Model, since: BudgetPeriodStart, windows: int, end: int, alerts: Sequence[Episode]
) -> list[float]:
    """Gives the times in windows from the start of the count. Unequal windows are taken as evenly spread."""
    if not (alerts and windows):
        return []
    start = since.end
    if not start:  # The count began before any window had closed.
        start = min(micros(alert.since) for alert in alerts)
        if model.window.micros:
            start = min(start, end - windows * model.window.micros)
    length = model.window.micros or max((end - start) / windows, 1)
    return [(micros(notified_at(alert)) - start) / length for alert in alerts]


def _without_clusters(times: Sequence[float], gap: int) -> list[float]:
    """Alerts that rise together most likely have one cause, while the test takes alerts as independent."""
    separate: list[float] = []
    for time in times:
        if not separate or time - separate[-1] >= gap:
            separate.append(time)
    return separate


class BudgetMonitor:
    """Follows the reviews of one model, for its window processor."""

    def __init__(self, store: Store, model: Model, in_force: ReferenceInForce) -> None:
        self._store = store
        self._model = model
        self._in_force = in_force
        stored = checkpoints.read_part(store, model.name, BUDGET_PERIOD_PART)
        self._since = BUDGET_PERIOD.load(BudgetPeriodStart, stored) if stored else BudgetPeriodStart()
        self._reviewed = ReviewedAlerts([], [])
        self._entry = -1  # The audit log's last entry when the reviews were read.
        self._failed_at: BudgetUse | None = None  # The count for which no recalibration could be made.

    def follow(self, monitor: Monitor) -> None:
        """Reads the reviews again if the audit log has grown."""
        if self._entry == self._in_force.entry:
            return
        name = self._model.name
        with self._store.reading() as connection:
            calibration = self._calibration(connection, monitor)
            if calibration != self._since.calibration:
                self._since = BudgetPeriodStart(
                    calibration=calibration, windows=monitor.windows, end=monitor.end
                )
            self._reviewed = ReviewedAlerts.read(
                connection, name, self._since, paused_windows.pause_spans(self._in_force.pauses)
            )
        self._entry = self._in_force.entry

    def _calibration(self, connection: sa.Connection, monitor: Monitor) -> str:
        """Changes with the version in force, the budget, the window, and each refused recalibration.

        The text is stored, so another spelling would restart every count.
        """
        withdrawn = lifecycle.of_layer(connection, self._model.name, None, "withdrawn")
        refused = [
            proposal.version
            for proposal in withdrawn
            if proposal.source == "recalibration" and proposal.withdrawn_by
        ]
        return f"{monitor.version} {self._model.false_alert_every} {self._model.window} {refused[:1]}"

    def account(self, monitor: Monitor) -> BudgetUse:
        return BudgetUse.of(monitor, self._since, self._reviewed.dismissed)

    def parts(self) -> dict[str, bytes]:
        return {BUDGET_PERIOD_PART: BUDGET_PERIOD.dump(self._since).encode()}

    def propose(
        self, monitor: Monitor, approved: ApprovedReference, sample: Callable[[], pl.DataFrame]
    ) -> None:
        """Proposes one recalibration while the budget is exceeded, and withdraws it when it no longer is."""
        self.follow(monitor)
        use = self.account(monitor)
        active = self._in_force.main
        waiting = [
            version
            for version in self._in_force.versions
            if version.source == "recalibration" and version != active
        ]
        if waiting:
            if not use.exceeded:
                self._withdraw(waiting[0])
                self._in_force.read()
            return
        if not (use.exceeded and active and active.version == monitor.version):
            return
        if self._failed_at and self._failed_at.dismissed == use.dismissed:
            return
        reviewed = self._reviewed
        try:
            found = recalibrate(
                self._model, approved, active.widened, sample(), reviewed.dismissed, reviewed.confirmed
            )
        except Exception:  # A proposal must never stop the scoring.
            log.exception("%s: no recalibration could be made", self._model.name)
            self._failed_at = use
            return
        self._request(active, use, found)
        self._in_force.read()

    def _withdraw(self, proposal: ReferenceVersion) -> None:
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, proposal):
                lifecycle.withdraw(connection, SYSTEM, proposal, "reviews no longer show too many alerts")

    def _request(self, active: ReferenceVersion, use: BudgetUse, found: Recalibration) -> None:
        reason = (
            f"Reviewers dismissed {use.dismissed} alerts where the budget allows {use.allowed:.2g}, "
            "which is more than chance explains."
        )
        fields = lifecycle.same_rows(active) | {
            "state": "proposed",
            "based_on": active.version,
            **vars(found),
        }
        version = lifecycle.draft(active.model, "recalibration", SYSTEM, reason, **fields)
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, active):
                version = lifecycle.request(
                    connection, SYSTEM, version, storage.read_packed(connection, active)
                )
                log.warning("%s: %s Version %d would recalibrate it.", active.model, reason, version.version)
