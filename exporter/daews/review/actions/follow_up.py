"""Measures how performance changed after an action, and decides whether a rollback is due."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import numpy as np
import scipy

from daews.arrays import Floats
from daews.config.review import ADAPTIVE, ActionName, RollbackCondition
from daews.episodes.episode import instant
from daews.review.documents import FLAGS, Action, FollowUp, MeasuredChange
from daews.review.model_status import ModelStatus
from daews.review.tuning import FALSE_ROLLBACK_PROBABILITY, MIN_FOLLOW_UP_WINDOWS
from daews.store.actions import Measures

_HIGHER_IS_BETTER = ("accuracy", "f1", "auroc")


def start_follow_up(action: ActionName, status: ModelStatus) -> FollowUp | None:
    """Returns none for a routine action, which changes nothing that could be measured."""
    if action not in (*ADAPTIVE, "rollback", *FLAGS):
        return None
    return FollowUp(
        since=instant(status.monitor.window_end or 0),
        window=status.monitor.windows_closed,
        critical_before=status.critical_episodes,
    )


def update_follow_up(
    action: Action,
    follow_up: FollowUp,
    status: ModelStatus,
    performance: Mapping[int, Measures],
    onset: datetime,
    follow_windows: int,
) -> FollowUp:
    """Compares the windows after the action with those between the drift's `onset` and the action.

    Those are what a rollback would return to. `performance` is keyed by each window's end, oldest first.
    """
    earlier = [end for end in performance if instant(end) <= follow_up.since]
    later = [end for end in performance if instant(end) > follow_up.since]
    drifted_windows = sum(instant(end) > onset for end in earlier)
    windows_before = min(max(drifted_windows, MIN_FOLLOW_UP_WINDOWS), follow_windows)
    before = [performance[end] for end in earlier[-windows_before:]]
    # The first later window holds rows from both sides of the action.
    after = [performance[end] for end in later[1 : follow_windows + 1]]
    changes = compare(before, after)

    is_recent = status.monitor.windows_closed - follow_up.window <= follow_windows
    rollback_due = follow_up.rollback_due
    if rollback_due is None and action.action in ADAPTIVE:
        newly_critical = [
            warning for warning in status.critical_episodes if warning not in follow_up.critical_before
        ]
        if is_recent and newly_critical:
            rollback_due = f"a boundary was crossed (warning {newly_critical[0]})"
        else:
            rollback_due = rollback_reason(action.retained.rollback_when, changes, follow_windows)

    expects_labels = bool(performance) or status.monitors_labels
    done = len(after) >= follow_windows if expects_labels else not is_recent
    return follow_up.model_copy(update={"changes": changes, "rollback_due": rollback_due, "done": done})


def compare(before: Iterable[Measures], after: Iterable[Measures]) -> list[MeasuredChange]:
    """Returns the change of each measure in each cohort, with the whole model first."""
    series_before, series_after = _series(before), _series(after)
    shared = sorted(series_before.keys() & series_after.keys(), key=lambda key: (key[0] != "all", key))
    changes = []
    for cohort, measure in shared:
        old, new = np.array(series_before[cohort, measure]), np.array(series_after[cohort, measure])
        change = MeasuredChange(
            cohort=cohort,
            measure=measure,
            before=old.mean(),
            after=new.mean(),
            change=new.mean() - old.mean(),
            standard_error=_standard_error(old, new),
            windows_before=len(old),
            windows_after=len(new),
        )
        changes.append(change)
    return changes


def _standard_error(old: Floats, new: Floats) -> float | None:
    """The error comes from the spread between windows, since the rows of one window move together."""
    if min(len(old), len(new)) < MIN_FOLLOW_UP_WINDOWS:
        return None
    pooled_variance = (old.var() * len(old) + new.var() * len(new)) / (len(old) + len(new) - 2)
    return float(np.sqrt(pooled_variance * (1 / len(old) + 1 / len(new))))


def rollback_reason(
    conditions: Sequence[RollbackCondition], changes: Sequence[MeasuredChange], looks: int
) -> str | None:
    """Describes the first measure that is worse by more than a condition allows and than chance explains.

    Each test is a one-sided t-test, with a Bonferroni correction for all tests at each of the `looks`.
    """
    tests = [
        (condition, change)
        for change in changes
        for condition in conditions
        if condition.measure == change.measure and condition.cohort in (None, change.cohort)
    ]
    for condition, change in tests:
        if change.standard_error is None:
            continue
        worsening = -change.change if change.measure in _HIGHER_IS_BETTER else change.change
        degrees_of_freedom = change.windows_before + change.windows_after - 2
        significance = FALSE_ROLLBACK_PROBABILITY / (len(tests) * looks)
        critical_t = scipy.special.stdtrit(degrees_of_freedom, 1 - significance)
        if worsening > max(condition.worse_by * abs(change.before), critical_t * change.standard_error):
            return f"{change.measure} in {change.cohort} went from {change.before:.3g} to {change.after:.3g}"
    return None


def _series(windows: Iterable[Measures]) -> dict[tuple[str, str], list[float]]:
    """Returns the values of successive windows, by cohort and measure."""
    series = defaultdict(list)
    for window in windows:
        for cohort, measures in window.items():
            for measure, value in measures.items():
                series[cohort, measure].append(value)
    return series
