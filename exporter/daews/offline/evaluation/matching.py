"""Matches alerts to labelled events by one fixed rule. Times are microseconds since the epoch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from daews.arrays import Bools, Ints
from daews.episodes.episode import Episode, EpisodeKind
from daews.offline.evaluation.tuning import QUIET_WINDOWS
from daews.offline.scenarios.events import ALL, Event, micros, share_rows

RULE = (
    "An alert is a drift episode, at the time when it first reaches level 2. It matches a drift event with "
    "which a cohort of its shares rows, from the horizon before the onset until the end. It counts for one "
    "event: one under way before one to come, an undetected before a detected one, then the earliest. An "
    "event's first alert detects it, and its later ones are duplicates. Every other alert is false."
)


@dataclass(frozen=True, order=True)
class Alert:
    at: int
    cohorts: tuple[str, ...] = (ALL,)  # most responsible first


@dataclass(frozen=True)
class AlertMatch:
    alert: Alert
    outcome: Literal["detection", "duplicate", "false"]
    event: Event | None  # for a false alert, the transient, fault or false precursor that it followed


def alerts_of(episodes: Iterable[Episode], kind: EpisodeKind = "drift") -> list[Alert]:
    """Returns an alert for each notification of the episodes of this kind, oldest first."""
    alerts = [
        Alert(micros(fired_at), tuple(episode.cohorts))
        for episode in episodes
        if episode.kind == kind
        for fired_at, _ in episode.firing
    ]
    return sorted(alerts, key=lambda alert: alert.at)


def alerts_from(flags: Bools, ends: Ints, cohorts: Sequence[str]) -> list[Alert]:
    """Returns an alert for each run of flags [window, cohort], for a method that has no episodes."""
    flagged = np.flatnonzero(flags.any(axis=1))
    firsts = flagged[np.diff(flagged, prepend=-QUIET_WINDOWS - 1) > QUIET_WINDOWS]
    return [Alert(int(ends[window]), tuple(compress(cohorts, flags[window]))) for window in firsts]


def covers(event: Event, alert: Alert, before: int = 0, after: int = 0) -> bool:
    """Says whether an alert falls within an event's cohorts and its time, widened by the two margins."""
    in_time = micros(event.onset) - before <= alert.at <= micros(event.end) + after
    return in_time and share_rows(event.cohorts, alert.cohorts)


def match(alerts: Iterable[Alert], events: Sequence[Event], horizon: int) -> list[AlertMatch]:
    """Matches each alert by RULE, in order of time."""
    matches: list[AlertMatch] = []
    detected: set[Event] = set()
    for alert in sorted(alerts):
        candidates = [
            candidate
            for candidate in events
            if candidate.is_drift and covers(candidate, alert, before=horizon)
        ]
        if candidates:
            event = min(
                candidates,
                key=lambda candidate: (
                    micros(candidate.onset) > alert.at,
                    candidate in detected,
                    candidate.onset,
                ),
            )
            matches.append(AlertMatch(alert, "duplicate" if event in detected else "detection", event))
            detected.add(event)
        else:
            other_events = (
                candidate
                for candidate in events
                if not candidate.is_drift and covers(candidate, alert, after=horizon)
            )
            matches.append(AlertMatch(alert, "false", next(other_events, None)))
    return matches
