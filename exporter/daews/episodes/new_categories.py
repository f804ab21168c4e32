"""Describes a category that the reference lacks as drift, and remembers which ones have been told."""

from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

from daews.arrays import Bools
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.episodes import sentences, wording
from daews.episodes.disclosure import public_cohorts
from daews.episodes.episode import Episode, Finding, Resolution, instant
from daews.episodes.measurement import Measurement, period_of
from daews.episodes.records import NewCategoriesRecord, ToldCategoryRecord
from daews.episodes.tracker import ALERTING_LEVEL, Cell, EpisodeTracker
from daews.quality import tuning
from daews.quality.stage import QualityStep
from daews.windows.cohorts import CohortIndex

_NEXT_STEP = (
    "Check that the model handles the new category. If it is here to stay, accept the change; "
    "if this column often gains values, set `allow_new_values`."
)


@dataclass(frozen=True)
class ToldCategory(Storable, record=ToldCategoryRecord):
    column: str
    digest: str  # of the value, which may be personal
    time: int


@dataclass
class NewCategories(Storable, record=NewCategoriesRecord):
    """The cells of these episodes are cohorts and columns."""

    episodes: EpisodeTracker = field(default_factory=EpisodeTracker)
    told: list[ToldCategory] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)  # the ids of the open episodes that are no news
    windows_without: dict[str, int] = field(default_factory=dict)  # by open episode: in a row, without them

    def was_told(self, column: str, value: str) -> bool:
        digest = _digest(value)
        return any((each.column, each.digest) == (column, digest) for each in self.told)

    def may_tell(self, column: str, now: int) -> bool:
        """A column that keeps gaining values has said so after a few."""
        recent = [each for each in self.told if now - each.time < tuning.NEW_CATEGORY_PERIOD]
        return sum(each.column == column for each in recent) < tuning.NEW_CATEGORIES_IN_A_PERIOD

    def note_told(self, column: str, value: str, now: int) -> None:
        self.told = [*self.told, ToldCategory(column, _digest(value), now)][-tuning.REMEMBERED_CATEGORIES :]

    def end_episodes(self, cohorts: Bools, end: int, resolution: Resolution) -> list[Episode]:
        cells = {cell for opened in self.episodes.open for cell in opened.members if cohorts[cell[0]]}
        return self.episodes.remove_cells(cells, end, resolution)


def _digest(value: str) -> str:
    return blake2b(value.encode(), digest_size=4).hexdigest()


@dataclass(frozen=True)
class NewCategoryWindow:
    """What one window shows of the categories that the reference lacks."""

    model: Model
    cohort_index: CohortIndex
    step: QualityStep
    index: int  # of the window in the step
    start: int
    end: int
    examples: dict[int, str]  # by column, the most frequent of those categories

    def share(self, cell: Cell) -> float:
        return float(self.step.results.share[self._position(cell)])

    def has_values(self, cell: Cell) -> bool:
        return bool(self.step.results.judged[self._position(cell)])

    def effect(self, cell: Cell) -> float:
        """Returns the rise of their share as Cohen's h, which compares with standard deviations."""
        shares = [self.share(cell), self.step.results.usual[self._position(cell)]]
        live, usual = 2 * np.arcsin(np.sqrt(np.minimum(shares, 1)))
        return float(live - usual)

    def describe(self, cells: list[Cell], episode_id: str) -> Episode:
        """The cells are of one column, and the first leads."""
        cohorts = self.cohort_index.names_to_report([cohort for cohort, _ in cells])
        column = self.step.checklist.columns[cells[0][1]]
        episode = Episode(
            id=episode_id,
            model=self.model.name,
            kind="drift",
            level=ALERTING_LEVEL,
            diagnosis="covariate" if column in self.model.features else "prediction",
            layers=["observable"],
            cohorts=cohorts,
            public_cohorts=public_cohorts(self.model, self.cohort_index, cohorts),
            features=[column],
            raised_at=instant(self.end),
            since=instant(self.step.unseen.since[self.index, *cells[0]]),
            summary="",
            next_step=_NEXT_STEP,
            onset="abrupt",
            evidence=[self._finding(cell) for cell in cells[: wording.MOST_FINDINGS]],
        )
        return wording.summarised(episode)

    def _position(self, cell: Cell) -> tuple[int, int, int]:
        cohort, column = cell
        return self.index, cohort, int(np.flatnonzero(self.step.checklist.named("unseen"))[column])

    def _finding(self, cell: Cell) -> Finding:
        position, counts = self._position(cell), self.step.counts
        cohort, column = self.cohort_index.names[cell[0]], self.step.checklist.columns[cell[1]]
        values = int(counts.total[position])
        measurement = Measurement(
            cohorts=[cohort],
            column=column,
            period=period_of(self.model, self.start, self.end, 1),
            rows=values,
            statistic="failure_share",
            subject="unseen",
            value=int(counts.failed[position]) / values,
            comparison="reference",
            expected=round(float(self.step.results.usual[position]), 6),
        )
        share, usual = sentences.against(measurement, is_share=True)
        figures = f"{share} of the values are not in the reference"
        figures += f", {usual}" if measurement.expected else ""
        figures += f" ({sentences.rows_in_period(measurement)})"
        example = None if column in self.model.hidden else self.examples.get(cell[1])
        return Finding(
            cohort=cohort,
            feature=column,
            signal="unseen",
            text=f"a new category{f', such as {example}' if example else ''}: {figures}",
            public_text=f"a new category: {figures}",
            score=1.0,
            effect=round(self.effect(cell), 4),
            expected=measurement.expected,
            observed=round(measurement.value, 5),
            measurements=[measurement],
        )
