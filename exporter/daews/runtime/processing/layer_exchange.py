"""Passes evidence between a model's monitor and those of its layers, which have separate window processors.

The model's monitor is told the measured loss, and a layer's monitor the model's episodes. Each side reads
what the other has last committed.
"""

from collections.abc import Sequence
from functools import partial

from daews.episodes.episode import Episode
from daews.layers.interface import Layer
from daews.layers.loss_report import LOSS_REPORT
from daews.layers.monitor import LayerMonitor
from daews.layers.registry import layer_of_episode
from daews.store.database import Store
from daews.store.episodes import EpisodeQuery, search_episodes
from daews.store.loss_reports import read_loss_report

_MOST_EPISODES = 200  # the open ones, and then the newest, since labels may come long after a break has ended


class LayerExchange:
    def __init__(self, store: Store, layer: Layer | None, layers: Sequence[Layer]) -> None:
        """`layer` is the window processor's own, and `layers` are those of its model if it has none."""
        self._store, self._layer = store, layer
        self._measuring = [each.model.name for each in layers if LOSS_REPORT in each.extra_parts]

    def update(self, monitor: LayerMonitor, *, closing: bool) -> None:
        """Comes before the monitor advances. `closing` says that windows are about to close."""
        if self._layer:
            monitor.read_model_episodes_with(partial(self._own_episodes, self._layer.parent.name))
        elif closing and self._measuring:
            reports = [report for name in self._measuring if (report := read_loss_report(self._store, name))]
            for each in monitor.monitors:
                each.outside.loss_reports = reports

    def _own_episodes(self, model: str) -> list[Episode]:
        episodes = search_episodes(self._store, EpisodeQuery([model], limit=_MOST_EPISODES))
        return [episode for episode in episodes if layer_of_episode(episode) is None]
