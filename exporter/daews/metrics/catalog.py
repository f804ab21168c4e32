"""Every metric that daews exports. Rules, dashboards and docs are checked against this list."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    name: str
    labels: tuple[str, ...]
    help: str
    kind: Literal["gauge", "counter"]


METRICS: dict[str, Metric] = {}
INTERNAL: dict[str, Metric] = {}  # these never leave the process and its store


def _declare(name: str, labels: str, text: str) -> Metric:
    """Adds an exported metric. `labels` holds the names of its labels, with spaces between them."""
    kind: Literal["gauge", "counter"] = "counter" if name.endswith("_total") else "gauge"
    metric = METRICS[f"daews_{name}"] = Metric(f"daews_{name}", tuple(labels.split()), text, kind)
    return metric


def _internal(name: str, labels: str, text: str) -> Metric:
    metric = INTERNAL[f"daews_{name}"] = Metric(f"daews_{name}", tuple(labels.split()), text, "gauge")
    return metric


# fmt: off
# What the rules turn into levels
WINDOW_END = _declare("window_end_timestamp_seconds", "model", "End of the newest closed window, in event time; 0 before the first.")
WINDOWS_CLOSED = _declare("windows_closed_total", "model", "Windows closed. The replica with the most has the newest window.")
WINDOW_SCORE = _declare("window_score", "model cohort layer lag", "Score of the cohort's most unusual signal in each of its last `persistence.k` scored windows; lag 0 is the newest.")
SMOOTHED_SCORE = _declare("smoothed_score", "model cohort layer lag", "Smoothed score of the cohort's most unusual signal in each of its last `persistence.stabilisation` windows.")
MATERIAL = _declare("material", "model cohort layer", "1 if detectors agree on an effect that matters, as level 2 requires.")
STORED_LEVEL = _declare("stored_level", "model cohort layer", "Level of the cohort's most unusual signal before its newest scored window.")
LEVEL = _declare("level", "model cohort layer", "The cohort's level as the sidecar works it out, without the rules.")
BREACHES_REQUIRED = _declare("breaches_required", "model layer", "How many of the last windows must be breaches to raise a level, which is `persistence.q`.")
BREACH_THRESHOLD = _declare("breach_threshold", "model layer level", "A window score above this is a breach for the level.")
ON_THRESHOLD = _declare("on_threshold", "model layer level", "The smoothed score must be above this to raise the level.")
OFF_THRESHOLD = _declare("off_threshold", "model layer", "A level holds while any `daews_smoothed_score` is at least this.")
BOUNDARY_CROSSED = _declare("boundary_crossed", "model cohort", "1 while a configured boundary is crossed.")

# Open episodes
EPISODE_MEMBER = _declare("episode_member_level", "model episode cohort layer", "Level that an open episode has in a cohort; the layer of a crossed boundary is `boundary`.")
EPISODE_INFO = _declare("episode_info", "model episode kind cohort diagnosis summary next_step", "An open episode in words, with its leading cohort. The labels change when its level rises, it fires again, or its impact changes.")
EPISODE_NOTIFICATION = _declare("episode_notification_info", "model episode impact notification", "An open episode's latest notification. `impact` is the verdict when it fired, and `notification` is empty for the first, and then 2, 3 and so on.")
EPISODE_SETTLED = _declare("episode_settled", "model episode", "1 while an open episode has settled: it has fired, has stopped growing and shows no harm.")
FEATURE_IMPORTANCE = _declare("feature_importance", "model feature", "The share of the prediction's variance that the feature explains in the reference.")
LOSS = _declare("loss", "model cohort", "Mean loss of recent labelled rows: the Brier score, the error rate or the mean absolute error.")
REFERENCE_LOSS = _declare("reference_loss", "model cohort", "Mean loss of the reference's labelled rows.")
HARM_PROBABILITY = _declare("harm_probability", "model cohort", "The probability that the coming week's mean loss exceeds the reference's by more than `loss_tolerance`.")
HARMED = _declare("harmed", "model cohort", "1 while the loss is above the reference's by more than `loss_tolerance`, and stays so.")
EPISODE_SINCE = _declare("episode_since_timestamp_seconds", "model episode", "Estimated start of an open episode's change.")
EPISODE_CONFIDENCE = _declare("episode_confidence", "model episode", "Warning confidence of an open drift episode when it was raised, 0 to 1.")
EPISODE_ENDED = _declare("episode_ended", "model episode resolution", "1 for a day after an episode was `retired`, `paused`, `reset` or `superseded`, and so ended without recovering.")

# The last closed window
WINDOW_ROWS = _declare("window_rows", "model cohort", "Rows in the last closed window.")
WARNING_PROBABILITY = _declare("warning_probability", "model cohort", "With `encoders: inform`, an uncalibrated probability that drift is under way; the highest of the model's layers.")
CLASS_PROBABILITY = _declare("class_probability", "model cohort class", "With `encoders: inform`, an uncalibrated probability of each of eight classes: stable, transient and six kinds of drift.")
CLASS_UNCERTAINTY = _declare("class_uncertainty", "model cohort", "How unsure the encoders are of the kind of drift: 0 if one class is certain, 1 if all are equally likely.")
UNSCORED = _declare("unscored", "model cohort reason", "1 if no feature of the cohort got a drift score in the last closed window.")
UNSCORED_WINDOWS = _declare("unscored_windows", "model cohort", "Windows in a row that should have given the cohort a drift score and did not.")
FEATURE_UNSCORED = _declare("feature_unscored", "model cohort feature reason", "1 if the feature got no drift score in the last closed window.")
PAUSED = _declare("paused", "model cohort", "1 if the last closed window was paused for the cohort: it is scored and shown, and raises only level 4.")
RETIRED_COHORTS = _declare("retired_cohorts", "model", "Cohorts that vanished, and export nothing until their rows come back.")
POOLED = _declare("pooled_reference", "model cohort", "1 if the cohort is new, and is compared with the pooled reference.")
FEATURE_SCORE = _declare("feature_score", "model cohort feature", "Fused, calibrated drift score, 0 to 1.")
FEATURE_MEAN = _declare("feature_mean", "model cohort feature", "Mean of a numeric column's usable values; of an embedding, the mean distance from the reference's centroid.")
EMBEDDING_SHIFT = _declare("embedding_centroid_shift", "model cohort feature", "Distance of an embedding's centroid from the whole reference's, in units of its radius.")
EMBEDDING_MMD = _declare("embedding_mmd", "model cohort feature", "Maximum mean discrepancy of an embedding from the whole reference.")
EMBEDDING_RANK = _declare("embedding_effective_rank", "model cohort feature", "Effective rank of an embedding in a 32-dimensional projection; it falls towards 1 in a collapse.")
FEATURE_PSI = _declare("feature_psi", "model cohort feature", "Population stability index against the anchor.")
FEATURE_EFFECT = _declare("feature_effect", "model cohort feature", "Recent signed effect, in standard deviations.")
FEATURE_DEVIATION = _declare("feature_deviation", "model cohort feature reference", "Kolmogorov-Smirnov distance from the anchor, local or peers reference.")
DETECTOR_SCORE = _declare("detector_score", "model cohort detector", "Score of each detector on the cohort's most unusual feature, 0 to 1.")
AGREEMENT = _declare("agreement_ratio", "model cohort", "Weighted share of the detectors that see drift in the cohort's most unusual feature.")
UNCERTAINTY = _declare("uncertainty_ratio", "model cohort", "Standard error of the cohort's leading effect, divided by the sum of that error and the effect.")
CONFIDENCE = _declare("confidence", "model cohort", "Warning confidence from score, agreement, uncertainty and data quality, 0 to 1.")
ABRUPT = _declare("abrupt", "model cohort", "While the cohort has a level: 1 if the change is abrupt, 0 if gradual; absent until that is clear.")
QUALITY_RATIO = _declare("quality_ratio", "model cohort feature check", "Share of rows or values that fail a check; `feature` is empty for checks of whole rows. Per feature, absent while 0.")
ROUTINE_FLAWS = _declare("routine_flaws_total", "model feature check", "Flaws that were like those of the reference and raised no incident, counted as they end. Absent while 0.")
QUALITY_LIMIT = _declare("quality_limit_ratio", "model cohort feature check", "The value of `daews_quality_ratio` above which the check is breached.")
USABLE = _declare("usable_ratio", "model cohort", "Share of the expected values that arrived and are usable.")
EXPECTED_ROWS = _declare("expected_rows", "model cohort", "Rows that the last closed window usually holds.")
LAST_ROW = _declare("last_row_timestamp_seconds", "model cohort", "Event time of the cohort's newest row in a closed window.")

# Devices
DEVICES = _declare("devices", "model cohort", "Devices that daews follows.")
DRIFTING_DEVICES = _declare("drifting_devices", "model cohort", "Devices whose values have moved away from their own past and from the fleet.")
SILENT_DEVICES = _declare("silent_devices", "model cohort", "Devices silent for far longer than their own cadence.")
DEVICE_EFFECT = _declare("device_effect", "model device feature", "Signed effect of the worst drifting devices, in standard deviations.")
DEVICE_LAST_ROW = _declare("device_last_row_timestamp_seconds", "model device", "Newest row of the most overdue silent devices.")

# Calibration
CALIBRATION = _declare("calibration_info", "model state", "The state is `calibrated`, `short`, `provisional` or `no_reference`.")
WINDOW_SECONDS = _declare("window_seconds", "model", "Length of a window; absent for windows of rows and for batches.")
EXPECTED_GAP = _declare("expected_gap_seconds", "model", "The longest time without rows that is no fault: `expect_every` and its slack. +Inf for batches without it, and otherwise absent.")
BUDGET = _declare("false_alert_budget_windows", "model", "Windows per allowed false drift alert.")
REFERENCE_VERSION = _declare("reference_version", "model layer", "Version of the reference in force; 0 if there is none.")
REFERENCE_AWAITING = _declare("references_awaiting_approval", "model layer", "Proposed references that wait for an approver.")
ANCHOR_DISTANCE = _declare("reference_anchor_distance", "model cohort feature", "Distance of the reference in force from the original that it descends from, 0 to 1; the 50 largest.")
REFERENCE_WINDOWS = _declare("reference_windows", "model", "Windows that the calibration rests on.")
DETECTOR_WEIGHT = _declare("detector_weight", "model detector", "Weight of the detector in `daews_feature_score`.")

# The age of the reference, and the use of the budget
REFERENCE_TIME = _declare("reference_timestamp_seconds", "model layer", "Time of the newest row of the reference in force or, if it has no clock, when it came into force. Its age is `time()` less this.")
DISMISSED_ALERTS = _declare("dismissed_alerts", "model", "Drift alerts of level 2 that reviewers have dismissed, of those raised under the calibration in force.")
BUDGETED_ALERTS = _declare("budgeted_alerts", "model", "False alerts that the budget allows in the windows closed under the calibration in force.")
BUDGET_EXCEEDED = _declare("budget_exceeded", "model", "1 once the dismissed alerts are more than chance explains under the budget, until a recalibration is decided.")

# Further layers of evidence, which close windows of their own
LAYER_WINDOWS = _declare("layer_windows_closed_total", "model layer", "Windows that the layer has closed.")
LAYER_WINDOW_END = _declare("layer_window_end_timestamp_seconds", "model layer", "End of the layer's newest closed window, in event time; 0 before the first.")
LAYER_CALIBRATION = _declare("layer_calibration_info", "model layer state", "As `daews_calibration_info`, for the layer.")
LAYER_ROWS = _declare("layer_window_rows", "model cohort layer", "Rows in the layer's last closed window.")
LAYER_UNSCORED = _declare("layer_unscored", "model cohort layer reason", "1 if the layer's last closed window gave the cohort no drift score.")

# Outcomes
PERFORMANCE = _declare("performance", "model cohort measure", "Realised accuracy, f1, auroc, log_loss, brier, calibration_error, mae or rmse in the newest window whose labels have matured.")
CLASS_PERFORMANCE = _declare("class_performance", "model cohort class measure", "Precision, recall, f1, auroc or calibration_error of one class against the others, for a prediction with `probabilities`.")
UNDEFINED = _declare("performance_undefined", "model cohort measure reason", "1 if `daews_performance` lacks the measure: `no_labels`, `few_labels`, `one_class`, `no_positives`, `no_probabilities` or `overflow`.")
EXPECTED_PERFORMANCE = _declare("expected_performance", "model cohort measure", "What the predictions lead daews to expect of `daews_performance`. If both fall, the task got harder.")
ESTIMATED_PERFORMANCE = _declare("estimated_performance", "model cohort measure", "Performance as estimated without labels, for the last closed window that had rows.")
PREDICTION_UNCERTAINTY = _declare("prediction_uncertainty", "model cohort", "Mean probability that the model gives to being wrong.")
DISAGREEMENT = _declare("disagreement", "model cohort", "Mean absolute difference from the redundant model, or the share of rows with another class.")
INCONSISTENT = _declare("inconsistent_ratio", "model cohort check", "Share of rows that fail a consistency check.")
STRAY_LABELS = _declare("stray_labels", "model cohort", "Rows of the last closed window whose own label is of neither class of a binary task, and is left out.")
LABEL_COVERAGE = _declare("label_coverage_ratio", "model cohort", "Share of rows that had a label when the newest matured window was scored.")
LABEL_DELAY = _declare("label_delay_seconds", "model cohort percentile", "Time from a row's timestamp to its label's arrival; 0 for a label in the row.")
LABEL_WAIT = _declare("label_wait_seconds", "model", "How long a window that lacks some labels waits: `label.maturity`, or what has been learned.")
LABELS_OVERDUE = _declare("labels_overdue", "model", "1 if the next window to score has waited for labels twice as long as usual, and none has come.")
LABELS = _declare("labels_total", "model result", "Labels `joined` to a row in time, `late` for a scored window, `repeated`, or `expired` without a row.")
LABELS_REJECTED = _declare("labels_rejected_total", "model reason", "Labels that were refused as unusable.")
ORPHAN_LABELS = _declare("orphan_labels", "model", "Labels whose id no closed window has shown yet.")
WAITING_ROWS = _declare("waiting_rows", "model state", "Rows, `labelled` or `unlabelled`, of the windows whose labels have not matured.")
EVICTED_WINDOWS = _declare("label_evicted_windows_total", "model", "Windows scored before their labels matured, because more than `label.max_rows` rows were waiting.")

# Releases
RELEASE_VERDICT = _declare("release_verdict", "model candidate incumbent evidence", "How a candidate release compares with the incumbent. For `predictions`, 1 is alike and -1 differs. For `outcomes`, 1 is better and -1 worse. 0 is undecided.")
RELEASE_COMPARISON = _declare("release_comparison_info", "model candidate incumbent evidence state", "`daews_release_verdict` in words: `not_enough_data`, `alike` or `differs`; `undecided`, `better` or `worse`.")
RELEASE_DIFFERENCE = _declare("release_difference", "model candidate incumbent evidence measure bound", "The `estimate`, with its `lower` and `upper` 95% bound, of the distance between the predictions or of the candidate's extra loss.")
RELEASE_ROWS = _declare("release_compared_rows", "model candidate incumbent evidence", "About how many of the candidate release's rows could be compared with concurrent ones of the incumbent.")
RELEASE_REFERENCE = _declare("release_reference_info", "model cohort layer state", "What a release's predictions are scored against: `approved`, `assumed`, `learned`, or nothing while `learning` or `none`.")

# Grounding
GROUNDING_MISSING = _declare("grounding_missing", "model term", "1 if a term of the grounding score, or an interaction signal, had no value in the layer's last window.")
GROUNDING_ANSWERS = _declare("grounding_answers_total", "model outcome", "Answers that this replica `scored`, or left out: `sampled_out`, `incomplete`, `too_long`, `later_turn` or `failed`; `bad_score` counts unusable values.")
GROUNDING_LOST = _declare("grounding_lost_total", "model", "Answers and open traces that waited in a replica's memory when it stopped or crashed.")
GROUNDING_TRACES = _declare("grounding_traces_total", "model outcome", "Traces that this replica `joined`, or found `truncated`, `redacted`, `no_source` or `no_answer`, or lost: `overflow` or `failed`; `late` counts spans and events after their trace had closed.")

# Reviews and actions, which show as soon as they are stored
EPISODE_CONFIRMED = _declare("episode_confirmed", "model episode", "1 while a reviewer's confirmation of an open episode stands. The rules then make its level 2 a level 3.")
EPISODE_DISMISSED = _declare("episode_dismissed", "model episode", "1 while an open episode is dismissed or called a data issue, and its effect has not grown.")
HIGH_RISK = _declare("high_risk", "model", "1 under `risk: high`.")
FLAG = _declare("flag", "model flag", "1 while an authorized `abstain` or `isolate` is not closed.")
HANDOFF_FAILING = _declare("handoff_failing", "model episode action action_id", "1 if the action's last webhook failed, or a gate blocked it.")
ROLLBACK_DUE = _declare("rollback_due", "model episode action action_id", "1 once an action that is being followed up has met a rollback condition.")
AUDIT_ENTRIES = _declare("audit_entries", "", "Entries in the audit log. It never falls, unless the log was cut or the store replaced.")
AUDIT_HEAD = _declare("audit_head_info", "head", "The number and hash of the audit log's newest entry, for `daews audit verify --head`.")

# The monitor itself
SHARED = " Every replica repeats this count, so take the max and not the sum."
BUILD = _declare("build_info", "version", "The running version.")
CONFIG_INFO = _declare("config_info", "sha256", "The SHA-256 of the config file that this replica runs.")
CONFIG_REFUSED = _declare("config_refused", "", "1 while this replica refuses the config on disk, and runs the one before.")
MODEL_ENDED = _declare("model_ended", "model resolution", "1 for a day after a model was `retired`, or `relabelled` by a change of its `labels` or `mode`. It has the labels that the model had.")
ROWS_ACCEPTED = _declare("rows_accepted_total", "model", "Rows taken, late and future ones included." + SHARED)
ROWS_REJECTED = _declare("rows_rejected_total", "model reason", "Rows refused." + SHARED)
ROWS_DUPLICATE = _declare("rows_duplicate_total", "model", "Rows of retried batches, or sent again after their window closed, which were scored once." + SHARED)
ROWS_LATE = _declare("rows_late_total", "model", "Rows that were not scored, as they came over `max_lateness` after their window." + SHARED)
ROWS_FUTURE = _declare("rows_future_total", "model", "Rows dated ahead of the clock." + SHARED)
KSERVE_ORPHANS = _declare("kserve_orphans_total", "model event", "KServe events, `request` or `response`, whose other half did not come in time." + SHARED)
KAFKA_UP = _declare("kafka_up", "model kind", "1 if the brokers have given the offsets of the topic of `rows` or `labels` in the last 30 s. While it is 0, the lag is unknown and left out.")
KAFKA_LAG_MESSAGES = _declare("kafka_lag_messages", "model kind", "Messages that have yet to reach the store." + SHARED)
KAFKA_LAG_SECONDS = _declare("kafka_lag_seconds", "model kind", "An upper bound on the wait of the oldest unstored message, counted from when daews first saw the topic." + SHARED)
KAFKA_LOST = _declare("kafka_lost_messages_total", "model kind", "Messages that the brokers deleted before they were read." + SHARED)
KAFKA_LAST_LOSS = _declare("kafka_last_loss_timestamp_seconds", "model kind", "When daews last found such a loss.")
IGNORED = _declare("events_ignored_total", "protocol reason", "OTLP records and KServe events of which this replica made no use.")
STORE_INFO = _declare("store_info", "model store", "The random id of the store that holds the model. All its replicas must show the same.")
STORE_UP = _declare("store_up", "", "0 while this replica cannot read or write the store; it then repeats the last values that it read.")
JOURNAL_BYTES = _declare("journal_bytes", "model", "Size of the journal, which holds the rows of open windows.")
JOURNAL_CORRUPT = _declare("journal_corrupt_entries_total", "model", "Journal entries that failed their checksum and were skipped." + SHARED)
CLOSER = _declare("closer", "model", "1 on the replica that closes the model's windows.")
LAST_CLOSE = _declare("last_close_timestamp_seconds", "model", "When a window last closed, or else when the model's first row arrived, by the sidecar's clock.")
MODEL_HEALTHY = _declare("model_healthy", "model", "0 while the model's windows fail to evaluate.")
FIT_FAILED = _declare("fit_failed", "model reason", "1 while the last fit of the model or of a layer has failed on this replica. The reason is `memory`, `killed` or `crashed`.")
SERIES_DROPPED = _declare("series_dropped", "model", "Series that are not exported because of `max_series`.")
OVERFLOW_ROWS = _declare("overflow_rows_total", "model limit", "Rows of cohorts or devices beyond `max_cohorts` or `max_devices`; they still count in `all`.")

# For boundaries only, since each is one row's value
FEATURE_MIN = _internal("feature_min", "model cohort feature", "Smallest usable value of a numeric column.")
FEATURE_MAX = _internal("feature_max", "model cohort feature", "Largest usable value of a numeric column.")

# What decides how much of a snapshot is public
COHORT_ROWS = _internal("cohort_rows", "model cohort", "Rows that the cohort has had, with the reference's.")
LABELLED_ROWS = _internal("labelled_rows", "model cohort", "Rows behind the realised performance.")
PREDICTED_ROWS = _internal("predicted_rows", "model cohort", "Rows behind the label-free measures.")
PUBLIC_SUMMARY = _internal("public_summary", "model episode summary", "An open episode in words that name nothing rare or personal.")
