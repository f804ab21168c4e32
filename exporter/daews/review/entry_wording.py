"""Says in a few words what an entry of the audit log records."""

from daews.store.audit import AuditEntry

_TITLES = {
    "review.confirm": "Confirmed the drift",
    "review.dismiss": "Dismissed the warning",
    "review.data_issue": "Called it a data issue",
    "review.accept": "Proposed the new regime as the reference",
    "warning.raised": "The warning was raised",
    "warning.reopened": "The warning outgrew its review",
}
_REFERENCE_TITLES = {
    "requested": "Asked for reference version {}",
    "proposed": "Proposed reference version {}",
    "approved": "Approved reference version {}",
    "withdrawn": "Withdrew reference version {}",
    "rolled_back": "Rolled the reference back, as version {}",
    "refused": "An approval of reference version {} was blocked",
}
_WHY_FIRED = {"grew": "because it grew", "spread": "because it spread", "harm": "because the loss rose"}


def entry_title(entry: AuditEntry) -> str:
    topic, _, event = entry.event.partition(".")
    detail = entry.detail
    if entry.event in _TITLES:
        return _TITLES[entry.event]
    if topic == "warning":
        return _warning_title(event, entry)
    if topic == "reference" and event in _REFERENCE_TITLES:
        return _REFERENCE_TITLES[event].format(entry.subject.removeprefix("v"))
    if entry.event == "validation.recorded":
        return f"Recorded a validation that {'passed' if detail['passed'] else 'failed'}"
    if entry.event == "action.rollback_due":
        return f"A rollback of the {detail['action']} is due"
    if topic == "action":
        topic = detail["action"]
    return f"{topic} {event}".replace("_", " ").capitalize()


def _warning_title(event: str, entry: AuditEntry) -> str:
    detail = entry.detail
    if event == "explained":
        return f"Put reference version {detail['reference_version']} in force, which explains the warning"
    if event == "resolved":
        return "The warning ended" + (f": {detail['resolution']}" if "resolution" in detail else "")
    if detail.get("settled"):
        return "The warning settled"
    if "notification" in detail:
        again = " again" if detail["notification"] > 1 else ""
        why = _WHY_FIRED.get(detail["fired_because"], f"at level {detail['level']}")
        return f"The warning fired{again}, {why}"
    if "impact" in detail:
        return f"The impact is now {detail['impact']}"
    return "The warning's description changed"
