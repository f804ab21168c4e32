"""Whether reviews show that a model's false-alert budget is not being kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from daews.config.schema import Model
from daews.engine.leave import Span
from daews.engine.monitor import Monitor
from daews.policy.episode import Episode, instant
from daews.review import history, unpaused
from daews.snapshot import catalog
from daews.snapshot.samples import Sample
from daews.store.episodes import micros, reviewed_drift

_RATES = np.array([3.0, 10.0])  # the multiples of the budget that the test is tuned to
PERIODS_PER_MISTAKE = 200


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


class Mark(BaseModel):
    """Where the count begins."""

    calibration: str = ""  # changes with the version in force, the budget, and a recalibration turned down
    windows: int = 0
    end: int = 0


@dataclass(frozen=True)
class Reviewed:
    """Drift alerts of level 2 and 3, oldest first."""

    dismissed: list[Episode]
    confirmed: list[Episode]

    @classmethod
    def read(cls, connection: sa.Connection, model: str, mark: Mark, paused: Sequence[Span]) -> "Reviewed":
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
class Account:
    dismissed: int
    allowed: float
    exceeded: bool

    @classmethod
    def of(cls, monitor: Monitor, mark: Mark, dismissed: Sequence[Episode]) -> "Account":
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


def _inside(episode: Episode, span: Span) -> bool:
    named = any(unpaused.touches(span, cohort) for cohort in episode.cohorts[:1])
    return named and span.start < micros(episode.raised_at) <= span.until


def _places(model: Model, mark: Mark, windows: int, end: int, alerts: Sequence[Episode]) -> list[float]:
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
