"""Checks past decisions against a new snapshot: it reopens warnings that have grown, and follows up actions.

Reconciling twice, as two replicas may, changes nothing.
"""

import sqlalchemy as sa

from daews.config.schema import Model
from daews.review import history, paused_windows
from daews.review.actions.follow_up import update_follow_up
from daews.review.actions.storage import change_action, read_actions, save_action
from daews.review.documents import WarningRecord
from daews.review.model_status import ModelStatus
from daews.review.tuning import MAX_REGROWTH_UNCERTAINTY, REGROWTH_STANDARD_ERRORS
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.actions import Measures, read_performance, trim_performance
from daews.store.database import Store
from daews.store.episodes import open_episodes, read_episode
from daews.store.pauses import read_pauses


def reconcile(store: Store, model: Model, status: ModelStatus) -> None:
    with store.writing() as connection:
        audit.lock(connection)
        _reopen_grown_warnings(connection, model, status)
        _follow_up_actions(connection, model, status)
        # Trimming comes last, because more windows may get their labels at once than are kept.
        trim_performance(connection, model.name)


def _reopen_grown_warnings(connection: sa.Connection, model: Model, status: ModelStatus) -> None:
    """Applies `review.regrowth`. It also covers a fault whose share grows, which does not fire again."""
    for episode in open_episodes(connection, model.name):
        record = history.read_record(connection, episode)
        if record.standing in history.SILENCING and (growth := _growth(model, record, status)):
            audit.append(
                connection, SYSTEM, history.REOPENED, model=model.name, subject=episode.id, detail=growth
            )


def _growth(model: Model, record: WarningRecord, status: ModelStatus) -> dict[str, float] | None:
    """Returns the effects at the review and now, if the warning has grown by enough to reopen."""
    episode = record.warning
    effect = status.effect(episode)
    if effect is None:
        return None
    effect_at_review = history.deciding_review(record.reviews).effect or 0
    uncertainty = 0.0
    if episode.kind == "drift":
        # The smoothed effect is still catching up when a warning is new, so the findings count too.
        findings = [abs(finding.effect or 0) for finding in episode.evidence]
        effect_at_review = max([effect_at_review, *findings])
        uncertainty = min(status.uncertainty(episode) or 0, MAX_REGROWTH_UNCERTAINTY)
    standard_error = effect * uncertainty / (1 - uncertainty)
    margin = max(model.min_effect, REGROWTH_STANDARD_ERRORS * standard_error)
    if effect > max(effect_at_review * model.review.regrowth, effect_at_review + margin):
        return {"effect_at_review": effect_at_review, "effect": effect}
    return None


def _follow_up_actions(connection: sa.Connection, model: Model, status: ModelStatus) -> None:
    performance = None  # read only if an action needs it
    for action in read_actions(connection, model=model.name, live=True):
        before = action.follow_up
        if before is None or before.done:
            continue
        if performance is None:
            paused = paused_windows.pause_spans(read_pauses(connection, model.name))
            performance = paused_windows.unpaused_performance(
                read_performance(connection, model.name), paused, model
            )
        episode = read_episode(connection, action.warning)
        onset = episode.since if episode else before.since
        # Once the drifting cohort has retired, the whole model improves whatever the action did.
        cohort_retired = episode is not None and episode.resolution == "retired"
        compared = _without_whole_model(performance) if cohort_retired else performance
        after = update_follow_up(action, before, status, compared, onset, model.review.follow_windows)
        if after.rollback_due != before.rollback_due:
            change_action(connection, action, SYSTEM, "action.rollback_due", follow_up=after)
        elif after.done:
            change_action(connection, action, SYSTEM, "action.followed_up", follow_up=after)
        elif after != before:
            save_action(connection, action.model_copy(update={"follow_up": after}))


def _without_whole_model(performance: dict[int, Measures]) -> dict[int, Measures]:
    return {
        end: {cohort: measures for cohort, measures in window.items() if cohort != "all"}
        for end, window in performance.items()
    }
