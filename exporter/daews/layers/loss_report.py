"""The checkpoint's part in which a layer leaves the newest measured loss for the model's own monitor."""

from dataclasses import dataclass
from typing import Self

from daews.checkpoint.record import Storable
from daews.layers.records import StoredLossReportRecord
from daews.notifications.loss import CohortLoss, LossReport

LOSS_REPORT = "loss_report"


@dataclass
class StoredLossReport(Storable, record=StoredLossReportRecord):
    end: int
    measure: str
    cohorts: dict[str, tuple[float, float, bool]]

    @classmethod
    def of(cls, report: LossReport) -> Self:
        return cls(report.end, report.measure, dict(report.cohorts))

    def report(self) -> LossReport:
        cohorts = {name: CohortLoss(*loss) for name, loss in self.cohorts.items()}
        return LossReport(self.end, self.measure, cohorts)
