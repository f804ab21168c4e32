"""The forms in which people submit reviews, validations and actions, through the API or the pages."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints, model_validator

from daews.config.review import ActionName, RollbackCondition

MAX_REASON, MAX_NAME = 4000, 200  # characters

Decision = Literal["confirm", "dismiss", "data_issue", "accept"]
EvidenceKind = Literal["outcomes", "performance", "proxy", "controlled_test", "expert_judgment"]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]

NO_ADAPTATION = "none"  # as `reverts`, for a rollback that undoes no adaptation


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class WarningForm(Form):
    # The version of the warning's record on which the decision rests. News since then refuses the form.
    seen_version: int | None = Field(None, ge=1)


class ReviewFields(Form):
    decision: Decision
    reason: Reason
    evidence: EvidenceKind = "expert_judgment"


class ReviewForm(ReviewFields, WarningForm):
    pass


class ValidationFields(Form):
    """The result of a test of the proposed change. Of those with one name, the newest counts."""

    passed: bool
    summary: Reason
    name: Name = "validation"
    previous_version: Name | None = None  # what a rollback would return to, if the rows do not say
    candidate_version: Name | None = None
    results: dict[Name, FiniteFloat] = Field({}, max_length=100)


class ValidationForm(ValidationFields, WarningForm):
    pass


class ActionForm(WarningForm):
    action: ActionName
    reason: Reason
    # If this is left out, the config's conditions apply.
    rollback_when: tuple[RollbackCondition, ...] | None = Field(None, min_length=1, max_length=20)
    # For a rollback: the id of the adaptation to undo, or "none". If this is left out, daews chooses.
    reverts: Name | None = None
    # The cohorts that the action was shown to be for. If it would be for others now, the form is refused.
    cohorts: tuple[str, ...] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _only_a_rollback_reverts(self) -> Self:
        if self.reverts and self.action != "rollback":
            raise ValueError("`reverts` is only for a rollback")
        return self


class DeploymentForm(Form):
    version: Name


class ClosingForm(Form):
    reason: Reason
