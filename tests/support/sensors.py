"""Simulated sensors that report once a second, with a reference of a few hundred rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.signal import lfilter

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.config_inference.window_size import choose_window
from daews.monitor.monitor import Monitor
from daews.monitor.sensitivity import detectable_shifts, windows_to_detect
from daews.windows.schedules.recorded import ReplayWindows
from support.streams import START, as_reference, batch, run

ROW = pl.col("row")


def ar1(memory, rng, rows):
    noise = rng.standard_normal(rows)
    noise[0] /= np.sqrt(1 - memory**2)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


# Each has a standard deviation of about 1.
KINDS = {f"AR(1) {memory}": partial(ar1, memory) for memory in (0.5, 0.8, 0.9, 0.95, 0.99)} | {
    "slow wander under noise": lambda rng, rows: 0.7 * ar1(0.5, rng, rows) + 0.7 * ar1(0.998, rng, rows),
    "quantised": lambda rng, rows: np.round(ar1(0.9, rng, rows)),
    "nearly constant": lambda rng, rows: 6.8 * np.round(ar1(0.8, rng, rows) / 4.6),
}


@dataclass(frozen=True)
class SensorRun:
    """Columns f0, f1, ... of one kind. A change begins at the row `onset`."""

    model: Model
    reference: pl.DataFrame
    live: pl.DataFrame
    onset: int

    @classmethod
    def draw(cls, kind, seed, *, reference=400, live=600, columns=8, lost_share=0.0, window=None):
        """Without a `window`, the model has the one that `daews init` chooses."""
        rng, count = np.random.default_rng(seed), reference + live
        times = START + rng.integers(3600) + np.flatnonzero(rng.random(2 * count) >= lost_share)[:count]
        values = {f"f{column}": 50 + KINDS[kind](rng, count) for column in range(columns)}
        rows = pl.DataFrame({"row": np.arange(count), "t": times} | values)
        window = window or str(choose_window(times[:reference] * SECOND, reference, []).size)
        model = Model(name="m", timestamp="t", window=window, features=dict.fromkeys(values, "numeric"))
        onset = reference + int(rng.integers(live // 4, live // 2))
        return cls(model, rows[:reference], rows[reference:], onset)

    @property
    def onset_time(self):
        return self.live.filter(self.onset == ROW)["t"].item()

    def shifted(self, size, rows=1):
        """The live rows, with a shift of f0 that grows to its size over so many rows."""
        return self.live.with_columns(pl.col("f0") + size * ((ROW - self.onset + 1) / rows).clip(0, 1))

    def notified(self, live):
        return [episode for episode in run(self.model, self.reference, live).episodes if episode.firing]

    def seconds_to_find(self, live):
        """The time from the onset to the first notification after it that names f0."""
        episodes = [episode for episode in self.notified(live) if "f0" in episode.features]
        delays = [start.timestamp() - self.onset_time for each in episodes for start, _ in each.firing]
        return min((delay for delay in delays if delay > 0), default=np.inf)

    def found_at_stated_size(self, factor=1.0, *, gradual=False):
        """Shifts each column by `factor` times the size that daews states, and says which it finds."""
        monitor = Monitor.start(self.model, as_reference(self.model, self.reference))
        shifts = detectable_shifts(self.model, monitor.baseline)
        # A gradual shift is complete at the onset.
        progress = ((ROW - self.onset) / 100 + 1).clip(0, 1) if gradual else self.onset <= ROW
        sizes = {name: shift.gradual if gradual else shift.sudden for name, shift in shifts.items()}
        live = self.live.with_columns(
            pl.col(name) + progress * (factor * size * self.reference[name].std())
            for name, size in sizes.items()
        )
        length = self.model.window.micros // SECOND
        end = (self.onset_time // length + windows_to_detect(self.model)) * length
        recorded = ReplayWindows.of(batch(self.model, live.filter(pl.col("t") < end)), self.model)
        for windows, rows, _ in recorded.slices(lambda: monitor.max_windows):
            monitor.advance(windows, [rows])
        names = monitor.baseline.basis.names
        broken = [
            name for each in monitor.open_episodes() if each.kind == "quality" for name in each.features
        ]
        return [name in broken or monitor.level((0, names.index(name))) >= 2 for name in sizes]
