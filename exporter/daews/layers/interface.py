"""Further layers of evidence. Each is a stream of columns computed from a model's rows.

A stream has a monitor, windows, journal and closer of its own, under the name `<model>/<layer>`, and is
shown under its parent's name. To add one:

1. Count it in `Model.streams`, so that it gets its share of the false-alert budget.
2. Subclass `Stream`, with a model from `derive_model`, and list it in `daews.layers.streams_of`.
3. In `serve`, hand its rows to `intake.take(stream.model, Parsed(table))`. The table has the stream's
   features, and the parent's timestamp and cohort columns. `sidecar.streams` holds the streams by name.

Boundaries of the stream's model give level 4. They name its features without the layer's prefix.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from daews.config.schema import Derived, Feature, Model
from daews.encoders.forecast import GAUGES, with_classes_joined
from daews.episodes.episode import Episode
from daews.episodes.outlook import worded
from daews.episodes.wording import public_summary
from daews.ingest.parsed import Parsed
from daews.ingest.reference_file import Reference
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot
from daews.monitor.outputs.timeline import History
from daews.monitor.replay import replay

_INHERITED = (
    *("reference", "timestamp", "timestamp_format", "timezone", "window", "grace", "false_alert_every"),
    *("cohorts", "risk", "reversible", "min_effect", "min_rows", "bins", "local_limit", "persistence"),
    *(
        "detectors",
        "max_cohorts",
        "max_series",
        "version",
        "max_lateness",
        "expect_every",
        "pauses",
        "retire_after",
        "encoders",
    ),
)
_KEPT = {
    catalog.BOUNDARY_CROSSED,
    catalog.EPISODE_SINCE,
    catalog.EPISODE_CONFIDENCE,
    catalog.FEATURE_UNSCORED,
    catalog.FEATURE_SCORE,
    catalog.FEATURE_MEAN,
    catalog.FEATURE_PSI,
    catalog.FEATURE_EFFECT,
    catalog.SERIES_DROPPED,
    *GAUGES,
}
_BY_LAYER = {
    catalog.WINDOWS_CLOSED: catalog.LAYER_WINDOWS,
    catalog.WINDOW_END: catalog.LAYER_WINDOW_END,
    catalog.CALIBRATION: catalog.LAYER_CALIBRATION,
    catalog.WINDOW_ROWS: catalog.LAYER_ROWS,
    catalog.UNSCORED: catalog.LAYER_UNSCORED,
}


def derive_model(parent: Model, layer: str, features: Mapping[str, Feature], **settings: Any) -> Derived:
    inherited = {name: getattr(parent, name) for name in _INHERITED}
    own: dict[str, Any] = {
        "name": f"{parent.name}/{layer}",
        "among": parent.streams,
        "features": dict(features),
    }
    return Derived.model_construct(**(inherited | own | settings))


def parent_of(name: str) -> str:
    """The model that a stream belongs to; a model's own name is given back."""
    return name.partition("/")[0]


@dataclass(frozen=True)
class Layer(ABC):
    parent: Model
    model: Derived

    @property
    def layer(self) -> str:
        return self.model.name.partition("/")[2]

    @abstractmethod
    def reference(self) -> Reference:
        """The stream's rows for the reference. Only asked for if `model.reference` is set."""

    def rows(self, parsed: Parsed, batch: pl.DataFrame) -> pl.DataFrame:
        """The stream's batch for a replayed file, given as it was read and as the parent's batch."""
        return batch.clear()

    @abstractmethod
    def explain(self, episode: Episode) -> Episode:
        """Gives an episode the layer's own diagnosis, summary and next step."""

    def replay(self, parsed: Parsed, batch: pl.DataFrame) -> History | None:
        """None if the file holds nothing for this layer."""
        rows = self.rows(parsed, batch)
        if rows.is_empty():
            return None
        history = replay(self.model, self.reference() if self.model.reference else None, rows)
        return replace(history, episodes=self.episodes(history.episodes))

    def episodes(self, episodes: Iterable[Episode]) -> list[Episode]:
        own = {"model": self.parent.name, "layers": [self.layer]}
        told = (self.explain(each.model_copy(update=own)) for each in episodes if each.kind == "drift")
        return [
            each.model_copy(update=worded(each.outlook, each.summary, each.public_summary)) for each in told
        ]

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        """The monitor's snapshot as it is shown beside the parent's."""
        episodes = {episode.id: episode for episode in self.episodes(snapshot.episodes)}
        samples = tuple(self._relabelled(snapshot.samples, episodes))
        return Snapshot(samples, tuple(episodes.values()), pl.DataFrame())

    def _relabelled(self, samples: Iterable[Sample], episodes: Mapping[str, Episode]) -> Iterator[Sample]:
        for metric, values, value in samples:
            labels = dict(zip(metric.labels, values, strict=True), model=self.parent.name)
            if labels.get("layer") == "quality" or labels.get("episode", "") not in ("", *episodes):
                continue
            if metric == catalog.EPISODE_INFO:
                told = episodes[labels["episode"]]
                labels |= told.model_dump(include={"diagnosis", "summary", "next_step"})
                labels["cohort"] = told.cohorts[0]
            elif metric == catalog.PUBLIC_SUMMARY:
                labels["summary"] = public_summary(episodes[labels["episode"]])
            elif metric not in _KEPT and metric not in _BY_LAYER and "layer" not in labels:
                continue
            if labels.get("layer") != "boundary":
                labels["layer"] = self.layer
            if "feature" in labels:
                labels["feature"] = f"{self.layer}:{labels['feature']}"
            shown = _BY_LAYER.get(metric, metric)
            yield Sample(shown, tuple(labels[name] for name in shown.labels), value)


def merged(samples: Iterable[Sample]) -> list[Sample]:
    """Of the series that a model and its streams share, such as a crossed boundary, the highest."""
    highest: dict[tuple[str, tuple[str, ...]], Sample] = {}
    for sample in with_classes_joined(samples):
        key = sample.metric.name, sample.labels
        if key not in highest or sample.value > highest[key].value:
            highest[key] = sample
    return list(highest.values())
