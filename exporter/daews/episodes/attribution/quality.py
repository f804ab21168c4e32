"""Decides which failing checks are one fault, and words it."""

from dataclasses import dataclass

import numpy as np

from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.episodes import disclosure, wording
from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.tracker import Cell, OpenEpisode
from daews.quality.checks import FRESHNESS, ROW_CHECKS, VALUE_CHECKS, VOLUME
from daews.quality.stage import QualityStep
from daews.windows.cohorts import CohortIndex

_HIERARCHY = (*ROW_CHECKS, *VALUE_CHECKS)


@dataclass(frozen=True)
class QualityAttribution:
    model: Model
    cohort_index: CohortIndex
    step: QualityStep
    unseen: dict[int, str]
    window: int
    number: int
    since: int
    end: int

    def strength(self, cell: Cell) -> float:
        """Rank in the diagnostic hierarchy; then a cohort before `all`; then the size of the excess."""
        verdict, at = self.step.verdict, (self.window, *cell)
        excess = float(verdict.share[at] - verdict.usual[at])
        return (cell[0] > 0) * 100 - 2 * _HIERARCHY.index(self.step.checklist.checks[cell[1]]) + excess

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        checks = self.step.checklist.checks
        overlap = self.cohort_index.overlap(cell[0], to.lead) or any(
            cell[0] == cohort for cohort, _ in to.members
        )
        same = any(cell[1] == check for _, check in (*to.named, *to.members))
        lost_rows = (
            cell[1] < len(ROW_CHECKS) and to.episode.diagnosis == "ingestion" and checks[cell[1]].distorts
        )
        # A storm or a rollout takes some hours to reach every cohort.
        spread = np.clip(12 * HOUR // (self.model.window.micros or 6 * HOUR), 0, 6)
        together = self.number - to.raised <= spread
        return bool(overlap and (same or lost_rows)) or bool(together and (same or overlap))

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        named = sorted(cells, key=lambda cell: (-self.strength(cell), cell))
        cohort, check = named[0]
        verdict, split = self.step.verdict, self.cohort_index.members(self.cohort_index.splits[cohort])
        excess = verdict.share[self.window, :, check] - verdict.usual[self.window, :, check]
        others = excess[split[verdict.judged[self.window, split, check]]]
        everywhere = len(others) > 1 and np.quantile(others, 0.2, method="lower") >= excess[cohort] / 2
        everywhere |= len(others) == 1 and self.cohort_index.releases[cohort]
        if everywhere:
            named = list(dict.fromkeys([(0, check), *named]))
        if (cohort, check) == (0, VOLUME):
            named = [*((silent, FRESHNESS) for silent in self._fallen_silent()), *named]
        cohorts = self.cohort_index.blamed([cohort for cohort, _ in named])
        firsts = {cell[1]: cell for cell in reversed(named)}
        findings = [
            self._finding(cell)
            for cell in sorted(named, key=lambda cell: firsts[cell[1]] != cell)[: wording.MOST_FINDINGS]
        ]
        cause = self.step.checklist.checks[check].cause
        episode = Episode(
            id=episode_id,
            model=self.model.name,
            kind="quality",
            level=level,
            diagnosis=cause,
            layers=["observable"],
            cohorts=cohorts,
            public_cohorts=disclosure.public_cohorts(self.model, self.cohort_index, cohorts),
            features=wording.distinct(self.step.checklist.feature(check) for _, check in named),
            raised_at=instant(self.end),
            since=instant(self.since),
            summary="",
            next_step=wording.NEXT_STEPS[cause],
            evidence=findings,
        )
        return wording.summarised(episode, after=self._structure(named, bool(everywhere))), named, named[0][0]

    def _fallen_silent(self) -> list[int]:
        """The cohorts without rows that explain most of the whole's shortfall, before their own check can."""
        expected = self.step.expected_rows[self.window]
        empty = (self.step.usable[self.window] == 0) & ~self.step.verdict.judged[self.window, :, VOLUME]
        absent = expected * empty
        shortfall = self.step.verdict.share[self.window, 0, VOLUME] * expected[0]
        for members in self.cohort_index.groups():
            if absent[members].sum() >= shortfall / 2 > 0:
                largest = members[np.argsort(-absent[members], kind="stable")]
                return [int(cohort) for cohort in largest if absent[cohort] >= absent[members].max() / 4]
        return []

    def _finding(self, cell: Cell) -> Finding:
        checklist, verdict, at = self.step.checklist, self.step.verdict, (self.window, *cell)
        check, share, usual = checklist.checks[cell[1]], float(verdict.share[at]), float(verdict.usual[at])
        text = f"{wording.percent(share)} {check.wording}" + (
            f", against {wording.percent(usual)} usually" if usual >= 0.0005 else ""
        )
        if cell[1] == FRESHNESS:
            text = check.wording
        example = self.unseen.get(int(checklist.column_of[cell[1]])) if check.name == "unseen" else None
        return Finding(
            cohort=self.cohort_index.names[cell[0]],
            feature=checklist.feature(cell[1]),
            signal=check.name,
            text=f"{text}, such as {example}" if example else text,
            public_text=text,
            score=round(float(verdict.scores[at]), 6),
            expected=round(usual, 5),
            observed=round(share, 5),
        )

    def _structure(self, named: list[Cell], everywhere: bool) -> str:
        """Says when missing values keep to some cohorts or to a time of day."""
        cohort, check = named[0]
        if self.step.checklist.checks[check].name != "missing":
            return ""
        said = ""
        if cohort and not everywhere and len(self.cohort_index.members(self.cohort_index.splits[cohort])) > 1:
            said = " The gaps are structured: other cohorts do not have them."
        days = self.step.daily[self.window, cohort, self.step.checklist.column_of[check]]
        if days >= 2:
            said += f" They recur at this time of day, as on the {days} days before."
        return said
