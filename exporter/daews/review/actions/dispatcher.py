"""Hands each authorized action off to its webhook, at least once.

Any replica may send. Before it does, it moves the action's next attempt ahead, so that no other sends too.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

from daews.config.review import ADAPTIVE
from daews.config.schema import Model
from daews.review.actions import webhook
from daews.review.actions.follow_up import start_follow_up
from daews.review.actions.storage import change_action, read_actions, save_action
from daews.review.documents import Action
from daews.review.errors import describe_gates
from daews.review.model_status import ModelStatus
from daews.review.service import ReviewService
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.episodes import read_episode

_ATTEMPT_DURATION = timedelta(seconds=3 * webhook.TIMEOUT_SECONDS)
_MAX_BACKOFF_SECONDS = 300
_PAYLOAD_FIELDS = {
    "id",
    "model",
    "warning",
    "action",
    "reason",
    "cohorts",
    "by",
    "role",
    "at",
    "entry",
    "gates",
}
_PAYLOAD_FIELDS |= {"retained", "reverts"}

log = logging.getLogger(__name__)


def payload(action: Action) -> bytes:
    """Returns the webhook's body, which is the same at every attempt."""
    data = action.model_dump(mode="json", include=_PAYLOAD_FIELDS)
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


def _counts(action: Action) -> dict[str, object]:
    """The counts of attempts, which reach the audit log only with another change."""
    return action.model_dump(include={"attempts", "unconfirmed_attempts"})


class WebhookDispatcher:
    def __init__(self, review_service: ReviewService, environment: Mapping[str, str]) -> None:
        self._review_service, self._store = review_service, review_service.store
        self._keys = signing_keys(review_service.models.values(), environment)

    def attempt(self, action: Action) -> None:
        """Sends the action once if it is due and still passes its gates, and stores the result."""
        model = self._review_service.models[action.model]
        status = ModelStatus.read(self._store, model)
        if self._awaits_status(action, status) or not self._begin_attempt(action.id, status):
            return
        name = action.target or ""
        if target := model.review.webhooks.get(name):
            failure = webhook.send(target.url, self._keys[model.name, name], action.id, payload(action))
        else:
            failure = webhook.Failure(f"the config no longer has the webhook {name}", may_be_taken=False)
        self._record_result(action.id, failure, target.retry_for if target else 0, status)
        if failure:
            log.warning("%s: handing %s to %s failed: %s", model.name, action.id, name, failure.problem)

    def _awaits_status(self, action: Action, status: ModelStatus) -> bool:
        """Returns whether the gates must wait for the model's first status after an upgrade or a repair.

        They would fail now, and block an authorized action for good. A warning that has ended needs no wait.
        """
        if status.is_known or action.action not in ADAPTIVE:
            return False
        with self._store.reading() as connection:
            episode = read_episode(connection, action.warning)
        return episode is not None and episode.resolved_at is None

    def _begin_attempt(self, action_id: str, status: ModelStatus) -> bool:
        """Returns whether this replica is to send the action now. A failed gate blocks the action."""
        with self._store.writing() as connection:
            audit.lock(connection)
            (action,) = read_actions(connection, id=action_id)
            if not is_due(action):
                return False
            if failed := self._review_service.failed_gates(connection, action, status):
                blocked = {"state": "blocked", "problem": describe_gates(failed), "next_attempt_at": None}
                change_action(connection, action, SYSTEM, "action.blocked", **_counts(action), **blocked)
                return False
            begun = {
                "attempts": action.attempts + 1,
                # It counts as unconfirmed from now on, in case this process dies before the answer.
                "unconfirmed_attempts": action.unconfirmed_attempts + 1,
                "next_attempt_at": datetime.now(UTC) + _ATTEMPT_DURATION,
            }
            save_action(connection, action.model_copy(update=begun))
            return True

    def _record_result(
        self, action_id: str, failure: webhook.Failure | None, retry_for: int, status: ModelStatus
    ) -> None:
        with self._store.writing() as connection:
            audit.lock(connection)
            (action,) = read_actions(connection, id=action_id)
            if action.state != "pending":
                return
            now, event = datetime.now(UTC), "action.retrying"
            changes = _counts(action) | {"problem": failure.problem if failure else None}
            if not (failure and failure.may_be_taken):
                changes["unconfirmed_attempts"] = action.unconfirmed_attempts - 1
            if failure is None:
                event = "action.delivered"
                follow_up = action.follow_up or start_follow_up(action.action, status)
                changes |= {"state": "delivered", "delivered_at": now, "follow_up": follow_up}
                changes["next_attempt_at"] = None
            elif action.closed_at or now - action.at >= timedelta(microseconds=retry_for):
                event = "action.failed"
                changes |= {"state": "failed", "next_attempt_at": None}
            else:
                backoff = min(2 ** (action.attempts - 1), _MAX_BACKOFF_SECONDS)
                changes["next_attempt_at"] = now + timedelta(seconds=backoff)
                if action.problem:  # the audit log gets only the first failure and the outcome
                    save_action(connection, action.model_copy(update=changes))
                    return
            change_action(connection, action, SYSTEM, event, **changes)
