"""How many rows a window should have, and when having none means that a source is silent."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio, widen
from daews.config.durations import DAY, HOUR, MINUTE, WEEK
from daews.summaries.season import Calendar
from daews.summaries.windows import Windows

_MEMORY = 50
_OWED = 12.0  # with this many rows expected, chance leaves none about once in 160,000 times


def level_slots(calendar: Calendar, windows: Windows, length: int) -> Ints:
    """Where the reference shows no cycle, each hour of weekdays and weekends learns its own volume."""
    if calendar.cycles or not MINUTE <= length < WEEK:
        return np.zeros(len(windows), np.int64)
    clock = calendar.clock(windows)
    return clock % DAY // max(length, HOUR) * 2 + (clock % WEEK >= 5 * DAY)


@dataclass
class Traffic:
    """A reference is often a sample, so it gives only the cycle's shape. Live traffic gives the level."""

    rows: Floats  # [slot, cohort]: fading sums of rows, and of the shape that they stood for
    shape: Floats
    windows: Floats
    owed: Floats  # [cohort]: rows expected since the last one came

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))

    def expect(self, rows: Floats, shape: Floats, slots: Ints, margin: Floats) -> tuple[Floats, Floats]:
        """Per window and cohort: the expected rows (0 while unknown), and silence over its limit."""
        self.owed = widen(self.owed, rows.shape[1])
        self.rows, self.shape, self.windows = (
            widen(widen(sums, int(slots.max()) + 1), rows.shape[1], 1)
            for sums in (self.rows, self.shape, self.windows)
        )
        expected, silence = np.zeros((2, *rows.shape))
        for window, (seen, usual, slot) in enumerate(zip(rows, shape, slots, strict=True)):
            begun, age = self.rows.sum(axis=0), self.windows[slot]
            known = (age >= 3) & ((self.rows[slot] >= 100) | (age >= 12))
            # A slot that has never been seen may be a quiet one, so little is expected of it.
            unseen = ratio(begun, self.shape.sum(axis=0)) / 20
            due = usual * np.where(self.shape[slot] > 0, ratio(self.rows[slot], self.shape[slot]), unseen)
            expected[window] = due * known
            self.owed = (self.owed + due) * (seen == 0)
            silence[window] = self.owed / _OWED
            odd = known & (np.abs(seen - due) > margin * due + 4 * np.sqrt(due) + 1)
            counts = (begun + seen > 0) & ((self.owed < _OWED) | (age == 0))
            self._learn(slot, np.where(odd, np.minimum(seen, 5 * due + 5), seen), usual, odd, counts)
        return expected, silence

    def _learn(self, slot: int, seen: Floats, usual: Floats, odd: Bools, counts: Bools) -> None:
        # A fault teaches little, so a lasting change of volume takes hundreds of windows to become the norm.
        weight = np.where(odd, 0.05, 1.0) * counts
        # The first window is seldom whole, so the second replaces it.
        kept = np.where(self.windows[slot] == 1, 1 - weight, 1 - weight / _MEMORY)
        self.rows[slot] = self.rows[slot] * kept + weight * seen
        self.shape[slot] = self.shape[slot] * kept + weight * usual
        self.windows[slot] += counts
