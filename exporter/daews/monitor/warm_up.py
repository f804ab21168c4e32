"""Collects the live windows that calibrate a model whose reference has no clock."""

from dataclasses import dataclass, field

import numpy as np

from daews.arrays import concatenated
from daews.checkpoint.component import (
    Component,
)
from daews.config.durations import MINUTE, WEEK
from daews.config.schema import Model
from daews.drift.tuning import LOCAL_PERIOD
from daews.monitor.fitting.fit import ReferenceWindows
from daews.monitor.records import WarmUpRecord
from daews.windows.pauses import PauseSpan

_FEWEST_PERIODS, _MOST_PERIODS = 6, 32


@dataclass
class WarmUp(Component, record=WarmUpRecord):
    """Live windows that will calibrate the model, in periods. One with a warning or a pause is left out."""

    periods: list[ReferenceWindows] = field(default_factory=list)
    current: list[ReferenceWindows] = field(default_factory=list)
    spoilt: bool = False
    sound_periods: int = 0

    def attend(self, past: ReferenceWindows, *, unsound: bool) -> None:
        self.current.append(past)
        self.spoilt |= unsound

    def leave_out(self, pause: PauseSpan) -> None:
        """Drops the periods that a pause, which was entered later, covers a part of."""

        def paused(part: ReferenceWindows) -> bool:
            return bool(pause.covers(part.windows.starts, part.windows.ends).any())

        kept = [period for period in self.periods if not paused(period)]
        self.sound_periods = self.sound_periods * len(kept) // max(len(self.periods), 1)
        self.periods = kept
        self.spoilt |= any(paused(part) for part in self.current)

    def end_period(self, model: Model) -> ReferenceWindows | None:
        """Everything gathered, once it is enough: three weeks, or for windows without a daily cycle, 96."""
        length = model.window.micros
        needed = (
            max(-(-3 * WEEK // (length * LOCAL_PERIOD)), _FEWEST_PERIODS)
            if length >= MINUTE
            else _FEWEST_PERIODS
        )
        if not self.spoilt and any(each.summary.rows.any() for each in self.current):
            if self.sound_periods * _MOST_PERIODS % needed < _MOST_PERIODS:
                self.periods.append(_chain(self.current))
            self.sound_periods += 1
        self.current, self.spoilt = [], False
        return _chain(self.periods) if self.sound_periods >= needed else None


def _chain(parts: list[ReferenceWindows]) -> ReferenceWindows:
    parts = [part.widened(parts[-1].summary.rows.shape[1]) for part in parts]
    windows, summary = (
        concatenated([part.windows for part in parts]),
        concatenated([part.summary for part in parts]),
    )
    return ReferenceWindows(
        windows,
        summary,
        np.concatenate([part.silent for part in parts]),
        np.concatenate([part.regular for part in parts]),
    )
