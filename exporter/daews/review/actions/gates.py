"""The conditions that must hold before a review or an action. A value that is unknown fails its gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from daews.config.review import ADAPTIVE, ActionName, Governance
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.review import permissions
from daews.review.documents import GateResult, Validation, WarningRecord
from daews.review.episode_kinds import is_harm, is_weak_signal, may_be_intended
from daews.review.forms import Decision
from daews.review.history import SILENCING, read_record
from daews.review.model_status import ModelStatus
from daews.review.present import with_present
from daews.store.access.roles import Actor
from daews.store.episodes import CONFIRMED, open_episodes
from daews.store.schema.tables import models


def review_obstacle(episode: Episode, decision: Decision) -> str | None:
    """Returns why the warning cannot get this review, or none if it can."""
    # A false alert often ends before anyone looks, and must still count against the budget.
    in_hindsight = decision in SILENCING and episode.kind == "drift" and episode.level in (2, CONFIRMED)
    if episode.resolved_at and not in_hindsight:
        return "the warning has ended; a recurrence is a new warning"
    if decision in SILENCING:
        return "a crossed boundary cannot be silenced by a review" if episode.level == 4 else None
    if may_be_intended(episode):
        return None if decision == "accept" else "a gross break is no drift, so it cannot be confirmed"
    if episode.kind == "quality":
        return "this is a fault of the data, not drift; mend it, or call it a data issue"
    if is_harm(episode) and not episode.firing:
        return "an open break explains this rise in the loss; review the warning of that break"
    if is_weak_signal(episode):
        return "the warning is only a weak signal; it must reach level 2 first"
    return None


def newest_validations(validations: Sequence[Validation]) -> list[Validation]:
    """Returns the newest validation of each name."""
    return list({validation.name: validation for validation in validations}.values())


def previous_version(record: WarningRecord) -> str | None:
    """Returns the model version that a rollback restores: the one that a validation names, or the rows'."""
    for validation in reversed(record.validations):
        if validation.previous_version:
            return validation.previous_version
    evidence = record.warning.record
    return evidence.model_version if evidence else None


@dataclass(frozen=True)
class GateInputs:
    """Everything that the gates of one warning look at."""

    policy: Governance
    record: WarningRecord
    status: ModelStatus
    faults: list[str]  # the model's open warnings that are, or were called, faults of the data
    healthy: bool  # whether the model's windows evaluate without errors

    @classmethod
    def read(cls, connection: sa.Connection, model: Model, episode: Episode, status: ModelStatus) -> Self:
        faults = []
        for other in open_episodes(connection, episode.model):
            decision = read_record(connection, other).standing
            if decision == "data_issue" or (other.kind == "quality" and decision != "dismiss"):
                faults.append(other.id)
        healthy = connection.scalar(sa.select(models.c.healthy).where(models.c.name == episode.model))
        record = with_present(read_record(connection, episode), model, status)
        return cls(model.review, record, status, faults, bool(healthy))

    def adaptation_gates(self) -> list[GateResult]:
        """Returns the gates of an adaptive action that do not depend on who asks."""
        uncertainty = self.status.uncertainty(self.record.warning)
        confidence = self.status.confidence(self.record.warning)
        results = {
            "confirmation": self._confirmation(),
            "quality": self._quality(),
            "uncertainty": _bounded(
                "the uncertainty", uncertainty, self.policy.max_uncertainty, at_most=True
            ),
            "confidence": _bounded("the confidence", confidence, self.policy.min_confidence),
            "validation": self._validation(),
        }
        if is_harm(self.record.warning):
            results["uncertainty"] = results["confidence"] = True, "labels have measured the rise in the loss"
        return [GateResult(name=name, passed=passed, text=text) for name, (passed, text) in results.items()]

    def gates(self, action: ActionName, actor: Actor) -> list[GateResult]:
        """Returns every gate that the action must pass. Most actions need only authorization."""
        passed, text = self._authorization(action, actor)
        authorization = GateResult(name="authorization", passed=passed, text=text)
        return [*self.adaptation_gates(), authorization] if action in ADAPTIVE else [authorization]

    def failed(self, action: ActionName, actor: Actor) -> list[GateResult]:
        return [gate for gate in self.gates(action, actor) if not gate.passed]

    def _confirmers(self) -> list[str]:
        return [review.by for review in self.record.reviews if review.decision == "confirm"]

    def _confirmation(self) -> tuple[bool, str]:
        if self.record.warning.resolved_at:
            return False, "the warning has ended"
        if self.record.standing != "confirm":
            return False, "a reviewer must confirm the drift"
        return True, f"confirmed by {self._confirmers()[-1]}"

    def _quality(self) -> tuple[bool, str]:
        if self.faults:
            return False, f"a fault of the data is open (warning {', '.join(self.faults)})"
        if not self.healthy:
            return False, "the model's windows fail to evaluate, so its gauges are out of date"
        usable_share = self.status.usable_share(self.record.warning)
        return _bounded("the share of usable values", usable_share, self.policy.min_quality)

    def _validation(self) -> tuple[bool, str]:
        validations = newest_validations(self.record.validations)
        results = {validation.name: validation.passed for validation in validations}
        if failed := [name for name, passed in results.items() if not passed]:
            return False, f"failed: {', '.join(failed)}"
        if missing := [name for name in self.policy.validations if name not in results]:
            return False, f"not recorded: {', '.join(missing)}"
        if not results:
            return False, "no validation is recorded"
        if previous_version(self.record) is None:
            return False, "no version to roll back to is known; record a validation with `previous_version`"
        return True, f"passed: {', '.join(results)}"

    def _authorization(self, action: ActionName, actor: Actor) -> tuple[bool, str]:
        roles = permissions.to_authorize(action, self.policy)
        if actor.role not in roles:
            return False, f"this needs the role {permissions.listed(roles)}"
        needs_two = self.policy.two_people and action in ADAPTIVE and action in self.policy.consequential
        if needs_two and actor.name.casefold() in map(str.casefold, self._confirmers()):
            return False, f"{actor.name} confirmed this warning, so another person must authorize"
        return True, f"{actor.name} may authorize"


def _bounded(what: str, value: float | None, limit: float, at_most: bool = False) -> tuple[bool, str]:
    """Returns whether the value keeps the limit, and a text that says so."""
    if value is None:
        return False, f"{what} is unknown in the newest window"
    passed = value <= limit if at_most else value >= limit
    return passed, f"{what} is {value:.3f}, and must be at {'most' if at_most else 'least'} {limit:g}"
