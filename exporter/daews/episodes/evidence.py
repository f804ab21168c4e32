"""What the detectors knew when an episode reached its level. It is kept with the warning, for audit."""

from pydantic import BaseModel


class DetectorOutput(BaseModel):
    raw: float  # the distance, or the sequential statistic
    calibrated: float  # 0 to 1: the share of reference windows that gave less


class Deviations(BaseModel):
    """The Kolmogorov-Smirnov distance from each reference."""

    anchor: float
    local: float
    peers: float | None


class PersistenceEvidence(BaseModel):
    scores: list[float]  # of the last k scored windows, newest first
    threshold: float
    breaches: int
    required: int
    smoothed: float


class SignalEvidence(BaseModel):
    cohort: str
    signal: str
    against: str  # the reference behind `detectors`
    detectors: dict[str, DetectorOutput]
    deviations: Deviations
    persistence: PersistenceEvidence
    agreement: float
    uncertainty: float


class Evidence(BaseModel):
    format: int = 1
    level: int
    reference_version: int | None  # none in a replay, and without a reference
    config_hash: str
    model_version: str | None  # the most frequent among the rows of the leading cohort
    calibration: str
    usable: float  # the share of the leading cohort's values that could be used
    uncertainty: float | None  # of the leading signal, as is the agreement
    agreement: float | None
    signals: list[SignalEvidence]  # empty for a fault or a boundary
    rows: list[dict[str, str | float | None]]  # a sample of the leading cohort's rows
