"""Turns a draft into the keys of a model's config."""

from typing import Any

from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.draft import Draft


def config_keys(draft: Draft) -> dict[str, Any]:
    """Returns the keys that were guessed, as the YAML holds them."""
    timestamp = draft.timestamp
    keys = {
        "timestamp": timestamp and timestamp.column,
        "timestamp_format": timestamp and timestamp.pattern,
        "timezone": timestamp and timestamp.zone,
        "id": draft.id,
        "window": str(draft.fit.size),
        "cohorts": [cohort.name for cohort in draft.cohorts],
        "device": draft.device and draft.device.name,
        "prediction": _prediction(draft),
        "label": draft.label and draft.label.name,
        "features": {profile.name: _feature(profile, kind) for profile, kind in draft.features},
    }
    return {key: value for key, value in keys.items() if value}


def _prediction(draft: Draft) -> dict[str, Any] | None:
    if not draft.prediction:
        return None
    profile, task = draft.prediction
    cut = {} if draft.threshold in (None, 0.5) else {"threshold": draft.threshold}
    return {"column": profile.name, "task": task, **cut}


def _feature(profile: ColumnProfile, kind: str) -> str | dict[str, Any]:
    markers = profile.missing_markers() if kind == "numeric" else []
    return {"type": kind, "missing": markers} if markers else kind
