"""A digest of the settings with which a model's window processors run.

The model registry stores it. Another formula would be audited as a change to every model's config, so the
text that is hashed is spelled out here, and tests/config/test_key_effects.py pins a value.
"""

from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from daews.config import grounding, outcome, pauses, review, schema
from daews.config.durations import WindowSize
from daews.config.key_effects import REOPENING_KEYS

# These names stay as they are when a class is renamed. A section that is not listed is written without one.
_SECTION_NAMES: dict[type[BaseModel], str] = {
    grounding.Grounding: "Grounding",
    grounding.Score: "Score",
    grounding.Text: "Text",
    outcome.Label: "Label",
    pauses.Pause: "Pause",
    review.Governance: "Governance",
    review.RollbackCondition: "RollbackCondition",
    review.Webhook: "Webhook",
    schema.Boundary: "Boundary",
    schema.DetectorSettings: "DetectorSettings",
    schema.Feature: "Feature",
    schema.KServe: "KServe",
    schema.Persistence: "Persistence",
    schema.Prediction: "Prediction",
}


# Keys that the first release did not have count only where they are set, so that an upgrade changes nothing.
_LATER_KEYS: dict[type[BaseModel], set[str]] = {
    schema.Model: {"loss_tolerance"},
    schema.Prediction: {"probabilities", "classes"},
    schema.Boundary: {"class_name"},
    schema.Feature: {"allow_new_values"},
    outcome.Label: {"negative"},
}


def config_hash(model: schema.Model) -> str:
    """Names the settings under which evidence was recorded."""
    left_out: dict[str, Any] = dict.fromkeys(["reference", *_unset_later_keys(model)], True)
    left_out |= {key: _unset_later_keys(section) for key, section in model if isinstance(section, BaseModel)}
    left_out["boundaries"] = dict(enumerate(map(_unset_later_keys, model.boundaries)))
    left_out["features"] = {name: _unset_later_keys(feature) for name, feature in model.features.items()}
    return sha256(model.model_dump_json(exclude=left_out).encode()).hexdigest()[:16]


def _unset_later_keys(section: BaseModel) -> set[str]:
    kind = schema.Model if isinstance(section, schema.Model) else type(section)
    return {
        key for key in _LATER_KEYS.get(kind, ()) if getattr(section, key) == kind.model_fields[key].default
    }


def settings_digest(model: schema.Model, reference_digest: str) -> str:
    """Unlike the model's JSON, this covers the keys that are marked as no part of a baseline."""
    keys = set(REOPENING_KEYS) - _unset_later_keys(model)
    settings = [getattr(model, key) for key in schema.Model.model_fields if key in keys]
    return sha256(f"{_spelled(settings)} {reference_digest}".encode()).hexdigest()[:16]


def _spelled(value: object) -> str:
    match value:
        case BaseModel():
            names = [key for key in type(value).model_fields if key not in _unset_later_keys(value)]
            keys = ", ".join(f"{key}={_spelled(getattr(value, key))}" for key in names)
            return f"{_SECTION_NAMES.get(type(value), '')}({keys})"
        case WindowSize():
            return f"WindowSize(micros={value.micros}, rows={value.rows}, batch={value.batch})"
        case dict():
            return "{" + ", ".join(f"{key!r}: {_spelled(held)}" for key, held in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_spelled, value)) + "]"
        case tuple():
            return "(" + ", ".join(map(_spelled, value)) + (",)" if len(value) == 1 else ")")
    return repr(value)  # A string, number, date or None, as Python's standard library writes it.
