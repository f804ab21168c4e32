"""Decides when an open episode fires, which is only while someone should act.

Incidents, gross breaks and crossed boundaries fire until they end. Drift fires once, unless labels show the
model's loss and so can speak for it, and then settles. Anything fires again when it grows or spreads.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.episodes.episode import Episode, FiringReason, Impact, instant
from daews.episodes.wording import UNNOTIFIED_STEP
from daews.notifications import tuning
from daews.notifications.records import ExplainedRecord, LastNotificationRecord, NotificationPolicyRecord


class EpisodeNow(NamedTuple):
    """How an open episode of level 2 or more stands in one window."""

    window: int  # counted from the model's first
    time: int
    size: float  # its largest effect, in standard deviations; 0 for an incident
    cohorts: int  # that have its level
    impact: Impact
    is_break: bool = False  # it began with a step, which no season explains
    is_explained: bool = False  # an open break is its cause, and has been told
    has_jumped: bool = False  # one of its cells has, although another may be larger
    is_confirmed: bool = False  # by a reviewer


@dataclass
class LastNotification(Storable, record=LastNotificationRecord):
    """What people have heard of an episode."""

    window: int
    level: int
    size: float  # the largest while it fired
    cohorts: int
    harmful: bool
    steady_since: int  # the time from which it has not grown
    steady_size: float


@dataclass
class Explained(Storable, record=ExplainedRecord):
    """Drift that a break accounts for."""

    window: int  # the last in which the break was open
    size: float  # of the drift when the break began, or as much of it as the break's own size covers


@dataclass
class NotificationPolicy(Storable, record=NotificationPolicyRecord):
    importance: dict[str, float] = field(default_factory=dict)  # of each feature, from the reference
    notified: dict[str, LastNotification] = field(default_factory=dict)  # by the id of the open episode
    breaks: list[str] = field(default_factory=list)  # the ids of the open episodes that began with a step
    explained: dict[str, Explained] = field(default_factory=dict)  # by the id of the open episode
    recent_sizes: dict[str, float] = field(default_factory=dict)  # of drifting cells; exponentially weighted

    def jumps(self, sizes: dict[str, float]) -> list[str]:
        """Takes in one window's sizes, by cell. Returns the cells that are far above their recent ones."""
        recent = {cell: self.recent_sizes.get(cell, 0.0) for cell in sizes}
        jumped = [
            cell
            for cell, size in sizes.items()
            if size >= max(tuning.GROWTH_FACTOR * recent[cell], recent[cell] + tuning.SMALLEST_JUMP)
        ]
        self.recent_sizes = {
            cell: size
            if cell in jumped
            else recent[cell] + (size - recent[cell]) / tuning.RECENT_SIZE_WINDOWS
            for cell, size in sizes.items()
        }
        return jumped

    def is_explained(self, episode: Episode, window: int, size: float, size_of_cause: float | None) -> bool:
        """Whether an open break explains the episode, or lately did, and it has not outgrown that."""
        known = self.explained.get(episode.id)
        if known and window - known.window > tuning.EXPLAINED_WINDOWS:
            known = None
        if size_of_cause is not None:
            largest = max(known.size if known else size, min(size_of_cause, size))
            known = self.explained[episode.id] = Explained(window, largest)
        return known is not None and size <= tuning.GROWTH_FACTOR * known.size + tuning.SMALLEST_GROWTH

    def reason_to_fire(self, model: Model, episode: Episode, now: EpisodeNow) -> FiringReason | None:
        last = self.notified.get(episode.id)
        if last is None and episode.is_firing:  # an earlier release of daews raised it
            self._note(episode, now)
            return None
        if last is None:
            return "raised" if _needs_someone(model, episode, now) else None
        if episode.level > last.level:
            return "raised"
        if not _needs_someone(model, episode, now) or now.window - last.window <= tuning.SAME_NEWS_WINDOWS:
            return None
        if now.has_jumped or now.size >= max(
            tuning.GROWTH_FACTOR * last.size, last.size + tuning.SMALLEST_GROWTH
        ):
            return "grew"
        smallest_spread = tuning.SMALLEST_SPREAD if episode.kind == "drift" else 1
        if now.cohorts >= max(tuning.SPREAD_FACTOR * last.cohorts, last.cohorts + smallest_spread):
            return "spread"
        is_newly_harmful = now.impact.verdict == "harmful" and not (episode.is_firing or last.harmful)
        return "harm" if is_newly_harmful and _may_cause_harm(model, episode, now) else None

    def fire(self, episode: Episode, reason: FiringReason, now: EpisodeNow) -> Episode:
        """Starts a span of firing, which replaces any that is open."""
        self._note(episode, now)
        return episode.fired(instant(now.time), reason, now.impact)

    def follow(self, model: Model, episode: Episode, now: EpisodeNow) -> Episode:
        """Where there is no reason to fire: renews the episode's impact, and settles it if that is due."""
        has_harmed = (
            episode.kind == "quality" and episode.impact.verdict == "harmful"
        )  # a repair cannot undo that
        is_news = (now.impact.verdict, now.impact.basis) != (episode.impact.verdict, episode.impact.basis)
        if is_news and not has_harmed:
            episode = episode.model_copy(update={"impact": now.impact})
        last = self.notified.get(episode.id)
        if not (last and episode.is_firing):
            return episode
        if now.window - last.window <= tuning.SAME_NEWS_WINDOWS:
            # An effect is smoothed, so its first windows understate it.
            last.size = last.steady_size = max(last.size, now.size)
            last.cohorts = max(last.cohorts, now.cohorts)
        elif now.size > max(tuning.STILL_GROWING * last.steady_size, last.steady_size + tuning.SMALLEST_RISE):
            last.steady_since, last.steady_size = now.time, now.size
        last.harmful = now.impact.verdict == "harmful"
        steady = now.time - last.steady_since >= _settling_time(model)
        if (
            steady
            and now.window - last.window >= tuning.SETTLE_AFTER_WINDOWS
            and _may_settle(model, episode, now)
        ):
            last.size, last.cohorts = max(last.size, now.size), max(last.cohorts, now.cohorts)
            return episode.model_copy(
                update={"firing": episode.spans_until(instant(now.time)), "impact": now.impact}
            )
        return episode

    def keep_only(self, open_ids: set[str]) -> None:
        self.notified = {name: last for name, last in self.notified.items() if name in open_ids}
        self.explained = {name: known for name, known in self.explained.items() if name in open_ids}
        self.breaks = [name for name in self.breaks if name in open_ids]

    def _note(self, episode: Episode, now: EpisodeNow) -> None:
        harmful = now.impact.verdict == "harmful"
        self.notified[episode.id] = LastNotification(
            now.window, episode.level, now.size, now.cohorts, harmful, now.time, now.size
        )


