"""Builds a warning's record from the audit log, which is the only place that holds its reviews."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from daews.episodes.episode import Episode
from daews.review.forms import Decision
from daews.review.records import Action, Review, Validation, WarningRecord
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.actions import find_actions, write_action
from daews.store.episodes import CONFIRMED

SILENCING: tuple[Decision, ...] = ("dismiss", "data_issue")
LAPSED = "warning.reopened"


def signature(entry: audit.AuditEntry) -> dict[str, Any]:
    return {"by": entry.actor, "role": entry.role, "at": entry.at, "entry": entry.number}


def entries_of(connection: sa.Connection, episode: Episode) -> list[audit.AuditEntry]:
    """Oldest first."""
    return audit.read_entries(connection, model=episode.model, subject=episode.id)[::-1]


def read_record(connection: sa.Connection, episode: Episode) -> WarningRecord:
    actions = read_actions(connection, warning=episode.id)
    return build_record(episode, entries_of(connection, episode), actions)


def build_record(
    episode: Episode, entries: Sequence[audit.AuditEntry], actions: list[Action]
) -> WarningRecord:
    reviews, validations = [], []
    standing: Decision | None = None
    for entry in entries:
        if entry.event.startswith("review."):
            reviews.append(review := Review(**entry.detail, **signature(entry)))
            standing = standing if review.decision == "accept" else review.decision
        elif entry.event == "validation.recorded":
            validations.append(Validation(**entry.detail, **signature(entry)))
        elif standing in SILENCING and (entry.event == LAPSED or _has_risen(entry, reviews)):
            standing = None
    level = 2 if episode.level == CONFIRMED and standing != "confirm" else episode.level
    return WarningRecord(
        version=len(entries),
        warning=episode,
        level=0 if episode.resolved_at else level,
        standing=standing,
        reviews=reviews,
        validations=validations,
        actions=actions,
    )


def _has_risen(entry: audit.AuditEntry, reviews: Sequence[Review]) -> bool:
    return entry.event == "warning.changed" and entry.detail["level"] > deciding(reviews).level


def deciding(reviews: Sequence[Review]) -> Review:
    """The review that gave a warning its standing."""
    return next(review for review in reversed(reviews) if review.decision != "accept")


def actions_in(entries: Sequence[audit.AuditEntry]) -> list[Action]:
    """Each action as the last of these entries about it left it."""
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if entry.event.startswith("action.") and "id" in entry.detail:
            found.setdefault(entry.detail["id"], {}).update(entry.detail)
    return [Action.model_validate(fields) for fields in found.values()]


def read_actions(connection: sa.Connection, **wanted: object) -> list[Action]:
    return [Action.model_validate_json(body) for body in find_actions(connection, **wanted)]


def save_action(connection: sa.Connection, action: Action) -> None:
    keys = action.model_dump(include={"id", "model", "warning", "entry"})
    write_action(connection, **keys, live=action.live, body=action.model_dump_json())


def change_action(
    connection: sa.Connection, action: Action, actor: Actor, event: str, note: str = "", /, **changes: Any
) -> Action:
    """Stores the changes, with an audit entry that lists them."""
    changed = action.model_copy(update=changes)
    detail = changed.model_dump(mode="json", include={"id", "action", *changes})
    detail |= {"note": note} if note else {}
    audit.append(connection, actor, event, model=action.model, subject=action.warning, detail=detail)
    save_action(connection, changed)
    return changed
