"""Builds a warning's record from the audit log, which is the only place that holds its reviews."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from daews.episodes.episode import Episode
from daews.review.actions.storage import read_actions
from daews.review.documents import Action, Review, Validation, WarningRecord
from daews.review.forms import Decision
from daews.store import audit
from daews.store.episodes import CONFIRMED, open_at_level

# The decisions that clear a warning's alert.
SILENCING: tuple[Decision, ...] = ("dismiss", "data_issue")
REOPENED = "warning.reopened"


def signed_fields(entry: audit.AuditEntry) -> dict[str, Any]:
    """Returns the fields of a `Signed` document that come from its audit entry."""
    return {"by": entry.actor, "role": entry.role, "at": entry.at, "entry": entry.number}


def entries_of(connection: sa.Connection, episode: Episode) -> list[audit.AuditEntry]:
    """Returns the audit entries about a warning, oldest first."""
    return audit.read_entries(connection, model=episode.model, subject=episode.id)[::-1]


def read_record(connection: sa.Connection, episode: Episode) -> WarningRecord:
    actions = read_actions(connection, warning=episode.id)
    return build_record(episode, entries_of(connection, episode), actions)


def build_record(
    episode: Episode, entries: Sequence[audit.AuditEntry], actions: list[Action]
) -> WarningRecord:
    """Replays the audit entries, which come oldest first."""
    reviews, validations = [], []
    in_force: Decision | None = None
    for entry in entries:
        if entry.event.startswith("review."):
            review = Review(**entry.detail, **signed_fields(entry))
            reviews.append(review)
            if review.decision != "accept":
                in_force = review.decision
        elif entry.event == "validation.recorded":
            validations.append(Validation(**entry.detail, **signed_fields(entry)))
        elif in_force in SILENCING and _ends_silence(entry, reviews):
            in_force = None
    if episode.resolved_at:
        level = 0
    elif episode.level == CONFIRMED and in_force != "confirm":
        level = 2
    else:
        level = episode.level
    return WarningRecord(
        version=len(entries),
        warning=episode,
        level=level,
        standing=in_force,
        reviews=reviews,
        validations=validations,
        actions=actions,
    )


def _ends_silence(entry: audit.AuditEntry, reviews: Sequence[Review]) -> bool:
    """A dismissal or a data issue holds only for the notification that it answered."""
    has_fired = entry.event.startswith("warning.") and "notification" in entry.detail
    has_risen = entry.event == "warning.changed" and entry.detail["level"] > deciding_review(reviews).level
    return has_fired or has_risen or entry.event == REOPENED


def confirmed_ids(connection: sa.Connection, model: str) -> frozenset[str]:
    """Returns the ids of the model's open warnings whose confirmation is in force."""
    return frozenset(
        episode.id
        for episode in open_at_level(connection, model, CONFIRMED)
        if build_record(episode, entries_of(connection, episode), []).standing == "confirm"
    )


def deciding_review(reviews: Sequence[Review]) -> Review:
    """Returns the newest review that confirmed the warning, dismissed it or called it a data issue."""
    return next(review for review in reversed(reviews) if review.decision != "accept")


def actions_in(entries: Sequence[audit.AuditEntry]) -> list[Action]:
    """Rebuilds each action as it was after these audit entries."""
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if entry.event.startswith("action.") and "id" in entry.detail:
            found.setdefault(entry.detail["id"], {}).update(entry.detail)
    return [Action.model_validate(fields) for fields in found.values()]
