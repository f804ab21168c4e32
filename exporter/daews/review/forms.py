"""The forms in which people submit reviews, validations and actions, through the API or the pages."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints

from daews.config.review import ActionName, RollbackCondition

Decision = Literal["confirm", "dismiss", "data_issue", "accept"]
EvidenceKind = Literal["outcomes", "performance", "proxy", "controlled_test", "expert_judgment"]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ReviewForm(Form):
    decision: Decision
    reason: Reason
    evidence: EvidenceKind = "expert_judgment"


class ValidationForm(Form):
    """The result of a test of the proposed change. Of those with one name, the newest counts."""

    passed: bool
    summary: Reason
    name: Name = "validation"
    previous_version: Name | None = None  # what a rollback would return to, if the rows do not say
    candidate_version: Name | None = None
    results: dict[Name, FiniteFloat] = Field({}, max_length=100)


class ActionForm(Form):
    action: ActionName
    reason: Reason
    # If this is left out, the config's conditions apply.
    rollback_when: tuple[RollbackCondition, ...] | None = Field(None, min_length=1, max_length=20)


class DeploymentForm(Form):
    version: Name


class ClosingForm(Form):
    reason: Reason
