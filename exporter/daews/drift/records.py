"""The stored form of this package's state. The live class of the same name explains each field."""

from daews.checkpoint.record import Record, StoredArray
from daews.windows.records import CategoryBinsRecord, NumericBinsRecord, SeasonalProfileRecord


class ThinWindowsRecord(Record):
    parts: list[StoredArray]


class LocalReferenceRecord(Record):
    change: StoredArray
    candidate: StoredArray
    windows: StoredArray
    unsound: StoredArray


class ProvisionalRuleRecord(Record):
    mean: StoredArray
    previous: StoredArray
    step: StoredArray
    jitter: StoredArray
    windows: StoredArray


class MeanShiftTestRecord(Record):
    jumped: StoredArray


class SlowTrendRecord(Record):
    of_months: StoredArray
    of_last_month: StoredArray


class DetectorMemoryRecord(Record):
    values: StoredArray


class DriftStageRecord(Record):
    thin_windows: ThinWindowsRecord
    local: LocalReferenceRecord
    memories: list[DetectorMemoryRecord]
    trends: StoredArray
    mean_scores: StoredArray
    smoothed: StoredArray
    shift: StoredArray
    correlation_gaps: StoredArray
    provisional: ProvisionalRuleRecord
    mean_shift: MeanShiftTestRecord
    slow_trend: SlowTrendRecord


class RecentWindowsRecord(Record):
    scores: StoredArray


class DriftSignalRecord(Record):
    name: str
    sort: int
    bins: NumericBinsRecord | CategoryBinsRecord
    column: str | None
    layer: str
    cohorts: list[int]


class SignalsRecord(Record):
    each: list[DriftSignalRecord]
    width: int


class AnchorRecord(Record):
    signals: SignalsRecord
    profile: SeasonalProfileRecord
    envelope: StoredArray
    windows: StoredArray


class ReferenceMeansRecord(Record):
    mean: StoredArray
    deviation: StoredArray
    rows: StoredArray


class ContrastDesignRecord(Record):
    signal_of: StoredArray
    slot_of: StoredArray
    names: list[str]
    sides: StoredArray


class ScaleRecord(Record):
    centre: StoredArray
    unit: StoredArray
    rows: StoredArray


class PaceRecord(Record):
    steps: StoredArray
    gains: StoredArray


class ClosestPeersRecord(Record):
    cohorts: StoredArray
    weights: StoredArray


class StandardiserRecord(Record):
    weights: StoredArray
    contrasts: ScaleRecord
    distances: ScaleRecord
    usable: StoredArray
    pace: PaceRecord


class TailRecord(Record):
    points: StoredArray
    evidence: StoredArray
    slope: float
    power: float
    gross: float


class FusionWeightsRecord(Record):
    weights: StoredArray
    voices: StoredArray


class FalseAlertCurveRecord(Record):
    once: float
    slope: float


class MeanShiftLimitsRecord(Record):
    limits: StoredArray
    deviations: StoredArray
    undersampled: StoredArray


class SlowTrendLimitsRecord(Record):
    limits: StoredArray
    windows_in_a_month: float


class DriftBaselineRecord(Record):
    anchor: AnchorRecord
    probes: list[ReferenceMeansRecord]
    design: ContrastDesignRecord
    following: StoredArray
    closest_peers: ClosestPeersRecord
    mean_bias: StoredArray
    standardisers: list[StandardiserRecord]
    detector_names: list[str]
    tails: list[TailRecord]
    fusion_weights: FusionWeightsRecord
    false_alert_curve: FalseAlertCurveRecord
    caps: list[float]
    widened: list[float]
    mean_shift: MeanShiftLimitsRecord | None
    slow_trend: SlowTrendLimitsRecord | None
