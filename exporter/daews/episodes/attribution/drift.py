"""Decides which drifting cells are one change, and names the cohorts and features responsible."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daews.arrays import Floats
from daews.config.schema import Derived, Model
from daews.drift.baseline import ANCHOR, PEERS
from daews.drift.calibration.budget import score_at
from daews.drift.fusion import confidence
from daews.drift.signals import SignalKind
from daews.drift.tuning import OFF_RATE
from daews.episodes import disclosure, wording
from daews.episodes.attribution.crossed_boundary import boundary_finding
from daews.episodes.attribution.drift_findings import DriftingCell, DriftWindow
from daews.episodes.episode import Diagnosis, Episode, Finding, instant
from daews.episodes.tracker import Cell, OpenEpisode
from daews.levels.boundaries import Crossings, Reading, quantity
from daews.levels.false_discoveries import benjamini_hochberg
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.basis import Basis

_FALSE_NAMES = 0.02
_BROAD = 0.6  # of a split's cohorts
_RESCALED = "(on the scale of the reference's release)"


@dataclass(frozen=True)
class DriftAttribution:
    """Cells are the drift signals and, after them, the boundaries."""

    model: Model
    basis: Basis
    cohort_index: CohortIndex
    moment: DriftWindow | None  # none without a reference
    crossings: Crossings
    readings: dict[str, Reading]
    public_quantities: Container[str]
    usable: Floats  # [cohort]
    window: int  # in the step, as a negative index
    number: int  # counted from the model's first
    opened: list[OpenEpisode]
    start: int
    end: int

    @cached_property
    def _signals(self) -> int:
        return len(self.moment.drift.anchor.signals) if self.moment else 0

    def _change(self, cell: Cell) -> DriftingCell | None:
        return DriftingCell(self.moment, cell) if self.moment and cell[1] < self._signals else None

    def _feature(self, cell: Cell) -> str | None:
        if change := self._change(cell):
            return change.signal.column
        boundary = cell[1] - self._signals
        labels = self.readings[quantity(self.model.boundaries[boundary])].labels
        return (
            labels["feature"][self.crossings.series[self.window, cell[0], boundary]] or None
            if "feature" in labels
            else None
        )

    def strength(self, cell: Cell) -> float:
        if not (change := self._change(cell)):
            return 1e3 + (cell[0] > 0)
        step, at = change.moment.step, (self.window, *cell)
        # Evidence is capped, so among strong cells the size of the score decides.
        return float(
            min(step.fused[at], change.moment.drift.false_alert_curve.once + 2)
            + 3 * np.log1p(abs(step.trend[at]))
        )

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        overlap = self.cohort_index.overlap(cell[0], to.lead) or any(
            cell[0] == cohort for cohort, _ in to.named
        )
        same = self._feature(cell) in to.episode.features or any(cell[1] == at for _, at in to.members)
        change, first = self._change(cell), self._change(to.named[0]) if to.named else None
        if not change:  # a boundary pages, so it never takes the name of another cohort or feature
            return same and (to.lead in (0, cell[0]) or cell[0] == 0 or first is None)
        same |= isinstance(self.model, Derived) and self.model.one_subject
        if same and (overlap or len(to.episode.cohorts) > 1):
            return True
        if change.signal.column is None and overlap:
            return True  # whatever moves a column moves the joint signals too
        if first and not (self._could_follow(change, first) and self._could_follow(first, change)):
            return False
        return (same or overlap) and self.number - change.windows_ago <= to.raised + 1

    def _could_follow(self, change: DriftingCell, cause: DriftingCell) -> bool:
        """A new mix cannot move its own split's cohorts, nor `all` if that is summed from them."""
        if cause.signal.sort != SignalKind.MIX or change.signal.sort == SignalKind.MIX:
            return True
        return (
            max(self.cohort_index.splits[change.cell[0]], 0)
            != self.cohort_index.splits[cause.signal.cohorts[0]]
        )

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        named = (
            self._ranked(cells, episode_id)
            if level < 4
            else sorted(cells, key=lambda cell: (-self.strength(cell), cell))
        )
        cohorts = self.cohort_index.blamed([cohort for cohort, _ in named])
        findings = self._findings(named)
        change = self._change(named[0])
        diagnosis = self._diagnosis(named)
        episode = Episode(
            id=episode_id,
            model=self.model.name,
            kind="drift",
            level=level,
            diagnosis=diagnosis,
            layers=wording.distinct(each.signal.layer for each in map(self._change, named) if each)
            or ["observable"],
            cohorts=cohorts,
            public_cohorts=disclosure.public_cohorts(self.model, self.cohort_index, cohorts),
            features=wording.distinct(
                [*(finding.feature for finding in findings), *map(self._feature, named)]
            ),
            raised_at=instant(self.end),
            since=instant(change.since if change else self.start),
            summary="",
            next_step=wording.NEXT_STEPS[diagnosis] if level > 1 else wording.WEAK_STEP,
            onset=change.onset if change else None,
            confidence=self._confidence(max(cells, key=self.strength)),
            evidence=findings,
        )
        return wording.summarised(episode), named, named[0][0]

    def _ranked(self, cells: list[Cell], episode_id: str) -> list[Cell]:
        """The cells, and those of their signals that Benjamini-Hochberg selects; most responsible first."""
        assert self.moment
        step, signals = self.moment.step, self.moment.drift.anchor.signals
        scores, trend = step.scores[self.window], step.trend[self.window]
        selected = benjamini_hochberg(
            np.exp(-step.fused[self.window]), step.scored[self.window], _FALSE_NAMES
        )
        for other in self.opened:
            if other.episode.id != episode_id and other.episode.level >= 2:
                for member in (cell for cell in other.members if cell[1] < self._signals):
                    selected[member] = False  # it has been told of
        cells = sorted(
            cells,
            key=lambda cell: (
                signals.sorts[cell[1]] != SignalKind.MIX,
                signals.joint[cell[1]],
                -self.strength(cell),
            ),
        )
        if signals.joint[cells[0][1]]:
            # A joint signal can be first to notice that one column moved.
            moved = np.flatnonzero(scores[cells[0][0], : signals.columns] > score_at(OFF_RATE))
            cells = (
                sorted(((cells[0][0], int(column)) for column in moved), key=self.strength, reverse=True)
                + cells
            )
        # Columns of the same cohort that are as unusual, but are held back for now, are part of the change.
        cohort, columns = cells[0][0], slice(0, signals.columns)
        fused = step.fused[self.window, cohort, columns]
        unusual = np.flatnonzero(
            selected[cohort, columns] & (fused > self.moment.drift.false_alert_curve.once)
        )
        cells += sorted(((cohort, int(at)) for at in unusual), key=self.strength, reverse=True)
        ranked: list[Cell] = []
        for signal in dict.fromkeys(signal for _, signal in cells):
            own = [cell for cell in cells if cell[1] == signal]
            alike = selected[:, signal] & (trend[:, signal] * trend[own[0]] > 0)
            together = {*own, *((int(cohort), signal) for cohort in np.flatnonzero(alike))}
            parts = sorted(together - {(0, signal)}, key=lambda cell: (-self.strength(cell), cell))
            whole = [(0, signal)] if step.scored[self.window, 0, signal] else []
            ranked += (
                whole + parts
                if self._is_broad(parts, signal)
                else parts + [cell for cell in whole if cell in together]
            )
        return ranked or cells

    def _is_broad(self, parts: list[Cell], signal: int) -> bool:
        """Whether the whole model moved, and not a few cohorts."""
        assert self.moment
        step = self.moment.step
        if not parts:
            return True
        if self.cohort_index.releases[parts[0][0]]:
            rows = step.views[ANCHOR].comparison.rows[self.window, :, signal]
            if (
                rows[parts[0][0]] > 0.95 * rows[0] > 0
            ):  # the only release is no part of the traffic, but all of it
                return True
        if step.reference[self.window, *parts[0]] == PEERS:
            return False
        members = self.cohort_index.members(self.cohort_index.splits[parts[0][0]])
        hit = np.isin(members, [cohort for cohort, _ in parts]).sum()
        most = hit >= max(_BROAD * step.scored[self.window, members, signal].sum(), 2)
        anchor = step.views[ANCHOR]
        moves = anchor.trend[self.window, :, anchor.leader[self.window, *parts[0]]]
        # Others may not be selected yet, but even the least of them is moving the same way.
        along = len(members) > 2 and np.quantile(
            moves[members] * np.sign(moves[parts[0][0]]), 0.2, method="lower"
        ) > 0.4 * abs(moves[parts[0][0]])
        return bool(most or along or self.strength((0, signal)) > self.strength(parts[0]) + 1)

    def _findings(self, named: list[Cell]) -> list[Finding]:
        """Each signal's strongest cell comes before any signal's second."""
        firsts = {cell[1]: cell for cell in reversed(named)}
        findings: list[Finding] = []
        for cell in sorted(named, key=lambda cell: firsts[cell[1]] != cell)[: wording.MOST_FINDINGS]:
            if not (change := self._change(cell)):
                findings.append(self._crossing(cell))
            elif change.signal.column:
                findings.append(change.finding(change.signal.column))
            elif not findings:
                findings += [change.finding(column) for column in self._entangled(cell[0])]
        findings = [
            wording.with_text(each, f"{each.text} {_RESCALED}", f"{each.public_text} {_RESCALED}")
            if each.reference and each.feature in self.model.per_release
            else each
            for each in findings
        ]
        return [_veiled(each) if each.feature in self.model.hidden else each for each in findings]

    def _entangled(self, cohort: int) -> list[str]:
        """The columns whose dependence changed most."""
        assert self.moment and self.basis.joint
        joint, blame = self.basis.joint, self.moment.step.dependence_gaps[self.window, cohort]
        worst = np.argsort(-blame, kind="stable")[:3]
        waves = joint.pairs[:, worst[blame[worst] >= blame[worst[0]] / 2]].T.ravel()
        return wording.distinct(
            self.basis.names[self.basis.numeric[joint.columns[wave % len(joint.columns)]]] for wave in waves
        )

    def _crossing(self, cell: Cell) -> Finding:
        at = cell[1] - self._signals
        boundary, value = self.model.boundaries[at], float(self.crossings.values[self.window, cell[0], at])
        quantity_name = boundary.quantity.removeprefix("daews_").removeprefix("feature_").replace("_", " ")
        return boundary_finding(
            boundary,
            value,
            cohort=self.cohort_index.names[cell[0]],
            signal=quantity(boundary),
            name=" of ".join(filter(None, [quantity_name, boundary.check])),
            feature=self._feature(cell),
            value_is_public=quantity(boundary) in self.public_quantities,
        )

    def _diagnosis(self, named: list[Cell]) -> Diagnosis:
        if not (change := self._change(named[0])):
            return "boundary"
        if change.signal.sort == SignalKind.MIX:
            return "cohort_mix"
        if change.signal.layer == "latent":
            return "representation"
        predicted = self.model.prediction.column if self.model.prediction else ""
        return "prediction" if set(map(self._feature, named)) - {None} == {predicted} else "covariate"

    def _confidence(self, cell: Cell) -> float | None:
        if not (change := self._change(cell)):
            return None
        step, at = change.moment.step, (self.window, *cell)
        return round(
            float(
                confidence(step.smoothed[at], step.agreement[at], step.uncertainty[at], self.usable[cell[0]])
            ),
            4,
        )


def _veiled(finding: Finding) -> Finding:
    """Of a sensitive column, only the size of the change is told."""
    size = "crossed a boundary" if finding.effect is None else f"changed by {abs(finding.effect):.2f} sd"
    hidden = dict.fromkeys(("expected", "observed", "histogram"))
    return wording.with_text(finding, f"{size} (its values are sensitive)", None, **hidden)
