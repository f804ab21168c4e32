"""Ranks a replay's episodes by what matters: how many rows they affected, and what that did to the model."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from daews.config.durations import DAY, HOUR, MINUTE, SECOND
from daews.episodes.episode import Episode
from daews.monitor.outputs.timeline import Timeline
from daews.plots.overview import is_about_loss
from daews.report.replay_result import bounds, firing_spans, plural

_WEIGHT_OF_IMPACT = {"harmful": 10, "unknown": 1, "harmless": 0.1}
_LEAST_IMPORTANCE = 0.1
_CHECKS_OF_MISSING_ROWS = ("freshness", "volume")
_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))


@dataclass(frozen=True)
class RankedEpisode:
    episode: Episode
    duration: int  # from its onset to its end, without the time for which it had settled
    rows: int
    rows_are_missing: bool

    @property
    def duration_text(self) -> str:
        unit, length = next((each for each in _UNITS if self.duration >= 2 * each[1]), ("second", SECOND))
        return plural(round(self.duration / length), unit)

    @property
    def rows_text(self) -> str:
        rows = plural(self.rows, "row")
        return f"about {rows} missing" if self.rows_are_missing else f"up to {rows} affected"


def ranked(episodes: Iterable[Episode], timeline: Timeline) -> list[RankedEpisode]:
    """Crossed boundaries lead. The others follow by their rows, weighted by what is known of their impact."""
    return sorted(
        (_measured(episode, timeline) for episode in episodes),
        key=lambda each: (
            each.episode.level < 4,
            -each.rows * _weight(each.episode),
        ),
    )


def _weight(episode: Episode) -> float:
    """Drift of features that the prediction hardly depends on seldom causes the harm that it meets."""
    impact = episode.impact
    weight = _WEIGHT_OF_IMPACT[impact.verdict]
    if episode.kind == "drift" and impact.importance and not is_about_loss(episode):
        return weight * max(sum(impact.importance.values()), _LEAST_IMPORTANCE)
    return weight


def _measured(episode: Episode, timeline: Timeline) -> RankedEpisode:
    spans = _unsettled_spans(episode, int(timeline.ends[-1]))
    duration = sum(end - start for start, end in spans)
    named = [timeline.cohorts.index(name) for name in episode.cohorts if name in timeline.cohorts]
    # Where `all` is named after other cohorts, it only shows their change.
    cohorts = [cohort for cohort in named if cohort] if named and named[0] else [0]
    rows = timeline.rows[:, cohorts].sum(axis=1)
    during = np.any([(timeline.ends > start) & (timeline.starts < end) for start, end in spans], axis=0)
    arrived = int(rows[during].sum())
    if not (episode.evidence and episode.evidence[0].signal in _CHECKS_OF_MISSING_ROWS):
        return RankedEpisode(episode, duration, arrived, rows_are_missing=False)

    # Most windows of a long silence are never closed, so the usual rate stands in for what they expected.
    usual = ~during & (rows > 0)
    window = np.median(np.diff(timeline.ends)) if len(rows) > 1 else 0
    expected = rows[usual].mean() * duration / window if usual.any() and window else arrived
    return RankedEpisode(episode, duration, max(round(expected) - arrived, 0), rows_are_missing=True)


def _unsettled_spans(episode: Episode, last: int) -> list[tuple[int, int]]:
    """Returns its spans of firing, of which the first begins at the onset. Open ones end at `last`."""
    (_, first_end), *later = firing_spans(episode) or [bounds(episode)]
    spans = [(round(episode.since.timestamp() * SECOND), first_end), *later]
    return [(start, last if end is None else end) for start, end in spans]
