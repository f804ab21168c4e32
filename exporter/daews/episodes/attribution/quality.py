"""Decides which failing checks are one fault, and describes it as an incident."""

from dataclasses import dataclass

import numpy as np

from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.episodes import disclosure, tuning, wording
from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.tracker import Cell, OpenEpisode, cells_for_findings
from daews.quality.checks import FRESHNESS, ROW_CHECKS, VALUE_CHECKS, VOLUME
from daews.quality.stage import QualityStep
from daews.windows.cohorts import CohortIndex

# Of several failing checks, the first in this order names the incident.
_DIAGNOSTIC_ORDER = (*ROW_CHECKS, *VALUE_CHECKS)
# The terms of a cell's strength. Each outweighs those after it, and an excess share lies within -1 and 1.
_COHORT_BONUS = 100
_ORDER_STEP = 2
_SMALLEST_SHOWN_SHARE = 0.0005  # a smaller one would read as 0.0%


@dataclass(frozen=True)
class QualityAttribution:
    """The second number of a cell is the position of a check in the step's checklist."""

    model: Model
    cohort_index: CohortIndex
    step: QualityStep
    unseen: dict[int, str]  # by column, a category that the reference lacks
    index: int  # the window's negative index in the step
    window_number: int  # counted from the model's first window
    since: int
    end: int

    def strength(self, cell: Cell) -> float:
        """Ranks a cohort before `all`, then by the diagnostic order, and then by the excess of failures."""
        cohort, check = cell
        verdict, position = self.step.results, (self.index, *cell)
        excess = float(verdict.share[position] - verdict.usual[position])
        order = _DIAGNOSTIC_ORDER.index(self.step.checklist.checks[check])
        return (_COHORT_BONUS if cohort else 0) - _ORDER_STEP * order + excess

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        cohort, check = cell
        shares_rows = self.cohort_index.overlap(cohort, to.lead) or any(
            cohort == member_cohort for member_cohort, _ in to.members
        )
        same_check = any(check == other_check for _, other_check in (*to.named, *to.members))
        loses_rows = check < len(ROW_CHECKS) and self.step.checklist.checks[check].distorts
        if shares_rows and (same_check or (loses_rows and to.episode.diagnosis == "ingestion")):
            return True
        # A storm or a rollout takes some hours to reach every cohort.
        window_length = self.model.window.micros or tuning.UNTIMED_WINDOW_HOURS * HOUR
        spread = min(tuning.FAULT_SPREAD_HOURS * HOUR // window_length, tuning.MAX_FAULT_SPREAD_WINDOWS)
        return bool(self.window_number - to.raised <= spread and (same_check or shares_rows))

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        named = sorted(cells, key=lambda cell: (-self.strength(cell), cell))
        cohort, check = named[0]
        everywhere = self._is_everywhere(cohort, check)
        if everywhere:
            named = list(dict.fromkeys([(0, check), *named]))
        if (cohort, check) == (0, VOLUME):
            named = [*((silent, FRESHNESS) for silent in self._silent_cohorts()), *named]
        cohorts = self.cohort_index.names_to_report([cohort for cohort, _ in named])
        diagnosis = self.step.checklist.checks[check].cause
        episode = Episode(
            id=episode_id,
            model=self.model.name,
            kind="quality",
            level=level,
            diagnosis=diagnosis,
            layers=["observable"],
            cohorts=cohorts,
            public_cohorts=disclosure.public_cohorts(self.model, self.cohort_index, cohorts),
            features=wording.distinct(self.step.checklist.feature(check) for _, check in named),
            raised_at=instant(self.end),
            since=instant(self.since),
            summary="",
            next_step=wording.NEXT_STEPS[diagnosis],
            evidence=[self._finding(cell) for cell in cells_for_findings(named, wording.MOST_FINDINGS)],
        )
        leading_cohort, _ = named[0]
        pattern = self._pattern_of_missing_values(named[0], everywhere=everywhere)
        return wording.summarised(episode, after=pattern), named, leading_cohort

    def _is_everywhere(self, cohort: int, check: int) -> bool:
        """Returns whether nearly all cohorts of the split have much of this cohort's excess of failures."""
        verdict = self.step.results
        split = self.cohort_index.members(self.cohort_index.splits[cohort])
        excess = verdict.share[self.index, :, check] - verdict.usual[self.index, :, check]
        judged_excess = excess[split[verdict.judged[self.index, split, check]]]
        if len(judged_excess) <= 1:
            # The only release stands for all traffic.
            return len(judged_excess) == 1 and bool(self.cohort_index.releases[cohort])
        lagging_excess = np.quantile(judged_excess, tuning.LAGGING_QUANTILE, method="lower")
        return bool(lagging_excess >= excess[cohort] * tuning.LAGGING_EXCESS_SHARE)

    def _silent_cohorts(self) -> list[int]:
        """Returns the cohorts without rows that explain the shortfall of `all` before their own check can."""
        expected = self.step.expected_rows[self.index]
        silent = (self.step.usable[self.index] == 0) & ~self.step.results.judged[self.index, :, VOLUME]
        absent_rows = expected * silent
        shortfall = self.step.results.share[self.index, 0, VOLUME] * expected[0]
        for split in self.cohort_index.groups():
            if absent_rows[split].sum() >= shortfall * tuning.SILENT_SHORTFALL_SHARE > 0:
                largest_first = split[np.argsort(-absent_rows[split], kind="stable")]
                least = absent_rows[split].max() * tuning.SILENT_COHORT_SHARE
                return [int(cohort) for cohort in largest_first if absent_rows[cohort] >= least]
        return []

    def _finding(self, cell: Cell) -> Finding:
        cohort, check_position = cell
        checklist, verdict, position = self.step.checklist, self.step.results, (self.index, *cell)
        check = checklist.checks[check_position]
        share, usual = float(verdict.share[position]), float(verdict.usual[position])
        if check_position == FRESHNESS:
            text = check.wording
        else:
            text = f"{wording.percent(share)} {check.wording}"
            if usual >= _SMALLEST_SHOWN_SHARE:
                text += f", against {wording.percent(usual)} usually"
        example = (
            self.unseen.get(int(checklist.column_of[check_position])) if check.name == "unseen" else None
        )
        return Finding(
            cohort=self.cohort_index.names[cohort],
            feature=checklist.feature(check_position),
            signal=check.name,
            text=f"{text}, such as {example}" if example else text,
            public_text=text,
            score=round(float(verdict.scores[position]), 6),
            expected=round(usual, 5),
            observed=round(share, 5),
        )

    def _pattern_of_missing_values(self, cell: Cell, *, everywhere: bool) -> str:
        """Says when missing values keep to some cohorts or to a time of day."""
        cohort, check = cell
        if self.step.checklist.checks[check].name != "missing":
            return ""
        text = ""
        if cohort and not everywhere and len(self.cohort_index.members(self.cohort_index.splits[cohort])) > 1:
            text = " The gaps are structured: other cohorts do not have them."
        days = self.step.daily[self.index, cohort, self.step.checklist.column_of[check]]
        if days > 1:
            text += f" They recur at this time of day, as on the {days} days before."
        return text
