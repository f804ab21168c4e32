"""Completes the settings of `compare` and `replay` with the guesses of `daews init`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from daews.config.load import model_from
from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.config.sources import Source
from daews.config_inference.guess import guess_model
from daews.errors import InputError
from daews.ingest.columns import find_columns
from daews.ingest.input_table import InputTable
from daews.ingest.sources.reading import read_whole

MOST_VALUES = 10_000_000  # Of a larger source, only the start informs a replay's guesses.
_COMPARED_ROWS = 10_000  # So many rows inform a comparison's.
_COUNTING_SHARE = 0.9  # A column numbers the rows if this share of its values are one more than the last.
_TIME_KEYS = ("timestamp", "timestamp_format", "timezone", "window")
_KEYS_THAT_A_REFERENCE_MAY_LACK = ("timestamp", "id", "device", "label", "version")
_COMPARISON_KEYS = (
    *("name", "features", "prediction", "cohorts", "id", "sensitive"),
    *("min_effect", "min_rows", "bins", "max_cohorts"),
)
_OTHER_ROLES = (*_TIME_KEYS, "device", "label")  # In a comparison, they only guide the choice of columns.
# The default of a model is lower, because its drift must also last before anyone hears of it.
_COMPARISON_MIN_EFFECT = 0.1


def model_for_replay(
    data: Source, reference: Source | None, settings: Mapping[str, Any]
) -> tuple[Model, list[str]]:
    """Guesses from the reference. If that has no times, as a training set has none, the data's are used."""
    past = read_whole(reference or data, MOST_VALUES)
    lacking = [
        key for key in _KEYS_THAT_A_REFERENCE_MAY_LACK if reference and _lacks(past, settings.get(key))
    ]
    timing = {key: settings[key] for key in _TIME_KEYS if key in settings}
    others = {key: value for key, value in settings.items() if key not in timing}
    # A window of time is refused where there are no times, so the window waits until that is known.
    known_timing = {key: value for key, value in timing.items() if key != "window"}
    keys, notes = guess_model(past, others | known_timing | dict.fromkeys(lacking))
    if not keys.get("timestamp") and reference and timing.get("timestamp", True):
        of_data, _ = guess_model(read_whole(data, MOST_VALUES), timing | {"cohorts": None})
        keys |= {key: of_data[key] for key in _TIME_KEYS if key in of_data}
    elif "window" in timing:  # Which cohorts have enough rows depends on it.
        keys, notes = guess_model(past, {**settings, **dict.fromkeys(lacking)})
    stated = {key: settings[key] for key in lacking}
    return model_from({"name": "model", **keys, **stated, "reference": reference}), notes


def model_for_comparison(reference: Source, settings: Mapping[str, Any]) -> tuple[Model, list[str]]:
    """Guesses the columns from a shuffled sample of the reference, which may be sorted by anything."""
    if unknown := sorted(settings.keys() - {*_COMPARISON_KEYS, *_OTHER_ROLES}):
        key = unknown[0]
        if key in Model.model_fields:
            raise InputError(f"{key}: one comparison has no use for this setting; `daews.replay` has")
        raise InputError(f"{key}: unknown setting; {suggest(key, _COMPARISON_KEYS)}")
    if settings.get("window", "batch") != "batch":
        raise InputError("window: a comparison is one batch; for windows, use `daews.replay`")
    parsed = read_whole(reference, MOST_VALUES // 10)
    named = {name for key in ("features", "cohorts") for name in _names(settings.get(key))}
    row_numbers = [
        each.name for each in parsed.table if _counts_rows(each) and each.name != settings.get("id")
    ]
    table = parsed.table.drop(set(row_numbers) - named)
    parsed = replace(parsed, table=table.sample(min(table.height, _COMPARED_ROWS), shuffle=True, seed=0))

    unguessed = [
        "timestamp",
        "cohorts",
        "device",
        *(("prediction", "label") if "features" in settings else ()),
    ]
    given = {**dict.fromkeys(unguessed), **settings, "window": "batch"}
    keys, notes = guess_model(parsed, given, for_comparison=True)
    if "features" not in settings:
        notes += [f"{name!r} is left out: it numbers the rows." for name in row_numbers if name not in named]
    used = {key: value for key, value in keys.items() if key in _COMPARISON_KEYS}
    return model_from(
        {"name": "model", "min_effect": _COMPARISON_MIN_EFFECT, **used, "window": "batch"}
    ), notes


def _lacks(parsed: InputTable, setting: object) -> bool:
    name = setting.get("column") if isinstance(setting, Mapping) else setting
    return isinstance(name, str) and not find_columns(parsed, [name])


def _names(setting: Any) -> list[str]:
    return [setting] if isinstance(setting, str) else list(setting or ())


def _counts_rows(column: pl.Series) -> bool:
    return column.dtype.is_integer() and (column.diff() == 1).sum() > _COUNTING_SHARE * len(column)
