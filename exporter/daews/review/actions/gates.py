"""What must hold before a review or an action. What is unknown fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from daews.config.review import ADAPTIVE, PROTECTIVE, ActionName, Governance
from daews.episodes.episode import Episode
from daews.review.forms import Decision
from daews.review.history import SILENCING, read_record
from daews.review.model_status import ModelStatus
from daews.review.records import ActionOption, GateResult, Validation, WarningRecord
from daews.store.access.roles import Actor, Role
from daews.store.episodes import CONFIRMED, open_episodes
from daews.store.schema.tables import models


def obstacle(episode: Episode, decision: Decision) -> str | None:
    """Why a warning cannot be given this review."""
    # A false alert often ends before anyone looks, and must still count against the budget.
    in_hindsight = decision in SILENCING and episode.kind == "drift" and episode.level in (2, CONFIRMED)
    if episode.resolved_at and not in_hindsight:
        return "the warning has ended; a recurrence is a new warning"
    if decision in SILENCING:
        return "a crossed boundary cannot be silenced by a review" if episode.level == 4 else None
    if episode.kind == "quality":
        return "this is a fault of the data, not drift; mend it, or call it a data issue"
    if episode.level < 2:
        return "the warning is only a weak signal; it must reach level 2 first"
    return None


def entitled(policy: Governance, action: ActionName) -> tuple[Role, ...]:
    return (Role.APPROVER,) if action in policy.consequential else (Role.REVIEWER, Role.APPROVER)


def newest(validations: Sequence[Validation]) -> list[Validation]:
    return list({each.name: each for each in validations}.values())


def previous_version(record: WarningRecord) -> str | None:
    stated = [each.previous_version for each in record.validations if each.previous_version]
    return stated[-1] if stated else (record.warning.record.model_version if record.warning.record else None)


@dataclass(frozen=True)
class GateInputs:
    policy: Governance
    record: WarningRecord
    gauges: ModelStatus
    faults: list[str]  # the model's open warnings that are, or were called, faults of the data
    healthy: bool

    @classmethod
    def read(
        cls, connection: sa.Connection, policy: Governance, episode: Episode, gauges: ModelStatus
    ) -> Self:
        faults = [
            each.id
            for each in open_episodes(connection, episode.model)
            if (standing := read_record(connection, each).standing) == "data_issue"
            or (each.kind == "quality" and standing != "dismiss")
        ]
        healthy = connection.scalar(sa.select(models.c.healthy).where(models.c.name == episode.model))
        return cls(policy, read_record(connection, episode), gauges, faults, bool(healthy))

    def readiness(self) -> list[GateResult]:
        """The gates of adaptation that do not depend on who asks."""
        episode, policy = self.record.warning, self.policy
        quality = _bounded("the share of usable values", self.gauges.usable(episode), policy.min_quality)
        if self.faults:
            quality = False, f"a fault of the data is open (warning {', '.join(self.faults)})"
        elif not self.healthy:
            quality = False, "the model's windows fail to evaluate, so its gauges are out of date"
        doubt, belief = self.gauges.uncertainty(episode), self.gauges.confidence(episode)
        states = {
            "confirmation": self._confirmation(),
            "quality": quality,
            "uncertainty": _bounded("the uncertainty", doubt, policy.max_uncertainty, at_most=True),
            "confidence": _bounded("the confidence", belief, policy.min_confidence),
            "validation": self._validation(),
        }
        return [GateResult(name=name, passed=passed, text=text) for name, (passed, text) in states.items()]

    def checks(self, action: ActionName, actor: Actor) -> list[GateResult]:
        passed, text = self._authorization(action, actor)
        authorization = GateResult(name="authorization", passed=passed, text=text)
        return [*self.readiness(), authorization] if action in ADAPTIVE else [authorization]

    def failed(self, action: ActionName, actor: Actor) -> list[GateResult]:
        return [check for check in self.checks(action, actor) if not check.passed]

    def option(self, action: ActionName, actor: Actor) -> ActionOption:
        failed = self.failed(action, actor)
        return ActionOption(
            action=action,
            kind="adaptive" if action in ADAPTIVE else "protective" if action in PROTECTIVE else "routine",
            consequential=action in self.policy.consequential,
            allowed=not failed,
            failed=failed,
        )

    def _confirmers(self) -> list[str]:
        return [review.by for review in self.record.reviews if review.decision == "confirm"]

    def _confirmation(self) -> tuple[bool, str]:
        if self.record.warning.resolved_at:
            return False, "the warning has ended"
        if self.record.standing != "confirm":
            return False, "a reviewer must confirm the drift"
        return True, f"confirmed by {self._confirmers()[-1]}"

    def _validation(self) -> tuple[bool, str]:
        results = {each.name: each.passed for each in newest(self.record.validations)}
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
        if actor.role not in (roles := entitled(self.policy, action)):
            return False, f"this needs the role {' or '.join(roles)}"
        apart = self.policy.two_people and action in ADAPTIVE and action in self.policy.consequential
        if apart and actor.name.casefold() in map(str.casefold, self._confirmers()):
            return False, f"{actor.name} confirmed this warning, so another person must authorize"
        return True, f"{actor.name} may authorize"


def _bounded(what: str, value: float | None, limit: float, at_most: bool = False) -> tuple[bool, str]:
    if value is None:
        return False, f"{what} is unknown in the newest window"
    passed = value <= limit if at_most else value >= limit
    return passed, f"{what} is {value:.3f}, and must be at {'most' if at_most else 'least'} {limit:g}"
