"""The schedules of windows that rows fill in order of arrival: a number of rows, or a batch."""

from collections import deque
from itertools import chain
from typing import NamedTuple

import numpy as np

from daews.arrays import Ints
from daews.config.schema import Derived, Model
from daews.windows.grid import LONGEST_GAP, Windows, count_missed_runs, sound_span
from daews.windows.schedules.position import DueWindows, SchedulePosition


class RowSchedule:
    """Windows of N rows in arrival order. They have no clock, so nothing is late and silence is unseen."""

    def __init__(self, model: Model) -> None:
        self._size = model.window.rows
        self._times: list[Ints] = []
        self._waiting = 0

    def position(self) -> SchedulePosition:
        return SchedulePosition()

    def restore(self, times: Ints) -> None:
        self._times.append(times)
        self._waiting += len(times)

    def admit(self, times: Ints, arrived_at: int, future: int) -> int:
        self.restore(times)
        return 0

    def interrupted(self, since: int, now: int) -> None:
        pass

    def clock_stepped(self, step: int, now: int) -> None:
        pass

    def close(self, now: int, limit: int) -> DueWindows | None:
        taken = min(self._waiting // self._size, limit) * self._size
        if not taken:
            return None
        times = np.concatenate(self._times)
        self._times, self._waiting = [times[taken:]], len(times) - taken
        closed = times[:taken].reshape(-1, self._size)
        return DueWindows(Windows.between(closed[:, 0].copy(), closed[:, -1].copy()), self._size)


class _Flush(NamedTuple):
    entry: int
    arrived_at: int
    summarised: tuple[int, ...]  # the first and the last time of a summary that ends the batch


class BatchSchedule:
    """A flush is an entry of the journal, and closes the rows before it. A missed run is an empty window."""

    def __init__(self, model: Model, position: SchedulePosition) -> None:
        self._model, self._due_from = model, position.due_from
        self._batches: deque[list[Ints]] = deque([[]])  # the last is open
        self._flushes: deque[_Flush] = deque()
        self.answered: list[int] = []  # the flushes that the last `close` dealt with

    def position(self) -> SchedulePosition:
        return SchedulePosition(due_from=self._due_from)

    def restore(self, times: Ints) -> None:
        self._batches[-1].append(times)

    def admit(self, times: Ints, arrived_at: int, future: int) -> int:
        self.restore(times)
        return 0

    def expect_from(self, now: int) -> None:
        """A job that has never run is due one period after its model is first served."""
        if self._due_from is None:
            self._due_from = now

    def flush(self, entry: int, arrived_at: int, summarised: tuple[int, ...] = ()) -> None:
        self._flushes.append(_Flush(entry, arrived_at, summarised))
        self._batches.append([])

    def withdraw(self, entry: int) -> None:
        """Takes back a flush, so that the rows before it go into the next batch."""
        position = [flush.entry for flush in self._flushes].index(entry)
        self._batches[position + 1][:0] = self._batches[position]
        del self._flushes[position], self._batches[position]

    def interrupted(self, since: int, now: int) -> None:
        """A job that could not deliver has left a gap all the same."""

    def clock_stepped(self, step: int, now: int) -> None:
        if self._due_from is not None:
            self._due_from += step

    def close(self, now: int, limit: int) -> DueWindows | None:
        self.answered = []
        if not self._flushes:
            return self._missed_run(now)
        flush = self._flushes[0]
        if isinstance(self._model, Derived):
            # A layer's rows are computed after their request, so they reach the journal behind the flush.
            if now <= flush.arrived_at:
                return None
            self._batches = deque([list(chain.from_iterable(self._batches)), []])
            self.answered = [waiting.entry for waiting in self._flushes]
            self._flushes.clear()
        else:
            self.answered = [self._flushes.popleft().entry]
        times = np.concatenate([np.empty(0, np.int64), *self._batches.popleft()])
        edges = [*(sound_span(times, self._model) if len(times) else ()), *flush.summarised]
        if not edges:
            return None
        self._due_from = flush.arrived_at
        first, last = min(edges), max(edges)
        return DueWindows(Windows.between(np.array([first]), np.array([last])), len(times))

    def _missed_run(self, now: int) -> DueWindows | None:
        model, since = self._model, self._due_from
        if not model.expect_every or since is None:
            return None
        if not count_missed_runs(np.array([now - since]), model.expect_every, model.longest_silence)[0]:
            return None
        self._due_from = max(since + model.expect_every, now - LONGEST_GAP * model.expect_every)
        return DueWindows(Windows.between(np.array([since]), np.array([since + model.longest_silence])), 0)
