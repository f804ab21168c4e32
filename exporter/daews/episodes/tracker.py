"""Gathers the cells that have a level into episodes."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Protocol

import numpy as np

from daews.arrays import Ints
from daews.checkpoint.record import Storable
from daews.episodes.episode import Episode, Resolution, instant
from daews.episodes.records import EpisodeTrackerRecord, OpenEpisodeRecord

Cell = tuple[int, int]  # a cohort, and a signal or check


@dataclass
class OpenEpisode(Storable, record=OpenEpisodeRecord):
    episode: Episode
    members: list[Cell]  # have a level now
    named: list[Cell]  # in the order of the episode's words
    lead: int  # the cohort named first
    raised: int  # the window, counted from the model's first


class Attribution(Protocol):
    """Knows one kind of evidence, as of one window."""

    def strength(self, cell: Cell) -> float: ...

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        """Whether the cell shows the same change."""

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        """The episode as if raised now, the cells that it names, and its leading cohort."""


@dataclass
class EpisodeTracker(Storable, record=EpisodeTrackerRecord):
    open: list[OpenEpisode] = field(default_factory=list)

    def update(
        self, before: Ints, levels: Ints, attribution: Attribution, window: int, end: int, name: str
    ) -> list[Episode]:
        """Takes in one window's levels, [cohort, signal]. Gives the episodes that began, rose or ended."""
        risen = [(int(cohort), int(signal)) for cohort, signal in np.argwhere(levels > before)]
        changed: dict[str, OpenEpisode] = {}
        for cell in sorted(risen, key=lambda cell: (-levels[cell], -attribution.strength(cell))):
            home = self._home(cell, int(levels[cell]), attribution)
            if home is None:
                identity = blake2b(f"{name} {window} {end} {cell}".encode(), digest_size=6).hexdigest()
                episode, named, lead = attribution.describe([cell], identity, int(levels[cell]))
                self.open.append(home := OpenEpisode(episode, [], named, lead, window))
                changed[identity] = home
            home.members.append(cell)
            if levels[cell] > home.episode.level:
                self._raise(home, [cell], levels, attribution, window)
                changed[home.episode.id] = home
        for each in list(self.open):
            each.members = [cell for cell in each.members if levels[cell]]
            level = max((levels[cell] for cell in each.members), default=0)
            # A weak signal that outlasts a warning does not keep it open.
            if level < min(each.episode.level, 2):
                self._close(each, end, "recovered")
                changed[each.episode.id] = each
            elif each.episode.id in changed:
                self._raise(each, each.members, levels, attribution, window)
        return [each.episode for each in changed.values()]

    def forget(self, first_signal: int, end: int, resolution: Resolution = "reset") -> list[Episode]:
        """Drops the signals from this one on, for a new config. Gives the episodes that this ends."""
        return self.renumber({signal: signal for signal in range(first_signal)}, end, resolution)

    def renumber(self, kept: Mapping[int, int], end: int, resolution: Resolution = "reset") -> list[Episode]:
        """Moves the kept signals to their new positions, and drops the rest."""
        for each in self.open:
            each.members, each.named = (
                [(cohort, kept[signal]) for cohort, signal in cells if signal in kept]
                for cells in (each.members, each.named)
            )
        return self.release((), end, resolution)

    def renumber_cohorts(self, kept: Mapping[int, int]) -> None:
        """Moves the kept cohorts to their new positions, and drops the cells of the rest."""
        for opened in self.open:
            opened.members = [(kept[cohort], signal) for cohort, signal in opened.members if cohort in kept]
            opened.named = [(kept[cohort], signal) for cohort, signal in opened.named if cohort in kept]
            opened.lead = kept.get(opened.lead, 0)

    def release(self, cells: Container[Cell], end: int, resolution: Resolution) -> list[Episode]:
        """Lets cells go whose level was taken away. Gives the episodes that this ends."""
        for each in self.open:
            each.members = [cell for cell in each.members if cell not in cells]
        return [self._close(each, end, resolution) for each in list(self.open) if not each.members]

    def _close(self, each: OpenEpisode, end: int, resolution: Resolution) -> Episode:
        self.open.remove(each)
        each.episode = each.episode.model_copy(update={"resolved_at": instant(end), "resolution": resolution})
        return each.episode

    def _home(self, cell: Cell, level: int, attribution: Attribution) -> OpenEpisode | None:
        present = next((each for each in self.open if cell in each.members), None)
        if present:
            present.members.remove(cell)
        # The most serious episode is asked first: a second warning for one change is the worse mistake.
        for each in sorted(self.open, key=lambda each: -each.episode.level):
            stays = each is present and (each.episode.level < level or cell in each.named)
            if stays or attribution.belongs(cell, each):
                return each
        return None

    @staticmethod
    def _raise(
        each: OpenEpisode, cells: list[Cell], levels: Ints, attribution: Attribution, window: int
    ) -> None:
        level = int(max(levels[cell] for cell in cells))
        episode, named, lead = attribution.describe(
            [cell for cell in cells if levels[cell] == level], each.episode.id, level
        )
        if each.episode.level >= 2 and each.raised != window:  # it has been announced, so it keeps its names
            update = episode.model_dump(include={"level", "summary", "public_summary", "next_step"})
            older = [finding for finding in each.episode.evidence if finding not in episode.evidence]
            each.episode = each.episode.model_copy(
                update=update | {"evidence": [*episode.evidence[:1], *older]}
            )
        else:
            each.episode, each.named, each.lead, each.raised = episode, named, lead, window
