"""The two ways in which closed windows come out of a journal.

A model's rows wait in its journal until a schedule closes their window. A layer that is computed from those
rows needs no schedule: the model's window processor forwards each window to the layer's journal as it closes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl
from pydantic import BaseModel

from daews.config.durations import SECOND
from daews.config.schema import Derived, Model
from daews.layers.interface import Layer
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.batch_verdict import EMPTY_BATCH_VERDICT, BatchVerdict
from daews.monitor.window_inputs import SummarySpec, WindowPart
from daews.runtime import clock
from daews.runtime.processing.early_looks import EarlyLooks
from daews.runtime.processing.journal_reader import JournalReader
from daews.runtime.processing.waiting_summaries import WaitingSummaries
from daews.store import checkpoints
from daews.store.checkpoints import Commit
from daews.store.database import Store
from daews.store.journal import flushes, log
from daews.store.journal.entries import JournalEntry, decode_times
from daews.store.schema.documents import BOOKMARK
from daews.store.status import ModelProgress
from daews.windows.grid import WINDOW, Windows, in_slices, occupied
from daews.windows.schedules import event_time
from daews.windows.schedules.arrival_order import BatchSchedule
from daews.windows.schedules.position import SchedulePosition
from daews.windows.schedules.watermark import SourceProgress, WatermarkState

_HEARTBEAT = 5 * SECOND
_GATHER_FOR = SECOND // 2  # a join of labels reads every waiting id, so it should not run for each request
_ENTRIES_AT_ONCE = 500
_START, _END = "window_start", "window_end"

Disturbance = clock.ClockStep | clock.Stall


@dataclass(frozen=True)
class JournalInput:
    """What a journal holds for its monitor at one moment."""

    window_count: int = 0
    # The closed windows and their rows, in slices that the monitor can take at once.
    slices: Iterable[tuple[Windows, Iterable[pl.DataFrame]]] = ()
    cut_short: bool = False  # part of the last window was not watched, so its volume means nothing
    sent: Sequence[pl.DataFrame] = ()  # rows without a window that were sent to a layer, such as labels
    sent_until: int = 0  # such rows may still be on their way if they were sent after this time
    parts: Iterable[WindowPart] = ()  # posted summaries of the windows, which are then in one slice


class WindowSource(ABC):
    """Its changes go into a `Commit`. If that is not stored, the source must be thrown away."""

    progress: SourceProgress | None = None  # of the topic that feeds the journal, as of the next `read`

    @abstractmethod
    def start(self) -> None:
        """Picks up where the last window processor stopped."""

    @abstractmethod
    def note_disturbance(self, disturbance: Disturbance, now: int) -> None: ...

    @abstractmethod
    def read(
        self, last_entry: int, now: int, max_windows: Callable[[], int], commit: Commit
    ) -> JournalInput | None:
        """Reads the journal up to `last_entry`. Returns None if it is too soon to look again."""

    def look(self, monitor: Monitor, now: int) -> bool:
        """May follow a `read` that closed nothing. Says whether the open window has changed the monitor."""
        return False

    @abstractmethod
    def finish(self, commit: Commit, verdicts: Sequence[BatchVerdict], now: int) -> bool:
        """Follows each `read` once the monitor has advanced. Says whether the source needs a commit."""

    @abstractmethod
    def save_position(self, commit: Commit, now: int) -> None: ...


class _Bookmark(BaseModel):
    """The stored position of `ScheduledWindows`."""

    position: SchedulePosition = SchedulePosition()
    admitted: int = 0  # the last journal entry that the position takes account of
    alive_at: int | None = None  # tells the next window processor how long no window was watched


class ScheduledWindows(WindowSource):
    """The windows of a model, or of a layer with rows of its own."""

    def __init__(
        self,
        store: Store,
        model: Model,
        status: ModelProgress,
        backfill: Callable[[pl.DataFrame], None],
        spec: Callable[[], SummarySpec],
    ) -> None:
        """`backfill` is given the rows that are too late to be scored, and `spec` gives the one in force."""
        self._store, self._model = store, model
        stored = checkpoints.read_part(store, model.name, checkpoints.SCHEDULE)
        bookmark = BOOKMARK.load(_Bookmark, stored) if stored else _Bookmark(position=_position_of(status))
        self._admitted, self._alive_at = bookmark.admitted, bookmark.alive_at
        self._schedule = event_time.schedule_for(model, bookmark.position)
        self._journal_reader = JournalReader(store, model.name, backfill)
        self._early_looks = EarlyLooks(self._journal_reader)
        self._summaries = WaitingSummaries(store, model.name, self._schedule, self._journal_reader, spec)
        self._obsolete_flushes: list[int] = []  # from before `window` was changed

    def start(self) -> None:
        for header in log.headers(self._store, self._model.name, 0, self._admitted):
            times = decode_times(header.number, header.times)
            if self._summaries.add_if_summary(header, times, is_restored=True):
                continue
            self._journal_reader.add(header.number, times, header.size, header.arrived_at)
            if flushes.is_flush(header):
                self._note_flush(header)
            else:
                self._schedule.restore(times)
        if isinstance(self._schedule, BatchSchedule):
            self._schedule.expect_from(clock.now())
        if self._alive_at is not None:
            now = clock.now()
            self._schedule.interrupted(min(self._alive_at, now), now)

    def note_disturbance(self, disturbance: Disturbance, now: int) -> None:
        if isinstance(disturbance, clock.ClockStep):
            self._schedule.clock_stepped(*disturbance)
        else:
            self._schedule.interrupted(*disturbance)

    def read(self, last_entry: int, now: int, max_windows: Callable[[], int], commit: Commit) -> JournalInput:
        self._admit(last_entry, commit)
        self._summaries.prepare(commit)
        if isinstance(self._schedule, event_time.TimeSchedule):
            self._schedule.source = self.progress
        due = self._schedule.close(now, max_windows())
        if not due:
            return JournalInput()
        commit.late += due.strays
        chunks = self._journal_reader.take(due, commit)
        parts = self._summaries.take(due.windows, commit)
        return JournalInput(len(due.windows), [(due.windows, chunks)], due.cut_short, parts=parts)

    def look(self, monitor: Monitor, now: int) -> bool:
        if not (
            isinstance(self._schedule, event_time.TimeSchedule) and self._early_looks.is_due(monitor, now)
        ):
            return False
        return self._early_looks.take(monitor, self._schedule.open_window(now), now)

    def finish(self, commit: Commit, verdicts: Sequence[BatchVerdict], now: int) -> bool:
        self._answer_flushes(verdicts[-1] if verdicts else EMPTY_BATCH_VERDICT, commit)
        if not commit.closed:
            self._journal_reader.merge_small(commit)
        heartbeat_is_due = self._admitted and abs(clock.now() - (self._alive_at or 0)) >= _HEARTBEAT
        return bool(commit.late or commit.removed or heartbeat_is_due)

    def save_position(self, commit: Commit, now: int) -> None:
        position = self._schedule.position()
        self._alive_at = now if self._admitted else None
        bookmark = _Bookmark(position=position, admitted=self._admitted, alive_at=self._alive_at)
        commit.parts[checkpoints.SCHEDULE] = BOOKMARK.dump(bookmark).encode()
        commit.closed_until = position.closed_until

    def _admit(self, last_entry: int, commit: Commit) -> None:
        """Tells the schedule of the journal's new entries."""
        too_late = []
        for header in log.headers(self._store, self._model.name, self._admitted, last_entry):
            times = decode_times(header.number, header.times)
            if self._summaries.add_if_summary(header, times, is_restored=False):
                continue
            self._journal_reader.add(header.number, times, header.size, header.arrived_at)
            if flushes.is_flush(header):
                self._note_flush(header)
                continue
            late = self._schedule.admit(times, header.arrived_at, header.future)
            commit.late += late
            if late == len(times):
                too_late.append(header.number)
        self._journal_reader.take_for_backfill(too_late, commit)
        self._admitted = max(self._admitted, last_entry)

    def _note_flush(self, header: log.EntryHeader) -> None:
        if isinstance(self._schedule, BatchSchedule):
            self._schedule.flush(header.number, header.arrived_at)
        else:
            self._obsolete_flushes.append(header.number)

    def _answer_flushes(self, verdict: BatchVerdict, commit: Commit) -> None:
        """Takes the flushes that have been dealt with out of the journal, and stores their verdict."""
        answered = self._schedule.answered if isinstance(self._schedule, BatchSchedule) else []
        self._journal_reader.drop([*answered, *self._obsolete_flushes], commit)
        self._obsolete_flushes = []
        if not isinstance(self._model, Derived):  # a client is given the verdict on the model's own columns
            for number in answered:
                flushes.add_verdict(self._store, self._model.name, number, verdict, commit)


