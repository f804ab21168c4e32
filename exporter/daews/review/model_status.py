"""What a model's newest snapshot says about a warning."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.layers.registry import layers_of
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.metrics.samples import Sample
from daews.store.database import Store
from daews.store.snapshots import read_samples


def publisher_names(model: Model) -> list[str]:
    """The names under which the model and its streams publish."""
    return [model.name, *(stream.model.name for stream in layers_of(model))]


class ModelStatus:
    def __init__(self, samples: Iterable[Sample]) -> None:
        self._series: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        for metric, labels, value in samples:
            self._series[metric.name][labels[1:]] = value

    @classmethod
    def read(cls, store: Store, model: Model) -> Self:
        return cls(sample for name in publisher_names(model) for sample in read_samples(store, name))

    def of(self, metric: Metric) -> dict[tuple[str, ...], float]:
        """Values by their labels after `model`."""
        return self._series.get(metric.name, {})

    @property
    def event_time(self) -> int:
        """The end of the newest closed window."""
        return round(self.of(catalog.WINDOW_END).get((), 0) * SECOND)

    @property
    def outcome_time(self) -> int | None:
        """The end of the newest window whose labels have matured; none without an outcome layer."""
        end = self.of(catalog.LAYER_WINDOW_END).get(("outcome",))
        return None if end is None else round(end * SECOND)

    @property
    def windows(self) -> int:
        return int(self.of(catalog.WINDOWS_CLOSED).get((), 0))

    @property
    def critical(self) -> list[str]:
        """The episodes that are at level 4."""
        return sorted({key[0] for key, level in self.of(catalog.EPISODE_MEMBER).items() if level == 4})

    def cohorts(self, episode: Episode) -> list[str]:
        """Those that the episode names, and then those that have joined it since."""
        members = (cohort for id, cohort, _ in self.of(catalog.EPISODE_MEMBER) if id == episode.id)
        return list(dict.fromkeys([*episode.cohorts, *members]))

    def effect(self, episode: Episode) -> float | None:
        """The largest in the episode's cohorts: in standard deviations, or for a fault as a share."""
        cohorts = set(self.cohorts(episode))
        metric = catalog.QUALITY_RATIO if episode.kind == "quality" else catalog.FEATURE_EFFECT
        sizes = [(key[1], abs(value)) for key, value in self.of(metric).items() if key[0] in cohorts]
        named = {*episode.features, *(finding.feature or "" for finding in episode.evidence)}
        named |= {f"{layer}:{name}" for layer in episode.layers for name in named}
        own = [size for signal, size in sizes if signal in named or signal.partition(" (")[0] in named]
        return max(own or [size for _, size in sizes], default=None)

    def usable(self, episode: Episode) -> float | None:
        """The lowest share of usable values, of the whole model and the episode's cohorts."""
        shares = self.of(catalog.USABLE)
        known = [shares[name,] for name in ("all", *episode.cohorts) if (name,) in shares]
        return min(known, default=None)

    def confidence(self, episode: Episode) -> float | None:
        """The detectors' own: encoders that only inform must not be able to refuse an action."""
        if _is_own(episode):
            return self._leading(catalog.CONFIDENCE, episode)
        return episode.confidence and episode.confidence / (
            episode.outlook.discount if episode.outlook else 1
        )

    def uncertainty(self, episode: Episode) -> float | None:
        return (
            self._leading(catalog.UNCERTAINTY, episode)
            if _is_own(episode)
            else (episode.record.uncertainty if episode.record else None)
        )

    def _leading(self, metric: Metric, episode: Episode) -> float | None:
        return self.of(metric).get(tuple(episode.cohorts[:1]))


def _is_own(episode: Episode) -> bool:
    """A stream's episodes have no gauges of confidence and uncertainty; they are judged as raised."""
    return not {"outcome", "grounding"} & set(episode.layers)
