"""A reference without a clock: the cautious rule for the first windows, and the lessons that end it."""

from dataclasses import dataclass, field

import numpy as np

from daews.arrays import Floats, concatenated, ratio, shares, smooth
from daews.config.durations import DAY, MINUTE, WEEK
from daews.config.schema import Model
from daews.detectors.distances import population_stability
from daews.detectors.interface import Comparison
from daews.detectors.references import LOCAL_PERIOD
from daews.detectors.signals import Sort
from daews.engine.fit import Past

SMALL_PSI, LARGE_PSI = 0.1, 0.25
_FEWEST_PERIODS, _MOST_PERIODS = 6, 32


def lasting_psi(
    own: Comparison, start: Floats, reference_rows: Floats, model: Model
) -> tuple[Floats, Floats]:
    """The PSI of the recent windows together, less what sampling explains; and the memory to carry on with.

    Windows of a minute or more are averaged over a day, because a daily cycle is not yet known.
    """
    span = max(DAY / model.window.micros, 4) if model.window.micros >= MINUTE else 4
    lasting = smooth(own.residual, (own.rows > 0)[..., None], start, 1 - 1 / span)
    rows = (own.rows * (2 * span - 1))[..., None].astype(np.float32)
    usual = shares(own.expected)
    psi = population_stability(
        Comparison(shares(np.maximum(usual + lasting, 0)) * rows, usual * rows, own.signals)
    )
    bins = np.count_nonzero(usual, axis=-1)
    noise = (bins + 3 * np.sqrt(2 * bins)) * (ratio(1, rows[..., 0]) + 1 / reference_rows)
    # The size of a discrepancy depends on how rows move together, which drawn windows cannot show.
    return (psi - noise) * (own.signals.sorts != Sort.DEPENDENCE), lasting[-1]


@dataclass
class Lessons:
    """Live windows that will calibrate the model, in periods. A period with a warning teaches nothing."""

    periods: list[Past] = field(default_factory=list)
    current: list[Past] = field(default_factory=list)
    spoilt: bool = False
    sound_periods: int = 0

    def attend(self, past: Past, *, warned: bool) -> None:
        self.current.append(past)
        self.spoilt |= warned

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
