"""Which settings a baseline depends on, and so what a change to the config costs.

The table of what each key resets is in daews.config.key_effects.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from daews.checkpoint.record import Storable
from daews.config.durations import parse_window
from daews.config.key_effects import Resets, keys_that_reset
from daews.config.schema import Model
from daews.ingest.reference_file import reference_digest
from daews.ingest.values.sensitive import key_fingerprint
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.records import GroupingRecord
from daews.windows.grid import Grid

COHORT_LIMIT = "max_cohorts"
BUDGET = "false_alert_every"
LIMITS = keys_that_reset(Resets.CAPACITY)

# Checkpoints hold settings under these names, so the names are part of the stored format and must not
# change. They also happen to read well in the messages that list what a change resets.
REFERENCE = "the reference"
_FEATURE_ORDER = "the order of `features`"
_SENSITIVE_KEY = "the key of sensitive columns"
_COLUMN_PREFIX = "features."

_LAYER_INPUTS = "informed_by"
_LAYER_RECIPE = "recipe"
_KEEP_OTHER_COLUMNS = keys_that_reset(Resets.BASELINE) | {_FEATURE_ORDER}


def settings_of(model: Model, approved: ApprovedReference | None) -> dict[str, str]:
    """The settings that a baseline depends on, each as JSON text.

    Defaults are left out, so that a version of daews that adds a setting resets nothing.
    """
    left_out = keys_that_reset(Resets.NOTHING, Resets.COLUMNS)
    settings = model.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    if model.window.batch:  # The job's period decides how the reference is cut.
        settings["expect_every"] = Grid.of(model).length
    for name, column in model.columns.items():
        settings[_COLUMN_PREFIX + name] = column.model_dump(mode="json", exclude_defaults=True)
    settings[_FEATURE_ORDER] = list(model.columns)
    settings[REFERENCE] = approved.key if approved else reference_digest(model)
    settings[_SENSITIVE_KEY] = key_fingerprint(model)
    return {key: json.dumps(value, sort_keys=True) for key, value in settings.items()}


@dataclass(frozen=True)
class Grouping(Storable, record=GroupingRecord):
    """The settings by which rows are counted into windows, cohorts and devices."""

    window: str
    cohorts: tuple[str, ...]
    devices: str  # equal as long as a device goes by the same name

    @classmethod
    def of(cls, settings: Mapping[str, str]) -> "Grouping":
        def given(key: str, default: Any) -> Any:
            return json.loads(settings[key]) if key in settings else default

        device = given("device", "")
        hashed = device in given("sensitive", ()) or given(_COLUMN_PREFIX + device, {}).get("sensitive")
        return cls(
            given("window", str(Model.model_fields["window"].default)),
            tuple(given("cohorts", ())),
            f"{device} {settings[_SENSITIVE_KEY]}" if hashed else device,
        )

    @property
    def window_micros(self) -> int:
        return parse_window(self.window).micros

    def stretch_from(self, old: "Grouping") -> float | None:
        """How many times as long a window has become; None if the two cannot be compared."""
        if self.window_micros and old.window_micros:
            return self.window_micros / old.window_micros
        return 1 if self.window == old.window else None


@dataclass(frozen=True)
class SettingChanges:
    """The settings that differ between a checkpoint and today's config."""

    keys: frozenset[str]

    @classmethod
    def between(cls, old: Mapping[str, str], new: Mapping[str, str]) -> "SettingChanges":
        return cls(frozenset(key for key in {*old, *new} if old.get(key) != new.get(key)))

    @property
    def columns(self) -> list[str]:
        """The columns that were added, removed or altered."""
        return sorted(key.removeprefix(_COLUMN_PREFIX) for key in self.keys if key.startswith(_COLUMN_PREFIX))

    @property
    def sweeping(self) -> list[str]:
        """The changes that no column's state survives."""
        harmless = _KEEP_OTHER_COLUMNS | LIMITS
        if self.columns or _LAYER_INPUTS in self.keys:  # Other columns need another reference file.
            harmless |= {REFERENCE}
        return sorted(key for key in self.keys - harmless if not key.startswith(_COLUMN_PREFIX))

    @property
    def keep_meanings(self) -> bool:
        """Whether a layer's columns mean what they did, although their values are new."""
        return _LAYER_INPUTS in self.keys and _LAYER_RECIPE not in self.keys

    @property
    def only_the_reference(self) -> bool:
        return self.keys - LIMITS == {REFERENCE}
