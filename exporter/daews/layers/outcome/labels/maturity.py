"""When a window has waited long enough for its labels. Pure: it is told what time it is."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.checkpoint.record import Storable
from daews.config.durations import HOUR, SECOND
from daews.config.schema import Model
from daews.layers.outcome.records import MaturityRecord
from daews.windows.grid import WINDOW

_FEWEST_WINDOWS = 20
_MARGIN, _MOST_LABELS = 1.5, 0.99
_SETTLE = 5 * SECOND  # in a backfill, a window is old at once, while its labels are still being sent
_STEPS = SECOND * 2 ** (np.arange(-4, 128) / 4)
_MEMORY = 0.995  # per scored window


@dataclass
class Maturity(Storable, record=MaturityRecord):
    delays: Floats = field(default_factory=lambda: np.zeros(len(_STEPS)))  # labels, by time since the close
    newest_labelled: int = -1  # a window
    newest_end: int = 0
    closed: int = 0  # windows that had rows

    def hear(self, delays: Ints) -> None:
        self.delays += np.bincount(np.searchsorted(_STEPS[:-1], delays), minlength=len(_STEPS))

    def fade(self, windows: int) -> None:
        self.delays *= _MEMORY**windows

    def wait(self, model: Model) -> int:
        """By the clock, for a window that lacks some labels."""
        assert model.label
        if model.label.maturity is not None:
            return model.label.maturity
        return min(max(_FEWEST_WINDOWS * model.window.micros or HOUR, self._usual()), model.label.retention)

    def is_due(self, model: Model, now: int) -> pl.Expr:
        """Over windows, with their `end`, `closed_at`, `rows`, `labelled` and `heard_at`."""
        assert model.label
        waited, configured = now - pl.col("closed_at"), model.label.maturity
        # Without a label in this window or a later one, the labels have yet to come this far.
        reached = pl.col(WINDOW) <= self.newest_labelled
        settled = now - pl.max_horizontal("heard_at", "closed_at") >= _SETTLE
        due = (pl.col("labelled") >= pl.col("rows")) | (waited >= model.label.retention)
        if configured is not None:
            old = self.newest_end - pl.col("end") >= configured
            return due | (waited >= configured) | (old & reached & settled)
        if self.closed > _FEWEST_WINDOWS and not self.delays.any():  # labels only ever come in the row
            return due | (reached & settled)
        old = (self.closed - pl.col(WINDOW) > _FEWEST_WINDOWS) & (waited >= self._usual())
        return due | (reached & ((old & settled) | (waited >= self.wait(model))))

    def _usual(self) -> int:
        if not self.delays.any():
            return 0
        return int(_MARGIN * _STEPS[np.searchsorted(self.delays.cumsum(), _MOST_LABELS * self.delays.sum())])
