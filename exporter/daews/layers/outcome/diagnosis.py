"""Tells label drift from concept drift, from the recent labels of the cohort that leads an episode.

A shift of the prior multiplies the odds of each class by the same factor in every row. If such factors
explain what the labels did, it is label drift; what they cannot explain is concept drift.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import scipy

from daews.arrays import Floats, ratio, shares, widen
from daews.checkpoint import component
from daews.checkpoint.component import Axes, Component
from daews.config.schema import Model
from daews.episodes import disclosure, wording
from daews.episodes.episode import Diagnosis, Episode, Finding
from daews.episodes.measurement import ComparedWith, Measurement, Statistic
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.sentences import against, rows_in_period
from daews.layers.outcome.estimation.expectation import ClassExpectation, Expectation, NumericExpectation
from daews.layers.outcome.label_sums import EXPECTED, OBSERVED, LabelSum, LabelSums
from daews.layers.outcome.records import RecentLabelsRecord
from daews.layers.outcome.tuning import LABEL_MEMORY, UNEXPLAINED_SHARE
from daews.windows.grid import Windows


def summarised(episode: Episode, evidence: str = "Outcome") -> Episode:
    """Begins with the kind of evidence, so that every notification says it."""
    return wording.summarised(episode, before=f"{evidence} evidence. ")


@dataclass(frozen=True)
class OutcomeDiagnosis:
    diagnosis: Diagnosis
    text: str
    public_text: str
    measurements: list[Measurement]  # the first shows the diagnosis

    def in_finding(self, finding: Finding) -> Finding:
        first = self.measurements[0]
        figures = {"observed": first.value, "expected": first.expected, "measurements": self.measurements}
        return wording.with_text(finding, self.text, self.public_text, histogram=None, **figures)


@dataclass
class RecentLabels(Component, record=RecentLabelsRecord):
    """Sums over each cohort's recent labelled rows."""

    # Older windows fade in these, which decide the diagnosis.
    sums: Annotated[Floats, Axes(component.COHORT)] = field(default_factory=lambda: np.empty((0, 0)))
    plain_sums: RecentSums = field(default_factory=RecentSums)  # for its figures, in the parts of LabelSum

    def add(self, labels: LabelSums, windows: Windows, first: int, end: int) -> None:
        """Takes in the windows from `first` up to `end`."""
        weights = LABEL_MEMORY ** (end - 1.0 - np.arange(first, end))
        new = np.tensordot(weights, labels.terms[first:end], 1).astype(labels.terms.dtype)
        cohorts = len(new)
        fits = self.sums.shape[1:] == new.shape[1:]
        self.sums = new + (widen(self.sums, cohorts) * LABEL_MEMORY ** (end - first) if fits else 0)
        self.plain_sums = RecentSums(
            self.plain_sums.sums if fits else []
        )  # a copy of this may hold the old one
        for window in range(first, end):
            start_and_end = int(windows.starts[window]), int(windows.ends[window])
            self.plain_sums.add(*start_and_end, [part[window] for part in labels.plain])

    def is_broad(self, named: list[int]) -> bool:
        """Whether the rows outside these cohorts of one split moved as they did, at least half as far."""
        inside = self.sums[named].sum(axis=0)
        (_, inside_gaps), (rows, outside_gaps) = _gaps(inside), _gaps(self.sums[0] - inside)
        return (
            bool(outside_gaps @ inside_gaps > inside_gaps @ inside_gaps / 2) if rows >= 1 else len(named) > 1
        )

    def diagnose(
        self, cohort: int, name: str, since: int, expectation: Expectation, model: Model
    ) -> OutcomeDiagnosis:
        """`name` is the cohort's. The figures are of the windows from `since`, if they have enough labels."""
        run = self.plain_sums.newest(
            lambda run: run.sums[0].start >= since,
            lambda run: bool(run.total(LabelSum.ROWS, cohort, 0) >= model.min_rows),
        )
        labels = _LabelFigures(model, run, cohort, name)
        if isinstance(expectation, NumericExpectation):
            return labels.of_numbers(is_label_drift=_is_shift_of_level(self.sums[cohort]))
        if _is_shift_of_prior(self.sums[cohort], expectation):
            return labels.of_class_shares(expectation)
        return labels.of_accuracy()


