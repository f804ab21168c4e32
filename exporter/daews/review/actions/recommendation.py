"""The action that a warning recommends. daews never carries one out unasked."""

from daews.config.review import ADAPTIVE, ActionName
from daews.config.schema import Model
from daews.episodes.episode import Resolution
from daews.review.actions.gates import GateInputs
from daews.review.records import Recommendation

ENDINGS: dict[Resolution, str] = {
    "recovered": "The warning has ended: the data is back to normal.",
    "retired": "The warning ended because its model or cohort is gone, and not because it recovered.",
    "paused": "The warning ended because its windows were paused. A change that outlasts the pause returns.",
    "reset": "The warning ended because the reference or the config changed. A change that remains returns.",
}
_ONLY_THE_OUTPUT = ("prediction", "cohort_mix", "label")


def recommend(model: Model, situation: GateInputs) -> Recommendation:
    action, reason = _choose(model, situation)
    return Recommendation(action=action, reason=reason)


def _choose(model: Model, situation: GateInputs) -> tuple[ActionName, str]:
    record, episode = situation.record, situation.record.warning
    local = "all" not in episode.cohorts
    for action in record.actions:
        if action.live and action.follow_up and action.follow_up.rollback_due:
            return "rollback", f"After the {action.action}, {action.follow_up.rollback_due}."
    if episode.resolved_at:
        return "observe", ENDINGS[episode.resolution or "recovered"]
    if episode.level == 4:
        if local:
            return "isolate", "A boundary is crossed in some cohorts only; take them out of service."
        if model.risk == "high":
            return "abstain", "A boundary is crossed for the whole of a high-risk model."
        return "escalate", "A boundary is crossed for the whole model."
    if record.standing == "dismiss":
        return "observe", "A reviewer dismissed it; it returns if the effect grows."
    if episode.kind == "quality" or record.standing == "data_issue":
        if model.risk == "high":
            return "escalate", "A high-risk model runs on unreliable data, so its safety is unknown."
        return "investigate", "Mend the data first; a model must not adapt to a fault."
    if record.level <= 1:
        return "sample", "The signal is weak; more evidence is being kept."
    if record.standing != "confirm":
        return "investigate", "A reviewer must decide whether this is a lasting change."
    if any(each.action in ADAPTIVE and each.live and each.problem is None for each in record.actions):
        return "observe", "An adaptation is authorized, and is being followed up."
    failed = {check.name for check in situation.readiness() if not check.passed}
    if "quality" in failed:
        action_now: ActionName = "escalate" if model.risk == "high" else "investigate"
        return action_now, "The drift is confirmed, but the data is not fit to adapt to."
    if failed & {"uncertainty", "confidence"}:
        return "sample", "The drift is confirmed, but its size is too uncertain to adapt to."
    if not model.reversible:
        return "escalate", "The drift is confirmed, and the model's decisions cannot be undone."
    if episode.diagnosis in _ONLY_THE_OUTPUT:
        return "recalibrate", "The drift is confirmed, in the mix or the outputs and not in the features."
    if local:
        return "fine-tune", "The drift is confirmed, in some cohorts only."
    return "retrain", "The drift is confirmed, across the whole model."
