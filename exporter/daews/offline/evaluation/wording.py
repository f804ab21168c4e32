"""What each metric is called and means, for the report and the terminal."""

from dataclasses import dataclass

from daews.offline.evaluation.estimates import Estimate


@dataclass(frozen=True)
class Term:
    title: str
    meaning: str
    is_share: bool = False

    def number(self, value: float) -> str:
        if self.is_share:
            return f"{value:.1%}" if 0.99 < value < 1 else f"{value:.0%}"
        return (
            f"{value:,.0f}"
            if abs(value) >= 100
            else f"{value:.3g}"
            if abs(value) >= 1
            else f"{round(value, 4):z.2g}"
        )

    def interval(self, found: Estimate) -> str:
        if found.low is None:
            return ""
        return (
            f"{self.number(found.low)} {'or more' if found.high is None else f'to {self.number(found.high)}'}"
        )


SECTIONS: dict[str, dict[str, Term]] = {
    "Detection": {
        "recall": Term("Recall", "drift events that an alert detected", True),
        "precision": Term("Precision", "alerts that detected an event, duplicates aside", True),
        "delay": Term("Median delay", "windows from onset to alert, among the detected; below 0 is early"),
        "delay_with_misses": Term("Median delay with misses", "a missed event counts with its whole length"),
        "early_with_precursor": Term("Warned before onset", "of the events with a precursor", True),
        "early_without_precursor": Term("Warned before onset", "of the others, where it may be luck", True),
        "fault_recall": Term("Faults found", "pipeline faults that raised a data-quality incident", True),
        "recall_by_group": Term("Recall by kind and shape", "", True),
        "delay_by_group": Term("Median delay by kind and shape", "in windows"),
    },
    "False alerts and steadiness": {
        "false_alarm_rate": Term("False-alarm rate", "false alerts in 1,000 monitored windows"),
        "false_alarms_in_30_days": Term("False alerts in 30 days", "the same, by the calendar"),
        "arl0": Term("ARL0", "stable windows for each false alert"),
        "duplicates": Term("Duplicates", "alerts on an event that was detected already", True),
        "level_stability": Term("Level stability", "windows in which a cohort keeps its level", True),
        "latency": Term("Latency", "CPU milliseconds for each replayed window, learning included"),
        "misled_by": Term("Followed by a false drift alert", "of the events that are no drift", True),
    },
    "Subgroups": {
        "subgroup_sensitivity": Term("Subgroup sensitivity", "recall of events in single cohorts", True),
        "false_alarm_disparity": Term("False-alarm disparity", "the highest cohort's rate less the lowest's"),
        "recall_by_cohort": Term("Recall by cohort", "of the events confined to it", True),
        "false_alarm_rate_by_cohort": Term("False-alarm rate by cohort", "in 1,000 windows clear of drift"),
    },
    "Probabilities": {
        "brier": Term("Brier score", "mean squared error of the warning probability"),
        "ece": Term("ECE", "expected calibration error, in 10 bins"),
        "auprc": Term("Area under the PR curve", "of the warning probability"),
        "auprc_of_scores": Term("Area under the PR curve", "of the statistical scores"),
        "drift_share": Term("Windows with drift", "the area that guessing would reach", True),
        "class_accuracy": Term("Class right", "over an event's length", True),
        "class_accuracy_at_alert": Term("Class right at the alert", "in the window that detects it", True),
        "ece_by_type": Term("ECE by drift type", "of that class's probability"),
        "ece_by_horizon": Term("ECE by horizon", "drift under way now, or within half or the whole of it"),
        "ece_by_cohort": Term("ECE by cohort", ""),
        "ece_by_quality": Term("ECE by data quality", "outside and during data-quality incidents"),
    },
    "Operations": {
        "alert_burden": Term("Alert burden", "alerts a week for each person who reviews"),
        "reviewer_agreement": Term("Reviewer agreement", "pairs of reviewers of one alert who agree", True),
        "escalation_precision": Term("Escalation precision", "reviewed drift alerts found real", True),
        "unresolved_duration": Term(
            "Unresolved duration", "median hours until an alert ends or is set aside"
        ),
        "evidence_coverage": Term(
            "Evidence coverage", "drift alerts with findings, rows and calibration", True
        ),
        "time_to_recovery": Term("Time to recovery", "median hours from a drift's start to its end"),
        "rollbacks": Term("Rollbacks", "in a week"),
        "adaptations_reversed": Term("Adaptations reversed", "of those carried out", True),
        "adaptation_benefit": Term("Adaptation benefit", "a measure after an adaptation, less before it"),
        "reviews_by_reviewer": Term("Alerts reviewed", "in a week, by each person"),
    },
}
TERMS = {name: term for terms in SECTIONS.values() for name, term in terms.items()}
HEADLINES = ("recall", "precision", "delay", "false_alarm_rate", "arl0", "ece")
