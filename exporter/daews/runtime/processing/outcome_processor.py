"""Closes the outcome layer. Its journal is an inbox for labels, and for the rows of the parent's windows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from daews.config.durations import MINUTE, SECOND
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.labels.join import LabelJoin
from daews.layers.outcome.labels.parsing import arrivals
from daews.layers.outcome.layer import OutcomeLayer
from daews.layers.outcome.monitor import OutcomeMonitor, occupied
from daews.references.in_force import OutcomeReferenceFollower
from daews.runtime import clock
from daews.store import checkpoints
from daews.store.database import Store
from daews.store.journal import log
from daews.store.journal.entries import JournalEntry, to_arrow
from daews.store.snapshots import snapshot_parts
from daews.store.status import read_statuses
from daews.telemetry.events import announce
from daews.windows.grid import WINDOW, Windows, rows_of
from daews.windows.schedules.event_time import MIN_RECOVERY

_PAUSE = SECOND // 2  # a join reads every waiting id, so labels are gathered for this long
_ENTRIES_AT_ONCE = 500
_START, _END = "window_start", "window_end"


def _closing_column(stream: OutcomeLayer) -> str:
    """It tells apart the parent's closings, and by its name, rows that another config made."""
    return f"closing:{stream.signature}"


def forward(stream: OutcomeLayer, windows: Windows, chunk: pl.DataFrame, closing: int) -> JournalEntry:
    """Called by the parent's closer, whose commit adds the entries of a closing together."""
    places = chunk[WINDOW].to_numpy()
    rows = stream.derive(chunk).with_columns(
        pl.Series(_START, windows.starts[places]),
        pl.Series(_END, windows.ends[places]),
        pl.lit(closing, pl.Int64).alias(_closing_column(stream)),
    )
    return JournalEntry.of(rows, clock.now())


class OutcomeProcessor:
    """Its memory runs ahead of the store between commits, so after any exception it must be thrown away."""

    def __init__(self, store: Store, stream: OutcomeLayer, digest: str | None = None) -> None:
        self._follower = OutcomeReferenceFollower(store, stream, digest)
        stream = self._follower.stream
        self._store, self._stream, self._name = store, stream, stream.model.name
        self._version = read_statuses(store, [self._name])[self._name].version
        frames = checkpoints.read_parts(store, self._name, checkpoints.FRAMES)
        self._table_chunks = TableChunks(
            {name: pl.read_ipc_stream(stored) for name, stored in frames.items()}
        )
        self._watch = OutcomeMonitor(stream, checkpoints.read_monitor(store, self._name), self._table_chunks)
        self._label_join = (
            LabelJoin(stream.parent, self._table_chunks, self._watch.state.tally)
            if stream.parent.label
            else None
        )
        self._admitted = self._looked_at = self._tidied_at = self._started_at = 0
        self.started = False

    def start(self) -> None:
        self._follower.follow(self._watch.monitors)
        self._commit(checkpoints.Commit(), monitors=True)
        # After a stop, senders get time to resend the labels that could not be taken.
        self._started_at = clock.now() if self._watch.state.tally.maturity.closed else 0
        self.started = True

    def advance(
        self, last_entry: int, now: int, disturbances: Iterable[clock.ClockStep | clock.Stall]
    ) -> bool:
        """Says whether a window was taken in or scored."""
        if self._follower.follow(self._watch.monitors):
            self._commit(checkpoints.Commit(), monitors=True)
        if any(isinstance(each, clock.Stall) for each in disturbances):
            self._started_at = now
        if abs(now - self._looked_at) < _PAUSE:
            return False
        step, label_join = checkpoints.Commit(), self._label_join
        self._admit(last_entry, step, now)
        recovering = 0 <= now - self._started_at < MIN_RECOVERY
        if label_join and (
            mature := label_join.take_mature(0 if recovering else now, self._watch.max_windows)
        ):
            self._watch.score(*mature)
            step.performance = self._watch.performance(*mature)
            step.closed = True
        tidy = bool(label_join) and abs(now - self._tidied_at) >= MINUTE
        if label_join and (tidy or step.closed):
            label_join.forget(now)
            self._tidied_at = now
        if step.closed or step.removed or tidy:
            self._commit(step, monitors=step.closed)
        self._looked_at = now if step.removed and not step.closed else 0
        return step.closed

    def _admit(self, last_entry: int, step: checkpoints.Commit, now: int) -> None:
        stream, closing = self._stream, _closing_column(self._stream)
        rows, labels = [], []
        for batch in self._inbox(last_entry, step):
            if closing in batch:
                rows.append(batch)
            elif WINDOW not in batch and self._label_join:
                labels.append(batch)
        if rows:
            self._take_rows(pl.concat(rows, how="diagonal_relaxed"), closing, now)
            step.closed = True
        if labels and self._label_join:
            self._label_join.add_labels(arrivals(pl.concat(labels, how="diagonal_relaxed"), stream.parent))

    def _inbox(self, last_entry: int, step: checkpoints.Commit) -> Iterator[pl.DataFrame]:
        for header in log.headers(self._store, self._name, self._admitted, last_entry):
            step.removed.append(header.number)
            step.freed_bytes += header.size
        self._admitted = max(self._admitted, last_entry)
        for first in range(0, len(step.removed), _ENTRIES_AT_ONCE):
            yield from log.batches(
                self._store, self._name, step.removed[first : first + _ENTRIES_AT_ONCE]
            ).values()

    def _take_rows(self, rows: pl.DataFrame, closing: str, now: int) -> None:
        rows = rows.with_columns((pl.struct(closing, WINDOW).rank("dense").cast(pl.Int64) - 1).alias(WINDOW))
        edges = rows.group_by(WINDOW).agg(pl.first(_START, _END)).sort(WINDOW)
        closed = Windows.between(edges[_START].to_numpy(), edges[_END].to_numpy())
        windows, rows = occupied(closed, self._stream.completed(rows.drop(closing, _START, _END)))
        size = self._watch.max_windows
        for first in range(0, len(windows), size):
            self._watch.foresee(windows[first : first + size], rows_of(rows, first, first + size))
        if self._label_join:
            self._label_join.add_rows(windows, rows, now)

    def _commit(self, step: checkpoints.Commit, *, monitors: bool) -> None:
        snapshot, step.episodes = self._watch.snapshot(), self._watch.take_episodes()
        if self._label_join:
            snapshot = replace(snapshot, samples=(*snapshot.samples, *self._label_join.samples(clock.now())))
        step.parts = snapshot_parts(snapshot)
        step.parts |= {
            checkpoints.MONITOR + name: part for name, part in self._watch.save(monitors=monitors).items()
        }
        for name, frame in self._table_chunks.take_changes().items():
            if frame is None:
                step.dropped.append(checkpoints.FRAMES + name)
            else:
                step.parts[checkpoints.FRAMES + name] = to_arrow(frame)
        self._version = checkpoints.commit(self._store, self._name, self._version, step, clock.now()).version
        announce(step.episodes)
