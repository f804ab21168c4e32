"""Opens and ends the episodes of new categories, so that each category is told once."""

from dataclasses import dataclass

import numpy as np

from daews.episodes.episode import Episode
from daews.episodes.new_categories import NewCategoryWindow
from daews.episodes.tracker import Cell, OpenEpisode, new_episode_id
from daews.monitor.state import MonitorState
from daews.quality import tuning


@dataclass(frozen=True)
class CategoryUpdater:
    """Takes in one window."""

    state: MonitorState
    window: NewCategoryWindow
    number: int  # of the window, counted from the model's first

    def update(self) -> list[Episode]:
        """Returns the episodes that began or ended."""
        changed = self._end_episodes()
        for column, value in self.window.examples.items():
            changed += self._open_episode(column, value)
        memory = self.state.new_categories
        memory.returned = [
            each.episode.id for each in memory.episodes.open if each.episode.id in memory.returned
        ]
        return changed

    def _open_episode(self, column: int, value: str) -> list[Episode]:
        window, memory = self.window, self.state.new_categories
        name, cells = window.step.checklist.columns[column], self._new_cells(column)
        is_replacing = window.step.unseen.replacing[window.index, :, column].any()
        if not (cells or is_replacing):
            return []
        is_news = not memory.was_told(name, value) and memory.may_tell(name, window.end)
        if is_news:
            memory.note_told(name, value, window.end)
        if is_replacing:  # an incident tells it
            return []
        # A category that is no news is still shown, without firing, once it has stayed.
        has_stayed = window.end - window.step.unseen.since[window.index, *cells[0]] >= tuning.STAYING_CATEGORY
        if not (is_news or (has_stayed and not self._open_cells_of(column))):
            return []

        episode_id = new_episode_id(f"{window.model.name} new category", self.number, window.end, cells[0])
        episode = window.describe(cells, episode_id)
        if not is_news or self._detectors_have_told(episode):
            memory.returned.append(episode_id)
        ended = memory.episodes.remove_cells(self._open_cells_of(column), window.end, "superseded")
        memory.episodes.open.append(OpenEpisode(episode, cells, [*cells], cells[0][0], raised=self.number))
        return [*ended, episode]

    def _new_cells(self, column: int) -> list[Cell]:
        """Returns the cells that have new categories, the leading one first."""
        window = self.window
        cohorts = np.flatnonzero(window.step.unseen.new[window.index, :, column]).tolist()
        cells = sorted(((cohort, column) for cohort in cohorts), key=lambda cell: -window.share(cell))
        # `all` leads if it has nearly as much of them as any cohort.
        is_everywhere = (
            cells and window.share((0, column)) >= window.share(cells[0]) * tuning.EVERYWHERE_SHARE
        )
        return sorted(cells, key=lambda cell: (cell[0] == 0) != is_everywhere)

    def _detectors_have_told(self, episode: Episode) -> bool:
        return any(
            other.features[:1] == episode.features and other.firing and other.firing[-1][0] > episode.since
            for other in (opened.episode for opened in self.state.drift_episodes.open)
        )

    def _end_episodes(self) -> list[Episode]:
        memory, window, ended = self.state.new_categories, self.window, []
        unseen, counted = window.step.unseen, {}
        for opened in list(memory.episodes.open):
            _, column = opened.members[0]
            without = memory.windows_without.get(opened.episode.id, 0)
            if unseen.present[window.index, :, column].any():
                without = 0
            elif any(window.has_values(cell) for cell in opened.members):
                without += 1
            if unseen.replacing[window.index, :, column].any():
                ended += memory.episodes.remove_cells(set(opened.members), self.window.end, "superseded")
            elif without >= window.model.persistence.stabilisation:
                ended += memory.episodes.remove_cells(set(opened.members), self.window.end, "recovered")
            else:
                counted[opened.episode.id] = without
        memory.windows_without = counted
        return ended

    def _open_cells_of(self, column: int) -> set[Cell]:
        episodes = self.state.new_categories.episodes.open
        return {cell for opened in episodes for cell in opened.members if cell[1] == column}
