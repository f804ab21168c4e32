"""Reads, reviews and acts on warnings. The API and the pages both go through this service.

The caller establishes who the actor is, and the service checks the actor's role. Every method blocks on the
store, and may raise a `ConflictError` or a `StoreError`.
"""

import secrets
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, Protocol, get_args

import sqlalchemy as sa

from daews.config.key_effects import DETECTION_KEYS
from daews.config.review import ADAPTIVE, PROTECTIVE, ActionName
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.review import conflicts, history, permissions
from daews.review.actions import gates
from daews.review.actions.follow_up import start_follow_up
from daews.review.actions.gates import GateInputs
from daews.review.actions.planning import ActionPlan, plan_action
from daews.review.actions.recommendation import recommend
from daews.review.actions.storage import change_action, read_actions
from daews.review.actions.wording import describe_plan
from daews.review.documents import (
    Action,
    ActionOption,
    ActionReceipt,
    GateResult,
    Proposal,
    Review,
    ReviewReceipt,
    RollbackRecord,
    ValidationReceipt,
    WarningRecord,
    WarningView,
)
from daews.review.errors import ConflictError, GatesError, NotFoundError
from daews.review.forms import ActionForm, ClosingForm, Decision, DeploymentForm, ReviewForm, ValidationForm
from daews.review.model_status import ModelStatus
from daews.review.permissions import require
from daews.review.present import with_present
from daews.review.urgency import most_urgent_first
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.database import Store
from daews.store.episodes import CONFIRMED, EpisodeQuery, read_episode, search_episodes, write_version

_MOST_RANKED = 1000  # open warnings


class Acceptance(Protocol):
    """What an `accept` review needs of the references. Both calls run inside the caller's transaction."""

    def request(self, connection: sa.Connection, actor: Actor, episode: Episode, review: Review) -> None:
        """Asks for a new reference. An error undoes the review."""

    def pending(self, connection: sa.Connection, episode: Episode) -> Proposal | None: ...


