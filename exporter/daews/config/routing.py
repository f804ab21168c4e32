"""The keys that decide who is notified of a model, and how often."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from daews.config.section import Duration, Section

SHADOW_LABEL = "shadow"
_OF_TARGETS = "job instance namespace cluster pod container endpoint service node pod_template_hash"
_OF_ALERTS = """
    alertname alertstate severity clause held trouble le quantile shadow resolution
    impact notification settled
"""
_OF_METRICS = """
    action action_id bound candidate check class cohort detector device diagnosis episode event
    evidence feature flag head incumbent kind lag layer level limit measure model next_step outcome
    percentile protocol reason reference release result sha256 state store summary term version
"""
RESERVED_LABELS = frozenset(f"{_OF_TARGETS} {_OF_ALERTS} {_OF_METRICS}".split())


def _label_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise ValueError(
            f"{name!r:.70} is not a label's name; start with a letter, and use letters, digits, `_`"
        )
    if name in RESERVED_LABELS or name.startswith(("daews_", "exported_")):
        instead = "owner" if name.startswith(("daews_", "exported_")) else f"model_{name}"
        raise ValueError(
            f"daews or Prometheus sets the label {name!r}; choose another name, such as {instead}"
        )
    return name


def _label_value(value: str) -> str:
    if not (value.strip() and value.isprintable() and len(value) <= 200):
        raise ValueError("a label's value must be one line of 1 to 200 characters")
    return value


Labels = Annotated[
    dict[Annotated[str, AfterValidator(_label_name)], Annotated[str, AfterValidator(_label_value)]],
    Field(max_length=16),
]
Mode = Literal["notify", "shadow"]


class Budget(Section):
    """The false drift alerts of all notifying models together."""

    false_alert_every: Duration
    """One false drift alert is allowed in this time, over all notifying models."""
