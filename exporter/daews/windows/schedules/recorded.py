"""The windows of recorded rows, such as a file that is replayed. They are all due at once.

The rules for gaps, strays and missed runs are those of `windows.grid`, which the live schedules follow too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.windows.grid import (
    LONGEST_GAP,
    WINDOW,
    Grid,
    Windows,
    WindowSlice,
    count_missed_runs,
    cut,
    in_slices,
    occupied,
    without_strays,
)
from daews.windows.schedules.tuning import FINISHED_BATCH_SPAN


@dataclass(frozen=True)
class ReplayWindows:
    windows: Windows
    rows: pl.DataFrame  # in the order of their windows
    strays: int = 0  # rows that were left out, because they are dated far from all the others
    cut_short: bool = False  # the rows may end inside the last window, so its volume means nothing

    @classmethod
    def of(cls, batch: pl.DataFrame, model: Model) -> Self:
        batch, early, future = without_strays(batch, model)
        rows, windows = cut(batch, model.window, Grid.of(model), LONGEST_GAP)
        cut_short = _may_be_unfinished(windows, model)
        if model.window.batch and model.expect_every:
            rows, windows = _with_missed_runs(rows, windows, model.expect_every, model.longest_silence)
        windows.late[0], windows.future[-1] = early, future
        return cls(windows, rows, early + future, cut_short)

    def occupied(self) -> Self:
        """Only the windows that have rows, which are those that a layer is handed."""
        windows, rows = occupied(self.windows, self.rows)
        return replace(self, windows=windows, rows=rows, strays=0, cut_short=False)

    def slices(self, max_windows: Callable[[], int]) -> Iterator[WindowSlice]:
        return in_slices(self.windows, self.rows, max_windows)


def _may_be_unfinished(windows: Windows, model: Model) -> bool:
    spans = windows.ends - windows.starts
    return not model.window.batch or bool(spans[-1] < FINISHED_BATCH_SPAN * np.median(spans))


def _with_missed_runs(
    rows: pl.DataFrame, batches: Windows, period: int, longest_silence: int
) -> tuple[pl.DataFrame, Windows]:
    """Adds an empty window wherever the sidecar would have waited for a batch in vain."""
    silences = np.diff(batches.ends, append=batches.ends[-1])
    missed = np.minimum(count_missed_runs(silences, period, longest_silence), LONGEST_GAP)
    batch_positions = np.cumsum(missed + 1) - missed - 1
    # Every window is dated as a missed run after its batch, and the batches then get their own dates back.
    last_batch = np.repeat(np.arange(len(batches)), missed + 1)
    runs_missed_before = np.arange(len(last_batch)) - batch_positions[last_batch] - 1
    starts = batches.ends[last_batch] + runs_missed_before * period
    windows = Windows.between(starts, starts + longest_silence)
    windows.starts[batch_positions], windows.ends[batch_positions] = batches.starts, batches.ends
    return rows.with_columns(pl.Series(WINDOW, batch_positions[rows[WINDOW].to_numpy()])), windows
