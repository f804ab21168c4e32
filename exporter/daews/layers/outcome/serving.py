"""The outcome layer in the sidecar, where a window is scored once its labels have had time to arrive."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from daews.config.durations import MINUTE
from daews.episodes.episode import Episode
from daews.history.table import HistoryTable
from daews.layers.monitor import LayerCheckpoint, LayerMonitor, PollResult
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.labels.join import LabelJoin
from daews.layers.outcome.labels.parsing import arrivals
from daews.layers.outcome.monitor import OutcomeMonitor
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.window_inputs import WindowPart
from daews.windows.grid import Windows

if TYPE_CHECKING:
    from daews.layers.outcome.layer import OutcomeLayer


class LiveOutcomeMonitor(LayerMonitor):
    """Joins labels to the rows of closed windows, and hands the windows to an `OutcomeMonitor`."""

    def __init__(
        self, layer: "OutcomeLayer", parts: Mapping[str, bytes], tables: Mapping[str, pl.DataFrame]
    ) -> None:
        self._layer = layer
        self._tables = TableChunks(tables)
        self._outcomes = OutcomeMonitor(layer, parts, self._tables)
        self._label_join: LabelJoin | None = None
        if layer.parent.label:
            self._label_join = LabelJoin(layer.parent, self._tables, self._outcomes.state.tally)
        self._performance: dict[int, dict[str, dict[str, float]]] = {}  # since the last checkpoint
        self._has_new_windows = False
        self._pruned_at = 0

    @property
    def monitors(self) -> Sequence[Monitor]:
        return self._outcomes.monitors

    def advance(
        self,
        windows: Windows,
        chunks: Iterable[pl.DataFrame],
        now: int,
        *,
        cut_short: bool = False,
        parts: Iterable[WindowPart] = (),
    ) -> Sequence[BatchVerdict]:
        rows = self._layer.completed(pl.concat(chunks))
        self._outcomes.score_label_free(windows, rows)
        if self._label_join:
            self._label_join.add_rows(windows, rows, now)
        self._has_new_windows = True
        return ()

    def read_model_episodes_with(self, read: Callable[[], Sequence[Episode]]) -> None:
        self._outcomes.harm.read_model_episodes = read

    def record_history_with(self, record: Callable[[HistoryTable], None]) -> None:
        self._outcomes.harm.record_history = record

    def poll(self, sent: Sequence[pl.DataFrame], now: int, *, sent_until: int) -> PollResult:
        """Joins the labels that were `sent`, and scores the windows whose labels have matured."""
        label_join = self._label_join
        if not label_join:
            return PollResult.UNCHANGED
        if sent:
            labels = pl.concat(sent, how="diagonal_relaxed")
            label_join.add_labels(arrivals(labels, self._layer.parent, self._layer.fitted.binary_labels))
        # No window is scored merely because time has passed while its labels were held up.
        mature = label_join.take_mature(sent_until, self.max_windows)
        if mature:
            self._outcomes.score_labelled(*mature)
            self._performance |= self._outcomes.performance(*mature)
        prune = bool(mature) or self._has_new_windows or abs(now - self._pruned_at) >= MINUTE
        if prune:
            label_join.prune(now)
            self._pruned_at, self._has_new_windows = now, False
        if mature:
            return PollResult.SCORED
        return PollResult.CHANGED if sent or prune else PollResult.UNCHANGED

    def checkpoint(self, now: int, *, monitors_changed: bool) -> LayerCheckpoint:
        snapshot, episodes = self._outcomes.snapshot(), self._outcomes.take_episodes()
        if self._label_join:
            snapshot = replace(snapshot, samples=(*snapshot.samples, *self._label_join.samples(now)))
        parts = self._outcomes.save(monitors=monitors_changed)
        performance, self._performance = self._performance, {}
        return LayerCheckpoint(snapshot, episodes, parts, self._tables.take_changes(), performance)
