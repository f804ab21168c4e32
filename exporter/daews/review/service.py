"""Reads, reviews and acts on warnings. The API and the pages both go through this service.

The caller establishes who the actor is, and the service checks the actor's role. Every method blocks on the
store, and may raise a `ConflictError` or a `StoreError`.
"""

import secrets
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import get_args

import sqlalchemy as sa

from daews.config.key_effects import DETECTION_KEYS
from daews.config.review import ADAPTIVE, ActionName
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.review import history, permissions
from daews.review.actions import gates
from daews.review.actions.follow_up import start_follow_up
from daews.review.actions.gates import GateInputs
from daews.review.actions.recommendation import recommend
from daews.review.actions.storage import change_action, read_actions
from daews.review.documents import (
    FLAGS,
    Action,
    GateResult,
    Review,
    RollbackRecord,
    Validation,
    WarningRecord,
    WarningView,
)
from daews.review.errors import ConflictError, GatesError, NotFoundError
from daews.review.forms import ActionForm, ClosingForm, Decision, DeploymentForm, ReviewForm, ValidationForm
from daews.review.model_status import ModelStatus
from daews.review.permissions import require
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.database import Store
from daews.store.episodes import CONFIRMED, EpisodeQuery, read_episode, search_episodes, write_version

# A request for the same action within this time is taken for a repeat.
_REPEAT_INTERVAL = timedelta(minutes=1)

# Asks for a new reference after an `accept` review, inside its transaction. An error undoes the review.
RequestReference = Callable[[sa.Connection, Actor, Episode, Review], None]


