"""How far event time has come. Pure: the caller says what time it is.

The latest rows vote, and medians decide, so a wrong clock in the minority moves nothing. Time has come
as far as the bulk of the votes is dated. When rows stop, it runs on with the host's clock, at a distance
of three times the delay with which rows had been arriving. For live rows that distance is next to
nothing, and silence closes windows. For last year's rows it is years, and time waits for the next of them.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from daews.arrays import Ints
from daews.config.durations import MINUTE
from daews.windows.schedules.tuning import DELAY_MULTIPLE, HISTORY_PAUSE, MAX_VOTES, MIN_VOTES, SETTLE

_TIME, _DELAY, _ARRIVAL = range(3)


class WatermarkState(NamedTuple):
    bulk: int  # median event time
    delay: int  # median age on arrival

    def reach(self, now: int) -> int:
        return min(now, max(self.bulk, now - DELAY_MULTIPLE * self.delay))


def _median(values: Ints) -> int:
    """The lower one, so that a tie errs towards keeping windows open."""
    middle = (len(values) - 1) // 2
    return int(np.partition(values, middle)[middle])


class Watermark:
    def __init__(self, window: int, verdict: WatermarkState | None = None) -> None:
        self._live_delay = max(window, MINUTE)
        self._votes: Ints = np.array([(*verdict, 0)] * MIN_VOTES if verdict else [], np.int64).reshape(-1, 3)
        self._uncounted: list[Ints] = []
        self._verdicts: deque[tuple[int, WatermarkState]] = deque([(0, verdict)] if verdict else [])
        self._recount_at: int | None = None

    @property
    def verdict(self) -> WatermarkState | None:
        return self._verdicts[0][1] if self._verdicts else None

    def is_live(self, delay: int) -> bool:
        return delay <= self._live_delay

    def hear(self, times: Ints, arrived_at: int) -> int:
        """Takes the times of a request's rows as votes, and gives the request's delay."""
        delay = max(arrived_at - _median(times), 0)
        votes = np.empty((min(len(times), MAX_VOTES), 3), np.int64)
        votes[:, _TIME], votes[:, _DELAY], votes[:, _ARRIVAL] = times[-MAX_VOTES:], delay, arrived_at
        if len(self._uncounted) >= 64:  # keeps memory flat while a long journal is read
            self._gather(MAX_VOTES)
        self._uncounted.append(votes)
        return delay

    def clock_stepped(self, step: int) -> None:
        """Cancels a step of the host's clock, so that running on continues from where it was."""
        if self._uncounted:
            self._gather(MAX_VOTES)
            self._recount_at = 0
        shift = -(-step // DELAY_MULTIPLE)
        self._votes[:, _DELAY] = np.maximum(self._votes[:, _DELAY] + shift, 0)
        self._votes[:, _ARRIVAL] += step
        self._verdicts = deque(
            (at + step, WatermarkState(bulk, max(delay + shift, 0))) for at, (bulk, delay) in self._verdicts
        )
        if self._recount_at is not None:
            self._recount_at += step

    def live_since(self) -> int | None:
        """The earliest current row among the votes, if the settled verdict is that the stream is live."""
        current = self._votes[self._votes[:, _DELAY] <= self._live_delay, _TIME]
        settled = all(self.is_live(verdict.delay) for _, verdict in self._verdicts)
        return int(current.min()) if settled and len(current) else None

    def reach(self, now: int, window_rows: int) -> int | None:
        """The time that the stream has reached. About a window's worth of rows get a vote."""
        if self._uncounted or (self._recount_at is not None and now >= self._recount_at):
            self._gather(min(max(window_rows, MIN_VOTES), MAX_VOTES))
            self._retire_history(now)
            self._verdicts.append(
                (now, WatermarkState(_median(self._votes[:, _TIME]), _median(self._votes[:, _DELAY])))
            )
        while len(self._verdicts) > 1 and self._verdicts[1][0] <= now - SETTLE:
            self._verdicts.popleft()
        if not self._verdicts or self._verdicts[0][0] > now - SETTLE:
            return None
        return min(verdict.reach(now) for _, verdict in self._verdicts)

    def _gather(self, count: int) -> None:
        self._votes = np.concatenate([self._votes, *self._uncounted])[-count:].copy()
        self._uncounted.clear()

    def _retire_history(self, now: int) -> None:
        """A trickle of live rows would take long to outvote a backfill's last window."""
        self._recount_at = None
        old = np.flatnonzero(self._votes[:, _DELAY] > self._live_delay)
        if len(old) and len(self._votes) - old[-1] > MIN_VOTES // 2:
            quiet_at = int(self._votes[old[-1], _ARRIVAL]) + HISTORY_PAUSE
            if now >= quiet_at:
                self._votes = self._votes[old[-1] + 1 :]
            else:
                self._recount_at = quiet_at
