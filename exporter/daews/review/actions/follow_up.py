"""How performance changed after an action, and whether that calls for a rollback."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import numpy as np
import scipy

from daews.config.review import ADAPTIVE, ActionName, RollbackCondition
from daews.episodes.episode import instant
from daews.review.model_status import ModelStatus
from daews.review.records import FLAGS, Action, FollowUp, MeasuredChange
from daews.store.actions import Measures

_HIGHER_IS_BETTER = ("accuracy", "f1", "auroc")
_FEWEST_WINDOWS = 3
_FALSE_ALARMS = 0.05  # for one action, shared among its conditions, cohorts and windows


def start_follow_up(action: ActionName, gauges: ModelStatus) -> FollowUp | None:
    if action not in (*ADAPTIVE, "rollback", *FLAGS):
        return None
    return FollowUp(since=instant(gauges.event_time), window=gauges.windows, critical_before=gauges.critical)


def follow(
    action: Action,
    follow_up: FollowUp,
    gauges: ModelStatus,
    past: Mapping[int, Measures],
    onset: datetime,
    windows: int,
) -> FollowUp:
    """The comparison is with the windows since the drift's `onset`, as that is what a rollback returns to."""
    earlier = [(instant(end), measures) for end, measures in past.items() if instant(end) <= follow_up.since]
    drifted = sum(end > onset for end, _ in earlier)
    before = [measures for _, measures in earlier[-min(max(drifted, _FEWEST_WINDOWS), windows) :]]
    # The first later window holds rows from both sides of the action.
    after = [measures for end, measures in past.items() if instant(end) > follow_up.since][1 : windows + 1]
    changes = compare(before, after)
    recent = gauges.windows - follow_up.window <= windows
    due = follow_up.rollback_due
    if due is None and action.action in ADAPTIVE:
        crossed = [id for id in gauges.critical if recent and id not in follow_up.critical_before]
        due = met(action.retained.rollback_when, changes, windows)
        due = f"a boundary was crossed (warning {crossed[0]})" if crossed else due
    done = len(after) >= windows if past or gauges.outcome_time is not None else not recent
    return follow_up.model_copy(update={"changes": changes, "rollback_due": due, "done": done})


def compare(before: Iterable[Measures], after: Iterable[Measures]) -> list[MeasuredChange]:
    """The error comes from the spread between windows, since the rows of one window move together."""
    old, new = _series(before), _series(after)
    changes = []
    for cohort, measure in sorted(old.keys() & new.keys(), key=lambda key: (key[0] != "all", key)):
        a, b = np.array(old[cohort, measure]), np.array(new[cohort, measure])
        error = None
        if min(len(a), len(b)) >= _FEWEST_WINDOWS:
            variance = (a.var() * len(a) + b.var() * len(b)) / (len(a) + len(b) - 2)
            error = float(np.sqrt(variance * (1 / len(a) + 1 / len(b))))
        change = MeasuredChange(
            cohort=cohort,
            measure=measure,
            before=a.mean(),
            after=b.mean(),
            change=b.mean() - a.mean(),
            standard_error=error,
            windows_before=len(a),
            windows_after=len(b),
        )
        changes.append(change)
    return changes


def met(conditions: Sequence[RollbackCondition], changes: Sequence[MeasuredChange], looks: int) -> str | None:
    """The first measure that is worse by more than a condition allows, and by more than chance explains."""
    tests = [
        (condition, change)
        for change in changes
        for condition in conditions
        if condition.measure == change.measure and condition.cohort in (None, change.cohort)
    ]
    for condition, change in tests:
        if change.standard_error is None:
            continue
        worse = -change.change if change.measure in _HIGHER_IS_BETTER else change.change
        freedom = change.windows_before + change.windows_after - 2
        chance = change.standard_error * scipy.special.stdtrit(
            freedom, 1 - _FALSE_ALARMS / (len(tests) * looks)
        )
        if worse > max(condition.worse_by * abs(change.before), chance):
            return f"{change.measure} in {change.cohort} went from {change.before:.3g} to {change.after:.3g}"
    return None


def _series(windows: Iterable[Measures]) -> dict[tuple[str, str], list[float]]:
    series = defaultdict(list)
    for window in windows:
        for cohort, measures in window.items():
            for measure, value in measures.items():
                series[cohort, measure].append(value)
    return series
