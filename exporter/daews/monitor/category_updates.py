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
    time: int

    def update(self) -> list[Episode]:
        """Returns the episodes that began or ended."""
        changed = self._end_episodes()
        for column in self.window.examples:
            if cells := self._cells_to_tell(column):
                changed += self._tell(cells)
        return changed

    def sizes_of_told(self) -> dict[str, float]:
        """Returns, by column, the size of the drift that categories which have been told account for."""
        window, sizes = self.window, {}
        for column, value in window.examples.items():
            name = window.step.checklist.columns[column]
            cohorts = np.flatnonzero(window.step.unseen.present[window.index, :, column]).tolist()
            if cohorts and self.state.new_categories.was_told(name, value):
                sizes[name] = max(window.effect((cohort, column)) for cohort in cohorts)
        return sizes

    def _cells_to_tell(self, column: int) -> list[Cell]:
        """Returns the cells in which a category is news, the leading one first."""
        window, memory = self.window, self.state.new_categories
        unseen, name = window.step.unseen, window.step.checklist.columns[column]
        cohorts = np.flatnonzero(unseen.new[window.index, :, column]).tolist()
        if not cohorts or unseen.replacing[window.index, :, column].any():
            return []
        if memory.was_told(name, window.examples[column]) or not memory.may_tell(name, self.time):
            return []
        cells = sorted(((cohort, column) for cohort in cohorts), key=lambda cell: -window.share(cell))
        # `all` leads if it has nearly as much of the category as any cohort.
        is_everywhere = window.share((0, column)) >= window.share(cells[0]) * tuning.EVERYWHERE_SHARE
        return sorted(cells, key=lambda cell: (cell[0] == 0) != is_everywhere)

    def _tell(self, cells: list[Cell]) -> list[Episode]:
        memory, (lead, column) = self.state.new_categories, cells[0]
        episode_id = new_episode_id(
            f"{self.window.model.name} new category", self.number, self.time, cells[0]
        )
        episode = self.window.describe(cells, episode_id)
        memory.note_told(episode.features[0], self.window.examples[column], self.time)
        if self._detectors_have_told(episode):
            return []
        ended = memory.episodes.remove_cells(self._open_cells_of(column), self.time, "superseded")
        memory.episodes.open.append(OpenEpisode(episode, cells, [*cells], lead=lead, raised=self.number))
        return [*ended, episode]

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
                ended += memory.episodes.remove_cells(set(opened.members), self.time, "superseded")
            elif without >= window.model.persistence.stabilisation:
                ended += memory.episodes.remove_cells(set(opened.members), self.time, "recovered")
            else:
                counted[opened.episode.id] = without
        memory.windows_without = counted
        return ended

    def _open_cells_of(self, column: int) -> set[Cell]:
        episodes = self.state.new_categories.episodes.open
        return {cell for opened in episodes for cell in opened.members if cell[1] == column}
