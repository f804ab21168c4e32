"""Holds the result of one model's replay, and the phrases that the terminal and the report share."""

from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from daews.config.durations import DAY, MINUTE, SECOND
from daews.episodes.episode import Episode, instant
from daews.monitor.outputs.timeline import History
from daews.report.episode_facts import firing_state, is_unnotified, why_fired_again

LEVEL_NAMES = ("stable", "weak signal", "emerging drift", "confirmed drift", "critical drift")
_CALIBRATION = {
    "calibrated": "Calibrated on the reference",
    "short": "Calibrated on a short reference",
    "provisional": "Calibration is provisional",
}


@dataclass(frozen=True)
class ReplayResult:
    history: History
    rows: int
    rejected: dict[str, int]
    examples: list[str]
    notes: list[str]

    @property
    def alerts(self) -> list[Episode]:
        """The episodes that would have notified someone."""
        return [episode for episode in self._in_order() if episode.firing]

    @property
    def weak_signals(self) -> list[Episode]:
        return [episode for episode in self._in_order() if not (episode.firing or is_unnotified(episode))]

    @property
    def layers(self) -> dict[str, "ReplayResult"]:
        """A result for each further layer, with that layer's timeline."""
        return {
            name: replace(self, history=replace(self.history, timeline=timeline, episodes=[]))
            for name, timeline in self.history.layers.items()
        }

    def count(self, kind: str) -> int:
        return sum(episode.kind == kind for episode in self.alerts)

    @property
    def notification_count(self) -> int:
        return sum(len(episode.firing) for episode in self.history.episodes)

    @property
    def unnotified(self) -> list[Episode]:
        """Movement that reached level 2, but for which the labels or another warning spoke."""
        return [episode for episode in self._in_order() if is_unnotified(episode)]

    @property
    def extent(self) -> str:
        """A phrase for the rows, windows and time that were replayed."""
        timeline = self.history.timeline
        count, size = len(timeline.starts), self.history.model.window
        windows = f"{plural(count, 'window')} of {size}"
        text = f"{plural(self.rows, 'row')} in {plural(count, 'batch', 'es') if size.batch else windows}"
        if self.history.model.timestamp is None or not len(timeline.starts):
            return text
        first, last = self.format_time(int(timeline.starts[0])), self.format_time(int(timeline.ends[-1]))
        return f"{text}, {first} to {last} ({self.history.model.timezone})"

    @property
    def calibration_note(self) -> str:
        history = self.history
        if history.calibration == "no_reference":
            return "There is no reference, so only data quality was checked."
        days = history.budget_windows * history.model.window.micros / DAY
        budget = plural(round(days), "day") if days >= 2 else plural(round(history.budget_windows), "window")
        state = _CALIBRATION.get(history.calibration, f"Calibration: {history.calibration}")
        return f"{state}; the budget is one false drift alert in {budget}."

    @property
    def scored_share(self) -> float:
        """The share of windows in which the cohort `all` was scored."""
        scored = self.history.timeline.scored
        return float(scored[:, 0].mean()) if scored.size else 0.0

    def format_time(self, micros: int) -> str:
        """Formats a time in the model's zone, or as a row number if the data has no timestamps."""
        model = self.history.model
        if model.timestamp is None:
            return f"row {micros // SECOND:,}"
        local = instant(micros).astimezone(ZoneInfo(model.timezone))
        return f"{local:%Y-%m-%d %H:%M:%S}" if model.window.micros % MINUTE else f"{local:%Y-%m-%d %H:%M}"

    def span(self, episode: Episode) -> str:
        raised, resolved = bounds(episode)
        return self.format_time(raised) + (
            f", still open and {firing_state(episode)}"
            if resolved is None
            else f" to {self.format_time(resolved)}"
        )

    def notifications(self, episode: Episode) -> str:
        """A phrase for when the episode fired, and why it last fired again."""
        spans = [
            f"from {self._format(start)}" if end is None else f"{self._format(start)} to {self._format(end)}"
            for start, end in episode.firing
        ]
        text = "; ".join(spans) or "never"
        if reason := why_fired_again(episode):
            text += f" (again because {reason})"
        stopped = episode.firing[-1][1] if episode.firing else None
        return f"{text}, and then it settled" if stopped and stopped != episode.resolved_at else text

    def since(self, episode: Episode) -> str:
        return self._format(episode.since)

    def _format(self, time: datetime) -> str:
        return self.format_time(round(time.timestamp() * SECOND))

    def _in_order(self) -> list[Episode]:
        return sorted(self.history.episodes, key=lambda episode: episode.raised_at)


def firing_spans(episode: Episode) -> list[tuple[int, int | None]]:
    """Returns when each notification began and ended, in microseconds."""
    return [
        (round(start.timestamp() * SECOND), round(end.timestamp() * SECOND) if end else None)
        for start, end in episode.firing
    ]


def bounds(episode: Episode) -> tuple[int, int | None]:
    """Returns when an episode was raised and resolved, in microseconds."""
    raised = round(episode.raised_at.timestamp() * SECOND)
    if episode.resolved_at is None:
        return raised, None
    return raised, round(episode.resolved_at.timestamp() * SECOND)


def title(episode: Episode) -> str:
    if episode.kind == "quality":
        return "Data quality"
    if is_unnotified(episode):
        return "Level 1, movement that did not fire"
    return f"Level {episode.level}, {LEVEL_NAMES[episode.level]}"


def plural(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{ending}"
