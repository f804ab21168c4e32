"""The spans of time on which the series of one plot or one answer are aligned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints, run_starts
from daews.config.durations import SECOND
from daews.history.resolution import buckets
from daews.history.table import HistoryTable


@dataclass(frozen=True)
class TimeAxis:
    starts: Ints
    ends: Ints  # ascending

    @classmethod
    def of(cls, tables: Sequence[HistoryTable], resolution: int | None = None, zone: str = "UTC") -> Self:
        """Has a span for each of the model's own entries or, with a resolution, each bucket of them."""
        own = [table for table in tables if table.layout.layer is None]
        if not own:
            return cls(np.empty(0, np.int64), np.empty(0, np.int64))
        starts, ends = np.concatenate([(table.starts, table.ends) for table in own], axis=1)
        order = np.argsort(ends)
        starts, ends = starts[order], ends[order]
        firsts = run_starts(buckets(ends, resolution, zone) if resolution else ends)
        return cls(np.minimum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts))

    def __len__(self) -> int:
        return len(self.ends)

    def with_gaps(self) -> Self:
        """Adds an empty span wherever time passed without an entry."""
        gaps = np.flatnonzero(self.starts[1:] > self.ends[:-1]) + 1
        starts = np.insert(self.starts, gaps, self.ends[gaps - 1])
        return type(self)(starts, np.insert(self.ends, gaps, self.starts[gaps]))

    def stretched(self) -> Self:
        """Lets each span begin where the last one ends, for batches, which may take no time at all."""
        first = int(np.median(np.diff(self.ends))) if len(self) > 1 else SECOND
        return type(self)(np.append(min(self.starts[0], self.ends[0] - first), self.ends[:-1]), self.ends)

    def gather(self, table: HistoryTable) -> tuple[HistoryTable, Ints]:
        """Merges one cohort's entries by the span in which they end, and gives each result's span."""
        table = (
            table[(table.ends >= self.starts[0]) & (table.ends <= self.ends[-1])] if len(self) else table[:0]
        )
        merged = table.merged(self.ends.searchsorted(table.ends))
        return merged, self.ends.searchsorted(merged.ends)

    def spread(self, spans: Ints, values: Floats) -> Floats:
        """Returns a value for every span, which is 0 in all but these."""
        spread = np.zeros((len(self), *values.shape[1:]))
        spread[spans] = values
        return spread
