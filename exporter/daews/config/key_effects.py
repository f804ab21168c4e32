"""What a change to each key of a model resets, and which parts of daews read the key.

Every key of `Model` and `Derived` has one row in `KEY_EFFECTS`. A test fails for a key that has none.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Resets(Enum):
    """What a stored monitor loses when a key changes."""

    NOTHING = auto()  # The change takes effect with the baseline that is there.
    CAPACITY = auto()  # The key limits how many more are admitted. Those that have a position keep it.
    BASELINE = auto()  # The baseline is fitted again, and untouched columns keep their evidence and levels.
    COLUMNS = auto()  # Likewise, but the columns that were altered start anew.
    EVERYTHING = auto()  # The baseline is fitted again, and no column keeps its evidence of drift.


@dataclass(frozen=True)
class KeyEffect:
    """The consequences of one key."""

    resets: Resets
    inherited: bool = False  # The model's layers take the key's value as their own.
    detection: bool = False  # An action's rollback record keeps the value, as a setting of the detectors.
    adds_layer: bool = False  # The key turns on an evidence layer, which shares the false-alert budget.
    reopens: bool = True  # The value is among the settings with which a window processor is opened.


KEY_EFFECTS = {
    "name": KeyEffect(Resets.EVERYTHING),
    "labels": KeyEffect(Resets.NOTHING, reopens=False),
    "mode": KeyEffect(Resets.NOTHING, reopens=False),
    # The path says nothing of the rows. The file's contents are compared, by their hash.
    "reference": KeyEffect(Resets.NOTHING, inherited=True, reopens=False),
    "timestamp": KeyEffect(Resets.EVERYTHING, inherited=True),
    "timestamp_format": KeyEffect(Resets.EVERYTHING, inherited=True),
    "timezone": KeyEffect(Resets.EVERYTHING, inherited=True),
    "id": KeyEffect(Resets.EVERYTHING),
    "window": KeyEffect(Resets.EVERYTHING, inherited=True, detection=True),
    "grace": KeyEffect(Resets.NOTHING, inherited=True),
    "max_lateness": KeyEffect(Resets.NOTHING, inherited=True),
    # With `window: batch`, the job's period decides how the reference is cut, so a new period resets all.
    "expect_every": KeyEffect(Resets.NOTHING, inherited=True),
    "false_alert_every": KeyEffect(Resets.BASELINE, inherited=True, detection=True),
    "cohorts": KeyEffect(Resets.EVERYTHING, inherited=True, detection=True),
    "device": KeyEffect(Resets.EVERYTHING),
    "version": KeyEffect(Resets.EVERYTHING, inherited=True),
    "sensitive": KeyEffect(Resets.EVERYTHING),
    "features": KeyEffect(Resets.COLUMNS, detection=True),
    "prediction": KeyEffect(Resets.BASELINE, detection=True),
    "boundaries": KeyEffect(Resets.NOTHING, detection=True),
    "pauses": KeyEffect(Resets.NOTHING, inherited=True),
    "retire_after": KeyEffect(Resets.NOTHING, inherited=True),
    "risk": KeyEffect(Resets.NOTHING, inherited=True),
    "reversible": KeyEffect(Resets.NOTHING, inherited=True),
    "loss_tolerance": KeyEffect(Resets.NOTHING, inherited=True, detection=True),
    "min_effect": KeyEffect(Resets.NOTHING, inherited=True, detection=True),
    "min_rows": KeyEffect(Resets.EVERYTHING, inherited=True, detection=True),
    "bins": KeyEffect(Resets.EVERYTHING, inherited=True, detection=True),
    "local_limit": KeyEffect(Resets.NOTHING, inherited=True, detection=True),
    "persistence": KeyEffect(Resets.EVERYTHING, inherited=True, detection=True),
    "encoders": KeyEffect(Resets.NOTHING, inherited=True),
    "detectors": KeyEffect(Resets.BASELINE, inherited=True, detection=True),
    "max_cohorts": KeyEffect(Resets.CAPACITY, inherited=True),
    "max_devices": KeyEffect(Resets.CAPACITY),
    "max_series": KeyEffect(Resets.NOTHING, inherited=True),
    "kserve": KeyEffect(Resets.NOTHING),
    "source": KeyEffect(Resets.NOTHING, reopens=False),
    "review": KeyEffect(Resets.NOTHING),
    "grounding": KeyEffect(Resets.EVERYTHING, adds_layer=True),
    "label": KeyEffect(Resets.BASELINE, adds_layer=True),
    "consistency": KeyEffect(Resets.BASELINE),
    "outcome_boundaries": KeyEffect(Resets.NOTHING),
    # Only the model of a layer has these.
    "among": KeyEffect(Resets.BASELINE),
    "of_predictions": KeyEffect(Resets.EVERYTHING),
    "recipe": KeyEffect(Resets.BASELINE),
    "informed_by": KeyEffect(Resets.BASELINE),
    "one_subject": KeyEffect(Resets.EVERYTHING),
    "independent": KeyEffect(Resets.EVERYTHING),
    "lower_is_better": KeyEffect(Resets.NOTHING),
    "trade_offs": KeyEffect(Resets.NOTHING),
}


def keys_that_reset(*what: Resets) -> set[str]:
    return {key for key, effect in KEY_EFFECTS.items() if effect.resets in what}


INHERITED_KEYS = {key for key, effect in KEY_EFFECTS.items() if effect.inherited}
DETECTION_KEYS = {key for key, effect in KEY_EFFECTS.items() if effect.detection}
LAYER_KEYS = {key for key, effect in KEY_EFFECTS.items() if effect.adds_layer}
REOPENING_KEYS = {key for key, effect in KEY_EFFECTS.items() if effect.reopens}
