"""Ranks warnings by how soon somebody must look at them."""

from collections.abc import Iterable

from daews.review.documents import WarningRecord
from daews.review.history import SILENCING


def urgency(record: WarningRecord) -> int:
    """Gives 5 for a rollback that is due, 0 for a warning that has ended or is silenced, and else a level.

    An incident and measured harm rank with confirmed drift, because they cannot wait as emerging drift can.
    A warning that has settled, or whose data is back to normal, ranks with a weak signal.
    """
    warning = record.warning
    if any(action.rollback_due for action in record.actions):
        return 5
    if warning.resolved_at or record.standing in SILENCING:
        return 0
    if record.is_subsiding:
        return 1
    if record.level >= 3:
        return record.level
    if warning.is_settled or record.level < 2:
        return 1
    return 3 if warning.kind == "quality" or record.impact.verdict == "harmful" else 2


def most_urgent_first(records: Iterable[WarningRecord]) -> list[WarningRecord]:
    """Of warnings that are equally urgent, the higher level comes first, and else they keep their order."""
    return sorted(records, key=lambda record: (-urgency(record), -record.level))
