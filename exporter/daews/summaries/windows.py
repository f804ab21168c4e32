"""Where windows begin and end. `serve` and `replay` cut time with the same grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY
from daews.config.schema import Model

WINDOW = "window"  # a column added to a batch: each row's position in a `Windows`
_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Windows:
    """Consecutive windows that close together, and the rows that missed them."""

    starts: Ints
    ends: Ints
    late: Ints  # rows that arrived during each window for one that had closed
    future: Ints  # rows that arrived during each window, dated beyond the clock

    @classmethod
    def between(cls, starts: Ints, ends: Ints) -> Self:
        return cls(starts, ends, np.zeros_like(starts), np.zeros_like(starts))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: slice | Ints) -> Self:
        return type(self)(self.starts[part], self.ends[part], self.late[part], self.future[part])


def wall_clock(times: Ints, zone: str) -> Ints:
    """What a clock in `zone` shows at each time."""
    if zone == "UTC":
        return times
    local = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return local.dt.replace_time_zone(None).cast(pl.Int64).to_numpy()


@dataclass(frozen=True)
class Grid:
    """Numbers windows of event time. Whole days start at local midnight, and weeks on Monday."""

    length: int
    zone: str

    @classmethod
    def of(cls, model: Model) -> Self:
        length = model.window.micros
        return cls(length, model.timezone if length % DAY == 0 else "UTC")

    def number(self, times: Ints) -> Ints:
        return (wall_clock(times, self.zone) - _FIRST_MONDAY) // self.length

    def start(self, numbers: Ints) -> Ints:
        shown = numbers * self.length + _FIRST_MONDAY
        if self.zone == "UTC":
            return shown
        clock = pl.Series(shown).cast(pl.Datetime("us"))

        def instant(local: pl.Series) -> pl.Series:
            return local.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")

        # Some zones skip midnight when summer time begins; their day starts an hour later.
        return instant(clock).fill_null(instant(clock.dt.offset_by("1h"))).cast(pl.Int64).to_numpy()

    def windows(self, first: int, count: int) -> Windows:
        edges = self.start(np.arange(first, first + count + 1))
        return Windows.between(edges[:-1], edges[1:])
