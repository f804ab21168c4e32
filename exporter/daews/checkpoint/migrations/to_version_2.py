"""Version 1 was written from the live classes, under their names of the time. Version 2 has records."""

import ast
import json
from typing import Any

import numpy as np

_RECORD_OF_CLASS = {
    "Roster": "CohortIndex",
    "Streams": "PreviousRows",
    "DeviceNames": "DeviceIndex",
    "Register": "SummariserState",
    "Moves": "FleetMoves",
    "Fleet": "DeviceState",
    "Gaps": "GapModel",
    "Traffic": "VolumeModel",
    "Track": "LevelState",
    "Backlog": "ThinWindows",
    "Local": "LocalReference",
    "Lasting": "ProvisionalRule",
    "Recent": "RecentWindows",
    "Filters": "InputFilters",
    "Lift": "ScoreOverride",
    "Foresight": "EncoderStage",
    "Own": "ReleaseReference",
    "References": "ReleaseReferences",
    "Difference": "PairedDifference",
    "Values": "ColumnValues",
    "Trial": "ReleaseTrial",
    "Trials": "ReleaseTrials",
    "Past": "ReferenceWindows",
    "Lessons": "WarmUp",
    "Open": "OpenEpisode",
    "Tracker": "EpisodeTracker",
    "Habits": "LatenessModel",
    "Absence": "CohortActivity",
    "Span": "PauseSpan",
    "State": "MonitorState",
    "Saved": "Checkpoint",
    "Periods": "WarmUpPeriods",
    "Space": "EmbeddingSpace",
    "Joint": "JointFeatures",
    "Profile": "SeasonalProfile",
    "Limits": "QualityLimits",
    "Signal": "DriftSignal",
    "Usual": "ReferenceMeans",
    "Design": "ContrastDesign",
    "Lens": "Standardiser",
    "Panel": "FusionWeights",
    "Rarity": "FalseAlertCurve",
    "Tally": "LabelCounts",
    "Recollection": "RecentLabels",
    "Standing": "OutcomeBoundaryState",
    "_State": "OutcomeState",
}
_RENAMED_FIELDS = {
    "CohortIndex": {"attended": "windows_with_rows"},
    "SummariserState": {"roster": "cohort_index"},
    "VolumeModel": {"owed": "gap_surprise", "unrest": "outliers"},
    "QualityStage": {"traffic": "volume", "track": "level_state"},
    "DriftStage": {
        "backlog": "thin_windows",
        "lately": "mean_scores",
        "lasting": "provisional",
        "blame": "correlation_gaps",
    },
    "LocalReference": {"spoilt": "unsound"},
    "Release": {"taught": "last_learned", "spoilt": "unsound"},
    "ScoreOverride": {"standing": "cell_states", "owed": "cooldown_left"},
    "EncoderStage": {"lift": "override"},
    "WarmUp": {"spoilt": "unsound"},
    "DriftState": {"track": "level_state", "foresight": "encoders"},
    "MonitorState": {
        "register": "summariser",
        "lessons": "warm_up",
        "habits": "lateness",
        "absence": "activity",
        "blind": "unscored_windows",
    },
    "DriftBaseline": {"lenses": "standardisers", "panel": "fusion_weights", "rarity": "false_alert_curve"},
    "OutcomeBoundaryState": {"track": "level_state"},
    "OutcomeState": {"roster": "cohort_index", "recollection": "recent_labels", "absence": "activity"},
}


# The fields that version 1 lacked, with the values that say "nothing counted yet".
_ADDED_FIELDS: dict[str, dict[str, Any]] = {
    "CategoryBins": {"rows": 0},
    "CohortIndex": {"rows": np.zeros(0)},
    "MonitorState": {
        "breaks": None,
        "notifications": {
            "record": "NotificationPolicy",
            "importance": [],
            "notified": [],
            "breaks": [],
            "explained": [],
            "recent_sizes": [],
        },
    },
    "OutcomeState": {"harm": None},
    "VolumeModel": {"prior": np.zeros(0)},
}


def migrate(node: Any) -> Any:
    """Version 1 marked an object with "class" and a mapping with "items". Any other dict was an episode."""
    if isinstance(node, list):
        return [migrate(child) for child in node]
    if not isinstance(node, dict):
        return node
    if "class" in node:
        return _record(node)
    if "items" in node:
        return migrate(node["items"])
    return json.dumps(node)


def _record(node: dict[str, Any]) -> dict[str, Any]:
    old_name = node.pop("class")
    name = _RECORD_OF_CLASS.get(old_name, old_name)
    renamed = _RENAMED_FIELDS.get(name, {})
    fields = {renamed.get(field, field): migrate(value) for field, value in node.items()}
    if name in _RESTRUCTURED:
        _RESTRUCTURED[name](fields)
    return {"record": name} | _ADDED_FIELDS.get(name, {}) | fields


def _name_the_detectors(baseline: dict[str, Any]) -> None:
    baseline["detector_names"] = ["ks", "wasserstein", "psi", "jensen_shannon", "chi_square", "cusum"]
    baseline["caps"] = [baseline.pop("cap")]


def _list_the_detector_memories(stage: dict[str, Any]) -> None:
    stage["memories"] = [{"record": "DetectorMemory", "values": stage.pop("sums")}]


def _spell_out_the_boundaries(state: dict[str, Any]) -> None:
    """Version 1 held the `repr()` of the boundaries and their thresholds, or nothing after a reset."""
    if not state["settings"]:
        return

    def arguments(call: Any) -> dict[str, Any]:
        values = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return {name: value for name, value in values.items() if value is not None}

    pair: Any = ast.parse(state["settings"], mode="eval").body
    limits, thresholds = pair.elts
    settings = {
        "boundaries": [arguments(limit) for limit in limits.elts],
        "stabilisation": arguments(thresholds)["stabilisation"],
    }
    state["settings"] = json.dumps(settings, sort_keys=True)


_RESTRUCTURED = {
    "DriftBaseline": _name_the_detectors,
    "DriftStage": _list_the_detector_memories,
    "OutcomeBoundaryState": _spell_out_the_boundaries,
}
