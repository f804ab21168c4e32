"""Records what the detectors knew when an episode reached its level, with a sample of its rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.drift.baseline import ANCHOR, drift_thresholds
from daews.episodes.episode import Episode, instant
from daews.episodes.evidence import DetectorOutput, Deviations, Evidence, PersistenceEvidence, SignalEvidence
from daews.episodes.tracker import Cell, OpenEpisode
from daews.ingest.batch import DEVICE, ID, TIME, VERSION, cohort_column, value_column
from daews.levels.persistence import UNSEEN, LevelState
from daews.monitor.outputs.gauges import ScoredWindows
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.sampling import EVIDENCE_ROWS, Sampler, in_cohorts, row_hashes

_MOST_SIGNALS = 8
_MOST_FEATURES = 12
_ROWS_WITHOUT_DRIFT = 10
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class Provenance:
    """The config, the reference and the sampled rows behind a step."""

    config_hash: str
    reference_version: int | None
    sampler: Sampler
    first: int  # the step's first window, as the sampler's rows number it


@dataclass(frozen=True)
class EvidenceRecorder:
    """A window is given as a negative index into the step."""

    model: Model
    cohort_index: CohortIndex
    evaluated: ScoredWindows
    before: LevelState | None  # of the drift signals, as the step began
    provenance: Provenance

    def record(self, opened: OpenEpisode, window: int, *, is_drifting: bool) -> Evidence:
        """`is_drifting` says that the leading cohort has a level of drift."""
        episode = opened.episode
        cells = self._scored_cells(opened, window)
        signals = [self._signal_evidence(cell, window) for cell in cells[:_MOST_SIGNALS]]
        rows = self._sampled_rows(self.cohort_index.names[opened.lead], window)
        versions = rows[VERSION].drop_nulls().mode().sort() if VERSION in rows else pl.Series()
        return Evidence(
            level=episode.level,
            reference_version=self.provenance.reference_version,
            config_hash=self.provenance.config_hash,
            model_version=versions[0][:_LONGEST_TEXT] if len(versions) else None,
            calibration=self.evaluated.baseline.calibration,
            usable=_rounded(self.evaluated.quality.usable[window, opened.lead]),
            uncertainty=signals[0].uncertainty if signals else None,
            agreement=signals[0].agreement if signals else None,
            signals=signals,
            rows=self._rows_to_show(rows, episode, EVIDENCE_ROWS if is_drifting else _ROWS_WITHOUT_DRIFT),
        )

    def _scored_cells(self, opened: OpenEpisode, window: int) -> list[Cell]:
        """Returns the episode's cells that have a drift score. Those of checks and boundaries have none."""
        step = self.evaluated.drift
        if opened.episode.kind != "drift" or not step:
            return []
        scored = step.scored[window]
        cells = dict.fromkeys([*opened.named, *opened.members])
        return [cell for cell in cells if cell[1] < scored.shape[1] and scored[cell]]

    def _signal_evidence(self, cell: Cell, window: int) -> SignalEvidence:
        step, drift, position = self.evaluated.drift, self.evaluated.baseline.drift, (window, *cell)
        assert step and drift
        cohort, signal = cell
        reference = int(step.reference[position])
        found = step.by_reference[reference]
        raw = [*drift.detectors.unrooted(found.distances[position]), *found.sequential_statistics[position]]
        detectors = {
            name: DetectorOutput(raw=_rounded(value), calibrated=_rounded(-np.expm1(-evidence)))
            for name, value, evidence in zip(drift.detector_names, raw, found.evidence[position], strict=True)
        }
        anchor, local, peers = step.deviations[position]
        return SignalEvidence(
            cohort=self.cohort_index.names[cohort],
            signal=drift.anchor.signals.each[signal].name,
            against="anchor" if reference == ANCHOR else "peers",
            detectors=detectors,
            deviations=Deviations(
                anchor=_rounded(anchor),
                local=_rounded(local),
                peers=None if np.isnan(peers) else _rounded(peers),
            ),
            persistence=self._persistence_evidence(cell, window),
            agreement=_rounded(step.agreement[position]),
            uncertainty=_rounded(step.uncertainty[position]),
        )

    def _persistence_evidence(self, cell: Cell, window: int) -> PersistenceEvidence:
        """Returns the cell's last k scores, beside the threshold of the level that they reach."""
        step, thresholds = self.evaluated.drift, drift_thresholds(self.model)
        assert step and self.before
        so_far = (slice(len(step.scores) + window + 1), *cell)
        newest_first = step.scores[so_far][step.scored[so_far]][::-1]
        scores = np.append(newest_first, self.before.scores[:, *cell])
        scores = scores[scores != UNSEEN][: thresholds.k]
        weak, emerging = thresholds.breach
        threshold = emerging if (scores > emerging).sum() >= thresholds.q else weak
        return PersistenceEvidence(
            scores=list(map(_rounded, scores)),
            threshold=_rounded(threshold),
            breaches=int((scores > threshold).sum()),
            required=thresholds.q,
            smoothed=_rounded(step.smoothed[window, *cell]),
        )

    def _sampled_rows(self, cohort: str, window: int) -> pl.DataFrame:
        rows = self.provenance.sampler.held()
        if rows.is_empty():
            return rows
        number = self.provenance.first + len(self.evaluated.summary.rows) + window
        return rows.filter(rows[WINDOW] == number).filter(in_cohorts([cohort], self.model))

    def _rows_to_show(
        self, rows: pl.DataFrame, episode: Episode, count: int
    ) -> list[dict[str, str | float | None]]:
        if rows.is_empty():
            return []
        columns = self._columns_to_show(episode)
        # Rows are chosen by their hashes, so that every replica and every replay shows the same ones.
        chosen = rows[row_hashes(rows).arg_sort().head(count)].sort(TIME, maintain_order=True)
        return [
            {name: _shown_value(source, row[source]) for name, source in columns.items()}
            for row in chosen.select(list(dict.fromkeys(columns.values()))).iter_rows(named=True)
        ]

    def _columns_to_show(self, episode: Episode) -> dict[str, str]:
        """Maps the user's name of each column to its name in a batch. Sensitive columns are left out."""
        model = self.model
        columns = {model.timestamp or TIME: TIME}
        if model.id:
            columns[model.id] = ID
        if model.device:
            columns[model.device] = DEVICE
        for name in model.cohorts:
            columns[name] = cohort_column(name)
        watched = episode.features[:_MOST_FEATURES]
        if model.prediction:
            watched.append(model.prediction.column)
        for name in watched:
            if name in model.columns and not model.columns[name].is_list:
                columns[name] = value_column(name)
        return {name: source for name, source in columns.items() if name not in model.hidden}


def _shown_value(source: str, value: str | float | None) -> str | float | None:
    if source == TIME:
        return instant(int(value or 0)).isoformat()
    return value[:_LONGEST_TEXT] if isinstance(value, str) else value


def _rounded(value: float | np.floating) -> float:
    return float(f"{value:.6g}")
