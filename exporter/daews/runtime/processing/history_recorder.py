"""Puts every row that a window processor takes from the journal into the history, at its event time."""

from collections.abc import Iterable, Iterator

import polars as pl

from daews.config.schema import Model
from daews.history.table import HistoryTable
from daews.ingest.batch import TIME
from daews.ingest.validation import add_missing_columns
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.backfill import history_of_past_rows
from daews.runtime import clock
from daews.store.database import Store
from daews.store.history.rows import HistoryChanges
from daews.store.history.writer import HistoryWriter
from daews.windows.grid import Windows
from daews.windows.summaries.row_order import DuplicateFilter


class HistoryRecorder:
    """If its changes are not stored, it must be thrown away."""

    def __init__(self, store: Store, model: Model) -> None:
        self._writer = HistoryWriter(store, model)
        self._corrections: list[HistoryTable] = []

    def add(self, table: HistoryTable) -> None:
        self._writer.add(table, clock.now())

    def backfill(self, monitor: Monitor, rows: pl.DataFrame) -> None:
        """Takes rows that are too late to be scored."""
        for table in history_of_past_rows(monitor, rows):
            self.add(table)

    def move_late_rows(
        self, monitor: Monitor, windows: Windows, chunks: Iterable[pl.DataFrame]
    ) -> Iterator[pl.DataFrame]:
        """Passes the chunks on. Late rows are scored in the first window, but are moved to their own."""
        start, end = int(windows.starts[0]), int(windows.ends[0])
        duplicates = DuplicateFilter(monitor.model)
        for chunk in chunks:
            yield chunk  # first, so that the monitor has met the chunk's cohorts
            if len(late := chunk.filter(pl.col(TIME) < start)):
                late = add_missing_columns(late, monitor.model)
                for table in history_of_past_rows(monitor, late.filter(~duplicates.find(late))):
                    self.add(table)
                    self._corrections.append(table.merged().negated().moved_to(start, end))

    def take_changes(self) -> HistoryChanges:
        """The corrections come last, because the windows that they correct must be there."""
        for correction in self._corrections:
            self.add(correction)
        self._corrections = []
        return self._writer.take_changes()