@dataclass(frozen=True)
class _LabelFigures:
    """Measures one cohort's labels in some windows, and puts them into words."""

    model: Model
    run: WindowRun
    cohort: int
    name: str

    def of_numbers(self, *, is_label_drift: bool) -> OutcomeDiagnosis:
        mean = self._measured(LabelSum.LABELS, 0, "mean", None, "predictions")
        level = f"the mean label is {', '.join(against(mean))}"
        if is_label_drift:
            return self._worded("label", level, [mean])
        error = self._measured(LabelSum.PERFORMANCE, 0, "quantity", "MAE", "inputs")
        return self._worded("concept", f"MAE is {', '.join(against(error))}, and {level}", [error, mean])

    def of_accuracy(self) -> OutcomeDiagnosis:
        accuracy = self._measured(LabelSum.PERFORMANCE, 0, "quantity", "accuracy", "inputs")
        return self._worded(
            "concept", f"accuracy is {', '.join(against(accuracy, is_share=True))}", [accuracy]
        )

    def of_class_shares(self, classes: ClassExpectation) -> OutcomeDiagnosis:
        counts = self.run.total(LabelSum.LABELS, self.cohort)
        most = 1 if classes.binary else int(np.argmax(counts[:, OBSERVED] - counts[:, EXPECTED]))
        name = classes.names[most]
        share = self._measured(LabelSum.LABELS, most, "category_share", name, "predictions")
        change = f"is {' of labels, '.join(against(share, is_share=True))}"
        assert share.column
        may_name = classes.binary or disclosure.may_name_category(
            self.model, share.column, name, share.expected or 0, share.rows or 0
        )
        return self._worded("label", f"{name} {change}", [share], None if may_name else f"one class {change}")

    def _measured(
        self,
        part: LabelSum,
        position: int,
        statistic: Statistic,
        subject: str | None,
        comparison: ComparedWith,
    ) -> Measurement:
        assert self.model.label
        rows = round(float(self.run.total(LabelSum.ROWS, self.cohort, 0)))
        value, expected = ratio(self.run.total(part, self.cohort, position), rows).tolist()
        return Measurement(
            cohorts=[self.name],
            column=self.model.label.column,
            period=self.run.period(self.model),
            rows=rows,
            statistic=statistic,
            subject=subject,
            value=value,
            comparison=comparison,
            expected=expected,
        )

    def _worded(
        self, diagnosis: Diagnosis, text: str, measurements: list[Measurement], public_text: str | None = None
    ) -> OutcomeDiagnosis:
        extent = f" ({rows_in_period(measurements[0], 'label')})"
        is_public = (measurements[0].rows or 0) >= self.model.min_rows
        public_text = (public_text or text) + extent if is_public else "changed"
        return OutcomeDiagnosis(diagnosis, text + extent, public_text, measurements)


def _gaps(sums: Floats) -> tuple[float, Floats]:
    """The rows, and how far the mean label and the loss are from what was expected."""
    if sums.ndim == 1:
        return sums[0], np.array([ratio(sums[1], sums[0]), ratio(sums[-2], sums[-1], 1) - 1])
    gaps, rows = (sums[0] - sums[1]).sum(axis=1), float(sums[0].sum())
    return rows, ratio(np.append(gaps.sum(axis=0), np.trace(gaps)), rows)


def _is_shift_of_level(sums: Floats) -> bool:
    forward, backward, _, _, error, estimate = ratio(sums[1:], sums[0]).tolist()
    return bool(abs(backward) < abs(forward) / 2 and abs(forward) > abs(error / (estimate or 1) - 1) / 2)


def _is_shift_of_prior(tables: Floats, classes: ClassExpectation) -> bool:
    observed, expected = tables.astype(float).reshape(2, -1, len(classes.names))
    # Iterative proportional fitting finds the factors of the odds that explain the labels best.
    tilted = expected
    for _ in range(100):
        tilted = tilted * ratio(observed.sum(axis=0), tilted.sum(axis=0))
        tilted = shares(tilted) * observed.sum(axis=1, keepdims=True)
    degrees_of_freedom = max(np.minimum(tilted, 1).sum() - observed.any(axis=1).sum(), 1)
    deviance, unexplained = (_deviance(observed, each) - degrees_of_freedom for each in (expected, tilted))
    allowed = max(UNEXPLAINED_SHARE * deviance, 3 * np.sqrt(2 * degrees_of_freedom))
    return bool(unexplained < min(allowed, deviance / 2))


def _deviance(observed: Floats, expected: Floats) -> float:
    """Scaled for the fading weights, whose squares sum to less than they do."""
    return float(
        2 * (1 + LABEL_MEMORY) * scipy.special.xlogy(observed, observed / np.maximum(expected, 1e-9)).sum()
    )
