"""Completes a model's config from a table, for the Python API. It writes no file and scores nothing."""

from collections.abc import Mapping
from typing import Any

from daews.config.durations import parse_window
from daews.config_inference.config_keys import config_keys
from daews.config_inference.draft import draft_model
from daews.config_inference.overrides import NONE, Overrides
from daews.config_inference.reference_split import reference_rows
from daews.config_inference.timestamp import find_timestamp
from daews.errors import InputError
from daews.ingest.input_table import InputTable


def guess_model(parsed: InputTable, settings: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Returns the settings with the keys that they leave out guessed, and sentences on what was assumed.

    A key that is None or empty stays unset. `features` may be a list of names, and `prediction` a name.
    """
    overrides = _as_overrides(settings)
    timestamp = find_timestamp(parsed, overrides)
    try:
        size = parse_window(overrides.window) if overrides.window else None
    except ValueError as error:
        raise InputError(f"window: {error}") from None
    is_reference = reference_rows(parsed.table.height, timestamp, None)
    draft = draft_model(parsed, is_reference, timestamp, size, overrides)
    notes = [f"{profile.name!r} is left out: {reason}." for profile, reason in draft.left_out]
    return _merged(config_keys(draft), settings), [] if overrides.features else notes


def _as_overrides(settings: Mapping[str, Any]) -> Overrides:
    def column(key: str) -> str | None:
        if key not in settings:
            return None
        value = settings[key]
        if not isinstance(value, Mapping):
            return str(value or NONE)
        return ":".join(str(value[part]) for part in ("column", "task") if part in value) or None

    def columns(key: str) -> tuple[str, ...]:
        if key not in settings:
            return ()
        return tuple(_names(settings[key])) or (NONE,)

    prediction = settings.get("prediction")
    companions = prediction if isinstance(prediction, Mapping) else {}
    other_roles = [settings.get("version"), companions.get("confidence"), companions.get("redundant")]
    return Overrides(
        timestamp=column("timestamp"),
        timestamp_format=settings.get("timestamp_format"),
        timezone=settings.get("timezone"),
        id=column("id"),
        device=column("device"),
        prediction=column("prediction"),
        label=column("label"),
        cohorts=columns("cohorts"),
        features=columns("features"),
        exclude=tuple(filter(None, other_roles)),
        window=settings.get("window"),
    )


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [str(name) for name in value or ()]


def _merged(guessed: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Lets each setting replace its guess, unless it only names the columns that the guess describes."""
    keys = dict(guessed)
    for key, value in settings.items():
        is_column_key = key in ("prediction", "label", "features", "cohorts")
        if value is None or (is_column_key and not isinstance(value, Mapping)):
            continue
        is_partial = key in ("prediction", "label") and isinstance(guessed.get(key), Mapping)
        keys[key] = {**guessed[key], **value} if is_partial else value
    return keys
