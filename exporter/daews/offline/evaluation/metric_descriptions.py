"""The title and meaning of each metric, for the report and the terminal."""

from dataclasses import dataclass

from daews.offline.evaluation.bootstrap import Estimate


@dataclass(frozen=True)
class MetricDescription:
    title: str
    meaning: str
    is_share: bool = False

    def number(self, value: float) -> str:
        if self.is_share:
            return f"{value:.1%}" if 0.99 < value < 1 else f"{value:.0%}"
        if abs(value) >= 100:
            return f"{value:,.0f}"
        if abs(value) >= 1:
            return f"{value:.3g}"
        return f"{round(value, 4):z.2g}"

    def interval(self, found: Estimate) -> str:
        if found.low is None:
            return ""
        if found.high is None:
            return f"{self.number(found.low)} or more"
        return f"{self.number(found.low)} to {self.number(found.high)}"


SECTIONS: dict[str, dict[str, MetricDescription]] = {
    "Detection": {
        "recall": MetricDescription("Recall", "drift events that an alert detected", is_share=True),
        "precision": MetricDescription(
            "Precision", "alerts that detected an event, duplicates aside", is_share=True
        ),
        "delay": MetricDescription(
            "Median delay", "windows from onset to alert, among the detected; below 0 is early"
        ),
        "delay_with_misses": MetricDescription(
            "Median delay with misses", "a missed event counts with its whole length"
        ),
        "early_with_precursor": MetricDescription(
            "Warned before onset", "of the events with a precursor", is_share=True
        ),
        "early_without_precursor": MetricDescription(
            "Warned before onset", "of the others, where it may be luck", is_share=True
        ),
        "fault_recall": MetricDescription(
            "Faults found", "pipeline faults that raised a data-quality incident", is_share=True
        ),
        "recall_by_group": MetricDescription("Recall by kind and shape", "", is_share=True),
        "delay_by_group": MetricDescription("Median delay by kind and shape", "in windows"),
    },
    "False alerts and steadiness": {
        "false_alarm_rate": MetricDescription("False-alarm rate", "false alerts in 1,000 monitored windows"),
        "false_alarms_in_30_days": MetricDescription("False alerts in 30 days", "the same, by the calendar"),
        "arl0": MetricDescription("ARL0", "stable windows for each false alert"),
        "duplicates": MetricDescription(
            "Duplicates", "alerts on an event that was detected already", is_share=True
        ),
        "level_stability": MetricDescription(
            "Level stability", "windows in which a cohort keeps its level", is_share=True
        ),
        "latency": MetricDescription(
            "Latency", "CPU milliseconds for each replayed window, learning included"
        ),
        "misled_by": MetricDescription(
            "Followed by a false drift alert", "of the events that are no drift", is_share=True
        ),
    },
    "Subgroups": {
        "subgroup_sensitivity": MetricDescription(
            "Subgroup sensitivity", "recall of events in single cohorts", is_share=True
        ),
        "false_alarm_disparity": MetricDescription(
            "False-alarm disparity", "the highest cohort's rate less the lowest's"
        ),
        "recall_by_cohort": MetricDescription(
            "Recall by cohort", "of the events confined to it", is_share=True
        ),
        "false_alarm_rate_by_cohort": MetricDescription(
            "False-alarm rate by cohort", "in 1,000 windows clear of drift"
        ),
    },
    "Probabilities": {
        "brier": MetricDescription("Brier score", "mean squared error of the warning probability"),
        "ece": MetricDescription("ECE", "expected calibration error, in 10 bins"),
        "auprc": MetricDescription("Area under the PR curve", "of the warning probability"),
        "auprc_of_scores": MetricDescription("Area under the PR curve", "of the statistical scores"),
        "drift_share": MetricDescription(
            "Windows with drift", "the area that guessing would reach", is_share=True
        ),
        "class_accuracy": MetricDescription("Class right", "over an event's length", is_share=True),
        "class_accuracy_at_alert": MetricDescription(
            "Class right at the alert", "in the window that detects it", is_share=True
        ),
        "ece_by_type": MetricDescription("ECE by drift type", "of that class's probability"),
        "ece_by_horizon": MetricDescription(
            "ECE by horizon", "drift under way now, or within half or the whole of it"
        ),
        "ece_by_cohort": MetricDescription("ECE by cohort", ""),
        "ece_by_quality": MetricDescription(
            "ECE by data quality", "outside and during data-quality incidents"
        ),
    },
    "Operations": {
        "alert_burden": MetricDescription("Alert burden", "alerts a week for each person who reviews"),
        "reviewer_agreement": MetricDescription(
            "Reviewer agreement", "pairs of reviewers of one alert who agree", is_share=True
        ),
        "escalation_precision": MetricDescription(
            "Escalation precision", "reviewed drift alerts found real", is_share=True
        ),
        "unresolved_duration": MetricDescription(
            "Unresolved duration", "median hours until an alert ends or is set aside"
        ),
        "evidence_coverage": MetricDescription(
            "Evidence coverage", "drift alerts with findings, rows and calibration", is_share=True
        ),
        "time_to_recovery": MetricDescription(
            "Time to recovery", "median hours from a drift's start to its end"
        ),
        "rollbacks": MetricDescription("Rollbacks", "in a week"),
        "adaptations_reversed": MetricDescription(
            "Adaptations reversed", "of those carried out", is_share=True
        ),
        "adaptation_benefit": MetricDescription(
            "Adaptation benefit", "a measure after an adaptation, less before it"
        ),
        "reviews_by_reviewer": MetricDescription("Alerts reviewed", "in a week, by each person"),
    },
}
DESCRIPTIONS = {name: term for terms in SECTIONS.values() for name, term in terms.items()}
HEADLINES = ("recall", "precision", "delay", "false_alarm_rate", "arl0", "ece")
