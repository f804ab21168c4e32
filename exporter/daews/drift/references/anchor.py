"""The anchor: what the reference expects of every cohort and signal, at any time of day and week."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, shares, widen
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.comparison import Comparison, cumulate_ordered
from daews.drift.records import AnchorRecord
from daews.drift.signals import Signals
from daews.windows.cohorts import CohortIndex
from daews.windows.seasonality import SeasonalProfile


@dataclass(frozen=True)
class ReleaseMix:
    """Each release's share of the first split's cohorts. Cohort 0 stands for its rows in none of them."""

    releases: Ints  # the position of each release among the cohorts
    rows: Floats  # [window, release, cohort]
    columns: Ints  # the columns that are `per_release`
    values: Floats  # [window, release, cohort, column]: the shares of those columns' scored values
    unevenness: Floats  # [window, release]: the standard error that its choice of devices gives a share

    def mixture(self, expected: Floats) -> Floats:
        """Returns the histograms that each release should show, given the cohorts that it served."""
        mixed: Floats = np.einsum("wrc,wcsb->wrsb", self.rows.astype(np.float32), expected, optimize=True)
        mixed[:, :, self.columns] = np.einsum("wrcs,wcsb->wrsb", self.values, expected[:, :, self.columns])
        return mixed


@dataclass(frozen=True)
class Anchor(Storable, record=AnchorRecord):
    """The reference's seasonal histograms. A cohort that the reference lacks gets the pooled ones."""

    signals: Signals
    profile: SeasonalProfile  # [cohort, signal, bin]
    envelope: Floats  # see `fit_envelope`
    windows: Floats  # [cohort, signal]: the number of reference windows that could have been scored

    @cached_property
    def has_own(self) -> Bools:
        """Which of the reference's cohorts have enough windows for an anchor of their own."""
        return cohorts_with_anchor(self.windows)

    def block(self, signals: slice) -> "AnchorBlock":
        effects = tuple(effect[:, :, signals] for effect in self.profile.whole_effects)
        profile = SeasonalProfile(self.profile.mean[:, signals], effects)
        parts = self.signals.block(signals), profile, self.envelope[:, :, signals], self.windows[:, signals]
        return AnchorBlock(*parts, self.has_own)

    def sources(self, cohorts: int) -> Ints:
        """Returns the reference cohort that stands for each cohort: itself, or `all` if it is too thin."""
        return np.where(widen(self.has_own, cohorts), np.arange(cohorts), 0)

    def pooled(self, cohorts: int) -> Bools:
        """Returns which cohorts are compared with the pooled reference."""
        return cast(Bools, self.sources(cohorts) != np.arange(cohorts))

    def peers(self, cohort_index: CohortIndex) -> list[Ints]:
        """Returns, for each split, the cohorts that have an anchor of their own."""
        pooled = self.pooled(len(cohort_index))
        return [members[~pooled[members]] for members in cohort_index.groups() if not pooled[members].all()]

    def compare(
        self,
        observed: Floats,
        usual: Floats,
        cohort_index: CohortIndex,
        release_mix: ReleaseMix | None = None,
    ) -> Comparison:
        """Compares counts with `usual`, the profile's shares in each window by reference cohort."""
        cohorts = len(cohort_index)
        envelope = self.envelope[:, cohort_index.splits]
        expected = self._expected_counts(
            observed, usual[:, self.sources(cohorts)], self.pooled(cohorts), envelope
        )
        if release_mix and len(release_mix.releases):
            releases = release_mix.releases
            expected[:, releases] = self._expected_of_releases(
                observed[:, releases], expected, envelope[:, releases], release_mix
            )
        return Comparison(observed, expected, self.signals)

    def _expected_counts(self, observed: Floats, usual: Floats, pooled: Bools, envelope: Floats) -> Floats:
        """Scales the usual shares to counts. A pooled cohort may lie anywhere within the envelope."""
        expected = shares(usual)
        if pooled.any():
            lowest, highest = envelope[0][pooled], envelope[1][pooled]
            gap = cumulate_ordered(shares(observed[:, pooled]) - expected[:, pooled], self.signals)
            allowed = np.clip(gap, lowest, highest)
            allowed = np.where(
                self.signals.ordered[:, None], np.diff(allowed, prepend=np.float32(0)), allowed
            )
            expected[:, pooled] = shares(np.maximum(expected[:, pooled] + allowed, 0))
        return cast(Floats, expected * observed.sum(axis=-1, keepdims=True))

    def _expected_of_releases(
        self, observed: Floats, expected_of_cohorts: Floats, envelope: Floats, release_mix: ReleaseMix
    ) -> Floats:
        """A release is expected to show the mixture of the cohorts that it served."""
        all_pooled = np.ones(len(release_mix.releases), bool)
        expected = self._expected_counts(
            observed, release_mix.mixture(expected_of_cohorts), all_pooled, envelope
        )
        if not release_mix.unevenness.any():
            return expected
        allowance = explained_by_devices(
            observed, expected, release_mix.unevenness[..., None], self.signals.ordered
        )
        allowance[:, :, release_mix.columns] = 0  # these columns have had theirs, cohort by cohort
        return np.maximum(expected + allowance, 0)


@dataclass(frozen=True)
class AnchorBlock(Anchor):
    """The anchor of some signals, never stored. Whether a cohort is pooled depends on all signals."""

    has_own_in_whole: Bools

    @cached_property
    def has_own(self) -> Bools:
        return self.has_own_in_whole


def cohorts_with_anchor(windows: Floats) -> Bools:
    return any_along(windows >= tuning.MIN_REFERENCE_WINDOWS, 1)


def fit_envelope(usual: Floats, splits: list[Ints], signals: Signals) -> Floats:
    """Returns how far the reference's cohorts lie from `all`, as [lowest or highest, split, signal, bin]."""
    gaps = cumulate_ordered(usual - usual[0], signals) * usual.any(axis=-1, keepdims=True)
    lowest = [gaps[members].min(axis=0, initial=0) for members in splits]
    highest = [gaps[members].max(axis=0, initial=0) for members in splits]
    return np.array([lowest, highest], np.float32).reshape(2, len(splits), *usual.shape[1:])


def explained_by_devices(observed: Floats, usual: Floats, unevenness: Floats, ordered: Bools) -> Floats:
    """Returns the part of the gap between two histograms, in counts, that a choice of devices could explain.

    It assumes the worst case of cluster sampling, in which each device is unlike all others.
    """
    is_ordered = ordered[..., None]

    def cumulative_shares(counts: Floats) -> Floats:
        return np.where(is_ordered, np.cumsum(shares(counts), axis=-1), shares(counts))

    expected = cumulative_shares(usual).clip(0, 1)
    margin = tuning.DEVICE_STANDARD_ERRORS * unevenness[..., None] * np.sqrt(expected * (1 - expected))
    explained = np.clip(cumulative_shares(observed) - expected, -margin, margin)
    of_numbers = np.diff(explained, prepend=0)
    of_categories = explained - explained.sum(axis=-1, keepdims=True) * expected  # so that it sums to 0
    return cast(
        Floats, np.where(is_ordered, of_numbers, of_categories) * observed.sum(axis=-1, keepdims=True)
    )