class ReviewService:
    def __init__(
        self, store: Store, models: Mapping[str, Model], request_reference: RequestReference
    ) -> None:
        self.store, self.models, self._request_reference = store, models, request_reference

    def records(self, actor: Actor, search: EpisodeQuery) -> list[WarningRecord]:
        """Returns the warnings that match: open ones first, and then the newest."""
        require(actor, *permissions.READ)
        found = search_episodes(self.store, search)
        with self.store.reading() as connection:
            return [history.read_record(connection, episode) for episode in found]

    def view(self, actor: Actor, id: str) -> WarningView:
        """Returns a warning's newest record, with its recommendation, its gates and what the actor may do."""
        require(actor, *permissions.READ)
        model, status = self._model_and_status(id)
        with self.store.reading() as connection:
            gate_inputs = self._gate_inputs(connection, id, status)
        episode = gate_inputs.record.warning
        return WarningView(
            **dict(gate_inputs.record),
            decisions={decision: gates.review_obstacle(episode, decision) for decision in get_args(Decision)},
            recommendation=recommend(model, gate_inputs),
            gates=gate_inputs.gates("retrain", actor),
            options=[gate_inputs.option(action, actor) for action in get_args(ActionName)],
        )

    def version(self, actor: Actor, id: str, version: int) -> WarningRecord:
        """Returns a warning's record as it once was. Versions count from 1."""
        require(actor, *permissions.READ)
        with self.store.reading() as connection:
            entries = history.entries_of(connection, self._episode(connection, id))
            if 0 < version <= len(entries):
                earlier = entries[:version]
                if episode := read_episode(connection, id, earlier[-1].number):
                    return history.build_record(episode, earlier, history.actions_in(earlier))
        raise NotFoundError(f"the warning has versions 1 to {len(entries)}")

    def audit(
        self,
        actor: Actor,
        *,
        model: str | None = None,
        subject: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[audit.AuditEntry]:
        """Returns audit entries, newest first.

        A warning's id as `subject` gives that warning's history. `before` is the number of an entry.
        """
        require(actor, *permissions.READ)
        if not f"{model}{subject}".isprintable():
            return []
        with self.store.reading() as connection:
            return audit.read_entries(connection, model=model, subject=subject, before=before, limit=limit)

    def action(self, actor: Actor, id: str) -> Action:
        require(actor, *permissions.READ)
        with self.store.reading() as connection:
            return self._action(connection, id)

    def live_actions(self, actor: Actor, model: str) -> list[Action]:
        """Returns the actions that hold a flag, await their hand-off or follow-up, or need attention."""
        require(actor, *permissions.READ_FLAGS)
        with self.store.reading() as connection:
            return read_actions(connection, model=model, live=True)

    def review(self, actor: Actor, id: str, form: ReviewForm) -> Review:
        """Records a review. It replaces the decision in force, unless it is `accept`."""
        require(actor, *permissions.REVIEW_WARNING)
        _, status = self._model_and_status(id)
        with self.store.writing() as connection:
            audit.lock(connection)
            episode = self._episode(connection, id)
            if obstacle := gates.review_obstacle(episode, form.decision):
                raise ConflictError(obstacle)
            detail = form.model_dump() | {"level": episode.level, "effect": status.effect(episode)}
            entry = audit.append(
                connection, actor, f"review.{form.decision}", model=episode.model, subject=id, detail=detail
            )
            review = Review(**detail, **history.signed_fields(entry))
            if form.decision == "confirm" and episode.level < CONFIRMED:
                confirmed = episode.model_copy(update={"level": CONFIRMED})
                write_version(connection, confirmed, entry.number, time.time_ns() // 1000)
            if form.decision == "accept":
                self._request_reference(connection, actor, episode, review)
        return review

    def validate(self, actor: Actor, id: str, form: ValidationForm) -> Validation:
        """Records a test of the proposed change, as adaptation requires."""
        require(actor, *permissions.RECORD_VALIDATION)
        with self.store.writing() as connection:
            model, detail = self._episode(connection, id).model, form.model_dump()
            entry = audit.append(
                connection, actor, "validation.recorded", model=model, subject=id, detail=detail
            )
        return Validation(**detail, **history.signed_fields(entry))

    def authorize(self, actor: Actor, id: str, form: ActionForm) -> Action:
        """Queues the action's hand-off, or raises `GatesError`, which is logged too.

        Asking again while it is pending, while its flag is up, or within a minute gives the same action.
        """
        require(actor, *permissions.AUTHORIZE_ACTION)
        model, status = self._model_and_status(id)
        require(actor, *permissions.to_authorize(form.action, model.review))
        with self.store.writing() as connection:
            audit.lock(connection)
            gate_inputs = self._gate_inputs(connection, id, status)
            failed = gate_inputs.failed(form.action, actor)
            if not failed:
                repeated = _find_repeated(gate_inputs.record, form)
                return repeated or _create_action(connection, model, gate_inputs, actor, form)
            detail = form.model_dump(include={"action", "reason"})
            detail["failed"] = [gate.model_dump() for gate in failed]
            audit.append(connection, actor, "action.refused", model=model.name, subject=id, detail=detail)
        raise GatesError(form.action, failed)

    def deploy(self, actor: Actor, id: str, form: DeploymentForm) -> Action:
        """Checks the gates again just before an action's result goes live, and restarts its follow-up."""
        require(actor, *permissions.REPORT_DEPLOYMENT)
        with self.store.reading() as connection:
            _, status = self._model_and_status(self._action(connection, id).warning)
        with self.store.writing() as connection:
            audit.lock(connection)
            action = self._action(connection, id)
            if action.action not in (*ADAPTIVE, "rollback"):
                raise ConflictError(f"{action.action} deploys nothing")
            if action.deployed_version == form.version and not action.closed_at:
                return action
            if action.deployed_at or action.closed_at or action.state == "blocked":
                raise ConflictError("the action is deployed, closed or blocked; authorize a new one")
            failed = self.failed_gates(connection, action, status)
            if not failed:
                deployed = {"deployed_at": datetime.now(UTC), "deployed_version": form.version}
                follow_up = start_follow_up(action.action, status)
                return change_action(
                    connection, action, actor, "action.deployed", follow_up=follow_up, **deployed
                )
            change_action(connection, action, actor, "action.held", str(GatesError("deployment", failed)))
        raise GatesError("deployment", failed)

    def close(self, actor: Actor, id: str, form: ClosingForm) -> Action:
        """Ends an action: lowers its flag, stops its retries and follow-up, and clears its alerts."""
        require(actor, *permissions.CLOSE_ACTION)
        with self.store.writing() as connection:
            audit.lock(connection)
            action = self._action(connection, id)
            return action if action.closed_at else _close_action(connection, action, actor, form.reason)

    def failed_gates(
        self, connection: sa.Connection, action: Action, status: ModelStatus
    ) -> list[GateResult]:
        """Returns the gates that an authorized action no longer passes."""
        if action.action not in ADAPTIVE:
            return []
        gate_inputs = self._gate_inputs(connection, action.warning, status)
        return gate_inputs.failed(action.action, Actor(action.by, action.role))

    def _gate_inputs(self, connection: sa.Connection, id: str, status: ModelStatus) -> GateInputs:
        episode = self._episode(connection, id)
        return GateInputs.read(connection, self.models[episode.model].review, episode, status)

    def _model_and_status(self, id: str) -> tuple[Model, ModelStatus]:
        with self.store.reading() as connection:
            model = self.models[self._episode(connection, id).model]
        return model, ModelStatus.read(self.store, model)

    def _episode(self, connection: sa.Connection, id: str) -> Episode:
        episode = read_episode(connection, id) if id.isprintable() else None
        if episode is None or episode.model not in self.models:
            raise NotFoundError(f"no warning has the id {id[:80]!r}")
        return episode

    def _action(self, connection: sa.Connection, id: str) -> Action:
        found = read_actions(connection, id=id) if id.isprintable() else []
        if not found or found[0].model not in self.models:
            raise NotFoundError(f"no action has the id {id[:80]!r}")
        return found[0]


def _find_repeated(record: WarningRecord, form: ActionForm) -> Action | None:
    """Returns the existing action that the form only asks for again."""
    for action in record.actions:
        if action.action != form.action or action.closed_at or action.state in ("blocked", "failed"):
            continue
        if form.action == "isolate" and not set(record.warning.cohorts) <= set(action.cohorts):
            continue  # the warning has spread since
        is_recent = datetime.now(UTC) - action.at < _REPEAT_INTERVAL
        if action.state == "pending" or form.action in FLAGS or is_recent:
            return action
    return None


def _create_action(
    connection: sa.Connection, model: Model, gate_inputs: GateInputs, actor: Actor, form: ActionForm
) -> Action:
    record = gate_inputs.record
    now = datetime.now(UTC)
    target = model.review.target(form.action)
    undone = _last_adaptation(connection, model.name) if form.action == "rollback" else None
    retained = RollbackRecord(
        previous_model_version=gates.previous_version(record),
        reference_version=(record.warning.record.reference_version if record.warning.record else None),
        detector_configuration=model.model_dump(mode="json", include=DETECTION_KEYS),
        validations=gates.newest_validations(record.validations),
        rollback_when=list(form.rollback_when or model.review.rollback_when),
    )
    action = Action(
        id=f"act_{secrets.token_hex(12)}",
        by=actor.name,
        role=actor.role,
        at=now,
        entry=audit.lock(connection).number + 1,
        model=model.name,
        warning=record.warning.id,
        action=form.action,
        reason=form.reason,
        cohorts=record.warning.cohorts,
        gates=gate_inputs.gates(form.action, actor),
        retained=undone.retained if undone else retained,
        state="pending" if target else "recorded",
        target=target,
        next_attempt_at=now if target else None,
        reverts=undone.id if undone else None,
        follow_up=None if target else start_follow_up(form.action, gate_inputs.status),
    )
    change_action(connection, action, actor, "action.authorized", **dict(action))
    if form.action == "rollback":  # an adaptation that is still on its way must not land after it
        for other in read_actions(connection, model=model.name, live=True):
            if other.action in ADAPTIVE and other.state == "pending":
                _close_action(connection, other, actor, f"withdrawn by the rollback {action.id}")
    if undone:
        _close_action(connection, undone, actor, f"rolled back by {action.id}")
    return action


def _last_adaptation(connection: sa.Connection, model: str) -> Action | None:
    """Returns the newest adaptive action that was carried out and has not been rolled back."""
    actions = read_actions(connection, model=model)
    undone = {action.reverts for action in actions}
    carried_out = [action for action in actions if action.action in ADAPTIVE and action.follow_up]
    return next((action for action in reversed(carried_out) if action.id not in undone), None)


def _close_action(connection: sa.Connection, action: Action, actor: Actor, reason: str) -> Action:
    ended = {"closed_at": datetime.now(UTC), "next_attempt_at": None}
    return change_action(connection, action, actor, "action.closed", reason, **ended)
