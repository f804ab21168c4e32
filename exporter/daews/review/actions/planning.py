"""Works out what authorizing an action would do, so that the same plan is shown and then carried out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from daews.config.review import ADAPTIVE, ActionName
from daews.config.schema import Model
from daews.review.actions.gates import previous_version
from daews.review.documents import FLAGS, Action, WarningRecord
from daews.review.errors import InvalidError
from daews.review.forms import NO_ADAPTATION

# A request for the same action within this time is taken for a repeat.
_REPEAT_INTERVAL = timedelta(minutes=1)


@dataclass(frozen=True)
class ActionPlan:
    action: ActionName
    cohorts: list[str]
    target: str | None  # the webhook
    previous_version: str | None  # of the model, to which a rollback returns
    repeats: Action | None  # the action that stands already, so that nothing new is recorded
    reverts: Action | None  # the adaptation that a rollback undoes
    withdraws: list[Action]  # the other adaptations that a rollback stops on their way
    overlaps: list[Action]  # other adaptations: those under way, or for a rollback those that came later


def plan_action(
    model: Model,
    record: WarningRecord,
    actions: Sequence[Action],
    name: ActionName,
    reverts: str | None = None,
) -> ActionPlan:
    """`actions` are all of the model's, oldest first. `reverts` is as in the form."""
    if name == "rollback":
        return _plan_rollback(model, record, actions, reverts)
    under_way = [action for action in actions if name in ADAPTIVE and action.is_adaptation_under_way]
    return ActionPlan(
        action=name,
        cohorts=record.cohorts,
        target=model.review.target(name),
        previous_version=previous_version(record),
        repeats=_standing_action(record, name),
        reverts=None,
        withdraws=[],
        overlaps=under_way,
    )


def _plan_rollback(
    model: Model, record: WarningRecord, actions: Sequence[Action], reverts: str | None
) -> ActionPlan:
    rollbacks = {action.reverts: action for action in actions if action.reverts and not action.is_abandoned}
    adaptations = [action for action in actions if action.action in ADAPTIVE and not action.is_abandoned]
    if reverts is None:
        repeats = _standing_action(record, "rollback")
        undone = _default_to_revert(record, adaptations, set(rollbacks))
        if repeats and undone and undone.entry < repeats.entry:
            undone = next((action for action in adaptations if action.id == repeats.reverts), None)
    else:
        undone = next((action for action in adaptations if action.id == reverts), None)
        if undone is None and reverts != NO_ADAPTATION:
            raise InvalidError(f"`reverts` must name an adaptation of {model.name} that may have gone out")
    others = [action for action in adaptations if action is not undone and action.id not in rollbacks]
    pending = [action for action in others if action.state == "pending" and not action.closed_at]
    return ActionPlan(
        action="rollback",
        cohorts=undone.cohorts if undone else record.cohorts,
        target=model.review.target("rollback"),
        previous_version=undone.retained.previous_model_version if undone else previous_version(record),
        repeats=rollbacks.get(undone.id) if undone else _standing_action(record, "rollback"),
        reverts=undone,
        withdraws=pending,
        overlaps=[each for each in others if undone and each.entry > undone.entry and each not in pending],
    )


def _default_to_revert(record: WarningRecord, adaptations: list[Action], reverted: set[str]) -> Action | None:
    """A warning's own adaptations are the only ones that it undoes unasked, if it has any."""
    own = [action for action in adaptations if action.warning == record.warning.id]
    candidates = own or [action for action in adaptations if action.follow_up]
    standing = [action for action in candidates if action.id not in reverted]
    due = [action for action in standing if action.rollback_due]
    return next(reversed(due or standing or own), None)


def _standing_action(record: WarningRecord, name: ActionName) -> Action | None:
    """Returns the warning's action that a request for this one would only ask for again."""
    for action in record.actions:
        if action.action != name or action.closed_at:
            continue
        if name == "isolate" and not set(record.cohorts) <= set(action.cohorts):
            continue  # the warning has spread since
        if action.state in ("blocked", "failed"):
            continue  # a new action tries the hand-off again
        is_recent = datetime.now(UTC) - action.at < _REPEAT_INTERVAL
        if action.state == "pending" or name in FLAGS or is_recent:
            return action
    return None
