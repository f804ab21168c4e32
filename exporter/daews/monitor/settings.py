"""Which settings a baseline depends on, and so what a change to the config costs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from daews.checkpoint.record import Storable
from daews.config.durations import parse_window
from daews.config.schema import Model
from daews.ingest.reference_file import reference_digest
from daews.ingest.values.sensitive import key_mark
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.records import GroupingRecord
from daews.windows.grid import Grid

# These take effect without a new baseline.
_LIVE_SETTINGS = {
    "reference",
    "grace",
    "max_lateness",
    "expect_every",
    "boundaries",
    "risk",
    "reversible",
    "min_effect",
    "encoders",
    "local_limit",
    "max_series",
    "kserve",
    "review",
    "pauses",
    "retire_after",
    "labels",
    "mode",
}
COHORT_LIMIT = "max_cohorts"
LIMITS = {COHORT_LIMIT, "max_devices"}  # on how many more are taken in; those that have a place keep it
BUDGET = "false_alert_every"
REFERENCE = "the reference"
_ORDER = "the order of `features`"
_KEY = "the key of sensitive columns"
_INPUTS = "informed_by"
_OF_COLUMN = "features."
# After a change to these, the baseline is fitted again, and the untouched columns go on where they were.
_SPARING = {BUDGET, _ORDER, "prediction", "label", "consistency", "among", "recipe", _INPUTS, "detectors"}


def settings_of(model: Model, approved: ApprovedReference | None) -> dict[str, str]:
    """Defaults are left out, so that a release that adds a setting resets nothing."""
    given = model.model_dump(mode="json", exclude=_LIVE_SETTINGS | {"features"}, exclude_defaults=True)
    columns = {
        _OF_COLUMN + name: each.model_dump(mode="json", exclude_defaults=True)
        for name, each in model.columns.items()
    }
    if model.window.batch:  # it decides how the reference is cut
        given["expect_every"] = Grid.of(model).length
    others = {
        _ORDER: list(model.columns),
        REFERENCE: approved.key if approved else reference_digest(model),
        _KEY: key_mark(model),
    }
    return {key: json.dumps(value, sort_keys=True) for key, value in (given | columns | others).items()}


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
        hashed = device in given("sensitive", ()) or given(_OF_COLUMN + device, {}).get("sensitive")
        return cls(
            given("window", str(Model.model_fields["window"].default)),
            tuple(given("cohorts", ())),
            f"{device} {settings[_KEY]}" if hashed else device,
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
    keys: frozenset[str]

    @classmethod
    def between(cls, old: Mapping[str, str], new: Mapping[str, str]) -> "SettingChanges":
        return cls(frozenset(key for key in {*old, *new} if old.get(key) != new.get(key)))

    @property
    def columns(self) -> list[str]:
        """Those that were added, removed or altered."""
        return sorted(key.removeprefix(_OF_COLUMN) for key in self.keys if key.startswith(_OF_COLUMN))

    @property
    def sweeping(self) -> list[str]:
        """The changes that no column's state survives."""
        sparing = _SPARING | {REFERENCE} if self.columns or _INPUTS in self.keys else _SPARING
        return sorted(key for key in self.keys - sparing - LIMITS if not key.startswith(_OF_COLUMN))

    @property
    def keep_meanings(self) -> bool:
        """Whether a derived stream's columns say what they did, although their values are new."""
        return _INPUTS in self.keys and "recipe" not in self.keys

    @property
    def only_the_reference(self) -> bool:
        return self.keys - LIMITS == {REFERENCE}
