"""A reference without a clock: the cautious rule for the first windows, and the lessons that end it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from daews.arrays import Floats, concatenated, ratio, shares, smooth, widen
from daews.config.durations import DAY, MINUTE, WEEK
from daews.config.schema import Model
from daews.detectors.distances import population_stability
from daews.detectors.interface import Comparison
from daews.detectors.references import LOCAL_PERIOD
from daews.detectors.signals import Signals
from daews.engine.fit import Past
from daews.summaries.windows import Windows

SMALL_PSI, LARGE_PSI = 0.1, 0.25
_TAIL = 12
_FEWEST_PERIODS, _MOST_PERIODS = 6, 32


@dataclass
class Lasting:
    """Arrays are [cohort, signal, ...]."""

    mean: Floats  # of the recent residuals
    previous: Floats
    step: Floats  # chi-square distance between the last two windows
    jitter: Floats  # its usual size
    windows: Floats

    @classmethod
    def none(cls, signals: Signals) -> Self:
        histograms, cells = (
            np.zeros((0, len(signals), signals.width), np.float32),
            np.zeros((0, len(signals))),
        )
        return cls(histograms, histograms, cells, cells, cells)

    def psi(self, own: Comparison, reference_rows: Floats, model: Model) -> Floats:
        """The PSI of the recent windows together, less what noise explains.

        Windows of a minute or more are averaged over a day, because a daily cycle is not yet known.
        """
        vars(self).update({name: widen(array, own.rows.shape[1]) for name, array in vars(self).items()})
        span = max(DAY / model.window.micros, 4) if model.window.micros >= MINUTE else 4
        lasting = smooth(own.residual, (own.rows > 0)[..., None], self.mean, 1 - 1 / span)
        self.mean = lasting[-1]
        rows = (own.rows * (2 * span - 1))[..., None].astype(np.float32)
        usual = shares(own.expected)
        pooled = Comparison(shares(np.maximum(usual + lasting, 0)) * rows, usual * rows, own.signals)
        bins = np.count_nonzero(usual, axis=-1)
        sampling = (bins + 3 * np.sqrt(2 * bins)) * (ratio(1, rows[..., 0]) + 1 / reference_rows)
        # Rows that move together make noise of few dimensions, which has a long tail.
        together = np.maximum(self._jitter(own) - ratio(bins, own.rows), 0) * _TAIL / (2 * span - 1)
        # The size of a discrepancy depends on how rows move together, which drawn windows cannot show.
        return np.where(own.signals.probed, 0, population_stability(pooled) - sampling - together)

    def _jitter(self, own: Comparison) -> Floats:
        """How much neighbouring windows differ. The smaller of two steps counts, so a change does not."""
        jitter = np.empty(own.rows.shape)
        for window, (residual, usual) in enumerate(zip(own.residual, own.padded[1], strict=True)):
            scored = own.rows[window] > 0
            step = ((residual - self.previous) ** 2 / (2 * usual)).sum(axis=-1)
            self.windows = self.windows + scored
            gain = scored * (self.windows > 2) / np.clip(self.windows - 2, 1, 30)
            self.jitter = jitter[window] = self.jitter + gain * (np.minimum(step, self.step) - self.jitter)
            self.step = np.where(scored, step, self.step)
            self.previous = np.where(scored[..., None], residual, self.previous)
        return jitter


@dataclass
class Lessons:
    """Live windows that will calibrate the model, in periods. One with a warning or a pause is left out."""

    periods: list[Past] = field(default_factory=list)
    current: list[Past] = field(default_factory=list)
    spoilt: bool = False
    sound_periods: int = 0

    def attend(self, past: Past, *, unsound: bool) -> None:
        self.current.append(past)
        self.spoilt |= unsound

    def leave_out(self, spoilt: Callable[[Windows], bool]) -> None:
        kept = [each for each in self.periods if not spoilt(each.windows)]
        self.sound_periods = self.sound_periods * len(kept) // max(len(self.periods), 1)
        self.periods = kept
        self.spoilt |= any(spoilt(each.windows) for each in self.current)

    def end_period(self, model: Model) -> Past | None:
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


def _chain(parts: list[Past]) -> Past:
    parts = [part.widened(parts[-1].summary.rows.shape[1]) for part in parts]
    windows, summary = (
        concatenated([part.windows for part in parts]),
        concatenated([part.summary for part in parts]),
    )
    return Past(
        windows,
        summary,
        np.concatenate([part.silent for part in parts]),
        np.concatenate([part.regular for part in parts]),
    )
