"""Measures a step in a segment: its mean and that of the other rows, after the step and before it."""

from dataclasses import dataclass

from daews.breaks import tuning
from daews.breaks.segments import Segment, SegmentDetector
from daews.breaks.step_episodes import around_step
from daews.config.schema import Model
from daews.episodes.disclosure import WITHHELD, may_name_segment
from daews.episodes.episode import Finding
from daews.episodes.measurement import Measurement, MeasurementRole
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.sentences import ColumnChange
from daews.episodes.tuning import CONFINED_SHARE
from daews.episodes.wording import with_text, without_values
from daews.windows.cohorts import ALL

_COUNTS, _TOTALS = range(2)  # the parts of the sums, each [group, column] as in SegmentSums


@dataclass(frozen=True)
class SegmentFindings:
    """Of one segment and one column, by their positions in the detector."""

    model: Model
    detector: SegmentDetector
    sums: RecentSums
    position: int
    column: int

    @property
    def segment(self) -> Segment:
        return self.detector.segments[self.position]

    def of_step(self, size: float) -> Finding:
        """Describes a step that has just been found. `size` is the detector's."""
        after, before = around_step(self.sums, self._tested_windows)
        finding = Finding(
            cohort=ALL,
            feature=self.detector.columns[self.column],
            signal="segment",
            text="",
            score=1.0,
            effect=round(size, 4),
        )
        later = self._means(after, "change", "peers")
        earlier = self._means(before, "before", "peers_before") if before else []
        if later and earlier:
            return self._worded(finding, ColumnChange([*later, *earlier]))
        # Too few rows are at hand, as after an upgrade.
        change = f"stepped {'up' if size > 0 else 'down'} relative to the other rows"
        return with_text(finding, f"where {self.segment}, {change}", f"where {self._public_name}, {change}")

    def of_present(self, told: Finding, *, is_back: bool) -> Finding | None:
        """Sets the newest windows against those before the step; None if either has too few rows."""
        windows = 1 if is_back else tuning.QUICK_STEP_WINDOWS
        run = self.sums.newest(
            lambda run: run.windows <= windows, lambda run: self._rows(run) >= self.model.min_rows
        )
        later = self._means(run, "change", "peers")
        earlier = [each for each in told.measurements if each.role in ("before", "peers_before")]
        return self._worded(told, ColumnChange([*later, *earlier], is_back)) if later and earlier else None

    def added_sentences(self, finding: Finding) -> tuple[str, str]:
        """Returns what the step adds to the summary of another episode, in full and in public."""
        is_confined = finding.measurements and _is_confined(ColumnChange(finding.measurements))
        words = "The change is confined to" if is_confined else "The change stands out in"
        return f"{words} rows with {self.segment}.", f"{words} rows with {self._public_name}."

    def _rows(self, run: WindowRun) -> float:
        return float(run.total(_COUNTS, self.position + 1, self.column))

    def _tested_windows(self, run: WindowRun) -> float:
        """The detector merges thin windows until they have enough of the segment's rows."""
        return min(run.windows, self._rows(run) / tuning.SEGMENT_ROWS)

    def _means(self, run: WindowRun, inside: MeasurementRole, outside: MeasurementRole) -> list[Measurement]:
        """Returns the means of the segment and of the other rows; none unless both have `min_rows`."""
        (rows, own_rows), (total, own_total) = (
            run.total(part, [0, self.position + 1], self.column).tolist() for part in (_COUNTS, _TOTALS)
        )
        sums = {inside: (own_rows, own_total), outside: (rows - own_rows, total - own_total)}
        if min(own_rows, rows - own_rows) < self.model.min_rows:
            return []
        return [
            Measurement(
                role=role,
                cohorts=[ALL],
                segment=str(self.segment),
                column=self.detector.columns[self.column],
                period=run.period(self.model),
                rows=round(count),
                statistic="mean",
                value=total / count,
                deviation=float(self.detector.deviations[self.column]),
            )
            for role, (count, total) in sums.items()
        ]

    def _worded(self, finding: Finding, change: ColumnChange) -> Finding:
        where = "only where" if _is_confined(change) and not change.is_ordinary else "where"
        finding = with_text(
            finding,
            f"{where} {self.segment}, {change.in_words()}",
            f"{where} {self._public_name}, {change.in_words()}",
            measurements=list(change.measurements),
            effect=round(change.effect_size, 4),
            observed=change.change.value,
        )
        return without_values(finding) if finding.feature in self.model.hidden else finding

    @property
    def _public_name(self) -> str:
        segment = self.segment
        may_name = may_name_segment(segment.feature, segment.value)
        return str(segment) if may_name else f"{segment.feature}{segment.relation}{WITHHELD}"


def _is_confined(change: ColumnChange) -> bool:
    return abs(change.move_of_peers) <= CONFINED_SHARE * abs(change.own_move)
