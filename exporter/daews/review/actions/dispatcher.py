"""Hands authorized actions off, at least once each. Any replica may; a lease keeps them from overlapping."""

import json
import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

from daews.config.schema import Model
from daews.review import history
from daews.review.actions import webhook
from daews.review.actions.follow_up import start_follow_up
from daews.review.errors import in_words
from daews.review.model_status import ModelStatus
from daews.review.records import Action
from daews.review.service import ReviewService
from daews.store import audit
from daews.store.access.roles import SYSTEM

_LEASE = timedelta(seconds=3 * webhook.TIMEOUT_SECONDS)
_LONGEST_WAIT_SECONDS = 300
_SENT = {"id", "model", "warning", "action", "reason", "cohorts", "by", "role", "at", "entry", "gates"}
_SENT |= {"retained", "reverts"}

log = logging.getLogger(__name__)


def payload(action: Action) -> bytes:
    """The same bytes at every attempt."""
    data = action.model_dump(mode="json", include=_SENT)
    return json.dumps({"type": f"daews.{action.action}", "timestamp": data["at"], "data": data}).encode()


def is_due(action: Action) -> bool:
    return action.next_attempt_at is not None and action.next_attempt_at <= datetime.now(UTC)


def signing_keys(models: Iterable[Model], environment: Mapping[str, str]) -> dict[tuple[str, str], bytes]:
    """Returns the keys by model and webhook. A missing secret raises InputError, so it shows at start-up."""
    return {
        (model.name, name): webhook.signing_key(
            target.secret_env, environment, f"model {model.name}: review.webhooks.{name}"
        )
        for model in models
        for name, target in model.review.webhooks.items()
    }


class WebhookDispatcher:
    def __init__(self, review_service: ReviewService, environment: Mapping[str, str]) -> None:
        self._review_service, self._store = review_service, review_service.store
        self._keys = signing_keys(review_service.models.values(), environment)

    def attempt(self, action: Action) -> None:
        model = self._review_service.models[action.model]
        gauges = ModelStatus.read(self._store, model)
        if not self._lease(action.id, gauges):
            return
        name = action.target or ""
        if target := model.review.webhooks.get(name):
            problem = webhook.send(target.url, self._keys[model.name, name], action.id, payload(action))
        else:
            problem = f"the config no longer has the webhook {name}"
        self._settle(action.id, problem, target.retry_for if target else 0, gauges)
        if problem:
            log.warning("%s: handing %s to %s failed: %s", model.name, action.id, name, problem)

    def _lease(self, id: str, gauges: ModelStatus) -> bool:
        with self._store.writing() as connection:
            audit.lock(connection)
            (action,) = history.read_actions(connection, id=id)
            if not is_due(action):
                return False
            if failed := self._review_service.failed_now(connection, action, gauges):
                ending = {"state": "blocked", "problem": in_words(failed), "next_attempt_at": None}
                history.change_action(connection, action, SYSTEM, "action.blocked", "", **ending)
                return False
            lease = {"attempts": action.attempts + 1, "next_attempt_at": datetime.now(UTC) + _LEASE}
            history.save_action(connection, action.model_copy(update=lease))
            return True

    def _settle(self, id: str, problem: str | None, retry_for: int, gauges: ModelStatus) -> None:
        with self._store.writing() as connection:
            audit.lock(connection)
            (action,) = history.read_actions(connection, id=id)
            if action.state != "pending":
                return
            now, event = datetime.now(UTC), "action.retrying"
            changes: dict[str, object] = {"attempts": action.attempts, "problem": problem}
            if problem is None:
                event = "action.delivered"
                follow_up = action.follow_up or start_follow_up(action.action, gauges)
                changes |= {"state": "delivered", "delivered_at": now, "follow_up": follow_up}
                changes["next_attempt_at"] = None
            elif action.closed_at or now - action.at >= timedelta(microseconds=retry_for):
                event = "action.failed"
                changes |= {"state": "failed", "next_attempt_at": None}
            else:
                wait = min(2 ** (action.attempts - 1), _LONGEST_WAIT_SECONDS)
                changes["next_attempt_at"] = now + timedelta(seconds=wait)
                if action.problem:  # the log has the first failure, and will have the outcome
                    history.save_action(connection, action.model_copy(update=changes))
                    return
            history.change_action(connection, action, SYSTEM, event, "", **changes)
