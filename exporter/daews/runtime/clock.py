"""The host's clock, and the ways in which it fails to run evenly."""

import time
from typing import NamedTuple

from daews.config.durations import SECOND

_STEP = SECOND // 2
_STALL = 5 * SECOND


def now() -> int:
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
        while True:
            before, wall, after = time.monotonic_ns(), now(), time.monotonic_ns()
            if (after - before) // 1000 < _STEP // 10:  # or else a pause in between would pass for a step
                return wall, after // 1000

    def tick(self) -> tuple[int, list[ClockStep | Stall]]:
        """The time, and what has disturbed it since the last call."""
        (wall_before, steady_before), (wall, steady) = self._last, self._read()
        self._last = wall, steady
        elapsed = steady - steady_before
        step = wall - wall_before - elapsed
        events: list[ClockStep | Stall] = [ClockStep(step, wall)] if abs(step) > _STEP else []
        if elapsed > _STALL:
            events.append(Stall(wall - elapsed, wall))
        return wall, events
