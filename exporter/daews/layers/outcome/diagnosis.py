"""Tells label drift from concept drift, from the recent labels of the cohort that leads an episode.

A shift of the prior multiplies the odds of each class by the same factor in every row. If such factors
explain what the labels did, it is label drift; what they cannot explain is concept drift.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import polars as pl
import scipy

from daews.arrays import Floats, ratio, shares, widen
from daews.checkpoint import component
from daews.checkpoint.component import Axes, Component
from daews.config.schema import Model
from daews.episodes import disclosure, wording
from daews.episodes.episode import Diagnosis, Episode
from daews.episodes.wording import number, percent
from daews.layers.outcome.columns import COHORT, ESTIMATE, LABEL, PREDICTED
from daews.layers.outcome.estimation.calibration_curve import log_odds
from daews.layers.outcome.estimation.expectation import ClassExpectation, Expectation, NumericExpectation
from daews.layers.outcome.records import RecentLabelsRecord
from daews.layers.outcome.tuning import LABEL_MEMORY, LARGEST_RESIDUAL, LOG_ODDS_BANDS, UNEXPLAINED_SHARE
from daews.windows.grid import WINDOW


def summarised(episode: Episode, evidence: str = "Outcome") -> Episode:
    """Begins with the kind of evidence, so that every notification says it."""
    return wording.summarised(episode, before=f"{evidence} evidence. ")


@dataclass(frozen=True)
class OutcomeDiagnosis:
    diagnosis: Diagnosis
    text: str
    observed: float
    expected: float
    public_text: str | None = None  # if it differs


@dataclass
class RecentLabels(Component, record=RecentLabelsRecord):
    """Sums over each cohort's recent labelled rows, in which older windows fade."""

    sums: Annotated[Floats, Axes(component.COHORT)] = field(default_factory=lambda: np.empty((0, 0)))

    def add(self, rows: pl.DataFrame, first: int, end: int, expectation: Expectation, cohorts: int) -> None:
        """Takes in the windows from `first` up to `end`."""
        rows = rows.filter(pl.col(WINDOW).is_between(first, end, "left"))
        weights, cohort = LABEL_MEMORY ** (end - 1.0 - rows[WINDOW].to_numpy()), rows[COHORT].to_numpy()
        if isinstance(expectation, NumericExpectation):
            new = np.array(
                [np.bincount(cohort, weights * each, cohorts) for each in _numeric_terms(rows, expectation)]
            ).T
        else:
            new = _class_counts(rows, expectation, weights, cohorts)
        fits = self.sums.shape[1:] == new.shape[1:]
        self.sums = new + (widen(self.sums, cohorts) * LABEL_MEMORY ** (end - first) if fits else 0)

    def is_broad(self, named: list[int]) -> bool:
        """Whether the rows outside these cohorts of one split moved as they did, at least half as far."""
        inside = self.sums[named].sum(axis=0)
        (_, inside_gaps), (rows, outside_gaps) = _gaps(inside), _gaps(self.sums[0] - inside)
        return (
            bool(outside_gaps @ inside_gaps > inside_gaps @ inside_gaps / 2) if rows >= 1 else len(named) > 1
        )

    def diagnose(self, cohort: int, expectation: Expectation, model: Model) -> OutcomeDiagnosis:
        if isinstance(expectation, NumericExpectation):
            return _diagnose_numeric(self.sums[cohort])
        return _diagnose_classes(self.sums[cohort], expectation, model)


def _gaps(sums: Floats) -> tuple[float, Floats]:
    """The rows, and how far the mean label and the loss are from what was expected."""
    if sums.ndim == 1:
        return sums[0], np.array([ratio(sums[1], sums[0]), ratio(sums[-2], sums[-1], 1) - 1])
    gaps, rows = (sums[0] - sums[1]).sum(axis=1), float(sums[0].sum())
    return rows, ratio(np.append(gaps.sum(axis=0), np.trace(gaps)), rows)


