"""Completes a model's config from a table, for the Python API. It writes no file and scores nothing."""

from collections.abc import Mapping
from typing import Any

from daews.config_inference.config_keys import config_keys
from daews.config_inference.draft import Draft, draft_model
from daews.config_inference.excluded_columns import CONSTANT, LABEL
from daews.config_inference.overrides import NONE, Overrides
from daews.ingest.input_table import InputTable

_SETTINGS_OF_FLAGS = {
    "--timestamp none": "timestamp=None",
    "--timestamp-format": "`timestamp_format`",
    "--timestamp": "`timestamp`",
    "--timezone": "`timezone`",
    "--label": "`label`",
    "--positive": "`label.positive`",
    "--exclude it": "leave it out of `features`",
    "named by --exclude": "a setting gives it another role",
}


def guess_model(
    parsed: InputTable, settings: Mapping[str, Any], *, for_comparison: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """Returns the settings with the keys that they leave out guessed, and sentences on what was assumed.

    A key that is None or empty stays unset. `features` may be a list of names, and `prediction` a name.
    """
    overrides = _as_overrides(settings)
    draft = draft_model(parsed, overrides)
    added = _also_compared(draft) if for_comparison and not overrides.features else {}
    left_out = [
        f"{each.name!r} is left out: {why}." for each, why in draft.left_out if each.name not in added
    ]
    left_out += [
        f"{name!r} looks personal, so its values are not shown. To see them, name it in `features`."
        for name, feature in added.items()
        if feature["sensitive"]
    ]
    notes = [_naming_settings(note) for note in (*draft.notes, *(() if overrides.features else left_out))]
    keys = _merged(config_keys(draft), settings)
    if added:
        keys["features"] = {**keys.get("features", {}), **added}
    return keys, notes


def _also_compared(draft: Draft) -> dict[str, dict[str, Any]]:
    """Returns labels, constants and personal columns as features. A comparison stores no rows."""
    left_out = [
        each for each, why in draft.left_out if why in (LABEL, CONSTANT) or each.name in draft.personal
    ]
    return {
        profile.name: {"type": profile.type, "sensitive": profile.name in draft.personal}
        for profile in (*left_out, *filter(None, [draft.label]))
    }


def _naming_settings(note: str) -> str:
    """Names the setting in place of the flag of `daews init`."""
    for flag, setting in _SETTINGS_OF_FLAGS.items():
        note = note.replace(flag, setting)
    return note


def _as_overrides(settings: Mapping[str, Any]) -> Overrides:
    def column(key: str) -> str | None:
        if key not in settings:
            return None
        value = settings[key]
        if not isinstance(value, Mapping):
            return str(value or NONE)
        if "column" not in value:
            return None
        return ":".join(str(value[part]) for part in ("column", "task") if part in value)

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
        keys[key] = value
        if key in ("prediction", "label") and key in guessed:
            guess = guessed[key] if isinstance(guessed[key], Mapping) else {"column": guessed[key]}
            keys[key] = {"column": guess["column"], **value} if key == "label" else {**guess, **value}
    if "features" in guessed and "features" not in settings:
        outputs = _names(keys.get("prediction", {}).get("probabilities"))
        keys["features"] = {name: kind for name, kind in keys["features"].items() if name not in outputs}
    return keys
