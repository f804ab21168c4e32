"""Opens, extends and closes episodes as the levels of cells change."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Protocol

import numpy as np

from daews.arrays import Ints
from daews.checkpoint.record import Storable
from daews.episodes.current_reading import CurrentReading
from daews.episodes.episode import Episode, Resolution, instant
from daews.episodes.records import EpisodeTrackerRecord, OpenEpisodeRecord

Cell = tuple[int, int]  # the position of a cohort, and that of a signal, check or boundary
ALERTING_LEVEL = 2  # from this level on, an episode raises an alert that notifies people


@dataclass
class OpenEpisode(Storable, record=OpenEpisodeRecord):
    episode: Episode
    members: list[Cell]  # the cells that have a level now
    named: list[Cell]  # the cells that the episode names, in its order
    lead: int  # the cohort that it names first
    raised: int  # the window in which it got those names, counted from the model's first
    current: CurrentReading | None = None  # as of the newest closed window


class Attribution(Protocol):
    """Interprets one kind of evidence, as it stands in one window."""

    def strength(self, cell: Cell) -> float:
        """Returns a number that ranks the cell among others, with the strongest highest."""

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        """Returns whether the cell shows the same change as the episode."""

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        """Returns the episode as if it were raised now, the cells that it names, and its leading cohort."""


@dataclass
class EpisodeTracker(Storable, record=EpisodeTrackerRecord):
    """The open episodes of one kind. Times are microseconds of event time."""

    open: list[OpenEpisode] = field(default_factory=list)

    def update(
        self, before: Ints, levels: Ints, attribution: Attribution, window: int, end: int, name: str
    ) -> list[Episode]:
        """Takes in one window's levels, [cohort, signal]. Returns the episodes that began, rose or ended.

        `name` keeps the ids of this tracker's episodes apart from those of other trackers.
        """
        changed: dict[str, OpenEpisode] = {}

        # Each cell whose level rose joins an episode or opens one. The strongest goes first.
        risen = [(int(cohort), int(signal)) for cohort, signal in np.argwhere(levels > before)]
        for cell in sorted(risen, key=lambda cell: (-levels[cell], -attribution.strength(cell))):
            level = int(levels[cell])
            opened = self._episode_to_join(cell, level, attribution)
            if opened is None:
                episode_id = new_episode_id(name, window, end, cell)
                episode, named, lead = attribution.describe([cell], episode_id, level)
                opened = OpenEpisode(episode, members=[], named=named, lead=lead, raised=window)
                self.open.append(opened)
                changed[episode_id] = opened
            opened.members.append(cell)
            if level > opened.episode.level:
                _describe_again(opened, [cell], levels, attribution, window)
                changed[opened.episode.id] = opened

        # Cells without a level leave, and an episode that changed is described with all its members.
        for opened in list(self.open):
            opened.members = [cell for cell in opened.members if levels[cell]]
            highest = max((levels[cell] for cell in opened.members), default=0)
            # A weak signal that outlasts an alerting episode does not keep it open.
            if highest < min(opened.episode.level, ALERTING_LEVEL):
                self._close(opened, end, "recovered")
                changed[opened.episode.id] = opened
            elif opened.episode.id in changed:
                _describe_again(opened, opened.members, levels, attribution, window)
        return [opened.episode for opened in changed.values()]

    def drop_signals_from(
        self, first_signal: int, end: int, resolution: Resolution = "reset"
    ) -> list[Episode]:
        """Drops the signals from this one on, for a new config. Returns the episodes that this ends."""
        return self.renumber_signals({signal: signal for signal in range(first_signal)}, end, resolution)

    def renumber_signals(
        self, kept: Mapping[int, int], end: int, resolution: Resolution = "reset"
    ) -> list[Episode]:
        """Moves the kept signals to new positions and drops the rest. Returns the episodes that this ends."""
        for opened in self.open:
            opened.members = [(cohort, kept[signal]) for cohort, signal in opened.members if signal in kept]
            opened.named = [(cohort, kept[signal]) for cohort, signal in opened.named if signal in kept]
        return self._close_empty(end, resolution)

    def renumber_cohorts(self, kept: Mapping[int, int]) -> None:
        """Moves the kept cohorts to their new positions, and drops the cells of the rest."""
        for opened in self.open:
            opened.members = [(kept[cohort], signal) for cohort, signal in opened.members if cohort in kept]
            opened.named = [(kept[cohort], signal) for cohort, signal in opened.named if cohort in kept]
            opened.lead = kept.get(opened.lead, 0)

    def remove_cells(self, cells: Container[Cell], end: int, resolution: Resolution) -> list[Episode]:
        """Removes the cells whose level was taken away. Returns the episodes that this ends."""
        for opened in self.open:
            opened.members = [cell for cell in opened.members if cell not in cells]
        return self._close_empty(end, resolution)

    def _close_empty(self, end: int, resolution: Resolution) -> list[Episode]:
        return [self._close(opened, end, resolution) for opened in list(self.open) if not opened.members]

    def _close(self, opened: OpenEpisode, end: int, resolution: Resolution) -> Episode:
        self.open.remove(opened)
        ending = {
            "resolved_at": instant(end),
            "resolution": resolution,
            "firing": opened.episode.spans_until(instant(end)),
        }
        opened.episode = opened.episode.model_copy(update=ending)
        return opened.episode

    def _episode_to_join(self, cell: Cell, level: int, attribution: Attribution) -> OpenEpisode | None:
        """Takes the cell out of its present episode, and returns the one to which it now belongs."""
        present = next((opened for opened in self.open if cell in opened.members), None)
        if present:
            present.members.remove(cell)

        # The most serious episode is tried first, since a second warning for one change is the worse mistake.
        # Of equals, one that names this signal goes first: a cohort's change shows in `all` too.
        def rank(opened: OpenEpisode) -> tuple[int, bool]:
            return -opened.episode.level, all(signal != cell[1] for _, signal in opened.named)

        for opened in sorted(self.open, key=rank):
            stays = opened is present and (opened.episode.level < level or cell in opened.named)
            if stays or attribution.belongs(cell, opened):
                return opened
        return None


def current_readings(open_episodes: Iterable[OpenEpisode]) -> dict[str, CurrentReading]:
    return {opened.episode.id: opened.current for opened in open_episodes if opened.current}


def new_episode_id(name: str, window: int, end: int, cell: Cell) -> str:
    """The same on every replica, and in a replay."""
    return blake2b(f"{name} {window} {end} {cell}".encode(), digest_size=6).hexdigest()


def _describe_again(
    opened: OpenEpisode, cells: list[Cell], levels: Ints, attribution: Attribution, window: int
) -> None:
    """Describes the episode anew, from those of the cells that have the highest level."""
    level = int(max(levels[cell] for cell in cells))
    highest_cells = [cell for cell in cells if levels[cell] == level]
    episode, named, lead = attribution.describe(highest_cells, opened.episode.id, level)
    already_announced = opened.episode.level >= ALERTING_LEVEL and opened.raised != window
    if already_announced:
        # The episode keeps the cohorts and features under which people know it.
        update = episode.model_dump(include={"level", "summary", "public_summary", "next_step"})
        older_findings = [finding for finding in opened.episode.evidence if finding not in episode.evidence]
        update["evidence"] = [*episode.evidence, *older_findings]
        opened.episode = opened.episode.model_copy(update=update)
    else:
        opened.episode = episode.model_copy(update={"firing": opened.episode.firing})
        opened.named = named
        opened.lead = lead
        opened.raised = window


def cells_for_findings(named: list[Cell], count: int) -> list[Cell]:
    """Returns `count` of the named cells, with each signal's first cell before any signal's second."""
    first_of_signal: dict[int, Cell] = {}
    for cell in named:
        first_of_signal.setdefault(cell[1], cell)
    return sorted(named, key=lambda cell: first_of_signal[cell[1]] != cell)[:count]
