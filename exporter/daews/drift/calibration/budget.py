"""The last step of calibration, which turns fused evidence into a score on the scale of the budget."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats, logistic
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.records import FalseAlertCurveRecord

_MAX_LOG_ODDS = 12  # so that a score is never exactly 0 or 1


def score_at(rate: float) -> float:
    """Returns the score that chance reaches `rate` times in a budget period. A rate of 1 gives 0.5."""
    return 1 / (1 + rate)


def score_at_share_of_limit(share: Floats) -> Floats:
    """Returns the score of a test that has a limit of its own. The score passes 0.5 at that limit."""
    odds = np.minimum(share, tuning.MAX_SHARE_OF_LIMIT) ** tuning.LIMIT_STEEPNESS
    scores: Floats = odds / (1 + odds)
    return scores


@dataclass(frozen=True)
class FalseAlertCurve(Storable, record=FalseAlertCurveRecord):
    """The rate of false alerts at a threshold: log(rate) = -slope * (fused evidence - once)."""

    once: float = 0.0  # the evidence that chance reaches once in a budget period
    slope: float = 1.0

    def score(self, evidence: Floats) -> Floats:
        log_odds = self.slope * (evidence.astype(np.float64) - self.once)
        return logistic(np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS))

    @property
    def off(self) -> float:
        """The score under which a level ends.

        Among many cells, a score is low long before the cell looks ordinary by itself. With a fixed
        threshold, the episode of a small change would end and begin again and again.
        """
        ordinary = self.score(np.array(tuning.ORDINARY_EVIDENCE))
        return float(np.clip(ordinary, tuning.MIN_OFF_SCORE, score_at(tuning.OFF_RATE)))

    def evidence(self, rate: float) -> float:
        """Returns the evidence that chance reaches `rate` times in a budget period."""
        return float(self.once - np.log(rate) / self.slope)


def fit_false_alert_curve(evidence: Floats, alerts: Floats, windows: int, budget: float) -> FalseAlertCurve:
    """Fits the line to the `alerts` that rising thresholds of `evidence` gave in so many simulated `windows`.

    The line averages the thresholds for a range of rates around the budget, since the threshold for a single
    rate depends on the reference's one worst week. For a long budget, the line is extrapolated.
    """
    # A threshold that is too low gives few alerts because none ever ends, so the counts are made monotone.
    alerts = np.maximum.accumulate(alerts[::-1])[::-1]

    periods = windows / budget
    factor = tuning.CURVE_RATE_FACTOR
    fewest_alerts = max(tuning.EMERGING_RATE * periods / factor, tuning.MIN_SIMULATED_ALERTS)
    counts = np.geomspace(fewest_alerts, factor**2 * fewest_alerts, tuning.CURVE_POINTS)
    thresholds = np.interp(-np.log(counts), -np.log(alerts + tuning.ALERT_PSEUDOCOUNT), evidence)
    log_rates = np.log(counts / periods)

    evidence_per_log_rate = -np.polyfit(log_rates, thresholds, 1)[0]
    # Far beyond the simulation, evidence is trusted as a p-value: one more unit is at least e times as rare.
    extrapolated = fewest_alerts > factor * tuning.EMERGING_RATE * periods
    highest = 1.0 if extrapolated else tuning.MAX_EVIDENCE_PER_LOG_RATE
    slope = 1 / np.clip(evidence_per_log_rate, tuning.MIN_EVIDENCE_PER_LOG_RATE, highest)

    # A reference that never varies gives no alerts at any threshold, so the intercept has two floors.
    once = max(
        thresholds.mean() + log_rates.mean() / slope,
        np.log(budget) - tuning.BUDGET_EVIDENCE_MARGIN,
        tuning.MIN_LOG_ODDS_GAP / slope,
    )
    return FalseAlertCurve(float(once), float(slope))
