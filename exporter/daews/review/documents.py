"""The documents in which the API and the pages show warnings, reviews and actions.

Their names, fields and docstrings are part of the OpenAPI description. Any text in them may come from users,
so escape it wherever it is shown.
"""

from typing import Any, Literal

from pydantic import BaseModel

from daews.config.review import ADAPTIVE, ActionName, RollbackCondition
from daews.episodes.current_reading import CurrentReading
from daews.episodes.episode import Episode, Impact, Instant
from daews.review.episode_kinds import may_be_intended
from daews.review.forms import Decision, ReviewFields, ValidationFields

# The actions that raise a flag for the serving app, until they are closed.
FLAGS: tuple[ActionName, ...] = ("abstain", "isolate")


class Signed(BaseModel):
    by: str
    role: str
    at: Instant
    entry: int  # its number in the audit log


class Review(ReviewFields, Signed):
    level: int  # the warning's level before the review
    effect: float | None  # the warning's effect at the review, from which growth is measured


class Validation(ValidationFields, Signed):
    pass


class DecisionReceipt(BaseModel):
    """What a request did."""

    repeated: bool = False  # the same was recorded before, so nothing new is


class ReviewReceipt(Review, DecisionReceipt):
    replaces: Review | None = None  # the other decision that was in force until now


class ValidationReceipt(Validation, DecisionReceipt):
    pass


class GateResult(BaseModel):
    """The state of one gate."""

    name: Literal["confirmation", "quality", "uncertainty", "confidence", "validation", "authorization"]
    passed: bool
    text: str


class Recommendation(BaseModel):
    action: ActionName
    reason: str


class ActionOption(BaseModel):
    """An action, as it stands for whoever asked."""

    action: ActionName
    kind: Literal["routine", "adaptive", "protective"]
    consequential: bool
    allowed: bool
    failed: list[GateResult]
    effect: str  # what authorizing it would do, in words
    cohorts: list[str]  # that it would be for
    repeats: str | None  # the id of the action that stands already, so that nothing new would be recorded
    reverts: str | None  # for a rollback, the id of the adaptation that it would undo


class RollbackRecord(BaseModel):
    """What a rollback needs. The authorization and the time of deployment are the action's own fields."""

    previous_model_version: str | None
    reference_version: int | None
    detector_configuration: dict[str, Any]
    validations: list[Validation]
    rollback_when: list[RollbackCondition]


class MeasuredChange(BaseModel):
    """A measure's mean over the windows before an action, and over those after."""

    cohort: str
    measure: str
    before: float
    after: float
    change: float
    standard_error: float | None
    windows_before: int
    windows_after: int


class FollowUp(BaseModel):
    since: Instant  # in event time
    window: int  # the number of windows that had closed by then
    critical_before: list[str]  # the warnings that were at level 4 by then
    done: bool = False
    changes: list[MeasuredChange] = []  # the whole model first; empty until labels allow a comparison
    rollback_due: str | None = None  # the condition that was met, in words


class Action(Signed):
    id: str  # also the webhook's idempotency key
    model: str
    warning: str
    action: ActionName
    reason: str
    cohorts: list[str]
    gates: list[GateResult]  # as they stood when it was authorized
    retained: RollbackRecord
    # recorded: the config has no target for it. blocked: a gate failed before the target confirmed it.
    state: Literal["recorded", "pending", "delivered", "blocked", "failed"]
    target: str | None = None
    attempts: int = 0
    unconfirmed_attempts: int = 0  # those that the target may have taken, although it did not say so
    next_attempt_at: Instant | None = None
    problem: str | None = None  # why the last attempt failed, or which gate blocked it
    delivered_at: Instant | None = None
    deployed_at: Instant | None = None
    deployed_version: str | None = None
    reverts: str | None = None  # for a rollback, the id of the adaptation that it undoes
    follow_up: FollowUp | None = None
    closed_at: Instant | None = None

    @property
    def live(self) -> bool:
        """Whether it still needs work or attention, or holds a flag."""
        followed = self.follow_up is not None and (
            not self.follow_up.done or self.follow_up.rollback_due is not None
        )
        unsent = self.state in ("pending", "blocked", "failed")
        return self.closed_at is None and (self.action in FLAGS or unsent or followed)

    @property
    def rollback_due(self) -> str | None:
        """The rollback condition that it has met, until it is closed."""
        return self.follow_up.rollback_due if self.follow_up and not self.closed_at else None

    @property
    def is_abandoned(self) -> bool:
        """Whether it is certain that the target does not have it, and never will."""
        stopped = self.state in ("blocked", "failed") or (self.state == "pending" and self.closed_at)
        return bool(stopped) and not self.unconfirmed_attempts and self.follow_up is None

    @property
    def is_adaptation_under_way(self) -> bool:
        """Whether it is an adaptation that is on its way, or is being followed up."""
        return self.action in ADAPTIVE and self.live and self.state not in ("blocked", "failed")


class ActionReceipt(Action, DecisionReceipt):
    effect: str  # what the request did, in words


class WarningRecord(BaseModel):
    """A warning with all that was decided about it. Each of its entries in the audit log is a version."""

    version: int
    warning: Episode
    level: int  # now: 0 once resolved, 1 once settled, and 3 only while a confirmation stands
    standing: Decision | None  # the confirmation, dismissal or data issue that is in force
    reviews: list[Review]  # oldest first, as are the next two
    validations: list[Validation]
    actions: list[Action]
    # How it stands in the newest window. An ended warning and an earlier version of the record have none.
    current: CurrentReading | None = None
    current_impact: Impact | None = None

    @property
    def impact(self) -> Impact:
        return self.current_impact or self.warning.impact

    @property
    def summary(self) -> str:
        """The newest sentence about it. While a gross break goes on, its explanation says the most."""
        current = self.current
        if current is None or current.state == "unknown":
            return self.warning.summary
        is_explained = current.state == "ongoing" and may_be_intended(self.warning)
        return self.warning.summary if is_explained else current.summary

    @property
    def is_subsiding(self) -> bool:
        return self.current is not None and self.current.state == "subsiding"

    @property
    def cohorts(self) -> list[str]:
        """The cohorts that show the change now, or else those of its last notification."""
        if self.current and self.current.state == "ongoing":
            return self.current.cohorts
        return self.warning.cohorts


class Proposal(BaseModel):
    """The reference version that accepting a warning has asked for, while it waits."""

    version: int
    is_ready: bool  # its checks have passed, so it can be approved


class WarningView(WarningRecord):
    """The newest record, and what can be done now."""

    decisions: dict[Decision, str | None]  # why each is not possible; none where it is
    proposal: Proposal | None
    recommendation: Recommendation
    gates: list[GateResult]  # of adaptation
    options: list[ActionOption]
