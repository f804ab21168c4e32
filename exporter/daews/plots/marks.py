"""Marks for the time axis: warnings, their onsets, pauses, releases and changes of the reference."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from daews.config.durations import SECOND
from daews.config.nearest import listing
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.history.source import HistorySource
from daews.plots.spec import Mark

_LABEL_LENGTH = 140
# The names in a legend, by style.
MARK_NAMES = {
    "l1": "not firing",
    "l2": "firing",
    "l3": "confirmed",
    "l4": "boundary",
    "quality": "incident",
}


def episode_marks(episode: Episode, now: float, link: str | None) -> Iterator[Mark]:
    """Yields the time for which it was open, and then over that each span of firing."""
    label = episode.summary
    if len(label) > _LABEL_LENGTH:
        label = f"{label[:_LABEL_LENGTH].rpartition(' ')[0]}…"

    def span(style: str, start: datetime, end: datetime | None) -> Mark:
        return Mark(label, style, start.timestamp(), end.timestamp() if end else now, link=link)

    if episode.firing != [(episode.raised_at, episode.resolved_at)]:
        yield span("l1", episode.raised_at, episode.resolved_at)
    for start, end in episode.firing:
        yield span("quality" if episode.kind == "quality" else f"l{max(episode.level, 2)}", start, end)


def onset_mark(episode: Episode) -> Mark:
    return Mark("The estimated onset", "ink", episode.since.timestamp(), tag="onset")


def pause_mark(start: datetime, until: datetime, reason: str, cohorts: Sequence[str]) -> Mark:
    where = f" in {listing(cohorts, 3)}" if cohorts else ""
    return Mark(
        f"Paused{where}: {reason[:_LABEL_LENGTH]}",
        "paused",
        start.timestamp(),
        until.timestamp(),
        shaded=True,
    )


def reference_mark(version: int, approved_at: datetime, link: str) -> Mark:
    label = f"Reference version {version} came into force"
    return Mark(label, "peers", approved_at.timestamp(), tag=f"reference {version}", link=link)


def release_marks(model: Model, history: HistorySource) -> list[Mark]:
    """Marks the first rows of each release that came after the history had begun."""
    if not (model.version and (extent := history.extent())):
        return []
    releases = history.first_rows(f"{model.version}=")
    return [
        Mark(f"The first rows of {cohort}", "ink", start / SECOND, tag=cohort.partition("=")[2][:20])
        for cohort, start in sorted(releases.items(), key=lambda release: release[1])
        if start > extent.start
    ]
