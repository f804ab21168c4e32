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
from daews.references.versions import ReferenceVersion
from daews.review import history, paused_windows
from daews.store import checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.database import Store
from daews.store.episodes import micros, reviewed_drift
from daews.store.schema.documents import BUDGET_PERIOD, BUDGET_PERIOD_PART
from daews.windows.pauses import PauseSpan

PERIODS_PER_MISTAKE = 200


_RATES = np.array([3.0, 10.0])  # the multiples of the budget that the test is tuned to


def evidence(times: Sequence[float]) -> float:
    """The highest Shiryaev-Roberts statistic of alerts at these times, which are in budget periods from 0.

    It adds up the likelihood ratios of a rise in the rate at every earlier moment, so a good year excuses no
    bad month. While alerts come by chance and within the budget, it grows by at most 1 per period on average.
    However often it is looked at, reaching N then takes N periods or more on average.
    """
    steady = -np.log(_RATES - 1)  # where its logarithm settles while no alert comes
    logs, highest = np.full(len(_RATES), -np.inf), -np.inf
    for gap in np.maximum(np.diff(sorted(times), prepend=0), 1e-9):
        decay = (_RATES - 1) * gap
        logs = np.logaddexp(logs - decay, steady + np.log(-np.expm1(-decay))) + np.log(_RATES)
        highest = max(highest, np.logaddexp.reduce(logs) - np.log(len(_RATES)))
    return float(np.exp(min(highest, 700)))


class BudgetPeriodStart(BaseModel):
    """Where the count begins."""

    calibration: str = ""  # changes with the version in force, the budget, and a recalibration turned down
    windows: int = 0
    end: int = 0


@dataclass(frozen=True)
class ReviewedAlerts:
    """Drift alerts of level 2 and 3, oldest first."""

    dismissed: list[Episode]
    confirmed: list[Episode]

    @classmethod
    def read(
        cls, connection: sa.Connection, model: str, mark: BudgetPeriodStart, paused: Sequence[PauseSpan]
    ) -> "ReviewedAlerts":
        """The budget promises nothing about a pause, and a dismissal that lapsed was of a real change."""
        records = [
            history.read_record(connection, episode)
            for episode in reviewed_drift(connection, model, instant(mark.end))
            if episode.resolution != "paused" and not any(_inside(episode, span) for span in paused)
        ]
        return cls(
            *([each.warning for each in records if each.standing == it] for it in ("dismiss", "confirm"))
        )


@dataclass(frozen=True)
class BudgetUse:
    dismissed: int
    allowed: float
    exceeded: bool

    @classmethod
    def of(cls, monitor: Monitor, mark: BudgetPeriodStart, dismissed: Sequence[Episode]) -> "BudgetUse":
        windows, budget = monitor.windows - mark.windows, monitor.baseline.budget
        places = _apart(
            _places(monitor.model, mark, windows, monitor.end, dismissed), monitor.model.persistence.k
        )
        exceeded = evidence([place / budget for place in places]) >= PERIODS_PER_MISTAKE
        return cls(len(dismissed), windows / budget, exceeded)

    def samples(self, model: str) -> Iterator[Sample]:
        yield Sample(catalog.DISMISSED_ALERTS, (model,), self.dismissed)
        yield Sample(catalog.BUDGETED_ALERTS, (model,), self.allowed)
        yield Sample(catalog.BUDGET_EXCEEDED, (model,), self.exceeded)


def _inside(episode: Episode, span: PauseSpan) -> bool:
    named = any(paused_windows.touches(span, cohort) for cohort in episode.cohorts[:1])
    return named and span.start < micros(episode.raised_at) <= span.until


def _places(
    model: Model, mark: BudgetPeriodStart, windows: int, end: int, alerts: Sequence[Episode]
) -> list[float]:
    """In windows after the mark. Windows that are not of one length are taken to be spread evenly."""
    if not (alerts and windows):
        return []
    start = mark.end or (
        end - windows * model.window.micros if model.window.micros else micros(alerts[0].since)
    )
    start = min(start, *(micros(each.since) for each in alerts)) if not mark.end else start
    length = model.window.micros or max((end - start) / windows, 1)
    return [(micros(each.raised_at) - start) / length for each in alerts]


def _apart(places: Sequence[float], gap: int) -> list[float]:
    """Alerts that rise together most likely have one cause, and the test takes them for independent."""
    kept: list[float] = []
    for place in places:
        if not kept or place - kept[-1] >= gap:
            kept.append(place)
    return kept


log = logging.getLogger(__name__)


class BudgetMonitor:
    def __init__(self, store: Store, model: Model, decisions: ReferenceInForce) -> None:
        self._store, self._model, self._decisions = store, model, decisions
        stored = checkpoints.read_part(store, model.name, BUDGET_PERIOD_PART)
        self._mark = BUDGET_PERIOD.load(BudgetPeriodStart, stored) if stored else BudgetPeriodStart()
        self._reviewed = ReviewedAlerts([], [])
        self._entry = -1  # of the audit log, when the reviews were read
        self._tried: BudgetUse | None = None

    def follow(self, monitor: Monitor) -> None:
        if self._entry == self._decisions.entry:
            return
        name = self._model.name
        with self._store.reading() as connection:
            withdrawn = lifecycle.of_layer(connection, name, None, "withdrawn")
            refused = [
                each.version for each in withdrawn if each.source == "recalibration" and each.withdrawn_by
            ]
            calibration = (
                f"{monitor.version} {self._model.false_alert_every} {self._model.window} {refused[:1]}"
            )
            if calibration != self._mark.calibration:
                self._mark = BudgetPeriodStart(
                    calibration=calibration, windows=monitor.windows, end=monitor.end
                )
            self._reviewed = ReviewedAlerts.read(
                connection, name, self._mark, paused_windows.spans(self._decisions.pauses)
            )
        self._entry = self._decisions.entry

    def account(self, monitor: Monitor) -> BudgetUse:
        return BudgetUse.of(monitor, self._mark, self._reviewed.dismissed)

    def parts(self) -> dict[str, bytes]:
        return {BUDGET_PERIOD_PART: BUDGET_PERIOD.dump(self._mark).encode()}

    def propose(
        self, monitor: Monitor, approved: ApprovedReference, sample: Callable[[], pl.DataFrame]
    ) -> None:
        """Once. It is taken back if the dismissals behind it are."""
        self.follow(monitor)
        account, active = self.account(monitor), self._decisions.main
        waiting = [
            each for each in self._decisions.versions if each.source == "recalibration" and each != active
        ]
        if waiting and not account.exceeded:
            with self._store.writing() as connection:
                if lifecycle.is_unchanged(connection, waiting[0]):
                    lifecycle.withdraw(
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

    def _request(self, active: ReferenceVersion, account: BudgetUse, found: Recalibration) -> None:
        reason = (
            f"Reviewers dismissed {account.dismissed} alerts where the budget allows {account.allowed:.2g}, "
            "which is more than chance explains."
        )
        made = lifecycle.same_rows(active) | {"state": "proposed", "based_on": active.version, **vars(found)}
        version = lifecycle.draft(active.model, "recalibration", SYSTEM, reason, **made)
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, active):
                version = lifecycle.request(
                    connection, SYSTEM, version, storage.read_packed(connection, active)
                )
                log.warning("%s: %s Version %d would recalibrate it.", active.model, reason, version.version)
