"""What the outcome layer has measured of a model's loss, as the model's own monitor is told it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class CohortLoss(NamedTuple):
    recent: float  # the mean loss of recent labelled rows
    reference: float
    harmed: bool  # the loss is up and stays up


@dataclass(frozen=True)
class LossReport:
    end: int  # of the newest window with labels, in microseconds
    measure: str  # in words: "Brier score", "MAE" or "error rate"
    cohorts: dict[str, CohortLoss]  # those with enough labels


def newest_report(reports: Sequence[LossReport], time: int) -> LossReport | None:
    """Of reports in order of time, the last whose windows had closed by then."""
    count = bisect_right(reports, time, key=lambda report: report.end)
    return reports[count - 1] if count else None
