"""Reads the host's clock, and detects its steps and the stalls of the process."""

import time
from typing import NamedTuple

from daews.config.durations import SECOND

_MIN_STEP = SECOND // 2  # a smaller jump of the clock is ignored
_MIN_STALL = 5 * SECOND  # a longer gap between two ticks is a stall


def now() -> int:
    """Returns the time in microseconds since the epoch."""
    return time.time_ns() // 1000


class ClockStep(NamedTuple):
    """The clock was set, or the host woke from sleep."""

    size: int
    at: int


class Stall(NamedTuple):
    """The process did not run, or could not reach the store."""

    since: int
    until: int


class Ticker:
    """Reads the clock for a loop that comes round several times a second."""

    def __init__(self) -> None:
        self._last = self._read()

    @staticmethod
    def _read() -> tuple[int, int]:
        """Reads the wall clock and the monotonic clock at nearly the same moment."""
        while True:
            before = time.monotonic_ns()
            wall = now()
            after = time.monotonic_ns()
            if (after - before) // 1000 < _MIN_STEP // 10:  # or else a delay in between would pass for a step
                return wall, after // 1000

    def tick(self) -> tuple[int, list[ClockStep | Stall]]:
        """Returns the time, and any step or stall since the last call."""
        wall_before, monotonic_before = self._last
        wall, monotonic = self._read()
        self._last = wall, monotonic
        elapsed = monotonic - monotonic_before
        step = wall - wall_before - elapsed
        events: list[ClockStep | Stall] = [ClockStep(step, wall)] if abs(step) > _MIN_STEP else []
        if elapsed > _MIN_STALL:
            events.append(Stall(wall - elapsed, wall))
        return wall, events
