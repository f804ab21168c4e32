"""Measures how a check has failed in one cohort and period, and makes a finding of that."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from daews.arrays import Floats, ratio
from daews.config.schema import Model
from daews.episodes import tuning
from daews.episodes.episode import Finding
from daews.episodes.figures import number, percent
from daews.episodes.measurement import Measurement, MeasurementRole
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.sentences import against, last
from daews.episodes.tracker import Cell
from daews.episodes.wording import with_text
from daews.quality.checks import FRESHNESS, SURGE, VOLUME, Checklist
from daews.quality.stage import QualityStep
from daews.windows.cohorts import CohortIndex


class FailureSum(IntEnum):
    """The parts of the recent sums. The numbers are stored."""

    FAILED = 0  # [cohort, check]
    TESTED = 1
    USUALLY_FAILED = 2  # of as many as were tested
    ROWS = 3  # [cohort, those that came or those that were expected]


def failure_sums(step: QualityStep, rows: Floats) -> list[Floats]:
    """Returns the parts, each with the window as its first axis."""
    failed, tested = step.counts.failed, step.counts.total
    usually_failed = (step.results.usual * tested).astype(np.float32)
    return [failed, tested, usually_failed, np.stack([rows, step.expected_rows], axis=-1)]


@dataclass(frozen=True)
class QualityFindings:
    """The sums end with the window that is being described."""

    model: Model
    cohort_index: CohortIndex
    checklist: Checklist
    sums: RecentSums

    def describe(self, finding: Finding, cell: Cell, run: WindowRun, unseen: str | None) -> Finding:
        """Returns the finding with words and figures. `unseen` is a category that the reference lacks."""
        cohort, position = cell
        if position in (FRESHNESS, VOLUME, SURGE):
            return self._of_volume(finding, cell, run)
        check, newest_window = self.checklist.checks[position], WindowRun(run.sums[-1:])
        if check.name == "silent_devices":  # the same devices would count once for each window
            run = newest_window
        failures = self._failures([cohort], position, run, "change")
        share, usual = against(failures, is_share=True)
        text = f"{share} {check.wording}"
        if (failures.expected or 0) >= tuning.SMALLEST_USUAL_SHARE:
            text += f", {usual}"
        failed, measurements = round(failures.value * (failures.rows or 0)), [failures]
        text += f" ({failed:,} of {failures.rows:,} in {last(failures.period)}"
        newest = self._failures([cohort], position, newest_window, "newest")
        if newest.rows and newest.value > tuning.WORSENED_MULTIPLE * failures.value:
            text += f", and {percent(newest.value, tuning.COARSEST_SHARE)} in {last(newest.period)}"
            measurements.append(newest)
        return with_text(
            finding,
            f"{text}, with new values such as {unseen})" if unseen and check.name == "unseen" else f"{text})",
            f"{text})",
            observed=round(failures.value, 5),
            expected=round(failures.expected or 0, 5),
            measurements=measurements,
        )

    def of_other_cohorts(
        self, failures: Measurement, others: list[int], check: int, run: WindowRun
    ) -> tuple[str, Measurement] | None:
        """Says whether other cohorts share these missing values. None if they have had no rows to tell by."""
        tested, failed, usual = (
            run.total(part, others, check)
            for part in (FailureSum.TESTED, FailureSum.FAILED, FailureSum.USUALLY_FAILED)
        )
        if not others or tested.sum() < self.model.min_rows:
            return None
        of_others = self._failures(others, check, run, "peers")
        # Every one of them must be clear of it, or one with the same gaps could hide among many.
        allowed = np.maximum(tuning.UNAFFECTED_SHARE * failures.excess * tested, 1)
        if (failed - usual <= allowed).all():
            return "The gaps are structured: other cohorts do not have them.", of_others
        share, usual_words = against(of_others, is_share=True)
        return f"In the other cohorts, {share} of {failures.column} is missing, {usual_words}.", of_others

    def _failures(self, cohorts: list[int], check: int, run: WindowRun, role: MeasurementRole) -> Measurement:
        failed, tested, usual = (
            float(run.total(part, cohorts, check).sum())
            for part in (FailureSum.FAILED, FailureSum.TESTED, FailureSum.USUALLY_FAILED)
        )
        return Measurement(
            role=role,
            cohorts=[self.cohort_index.names[cohort] for cohort in cohorts],
            column=self.checklist.feature(check),
            period=run.period(self.model),
            rows=round(tested),
            statistic="failure_share",
            subject=self.checklist.checks[check].name,
            value=round(float(ratio(failed, tested)), 7),
            comparison="reference",
            expected=round(float(ratio(usual, tested)), 7),
        )

    def _of_volume(self, finding: Finding, cell: Cell, run: WindowRun) -> Finding:
        """Counts the rows themselves, since a share of each window's would not add up."""
        cohort, position = cell
        if position == FRESHNESS and not self._rows(cohort, WindowRun(run.sums[-1:]))[0]:
            start = run.sums[0].start
            run = self.sums.newest(lambda run: run.sums[0].start >= start and not self._rows(cohort, run)[0])
        rows, expected = self._rows(cohort, run)
        volume = Measurement(
            cohorts=[finding.cohort],
            column=None,
            period=run.period(self.model),
            rows=round(rows),
            statistic="rows",
            value=rows,
            comparison="usual_volume" if expected else None,
            expected=round(expected, 3) or None,
        )
        checks, share = self.checklist.checks, 0.0
        if not rows:
            text, share = checks[FRESHNESS].wording, 1.0
        elif position == SURGE and rows > expected > 0:
            share = 1 - expected / rows
            text = f"{percent(share, tuning.COARSEST_SHARE)} {checks[SURGE].wording}"
        elif position != SURGE and rows < expected:
            share = 1 - rows / expected
            text = f"{percent(share, tuning.COARSEST_SHARE)} {checks[VOLUME].wording}"
        else:
            text = "rows arrive"
        text += f" ({rows:,.0f} came in {last(volume.period)}"
        text += (
            f", against {number(expected) if expected < 10 else f'{expected:,.0f}'} expected)"
            if expected
            else ")"
        )
        return with_text(finding, text, observed=round(share, 5), expected=0.0, measurements=[volume])

    @staticmethod
    def _rows(cohort: int, run: WindowRun) -> list[float]:
        """Returns the rows that came, and those that were expected."""
        rows: list[float] = run.total(FailureSum.ROWS, cohort).tolist()
        return rows