def _numeric_terms(rows: pl.DataFrame, expectation: NumericExpectation) -> list[Floats]:
    """The quantities whose sums `_diagnose_numeric` reads, for each row."""
    forward, labels = (
        expectation.residuals(rows).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL),
        rows[LABEL].to_numpy(),
    )
    losses = np.abs(labels - rows[PREDICTED].to_numpy()), rows[ESTIMATE].to_numpy()
    centre, scale = rows[expectation.column].to_numpy().T
    return [
        np.ones(rows.height),
        forward,
        expectation.reversed_residuals(rows),
        labels,
        centre + scale * expectation.mean,
        *losses,
    ]


def _diagnose_numeric(sums: Floats) -> OutcomeDiagnosis:
    forward, backward, mean, usual, error, estimate = ratio(sums[1:], sums[0]).tolist()
    level = f"the mean label is {number(mean)}, against {number(usual)} expected"
    if abs(backward) < abs(forward) / 2 and abs(forward) > abs(error / (estimate or 1) - 1) / 2:
        return OutcomeDiagnosis("label", f"{level} from the predictions", mean, usual)
    text = f"MAE is {number(error)}, against {number(estimate)} expected from the inputs, and {level}"
    return OutcomeDiagnosis("concept", text, error, estimate)


def _class_counts(rows: pl.DataFrame, classes: ClassExpectation, weights: Floats, cohorts: int) -> Floats:
    """Weighted counts of labels, as [cohort, observed or expected, predicted class, band, class]."""
    count, bands = len(classes.names), LOG_ODDS_BANDS if classes.binary else 1
    chances = rows[classes.column].to_numpy()
    band = (log_odds(chances[:, -1].astype(float)) + LOG_ODDS_BANDS / 2).clip(0, bands - 1).astype(np.intp)
    cell = (rows[COHORT].to_numpy() * count + classes.predicted(rows)) * bands + band
    cells = cohorts * count * bands
    observed = np.bincount(cell * count + classes.actual(rows), weights, cells * count)
    expected = np.array([np.bincount(cell, weights * each, cells) for each in chances.T]).T
    shape = (cohorts, count, bands, count)
    return np.stack([observed.reshape(shape), expected.reshape(shape)], axis=1).astype(np.float32)


def _diagnose_classes(tables: Floats, classes: ClassExpectation, model: Model) -> OutcomeDiagnosis:
    size = max(float(tables[0].sum()), 1e-9)
    observed, expected = tables.astype(float).reshape(2, -1, len(classes.names))
    # Iterative proportional fitting finds the factors of the odds that explain the labels best.
    tilted = expected
    for _ in range(100):
        tilted = tilted * ratio(observed.sum(axis=0), tilted.sum(axis=0))
        tilted = shares(tilted) * observed.sum(axis=1, keepdims=True)
    degrees_of_freedom = max(np.minimum(tilted, 1).sum() - observed.any(axis=1).sum(), 1)
    deviance, unexplained = (_deviance(observed, each) - degrees_of_freedom for each in (expected, tilted))
    if unexplained < min(
        max(UNEXPLAINED_SHARE * deviance, 3 * np.sqrt(2 * degrees_of_freedom)), deviance / 2
    ):
        seen, usual = observed.sum(axis=0) / size, expected.sum(axis=0) / size
        most = 1 if classes.binary else int(np.argmax(seen - usual))
        name, share, usual_share = classes.names[most], float(seen[most]), float(usual[most])
        change = (
            f"is {percent(share)} of labels, against {percent(usual_share)} expected from the predictions"
        )
        assert model.label
        may_name = classes.binary or disclosure.may_name_category(
            model, model.label.column, name, usual_share, size
        )
        public_text = None if may_name else f"one class {change}"
        return OutcomeDiagnosis("label", f"{name} {change}", share, usual_share, public_text)
    accuracy, estimate = (float(np.trace(table.sum(axis=1))) / size for table in tables)
    text = f"accuracy is {accuracy:.1%}, against {estimate:.1%} expected from the inputs"
    return OutcomeDiagnosis("concept", text, accuracy, estimate)


def _deviance(observed: Floats, expected: Floats) -> float:
    """Scaled for the fading weights, whose squares sum to less than they do."""
    return float(
        2 * (1 + LABEL_MEMORY) * scipy.special.xlogy(observed, observed / np.maximum(expected, 1e-9)).sum()
    )
