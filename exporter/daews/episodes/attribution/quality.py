"""Decides which failing checks are one fault, and describes it as an incident."""

from dataclasses import dataclass

import numpy as np

from daews.config.durations import DAY, HOUR
from daews.config.schema import Model
from daews.episodes import disclosure, tuning, wording
from daews.episodes.attribution.quality_findings import QualityFindings
from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.tracker import Cell, OpenEpisode, cells_for_findings
from daews.quality.checks import FRESHNESS, ROW_CHECKS, VALUE_CHECKS, VOLUME
from daews.quality.stage import QualityStep
from daews.windows.cohorts import CohortIndex

# Of several failing checks, the first in this order names the incident.
_DIAGNOSTIC_ORDER = (*ROW_CHECKS, *VALUE_CHECKS)
# The terms of a cell's strength. Each outweighs those after it, and an excess share lies within -1 and 1.
_COHORT_BONUS = 100
_ORDER_STEP = 2


@dataclass(frozen=True)
class QualityAttribution:
    """The second number of a cell is the position of a check in the step's checklist."""

    model: Model
    cohort_index: CohortIndex
    step: QualityStep
    sums: RecentSums  # which end with this window
    unseen: dict[int, str]  # by column, a category that the reference lacks
    index: int  # the window's negative index in the step
    window_number: int  # counted from the model's first window
    end: int
    is_current: bool = False  # figures are of the newest windows, and not of all since the fault began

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
        since = int(self.step.since[self.index, cohort, check])
        if self._is_everywhere(cohort, check):
            named = list(dict.fromkeys([(0, check), *named]))
        if (cohort, check) == (0, VOLUME):
            named = [*((silent, FRESHNESS) for silent in self._silent_cohorts()), *named]
        cohorts = self.cohort_index.names_to_report([cohort for cohort, _ in named])
        diagnosis = self.step.checklist.checks[check].cause
        findings = [self._finding(cell, since) for cell in self._cells_to_describe(named)]
        findings[0], pattern = self._with_pattern_of_missing_values(findings[0], named, since)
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
            since=instant(since),
            summary="",
            next_step=wording.next_step(diagnosis, findings[0].signal),
            evidence=findings,
        )
        leading_cohort, _ = named[0]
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

    def _cells_to_describe(self, named: list[Cell]) -> list[Cell]:
        """Where `all` leads, it speaks for every check that fails everywhere."""
        if named[0][0] == 0:
            everywhere = [(0, check) for cohort, check in named if self._is_everywhere(cohort, check)]
            named = list(dict.fromkeys([named[0], *everywhere, *named]))
        return cells_for_findings(named, wording.MOST_FINDINGS)

    @property
    def _findings(self) -> QualityFindings:
        return QualityFindings(self.model, self.cohort_index, self.step.checklist, self.sums)

    def _windows_of(self, cell: Cell, since: int) -> WindowRun:
        """Returns the windows in which both the incident and this cell's own failures have gone on."""
        position, most = (self.index, *cell), tuning.SUMMED_WINDOWS
        if self.step.results.breached[position]:
            since = max(since, int(self.step.since[position]))
        if self.is_current:
            most = tuning.WINDOWS_OF_A_LARGE_EFFECT
        return self.sums.newest(lambda run: run.sums[0].start >= since and run.windows <= most)

    def _finding(self, cell: Cell, since: int) -> Finding:
        cohort, check = cell
        checklist = self.step.checklist
        finding = Finding(
            cohort=self.cohort_index.names[cohort],
            feature=checklist.feature(check),
            signal=checklist.checks[check].name,
            text="",
            score=round(float(self.step.results.scores[self.index, *cell]), 6),
        )
        unseen = self.unseen.get(int(checklist.column_of[check]))
        return self._findings.describe(finding, cell, self._windows_of(cell, since), unseen)

    def _with_pattern_of_missing_values(
        self, finding: Finding, named: list[Cell], since: int
    ) -> tuple[Finding, str]:
        """Says when missing values keep to some cohorts or to a time of day. Adds the figures."""
        cohort, check = named[0]
        if finding.signal != "missing" or not self.step.results.breached[self.index, cohort, check]:
            return finding, ""
        text, split = "", self.cohort_index.members(self.cohort_index.splits[cohort]).tolist()
        others = [other for other in split if (other, check) not in named]
        run = self._windows_of(named[0], since)
        if found := self._findings.of_other_cohorts(finding.measurements[0], others, check, run):
            words, of_others = found
            text = f" {words}"
            finding = finding.model_copy(update={"measurements": [*finding.measurements, of_others]})
        days = self.step.daily[self.index, cohort, self.step.checklist.column_of[check]]
        if days > 1 and self.end - since < DAY:  # a gap that lasts for days does not recur
            text += f" They recur at this time of day, as on the {days} days before."
        return finding, text
