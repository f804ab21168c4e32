"""Looks for gross breaks in the open window, as its rows arrive.

Closing a window takes all of its looks anyway, so an early look only brings the news forward. It is tried on
a copy of the detector, with a sample of bounded cost. Only if that shows a break does the monitor itself take
the looks, with every row. So while all is well, neither the order of arrival nor a restart changes any state.
"""

import polars as pl

from daews.config.durations import MINUTE, SECOND
from daews.monitor.monitor import Monitor
from daews.runtime.processing.journal_reader import JournalReader
from daews.windows.schedules.event_time import OpenWindow

_SHORTEST_WINDOW = MINUTE  # a shorter one closes about as soon as Prometheus could scrape a look's result
_SHORTEST_PAUSE = 5 * SECOND
_ROWS_PER_TRIAL = 20_000  # read from the journal
_ROWS_PER_SECOND = 4_000  # that trials handle, on average


class EarlyLooks:
    """It stores nothing: after a restart, the next trial samples the open window from its start."""

    def __init__(self, journal_reader: JournalReader) -> None:
        self._journal_reader = journal_reader
        self._sample: list[pl.DataFrame] = []
        self._sampled_from = self._sampled_until = 0
        self._tried_at = self._pause = 0

    def is_due(self, monitor: Monitor, now: int) -> bool:
        takes_looks = monitor.look_length and monitor.model.window.micros >= _SHORTEST_WINDOW
        return bool(takes_looks) and abs(now - self._tried_at) >= self._pause

    def take(self, monitor: Monitor, window: OpenWindow | None, now: int) -> bool:
        """Takes the looks that the bulk of the rows has passed. Says whether a break began or spread."""
        if not (window and monitor.look_length):
            return False
        start = max(window.start, monitor.looked_until)
        # The next window's rows are looked at too, or a break would wait for this window's grace to end.
        next_end = window.end + monitor.model.window.micros
        until = min(window.reached - window.reached % monitor.look_length, next_end)
        if start != self._sampled_from:
            self._sample, self._sampled_from, self._sampled_until = [], start, start
        if until <= self._sampled_until:
            return False
        self._tried_at, self._pause = now, _SHORTEST_PAUSE
        if not (new_rows := self._extend_sample(monitor, until)):
            return False
        handled = new_rows + sum(map(len, self._sample))
        self._pause = max(_SHORTEST_PAUSE, handled * SECOND // _ROWS_PER_SECOND)
        if not monitor.shows_break(self._sample, until):
            return False
        return monitor.look(self._journal_reader.peek(start, until), until)

    def _extend_sample(self, monitor: Monitor, until: int) -> int:
        """Returns the number of rows that it has read."""
        count = 0
        for rows in self._journal_reader.peek(self._sampled_until, until, _ROWS_PER_TRIAL):
            self._sample.append(monitor.look_sample(rows))
            count += len(rows)
        self._sampled_until = until
        return count
