"""The watermark: the event time up to which a model's rows are taken to be complete. It reads no clock.

The latest rows vote, and medians decide, so a wrong clock in the minority moves nothing. The watermark stands
at the median time of the votes. When rows stop, it follows the host's clock, at a distance of three times the
delay with which rows had been arriving. For live rows that distance is next to nothing, and silence closes
windows. For last year's rows it is years, and the watermark waits for the next of them.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from daews.arrays import Ints
from daews.config.durations import MINUTE
from daews.windows.schedules.tuning import DELAY_MULTIPLE, HISTORY_PAUSE, MAX_VOTES, MIN_VOTES, SETTLE

_TIME, _DELAY, _ARRIVAL = range(3)  # the columns of the votes
_MOST_UNCOUNTED = 64  # requests; this keeps memory flat while a long journal is read


class WatermarkState(NamedTuple):
    """The result of one count of the votes. It is stored."""

    bulk: int  # median event time
    delay: int  # median age on arrival

    def time_at(self, now: int) -> int:
        return min(now, max(self.bulk, now - DELAY_MULTIPLE * self.delay))


class SourceProgress(NamedTuple):
    """How far the slowest partition of a source has been read. None stands for unknown."""

    reached: int | None  # in event time
    caught_up_at: int | None  # Whatever was sent before this time of the host's clock has been read.
    is_quiet: bool  # No partition has given rows since then.

    def limit(self, state: WatermarkState) -> int | None:
        """The watermark may not pass this. Silence counts only while the source is known to be idle."""
        if self.is_quiet and self.caught_up_at is not None:
            return state.time_at(self.caught_up_at)
        return self.reached


def _median(values: Ints) -> int:
    """The lower median, so that a tie errs towards keeping windows open."""
    middle = (len(values) - 1) // 2
    return int(np.partition(values, middle)[middle])


class Watermark:
    def __init__(self, window: int, stored: WatermarkState | None = None) -> None:
        """`window` is the time for which a window stays open. Rows that are no older than that are live."""
        self._live_delay = max(window, MINUTE)
        self._votes: Ints = np.array([(*stored, 0)] * MIN_VOTES if stored else [], np.int64).reshape(-1, 3)
        self._uncounted: list[Ints] = []
        # Each count with its time, from the newest one that has settled.
        self._counts: deque[tuple[int, WatermarkState]] = deque([(0, stored)] if stored else [])
        self._recount_at: int | None = None

    @property
    def state(self) -> WatermarkState | None:
        return self._counts[0][1] if self._counts else None

    def is_live(self, delay: int) -> bool:
        return delay <= self._live_delay

    def add_votes(self, times: Ints, arrived_at: int) -> int:
        """Takes the times of a request's rows as votes, and returns the request's delay."""
        delay = max(arrived_at - _median(times), 0)
        votes = np.empty((min(len(times), MAX_VOTES), 3), np.int64)
        votes[:, _TIME], votes[:, _DELAY], votes[:, _ARRIVAL] = times[-MAX_VOTES:], delay, arrived_at
        if len(self._uncounted) >= _MOST_UNCOUNTED:
            self._keep_latest_votes(MAX_VOTES)
        self._uncounted.append(votes)
        return delay

    def clock_stepped(self, step: int) -> None:
        """Cancels a step of the host's clock, so that the watermark goes on from where it was."""
        if self._uncounted:
            self._keep_latest_votes(MAX_VOTES)
            self._recount_at = 0
        shift = -(-step // DELAY_MULTIPLE)
        self._votes[:, _DELAY] = np.maximum(self._votes[:, _DELAY] + shift, 0)
        self._votes[:, _ARRIVAL] += step
        self._counts = deque(
            (counted_at + step, WatermarkState(bulk, max(delay + shift, 0)))
            for counted_at, (bulk, delay) in self._counts
        )
        if self._recount_at is not None:
            self._recount_at += step

    def live_since(self) -> int | None:
        """The earliest current row among the votes, if every recent count says that the rows are live."""
        current = self._votes[self._votes[:, _DELAY] <= self._live_delay, _TIME]
        settled = all(self.is_live(count.delay) for _, count in self._counts)
        return int(current.min()) if settled and len(current) else None

    def time_at(self, now: int, window_rows: int) -> int | None:
        """The watermark, or None until a count has settled. About a window's worth of rows get a vote."""
        if self._uncounted or (self._recount_at is not None and now >= self._recount_at):
            self._keep_latest_votes(min(max(window_rows, MIN_VOTES), MAX_VOTES))
            self._drop_backfill_votes(now)
            self._counts.append(
                (now, WatermarkState(_median(self._votes[:, _TIME]), _median(self._votes[:, _DELAY])))
            )
        while len(self._counts) > 1 and self._counts[1][0] <= now - SETTLE:
            self._counts.popleft()
        if not self._counts or self._counts[0][0] > now - SETTLE:
            return None
        return min(count.time_at(now) for _, count in self._counts)

    def latest_bulk(self, rows: int) -> int:
        """The median time of about so many of the latest rows. Call it once `time_at` has a result."""
        return _median(self._votes[-max(rows, MIN_VOTES) :, _TIME])

    def _keep_latest_votes(self, count: int) -> None:
        self._votes = np.concatenate([self._votes, *self._uncounted])[-count:].copy()
        self._uncounted.clear()

    def _drop_backfill_votes(self, now: int) -> None:
        """Drops a finished backfill's votes, which a trickle of live rows would take long to outvote."""
        self._recount_at = None
        old = np.flatnonzero(self._votes[:, _DELAY] > self._live_delay)
        if len(old) and len(self._votes) - old[-1] > MIN_VOTES // 2:
            quiet_at = int(self._votes[old[-1], _ARRIVAL]) + HISTORY_PAUSE
            if now >= quiet_at:
                self._votes = self._votes[old[-1] + 1 :]
            else:
                self._recount_at = quiet_at
