"""Finds gross breaks while their window is still open.

Each cohort and column has a CUSUM of its implausible values. When that is high enough, the values must also
look like a fault: a change of unit, a sign, a swap, a default, or values far from all that were ever seen.
Otherwise they are taken for the world's doing, and become plausible.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, marked_cells, ratio, stable_order
from daews.breaks import tuning
from daews.breaks.explanations import BreakKind, Explanation, explain, likelihood_gain
from daews.breaks.known_values import KnownValues, Plausibility
from daews.breaks.looks import SampledRows
from daews.breaks.records import GrossBreakDetectorRecord
from daews.checkpoint.component import COHORT, OTHER, Axes, Component
from daews.windows.summaries.blocks import blocks


class GrossBreak(NamedTuple):
    cohort: int
    column: int
    since: int  # the time of its first implausible value
    found_at: int  # the end of the look that showed it


@dataclass
class GrossBreakDetector(Component, record=GrossBreakDetectorRecord):
    """The last axis of an array is one of the model's numeric columns."""

    known: KnownValues
    in_window: KnownValues  # the open window's values, which become known unless their column breaks
    spreads: Annotated[Floats, Axes(OTHER)]  # robust standard deviations
    seldom_repeats: Annotated[Bools, Axes(OTHER)]
    recent: Annotated[Floats, Axes(COHORT, empty=np.nan)]  # the last sampled rows
    rows_in_window: Annotated[Ints, Axes(COHORT)]
    sums: Annotated[Floats, Axes(COHORT)]  # the CUSUMs
    since: Annotated[Ints, Axes(COHORT)]  # when each last left zero
    rows_since: Annotated[Ints, Axes(COHORT)]
    implausible_in_window: Annotated[Bools, Axes(COHORT)]
    kinds: Annotated[Ints, Axes(COHORT)]  # of the open breaks
    parameters: Annotated[Floats, Axes(COHORT)]
    sound_windows: Annotated[Ints, Axes(COHORT)]  # in a row, since an open break last showed

    @classmethod
    def start(cls, reference: Floats, cohorts: Ints) -> Self:
        """`reference` is [row, column] in order of time, and `cohorts` has each row's in the first split."""
        columns = reference.shape[1]
        known, spreads = KnownValues.empty(columns), np.zeros(columns)
        for rows in blocks(len(reference), columns):
            known.add(reference[rows])
        for column, values in enumerate(reference.T):
            if len(values := values[~np.isnan(values)].astype(float)):
                ends = tuning.OUTLIER_SHARE, 0.16, 0.84, 1 - tuning.OUTLIER_SHARE
                known.low[column], below, above, known.high[column] = np.quantile(values, ends)
                spreads[column] = max((above - below) / 2, values.std() / 10)
        by_source = reference[np.argsort(cohorts, kind="stable")]
        repeats = ratio((by_source[1:] == by_source[:-1]).sum(axis=0), (~np.isnan(reference)).sum(axis=0), 1)
        # The reference's last rows come before the first live ones, so that a jump between them shows.
        recent = np.full((cohorts.max(initial=0) + 1, tuning.EXPLAINED_ROWS, columns), np.nan, np.float32)
        for cohort in np.unique(cohorts):
            last = reference[cohorts == cohort][-tuning.EXPLAINED_ROWS :]
            recent[cohort, -len(last) :] = last
        cells = 0, columns
        return cls(
            known=known,
            in_window=KnownValues.empty(columns),
            spreads=spreads,
            seldom_repeats=repeats < tuning.SELDOM_REPEATS,
            recent=recent,
            rows_in_window=np.zeros(0, np.int64),
            sums=np.zeros(cells),
            since=np.zeros(cells, np.int64),
            rows_since=np.zeros(cells, np.int64),
            implausible_in_window=np.zeros(cells, bool),
            kinds=np.zeros(cells, np.int8),
            parameters=np.zeros(cells),
            sound_windows=np.zeros(cells, np.int64),
        )

    def explanation(self, cohort: int, column: int) -> Explanation:
        return Explanation(BreakKind(self.kinds[cohort, column]), float(self.parameters[cohort, column]))

    def look(self, rows: SampledRows, look_length: int) -> list[GrossBreak]:
        """Takes in whole looks of one window. The result does not depend on how many come at once."""
        if not len(rows.times):
            return []
        plausibility = Plausibility(self.known, self.spreads)
        order = stable_order(rows.cohorts)
        times, cohorts, values = rows.times[order], rows.cohorts[order], rows.values.take(order, axis=0)
        counts = np.bincount(cohorts, minlength=len(self.recent))
        firsts = np.cumsum(counts) - counts
        implausible = np.empty(values.shape, bool)  # at first, the values that repeat the one before
        np.equal(values[1:], values[:-1], out=implausible[1:])
        implausible[firsts[counts > 0]] = values[firsts[counts > 0]] == self.recent[counts > 0, -1]
        implausible &= self.seldom_repeats
        row_at, column_at = plausibility.exceptions(values)
        implausible[row_at, column_at] |= plausibility.is_implausible(values[row_at, column_at], column_at)
        outside = plausibility.is_outside(values[row_at, column_at], column_at)
        inside = values.copy() if outside.any() else values
        inside[row_at[outside], column_at[outside]] = np.nan
        self.in_window.add(inside)

        suspect = (self.sums > 0) & (counts > 0)[:, None]
        row_at, column_at = marked_cells(implausible)
        suspect[cohorts[row_at], column_at] = self.implausible_in_window[cohorts[row_at], column_at] = True
        suspect &= ~self._leak_away(values, implausible, cohorts, counts)
        found = []
        for cohort, column in np.argwhere(suspect & (self.kinds == BreakKind.NONE)).tolist():
            if self.kinds[cohort, column]:  # a swap has opened it since
                continue
            own = slice(firsts[cohort], firsts[cohort] + counts[cohort])
            cell = _Cell(cohort, column, times[own], values[own], implausible[own, column])
            found += self._accumulate(cell, plausibility, look_length)
        self._remember(values, firsts, counts)
        return sorted(found, key=lambda each: (each.found_at, each.column, each.cohort))

    def end_window(self, stabilisation: int) -> tuple[Bools, Bools]:
        """Gives the cells that were broken in the window, and those whose break has now ended."""
        is_open = self.kinds != BreakKind.NONE
        broken = is_open & self.implausible_in_window
        plausibility = Plausibility(self.known, self.spreads) if is_open.any() else None
        judged = np.zeros_like(is_open)
        for cohort, column in np.argwhere(is_open & (self.rows_in_window > 0)[:, None]).tolist():
            assert plausibility
            rows = self.recent[cohort, -self.rows_in_window[cohort] :]
            judged[cohort, column] = not np.isnan(rows[:, column]).all()
            # Many broken values are plausible by themselves, as ten times a small one is.
            broken[cohort, column] |= (
                likelihood_gain(self.explanation(cohort, column), rows, column, plausibility) > 0
            )
        self.sound_windows = np.where(broken, 0, self.sound_windows + judged)
        ended = is_open & (self.sound_windows >= stabilisation)
        self.close(ended)

        self.known.merge(self.in_window, ~is_open.any(axis=0))
        self.in_window = KnownValues.empty(len(self.spreads))
        self.rows_in_window[:] = self.implausible_in_window[:] = 0
        return broken, ended

    def close(self, cells: Bools) -> None:
        self.kinds[cells] = self.sums[cells] = self.sound_windows[cells] = 0

    def _leak_away(self, values: Floats, implausible: Bools, cohorts: Ints, counts: Ints) -> Bools:
        """Zeroes and returns the sums that stay too low for a break and are sure to end at zero, as most do.

        The rows are ordered by cohort, and `counts` has each cohort's.
        """
        rows, columns = marked_cells(implausible)
        cells = cohorts[rows], columns
        highest, rows_after = self.sums.copy(), np.repeat(counts[:, None], values.shape[1], axis=1)
        np.add.at(highest, cells, 1)
        np.minimum.at(rows_after, cells, np.cumsum(counts)[cohorts[rows]] - rows - 1)
        rows, columns = marked_cells(np.isnan(values))
        np.subtract.at(rows_after, (cohorts[rows], columns), 1)
        leaked: Bools = (highest < tuning.IMPLAUSIBLE_VALUES) & (highest < tuning.LEAK_PER_VALUE * rows_after)
        self.sums[leaked] = 0
        return leaked

    def _accumulate(self, cell: "_Cell", plausibility: Plausibility, look_length: int) -> list[GrossBreak]:
        """Runs one CUSUM over its rows, and asks for an explanation wherever it is high enough."""
        at = cell.cohort, cell.column
        steps = np.where(cell.implausible, 1, -tuning.LEAK_PER_VALUE) * ~np.isnan(cell.values[:, cell.column])
        totals = np.round(self.sums[at] + np.cumsum(steps), 6)
        sums = np.round(totals - np.minimum(np.minimum.accumulate(totals), 0), 6)
        # For each row, the row at which the sum last left zero; negative if that was in an earlier call.
        rows = np.arange(len(sums))
        before = -self.rows_since[at] if self.sums[at] else 0
        starts = np.maximum.accumulate(np.where(sums == 0, rows + 1, before))
        since = np.where(starts < 0, self.since[at], cell.times[starts.clip(0, len(rows) - 1)])
        looks = cell.times // look_length
        due = cell.implausible & (sums >= tuning.IMPLAUSIBLE_VALUES)
        due &= looks - since // look_length + 1 >= tuning.FEWEST_LOOKS
        # Asking at every row would cost much, and give chance many tries.
        whole = np.floor(sums)
        due &= np.isin(whole, tuning.EXPLANATION_COUNTS) | (whole >= tuning.EXPLANATION_COUNTS[-1])

        history = np.concatenate([self.recent[cell.cohort], cell.values]) if due.any() else cell.values
        for row in np.flatnonzero(due).tolist():
            end = tuning.EXPLAINED_ROWS + row + 1
            rows_since = history[end - min(row + 1 - starts[row], tuning.EXPLAINED_ROWS) : end]
            if explanation := explain(rows_since, history[row + 1 : end], cell.column, plausibility):
                return self._open(cell, explanation, int(since[row]), int(looks[row] + 1) * look_length)
            if whole[row] >= tuning.EXPLANATION_COUNTS[-1]:
                return self._accept(cell, rows_since, row, plausibility, look_length)
        self.sums[at], self.since[at], self.rows_since[at] = sums[-1], since[-1], len(rows) - starts[-1]
        return []

    def _accept(
        self, cell: "_Cell", rows: Floats, last: int, plausibility: Plausibility, look_length: int
    ) -> list[GrossBreak]:
        """Nothing explains the values, so they are plausible from the next window on."""
        self.in_window.add(np.where(np.arange(rows.shape[1]) == cell.column, rows, np.nan))
        self.sums[cell.cohort, cell.column] = 0
        rest = cell._replace(implausible=cell.implausible & (np.arange(len(cell.times)) > last))
        return self._accumulate(rest, plausibility, look_length)

    def _open(self, cell: "_Cell", explanation: Explanation, since: int, found_at: int) -> list[GrossBreak]:
        at = cell.cohort, cell.column
        self.kinds[at], self.parameters[at], self.sums[at] = *explanation, 0
        found = [GrossBreak(cell.cohort, cell.column, since, found_at)]
        if (
            explanation.kind == BreakKind.SWAP
        ):  # the other column is broken too, whatever it looked like alone
            other = cell.cohort, int(explanation.parameter)
            if self.kinds[other] == BreakKind.NONE:
                found.append(GrossBreak(*other, since, found_at))
            self.kinds[other], self.parameters[other] = BreakKind.SWAP, cell.column
        return found

    def _remember(self, values: Floats, firsts: Ints, counts: Ints) -> None:
        """Appends each cohort's rows to its recent ones."""
        cohorts, kept = np.flatnonzero(counts), tuning.EXPLAINED_ROWS
        positions = np.arange(kept) + counts[cohorts, None]  # in the recent rows followed by the new ones
        older = self.recent[cohorts[:, None], positions.clip(max=kept - 1)]
        newer = values[firsts[cohorts, None] + (positions - kept).clip(min=0)]
        self.recent[cohorts] = np.where((positions < kept)[..., None], older, newer)
        self.rows_in_window = self.rows_in_window + counts


class _Cell(NamedTuple):
    """One cohort's sampled rows, and which of one column's values among them are implausible."""

    cohort: int
    column: int
    times: Ints
    values: Floats
    implausible: Bools
