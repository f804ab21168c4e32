"""Takes one model's rows from the journal through the engine, and stores the result."""

from collections import deque
from collections.abc import Iterable, Iterator

import polars as pl
from pydantic import BaseModel

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.reference_file import read_reference
from daews.layers.interface import Layer
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.outputs.batch_verdict import EMPTY, BatchVerdict
from daews.references.manager import ReferenceManager
from daews.runtime import clock
from daews.runtime.processing.journal_reader import JournalReader
from daews.runtime.processing.outcome_processor import forward
from daews.store import checkpoints
from daews.store.database import Store
from daews.store.journal import flushes, log
from daews.store.journal.entries import decode_times
from daews.store.snapshots import snapshot_parts
from daews.store.status import Status, read_statuses
from daews.telemetry.events import announce
from daews.telemetry.spans import MODEL_NAME, tracer
from daews.windows.schedules import watermark
from daews.windows.schedules.arrival_order import BatchSchedule
from daews.windows.schedules.event_time import schedule_for
from daews.windows.schedules.position import DueWindows, SchedulePosition

_HEARTBEAT = 5 * SECOND


class _Bookmark(BaseModel):
    position: SchedulePosition = SchedulePosition()
    admitted: int = 0  # the last journal entry that the position takes account of
    alive_at: int | None = None  # tells the next closer how long nobody was watching


def _position_of(status: Status) -> SchedulePosition:
    """Stands in for one that a repair has removed, so that windows go on closing while no row comes."""
    if status.closed_until is None or status.last_close_at is None:
        return SchedulePosition(closed_until=status.closed_until)
    delay = max(status.last_close_at - status.closed_until, 0)
    return SchedulePosition(
        closed_until=status.closed_until, verdict=watermark.WatermarkState(status.closed_until, delay)
    )


