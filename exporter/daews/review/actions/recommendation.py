"""Recommends an action for a warning. Only a person can authorize it."""

from daews.config.review import ADAPTIVE, ActionName
from daews.config.schema import Model
from daews.episodes.episode import Resolution
from daews.review.actions.gates import GateInputs
from daews.review.documents import FLAGS, Action, Proposal, Recommendation, WarningRecord
from daews.review.episode_kinds import is_weak_signal

_REASONS_BY_RESOLUTION: dict[Resolution, str] = {
    "recovered": "The warning has ended: the data is back to normal.",
    "retired": "The warning ended because its model or cohort is gone, and not because it recovered.",
    "paused": "The warning ended because its windows were paused. A change that outlasts the pause returns.",
    "reset": "The warning ended because the reference or the config changed. A change that remains returns.",
    "superseded": "The warning ended because a newer one took its place, and not because it recovered.",
}
# The diagnoses in which the features are unchanged, so that recalibrating the model may be enough.
_OUTPUT_DIAGNOSES = ("prediction", "cohort_mix", "label")


def recommend(model: Model, gate_inputs: GateInputs, proposal: Proposal | None) -> Recommendation:
    """`proposal` is the reference that accepting the warning has asked for, while that waits."""
    action, reason = _after_decisions(gate_inputs.record, proposal) or _choose(model, gate_inputs)
    if flag := _covering_flag(gate_inputs.record, action):
        action, reason = "investigate", f"The flag {flag.action} is up. Find the cause, and then lower it."
    elif flag := _needless_flag(gate_inputs.record):
        reason += f" The flag {flag.action} stays up until an approver lowers it."
    return Recommendation(action=action, reason=reason)


def _after_decisions(record: WarningRecord, proposal: Proposal | None) -> tuple[ActionName, str] | None:
    """Returns the advice that follows from what people have set in motion, if they have."""
    for action in record.actions:
        if action.rollback_due:
            return "rollback", f"After the {action.action}, {action.rollback_due}."
    if record.warning.resolved_at or record.is_subsiding or record.level == 4:
        return None
    for action in reversed(record.actions):
        if action.live and action.action in (*ADAPTIVE, "rollback"):
            if action.problem:
                return "investigate", f"The {action.action} is authorized, but its hand-off has a problem."
            stage = "is on its way" if action.state == "pending" else "is being followed up"
            return "observe", f"The {action.action} is authorized, and {stage}."
    if proposal and record.standing != "data_issue":
        waits_for = "an approver" if proposal.is_ready else "its checks to pass"
        return "observe", f"It was accepted, and reference version {proposal.version} waits for {waits_for}."
    return None


def _covering_flag(record: WarningRecord, advised: ActionName) -> Action | None:
    """Returns the raised flag that has done what would be advised."""
    for action in record.actions:
        covers = action.action == "abstain" or set(record.cohorts) <= set(action.cohorts)
        if advised in FLAGS and action.action in FLAGS and action.live and covers:
            return action
    return None


def _needless_flag(record: WarningRecord) -> Action | None:
    """Returns a flag that is still up, although the change is over."""
    is_over = record.warning.resolved_at or record.is_subsiding
    return next((each for each in record.actions if is_over and each.action in FLAGS and each.live), None)


def _choose(model: Model, gate_inputs: GateInputs) -> tuple[ActionName, str]:
    """Returns the action and its reason. The first rule that applies decides."""
    record, episode = gate_inputs.record, gate_inputs.record.warning
    in_some_cohorts = "all" not in record.cohorts
    if episode.resolved_at:
        return "observe", _REASONS_BY_RESOLUTION[episode.resolution or "recovered"]
    if record.is_subsiding:
        return "observe", "The newest windows are back to normal, and the warning ends once that has lasted."
    if record.level == 4:
        if in_some_cohorts:
            return "isolate", "A boundary is crossed in some cohorts only; take them out of service."
        if model.risk == "high":
            return "abstain", "A boundary is crossed for the whole of a high-risk model."
        return "escalate", "A boundary is crossed for the whole model."
    if record.standing == "dismiss":
        return "observe", "A reviewer dismissed it; it returns if it grows or spreads."
    if episode.kind == "quality" or record.standing == "data_issue":
        if model.risk == "high":
            return "escalate", "A high-risk model runs on unreliable data, so its safety is unknown."
        return "investigate", "Mend the data first; a model must not adapt to a fault."
    if is_weak_signal(episode):
        return "sample", "The signal is weak; more evidence is being kept."
    if record.standing != "confirm" and episode.is_settled:
        if record.impact.verdict == "harmful":
            return "observe", "It has stopped growing, but the loss is up. See the other warnings first."
        return "observe", "It has stopped growing, and no harm is known. Accept it if it is the new normal."
    if record.level <= 1:
        return "observe", "It did not fire, because the labels or another warning speak for it."
    if record.standing != "confirm":
        return "investigate", "A reviewer must decide whether this is a lasting change."
    failed = {gate.name for gate in gate_inputs.adaptation_gates() if not gate.passed}
    if "quality" in failed:
        action_now: ActionName = "escalate" if model.risk == "high" else "investigate"
        return action_now, "The drift is confirmed, but the data is not fit to adapt to."
    if gate_inputs.status.is_break(episode):
        return "investigate", "The change is confined to a segment. Check the source of those rows."
    if failed & {"uncertainty", "confidence"}:
        return "sample", "The drift is confirmed, but its size is too uncertain to adapt to."
    if not model.reversible:
        return "escalate", "The drift is confirmed, and the model's decisions cannot be undone."
    if episode.diagnosis in _OUTPUT_DIAGNOSES:
        return "recalibrate", "The drift is confirmed, in the mix or the outputs and not in the features."
    if in_some_cohorts:
        return "fine-tune", "The drift is confirmed, in some cohorts only."
    return "retrain", "The drift is confirmed, across the whole model."
