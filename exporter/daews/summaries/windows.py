"""Where windows begin and end. `serve` and `replay` cut time with the same grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY, WindowSize
from daews.config.schema import Model
from daews.ingest.batch import TIME

WINDOW = "window"  # a column added to a batch: each row's position in a `Windows`
LONGEST_GAP = 500  # empty windows that are closed in a row: enough to show a silence
FIRST_MONDAY = 4 * DAY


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
        return (wall_clock(times, self.zone) - FIRST_MONDAY) // self.length

    def start(self, numbers: Ints) -> Ints:
        shown = numbers * self.length + FIRST_MONDAY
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


def cut(rows: pl.DataFrame, size: WindowSize, grid: Grid, longest_gap: int) -> tuple[pl.DataFrame, Windows]:
    """Windows for rows at rest, and the rows ordered by window but otherwise as they were.

    At most `longest_gap` empty windows follow each other; the rest of a gap is skipped.
    """
    times = rows[TIME].to_numpy()
    if size.rows:
        firsts = np.arange(0, rows.height, size.rows)
        lasts = np.minimum(firsts + size.rows, rows.height) - 1
        numbered = rows.with_columns((pl.int_range(pl.len()) // size.rows).alias(WINDOW))
        return numbered, Windows.between(times[firsts], times[lasts])
    numbers = grid.number(times)
    occupied = np.unique(numbers)
    spans = np.minimum(np.diff(occupied, append=occupied[-1] + 1), longest_gap + 1)
    kept = np.repeat(occupied - (np.cumsum(spans) - spans), spans) + np.arange(spans.sum())
    numbered = rows.with_columns(pl.Series(WINDOW, np.searchsorted(kept, numbers)))
    if not numbered[WINDOW].is_sorted():
        numbered = numbered.sort(WINDOW, maintain_order=True)
    return numbered, Windows.between(grid.start(kept), grid.start(kept + 1))


def rows_of(rows: pl.DataFrame, first: int, end: int) -> pl.DataFrame:
    """The rows from `cut` in a range of windows, numbered from its start."""
    start, stop = np.searchsorted(rows[WINDOW].to_numpy(), [first, end]).tolist()
    return rows.slice(start, stop - start).with_columns(pl.col(WINDOW) - first)


def without_strays(rows: pl.DataFrame, model: Model) -> tuple[pl.DataFrame, int, int]:
    """Rows at rest, less the few that a wrong clock dated far before or after; and how many of each."""
    if model.window.rows or rows.is_empty():
        return rows, 0, 0
    times = np.sort(rows[TIME].to_numpy())
    few = len(times) // 100
    far = max(times[-1 - few] - times[few], 100 * model.window.micros)
    breaks = np.flatnonzero(np.diff(times) > far) + 1
    early = int(breaks[breaks <= few].max(initial=0))
    end = int(breaks[breaks >= len(times) - few].min(initial=len(times)))
    if not early and end == len(times):
        return rows, 0, 0
    return rows.filter(pl.col(TIME).is_between(times[early], times[end - 1])), early, len(times) - end
