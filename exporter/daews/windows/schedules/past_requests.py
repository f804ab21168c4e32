"""Tells a backfill from a sender that lags. Both send requests in which no row is current."""

from dataclasses import dataclass, field

from daews.arrays import Ints
from daews.windows.schedules.tuning import LAGGING_PACE, LAGGING_PAUSE_WINDOWS


@dataclass
class PastRequests:
    """A sender lags if such requests keep coming, and their rows' times advance about as the clock does.

    A backfill comes once, or goes through the past faster. Only a lag is a fault. Nothing here is stored, so
    after a restart a lag shows one window later.
    """

    _rows: int = 0  # since the last close
    _windows: set[int] = field(default_factory=set)  # in which those rows lie
    _since_slow: int | None = None  # windows that have closed since such rows last came slowly

    def add(self, window_numbers: Ints) -> None:
        """Takes the rows of one such request that are too late to be scored."""
        self._rows += len(window_numbers)
        self._windows.update(window_numbers.tolist())

    def close(self, windows: int) -> int:
        """Notes that windows close, and returns how many of the rows since the last close have lagged."""
        elapsed = windows + (self._since_slow or 0)
        is_slow = 0 < len(self._windows) <= LAGGING_PACE * elapsed + 1
        lagged = self._rows if is_slow and self._since_slow is not None else 0
        if is_slow:
            self._since_slow = 0
        elif self._rows or self._since_slow is None or elapsed > LAGGING_PAUSE_WINDOWS:
            self._since_slow = None
        else:
            self._since_slow = elapsed
        self._rows, self._windows = 0, set()
        return lagged
