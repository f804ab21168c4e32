"""Where plots get a model's history from. The sidecar reads the store, and a replay keeps it in memory."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from daews.history.resolution import RESOLUTIONS, buckets
from daews.history.table import HistoryTable, by_layout

_MAX_BYTES = 64 << 20


class TimeRange(NamedTuple):
    """In microseconds. It takes in every entry that overlaps it."""

    start: int
    end: int


class HistorySource(Protocol):
    def extent(self) -> TimeRange | None:
        """Returns the time that the history covers, or None if it is empty."""

    def read(self, cohort: str, period: TimeRange) -> list[HistoryTable]:
        """Returns a cohort's entries, of the model and of its layers, in one table for each layout."""

    def first_rows(self, prefix: str) -> dict[str, int]:
        """Returns when the history of each cohort begins, of those whose names start with `prefix`."""


class MemoryHistory:
    """Whenever it outgrows its memory, all of it is merged to the next resolution."""

    def __init__(self, zone: str = "UTC", tables: Sequence[HistoryTable] = ()) -> None:
        self._zone = zone
        self._tables = list(tables)
        self._bytes = sum(table.nbytes for table in tables)
        self._coarser = list(RESOLUTIONS)
        self._is_joined = False

    def add(self, table: HistoryTable) -> None:
        self._tables.append(table)
        self._bytes += table.nbytes
        self._is_joined = False
        if self._bytes > _MAX_BYTES:
            self._thin()

    def with_layer(self, layer: "MemoryHistory") -> "MemoryHistory":
        return MemoryHistory(self._zone, [*self._tables, *layer._tables])

    def extent(self) -> TimeRange | None:
        tables = self._joined()
        if not tables:
            return None
        return TimeRange(*map(int, (min(t.starts.min() for t in tables), max(t.ends.max() for t in tables))))

    def read(self, cohort: str, period: TimeRange) -> list[HistoryTable]:
        found = []
        for table in self._joined():
            if cohort in table.cohort_names:
                wanted = table.cohorts == table.cohort_names.index(cohort)
                wanted &= (table.ends > period.start) & (table.starts < period.end)
                if wanted.any():
                    found.append(table[np.flatnonzero(wanted)])
        return found

    def first_rows(self, prefix: str) -> dict[str, int]:
        starts: dict[str, int] = {}
        for table in self._joined():
            for position, name in enumerate(table.cohort_names):
                if name.startswith(prefix) and len(own := table.starts[table.cohorts == position]):
                    starts[name] = int(own.min(initial=starts.get(name, own[0])))
        return starts

    def _joined(self) -> list[HistoryTable]:
        if not self._is_joined:
            self._tables, self._is_joined = by_layout(self._tables), True
        return self._tables

    def _thin(self) -> None:
        """Makes room for as much again, so that merging stays rare."""
        while True:
            resolution = self._coarser[0]
            self._tables = [
                each.merged(buckets(each.ends, resolution, self._zone)) for each in self._joined()
            ]
            self._bytes = sum(table.nbytes for table in self._tables)
            if self._bytes <= _MAX_BYTES // 2 or len(self._coarser) == 1:
                return
            del self._coarser[0]
