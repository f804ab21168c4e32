"""An episode: one change or one fault, however many cohorts and windows show it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from daews.episodes.evidence import Evidence
from daews.episodes.measurement import Instant as Instant
from daews.episodes.measurement import Measurement
from daews.episodes.measurement import instant as instant
from daews.episodes.outlook import Outlook

Onset = Literal["abrupt", "gradual"]
EpisodeKind = Literal["drift", "quality"]
Resolution = Literal["recovered", "retired", "paused", "reset", "superseded"]
FiringReason = Literal["raised", "grew", "spread", "harm"]
ImpactVerdict = Literal["harmful", "harmless", "unknown"]
Diagnosis = Literal[
    "ingestion",
    "schema",
    "data_quality",
    "covariate",
    "prediction",
    "cohort_mix",
    "representation",
    "boundary",
    "grounding",
    "label",
    "concept",
    "proxy",
]


class Histogram(BaseModel):
    """Shares of rows per bin, as expected from the reference and as seen."""

    kind: Literal["numeric", "categorical"]
    labels: list[str]  # a category, or a range of values
    edges: list[float] = []  # numeric only: one more than the labels; the bins are of unequal width
    reference: list[float]
    live: list[float]


class Finding(BaseModel):
    """What one cohort and column showed, in words and in figures."""

    cohort: str
    feature: str | None  # none for a fault of whole rows
    signal: str  # the leading detector, quality check or boundary quantity
    text: str  # direction and size, in words
    public_text: str | None = None  # the same without rare or personal values; if none, nothing is said
    score: float
    reference: Literal["anchor", "peers", "pooled"] | None = None
    effect: float | None = None  # signed, in standard deviations
    expected: float | None = None  # the usual mean, rate or count, or the boundary
    observed: float | None = None
    histogram: Histogram | None = None
    measurements: list[Measurement] = []  # every figure of the text


class Impact(BaseModel):
    """What a change does to the model. Only measured loss can show that it is harmless."""

    verdict: ImpactVerdict = "unknown"
    basis: Literal["measured", "estimated"] | None = None
    measure: str | None = None  # of the loss
    cohort: str | None = None  # in which it was measured
    loss: float | None = None
    reference_loss: float | None = None
    importance: dict[str, float] = {}  # each named feature's share of the prediction's variance


class Episode(BaseModel):
    """One entry of alerts.json and of GET /api/v1/warnings."""

    id: str
    model: str
    kind: EpisodeKind
    level: int  # the highest reached
    diagnosis: Diagnosis
    layers: list[str]
    cohorts: list[str]  # most responsible first
    features: list[str]
    raised_at: Instant
    resolved_at: Instant | None = None
    resolution: Resolution | None = None  # only `recovered` says that the data came back to normal
    since: Instant  # the estimated start of the change
    summary: str
    # For readers without a token. An episode that an older daews stored has neither.
    public_summary: str | None = None
    public_cohorts: list[str] = []
    next_step: str
    onset: Onset | None = None  # none until the windows tell a step from a ramp
    confidence: float | None = None
    outlook: Outlook | None = None  # the encoders' estimate when the episode was raised
    evidence: list[Finding] = []
    record: Evidence | None = None  # what the detectors knew, for audit
    # One span for each notification, until the episode settled, ended or fired again.
    firing: list[tuple[Instant, Instant | None]] = []
    fired_because: FiringReason | None = None  # the last time
    impact: Impact = Impact()
    impact_when_fired: ImpactVerdict = "unknown"
    segment: list[str] | None = None  # conditions on rows, to which the change is confined

    @property
    def is_firing(self) -> bool:
        return bool(self.firing) and self.firing[-1][1] is None

    @property
    def is_settled(self) -> bool:
        return bool(self.firing) and not self.is_firing and self.resolved_at is None

    def fired(self, time: datetime, reason: FiringReason, impact: Impact) -> "Episode":
        """Returns the episode with a new span of firing, which ends any that is open."""
        update = {
            "firing": [*self.spans_until(time), (time, None)],
            "fired_because": reason,
            "impact": impact,
            "impact_when_fired": impact.verdict,
        }
        return self.model_copy(update=update)

    def spans_until(self, time: datetime) -> list[tuple[datetime, datetime | None]]:
        """Returns the spans of firing, with an open one ended at this time."""
        return [(start, end or max(time, start)) for start, end in self.firing]