class WindowProcessor:
    """Its memory runs ahead of the store between commits, so after any exception it must be thrown away."""

    def __init__(
        self,
        store: Store,
        model: Model,
        stream: Layer | None = None,
        follower: OutcomeLayer | None = None,
        digest: str | None = None,
    ) -> None:
        """Only reads. Raises InputError if the model's reference is unusable."""
        self._store, self._name, self._stream = store, model.name, stream
        # The version is read first: if anything that follows is newer, the first commit fails.
        status = read_statuses(store, [model.name])[model.name]
        self._version = status.version
        stored = checkpoints.read_part(store, model.name, checkpoints.SCHEDULE)
        bookmark = (
            _Bookmark.model_validate_json(stored) if stored else _Bookmark(position=_position_of(status))
        )
        self._admitted, self._alive_at = bookmark.admitted, bookmark.alive_at
        self._schedule = schedule_for(model, bookmark.position)
        self._follower = follower
        self._moot: list[int] = []  # flushes from before `window` was changed
        self._journal_reader = JournalReader(store, model.name)
        read = (lambda _: stream.reference()) if stream else read_reference
        self._reference_manager = ReferenceManager(store, model, read, digest)
        self._monitor = self._reference_manager.open()
        if status.last_close_at is not None and not self._monitor.windows:  # a repair could save nothing
            self._monitor.expect_reference_volume()
        self.started = False

    def start(self) -> None:
        """Picks up the open windows, and publishes the model as this config sees it."""
        for header in log.headers(self._store, self._name, 0, self._admitted):
            times = decode_times(header.number, header.times)
            self._journal_reader.hold(header.number, times, header.size, header.arrived_at)
            if flushes.is_flush(header):
                self._note_flush(header)
            else:
                self._schedule.restore(times)
        if isinstance(self._schedule, BatchSchedule):
            self._schedule.expect_from(clock.now())
        if self._alive_at is not None:
            now = clock.now()
            self._schedule.interrupted(min(self._alive_at, now), now)
        self._reference_manager.start(self._monitor)
        self._publish()
        self.started = True

    def advance(
        self, last_entry: int, now: int, disturbances: Iterable[clock.ClockStep | clock.Stall]
    ) -> bool:
        """Closes what is due at `now`, given the journal up to `last_entry`. Says whether anything was."""
        for event in disturbances:
            if isinstance(event, clock.ClockStep):
                self._schedule.clock_stepped(*event)
            else:
                self._schedule.interrupted(*event)
        if monitor := self._reference_manager.follow(self._monitor):
            self._monitor = monitor
            self._publish()
        step = checkpoints.Commit()
        self._admit(last_entry, step)
        if closing := self._schedule.close(now, self._monitor.max_windows):
            self._close(closing, step)
            return True
        self._answer(EMPTY, step)
        self._journal_reader.merge_small(step)
        overdue = self._admitted and abs(clock.now() - (self._alive_at or 0)) >= _HEARTBEAT
        if step.late or step.removed or overdue:
            self._commit(step)
        return False

    def _publish(self) -> None:
        step = checkpoints.Commit()
        self._save_monitor(step)
        self._commit(step)

    def _close(self, closing: DueWindows, step: checkpoints.Commit) -> None:
        about: dict[str, str | int] = {MODEL_NAME: self._name, "daews.windows": len(closing.windows)}
        with tracer.start_as_current_span("daews.close", attributes=about):
            chunks = self._take(closing, step)
            self._monitor.advance(closing.windows, chunks, cut_short=closing.cut_short)
            deque(chunks, maxlen=0)  # the journal is only trimmed as far as it has been read
            self._answer(self._monitor.verdicts[-1] if self._monitor.verdicts else EMPTY, step)
            step.closed, step.late = True, step.late + closing.strays
            with tracer.start_as_current_span("daews.snapshot"):
                self._save_monitor(step)
            with tracer.start_as_current_span("daews.commit"):
                self._commit(step)

    def _take(self, closing: DueWindows, step: checkpoints.Commit) -> Iterator[pl.DataFrame]:
        for chunk in self._journal_reader.take(closing, step):
            if self._follower:
                follower = self._reference_manager.outcomes(self._follower)
                entry = forward(follower, closing.windows, chunk, self._version)
                step.forwarded.setdefault(follower.model.name, []).append(entry)
            yield chunk

    def _admit(self, last_entry: int, step: checkpoints.Commit) -> None:
        for header in log.headers(self._store, self._name, self._admitted, last_entry):
            times = decode_times(header.number, header.times)
            self._journal_reader.hold(header.number, times, header.size, header.arrived_at)
            if flushes.is_flush(header):
                self._note_flush(header)
                continue
            late = self._schedule.admit(times, header.arrived_at, header.future)
            step.late += late
            if late == len(times):
                self._journal_reader.drop([header.number], step)
        self._admitted = max(self._admitted, last_entry)

    def _note_flush(self, header: log.EntryHeader) -> None:
        if isinstance(self._schedule, BatchSchedule):
            self._schedule.flush(header.number, header.arrived_at)
        else:
            self._moot.append(header.number)

    def _answer(self, verdict: BatchVerdict, step: checkpoints.Commit) -> None:
        """Takes the flushes that have been dealt with out of the journal."""
        answered = self._schedule.answered if isinstance(self._schedule, BatchSchedule) else []
        self._journal_reader.drop([*answered, *self._moot], step)
        self._moot = []
        for number in [] if self._stream else answered:
            flushes.answer(self._store, self._name, number, verdict, step)

    def _save_monitor(self, step: checkpoints.Commit) -> None:
        step.parts |= {checkpoints.MONITOR + name: part for name, part in self._monitor.save().items()}
        snapshot, step.episodes = self._monitor.snapshot(), self._monitor.take_episodes()
        if self._stream:
            snapshot, step.episodes = self._stream.snapshot(snapshot), self._stream.episodes(step.episodes)
        step.parts |= {
            **snapshot_parts(self._reference_manager.shown(snapshot)),
            **self._reference_manager.parts(self._monitor),
        }

    def _commit(self, step: checkpoints.Commit) -> None:
        now, position = clock.now(), self._schedule.position()
        self._alive_at = now if self._admitted else None
        bookmark = _Bookmark(position=position, admitted=self._admitted, alive_at=self._alive_at)
        step.parts[checkpoints.SCHEDULE] = bookmark.model_dump_json().encode()
        step.closed_until = position.closed_until
        self._version = checkpoints.commit(self._store, self._name, self._version, step, now).version
        announce(step.episodes)
