"""Notices a form that repeats the last one, or that was filled in before the warning last changed."""

from collections.abc import Collection, Mapping, Sequence

from daews.config.nearest import listing
from daews.review.entry_wording import entry_title
from daews.review.errors import ConflictError, InvalidError
from daews.store.access.roles import SYSTEM, Actor
from daews.store.audit import AuditEntry

# These leave a decision as good as it was.
_ROUTINE_EVENTS = {
    "action.refused",
    "action.retrying",
    "action.delivered",
    "action.held",
    "action.followed_up",
}
_MOST_NAMED = 3


def check_unchanged(entries: Sequence[AuditEntry], seen_version: int | None) -> None:
    """Raises ConflictError if there is news since the version that was seen. Entries come oldest first."""
    if seen_version is None:
        return
    if seen_version > len(entries):
        raise InvalidError(f"`seen_version` is {seen_version}, but the newest version is {len(entries)}")
    if news := [entry for entry in entries[seen_version:] if _is_news(entry)]:
        changes = "; ".join(map(_describe, news[-_MOST_NAMED:]))
        raise ConflictError(
            f"the warning has changed since you saw it: {changes}. Nothing was recorded. "
            f"Look at its version {len(entries)}, and send this again if it still holds"
        )


def check_cohorts(cohorts: Collection[str], seen: Collection[str] | None) -> None:
    """A warning's cohorts can change without a new version, so a form names those that it showed."""
    if seen is not None and set(seen) != set(cohorts):
        raise ConflictError(
            f"the action would now be for {listing(cohorts)}, and not for {listing(seen)}. "
            "Nothing was recorded. Send this again if it still holds"
        )


def repeated_entry(
    entries: Sequence[AuditEntry], actor: Actor, event: str, fields: Mapping[str, object]
) -> AuditEntry | None:
    """Returns the last entry with news, if this person would only make the same one again."""
    last = next(filter(_is_news, reversed(entries)), None)
    if last and (last.actor, last.event) == (actor.name, event) and fields.items() <= last.detail.items():
        return last
    return None


def _is_news(entry: AuditEntry) -> bool:
    if entry.event == "warning.changed":
        return "notification" in entry.detail or entry.detail.get("impact") == "harmful"
    return entry.event not in _ROUTINE_EVENTS


def _describe(entry: AuditEntry) -> str:
    title = entry_title(entry)
    by = "" if entry.actor == SYSTEM.name else f" ({entry.actor})"
    return f"{title[0].lower()}{title[1:]}{by}"
