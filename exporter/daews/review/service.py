"""The one way to read, review and act on warnings, for the API and the page alike.

    desk = sidecar.desk
    case = desk.case(actor, id)
    desk.review(actor, id, ReviewForm(decision="confirm", reason="..."))
    desk.validate(actor, id, ValidationForm(passed=True, summary="...", previous_version="v7"))
    desk.authorize(actor, id, ActionForm(action="retrain", reason="..."))

The caller establishes who the actor is; roles are checked here. Every method blocks on the store, and
raises a `RefusedError` or a `StoreError`.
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
from daews.references.lifecycle import request_accept
from daews.review import history
from daews.review.actions import gates
from daews.review.actions.follow_up import start_follow_up
from daews.review.actions.gates import GateInputs
from daews.review.actions.recommendation import recommend
from daews.review.errors import ConflictError, GatesError, NotFoundError
from daews.review.forms import ActionForm, ClosingForm, Decision, DeploymentForm, ReviewForm, ValidationForm
from daews.review.model_status import ModelStatus
from daews.review.permissions import require as require
from daews.review.records import (
    FLAGS,
    Action,
    GateResult,
    Review,
    RollbackRecord,
    Validation,
    WarningRecord,
    WarningView,
)
from daews.store import audit
from daews.store.access.roles import READERS, Actor, Role
from daews.store.database import Store
from daews.store.episodes import CONFIRMED, EpisodeQuery, find_episodes, read_episode, write_version

ANONYMOUS = Actor("anonymous", Role.VIEWER)  # a reader on loopback, who needs no token
_SAME_REQUEST = timedelta(minutes=1)

# Asks for a new reference after an `accept` review, inside its transaction. An error undoes the review.
RequestReference = Callable[[sa.Connection, Actor, Episode, Review], None]


class ReviewService:
    def __init__(
        self, store: Store, models: Mapping[str, Model], request_reference: RequestReference = request_accept
    ) -> None:
        self.store, self.models, self._request_reference = store, models, request_reference

    def records(self, actor: Actor, search: EpisodeQuery) -> list[WarningRecord]:
        """Open warnings first, then the newest."""
        require(actor, *READERS)
        found = map(Episode.model_validate_json, find_episodes(self.store, search))
        with self.store.reading() as connection:
            return [history.read_record(connection, episode) for episode in found]

    def case(self, actor: Actor, id: str) -> WarningView:
        """The newest record, the recommendation, the gates, and what this actor may do."""
        require(actor, *READERS)
        model, gauges = self._surroundings(id)
        with self.store.reading() as connection:
            situation = self.situation(connection, id, gauges)
        episode = situation.record.warning
        return WarningView(
            **dict(situation.record),
            decisions={decision: gates.obstacle(episode, decision) for decision in get_args(Decision)},
            recommendation=recommend(model, situation),
            gates=situation.checks("retrain", actor),
            options=[situation.option(action, actor) for action in get_args(ActionName)],
        )

    def version(self, actor: Actor, id: str, version: int) -> WarningRecord:
        """The record as it once was. Versions count from 1."""
        require(actor, *READERS)
        with self.store.reading() as connection:
            entries = history.entries_of(connection, self._episode(connection, id))
            if 0 < version <= len(entries) and (
                then := read_episode(connection, id, entries[version - 1].number)
            ):
                return history.build_record(then, entries[:version], history.actions_in(entries[:version]))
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
        """Newest first. A warning's id as `subject` gives its history; `before`, a number, turns the page."""
        require(actor, *READERS)
        if not f"{model}{subject}".isprintable():
            return []
        with self.store.reading() as connection:
            return audit.read_entries(connection, model=model, subject=subject, before=before, limit=limit)

    def action(self, actor: Actor, id: str) -> Action:
        require(actor, *READERS)
        with self.store.reading() as connection:
            return self._action(connection, id)

    def live_actions(self, actor: Actor, model: str) -> list[Action]:
        """Those that hold a flag, await their hand-off, are being followed up, or need attention."""
        require(actor, *Role)
        with self.store.reading() as connection:
            return history.read_actions(connection, model=model, live=True)

    def review(self, actor: Actor, id: str, form: ReviewForm) -> Review:
        """The newest confirmation, dismissal or data issue stands. `accept` leaves the standing as it is."""
        require(actor, Role.REVIEWER)
        _, gauges = self._surroundings(id)
        with self.store.writing() as connection:
            audit.lock(connection)
            episode = self._episode(connection, id)
            if obstacle := gates.obstacle(episode, form.decision):
                raise ConflictError(obstacle)
            detail = form.model_dump() | {"level": episode.level, "effect": gauges.effect(episode)}
            entry = audit.append(
                connection, actor, f"review.{form.decision}", model=episode.model, subject=id, detail=detail
            )
            review = Review(**detail, **history.signature(entry))
            if form.decision == "confirm" and episode.level < CONFIRMED:
                confirmed = episode.model_copy(update={"level": CONFIRMED})
                write_version(connection, confirmed, entry.number, time.time_ns() // 1000)
            if form.decision == "accept":
                self._request_reference(connection, actor, episode, review)
        return review

    def validate(self, actor: Actor, id: str, form: ValidationForm) -> Validation:
        """Records a test of the proposed change, as adaptation requires."""
        require(actor, Role.REVIEWER, Role.APPROVER)
        with self.store.writing() as connection:
            model, detail = self._episode(connection, id).model, form.model_dump()
            entry = audit.append(
                connection, actor, "validation.recorded", model=model, subject=id, detail=detail
            )
        return Validation(**detail, **history.signature(entry))

    def authorize(self, actor: Actor, id: str, form: ActionForm) -> Action:
        """Queues the action's hand-off, or raises `GatesError`, which is logged too.

        Asking again while it is pending, while its flag is up, or within a minute gives the same action.
        """
        require(actor, Role.REVIEWER, Role.APPROVER)
        model, gauges = self._surroundings(id)
        require(actor, *gates.entitled(model.review, form.action))
        with self.store.writing() as connection:
            audit.lock(connection)
            situation = self.situation(connection, id, gauges)
            if not (failed := situation.failed(form.action, actor)):
                return _repeated(situation.record, form) or _open(connection, model, situation, actor, form)
            detail = form.model_dump(include={"action", "reason"})
            detail["failed"] = [check.model_dump() for check in failed]
            audit.append(connection, actor, "action.refused", model=model.name, subject=id, detail=detail)
        raise GatesError(form.action, failed)

    def deploy(self, actor: Actor, id: str, form: DeploymentForm) -> Action:
        """Asked just before an action's result goes live. Checks the gates again, and restarts follow-up."""
        require(actor, Role.APPROVER, Role.INGEST)
        with self.store.reading() as connection:
            _, gauges = self._surroundings(self._action(connection, id).warning)
        with self.store.writing() as connection:
            audit.lock(connection)
            action = self._action(connection, id)
            if action.action not in (*ADAPTIVE, "rollback"):
                raise ConflictError(f"{action.action} deploys nothing")
            if action.deployed_version == form.version and not action.closed_at:
                return action
            if action.deployed_at or action.closed_at or action.state == "blocked":
                raise ConflictError("the action is deployed, closed or blocked; authorize a new one")
            if not (failed := self.failed_now(connection, action, gauges)):
                live = {"deployed_at": datetime.now(UTC), "deployed_version": form.version}
                follow_up = start_follow_up(action.action, gauges)
                return history.change_action(
                    connection, action, actor, "action.deployed", "", follow_up=follow_up, **live
                )
            history.change_action(
                connection, action, actor, "action.held", str(GatesError("deployment", failed))
            )
        raise GatesError("deployment", failed)

    def close(self, actor: Actor, id: str, form: ClosingForm) -> Action:
        """Ends an action: lowers its flag, stops its retries and follow-up, and clears its alerts."""
        require(actor, Role.APPROVER)
        with self.store.writing() as connection:
            audit.lock(connection)
            action = self._action(connection, id)
            return action if action.closed_at else _close(connection, action, actor, form.reason)

    def failed_now(self, connection: sa.Connection, action: Action, gauges: ModelStatus) -> list[GateResult]:
        """The gates that an authorized action no longer passes."""
        if action.action not in ADAPTIVE:
            return []
        situation = self.situation(connection, action.warning, gauges)
        return situation.failed(action.action, Actor(action.by, action.role))

    def situation(self, connection: sa.Connection, id: str, gauges: ModelStatus) -> GateInputs:
        episode = self._episode(connection, id)
        return GateInputs.read(connection, self.models[episode.model].review, episode, gauges)

    def _surroundings(self, id: str) -> tuple[Model, ModelStatus]:
        with self.store.reading() as connection:
            model = self.models[self._episode(connection, id).model]
        return model, ModelStatus.read(self.store, model)

    def _episode(self, connection: sa.Connection, id: str) -> Episode:
        episode = read_episode(connection, id) if id.isprintable() else None
        if episode is None or episode.model not in self.models:
            raise NotFoundError(f"no warning has the id {id[:80]!r}")
        return episode

    def _action(self, connection: sa.Connection, id: str) -> Action:
        found = history.read_actions(connection, id=id) if id.isprintable() else []
        if not found or found[0].model not in self.models:
            raise NotFoundError(f"no action has the id {id[:80]!r}")
        return found[0]


def _repeated(record: WarningRecord, form: ActionForm) -> Action | None:
    for action in record.actions:
        if action.action != form.action or action.closed_at or action.state in ("blocked", "failed"):
            continue
        if action.state == "pending" or form.action in FLAGS or datetime.now(UTC) - action.at < _SAME_REQUEST:
            return action
    return None


def _open(
    connection: sa.Connection, model: Model, situation: GateInputs, actor: Actor, form: ActionForm
) -> Action:
    record, now, target = situation.record, datetime.now(UTC), model.review.target(form.action)
    undone = _last_adaptation(connection, model.name) if form.action == "rollback" else None
    retained = RollbackRecord(
        previous_model_version=gates.previous_version(record),
        reference_version=(record.warning.record.reference_version if record.warning.record else None),
        detector_configuration=model.model_dump(mode="json", include=DETECTION_KEYS),
        validations=gates.newest(record.validations),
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
        gates=situation.checks(form.action, actor),
        retained=undone.retained if undone else retained,
        state="pending" if target else "recorded",
        target=target,
        next_attempt_at=now if target else None,
        reverts=undone.id if undone else None,
        follow_up=None if target else start_follow_up(form.action, situation.gauges),
    )
    history.change_action(connection, action, actor, "action.authorized", **dict(action))
    if form.action == "rollback":  # an adaptation that is still on its way must not land after it
        for other in history.read_actions(connection, model=model.name, live=True):
            if other.action in ADAPTIVE and other.state == "pending":
                _close(connection, other, actor, f"withdrawn by the rollback {action.id}")
    if undone:
        _close(connection, undone, actor, f"rolled back by {action.id}")
    return action


def _last_adaptation(connection: sa.Connection, model: str) -> Action | None:
    actions = history.read_actions(connection, model=model)
    undone = {action.reverts for action in actions}
    carried_out = [each for each in actions if each.action in ADAPTIVE and each.follow_up]
    return next((action for action in reversed(carried_out) if action.id not in undone), None)


def _close(connection: sa.Connection, action: Action, actor: Actor, reason: str) -> Action:
    ended = {"closed_at": datetime.now(UTC), "next_attempt_at": None}
    return history.change_action(connection, action, actor, "action.closed", reason, **ended)
