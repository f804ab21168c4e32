"""Turns gross breaks into incidents, one for each cause, from the looks at open and closing windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools
from daews.breaks.explanations import BreakKind
from daews.breaks.gross import GrossBreak, GrossBreakDetector
from daews.breaks.looks import SampledRows, look_length
from daews.breaks.records import GrossBreaksRecord
from daews.checkpoint.component import Component
from daews.config.schema import Model
from daews.episodes import wording
from daews.episodes.disclosure import public_cohorts
from daews.episodes.episode import Diagnosis, Episode, Finding, Resolution, instant
from daews.episodes.measurement import Measurement, period_of
from daews.episodes.tracker import ALERTING_LEVEL, Cell, EpisodeTracker, OpenEpisode, new_episode_id
from daews.ingest.batch import TIME, value_column
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.pauses import PauseSpan, sharing_rows


@dataclass
class GrossBreaks(Component, record=GrossBreaksRecord):
    """A cell is a cohort and one of `columns`."""

    columns: tuple[str, ...]  # the numeric features, and then the prediction
    detector: GrossBreakDetector
    episodes: EpisodeTracker
    looked_until: int = 0  # rows from before this time have been seen, or came too late for a look

    @classmethod
    def start(cls, model: Model, reference: pl.DataFrame, cohort_index: CohortIndex) -> Self | None:
        """None where windows have no clock, or there is no numeric column."""
        # A new release may rightly predict on another scale, and a text has no unit or default.
        numeric = (name for name, feature in model.columns.items() if feature.type == "numeric")
        columns = tuple(name for name in numeric if name not in (*model.per_release, *model.descriptors))
        if not (columns and model.window.micros):
            return None
        rows = reference if reference[TIME].is_sorted() else reference.sort(TIME, maintain_order=True)
        values = np.empty((rows.height, len(columns)), np.float32, order="F")
        for column, name in zip(values.T, columns, strict=True):
            column[:] = rows[value_column(name)].to_numpy().clip(-1e38, 1e38)
        cohorts = cohort_index.positions_of(rows, model.cohorts[0] if model.cohorts else None).clip(0)
        return cls(columns, GrossBreakDetector.start(values, cohorts), EpisodeTracker())

    def look(
        self,
        model: Model,
        cohort_index: CohortIndex,
        rows: SampledRows,
        until: int,
        pauses: Sequence[PauseSpan],
    ) -> list[Episode]:
        """Takes in the rows of one window, up to a time. Returns the incidents that began or spread."""
        self.resize(len(cohort_index))
        rows = rows.between(self.looked_until, until)
        self.looked_until = max(self.looked_until, until)
        for pause in pauses if len(rows.times) else ():
            paused = sharing_rows(pause.named(cohort_index), cohort_index)[rows.cohorts]
            rows = rows.where(~(paused & (rows.times >= pause.start) & (rows.times < pause.until)))
        changed = {}
        for found in self.detector.look(rows, look_length(model)):
            opened = self._join_or_open(
                model, cohort_index, found._replace(found_at=min(found.found_at, until))
            )
            changed[opened.episode.id] = opened.episode
        return list(changed.values())

    def end_window(self, model: Model, end: int) -> tuple[Bools, list[Episode]]:
        """Returns the cells that were broken in the window, and the incidents that have ended."""
        if self.looked_until > end + model.window.micros:  # a clock that was far ahead has been set right
            self.looked_until = end
        broken, ended = self.detector.end_window(model.persistence.stabilisation)
        return broken, self.release(ended, end, "recovered") if ended.any() else []

    def release(self, cells: Bools, end: int, resolution: Resolution) -> list[Episode]:
        """Ends the breaks of these cells, and returns the incidents that have none left."""
        self.resize(len(cells))
        self.detector.close(cells)
        return self.episodes.remove_cells(
            {(at[0], at[1]) for at in np.argwhere(cells).tolist()}, end, resolution
        )

    def _join_or_open(self, model: Model, cohort_index: CohortIndex, found: GrossBreak) -> OpenEpisode:
        cell = found.cohort, found.column
        opened = next((each for each in self.episodes.open if self._has_same_cause(model, each, found)), None)
        if opened:
            opened.members.append(cell)
            described = self._describe(
                model, cohort_index, opened.members, opened.episode.id, found, opened.episode.evidence
            )
            wording_only = described.model_dump(
                include={"cohorts", "features", "summary", "public_summary", "public_cohorts"}
            )
            opened.episode = opened.episode.model_copy(update=wording_only | {"evidence": described.evidence})
            opened.named = [*opened.members]
            opened.lead = cohort_index.find(described.cohorts[0]) or 0
            return opened
        episode_id = new_episode_id(f"{model.name} break", 0, found.found_at, cell)
        episode = self._describe(model, cohort_index, [cell], episode_id, found)
        self.episodes.open.append(OpenEpisode(episode, [cell], [cell], lead=found.cohort, raised=0))
        return self.episodes.open[-1]

    def _has_same_cause(self, model: Model, opened: OpenEpisode, found: GrossBreak) -> bool:
        """A break that begins long after another is news, even in the same column."""
        name = self.columns[found.column]
        if name not in model.features:  # a broken input moves the prediction too
            return True
        if name in opened.episode.features and any(cohort == found.cohort for cohort, _ in opened.members):
            return True
        return instant(found.since - model.window.micros) <= opened.episode.raised_at

    def _describe(
        self,
        model: Model,
        cohort_index: CohortIndex,
        cells: list[Cell],
        episode_id: str,
        found: GrossBreak,
        told: Sequence[Finding] = (),
    ) -> Episode:
        """A finding that has been `told` keeps the period in which it was found."""
        # An input comes before the prediction, and a swap before what its other column looks like alone.
        kinds = self.detector.kinds
        ranked = sorted(
            cells, key=lambda at: (self.columns[at[1]] not in model.features, kinds[at] != BreakKind.SWAP)
        )
        first_of_column = {cell[1]: cell for cell in reversed(ranked)}
        known = {(each.cohort, each.feature, each.text): each for each in told}
        findings = [
            self._finding(model, cohort_index, first_of_column[column], found)
            for column in dict.fromkeys(column for _, column in ranked)
        ]
        evidence = [known.get((each.cohort, each.feature, each.text), each) for each in findings]
        first = self.detector.explanation(*ranked[0])
        swapped = [self.columns[int(first.parameter)]] if first.kind == BreakKind.SWAP else []
        cohorts = cohort_index.names_to_report(_whole_first([cohort for cohort, _ in ranked], cohort_index))
        diagnosis: Diagnosis = "data_quality" if first.kind == BreakKind.DEFAULT else "schema"
        episode = Episode(
            id=episode_id,
            model=model.name,
            kind="quality",
            level=ALERTING_LEVEL,
            diagnosis=diagnosis,
            layers=["observable"],
            cohorts=cohorts,
            public_cohorts=public_cohorts(model, cohort_index, cohorts),
            features=wording.distinct([evidence[0].feature, *swapped, *(each.feature for each in evidence)]),
            raised_at=instant(found.found_at),
            since=instant(found.since),
            summary="",
            next_step=wording.NEXT_STEPS[diagnosis],
            onset="abrupt",
            evidence=[each for each in evidence if each.feature not in swapped][: wording.MOST_FINDINGS],
        )
        return wording.summarised(episode)

    def _finding(self, model: Model, cohort_index: CohortIndex, cell: Cell, found: GrossBreak) -> Finding:
        """It is of all traffic only if the column is broken in the same way in every cohort."""
        cohort, column = cell
        explanation = self.detector.explanation(*cell)
        split = cohort_index.members(cohort_index.splits[cohort]).tolist()
        others = [self.detector.explanation(other, column) for other in split]
        # Each cohort may have a default of its own.
        is_everywhere = len(split) > 1 and all(
            other == explanation or other.kind == explanation.kind == BreakKind.DEFAULT for other in others
        )
        name = ALL if is_everywhere else cohort_index.names[cohort]
        text, measurements = explanation.in_words(self.columns), []
        if explanation.kind == BreakKind.UNIT:
            factor = Measurement(
                cohorts=[name],
                column=self.columns[column],
                period=period_of(model, found.since, found.found_at, windows=0),
                rows=None,
                statistic="factor",
                value=explanation.parameter,
            )
            measurements = [factor]
        return Finding(
            cohort=name,
            feature=self.columns[column],
            signal="flat_line" if explanation.kind == BreakKind.DEFAULT else "break",
            text=text,
            public_text=text,
            score=1.0,
            measurements=measurements,
        )


def _whole_first(cohorts: list[int], cohort_index: CohortIndex) -> list[int]:
    """Puts `all` first if every cohort of a split is broken, and else the split with the fewest broken."""
    by_split = [(np.isin(members, cohorts), members) for members in cohort_index.groups()]
    partly = [(broken.mean(), members) for broken, members in by_split if broken.any() and not broken.all()]
    if not partly:
        return [0, *cohorts] if len(set(cohorts)) > 1 else cohorts
    members = min(partly, key=lambda each: each[0])[1]
    return sorted(cohorts, key=lambda cohort: cohort not in members)
