"""The sentences that say what an action will do and how its hand-off stands, for pages, API and CLI."""

from datetime import datetime
from zoneinfo import ZoneInfo

from daews.config.nearest import listing
from daews.review.actions.planning import ActionPlan
from daews.review.documents import FLAGS, Action

_MOST_COHORTS = 8


def describe_plan(plan: ActionPlan, zone: str) -> str:
    """Says what authorizing would do. Times are given in the time zone."""
    if plan.repeats:
        flag = ", and its flag is up" if plan.action in FLAGS else ""
        return f"Nothing new: {_name(plan.repeats, zone)} stands already{flag}."
    if plan.action == "rollback":
        sentences = _describe_rollback(plan, zone)
    else:
        sentences = [_describe_request(plan)]
        sentences += [f"It comes on top of {_name(other, zone)}." for other in plan.overlaps]
    sent = f"It is sent to {plan.target}." if plan.target else "It is only recorded, as no webhook takes it."
    return " ".join([*sentences, sent])


def describe_hand_off(action: Action) -> str:
    """Says whether the target has the action. Nothing is called unsent that it may have received."""
    target, attempts = action.target, action.unconfirmed_attempts
    if action.state == "delivered":
        return f"Delivered to {target}."
    if action.state == "recorded":
        return "Recorded only: no webhook takes it."
    if action.state == "pending" and not action.closed_at:
        state = f"On its way to {target}."
        if not action.problem:  # the first attempt is still waiting for its answer
            return state
    elif action.state == "blocked":
        state = "A gate blocked further attempts." if action.attempts else "Blocked before its hand-off."
    else:
        state = "No further attempt is made." if attempts else f"Not delivered to {target}."
    if not attempts:
        return state
    times = "once" if attempts == 1 else f"{attempts} times"
    return f"{state} The target, {target}, may have it: it was sent {times} without a clear answer."


def _describe_request(plan: ActionPlan) -> str:
    where = "the whole model" if "all" in plan.cohorts else listing(plan.cohorts, _MOST_COHORTS)
    if plan.action in FLAGS:
        return f"Raises the flag {plan.action} for {where}, until an approver lowers it."
    if plan.action in ("observe", "sample", "investigate"):
        return f"Notes the decision to {plan.action}, and leaves the alert as it is."
    if plan.action == "escalate":
        return f"Escalates the change in {where}."
    back = f" A rollback would return to {plan.previous_version}." if plan.previous_version else ""
    return f"Asks to {plan.action} the model, for the change in {where}.{back}"


def _describe_rollback(plan: ActionPlan, zone: str) -> list[str]:
    version = plan.previous_version or "its previous version, which daews does not know"
    if plan.reverts:
        sentences = [f"Undoes {_name(plan.reverts, zone)}, and returns the model to {version}."]
    else:
        sentences = [f"Returns the model to {version}. No adaptation is undone."]
    sentences += [f"It withdraws {_name(other, zone)}, which is on its way." for other in plan.withdraws]
    sentences += [f"Check {_name(other, zone)}, which came later and stays open." for other in plan.overlaps]
    return sentences


def _name(action: Action, zone: str) -> str:
    deployed = f", deployed as {action.deployed_version}" if action.deployed_version else ""
    about = f"warning {action.warning}{deployed}"
    return f"the {action.action} that {action.by} authorized on {_in_zone(action.at, zone)} ({about})"


def _in_zone(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}"
