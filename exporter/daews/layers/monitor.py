"""The state of a model or a layer, as the window processor advances it and stores it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from daews.episodes.episode import Episode
from daews.history.table import HistoryTable
from daews.metrics.samples import Snapshot
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.window_inputs import RowsOrPart, WindowPart
from daews.windows.grid import Windows

if TYPE_CHECKING:
    from daews.layers.interface import Layer


class PollResult(Enum):
    UNCHANGED = auto()
    CHANGED = auto()  # there is something to store, but no window was scored
    SCORED = auto()


@dataclass(frozen=True)
class LayerCheckpoint:
    """What has changed since the last checkpoint. The window processor stores it in one transaction."""

    snapshot: Snapshot
    episodes: Sequence[Episode]  # those that began, rose or ended
    parts: Mapping[str, bytes]
    tables: Mapping[str, pl.DataFrame | None] = field(default_factory=dict)  # None deletes a table
    # The model's realised performance, by the window's end, the cohort and the measure.
    performance: Mapping[int, dict[str, dict[str, float]]] = field(default_factory=dict)


class LayerMonitor(ABC):
    """Most layers use `ColumnMonitor`. A layer that keeps more state than one `Monitor` writes its own."""

    @property
    @abstractmethod
    def monitors(self) -> Sequence[Monitor]:
        """The monitors inside it, to which pauses and recalibrations apply."""

    @property
    def max_windows(self) -> int:
        """How many windows `advance` takes at once."""
        return min(monitor.max_windows for monitor in self.monitors)

    @abstractmethod
    def advance(
        self,
        windows: Windows,
        chunks: Iterable[pl.DataFrame],
        now: int,
        *,
        cut_short: bool = False,
        parts: Iterable[WindowPart] = (),
    ) -> Sequence[BatchVerdict]:
        """Takes closed windows and their rows, and returns the verdicts on those that are batches.

        `parts` are posted summaries, which only a model without layers is given.
        """

    def read_model_episodes_with(self, read: Callable[[], Sequence[Episode]]) -> None:  # noqa: B027
        """Gives a layer's monitor a way to read its model's open and recent episodes. Most have no need."""

    @abstractmethod
    def record_history_with(self, record: Callable[[HistoryTable], None]) -> None:
        """Has `record` called with the entries of the history, whenever windows have been scored."""

    def poll(self, sent: Sequence[pl.DataFrame], now: int, *, sent_until: int) -> PollResult:
        """Does the work that no closing window brings, and takes rows that were sent to the layer itself.

        Such rows are complete up to `sent_until`, which is before `now` after an interruption or in a lag.
        """
        return PollResult.UNCHANGED

    @abstractmethod
    def checkpoint(self, now: int, *, monitors_changed: bool) -> LayerCheckpoint:
        """Without `monitors_changed`, only `poll` has changed something, and it has scored nothing."""


class ColumnMonitor(LayerMonitor):
    """One `Monitor`, which watches a model's own columns or those of a layer."""

    def __init__(self, monitor: Monitor, layer: "Layer | None" = None) -> None:
        self._monitor, self._layer = monitor, layer

    @property
    def monitors(self) -> Sequence[Monitor]:
        return [self._monitor]

    def advance(
        self,
        windows: Windows,
        chunks: Iterable[pl.DataFrame],
        now: int,
        *,
        cut_short: bool = False,
        parts: Iterable[WindowPart] = (),
    ) -> Sequence[BatchVerdict]:
        self._monitor.advance(windows, chain[RowsOrPart](parts, chunks), cut_short=cut_short)
        return self._monitor.verdicts

    def record_history_with(self, record: Callable[[HistoryTable], None]) -> None:
        self._monitor.record_history = record

    def checkpoint(self, now: int, *, monitors_changed: bool) -> LayerCheckpoint:
        parts = self._monitor.save()
        snapshot, episodes = self._monitor.snapshot(), self._monitor.take_episodes()
        if self._layer:
            snapshot, episodes = self._layer.snapshot(snapshot), self._layer.episodes(episodes)
        return LayerCheckpoint(snapshot, episodes, parts)
