"""What a model shows between two windows. It is built once and only read afterwards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from daews.episodes.episode import Episode
from daews.episodes.tracker import Cell, OpenEpisode
from daews.episodes.wording import public_summary
from daews.levels.persistence import UNSEEN, LevelState, Thresholds
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.metrics.status import UNKNOWN_STATUS, MonitorStatus


class Sample(NamedTuple):
    metric: Metric
    labels: tuple[str, ...]  # values, in the order of `metric.labels`
    value: float


@dataclass(frozen=True)
class Snapshot:
    samples: tuple[Sample, ...]
    episodes: tuple[Episode, ...]  # the open ones
    devices: pl.DataFrame  # a row per device, worst first
    status: MonitorStatus = UNKNOWN_STATUS


def episode_samples(model: str, episode: Episode, cohort: str) -> Iterator[Sample]:
    """`cohort` is the leading one."""
    words = episode.kind, cohort, episode.diagnosis, episode.summary, episode.next_step
    yield Sample(catalog.EPISODE_INFO, (model, episode.id, *words), 1)
    yield Sample(catalog.PUBLIC_SUMMARY, (model, episode.id, public_summary(episode)), 1)
    yield Sample(catalog.EPISODE_SINCE, (model, episode.id), episode.since.timestamp())


def open_episode_samples(
    model: str,
    opened: OpenEpisode,
    cohort_names: Sequence[str],
    layer_and_level: Callable[[Cell], tuple[str, int]],
) -> Iterator[Sample]:
    """Yields every series of an open episode. `layer_and_level` describes one of the episode's cells."""
    episode = opened.episode
    yield from episode_samples(model, episode, cohort_names[opened.lead])
    if episode.confidence is not None:
        yield Sample(catalog.EPISODE_CONFIDENCE, (model, episode.id), episode.confidence)
    highest_levels: dict[tuple[str, str], int] = {}
    for cell in opened.members:
        layer, level = layer_and_level(cell)
        cohort_and_layer = (cohort_names[cell[0]], layer)
        highest_levels[cohort_and_layer] = max(highest_levels.get(cohort_and_layer, 0), level)
    for cohort_and_layer, level in highest_levels.items():
        yield Sample(catalog.EPISODE_MEMBER, (model, episode.id, *cohort_and_layer), level)


def threshold_samples(model: str, layer: str, thresholds: Thresholds) -> Iterator[Sample]:
    yield Sample(catalog.BREACHES_REQUIRED, (model, layer), thresholds.q)
    yield Sample(catalog.OFF_THRESHOLD, (model, layer), thresholds.off)
    for level, breach, on in zip("12", thresholds.breach, thresholds.on, strict=True):
        yield Sample(catalog.BREACH_THRESHOLD, (model, layer, level), breach)
        yield Sample(catalog.ON_THRESHOLD, (model, layer, level), on)


def track_samples(
    model: str, cohort: str, layer: str, track: LevelState, at: tuple[int, ...]
) -> Iterator[Sample]:
    """The series from which the rules work out the level of the signal at index `at`."""
    labels = (model, cohort, layer)
    if track.scores[0][at] == UNSEEN:
        return
    for metric, lags in ((catalog.WINDOW_SCORE, track.scores), (catalog.SMOOTHED_SCORE, track.smoothed)):
        for lag, values in enumerate(lags):
            if values[at] != UNSEEN:
                yield Sample(metric, (*labels, str(lag)), float(values[at]))
    yield Sample(catalog.MATERIAL, labels, float(track.material[at]))
    yield Sample(catalog.STORED_LEVEL, labels, float(track.stored[at]))
    yield Sample(catalog.LEVEL, labels, float(track.level[at]))