def _position_of(status: ModelProgress) -> SchedulePosition:
    """Stands in for a position that a repair has removed, so that windows close even if no row comes."""
    if status.closed_until is None or status.last_close_at is None:
        return SchedulePosition(closed_until=status.closed_until)
    delay = max(status.last_close_at - status.closed_until, 0)
    return SchedulePosition(
        closed_until=status.closed_until, verdict=WatermarkState(status.closed_until, delay)
    )


class ForwardedWindows(WindowSource):
    """The windows of a layer that is computed from its model's rows. Each entry is read once, and removed."""

    def __init__(self, store: Store, layer: Layer, status: ModelProgress) -> None:
        self._store, self._name = store, layer.model.name
        self._closing_column = _closing_column(layer)
        self._has_closed_before = status.last_close_at is not None
        self._admitted = 0  # the last journal entry that was read
        self._gathering_since = self._resumed_at = 0

    def start(self) -> None:
        if self._has_closed_before:
            self._resumed_at = clock.now()

    def note_disturbance(self, disturbance: Disturbance, now: int) -> None:
        if isinstance(disturbance, clock.Stall):
            self._resumed_at = now

    def read(
        self, last_entry: int, now: int, max_windows: Callable[[], int], commit: Commit
    ) -> JournalInput | None:
        if abs(now - self._gathering_since) < _GATHER_FOR:
            return None
        forwarded, sent = [], []
        for batch in self._take_entries(last_entry, commit):
            if self._closing_column in batch:
                forwarded.append(batch)
            elif WINDOW not in batch:  # with a window, they were derived under another config
                sent.append(batch)
        sent_until = self._sent_until(now)
        if not forwarded:
            return JournalInput(sent=sent, sent_until=sent_until)
        windows, rows = self._renumbered(pl.concat(forwarded, how="diagonal_relaxed"))
        slices = ((part.windows, [part.rows]) for part in in_slices(windows, rows, max_windows))
        return JournalInput(len(windows), slices, sent=sent, sent_until=sent_until)

    def finish(self, commit: Commit, verdicts: Sequence[BatchVerdict], now: int) -> bool:
        self._gathering_since = now if commit.removed and not commit.closed else 0
        return bool(commit.removed)

    def save_position(self, commit: Commit, now: int) -> None:
        """The journal itself is the position, since it holds only what has not been read."""

    def _sent_until(self, now: int) -> int:
        if 0 <= now - self._resumed_at < event_time.MIN_RECOVERY:  # senders may be about to resend
            return 0
        return now if self.progress is None else min(now, self.progress.caught_up_at or 0)

    def _take_entries(self, last_entry: int, commit: Commit) -> Iterator[pl.DataFrame]:
        numbers = []
        for header in log.headers(self._store, self._name, self._admitted, last_entry):
            numbers.append(header.number)
            commit.freed_bytes += header.size
        commit.removed += numbers
        self._admitted = max(self._admitted, last_entry)
        for first in range(0, len(numbers), _ENTRIES_AT_ONCE):
            yield from log.batches(
                self._store, self._name, numbers[first : first + _ENTRIES_AT_ONCE]
            ).values()

    def _renumbered(self, rows: pl.DataFrame) -> tuple[Windows, pl.DataFrame]:
        """Each of the parent's commits numbers its windows from 0. This gives all of them one sequence."""
        position = pl.struct(self._closing_column, WINDOW).rank("dense").cast(pl.Int64) - 1
        rows = rows.with_columns(position.alias(WINDOW))
        edges = rows.group_by(WINDOW).agg(pl.first(_START, _END)).sort(WINDOW)
        windows = Windows.between(edges[_START].to_numpy(), edges[_END].to_numpy())
        return occupied(windows, rows.drop(self._closing_column, _START, _END))


def forwarded_entry(layer: Layer, windows: Windows, chunk: pl.DataFrame, version: int) -> JournalEntry:
    """The entry for `ForwardedWindows` that holds a chunk of the parent's rows. `version` is the parent's."""
    positions = chunk[WINDOW].to_numpy()
    rows = layer.derive(chunk).with_columns(
        pl.Series(_START, windows.starts[positions]),
        pl.Series(_END, windows.ends[positions]),
        pl.lit(version, pl.Int64).alias(_closing_column(layer)),
    )
    return JournalEntry.of(rows, clock.now())


def _closing_column(layer: Layer) -> str:
    """Its values tell the parent's commits apart, and its name tells rows that another config derived."""
    return f"closing:{layer.signature}"
