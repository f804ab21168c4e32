"""The keys of review, authorization and hand-off."""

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
    """The address to which an authorized action is posted."""
    secret_env: str = Field(pattern=r"^[A-Za-z_]\w*$")
    """The variable that holds the signing secret, of at least 20 characters."""
    actions: tuple[ActionName, ...] = (*ADAPTIVE, *PROTECTIVE)
    """The actions that go here. The default is all adaptive and protective ones."""
    retry_for: Duration = DAY
    """How long daews keeps trying."""


class RollbackCondition(Section):
    measure: Measure
    """A measure of `daews_performance`."""
    worse_by: Annotated[FiniteFloat, Field(ge=0)] = 0.1
    """By how much it may worsen, as a share of its value before."""
    cohort: str | None = Field(None, max_length=500)
    """Limits the condition to this cohort."""


class Governance(Section):
    consequential: tuple[ActionName, ...] = (*ADAPTIVE, *PROTECTIVE)
    """The actions that need an approver. The default is all adaptive and protective ones."""
    two_people: bool = True
    """Whether the approver must be someone other than the person who confirmed or proposed."""
    min_quality: Share = 0.8
    """The `daews_usable_ratio` that an adaptation needs."""
    max_uncertainty: Share = 0.35
    """The highest `daews_uncertainty_ratio` at which an adaptation is allowed."""
    min_confidence: Share = 0.5
    """The `daews_confidence` that an adaptation needs."""
    validations: tuple[str, ...] = ()
    """The validations that an adaptation needs, such as `[holdout, fairness]`. By default, any one will
    do."""
    regrowth: Annotated[FiniteFloat, Field(gt=1)] = 1.5
    """A dismissal lapses when the change has grown by this factor."""
    webhooks: dict[Annotated[str, Field(pattern=r"^[\w.-]{1,63}$")], Webhook] = {}
    """The targets of authorized actions, by name."""
    rollback_when: tuple[RollbackCondition, ...] = (
        RollbackCondition(measure="accuracy", worse_by=0.05),
        RollbackCondition(measure="log_loss"),
        RollbackCondition(measure="mae"),
    )
    """When a rollback is due. By default, that is when `accuracy` is 5% worse, or `log_loss` or `mae` 10%."""
    follow_windows: int = Field(24, ge=3, le=100)
    """For how many windows an action is followed up, from 3 to 100."""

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
    """The variable that holds the secret that the proxy sends in `X-Daews-Proxy-Secret`."""
    user_header: str = "X-Forwarded-Email"
    """The header that names the person."""
    groups_header: str = "X-Forwarded-Groups"
    """The header that lists their groups, between commas."""
    roles: dict[Literal["viewer", "reviewer", "approver"], tuple[str, ...]]
    """The groups that have each of the roles `viewer`, `reviewer` and `approver`."""
