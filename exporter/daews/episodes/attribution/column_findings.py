"""Measures how a column has changed in one cohort and period, and makes a finding of that."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from daews.arrays import Floats, shares
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline
from daews.drift.signals import DriftSignal, SignalKind
from daews.episodes import disclosure, tuning
from daews.episodes.attribution.column_statistic import (
    ChosenStatistic,
    changed_category,
    numeric_statistic,
    share_of_category,
)
from daews.episodes.attribution.column_sums import ColumnSum
from daews.episodes.episode import Finding, Histogram
from daews.episodes.figures import number
from daews.episodes.measurement import ComparedWith, Measurement, MeasurementRole, without_rounding_noise
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.sentences import ColumnChange
from daews.episodes.tracker import Cell
from daews.episodes.wording import with_text, without_values
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.bins import CategoryBins, NumericBins

_OTHER_CATEGORIES = "rare or new values"
_NO_VALUES = "has no values to measure"
_RESCALED = " (on the scale of the reference's release)"


class _Values(NamedTuple):
    """One signal in some cohorts and windows."""

    cohorts: list[int]
    run: WindowRun
    rows: int
    shares: Floats
    expected_shares: Floats
    mean: float
    expected_mean: float


@dataclass(frozen=True)
class ColumnFindings:
    """The sums end with the window that is being described."""

    model: Model
    baseline: DriftBaseline
    cohort_index: CohortIndex
    sums: RecentSums

    def rows(self, cell: Cell, run: WindowRun) -> int:
        return round(float(run.total(ColumnSum.COUNTS, *cell).sum()))

    def newest(self, cell: Cell, windows: int, not_before: int = 0) -> WindowRun:
        """Returns at most so many windows, unless it takes more to give the cell `min_rows` rows."""
        return self.sums.newest(
            lambda run: run.windows <= windows and run.sums[0].start >= not_before,
            lambda run: self.rows(cell, run) >= self.model.min_rows,
        )

    def describe(
        self,
        finding: Finding,
        cell: Cell,
        run: WindowRun,
        *,
        before: WindowRun | None = None,
        peer_slope: float | None = None,
        unseen: str | None = None,
        known_only: bool = False,
    ) -> Finding:
        """Returns the finding with words and figures.

        With `before`, the change is a step from those windows. With `peer_slope`, which is how far the cohort
        follows its peers, it is set against theirs. `unseen` is a category that the reference lacks.
        With `known_only`, the change is sought among the categories that have a name.
        """
        signal = self._signal(cell)
        values = self._values_by_role(cell, run, before, with_peers=peer_slope is not None)
        if not values:
            return with_text(finding, _NO_VALUES)
        slope = peer_slope or 0
        weights = {"change": 1, "before": -1, "peers": -slope, "peers_before": slope}
        gaps = np.sum(
            [weights[role] * (each.shares - each.expected_shares) for role, each in values.items()], 0
        )
        own = values["change"]
        if isinstance(signal.bins, NumericBins):
            shift = sum(weights[role] * (each.mean - each.expected_mean) for role, each in values.items())
            shift /= signal.bins.deviation or 1
            chosen = numeric_statistic(signal.bins, own.expected_shares, gaps, shift)
        else:
            usual = own.expected_shares
            if known_only:
                gaps, usual = shares((usual + gaps)[:-1].clip(0)) - shares(usual[:-1]), shares(usual[:-1])
            chosen = share_of_category(signal, changed_category(usual, gaps, own.rows))
        return self._worded(
            finding, cell, chosen, ColumnChange(self._measured(cell, values, chosen)), own, unseen
        )

    def describe_as_ordinary(
        self, finding: Finding, cell: Cell, run: WindowRun, category: str = ""
    ) -> Finding:
        """For a change that no longer shows: gives the mean, or the share of the `category` that changed."""
        signal = self._signal(cell)
        values = self._values_by_role(cell, run, None, with_peers=False)
        if not values:
            return with_text(finding, _NO_VALUES)
        chosen = ChosenStatistic("mean")
        if isinstance(signal.bins, CategoryBins):
            names = signal.bins.names
            chosen = share_of_category(signal, names.index(category) if category in names else len(names))
        change = ColumnChange(self._measured(cell, values, chosen), is_ordinary=True)
        return self._worded(finding, cell, chosen, change, values["change"], None)

    def _worded(
        self,
        finding: Finding,
        cell: Cell,
        chosen: ChosenStatistic,
        change: ColumnChange,
        own: _Values,
        unseen: str | None,
    ) -> Finding:
        signal = self._signal(cell)
        if isinstance(signal.bins, NumericBins):
            return self._qualified(self._of_numbers(finding, signal.bins, chosen, change, own), signal)
        return self._qualified(self._of_categories(finding, signal, change, own, unseen), signal)

    def _signal(self, cell: Cell) -> DriftSignal:
        return self.baseline.anchor.signals.each[cell[1]]

    def _values_by_role(
        self, cell: Cell, run: WindowRun, before: WindowRun | None, *, with_peers: bool
    ) -> dict[MeasurementRole, _Values]:
        """Leaves out a comparison that has fewer than `min_rows` rows."""
        cohort, signal = cell
        if not (own := self._values([cohort], signal, run, fewest=1)):
            return {}
        values: dict[MeasurementRole, _Values] = {"change": own}
        if earlier := before and self._values([cohort], signal, before, self.model.min_rows):
            values["before"] = earlier
        if with_peers:
            splits = self.baseline.anchor.peers(self.cohort_index)
            peers = [int(peer) for split in splits if cohort in split for peer in split if peer != cohort]
            runs: dict[MeasurementRole, WindowRun] = {"peers": run}
            if earlier:
                runs["peers_before"] = earlier.run
            of_peers = {
                role: self._values(peers, signal, each, self.model.min_rows) for role, each in runs.items()
            }
            if all(of_peers.values()):
                values |= {role: each for role, each in of_peers.items() if each}
        return values

    def _values(self, cohorts: list[int], signal: int, run: WindowRun, fewest: int) -> _Values | None:
        signals, bins = (
            self.baseline.anchor.signals,
            len(self.baseline.anchor.signals.each[signal].bins.shares),
        )
        counts = run.total(ColumnSum.COUNTS, cohorts, signal)[:, :bins]
        rows = counts.sum(axis=-1)
        if round(rows.sum()) < fewest:
            return None
        expected = shares(run.total(ColumnSum.EXPECTED_COUNTS, cohorts, signal)[:, :bins].sum(axis=0))
        bias = self.baseline.mean_bias[self.baseline.anchor.sources(len(self.cohort_index))[cohorts], signal]
        return _Values(
            cohorts=[cohort for cohort, its_rows in zip(cohorts, rows, strict=True) if its_rows],
            run=run,
            rows=round(rows.sum()),
            shares=shares(counts.sum(axis=0)),
            expected_shares=expected,
            mean=float(run.total(ColumnSum.TOTALS, cohorts, signal).sum() / rows.sum()),
            expected_mean=float(expected @ signals.centres[signal, :bins] + bias @ rows / rows.sum()),
        )

    def _measured(
        self, cell: Cell, values: dict[MeasurementRole, _Values], chosen: ChosenStatistic
    ) -> list[Measurement]:
        signal, measurements = self._signal(cell), []
        numeric = signal.bins if isinstance(signal.bins, NumericBins) else None
        for role, each in values.items():
            value, expected = each.mean, each.expected_mean
            if chosen.bins is not None:
                value, expected = (
                    round(float(part[chosen.bins].sum()), 6) for part in (each.shares, each.expected_shares)
                )
            measurement = Measurement(
                role=role,
                cohorts=[self.cohort_index.names[cohort] for cohort in each.cohorts],
                column=signal.column,
                period=each.run.period(self.model),
                rows=each.rows,
                statistic=chosen.statistic,
                subject=chosen.subject,
                bounds=[float(numeric.edges[edge]) for edge in chosen.edges] if numeric else [],
                value=value,
                comparison=self._comparison(each.cohorts[0]),
                expected=expected,
                deviation=numeric.deviation if numeric else None,
            )
            measurements.append(measurement)
        return measurements

    def _comparison(self, cohort: int) -> ComparedWith:
        if self.cohort_index.releases[cohort]:
            return "served_cohorts"
        is_pooled = self.baseline.anchor.pooled(len(self.cohort_index))[cohort]
        return "whole_reference" if is_pooled else "reference"

    def _of_numbers(
        self, finding: Finding, bins: NumericBins, chosen: ChosenStatistic, change: ColumnChange, own: _Values
    ) -> Finding:
        # A bound lies between the values of the bins beside it, so it would give away a rare one.
        beside = bins.shares[[edge + side for edge in chosen.edges for side in (0, 1)]]
        is_rare = (beside > 0) & (beside < tuning.MIN_PUBLIC_BIN_SHARE)
        is_public = own.rows >= self.model.min_rows and not is_rare.any()
        effect = float(
            np.copysign(
                finding.effect or 0, -change.move if chosen.statistic == "share_below" else change.move
            )
        )
        if chosen.statistic == "mean":
            effect = change.effect_size
        return with_text(
            finding,
            change.in_words(),
            None if is_public else change.direction_in_words(),
            measurements=list(change.measurements),
            histogram=_numeric_histogram(bins, own.shares, own.expected_shares) if len(bins.edges) else None,
            effect=round(effect, 4),
            observed=without_rounding_noise(own.mean),
            expected=without_rounding_noise(own.expected_mean),
        )

    def _of_categories(
        self, finding: Finding, signal: DriftSignal, change: ColumnChange, own: _Values, unseen: str | None
    ) -> Finding:
        assert isinstance(signal.bins, CategoryBins)
        subject = change.change.subject
        if subject is not None:
            label, public_label = subject, self._public_label(signal, subject)
        elif signal.sort == SignalKind.MIX:
            label = public_label = "the other cohorts"
        else:
            public_label = _OTHER_CATEGORIES
            label = f"{public_label}, such as {unseen}," if unseen and change.move > 0 else public_label
        labels = [*signal.bins.names, f"other, such as {unseen}" if unseen else "other"]
        return with_text(
            finding,
            change.in_words(label),
            change.in_words(public_label) if own.rows >= self.model.min_rows else change.direction_in_words(),
            measurements=list(change.measurements),
            histogram=Histogram(
                kind="categorical",
                labels=labels,
                reference=_rounded(own.expected_shares),
                live=_rounded(own.shares),
            ),
            observed=change.change.value,
            expected=change.change.expected,
        )

    def _public_label(self, signal: DriftSignal, name: str) -> str:
        if signal.sort == SignalKind.MIX:
            return disclosure.public_cohorts(self.model, self.cohort_index, [name])[0]
        assert isinstance(signal.bins, CategoryBins)
        share = signal.bins.shares[signal.bins.names.index(name)]
        may_name = disclosure.may_name_category(self.model, signal.name, name, share, signal.bins.rows)
        return name if may_name else "one value"

    def _qualified(self, finding: Finding, signal: DriftSignal) -> Finding:
        """Removes the values of a sensitive column, and says where the values are not the column's own."""
        if finding.feature in self.model.hidden:
            return without_values(finding)
        prefix = ""
        if signal.layer == "latent" and isinstance(signal.bins, NumericBins):
            prefix = (
                "share of new words " if signal.column in self.model.texts else "distance from the centroid "
            )
        suffix = _RESCALED if finding.feature in self.model.per_release else ""
        return with_text(finding, prefix + finding.text + suffix, f"{prefix}{finding.public_text}{suffix}")


def _numeric_histogram(bins: NumericBins, live: Floats, usual: Floats) -> Histogram:
    # The outer bins are open. They are drawn wide enough for the reference's span and for their own centres.
    outer_centres = bins.centres[[0, -1]]
    mirrored_edges = 2 * outer_centres - bins.edges[[0, -1]]
    extremes = [*bins.span, *outer_centres, *mirrored_edges]
    edges = [float(edge) for edge in (min(extremes), *bins.edges, max(extremes))]
    labels = [f"{number(low, high - low)} to {number(high, high - low)}" for low, high in pairwise(edges)]
    labels[0] = f"up to {number(edges[1], edges[2] - edges[1])}"
    labels[-1] = f"above {number(edges[-2], edges[-2] - edges[-3])}"
    return Histogram(
        kind="numeric", labels=labels, edges=edges, reference=_rounded(usual), live=_rounded(live)
    )


def _rounded(values: Floats) -> list[float]:
    return [round(value, 5) for value in values.tolist()]