class ReviewService:
    def __init__(self, store: Store, models: Mapping[str, Model], acceptance: Acceptance) -> None:
        self.store, self.models, self._acceptance = store, models, acceptance

    def records(self, actor: Actor, search: EpisodeQuery) -> list[WarningRecord]:
        """Returns the warnings that match: open ones first, and then the newest."""
        require(actor, *permissions.READ)
        found = search_episodes(self.store, search) if f"{search.person}".isprintable() else []
        with self.store.reading() as connection:
            records = [history.read_record(connection, episode) for episode in found]
        status_of = cache(lambda name: ModelStatus.read(self.store, self.models[name]))
        return [
            record
            if episode.resolved_at
            else with_present(record, self.models[episode.model], status_of(episode.model))
            for episode, record in zip(found, records, strict=True)
        ]

    def records_by_urgency(self, actor: Actor, search: EpisodeQuery) -> list[WarningRecord]:
        """Returns the warnings that match: open ones with the most urgent first, and then the newest."""
        opened = []
        if search.open is not False:
            opened = self.records(actor, replace(search, open=True, limit=_MOST_RANKED, offset=0))
        page = most_urgent_first(opened)[search.offset : search.offset + search.limit]
        if search.open:
            return page
        limit, offset = search.limit - len(page), max(search.offset - len(opened), 0)
        return page + self.records(actor, replace(search, open=False, limit=limit, offset=offset))

    def view(self, actor: Actor, id: str) -> WarningView:
        """Returns a warning's newest record, with its recommendation, its gates and what the actor may do."""
        require(actor, *permissions.READ)
        model, status = self._model_and_status(id)
        with self.store.reading() as connection:
            gate_inputs = self._gate_inputs(connection, id, status)
            record = gate_inputs.record
            actions = read_actions(connection, model=model.name)
            proposal = self._acceptance.pending(connection, record.warning)
        plans = [plan_action(model, record, actions, name) for name in get_args(ActionName)]
        return WarningView(
            **dict(record),
            decisions={each: gates.review_obstacle(record.warning, each) for each in get_args(Decision)},
            proposal=proposal,
            recommendation=recommend(model, gate_inputs, proposal),
            gates=gate_inputs.gates("retrain", actor),
            options=[_option(model, plan, gate_inputs.failed(plan.action, actor)) for plan in plans],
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

    def audit(self, actor: Actor, *, limit: int | None = 100, **filters: Any) -> list[audit.AuditEntry]:
        """Returns audit entries, newest first. The filters are those of `read_entries`."""
        require(actor, *permissions.READ)
        if not all(str(wanted).isprintable() for wanted in filters.values()):
            return []
        with self.store.reading() as connection:
            return audit.read_entries(connection, limit=limit, **filters)

    def people(self, actor: Actor) -> list[str]:
        """Returns the names in the audit log."""
        require(actor, *permissions.READ)
        with self.store.reading() as connection:
            return audit.read_people(connection)

    def action(self, actor: Actor, id: str) -> Action:
        require(actor, *permissions.READ)
        with self.store.reading() as connection:
            return self._action(connection, id)

    def live_actions(self, actor: Actor, model: str) -> list[Action]:
        """Returns the actions that hold a flag, await their hand-off or follow-up, or need attention."""
        require(actor, *permissions.READ_FLAGS)
        with self.store.reading() as connection:
            return read_actions(connection, model=model, live=True)

    def review(self, actor: Actor, id: str, form: ReviewForm) -> ReviewReceipt:
        """Records a review. It replaces the decision in force, unless it is `accept`."""
        require(actor, *permissions.REVIEW_WARNING)
        _, status = self._model_and_status(id)
        event, fields = f"review.{form.decision}", form.model_dump(exclude={"seen_version"})
        with self.store.writing() as connection:
            audit.lock(connection)
            episode = self._episode(connection, id)
            entries = history.entries_of(connection, episode)
            is_withdrawn = form.decision == "accept" and not self._acceptance.pending(connection, episode)
            if not is_withdrawn and (first := conflicts.repeated_entry(entries, actor, event, fields)):
                return ReviewReceipt(**first.detail, **history.signed_fields(first), repeated=True)
            conflicts.check_unchanged(entries, form.seen_version)
            if obstacle := gates.review_obstacle(episode, form.decision):
                raise ConflictError(obstacle)
            before = history.build_record(episode, entries, [])
            detail = fields | {"level": episode.level, "effect": status.effect(episode)}
            entry = audit.append(connection, actor, event, model=episode.model, subject=id, detail=detail)
            is_replacing = form.decision != "accept" and before.standing not in (None, form.decision)
            replaces = history.deciding_review(before.reviews) if is_replacing else None
            review = ReviewReceipt(**detail, **history.signed_fields(entry), replaces=replaces)
            if form.decision == "accept":
                self._acceptance.request(connection, actor, episode, review)
            if form.decision == "confirm" and episode.level < CONFIRMED:
                confirmed = episode.model_copy(update={"level": CONFIRMED})
                write_version(connection, confirmed, entry.number, time.time_ns() // 1000)
        return review

    def validate(self, actor: Actor, id: str, form: ValidationForm) -> ValidationReceipt:
        """Records a test of the proposed change, as adaptation requires."""
        require(actor, *permissions.RECORD_VALIDATION)
        event, detail = "validation.recorded", form.model_dump(exclude={"seen_version"})
        with self.store.writing() as connection:
            audit.lock(connection)
            episode = self._episode(connection, id)
            entries = history.entries_of(connection, episode)
            if first := conflicts.repeated_entry(entries, actor, event, detail):
                return ValidationReceipt(**detail, **history.signed_fields(first), repeated=True)
            conflicts.check_unchanged(entries, form.seen_version)
            entry = audit.append(connection, actor, event, model=episode.model, subject=id, detail=detail)
        return ValidationReceipt(**detail, **history.signed_fields(entry))

    def authorize(self, actor: Actor, id: str, form: ActionForm) -> ActionReceipt:
        """Queues the action's hand-off, or raises `GatesError`, which is logged too.

        Asking again while it is pending, while its flag is up, or within a minute gives the same action.
        """
        require(actor, *permissions.AUTHORIZE_ACTION)
        model, status = self._model_and_status(id)
        require(actor, *permissions.to_authorize(form.action, model.review))
        with self.store.writing() as connection:
            audit.lock(connection)
            gate_inputs = self._gate_inputs(connection, id, status)
            record, actions = gate_inputs.record, read_actions(connection, model=model.name)
            plan = plan_action(model, record, actions, form.action, form.reverts)
            if not plan.repeats:
                conflicts.check_unchanged(history.entries_of(connection, record.warning), form.seen_version)
                conflicts.check_cohorts(plan.cohorts, form.cohorts)
            failed = gate_inputs.failed(form.action, actor)
            if not failed:
                action = plan.repeats or _carry_out(connection, model, plan, gate_inputs, actor, form)
                effect = describe_plan(plan, model.timezone)
                return ActionReceipt(**dict(action), repeated=plan.repeats is not None, effect=effect)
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

    def close(self, actor: Actor, id: str, form: ClosingForm) -> ActionReceipt:
        """Ends an action: lowers its flag, stops its retries and follow-up, and clears its alerts."""
        require(actor, *permissions.CLOSE_ACTION)
        with self.store.writing() as connection:
            audit.lock(connection)
            action = self._action(connection, id)
            if action.closed_at:
                effect = f"Nothing new: the {action.action} was closed already."
                return ActionReceipt(**dict(action), repeated=True, effect=effect)
            closed = _close_action(connection, action, actor, form.reason)
        return ActionReceipt(**dict(closed), effect=f"The {action.action} is closed.")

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
        return GateInputs.read(connection, self.models[episode.model], episode, status)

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


def _option(model: Model, plan: ActionPlan, failed: list[GateResult]) -> ActionOption:
    name = plan.action
    return ActionOption(
        action=name,
        kind="adaptive" if name in ADAPTIVE else "protective" if name in PROTECTIVE else "routine",
        consequential=name in model.review.consequential,
        allowed=not failed,
        failed=failed,
        effect=describe_plan(plan, model.timezone),
        cohorts=plan.cohorts,
        repeats=plan.repeats.id if plan.repeats else None,
        reverts=plan.reverts.id if plan.reverts else None,
    )


def _carry_out(
    connection: sa.Connection,
    model: Model,
    plan: ActionPlan,
    gate_inputs: GateInputs,
    actor: Actor,
    form: ActionForm,
) -> Action:
    record, target, undone = gate_inputs.record, plan.target, plan.reverts
    now = datetime.now(UTC)
    retained = RollbackRecord(
        previous_model_version=plan.previous_version,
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
        cohorts=plan.cohorts,
        gates=gate_inputs.gates(form.action, actor),
        retained=undone.retained if undone else retained,
        state="pending" if target else "recorded",
        target=target,
        next_attempt_at=now if target else None,
        reverts=undone.id if undone else None,
        follow_up=None if target else start_follow_up(form.action, gate_inputs.status),
    )
    change_action(connection, action, actor, "action.authorized", **dict(action))
    for other in plan.withdraws:  # an adaptation that is still on its way must not land after a rollback
        _close_action(connection, other, actor, f"withdrawn by the rollback {action.id}")
    if undone:
        _close_action(connection, undone, actor, f"rolled back by {action.id}")
    return action


def _close_action(connection: sa.Connection, action: Action, actor: Actor, reason: str) -> Action:
    ended = {"closed_at": datetime.now(UTC), "next_attempt_at": None}
    return change_action(connection, action, actor, "action.closed", reason, **ended)
