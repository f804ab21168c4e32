"""Reads and stores actions. Every change that matters to people also gets an entry in the audit log."""

from typing import Any

import sqlalchemy as sa

from daews.review.documents import Action
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.actions import find_actions, write_action
from daews.store.schema.documents import ACTION


def read_actions(connection: sa.Connection, **filters: object) -> list[Action]:
    return [ACTION.load(Action, body) for body in find_actions(connection, **filters)]


def save_action(connection: sa.Connection, action: Action) -> None:
    keys = action.model_dump(include={"id", "model", "warning", "entry"})
    write_action(connection, **keys, live=action.live, body=ACTION.dump(action))


def change_action(
    connection: sa.Connection, action: Action, actor: Actor, event: str, note: str = "", /, **changes: Any
) -> Action:
    """Stores the changed action and returns it. The audit entry lists the changes."""
    changed = action.model_copy(update=changes)
    detail = changed.model_dump(mode="json", include={"id", "action", *changes})
    if note:
        detail["note"] = note
    audit.append(connection, actor, event, model=action.model, subject=action.warning, detail=detail)
    save_action(connection, changed)
    return changed
