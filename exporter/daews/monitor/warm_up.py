"""Collects the live windows that calibrate a model whose reference has no timestamps."""

from dataclasses import dataclass, field
from math import ceil

import numpy as np

from daews.arrays import concatenated
from daews.checkpoint.component import Component
from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.drift.tuning import LOCAL_PERIOD
from daews.monitor import tuning
from daews.monitor.fitting.fit import ReferenceWindows
from daews.monitor.records import WarmUpRecord
from daews.windows.pauses import PauseSpan
from daews.windows.summaries.blocks import MAX_WHOLE_VALUES

_MAX_KEPT_PERIODS = 32  # of a longer warm-up, an even sample of the periods is kept; fewer if they are large


@dataclass
class WarmUp(Component, record=WarmUpRecord):
    """The live windows that will calibrate the model, in periods of LOCAL_PERIOD windows.

    A period is sound, and is used, if it has no episode of level 2 and no pause.
    """

    periods: list[ReferenceWindows] = field(default_factory=list)  # the sound ones that are kept
    current: list[ReferenceWindows] = field(default_factory=list)  # the parts of the period under way
    unsound: bool = False  # the period under way will be left out
    sound_periods: int = 0  # their number, kept or not

    def add(self, windows: ReferenceWindows, *, unsound: bool) -> None:
        self.current.append(windows)
        self.unsound |= unsound

    def leave_out(self, pause: PauseSpan) -> None:
        """Drops the periods that a pause, which was entered later, covers a part of."""

        def paused(part: ReferenceWindows) -> bool:
            return bool(pause.covers(part.windows.starts, part.windows.ends).any())

        kept = [period for period in self.periods if not paused(period)]
        self.sound_periods = self.sound_periods * len(kept) // max(len(self.periods), 1)
        self.periods = kept
        self.unsound |= any(paused(part) for part in self.current)

    def end_period(self, model: Model) -> ReferenceWindows | None:
        """Returns all the collected windows once there are enough, and None until then."""
        needed = _needed_periods(model)
        if not self.unsound and any(part.summary.rows.any() for part in self.current):
            affordable = MAX_WHOLE_VALUES // (LOCAL_PERIOD * self.current[-1].summary.counts[0].size)
            kept = int(np.clip(affordable, tuning.MIN_WARM_UP_PERIODS, _MAX_KEPT_PERIODS))
            in_sample = self.sound_periods * kept % needed < kept
            if in_sample:
                self.periods.append(_joined(self.current))
            self.sound_periods += 1
        self.current = []
        self.unsound = False
        return _joined(self.periods) if self.sound_periods >= needed else None


def _needed_periods(model: Model) -> int:
    length = model.window.micros
    if length < MINUTE:  # such windows have no daily cycle
        return tuning.MIN_WARM_UP_PERIODS
    return max(ceil(tuning.WARM_UP_DURATION / (length * LOCAL_PERIOD)), tuning.MIN_WARM_UP_PERIODS)


def _joined(parts: list[ReferenceWindows]) -> ReferenceWindows:
    cohorts = parts[-1].summary.rows.shape[1]
    parts = [part.widened(cohorts) for part in parts]
    return ReferenceWindows(
        windows=concatenated([part.windows for part in parts]),
        summary=concatenated([part.summary for part in parts]),
        silent=np.concatenate([part.silent for part in parts]),
        regular=np.concatenate([part.regular for part in parts]),
    )
