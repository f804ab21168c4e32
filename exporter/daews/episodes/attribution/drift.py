"""Decides which drifting cells and crossed boundaries are one change, and describes it as an episode."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daews.arrays import Floats
from daews.config.schema import Derived, Model
from daews.drift.fusion import confidence
from daews.drift.signals import SignalKind
from daews.episodes import disclosure, tuning, wording
from daews.episodes.attribution.crossed_boundary import boundary_finding
from daews.episodes.attribution.drift_findings import DriftingCell, DriftWindow
from daews.episodes.attribution.drift_ranking import CellRanking
from daews.episodes.boundary_periods import BoundaryPeriods
from daews.episodes.episode import Diagnosis, Episode, Finding, instant
from daews.episodes.tracker import ALERTING_LEVEL, Cell, OpenEpisode, cells_for_findings
from daews.levels.boundaries import Crossings, Reading, quantity
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.basis import Basis

_BOUNDARY_LEVEL = 4
_BOUNDARY_STRENGTH = 1e3  # above that of any signal


@dataclass(frozen=True)
class DriftAttribution:
    """The second number of a cell counts the drift signals and, after them, the model's boundaries."""

    model: Model
    basis: Basis
    cohort_index: CohortIndex
    drift_window: DriftWindow | None  # none without a reference
    crossings: Crossings
    boundary_periods: BoundaryPeriods
    readings: dict[str, Reading]  # of the quantities that have a boundary
    public_quantities: Container[str]  # those whose values a reader without a token may see
    usable: Floats  # [cohort]: the share of usable values
    index: int  # the window's negative index in the step
    window_number: int  # counted from the model's first window
    open_episodes: list[OpenEpisode]
    start: int
    end: int

    def strength(self, cell: Cell) -> float:
        if drifting := self._drifting(cell):
            return CellRanking(drifting.window).strength(cell)
        cohort, _ = cell
        return _BOUNDARY_STRENGTH + 1 if cohort else _BOUNDARY_STRENGTH  # a cohort says more than `all`

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        cohort, signal = cell
        drifting = self._drifting(cell)
        first_named = self._drifting(to.named[0]) if to.named else None
        same_feature = not self.model.siblings(self._feature(cell)).isdisjoint(to.episode.features) or any(
            signal == member_signal for _, member_signal in to.members
        )
        if not drifting:
            # A boundary pages someone, so it never takes the name of another cohort or feature.
            return same_feature and (to.lead in (0, cohort) or cohort == 0 or first_named is None)

        if isinstance(self.model, Derived) and self.model.one_subject:
            same_feature = True
        shares_rows = self.cohort_index.overlap(cohort, to.lead) or any(
            cohort == named_cohort for named_cohort, _ in to.named
        )
        if same_feature and (shares_rows or len(to.episode.cohorts) > 1):
            return True
        if drifting.signal.column is None and shares_rows:
            return True  # whatever moves a column moves the joint signals too
        if first_named and not (
            self._could_cause(first_named, drifting) and self._could_cause(drifting, first_named)
        ):
            return False
        return (same_feature or shares_rows) and self._began_by(drifting, to.raised + 1)

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        return self._describe(self._ranked(cells, episode_id, level), cells, episode_id, level)

    def describe_in_order(
        self, cells: list[Cell], episode_id: str, level: int
    ) -> tuple[Episode, list[Cell], int]:
        """Names these cells as they are given, although the whole model may have drifted before them."""
        return self._describe(cells, cells, episode_id, level)

    def _describe(
        self, named: list[Cell], cells: list[Cell], episode_id: str, level: int
    ) -> tuple[Episode, list[Cell], int]:
        cohorts = self.cohort_index.names_to_report([cohort for cohort, _ in named])
        findings = self._findings(named)
        leading = self._drifting(named[0])
        diagnosis = self._diagnosis(named)
        layers = wording.distinct(
            drifting.signal.layer for drifting in map(self._drifting, named) if drifting
        )
        features = [*(finding.feature for finding in findings), *map(self._feature, named)]
        episode = Episode(
            id=episode_id,
            model=self.model.name,
            kind="drift",
            level=level,
            diagnosis=diagnosis,
            layers=layers or ["observable"],
            cohorts=cohorts,
            public_cohorts=disclosure.public_cohorts(self.model, self.cohort_index, cohorts),
            features=wording.distinct(features),
            raised_at=instant(self.end),
            since=instant(leading.since if leading else self.start),
            summary="",
            next_step=wording.NEXT_STEPS[diagnosis] if level >= ALERTING_LEVEL else wording.WEAK_STEP,
            onset=leading.onset if leading else None,
            confidence=self._confidence(max(cells, key=self.strength)),
            evidence=findings,
        )
        leading_cohort, _ = named[0]
        return wording.summarised(episode), named, leading_cohort

    @cached_property
    def _signal_count(self) -> int:
        return len(self.drift_window.baseline.anchor.signals) if self.drift_window else 0

    def _drifting(self, cell: Cell) -> DriftingCell | None:
        """Returns none for the cell of a boundary."""
        if self.drift_window and cell[1] < self._signal_count:
            return DriftingCell(self.drift_window, cell)
        return None

    def _feature(self, cell: Cell) -> str | None:
        if drifting := self._drifting(cell):
            return drifting.signal.column
        cohort, boundary = cell[0], cell[1] - self._signal_count
        labels = self.readings[quantity(self.model.boundaries[boundary])].labels
        if "feature" not in labels:
            return None
        series = int(self.crossings.series[self.index, cohort, boundary])
        return labels["feature"][series] or None

    def _began_by(self, drifting: DriftingCell, window_number: int) -> bool:
        return self.window_number - drifting.windows_ago <= window_number

    def _could_cause(self, cause: DriftingCell, effect: DriftingCell) -> bool:
        """A new mix cannot move the cohorts of its own split, nor `all` if that is summed from them."""
        if cause.signal.sort != SignalKind.MIX or effect.signal.sort == SignalKind.MIX:
            return True
        split_of_mix = self.cohort_index.splits[cause.signal.cohorts[0]]
        split_of_effect = max(self.cohort_index.splits[effect.cohort], 0)  # `all` counts as the first split
        return bool(split_of_effect != split_of_mix)

    def _ranked(self, cells: list[Cell], episode_id: str, level: int) -> list[Cell]:
        if level >= _BOUNDARY_LEVEL:
            return sorted(cells, key=lambda cell: (-self.strength(cell), cell))
        assert self.drift_window
        reported_elsewhere: list[Cell] = []
        for other in self.open_episodes:
            if other.episode.id != episode_id and other.episode.level >= ALERTING_LEVEL:
                reported_elsewhere += filter(self._drifting, other.members)
        ranked = CellRanking(self.drift_window).rank(cells, reported_elsewhere)
        ranked.sort(key=self._is_of_word_vectors)  # A length, a script or a share of new words says more.
        # Where an input moved too, it is the cause and the prediction is the effect.
        inputs = [cell for cell in ranked if self._feature(cell) in self.model.features]
        if inputs and self._feature(ranked[0]) in self.model.outputs:
            return [*inputs, *(cell for cell in ranked if cell not in inputs)]
        return ranked

    def _is_of_word_vectors(self, cell: Cell) -> bool:
        drifting = self._drifting(cell)
        return bool(
            drifting
            and drifting.signal.column in self.model.texts
            and drifting.signal.sort != SignalKind.COLUMN
        )

    def _findings(self, named: list[Cell]) -> list[Finding]:
        findings: list[Finding] = []
        for cell in cells_for_findings(named, wording.MOST_FINDINGS):
            drifting = self._drifting(cell)
            if not drifting:
                findings.append(self._boundary_finding(cell))
            elif drifting.signal.column:
                findings.append(drifting.finding(drifting.signal.column))
            elif not findings:  # a joint signal is described only where no column explains it
                findings += map(drifting.finding, self._dependent_columns(drifting))
        return findings

    def _dependent_columns(self, drifting: DriftingCell) -> list[str]:
        """Returns the columns of the pairs whose correlation changed the most."""
        joint = self.basis.joint
        assert joint
        gaps = drifting.window.step.dependence_gaps[self.index, drifting.cohort]
        pairs = np.argsort(-gaps, kind="stable")[: tuning.DEPENDENT_PAIRS]
        pairs = pairs[gaps[pairs] >= gaps[pairs[0]] * tuning.DEPENDENT_PAIR_SHARE]
        random_features = joint.pairs[:, pairs].T.ravel()
        numeric_columns = [joint.columns[feature % len(joint.columns)] for feature in random_features]
        return wording.distinct(self.basis.names[self.basis.numeric[column]] for column in numeric_columns)

    def _boundary_finding(self, cell: Cell) -> Finding:
        cohort, position = cell[0], cell[1] - self._signal_count
        boundary = self.model.boundaries[position]
        quantity_name = boundary.quantity.removeprefix("daews_").removeprefix("feature_").replace("_", " ")
        finding = boundary_finding(
            boundary,
            float(self.crossings.values[self.index, cohort, position]),
            self.boundary_periods.period(self.model, cohort, position, self.end),
            cohort=self.cohort_index.names[cohort],
            signal=quantity(boundary),
            name=f"{quantity_name} of {boundary.check}" if boundary.check else quantity_name,
            feature=self._feature(cell),
            value_is_public=quantity(boundary) in self.public_quantities,
        )
        return wording.without_values(finding) if finding.feature in self.model.hidden else finding

    def _diagnosis(self, named: list[Cell]) -> Diagnosis:
        leading = self._drifting(named[0])
        if not leading:
            return "boundary"
        if leading.signal.sort == SignalKind.MIX:
            return "cohort_mix"
        if leading.signal.layer == "latent" and leading.signal.column not in self.model.texts:
            return "representation"
        columns = set(map(self._feature, named)) - {None}
        return "prediction" if columns and columns <= self.model.outputs.keys() else "covariate"

    def _confidence(self, cell: Cell) -> float | None:
        drifting = self._drifting(cell)
        if not drifting:
            return None
        step, position = drifting.window.step, drifting.position
        usable = self.usable[drifting.cohort]
        index = confidence(
            step.smoothed[position], step.agreement[position], step.uncertainty[position], usable
        )
        return round(float(index), 4)
