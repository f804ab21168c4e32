"""Writes down what the engine knew when an episode reached its level."""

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
from daews.windows.sampling import Sampler, in_cohorts, row_hashes

_MOST_SIGNALS = 8
_MOST_FEATURES = 12
_FEW_ROWS, _MORE_ROWS = 10, 30
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class Provenance:
    config_hash: str
    reference_version: int | None
    sampler: Sampler
    first: int  # the step's first window, as the sampler's rows number it


@dataclass(frozen=True)
class EvidenceRecorder:
    """Windows are negative indices into the step."""

    model: Model
    cohort_index: CohortIndex
    evaluated: ScoredWindows
    before: LevelState | None  # of the drift signals, as the step began
    provenance: Provenance

    def record(self, opened: OpenEpisode, window: int, *, is_drifting: bool) -> Evidence:
        """`is_drifting` says that the leading cohort has a level of drift."""
        episode, step = opened.episode, self.evaluated.drift
        cells = [
            cell
            for cell in dict.fromkeys([*opened.named, *opened.members])
            if episode.kind == "drift"
            and step
            and cell[1] < step.scores.shape[2]
            and step.scored[window, *cell]
        ]
        signals = [self._signal(cell, window) for cell in cells[:_MOST_SIGNALS]]
        rows = self._rows(self.cohort_index.names[opened.lead], window)
        versions = rows[VERSION].drop_nulls().mode().sort() if VERSION in rows else pl.Series()
        return Evidence(
            level=episode.level,
            reference_version=self.provenance.reference_version,
            config_hash=self.provenance.config_hash,
            model_version=versions[0][:_LONGEST_TEXT] if len(versions) else None,
            calibration=self.evaluated.baseline.calibration,
            usable=_short(self.evaluated.quality.usable[window, opened.lead]),
            uncertainty=signals[0].uncertainty if signals else None,
            agreement=signals[0].agreement if signals else None,
            signals=signals,
            rows=self._slice(rows, episode, _MORE_ROWS if is_drifting else _FEW_ROWS),
        )

    def _signal(self, cell: Cell, window: int) -> SignalEvidence:
        step, drift, at = self.evaluated.drift, self.evaluated.baseline.drift, (window, *cell)
        assert step and drift and self.before
        view, thresholds = step.views[step.reference[at]], drift_thresholds(self.model)
        powers = np.array([2 if each.squared else 1 for each in drift.detectors.distances])
        raw = [*view.distances[at] ** powers, *view.sequential_statistics[at]]
        anchor, local, peers = step.deviations[at]
        so_far = (slice(len(step.scores) + window + 1), *cell)
        scores = np.append(step.scores[so_far][step.scored[so_far]][::-1], self.before.scores[:, *cell])
        scores = scores[scores != UNSEEN][: thresholds.k]
        threshold = thresholds.breach[self._is_emerging(scores)]
        return SignalEvidence(
            cohort=self.cohort_index.names[cell[0]],
            signal=drift.anchor.signals.each[cell[1]].name,
            against="anchor" if step.reference[at] == ANCHOR else "peers",
            detectors={
                name: DetectorOutput(raw=_short(value), calibrated=_short(-np.expm1(-evidence)))
                for name, value, evidence in zip(drift.detector_names, raw, view.evidence[at], strict=True)
            },
            deviations=Deviations(
                anchor=_short(anchor), local=_short(local), peers=None if np.isnan(peers) else _short(peers)
            ),
            persistence=PersistenceEvidence(
                scores=list(map(_short, scores)),
                threshold=_short(threshold),
                breaches=int((scores > threshold).sum()),
                required=thresholds.q,
                smoothed=_short(step.smoothed[at]),
            ),
            agreement=_short(step.agreement[at]),
            uncertainty=_short(step.uncertainty[at]),
        )

    def _is_emerging(self, scores: np.ndarray) -> bool:
        thresholds = drift_thresholds(self.model)
        return bool((scores > thresholds.breach[1]).sum() >= thresholds.q)

    def _rows(self, cohort: str, window: int) -> pl.DataFrame:
        rows = self.provenance.sampler.held()
        if rows.is_empty():
            return rows
        number = self.provenance.first + len(self.evaluated.summary.rows) + window
        return rows.filter(rows[WINDOW] == number).filter(in_cohorts([cohort], self.model))

    def _slice(self, rows: pl.DataFrame, episode: Episode, count: int) -> list[dict[str, str | float | None]]:
        if rows.is_empty():
            return []
        model = self.model
        watched = [
            *episode.features[:_MOST_FEATURES],
            *([model.prediction.column] if model.prediction else []),
        ]
        sources = {
            model.timestamp or TIME: TIME,
            **{name: source for name, source in ((model.id, ID), (model.device, DEVICE)) if name},
            **{name: cohort_column(name) for name in model.cohorts},
            **{
                name: value_column(name)
                for name in watched
                if name in model.columns and model.columns[name].type != "embedding"
            },
        }
        shown = {name: source for name, source in sources.items() if name not in model.hidden}
        chosen = rows[row_hashes(rows).arg_sort().head(count)].sort(TIME, maintain_order=True)
        return [
            {name: _cell(source, row[source]) for name, source in shown.items()}
            for row in chosen.select(list(dict.fromkeys(shown.values()))).iter_rows(named=True)
        ]


def _cell(source: str, value: str | float | None) -> str | float | None:
    if source == TIME:
        return instant(int(value or 0)).isoformat()
    return value[:_LONGEST_TEXT] if isinstance(value, str) else value


def _short(value: float | np.floating) -> float:
    return float(f"{value:.6g}")
