"""Turns a draft into the keys of a model's config."""

from typing import Any

from daews.config.durations import format_duration
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.draft import Draft
from daews.config_inference.prediction import PredictionColumns


def config_keys(draft: Draft) -> dict[str, Any]:
    """Returns the keys that were guessed, as the YAML holds them."""
    timestamp, period = draft.timestamp, draft.fit.expect_every
    return _without_empty(
        timestamp=timestamp and timestamp.column,
        timestamp_format=timestamp and timestamp.pattern,
        timezone=timestamp and timestamp.zone,
        id=draft.id and draft.id.name,
        window=str(draft.fit.size),
        expect_every=period and format_duration(period),
        min_rows=draft.fit.min_rows,
        cohorts=[cohort.name for cohort in draft.cohorts],
        device=draft.device and draft.device.name,
        prediction=draft.prediction and _prediction(draft.prediction, draft.classes),
        label=_label(draft),
        features={profile.name: _feature(profile, kind) for profile, kind in draft.features},
    )


def _without_empty(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _prediction(prediction: PredictionColumns, classes: list[str]) -> dict[str, Any]:
    names = [each.name for each in prediction.probabilities.columns] if prediction.probabilities else []
    return _without_empty(
        column=prediction.column and prediction.column.name,
        task=prediction.task,
        threshold=prediction.threshold != 0.5 and prediction.threshold,
        confidence=prediction.confidence and prediction.confidence.name,
        probabilities=names[0] if len(names) == 1 else names,
        classes=names and classes,
    )


def _label(draft: Draft) -> str | dict[str, str] | None:
    if draft.label is None:
        return None
    if draft.prediction and draft.prediction.task == "binary" and draft.classes:
        negative, positive = draft.classes
        return {"column": draft.label.name, "positive": positive, "negative": negative}
    return draft.label.name


def _feature(profile: ColumnProfile, kind: str) -> str | dict[str, Any]:
    markers = [*profile.missing_markers, *profile.text_markers] if kind == "numeric" else []
    return {"type": kind, "missing": markers} if markers else kind
