"""Works out from past flaws how large a flaw of each kind may be and still be routine."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from daews.quality import tuning
from daews.quality.flaw_patterns import Pattern
from daews.quality.flaws import FlawKind, PastFlaw


def largest_events(flaws: Iterable[PastFlaw], count: int) -> list[PastFlaw]:
    """Returns at most `count` flaws, the largest first. Flaws that began together count as one event."""
    events: list[PastFlaw] = []
    for flaw in sorted(flaws, key=lambda flaw: (-flaw.size, flaw.start)):
        if len(events) == count:
            break
        if all(abs(flaw.start - event.start) > min(event.size, tuning.SAME_EVENT_WITHIN) for event in events):
            events.append(flaw)
    return events


def worth_keeping(flaws: Iterable[PastFlaw]) -> list[PastFlaw]:
    """Drops the flaws that are too small to decide any tolerance."""
    kept = (largest_events(of_kind, tuning.KEPT_FLAWS_OF_A_KIND) for of_kind in _by_kind(flaws).values())
    return [flaw for of_kind in kept for flaw in of_kind]


def allowed_incidents(span: float) -> int:
    """Returns how many of the flaws in a history of this length the budget would have let fire."""
    return min(
        max(round(span / tuning.INCIDENT_BUDGET_PERIOD), tuning.MIN_EVENTS), tuning.KEPT_FLAWS_OF_A_KIND
    )


def budget_size(flaws: Iterable[PastFlaw], allowed: int) -> float:
    """Returns the size that only the `allowed` number of events reached, or 0 if there were fewer."""
    events = largest_events((flaw for flaw in flaws if flaw.pattern == Pattern.ANY), allowed)
    return events[-1].size if len(events) == allowed else 0.0


def like_size(flaws: Sequence[PastFlaw], kind: FlawKind) -> float:
    """Returns the largest size that is like those of the past flaws of this kind; 0 if it is unfamiliar."""
    events = largest_events((flaw for flaw in flaws if flaw.kind == kind), tuning.MIN_EVENTS_OF_A_KIND)
    return tuning.LIKE_SIZED_FACTOR * events[-1].size if len(events) == tuning.MIN_EVENTS_OF_A_KIND else 0.0


def tolerance(flaws: Sequence[PastFlaw], kind: FlawKind, budget: float) -> float:
    """Returns the largest routine size of a kind of flaw, given the `budget_size` that all kinds share."""
    of_model = tuning.BUDGET_SIZE_FACTOR * budget
    own = min(of_model, like_size(flaws, kind))
    if kind.pattern == Pattern.ANY:
        return own
    # A column's flaws are too few to show every pattern, so a small one may have any.
    return max(own, tuning.NEW_PATTERN_SHARE * tolerance(flaws, kind._replace(pattern=Pattern.ANY), budget))


def _by_kind(flaws: Iterable[PastFlaw]) -> dict[FlawKind, list[PastFlaw]]:
    by_kind = defaultdict(list)
    for flaw in flaws:
        by_kind[flaw.kind].append(flaw)
    return by_kind
