"""The keys of review, authorization and hand-off. docs/review.md explains each."""

from collections import Counter
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FiniteFloat, model_validator

from daews.config.durations import DAY
from daews.config.section import Duration, Section, Share

ActionName = Literal[
    "observe",
    "sample",
    "investigate",
    "recalibrate",
    "fine-tune",
    "retrain",
    "rollback",
    "abstain",
    "isolate",
    "escalate",
]
ADAPTIVE: tuple[ActionName, ...] = ("recalibrate", "fine-tune", "retrain")
PROTECTIVE: tuple[ActionName, ...] = ("rollback", "abstain", "isolate", "escalate")
Measure = Literal["accuracy", "f1", "auroc", "log_loss", "brier", "calibration_error", "mae", "rmse"]


def _http_url(text: str) -> str:
    """No message repeats the text, which may hold a secret."""
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not (usable and text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("must be a URL that starts with http:// or https://")
    if parts.username is not None:
        raise ValueError("must not hold a user or password; the signature identifies the sender")
    return text


HttpUrl = Annotated[str, AfterValidator(_http_url)]


class Webhook(Section):
    url: HttpUrl
    secret_env: str = Field(pattern=r"^[A-Za-z_]\w*$")  # the variable that holds the signing secret
    actions: tuple[ActionName, ...] = (*ADAPTIVE, *PROTECTIVE)
    retry_for: Duration = DAY


class RollbackCondition(Section):
    measure: Measure
    worse_by: Annotated[FiniteFloat, Field(ge=0)] = 0.1  # a share of the value before
    cohort: str | None = Field(None, max_length=500)  # left out: any


class Governance(Section):
    consequential: tuple[ActionName, ...] = (*ADAPTIVE, *PROTECTIVE)
    two_people: bool = True
    min_quality: Share = 0.8
    max_uncertainty: Share = 0.35
    min_confidence: Share = 0.5
    validations: tuple[str, ...] = ()
    regrowth: Annotated[FiniteFloat, Field(gt=1)] = 1.5
    webhooks: dict[Annotated[str, Field(pattern=r"^[\w.-]{1,63}$")], Webhook] = {}
    rollback_when: tuple[RollbackCondition, ...] = (
        RollbackCondition(measure="accuracy", worse_by=0.05),
        RollbackCondition(measure="log_loss"),
        RollbackCondition(measure="mae"),
    )
    follow_windows: int = Field(24, ge=3, le=100)

    @model_validator(mode="after")
    def _one_target_each(self) -> Self:
        uses = Counter(action for webhook in self.webhooks.values() for action in set(webhook.actions))
        if twice := [action for action, count in uses.items() if count > 1]:
            raise ValueError(f"two webhooks take {min(twice)!r}; list each one's `actions`")
        return self

    def target(self, action: ActionName) -> str | None:
        return next((name for name, webhook in self.webhooks.items() if action in webhook.actions), None)


class Proxy(Section):
    """A single sign-on proxy, whose headers are believed only together with a shared secret."""

    secret_env: str = Field(pattern=r"^[A-Za-z_]\w*$")
    user_header: str = "X-Forwarded-Email"
    groups_header: str = "X-Forwarded-Groups"
    roles: dict[Literal["viewer", "reviewer", "approver"], tuple[str, ...]]  # the groups that have each
