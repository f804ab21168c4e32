"""The schemas of the JSON documents in the store. daews.checkpoint.documents explains the mechanism.

The live class of each document says what its fields mean.
"""

from typing import Any

from daews.checkpoint.documents import Document, DocumentFormat


class SchedulePositionDocument(Document):
    closed_until: int | None
    last_filled: int | None
    verdict: tuple[int, int] | None
    window_rows: int
    history_until: int | None
    hold: tuple[int, int]
    unwatched: list[tuple[int, int]]
    late: dict[int, int]
    future: dict[int, int]
    live_from: int | None
    due_from: int | None


class BookmarkDocument(Document):
    position: SchedulePositionDocument
    admitted: int
    alive_at: int | None


class SeriesEndDocument(Document):
    labels: dict[str, str]
    resolution: str
    at: int


class RegisteredModelDocument(Document):
    settings: str
    labels: dict[str, str]
    file: str
    sha256: str
    retired: bool
    ends: list[SeriesEndDocument]


class BatchVerdictDocument(Document):
    state: str
    rows: int
    end: str | None
    reasons: list[str]


class BudgetPeriodDocument(Document):
    calibration: str
    windows: int
    end: int


class KServeHalfDocument(Document):
    rows: int
    columns: dict[str, list[Any]]
    shared: dict[str, str]
    fault: str
    veiled: dict[str, list[Any]]


class PauseDocument(Document):
    id: int
    model: str
    start: str
    until: str
    reason: str
    cohorts: list[str]
    source: str
    by: str
    at: str
    ended_by: str | None
    cancelled: bool
    closed: bool


class ReferenceCheckDocument(Document):
    name: str
    passed: bool
    detail: str


class MoveDocument(Document):
    feature: str
    cohorts: list[str]
    windows: int


class DifferenceDocument(Document):
    cohort: str
    feature: str
    distance: float
    mean_before: float | None
    mean_after: float | None


class ReferenceVersionDocument(Document):
    model: str
    version: int
    layer: str | None
    source: str
    state: str
    reason: str
    proposed_by: str
    proposed_at: str
    approved_by: str | None
    approved_at: str | None
    withdrawn_by: str | None
    warning: str | None
    based_on: int | None
    restores: int | None
    anchor: int | None
    rows: int
    timed: bool
    newest: str | None
    windows: int | None
    wanted_windows: int | None
    latest: int | None
    live_span: tuple[str, str] | None
    entry: int
    checks: list[ReferenceCheckDocument]
    notes: list[str]
    moves: list[MoveDocument]
    widened: dict[str, float]
    differences: list[DifferenceDocument]
    from_anchor: list[DifferenceDocument]
    reading: str
    columns: dict[str, str]
    file_digest: str
    rows_digest: str
    fitted_as: str
    teaches_outcomes: bool
    outcomes_from: int | None
    ends: list[str]
    keeps: list[str]


class GateResultDocument(Document):
    name: str
    passed: bool
    text: str


class ValidationDocument(Document):
    by: str
    role: str
    at: str
    entry: int
    passed: bool
    summary: str
    name: str
    previous_version: str | None
    candidate_version: str | None
    results: dict[str, float]


class RollbackConditionDocument(Document):
    measure: str
    worse_by: float
    cohort: str | None


class RollbackDocument(Document):
    previous_model_version: str | None
    reference_version: int | None
    detector_configuration: dict[str, Any]  # Keys of daews.yaml, which are shown and never read back.
    validations: list[ValidationDocument]
    rollback_when: list[RollbackConditionDocument]


class MeasuredChangeDocument(Document):
    cohort: str
    measure: str
    before: float
    after: float
    change: float
    standard_error: float | None
    windows_before: int
    windows_after: int


class FollowUpDocument(Document):
    since: str
    window: int
    critical_before: list[str]
    done: bool
    changes: list[MeasuredChangeDocument]
    rollback_due: str | None


class ActionDocument(Document):
    by: str
    role: str
    at: str
    entry: int
    id: str
    model: str
    warning: str
    action: str
    reason: str
    cohorts: list[str]
    gates: list[GateResultDocument]
    retained: RollbackDocument
    state: str
    target: str | None
    attempts: int
    unconfirmed_attempts: int
    next_attempt_at: str | None
    problem: str | None
    delivered_at: str | None
    deployed_at: str | None
    deployed_version: str | None
    reverts: str | None
    follow_up: FollowUpDocument | None
    closed_at: str | None


def _action_to_version_2(action: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not keep how attempts failed, so the target may have taken any of them."""
    return action | {"unconfirmed_attempts": 0 if action["state"] == "delivered" else action["attempts"]}


def _reference_to_version_2(version: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not keep which warnings were open when a reference came into force."""
    return version | {"ends": [], "keeps": []}


class HistoryColumnDocument(Document):
    name: str
    kind: str
    sensitive: bool
    edges: list[float]
    centres: list[float]
    span: tuple[float, float]
    discrete: bool
    categories: list[str]
    importance: float | None


class HistoryLayoutDocument(Document):
    layer: str | None
    columns: list[HistoryColumnDocument]
    width: int


ACTION = DocumentFormat("action", ActionDocument, migrations=(_action_to_version_2,))
BATCH_VERDICT = DocumentFormat("batch verdict", BatchVerdictDocument, repairable=True)
BOOKMARK = DocumentFormat("position of the schedule", BookmarkDocument, repairable=True)
BUDGET_PERIOD = DocumentFormat("start of the budget's count", BudgetPeriodDocument, repairable=True)
HISTORY_LAYOUT = DocumentFormat("layout of a history", HistoryLayoutDocument)
KSERVE_HALF = DocumentFormat("KServe event", KServeHalfDocument)
MODEL_REGISTRY = DocumentFormat("list of models", dict[str, RegisteredModelDocument], repairable=True)
PAUSE = DocumentFormat("pause", PauseDocument)
PERFORMANCE = DocumentFormat("performance of a window", dict[str, dict[str, float]])
REFERENCE_VERSION = DocumentFormat(
    "reference version", ReferenceVersionDocument, migrations=(_reference_to_version_2,)
)

BUDGET_PERIOD_PART = "ageing"  # the name of the part that holds it
