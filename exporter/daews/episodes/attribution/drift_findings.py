"""What one drifting cell shows, in numbers and words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from daews.arrays import Floats, Ints, shares
from daews.config.schema import Model
from daews.drift.baseline import PEERS, DriftBaseline
from daews.drift.recent_windows import KEPT, RecentWindows
from daews.drift.signals import DriftSignal, SignalKind
from daews.drift.stage import DriftStep
from daews.episodes import disclosure
from daews.episodes.attribution.numeric_shift import describe_shift
from daews.episodes.attribution.onset import onset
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


@dataclass(frozen=True)
class DriftWindow:
    """One window of a step. `window` counts back from the last, as a negative index."""

    model: Model
    drift: DriftBaseline
    step: DriftStep
    recent: RecentWindows
    cohort_index: CohortIndex
    starts: Ints  # of the recent windows
    unseen: dict[int, str]  # by column
    window: int


@dataclass(frozen=True)
class DriftingCell:
    moment: DriftWindow
    cell: Cell

    @property
    def signal(self) -> DriftSignal:
        return self.moment.drift.anchor.signals.each[self.cell[1]]

    @property
    def _at(self) -> tuple[int, int, int]:
        return (self.moment.window, *self.cell)

    @cached_property
    def reference(self) -> int:
        return int(self.moment.step.reference[self._at])

    @cached_property
    def _contrast(self) -> int:
        return int(self.moment.step.views[self.reference].leader[self._at])

    @cached_property
    def _onset(self) -> tuple[int, Onset | None]:
        """The window in which the change began, as a negative index, and how."""
        scores = self.moment.recent.scores[:, self.cell[0], self.reference, self._contrast]
        windows = np.arange(-len(scores), self.moment.window + 1)[-KEPT:]
        windows = windows[~np.isnan(scores[windows])]
        if not len(windows):
            return self.moment.window, None
        first, kind = onset(scores[windows].astype(float))
        # A change that fills the whole memory began before it, in a way that is no longer known.
        remembered = self.moment.window - int(windows[first]) < KEPT - 4
        return int(windows[first]), kind if remembered or kind == "gradual" else None

    @property
    def windows_ago(self) -> int:
        return self.moment.window - self._onset[0]

    @property
    def since(self) -> int:
        return int(self.moment.starts[self._onset[0]])

    @property
    def onset(self) -> Onset | None:
        return self._onset[1]

    def finding(self, feature: str | None) -> Finding:
        moment, signal = self.moment, self.signal
        pooled = moment.drift.anchor.pooled(len(moment.cohort_index))[self.cell[0]]
        pooled &= not moment.cohort_index.releases[self.cell[0]]
        found = Finding(
            cohort=moment.cohort_index.names[self.cell[0]],
            feature=feature,
            signal=moment.drift.detector_names[
                np.argmax(
                    moment.step.evidence[self._at] + np.log(moment.drift.fusion_weights.weights + 1e-30)
                )
            ],
            text="",
            score=round(float(moment.step.scores[self._at]), 6),
            reference="peers" if self.reference == PEERS else "pooled" if pooled else "anchor",
            effect=round(float(moment.step.effect[self._at]), 4),
        )
        if signal.sort in _JOINT_TEXT:
            return with_text(found, _JOINT_TEXT[signal.sort], signal=signal.name.strip("()"))
        if moment.drift.anchor.signals.is_discrepancy[self.cell[1]]:
            return self._geometric(found)
        against = {
            "peers": "expected from its peers",
            "pooled": "in the pooled reference (a new cohort)",
        }.get(found.reference or "", "usually")
        counts = moment.recent.histograms[self._at][:, : len(signal.bins.shares)].astype(float).clip(0)
        live, usual = shares(counts[0]), shares(counts[1 + self.reference])
        if isinstance(signal.bins, NumericBins):
            return self._numeric(found, signal.bins, live, usual, against)
        return self._categorical(found, signal.bins, live, usual, against)

    def _geometric(self, found: Finding) -> Finding:
        moment = self.moment
        probe = int(moment.drift.anchor.signals.is_discrepancy[: self.cell[1]].sum())
        live, usual = (
            moment.step.feature_means[probe].vectors[moment.window, self.cell[0]],
            moment.drift.probes[probe].mean[self.cell[0]],
        )
        gap = float(np.linalg.norm(live - usual))
        if self.signal.sort == SignalKind.RANK:
            observed, expected = float(np.exp(-live[0])), float(np.exp(-usual[0]))
            direction = "collapsing" if observed < expected else "expanding"
            text = f"{direction}: effective rank {observed:.1f}, against {expected:.1f} usually"
            found = found.model_copy(update={"observed": observed, "expected": expected})
        elif self.signal.sort == SignalKind.CENTROID:
            text = f"the centroid moved by {gap:.2f} of the reference's radius"
        else:
            text = f"the distribution changed (MMD {mmd(live - usual):.2f})"
        return with_text(found, text, signal=self.signal.sort.name.lower())

    def _numeric(
        self, found: Finding, bins: NumericBins, live: Floats, usual: Floats, against: str
    ) -> Finding:
        means = self.moment.recent.means[np.arange(self._onset[0], self.moment.window + 1), *self.cell]
        means = means[:, [0, 1 + self.reference]].astype(float)
        means = means[~np.isnan(means).any(axis=1)]
        means = (np.median(means, axis=0) if len(means) else np.zeros(2)) + bins.centres[0]
        text, effect, observed, expected = describe_shift(
            bins, live, usual, means, found.effect or 0.0, against
        )
        if self.signal.layer == "latent":
            text = f"distance from the centroid {text}"
        outer = np.sort(
            [*bins.span, *bins.centres[[0, -1]], *(2 * bins.centres[[0, -1]] - bins.edges[[0, -1]])]
        )
        edges = [float(edge) for edge in (outer[0], *bins.edges, outer[-1])]
        labels = [f"{number(low)} to {number(high)}" for low, high in pairwise(edges)]
        labels[0], labels[-1] = f"up to {number(edges[1])}", f"above {number(edges[-2])}"
        histogram = Histogram(
            kind="numeric", labels=labels, edges=edges, reference=_plain(usual), live=_plain(live)
        )
        numbers = {
            "effect": round(float(effect), 4),
            "observed": float(observed),
            "expected": float(expected),
        }
        return with_text(found, text, None, histogram=histogram, **numbers)

    def _categorical(
        self, found: Finding, bins: CategoryBins, live: Floats, usual: Floats, against: str
    ) -> Finding:
        stranger = self.moment.unseen.get(self.cell[1])
        labels = [*bins.names, f"other, such as {stranger}" if stranger else "other"]
        gaps = live - usual
        most = int(
            np.argmax(np.maximum(gaps, -0.8 * gaps))
        )  # a category that gained says more than one that lost
        direction = "up" if gaps[most] > 0 else "down"
        change = f"is {direction} to {percent(live[most])} of rows, against {percent(usual[most])} {against}"
        text, public_text = f"{labels[most]} {change}", f"{self._public_label(bins, most)} {change}"
        histogram = Histogram(kind="categorical", labels=labels, reference=_plain(usual), live=_plain(live))
        numbers = {"observed": round(float(live[most]), 5), "expected": round(float(usual[most]), 5)}
        return with_text(found, text, public_text, histogram=histogram, **numbers)

    def _public_label(self, bins: CategoryBins, at: int) -> str:
        if at == len(bins.names):
            return "other"
        model, name = self.moment.model, bins.names[at]
        if self.signal.sort == SignalKind.MIX:
            return disclosure.public_cohorts(model, self.moment.cohort_index, [name])[0]
        may_name = disclosure.may_name_category(model, self.signal.name, name, bins.shares[at], bins.rows)
        return name if may_name else "one value"


def _plain(values: Floats) -> list[float]:
    return [round(value, 5) for value in values.tolist()]
