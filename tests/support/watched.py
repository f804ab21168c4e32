"""A monitor that is fed one window at a time, and whose gauges are easy to ask for."""

import math

import numpy as np
import polars as pl

from daews.monitor.monitor import Monitor
from daews.windows.grid import WINDOW, Grid, Windows, cut, rows_of
from support.streams import as_reference, batch


class Watched:
    def __init__(self, model, reference):
        self.model = model
        self.monitor = Monitor.start(
            model, None if reference is None else as_reference(model, pl.DataFrame(reference))
        )
        self._episodes = {}
        self._fed = 0

    def feed(self, columns, times=1):
        """The rows as one window, whatever their number."""
        self.feed_batch(batch(self.model, pl.DataFrame(columns)), times)

    def feed_batch(self, rows, times=1):
        rows = rows.with_columns(pl.lit(0, pl.Int64).alias(WINDOW))
        for _ in range(times):
            self._fed += 1
            self._advance(Windows.between(np.array([self._fed - 1]), np.array([self._fed])), rows)

    def play(self, rows):
        """Timed rows, window by window."""
        numbered, windows = cut(batch(self.model, rows), self.model.window, Grid.of(self.model), 500)
        for at in range(len(windows)):
            self._advance(windows[at : at + 1], rows_of(numbered, at, at + 1))
        return self

    def _advance(self, windows, rows):
        self.monitor.advance(windows, [rows])
        self._episodes |= {episode.id: episode for episode in self.monitor.take_episodes()}

    @property
    def episodes(self):
        return list(self._episodes.values())

    @property
    def warnings(self):
        return [each for each in self.episodes if each.kind == "drift" and each.level >= 2]

    @property
    def samples(self):
        samples = self.monitor.snapshot().samples
        assert all(math.isfinite(sample.value) for sample in samples)
        assert len({(sample.metric, sample.labels) for sample in samples}) == len(samples)
        return samples

    def series(self, name, **labels):
        return [
            (named, sample.value)
            for sample in self.samples
            if sample.metric.name == f"daews_{name}"
            and labels.items()
            <= (named := dict(zip(sample.metric.labels, sample.labels, strict=True))).items()
        ]

    def value(self, name, cohort="all", **labels):
        """Of the one matching series; None if there is none."""
        found = [
            value for named, value in self.series(name, **labels) if named.get("cohort", cohort) == cohort
        ]
        assert len(found) <= 1
        return found[0] if found else None
