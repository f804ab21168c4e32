"""Takes the closed windows of one model or layer from the journal through its monitor, and commits them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import polars as pl

from daews.config.schema import Model
from daews.ingest.reference_file import reference_digest
from daews.layers.interface import Layer
from daews.layers.monitor import PollResult
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.window_inputs import SummarySpec
from daews.references.in_force import LayerReference, ManagedMonitor, ParentReferenceFollower
from daews.references.manager import ReferenceManager
from daews.runtime import clock
from daews.runtime.processing.history_recorder import HistoryRecorder
from daews.runtime.processing.layer_exchange import LayerExchange
from daews.runtime.processing.window_sources import (
    Disturbance,
    ForwardedWindows,
    JournalInput,
    ScheduledWindows,
    WindowSource,
    forwarded_entry,
)
from daews.store import checkpoints
from daews.store.checkpoints import Commit
from daews.store.database import Store
from daews.store.journal.entries import to_arrow
from daews.store.snapshots import snapshot_parts
from daews.store.status import read_statuses
from daews.telemetry.events import emit_warning_events
from daews.telemetry.spans import MODEL_NAME, tracer
from daews.windows.grid import Windows
from daews.windows.schedules.watermark import SourceProgress


class WindowProcessor:
    """Its memory runs ahead of the store between commits, so after any exception it must be thrown away."""

    def __init__(
        self,
        store: Store,
        model: Model,
        layer: Layer | None = None,
        forward_to: Sequence[Layer] = (),
        digest: str | None = None,
    ) -> None:
        """Reads the stored state, and writes nothing. Raises InputError if the reference is unusable.

        With a `layer`, `model` is that layer's. `forward_to` are the layers that are computed from the rows.
        `digest` is of the reference file as the config was loaded, and by default of the file as it is now.
        """
        self._store, self._name = store, model.name
        digest = reference_digest(model) if digest is None else digest
        # The version is read first: if anything that follows is newer, the first commit fails.
        status = read_statuses(store, [model.name])[model.name]
        self._version = status.version
        self._history = HistoryRecorder(store, model)
        self._takes_late_rows = bool(model.window.micros) and (not layer or layer.has_own_rows)
        self._source: WindowSource
        self._managed: ManagedMonitor
        if layer and not layer.has_own_rows:
            self._source = ForwardedWindows(store, layer, status)
            self._managed = ParentReferenceFollower(store, layer, digest)
        else:
            self._source = ScheduledWindows(store, model, status, self._backfill, self._summary_spec)
            had_rows = status.last_close_at is not None
            self._managed = ReferenceManager(store, model, layer, digest, had_rows=had_rows)
        self._forward_to = [LayerReference(store, derived, digest) for derived in forward_to]
        self._exchange = LayerExchange(store, layer, forward_to)
        self.started = False

    def start(self) -> None:
        """Picks up the open windows, and publishes the gauges as this config sees them."""
        self._source.start()
        self._managed.start()
        self._publish()
        self.started = True

    def advance(
        self,
        last_entry: int,
        now: int,
        disturbances: Iterable[Disturbance],
        progress: SourceProgress | None = None,
    ) -> bool:
        """Closes what is due at `now`, given the journal up to `last_entry`. Says whether a window closed."""
        self._source.progress = progress
        for disturbance in disturbances:
            self._source.note_disturbance(disturbance, now)
        if self._managed.follow_decisions():
            self._publish()
        commit, monitor = Commit(), self._managed.monitor
        monitor.record_history_with(self._history.add)
        found = self._source.read(last_entry, now, lambda: monitor.max_windows, commit)
        if found is None:
            return False
        with self._span("daews.close", found):
            self._exchange.update(monitor, closing=found.window_count > 0)
            verdicts = self._score(found, now, commit)
            polled = monitor.poll(found.sent, now, sent_until=found.sent_until)
            commit.closed = found.window_count > 0 or polled is PollResult.SCORED
            broke = not found.window_count and any(self._source.look(each, now) for each in monitor.monitors)
            source_changed = self._source.finish(commit, verdicts, now)
            monitor_changed = commit.closed or broke or polled is PollResult.CHANGED
            if monitor_changed:
                with self._span("daews.snapshot", found):
                    self._save_monitor(commit, monitors_changed=commit.closed or broke)
            if monitor_changed or source_changed:
                with self._span("daews.commit", found):
                    self._commit(commit)
        return commit.closed

    def _score(self, found: JournalInput, now: int, commit: Commit) -> Sequence[BatchVerdict]:
        verdicts: Sequence[BatchVerdict] = ()
        for windows, chunks in found.slices:
            if self._takes_late_rows:
                chunks = self._history.move_late_rows(self._managed.monitor.monitors[0], windows, chunks)
            forwarding = self._forwarding(windows, chunks, commit)
            verdicts = self._managed.monitor.advance(
                windows, forwarding, now, cut_short=found.cut_short, parts=found.parts
            )
            deque(forwarding, maxlen=0)  # the journal is only trimmed as far as it has been read
        return verdicts

    def _summary_spec(self) -> SummarySpec:
        return self._managed.monitor.monitors[0].summary_spec()

    def _backfill(self, rows: pl.DataFrame) -> None:
        self._history.backfill(self._managed.monitor.monitors[0], rows)

    def _forwarding(
        self, windows: Windows, chunks: Iterable[pl.DataFrame], commit: Commit
    ) -> Iterator[pl.DataFrame]:
        """Passes the chunks on, and adds each to the journals of the layers that are computed from them."""
        for chunk in chunks:
            for reference in self._forward_to:
                reference.follow(self._managed.in_force)
                entry = forwarded_entry(reference.layer, windows, chunk, self._version)
                commit.forwarded.setdefault(reference.layer.model.name, []).append(entry)
            yield chunk

    def _publish(self) -> None:
        commit = Commit()
        self._save_monitor(commit, monitors_changed=True)
        self._commit(commit)

    def _save_monitor(self, commit: Commit, *, monitors_changed: bool) -> None:
        checkpoint = self._managed.monitor.checkpoint(clock.now(), monitors_changed=monitors_changed)
        commit.episodes, commit.performance = checkpoint.episodes, checkpoint.performance
        commit.parts |= {checkpoints.MONITOR + name: part for name, part in checkpoint.parts.items()}
        for name, table in checkpoint.tables.items():
            if table is None:
                commit.dropped.append(checkpoints.FRAMES + name)
            else:
                commit.parts[checkpoints.FRAMES + name] = to_arrow(table)
        commit.parts |= snapshot_parts(self._managed.with_reference_gauges(checkpoint.snapshot))
        commit.parts |= self._managed.take_parts()

    def _commit(self, commit: Commit) -> None:
        now = clock.now()
        self._source.save_position(commit, now)
        commit.history = self._history.take_changes()
        self._version = checkpoints.commit(self._store, self._name, self._version, commit, now).version
        emit_warning_events(commit.episodes)

    def _span(self, name: str, found: JournalInput) -> AbstractContextManager[object]:
        """Only the runs in which windows close are traced."""
        if not found.window_count:
            return nullcontext()
        attributes: dict[str, str | int] = {MODEL_NAME: self._name, "daews.windows": found.window_count}
        return tracer.start_as_current_span(name, attributes=attributes)
