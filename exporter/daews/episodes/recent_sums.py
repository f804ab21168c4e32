"""Plain sums over the recent windows, from which the figures of a sentence are taken.

The detectors' own statistics fade, merge and leave out rows, so nobody could compute them again. These sums
hold every row of a period. To bound their size, older windows are merged, as in an exponential histogram.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from daews.arrays import Bools, Floats, widen
from daews.checkpoint.component import BIN, CELL, COHORT, Axes, Component, Remapping
from daews.config.schema import Model
from daews.episodes import tuning
from daews.episodes.measurement import Period, period_of
from daews.episodes.records import RecentSumsRecord, WindowSumsRecord


@dataclass
class WindowSums(Component, record=WindowSumsRecord):
    """The sums of one window, or of several in a row. Each part is [cohort, cell] or [cohort, cell, bin]."""

    first: int  # the number of its first window
    windows: int
    start: int
    end: int
    parts: list[Floats]

    def resize(self, cohorts: int) -> None:
        self.parts = [widen(part, cohorts) for part in self.parts]

    def reset(self, cohorts: Bools) -> None:
        self.parts = [Axes(COHORT).reset(part, cohorts) for part in self.parts]

    def remap(self, remapping: Remapping) -> None:
        self.parts = [
            Axes(*(COHORT, CELL, BIN)[: part.ndim]).remapped(part, remapping) for part in self.parts
        ]

    def followed_by(self, later: "WindowSums") -> "WindowSums":
        parts: list[Floats] = [ours + theirs for ours, theirs in zip(self.parts, later.parts, strict=True)]
        return WindowSums(self.first, self.windows + later.windows, self.start, later.end, parts)


class WindowRun(NamedTuple):
    """Windows that follow each other, the oldest first."""

    sums: list[WindowSums]

    def total(self, part: int, *position: Any) -> Floats:
        """Returns the sum of one part at an index, such as a cohort and a cell."""
        total: Floats = np.sum([each.parts[part][position] for each in self.sums], axis=0, dtype=float)
        return total

    def period(self, model: Model) -> Period:
        windows = sum(each.windows for each in self.sums)
        return period_of(model, self.sums[0].start, self.sums[-1].end, windows)

    @property
    def windows(self) -> int:
        return sum(each.windows for each in self.sums)


@dataclass
class RecentSums(Component, record=RecentSumsRecord):
    """The last few windows are kept one by one, and older ones in runs of 2, 4, 8 and so on."""

    sums: list[WindowSums] = field(default_factory=list)  # the oldest first

    def add(self, start: int, end: int, parts: list[Floats], single: int = tuning.SINGLE_WINDOWS) -> None:
        """Takes in one window. The newest `single` windows stay apart."""
        number = self.sums[-1].first + 1 if self.sums else 0
        if self.sums and len(self.sums[-1].parts[0]) < len(parts[0]):
            self.resize(len(parts[0]))
        kept: list[WindowSums] = []
        for each in (*self.sums, WindowSums(number, 1, start, end, parts)):
            age, power_of_two = number + 1 - each.first, each.first & -each.first
            if age - each.windows >= tuning.SUMMED_WINDOWS:
                continue
            if kept and age > single * power_of_two:
                kept[-1] = kept[-1].followed_by(each)
            else:
                kept.append(each)
        self.sums = kept

    def newest(
        self, is_within: Callable[[WindowRun], bool], is_enough: Callable[[WindowRun], bool] = lambda _: True
    ) -> WindowRun:
        """Returns the longest run up to the newest window that is within a limit, or that is first enough."""
        count = 1
        while count < len(self.sums) and (
            is_within(WindowRun(self.sums[-count - 1 :])) or not is_enough(WindowRun(self.sums[-count:]))
        ):
            count += 1
        return WindowRun(self.sums[-count:])

    def before(self, later: WindowRun, is_enough: Callable[[WindowRun], bool]) -> WindowRun | None:
        """Returns the shortest run that is enough and ends where `later` begins; None if nothing is older."""
        older = RecentSums(self.sums[: len(self.sums) - len(later.sums)])
        return older.newest(lambda _: False, is_enough) if older.sums else None


def single_windows(values_per_window: int) -> int:
    """A large model keeps fewer windows apart, since its sums are stored after every window."""
    is_large = values_per_window > tuning.MANY_SUMS
    return tuning.SINGLE_WINDOWS_OF_MANY_SUMS if is_large else tuning.SINGLE_WINDOWS
