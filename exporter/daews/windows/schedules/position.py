"""What every kind of schedule stores, and what it hands to the window processor."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from daews.arrays import Ints
from daews.windows.grid import Windows
from daews.windows.schedules.watermark import WatermarkState


class SchedulePosition(BaseModel):
    """What a schedule needs after a restart, besides the journal."""

    closed_until: int | None = None
    last_filled: int | None = None  # the start of the last closed window that had rows
    verdict: WatermarkState | None = None  # the watermark's last settled count
    window_rows: int = 0  # the usual number of rows in a window
    history_until: int | None = None  # the last old row, until live rows arrive
    hold: tuple[int, int] = (0, 0)  # until the second time, the watermark stays at the first
    unwatched: list[tuple[int, int]] = []  # spans in which an empty window is not the sources' fault
    late: dict[int, int] = {}  # rows that no window has reported yet, by the event time when they came
    future: dict[int, int] = {}  # likewise, for rows dated beyond the clock
    live_from: int | None = None  # a fleet's first row, if it was current
    due_from: int | None = None  # batches: when the last one was flushed, or missed


@dataclass(frozen=True)
class DueWindows:
    """Windows that are due. `rows_before` counts the journal's rows ahead of a given entry."""

    windows: Windows
    rows_each: int | None = None  # for windows that are filled in order of arrival
    strays: int = 0  # rows from long before the first window, which count as late
    cut_short: bool = False  # part of the last window was not watched, so its volume means nothing
    oldest: int = 0  # rows from then on that missed their own window go into the first

    def touches(self, earliest: int, rows_before: int) -> bool:
        """Whether a journal entry, whose first time is `earliest`, may hold rows of these windows."""
        if self.rows_each is not None:
            return rows_before < self.rows_each * len(self.windows)
        return earliest < int(self.windows.ends[-1])

    def place(self, times: Ints, rows_before: int) -> Ints:
        """Each row's position in `windows`: -1 before them, and at least their number after them."""
        if self.rows_each is not None:
            return (rows_before + np.arange(len(times))) // self.rows_each
        edges = np.append(self.windows.starts, self.windows.ends[-1])
        edges[0] = self.oldest
        return np.searchsorted(edges, times, "right") - 1
