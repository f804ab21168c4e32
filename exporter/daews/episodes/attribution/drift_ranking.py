"""Chooses the cells that an episode of drift names, and puts the most responsible first."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools
from daews.drift.baseline import ANCHOR, PEERS
from daews.drift.calibration.budget import score_at
from daews.drift.signals import SignalKind
from daews.drift.tuning import OFF_RATE
from daews.episodes import tuning
from daews.episodes.attribution.drift_findings import DriftWindow
from daews.episodes.tracker import Cell
from daews.levels.false_discoveries import benjamini_hochberg


@dataclass(frozen=True)
class CellRanking:
    """Ranks the cells of drift signals in one window."""

    window: DriftWindow

    def strength(self, cell: Cell) -> float:
        """Evidence counts only up to a cap, so that the size of the trend decides among strong cells."""
        step, position = self.window.step, (self.window.index, *cell)
        cap = self.window.baseline.false_alert_curve.once + tuning.RANKING_EVIDENCE_HEADROOM
        trend_size = np.log1p(abs(step.trend[position]))
        return float(min(step.fused[position], cap) + tuning.RANKING_TREND_WEIGHT * trend_size)

    def rank(self, cells: list[Cell], reported_elsewhere: Iterable[Cell]) -> list[Cell]:
        """Returns the cells that have a level, with others that Benjamini-Hochberg selects as part of it."""
        step, index = self.window.step, self.window.index
        signals = self.window.baseline.anchor.signals
        p_values = np.exp(-step.fused[index])
        discovered = benjamini_hochberg(p_values, step.scored[index], tuning.NAMING_FALSE_DISCOVERY_RATE)
        # Once a signal is known to have changed, only its own cohorts are the family in which to look.
        for signal in {signal for _, signal in cells}:
            discovered[:, signal] |= benjamini_hochberg(
                p_values[:, signal], step.scored[index, :, signal], tuning.NAMING_FALSE_DISCOVERY_RATE
            )
        for cell in reported_elsewhere:
            discovered[cell] = False

        def likeliest_cause_first(cell: Cell) -> tuple[bool, bool, float]:
            # A new mix can move columns, and a column can move the joint signals.
            _, signal = cell
            return signals.sorts[signal] != SignalKind.MIX, signals.joint[signal], -self.strength(cell)

        cells = self._with_related_columns(sorted(cells, key=likeliest_cause_first), discovered)
        ranked: list[Cell] = []
        for signal in dict.fromkeys(signal for _, signal in cells):
            ranked += self._rank_cohorts([cell for cell in cells if cell[1] == signal], discovered)
        return ranked or cells

    def _with_related_columns(self, cells: list[Cell], discovered: Bools) -> list[Cell]:
        """Adds the columns of the leading cohort that are part of the change, but have no level yet."""
        step, index, baseline = self.window.step, self.window.index, self.window.baseline
        cohort, leading_signal = cells[0]
        columns = slice(0, baseline.anchor.signals.columns)

        def strongest_first(chosen: Bools) -> list[Cell]:
            chosen_cells = [(cohort, int(column)) for column in np.flatnonzero(chosen)]
            return sorted(chosen_cells, key=self.strength, reverse=True)

        if baseline.anchor.signals.joint[leading_signal]:
            # A joint signal can be the first to notice that one column moved, which is then named first.
            cells = strongest_first(step.scores[index, cohort, columns] > score_at(OFF_RATE)) + cells
        above_threshold = step.fused[index, cohort, columns] > baseline.false_alert_curve.once
        return cells + strongest_first(discovered[cohort, columns] & above_threshold)

    def _rank_cohorts(self, cells: list[Cell], discovered: Bools) -> list[Cell]:
        """Returns one signal's cells, with the discovered cohorts that move the same way."""
        step, index = self.window.step, self.window.index
        _, signal = cells[0]
        trend = step.trend[index]
        same_direction = trend[:, signal] * trend[cells[0]] > 0
        drifting = set(cells)
        drifting |= {
            (int(cohort), signal) for cohort in np.flatnonzero(discovered[:, signal] & same_direction)
        }

        whole = (0, signal)
        parts = sorted(drifting - {whole}, key=lambda cell: (-self.strength(cell), cell))
        if not step.scored[index, *whole]:
            return parts
        if self._is_widespread(parts, signal):
            return [whole, *parts]
        return [*parts, whole] if whole in drifting else parts

    def _is_widespread(self, parts: list[Cell], signal: int) -> bool:
        """Returns whether the whole model moved, and not only the cohorts of `parts`."""
        if not parts:
            return True
        step, index, cohort_index = self.window.step, self.window.index, self.window.cohort_index
        leading_cohort, _ = parts[0]
        against_anchor = step.by_reference[ANCHOR]

        rows = against_anchor.comparison.rows[index, :, signal]
        has_nearly_all_rows = rows[leading_cohort] > tuning.SOLE_RELEASE_SHARE * rows[0] > 0
        if cohort_index.releases[leading_cohort] and has_nearly_all_rows:
            return True
        if step.reference[index, leading_cohort, signal] == PEERS:
            return False

        split = cohort_index.members(cohort_index.splits[leading_cohort])
        drifting = np.isin(split, [cohort for cohort, _ in parts]).sum()
        if drifting >= max(tuning.WIDESPREAD_SHARE * step.scored[index, split, signal].sum(), 2):
            return True
        if len(split) > 2:
            # The others may not be discovered yet, although nearly all of them move the same way.
            moves = against_anchor.trend[index, :, against_anchor.leader[index, leading_cohort, signal]]
            aligned_moves = moves[split] * np.sign(moves[leading_cohort])
            lagging_move = np.quantile(aligned_moves, tuning.LAGGING_QUANTILE, method="lower")
            if lagging_move > tuning.LAGGING_MOVE_SHARE * abs(moves[leading_cohort]):
                return True
        return self.strength((0, signal)) > self.strength(parts[0]) + tuning.WHOLE_MODEL_MARGIN
