"""The fixed rule that decides which alerts were right. Times are microseconds since the epoch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from daews.arrays import Bools, Ints
from daews.episodes.episode import Episode, EpisodeKind
from daews.offline.scenarios.events import ALL, Event, micros, share_rows

RULE = (
    "An alert is a drift episode, at the time when it first reaches level 2. It matches a drift event with "
    "which a cohort of its shares rows, from the horizon before the onset until the end. It counts for one "
    "event: one under way before one to come, an undetected before a detected one, then the earliest. An "
    "event's first alert detects it, and its later ones are duplicates. Every other alert is false."
)
_QUIET = 3  # windows without a flag that end an alert


@dataclass(frozen=True, order=True)
class Alert:
    at: int
    cohorts: tuple[str, ...] = (ALL,)  # most responsible first


@dataclass(frozen=True)
class AlertMatch:
    alert: Alert
    outcome: Literal["detection", "duplicate", "false"]
    event: Event | None  # of a false alert: the transient, fault or false precursor that it followed


def alerts_of(episodes: Iterable[Episode], kind: EpisodeKind = "drift") -> list[Alert]:
    return [
        Alert(micros(each.raised_at), tuple(each.cohorts))
        for each in episodes
        if each.kind == kind and (each.level >= 2 or kind == "quality")
    ]


def alerts_from(flags: Bools, ends: Ints, cohorts: Sequence[str]) -> list[Alert]:
    """For a detector without episodes, which flags [window, cohort]: one alert for each run of flags."""
    flagged = np.flatnonzero(flags.any(axis=1))
    firsts = flagged[np.diff(flagged, prepend=-_QUIET - 1) > _QUIET]
    return [Alert(int(ends[at]), tuple(compress(cohorts, flags[at]))) for at in firsts]


def covers(event: Event, alert: Alert, before: int = 0, after: int = 0) -> bool:
    in_time = micros(event.onset) - before <= alert.at <= micros(event.end) + after
    return in_time and share_rows(event.cohorts, alert.cohorts)


def match(alerts: Iterable[Alert], events: Sequence[Event], horizon: int) -> list[AlertMatch]:
    """A verdict by RULE for each alert, in order of time."""
    verdicts: list[AlertMatch] = []
    detected: set[Event] = set()
    for alert in sorted(alerts):
        fitting = [each for each in events if each.is_drift and covers(each, alert, before=horizon)]
        if fitting:
            event = min(fitting, key=lambda e: (micros(e.onset) > alert.at, e in detected, e.onset))
            verdicts.append(AlertMatch(alert, "duplicate" if event in detected else "detection", event))
            detected.add(event)
        else:
            lures = (each for each in events if not each.is_drift and covers(each, alert, after=horizon))
            verdicts.append(AlertMatch(alert, "false", next(lures, None)))
    return verdicts
