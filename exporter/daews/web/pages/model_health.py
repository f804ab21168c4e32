"""Says in a word whether a model is healthy, and why. What daews could not look at is never healthy."""

from collections.abc import Sequence
from dataclasses import dataclass

from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.isolation import FitError
from daews.report.replay_result import plural
from daews.review.documents import WarningRecord
from daews.review.episode_kinds import is_weak_signal
from daews.review.model_status import ModelStatus
from daews.review.urgency import urgency
from daews.store.pauses import StoredPause
from daews.store.status import ModelProgress
from daews.windows.cohorts import ALL

_LEAST_URGENCY_TO_ACT = 2
_OVERDUE_WINDOWS = 3
# These rank between the urgencies of warnings.
_FAILING, _UNKNOWN = 3.5, 1.5


@dataclass(frozen=True)
class ModelHealth:
    verdict: str
    reason: str
    style: str  # the class that gives its colour
    urgency: float
    is_from_warning: bool = False  # the reason is the summary of the most urgent warning


def model_health(
    model: Model,
    progress: ModelProgress,
    status: ModelStatus,
    open_warnings: Sequence[WarningRecord],
    active_pauses: Sequence[StoredPause],
    now: int,
    fit_failure: FitError | None = None,
) -> ModelHealth:
    """`open_warnings` has the most urgent first."""
    pressing = [record for record in open_warnings if urgency(record) >= _LEAST_URGENCY_TO_ACT]
    if (fit_failure or not progress.healthy) and not (pressing and urgency(pressing[0]) > _FAILING):
        cause = (
            f"It is not scored, as {fit_failure.detail}." if fit_failure else "Evaluation fails; see the log."
        )
        return ModelHealth("Unknown", cause, "unknown", _FAILING)
    if pressing:
        return _needs_attention(pressing)
    if any(not pause.cohorts or ALL in pause.cohorts for pause in active_pauses):
        return ModelHealth("Paused", "Its windows are shown, but not judged.", "paused", _UNKNOWN)
    if reason := _why_unknown(model, progress, status, now):
        return ModelHealth("Unknown", reason, "unknown", _UNKNOWN)
    if changes := sum(not is_weak_signal(record.warning) for record in open_warnings):
        reason = f"Nobody needs to act, but the data is not as it was: {plural(changes, 'open warning')}."
        return ModelHealth("Changed", reason, "l1", 1)
    return ModelHealth("Healthy", "No warning is firing, and the newest window was scored.", "l0", 0)


def _needs_attention(pressing: Sequence[WarningRecord]) -> ModelHealth:
    first = pressing[0]
    style = "quality" if first.warning.kind == "quality" else f"l{max(first.level, 2)}"
    verdict = "Critical" if first.level == 4 else "Needs attention"
    return ModelHealth(verdict, first.summary, style, urgency(first), is_from_warning=True)


def _why_unknown(model: Model, progress: ModelProgress, status: ModelStatus, now: int) -> str | None:
    if progress.last_close_at is None:
        return "The first window is open." if progress.accepted else "No rows have come yet."
    patience = _OVERDUE_WINDOWS * model.window.micros + model.grace_period + MINUTE
    if model.window.micros and now - progress.last_close_at > patience:
        return "No window has closed lately."
    if status.monitor.calibration == "no_reference":
        return "There is no reference yet, so only data quality is checked."
    unscored = status.unscored_cohorts
    if unscored.keys() >= status.monitor.cohorts.keys():
        reason = f" ({unscored[ALL].replace('_', ' ')})" if ALL in unscored else ""
        return f"The newest window was not scored for drift{reason}."
    return None
