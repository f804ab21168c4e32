"""Decides when a window has waited long enough for its labels. It reads no clock."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.checkpoint.record import Storable
from daews.config.durations import HOUR, SECOND
from daews.config.schema import Model
from daews.layers.outcome.records import MaturityRecord
from daews.layers.outcome.tuning import DELAY_MARGIN, DELAY_MEMORY, DELAY_QUANTILE, FEWEST_WAITING_WINDOWS
from daews.windows.grid import WINDOW

_SETTLE = 5 * SECOND  # in a backfill, a window is old at once, while its labels are still being sent
_DELAY_EDGES = SECOND * 2 ** (np.arange(-4, 128) / 4)  # the upper edges of the bins of delays


@dataclass
class Maturity(Storable, record=MaturityRecord):
    delays: Floats = field(
        default_factory=lambda: np.zeros(len(_DELAY_EDGES))
    )  # labels, by time since the close
    newest_labelled: int = -1  # a window
    newest_end: int = 0
    closed: int = 0  # windows that had rows

    def add_delays(self, delays: Ints) -> None:
        self.delays += np.bincount(np.searchsorted(_DELAY_EDGES[:-1], delays), minlength=len(_DELAY_EDGES))

    def fade(self, windows: int) -> None:
        self.delays *= DELAY_MEMORY**windows

    def wait(self, model: Model) -> int:
        """How long a window that lacks some labels waits, by the clock."""
        assert model.label
        if model.label.maturity is not None:
            return model.label.maturity
        return min(
            max(FEWEST_WAITING_WINDOWS * model.window.micros or HOUR, self._usual_delay()),
            model.label.retention,
        )

    def is_due(self, model: Model, now: int) -> pl.Expr:
        """Which windows are due, given their `end`, `closed_at`, `rows`, `labelled` and `last_label_at`."""
        assert model.label
        waited, configured = now - pl.col("closed_at"), model.label.maturity
        # Without a label in this window or a later one, the labels have yet to come this far.
        reached = pl.col(WINDOW) <= self.newest_labelled
        settled = now - pl.max_horizontal("last_label_at", "closed_at") >= _SETTLE
        due = (pl.col("labelled") >= pl.col("rows")) | (waited >= model.label.retention)
        if configured is not None:
            old = self.newest_end - pl.col("end") >= configured
            return due | (waited >= configured) | (old & reached & settled)
        if self.closed > FEWEST_WAITING_WINDOWS and not self.delays.any():  # labels only ever come in the row
            return due | (reached & settled)
        old = (self.closed - pl.col(WINDOW) > FEWEST_WAITING_WINDOWS) & (waited >= self._usual_delay())
        return due | (reached & ((old & settled) | (waited >= self.wait(model))))

    def _usual_delay(self) -> int:
        if not self.delays.any():
            return 0
        return int(
            DELAY_MARGIN
            * _DELAY_EDGES[np.searchsorted(self.delays.cumsum(), DELAY_QUANTILE * self.delays.sum())]
        )
