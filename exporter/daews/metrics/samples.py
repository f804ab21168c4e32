"""Samples and snapshots, and the samples that every layer gives for its episodes and levels."""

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
from daews.notifications.policy import as_shown
from daews.notifications.wording import notification_text


class Sample(NamedTuple):
    metric: Metric
    labels: tuple[str, ...]  # values, in the order of `metric.labels`
    value: float


@dataclass(frozen=True)
class Snapshot:
    """What a monitor shows between two windows. It is built once and only read afterwards."""

    samples: tuple[Sample, ...]
    episodes: tuple[Episode, ...]  # the open ones
    devices: pl.DataFrame  # a row per device, worst first
    status: MonitorStatus = UNKNOWN_STATUS


def open_episode_samples(
    model: str,
    opened: OpenEpisode,
    cohort_names: Sequence[str],
    layer_and_level: Callable[[Cell], tuple[str, int]],
) -> Iterator[Sample]:
    """Yields every series of an open episode. `layer_and_level` describes one of the episode's cells."""
    episode = as_shown(opened.episode)
    yield from wording_samples(model, episode, cohort_names[opened.lead])
    if episode.is_settled:
        yield Sample(catalog.EPISODE_SETTLED, (model, episode.id), 1)
    yield Sample(catalog.EPISODE_SINCE, (model, episode.id), episode.since.timestamp())
    if episode.confidence is not None:
        yield Sample(catalog.EPISODE_CONFIDENCE, (model, episode.id), episode.confidence)
    highest_levels: dict[tuple[str, str], int] = {}
    for cell in opened.members:
        layer, level = layer_and_level(cell)
        cohort_and_layer = (cohort_names[cell[0]], layer)
        highest_levels[cohort_and_layer] = max(highest_levels.get(cohort_and_layer, 0), level)
    for cohort_and_layer, level in highest_levels.items():
        yield Sample(
            catalog.EPISODE_MEMBER, (model, episode.id, *cohort_and_layer), min(level, episode.level)
        )


def wording_samples(model: str, episode: Episode, cohort: str) -> Iterator[Sample]:
    """Yields the series whose labels are the words of an episode's notification."""
    number = str(len(episode.firing)) if len(episode.firing) > 1 else ""
    words = episode.diagnosis, notification_text(episode, episode.summary), episode.next_step
    yield Sample(catalog.EPISODE_INFO, (model, episode.id, episode.kind, cohort, *words), 1)
    yield Sample(catalog.EPISODE_NOTIFICATION, (model, episode.id, episode.impact_when_fired, number), 1)
    yield Sample(
        catalog.PUBLIC_SUMMARY, (model, episode.id, notification_text(episode, public_summary(episode))), 1
    )


def threshold_samples(model: str, layer: str, thresholds: Thresholds) -> Iterator[Sample]:
    yield Sample(catalog.BREACHES_REQUIRED, (model, layer), thresholds.q)
    yield Sample(catalog.OFF_THRESHOLD, (model, layer), thresholds.off)
    for level, breach, on in zip(("1", "2"), thresholds.breach, thresholds.on, strict=True):
        yield Sample(catalog.BREACH_THRESHOLD, (model, layer, level), breach)
        yield Sample(catalog.ON_THRESHOLD, (model, layer, level), on)


def level_samples(
    model: str, cohort: str, layer: str, level_state: LevelState, cell: tuple[int, ...]
) -> Iterator[Sample]:
    """Yields the series from which the rules work out the level of one cell."""
    labels = (model, cohort, layer)
    if level_state.scores[0][cell] == UNSEEN:
        return
    lagged = ((catalog.WINDOW_SCORE, level_state.scores), (catalog.SMOOTHED_SCORE, level_state.smoothed))
    for metric, lags in lagged:
        for lag, values in enumerate(lags):
            if values[cell] != UNSEEN:
                yield Sample(metric, (*labels, str(lag)), float(values[cell]))
    yield Sample(catalog.MATERIAL, labels, float(level_state.material[cell]))
    yield Sample(catalog.STORED_LEVEL, labels, float(level_state.stored[cell]))
    yield Sample(catalog.LEVEL, labels, float(level_state.level[cell]))
