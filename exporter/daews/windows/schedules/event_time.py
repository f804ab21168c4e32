"""Decides which windows of event time close, and when.

A schedule sees only the times of rows, and is told what time it is. A span is "unwatched" if the sidecar
could not take rows during it, so that an empty window there is not the senders' fault.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daews.arrays import Bools, Ints
from daews.config.durations import MINUTE, SECOND
from daews.config.schema import Model
from daews.windows.grid import LONGEST_GAP, Grid, gap_ends, leading_strays
from daews.windows.schedules.arrival_order import BatchSchedule, RowSchedule
from daews.windows.schedules.past_requests import PastRequests
from daews.windows.schedules.position import DueWindows, SchedulePosition
from daews.windows.schedules.tuning import NEGLIGIBLE_UNWATCHED_SHARE, PROGRESS_VOTES_SHARE
from daews.windows.schedules.watermark import SourceProgress, Watermark

MIN_RECOVERY, MAX_RECOVERY = 10 * SECOND, MINUTE  # how long clients get to resend after an interruption
_MAX_UNWATCHED = 32


def future_margin(model: Model) -> int:
    """Rows from a clock that is fast by less than this wait for their window."""
    return max(model.grace_period, 5 * MINUTE)


def is_future(model: Model, times: Ints, arrived_at: int) -> Bools:
    return (times > arrived_at + future_margin(model)) & bool(model.window.micros)


def is_late(model: Model, times: Ints, arrived_at: int, closed_until: int | None) -> Bools:
    """Which rows are too late to be scored."""
    if closed_until is None or not len(times) or _clock_was_ahead(model, times, arrived_at, closed_until):
        return np.zeros(len(times), bool)
    return times < closed_until - model.lateness_limit


def _clock_was_ahead(model: Model, times: Ints, arrived_at: int, closed_until: int) -> bool:
    """Whether the host and the rows now agree that the closed windows have yet to happen."""
    margin = future_margin(model)
    return closed_until > arrived_at + margin and abs(arrived_at - float(np.median(times))) <= margin


class OpenWindow(NamedTuple):
    start: int
    end: int
    reached: int  # the event time that the bulk of the arriving rows has passed


class TimeSchedule:
    """Windows of event time, which close once the watermark is a grace period past their end."""

    def __init__(self, model: Model, position: SchedulePosition) -> None:
        self._model, self._grid = model, Grid.of(model)
        self._position = position.model_copy(deep=True)
        self._watermark = Watermark(model.window.micros + model.grace_period, position.verdict)
        self._waiting: Counter[int] = Counter()  # rows by window number
        self._past_requests = PastRequests()
        self.complete_until: int | None = None  # windows that end by then wait for no further rows
        self.source: SourceProgress | None = None  # of a source that is read, and so may lag

    def position(self) -> SchedulePosition:
        return self._position.model_copy(update={"verdict": self._watermark.state}, deep=True)

    def has_closed(self, time: int) -> bool:
        return self._position.closed_until is not None and time < self._position.closed_until

    def restore(self, times: Ints) -> None:
        """Takes back an entry that was admitted before the position was saved."""
        if self._position.closed_until is not None:
            times = times[times >= self._position.closed_until - self._model.lateness_limit]
        self._add_waiting(times)

    def admit(self, times: Ints, arrived_at: int, future: int) -> int:
        """Takes a new entry, and returns the number of its rows that are too late to be scored."""
        closed_until = self._position.closed_until
        late = is_late(self._model, times, arrived_at, closed_until)
        timely = times[~late]
        if closed_until is not None and (behind := timely < closed_until).any():
            if _clock_was_ahead(self._model, times, arrived_at, closed_until):
                self._start_again()
            else:  # they wait for the next window to close, and have no say in when it does
                self._add_waiting(timely[behind])
                timely = timely[~behind]
        if len(timely):
            is_first = self._position.closed_until is None and not self._waiting
            fullest = self._add_waiting(timely)
            if self._position.closed_until is None:
                self._position.window_rows = max(self._position.window_rows, fullest)
            if not self._watermark.is_live(self._watermark.add_votes(timely, arrived_at)):
                self._position.history_until = int(timely[-1])
            elif is_first:
                self._position.live_from = int(timely.min()) if self._model.device else None
                self._mark_unwatched(int(timely.min()) - self._model.window.micros, int(timely.min()))
            self._count_in_windows(self._position.late, int(late.sum()), timely)
        else:
            self._past_requests.add(self._grid.number(times[late]))
        self._count_in_windows(self._position.future, future, timely)
        return int(late.sum())

    def interrupted(self, since: int, now: int) -> None:
        """Rows could not be taken from `since` to `now`, so clients may be about to resend them."""
        recovery = min(max(2 * (now - since), MIN_RECOVERY), MAX_RECOVERY)
        until = now + recovery
        held_at, held_until = self._position.hold
        if now < held_until <= now + MAX_RECOVERY:  # they have not caught up with the last one yet
            since, until = min(since, held_at), max(until, held_until)
        self._position.hold = (since, until)
        self._mark_unwatched(since, until)

    def clock_stepped(self, step: int, now: int) -> None:
        self._watermark.clock_stepped(step)
        if step > 0:
            self.interrupted(now - step, now)
        else:
            self._position.hold = (self._position.hold[0], self._position.hold[1] + step)
            self._position.unwatched = [
                (start, min(end, now)) for start, end in self._position.unwatched if start < now
            ]

    def close(self, now: int, limit: int) -> DueWindows | None:
        """Returns up to `limit` consecutive windows that are due, and counts them as closed."""
        position = self._position
        watermark = self._time_at(now)
        if watermark is None:
            return None
        if position.history_until is not None and (live_since := self._watermark.live_since()) is not None:
            self._mark_unwatched(position.history_until, live_since)
            position.history_until = None
        if self.complete_until is not None:
            watermark = max(watermark, self.complete_until + self._model.grace_period)
        if now < position.hold[1]:
            watermark = min(watermark, position.hold[0])
        due_before = self._number(watermark - self._model.grace_period)
        current = self._number(watermark)
        if position.closed_until is not None and self._number(position.closed_until) >= due_before:
            return None
        occupied = np.array(sorted(number for number in self._waiting if number <= current), np.int64)
        first = self._next_window(occupied)
        if first is None:
            return None
        oldest = self._oldest_scored(first)
        if (
            position.closed_until is None
            and position.live_from is not None
            and oldest >= position.live_from - self._model.lateness_limit
        ):
            first = self._number(position.live_from)  # a backlog that followed it is late, and no history
        occupied = occupied[occupied >= first]
        first = self._first_watched(first, occupied, due_before)
        if first >= due_before:
            return None
        count = self._run_length(first, min(due_before - first, limit), occupied)
        return self._take(first, count, oldest)

    def open_window(self, now: int) -> OpenWindow | None:
        """The window that will close next, unless it is due already or the watermark has yet to reach it."""
        position = self._position
        watermark = self._time_at(now)
        if watermark is None:
            return None
        if now < position.hold[1]:
            watermark = min(watermark, position.hold[0])
        due_before, current = self._number(watermark - self._model.grace_period), self._number(watermark)
        occupied = np.array(sorted(number for number in self._waiting if number <= current), np.int64)
        first = self._next_window(occupied)
        if first is None:
            return None
        first = self._first_watched(first, occupied, due_before)
        if not due_before <= first <= current:
            return None
        window = self._grid.windows(first, 1)
        start = max(int(window.starts[0]), position.closed_until or 0)
        # The watermark errs far on the late side if rows are delayed, since a closed window is final.
        bulk = self._watermark.latest_bulk(int(position.window_rows * PROGRESS_VOTES_SHARE))
        bulk = self._within_source(min(bulk, now)) or watermark
        reached = watermark if now < position.hold[1] else max(watermark, bulk)
        return OpenWindow(start, int(window.ends[0]), reached)

    def _time_at(self, now: int) -> int | None:
        watermark = self._watermark.time_at(now, self._position.window_rows)
        return None if watermark is None else self._within_source(watermark)

    def _within_source(self, time: int) -> int | None:
        """Holds an event time back to what the source's slowest partition has reached."""
        if self.source is None or self._watermark.state is None:
            return time
        limit = self.source.limit(self._watermark.state)
        return None if limit is None else min(time, limit)

    def _next_window(self, occupied: Ints) -> int | None:
        closed_until = self._position.closed_until
        return self._first_window(occupied) if closed_until is None else self._number(closed_until)

    def _number(self, time: int) -> int:
        return int(self._grid.number(np.array([time]))[0])

    def _add_waiting(self, times: Ints) -> int:
        """Returns the most of these rows that fall in one window."""
        numbers, counts = np.unique(self._grid.number(times), return_counts=True)
        self._waiting.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
        return int(counts.max(initial=0))

    def _start_again(self) -> None:
        """Forgets the closed windows. Otherwise every row would be late until the true time caught up."""
        self._position = SchedulePosition(window_rows=self._position.window_rows)
        self._watermark = Watermark(self._model.window.micros + self._model.grace_period)

    def _count_in_windows(self, counts_by_time: dict[int, int], rows: int, timely: Ints) -> None:
        """Counts rows without a window of their own in the windows of the rows that they came with."""
        if not rows:
            return
        if len(timely):
            neighbours = timely[np.linspace(0, len(timely) - 1, rows).astype(np.int64)]
            numbers, counts = np.unique(self._grid.number(neighbours), return_counts=True)
            shares = dict(zip(self._grid.start(numbers).tolist(), counts.tolist(), strict=True))
        else:
            shares = {self._position.closed_until or 0: rows}
        for time, count in shares.items():
            counts_by_time[time] = counts_by_time.get(time, 0) + count

    def _mark_unwatched(self, start: int, end: int) -> None:
        spans = dict(
            sorted([*self._position.unwatched, (start, end)])
        )  # of those with one start, the longest
        self._position.unwatched = list(spans.items())[-_MAX_UNWATCHED:]

    def _first_window(self, occupied: Ints) -> int | None:
        """The first window with rows, passing over a few that lie far ahead of all the rest."""
        if not len(occupied):
            return None
        counts = np.array([self._waiting[number] for number in occupied.tolist()])
        return int(occupied[leading_strays(occupied, counts, self._grid, self._model.min_rows)])

    def _oldest_scored(self, first: int) -> int:
        """The time from which waiting rows are scored, if this window is the next."""
        if self._position.closed_until is None:
            return int(self._grid.start(np.array([first]))[0])
        return self._position.closed_until - self._model.lateness_limit

    def _unwatched_windows(self) -> list[tuple[int, int]]:
        """Ranges of the windows whose middle was not watched."""
        half = self._model.window.micros // 2
        return [
            (self._number(start + half), self._number(end + half)) for start, end in self._position.unwatched
        ]

    def _first_watched(self, first: int, occupied: Ints, due_before: int) -> int:
        """Passes over empty windows that were not watched, or are too many to catch up with."""
        ahead = occupied[occupied >= first]
        for start, end in self._unwatched_windows():
            if start <= first < end:
                first = min([end, *ahead[:1].tolist()])
        if not len(ahead):
            return max(first, due_before - LONGEST_GAP)
        filled = first if self._position.last_filled is None else self._number(self._position.last_filled)
        return int(ahead[0]) if first > filled + LONGEST_GAP else first

    def _run_length(self, first: int, count: int, occupied: Ints) -> int:
        """How many of these windows come before one that is to be passed over."""
        numbers = np.arange(first, first + count)
        filled = occupied
        if self._position.last_filled is not None:
            filled = np.append(self._number(self._position.last_filled), occupied)
        ends = gap_ends(filled)[:-1]
        skipped = np.isin(numbers, ends[ends < filled[1:]])
        for start, end in self._unwatched_windows():
            skipped |= (numbers >= start) & (numbers < end)
        skipped &= ~np.isin(numbers, occupied)
        return int(np.flatnonzero(skipped[1:]).min(initial=count - 1)) + 1

    def _take(self, first: int, count: int, oldest: int) -> DueWindows:
        """Counts these windows as closed, but stops after the first one that was partly unwatched."""
        position, windows = self._position, self._grid.windows(first, count)
        unwatched = np.zeros(count)
        for start, end in position.unwatched:
            unwatched += np.maximum(np.minimum(windows.ends, end) - np.maximum(windows.starts, start), 0)
        partial = np.flatnonzero(unwatched > NEGLIGIBLE_UNWATCHED_SHARE * self._model.window.micros)
        if len(partial):  # a monitor can be told this of the last window only
            count = int(partial[0]) + 1
            windows = windows[:count]
        if position.closed_until is not None:  # after `window` changed, the new grid can reach back further
            windows = replace(windows, starts=np.maximum(windows.starts, position.closed_until))
        rows = {n: self._waiting.pop(n) for n in list(self._waiting) if n < first + count}
        scored_from = self._number(oldest) if position.closed_until is None else -np.inf
        strays = sum(size for number, size in rows.items() if number < scored_from)
        if sizes := [size for number, size in rows.items() if number >= first]:
            position.window_rows = max(int(np.median(sizes)), position.window_rows // 2)
            position.last_filled = int(windows.starts[max(rows) - first])
        position.closed_until = end = int(windows.ends[-1])
        position.unwatched = [span for span in position.unwatched if span[1] > end]
        windows.late[0] += strays + self._past_requests.close(count)
        for counts_by_time, column in ((position.late, windows.late), (position.future, windows.future)):
            for time in [time for time in counts_by_time if time < end]:
                column[np.searchsorted(windows.ends, time, "right")] += counts_by_time.pop(time)
        return DueWindows(windows, strays=strays, cut_short=bool(len(partial)), oldest=oldest)


Schedule = RowSchedule | BatchSchedule | TimeSchedule


def schedule_for(model: Model, position: SchedulePosition) -> Schedule:
    if model.window.batch:
        return BatchSchedule(model, position)
    return RowSchedule(model) if model.window.rows else TimeSchedule(model, position)
