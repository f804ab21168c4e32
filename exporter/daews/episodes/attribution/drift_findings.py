"""Describes what one drifting cell shows, in numbers and in words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from daews.arrays import Floats, Ints, shares
from daews.config.schema import Model
from daews.drift.baseline import PEERS, DriftBaseline
from daews.drift.calibration.budget import score_at
from daews.drift.recent_windows import RecentWindows
from daews.drift.signals import DriftSignal, SignalKind
from daews.drift.step import DriftStep, Unscored
from daews.drift.tuning import OFF_RATE, RECENT_WINDOWS
from daews.episodes import disclosure, tuning
from daews.episodes.attribution.numeric_shift import describe_shift
from daews.episodes.attribution.onset import estimate_onset, latest_level
from daews.episodes.current_reading import ChangeState
from daews.episodes.episode import Finding, Histogram, Onset
from daews.episodes.tracker import Cell
from daews.episodes.wording import number, percent, with_text
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.bins import CategoryBins, NumericBins
from daews.windows.summaries.embedding import mmd

_JOINT_TEXT = {
    SignalKind.RECONSTRUCTION: "fits the other features less well than it did",
    SignalKind.DEPENDENCE: "its relation to the other features changed",
}
_REFERENCE_TEXT = {
    "anchor": "usually",
    "peers": "expected from its peers",
    "pooled": "in the pooled reference (a new cohort)",
}


@dataclass(frozen=True)
class DriftWindow:
    """One window of a drift step, with what is needed to describe it."""

    model: Model
    baseline: DriftBaseline
    step: DriftStep
    recent: RecentWindows
    cohort_index: CohortIndex
    starts: Ints  # the start times of the recent windows
    unseen: dict[int, str]  # by column, a category that the reference lacks
    index: int  # negative, so that it fits both the step's arrays and the longer recent ones


@dataclass(frozen=True)
class DriftingCell:
    """One signal in one cohort, as of one window."""

    window: DriftWindow
    cell: Cell

    @property
    def cohort(self) -> int:
        return self.cell[0]

    @property
    def signal(self) -> DriftSignal:
        return self.window.baseline.anchor.signals.each[self.cell[1]]

    @property
    def position(self) -> tuple[int, int, int]:
        """The cell's index in the step's arrays."""
        return (self.window.index, *self.cell)

    @cached_property
    def reference(self) -> int:
        return int(self.window.step.reference[self.position])

    @property
    def windows_ago(self) -> int:
        """The number of windows since the change began."""
        first_window, _ = self._change_point
        return self.window.index - first_window

    @property
    def since(self) -> int:
        """The time at which the change began."""
        first_window, _ = self._change_point
        return int(self.window.starts[first_window])

    @property
    def onset(self) -> Onset | None:
        _, kind = self._change_point
        return kind

    @property
    def state(self) -> ChangeState:
        """Whether the newest scored windows still show the change."""
        step, recent = self.window.step, self._scores[-tuning.WINDOWS_UNTIL_UNKNOWN :]
        if np.isnan(recent).all() and step.reasons[self.position] != Unscored.THIN:
            return "unknown"
        first_window, _ = self._change_point
        scores = self._scores[first_window - self.window.index - 1 :]
        scores = scores[~np.isnan(scores)]
        if not len(scores):
            return "unknown"
        newest = scores[latest_level(scores) :]
        has_eased = len(newest) < len(scores) or step.smoothed[self.position] < score_at(OFF_RATE)
        is_ordinary = abs(newest.sum()) < tuning.ORDINARY_ERRORS * np.sqrt(len(newest))
        return "subsiding" if has_eased and is_ordinary else "ongoing"

    @cached_property
    def _scores(self) -> Floats:
        """The leading contrast in the recent windows up to this one; NaN where the cell was not scored."""
        contrast = int(self.window.step.by_reference[self.reference].leader[self.position])
        scores = self.window.recent.scores[:, self.cohort, self.reference, contrast]
        return scores[: len(scores) + self.window.index + 1][-RECENT_WINDOWS:].astype(float)

    @cached_property
    def _change_point(self) -> tuple[int, Onset | None]:
        """The window in which the change began, as a negative index, and how it began."""
        now = self.window.index
        scored = np.flatnonzero(~np.isnan(self._scores))
        if not len(scored):
            return now, None
        first, kind = estimate_onset(self._scores[scored])
        first_window = now + 1 - len(self._scores) + int(scored[first])
        # A step that fills all the recent windows began before them, in a way that is no longer known.
        if kind == "abrupt" and now - first_window >= RECENT_WINDOWS - tuning.ONSET_EDGE_WINDOWS:
            kind = None
        return first_window, kind

    def finding(self, feature: str | None) -> Finding:
        window, signal, reference_name = self.window, self.signal, self._reference_name()
        finding = Finding(
            cohort=window.cohort_index.names[self.cohort],
            feature=feature,
            signal=self._leading_detector(),
            text="",
            score=round(float(window.step.scores[self.position]), 6),
            reference=reference_name,
            effect=round(float(window.step.effect[self.position]), 4),
        )
        if signal.sort in _JOINT_TEXT:
            return with_text(finding, _JOINT_TEXT[signal.sort], signal=signal.name.strip("()"))
        if window.baseline.anchor.signals.is_discrepancy[self.cell[1]]:
            return self._describe_embedding(finding)
        counts = window.recent.histograms[self.position][:, : len(signal.bins.shares)].astype(float).clip(0)
        live, usual = shares(counts[0]), shares(counts[1 + self.reference])
        against = _REFERENCE_TEXT[reference_name]
        if isinstance(signal.bins, NumericBins):
            return self._describe_numbers(finding, signal.bins, live, usual, against)
        return self._describe_categories(finding, signal.bins, live, usual, against)

    def _reference_name(self) -> Literal["anchor", "peers", "pooled"]:
        if self.reference == PEERS:
            return "peers"
        cohort_index = self.window.cohort_index
        pooled = self.window.baseline.anchor.pooled(len(cohort_index))[self.cohort]
        return "pooled" if pooled and not cohort_index.releases[self.cohort] else "anchor"

    def _leading_detector(self) -> str:
        """Returns the detector that adds the most to the fused evidence."""
        baseline = self.window.baseline
        log_weights = np.log(baseline.fusion_weights.weights + 1e-30)
        return baseline.detector_names[np.argmax(self.window.step.evidence[self.position] + log_weights)]

    def _describe_embedding(self, finding: Finding) -> Finding:
        window = self.window
        discrepancy = int(window.baseline.anchor.signals.is_discrepancy[: self.cell[1]].sum())
        live = window.step.feature_means[discrepancy].vectors[window.index, self.cohort]
        usual = window.baseline.probes[discrepancy].mean[self.cohort]
        if self.signal.sort == SignalKind.RANK:
            observed, expected = float(np.exp(-live[0])), float(np.exp(-usual[0]))
            direction = "collapsing" if observed < expected else "expanding"
            text = f"{direction}: effective rank {observed:.1f}, against {expected:.1f} usually"
            finding = finding.model_copy(update={"observed": observed, "expected": expected})
        elif self.signal.sort == SignalKind.CENTROID:
            text = f"the centroid moved by {np.linalg.norm(live - usual):.2f} of the reference's radius"
        else:
            text = f"the distribution changed (MMD {mmd(live - usual):.2f})"
        return with_text(finding, text, signal=self.signal.sort.name.lower())

    def _describe_numbers(
        self, finding: Finding, bins: NumericBins, live: Floats, usual: Floats, against: str
    ) -> Finding:
        means = self._means_since_change() + bins.centres[0]
        shift = describe_shift(bins, live, usual, means, finding.effect or 0.0, against)
        text = f"distance from the centroid {shift.text}" if self.signal.layer == "latent" else shift.text
        return with_text(
            finding,
            text,
            histogram=_numeric_histogram(bins, live, usual),
            effect=round(float(shift.effect), 4),
            observed=float(shift.observed),
            expected=float(shift.expected),
        )

    def _means_since_change(self) -> Floats:
        """Returns the medians of the windows' observed and expected means, less the first bin's centre."""
        first_window, _ = self._change_point
        means = self.window.recent.means[np.arange(first_window, self.window.index + 1), *self.cell]
        means = means[:, [0, 1 + self.reference]].astype(float)
        means = means[~np.isnan(means).any(axis=1)]
        medians: Floats = np.median(means, axis=0) if len(means) else np.zeros(2)
        return medians

    def _describe_categories(
        self, finding: Finding, bins: CategoryBins, live: Floats, usual: Floats, against: str
    ) -> Finding:
        example = self.window.unseen.get(self.cell[1])
        labels = [*bins.names, f"other, such as {example}" if example else "other"]
        gaps = live - usual
        category = int(np.argmax(np.maximum(gaps, -tuning.CATEGORY_LOSS_WEIGHT * gaps)))
        observed, expected = float(live[category]), float(usual[category])
        direction = "up" if gaps[category] > 0 else "down"
        change = f"is {direction} to {percent(observed)} of rows, against {percent(expected)} {against}"
        return with_text(
            finding,
            text=f"{labels[category]} {change}",
            public_text=f"{self._public_label(bins, category)} {change}",
            histogram=Histogram(
                kind="categorical", labels=labels, reference=_rounded(usual), live=_rounded(live)
            ),
            observed=round(observed, 5),
            expected=round(expected, 5),
        )

    def _public_label(self, bins: CategoryBins, category: int) -> str:
        if category == len(bins.names):
            return "other"
        model, name = self.window.model, bins.names[category]
        if self.signal.sort == SignalKind.MIX:
            return disclosure.public_cohorts(model, self.window.cohort_index, [name])[0]
        may_name = disclosure.may_name_category(
            model, self.signal.name, name, bins.shares[category], bins.rows
        )
        return name if may_name else "one value"


def _numeric_histogram(bins: NumericBins, live: Floats, usual: Floats) -> Histogram:
    # The outer bins are open. They are drawn wide enough for the reference's span and for their own centres.
    outer_centres = bins.centres[[0, -1]]
    mirrored_edges = 2 * outer_centres - bins.edges[[0, -1]]
    extremes = [*bins.span, *outer_centres, *mirrored_edges]
    edges = [float(edge) for edge in (min(extremes), *bins.edges, max(extremes))]
    labels = [f"{number(low)} to {number(high)}" for low, high in pairwise(edges)]
    labels[0] = f"up to {number(edges[1])}"
    labels[-1] = f"above {number(edges[-2])}"
    return Histogram(
        kind="numeric", labels=labels, edges=edges, reference=_rounded(usual), live=_rounded(live)
    )


def _rounded(values: Floats) -> list[float]:
    return [round(value, 5) for value in values.tolist()]
