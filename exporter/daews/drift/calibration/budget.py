"""The last calibration: fused evidence becomes a score that speaks of the false-alert budget."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats, logistic
from daews.checkpoint.record import Storable
from daews.drift.records import FalseAlertCurveRecord

# False alerts per budget period, in the whole model, that each threshold would give on stable data.
EMERGING_RATE = 1.0
WEAK_RATE = 3.0
OFF_RATE = 6.0
_ORDINARY = 4.0  # the evidence of one cell in fifty
_LOWEST_OFF = 0.01
_FEWEST_ALERTS = 5


def score_at(rate: float) -> float:
    """A score s is reached by chance (1 - s) / s times per budget period, so 0.5 is once."""
    return 1 / (1 + rate)


@dataclass(frozen=True)
class FalseAlertCurve(Storable, record=FalseAlertCurveRecord):
    """The log rate of false alerts, as a straight line in fused evidence."""

    once: float = 0.0  # the evidence that is reached once per budget period
    slope: float = 1.0

    def score(self, evidence: Floats) -> Floats:
        scores: Floats = logistic(np.clip(self.slope * (evidence.astype(np.float64) - self.once), -12, 12))
        return scores

    @property
    def off(self) -> float:
        """The score that releases a level.

        Among many cells, a score is low long before the cell looks ordinary by itself, and a change near the
        threshold would end and return again and again.
        """
        return float(np.clip(self.score(np.array(_ORDINARY)), _LOWEST_OFF, score_at(OFF_RATE)))

    def evidence(self, rate: float) -> float:
        return float(self.once - np.log(rate) / self.slope)


def fit_false_alert_curve(evidence: Floats, alerts: Floats, windows: int, budget: float) -> FalseAlertCurve:
    """From the `alerts` that rising thresholds of `evidence` gave in so many simulated `windows`.

    The line averages the thresholds for a range of rates around the target, since the threshold for any
    single rate hangs on the reference's one worst week. It extrapolates for a long budget.
    """
    alerts = np.maximum.accumulate(alerts[::-1])[
        ::-1
    ]  # too low a threshold makes few alerts, as none ever ends
    periods = windows / budget
    fewest = max(EMERGING_RATE * periods / 3, _FEWEST_ALERTS)
    counts = np.geomspace(fewest, 9 * fewest, 9)
    thresholds = np.interp(-np.log(counts), -np.log(alerts + 0.1), evidence)
    log_rates = np.log(counts / periods)
    fall = -np.polyfit(log_rates, thresholds, 1)[0]
    # Far beyond the simulation, evidence is taken at its word: one more unit is e times as rare.
    extrapolated = fewest > 3 * EMERGING_RATE * periods
    slope = 1 / np.clip(fall, 0.5, 1.0 if extrapolated else 2.0)
    # A reference that never varies gives no alerts at any threshold, which does not make every score rare.
    once = max(thresholds.mean() + log_rates.mean() / slope, np.log(budget) - 2, 2 / slope)
    return FalseAlertCurve(float(once), float(slope))