def as_shown(episode: Episode) -> Episode:
    """Returns the episode as people see it: drift that has never fired is a weak signal."""
    if episode.level != 2 or episode.kind != "drift" or episode.firing:
        return episode
    return episode.model_copy(update={"level": 1, "next_step": UNNOTIFIED_STEP})


def _is_movement(model: Model, episode: Episode) -> bool:
    return episode.kind == "drift" and episode.level == 2 and model.risk != "high"


def _needs_someone(model: Model, episode: Episode, now: EpisodeNow) -> bool:
    if episode.kind != "drift" or episode.level > 2:
        return True
    if now.is_explained:
        return False
    # Where the loss is measured, the warning of harm speaks for all movement.
    return now.is_break or now.impact.basis != "measured" or not _is_movement(model, episode)


def _may_cause_harm(model: Model, episode: Episode, now: EpisodeNow) -> bool:
    """Only a recent, abrupt change speaks for the loss. Any other harm has a warning of its own."""
    longest = max(tuning.CAUSE_OF_HARM_FOR, tuning.LOSS_VALID_WINDOWS * model.window.micros)
    return episode.onset == "abrupt" and episode.raised_at >= instant(now.time - longest)


def _may_settle(model: Model, episode: Episode, now: EpisodeNow) -> bool:
    if now.is_confirmed or not _is_movement(model, episode):
        return False
    return now.impact.verdict != "harmful"


def _settling_time(model: Model) -> int:
    return max(tuning.SETTLE_AFTER, tuning.SETTLE_AFTER_WINDOWS * model.window.micros)
