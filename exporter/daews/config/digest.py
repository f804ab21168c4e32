"""A digest of the settings with which a model's window processors run."""

import json
from hashlib import sha256

from pydantic import BaseModel

from daews.config.key_effects import REOPENING_KEYS
from daews.config.schema import Model


def settings_digest(model: Model, reference_digest: str) -> str:
    """Depends on the config's keys and values alone, and not on what their classes are called."""
    settings = [(key, _plain(value)) for key, value in model if key in REOPENING_KEYS]
    text = json.dumps([settings, reference_digest], default=str)
    return sha256(text.encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    """Unlike `model_dump`, this keeps the keys that are marked as no part of a baseline."""
    if isinstance(value, BaseModel):
        return {key: _plain(getattr(value, key)) for key in type(value).model_fields}
    if isinstance(value, dict):
        return {key: _plain(held) for key, held in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(held) for held in value]
    return value
