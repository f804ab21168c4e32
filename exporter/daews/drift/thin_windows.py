"""Merges the rows of thin windows forward, until a cell has enough of them to be scored."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, Floats, widen
from daews.checkpoint.component import BIN, COHORT, SIGNAL, Axes, Component, Remapping
from daews.drift.records import ThinWindowsRecord


@dataclass
class ThinWindows(Component, record=ThinWindowsRecord):
    """The sums that wait for more rows. Each part is a histogram or a total, [cohort, signal, ...]."""

    parts: list[Floats]

    def reset(self, cohorts: Bools) -> None:
        self.parts = [Axes(COHORT).reset(part, cohorts) for part in self.parts]

    def resize(self, cohorts: int) -> None:
        self.parts = [widen(part, cohorts) for part in self.parts]

    def remap(self, remapping: Remapping) -> None:
        histogram, total = Axes(COHORT, SIGNAL, BIN), Axes(COHORT, SIGNAL)
        self.parts = [
            (histogram if part.shape[-1] > 1 else total).remapped(part, remapping) for part in self.parts
        ]

    def discard(self, cells: Bools) -> None:
        """Drops the rows that wait in these cells, [cohort, signal]."""
        self.resize(len(cells))
        for part in self.parts:
            part[cells] = 0

    def merge(self, parts: list[Floats], min_rows: int) -> None:
        """Moves, in place, the sums of each thin cell to the first window by which it has `min_rows`.

        Each part is [window, cohort, signal, ...], and the first holds the observed counts.
        """
        if self.parts:
            waiting_parts = [widen(part, parts[0].shape[1]) for part in self.parts]
        else:
            waiting_parts = [np.zeros_like(part[0]) for part in parts]
        waiting_rows = waiting_parts[0].sum(axis=-1)
        enough = min_rows - 0.5  # counts are floats, so their sum may fall just short of a whole number
        for window, rows in enumerate(parts[0].sum(axis=-1)):
            cells = np.nonzero((rows > 0) & ((rows < enough) | (waiting_rows > 0)))
            if not len(cells[0]):
                continue
            total_rows = waiting_rows[cells] + rows[cells]
            ready = (total_rows >= enough)[:, None]
            waiting_rows[cells] = total_rows * ~ready[:, 0]
            for part, waiting in zip(parts, waiting_parts, strict=True):
                merged = waiting[cells] + part[window][cells]
                part[window][cells] = merged * ready
                waiting[cells] = merged * ~ready
        self.parts = waiting_parts
