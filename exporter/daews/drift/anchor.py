"""The anchor: what the reference expects of every cohort and signal, at any time of day and week."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, ratio, shares, widen
from daews.checkpoint.record import Storable
from daews.drift.comparison import Comparison
from daews.drift.records import AnchorRecord
from daews.drift.references import ThinWindows, expect, roll_up
from daews.drift.signals import SignalKind, Signals
from daews.windows.cohorts import CohortIndex
from daews.windows.seasonality import SeasonalProfile
from daews.windows.summaries.summary import Summary

FEWEST_WINDOWS = 8
_FARTHEST = 100
_DEVICE_ERRORS = 2.5


def owed_to_devices(observed: Floats, usual: Floats, unevenness: Floats, ordered: Bools) -> Floats:
    """The part of the counts' gap that a choice of devices could explain, were each unlike all others."""

    def profile(counts: Floats) -> Floats:
        return np.where(ordered[..., None], np.cumsum(shares(counts), axis=-1), shares(counts))

    middle = profile(usual).clip(0, 1)
    reach = _DEVICE_ERRORS * unevenness[..., None] * np.sqrt(middle * (1 - middle))
    owed = np.clip(profile(observed) - middle, -reach, reach)
    owed = np.where(
        ordered[..., None], np.diff(owed, prepend=0), owed - owed.sum(axis=-1, keepdims=True) * middle
    )
    return cast(Floats, owed * observed.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class ReleaseMix:
    """Each release's share of the first split's cohorts; and at position 0, of `all`, for its other rows."""

    releases: Ints
    rows: Floats  # [window, release, cohort]
    columns: Ints  # that are per release
    values: Floats  # [window, release, cohort, column]: of those, as far as they are scored
    unevenness: Floats  # [window, release]

    def of(self, expected: Floats) -> Floats:
        """What each release should show, given whom it served."""
        blended: Floats = np.einsum("wrc,wcsb->wrsb", self.rows.astype(np.float32), expected, optimize=True)
        blended[:, :, self.columns] = np.einsum("wrcs,wcsb->wrsb", self.values, expected[:, :, self.columns])
        return blended


@dataclass(frozen=True)
class Anchor(Storable, record=AnchorRecord):
    signals: Signals
    profile: SeasonalProfile  # [cohort, signal, bin]
    envelope: Floats
    windows: Floats  # [cohort, signal]: how many the reference could have scored

    def sources(self, cohorts: int) -> Ints:
        """The reference cohort that stands for each: itself, or the pooled one if it has too little past."""
        own = widen(any_along(self.windows >= FEWEST_WINDOWS, 1), cohorts)
        return np.arange(cohorts) * own

    def pooled(self, cohorts: int) -> Bools:
        return cast(Bools, self.sources(cohorts) != np.arange(cohorts))

    def peers(self, cohort_index: CohortIndex) -> list[Ints]:
        pooled = self.pooled(len(cohort_index))
        return [members[~pooled[members]] for members in cohort_index.groups() if not pooled[members].all()]

    def compare(
        self, observed: Floats, usual: Floats, cohort_index: CohortIndex, blend: ReleaseMix | None = None
    ) -> Comparison:
        """`usual` is the profile's shares in each window, by reference cohort."""
        cohorts = len(cohort_index)
        envelope = self.envelope[:, cohort_index.splits]
        expected = expect(
            observed, usual[:, self.sources(cohorts)], self.pooled(cohorts), envelope, self.signals
        )
        if blend and len(at := blend.releases):
            everyone = np.ones(len(at), bool)
            own = expect(observed[:, at], blend.of(expected), everyone, envelope[:, at], self.signals)
            if blend.unevenness.any():
                change = owed_to_devices(
                    observed[:, at], own, blend.unevenness[..., None], self.signals.ordered
                )
                change[:, :, blend.columns] = 0  # allowed for already, cohort by cohort
                own = np.maximum(own + change, 0)
            expected[:, at] = own
        return Comparison(observed, expected, self.signals)

    def scorable(
        self,
        whole: Comparison,
        summary: Summary,
        sound: Bools,
        cohort_index: CohortIndex,
        thin_windows: ThinWindows,
        fewest: int,
    ) -> tuple[Comparison, Floats]:
        """The cells that have a reference, no fault and enough rows; and the sums of their values."""
        known = (self.windows >= FEWEST_WINDOWS)[self.sources(len(cohort_index))] & whole.expected.any(
            axis=-1
        )
        if (
            cohort_index.release_split == 0
        ):  # `all` is summed from them, and they relate the columns as it does
            cells = np.ix_(
                np.arange(len(sound)),
                cohort_index.members(0),
                self.signals.sorts == SignalKind.RECONSTRUCTION,
            )
            sound[cells] = sound[:, cohort_index.members(0), : self.signals.columns].all(
                axis=-1, keepdims=True
            )
        totals = widen(summary.totals, len(self.signals), axis=-1)[..., None]
        observed, expected, totals = parts = roll_up(whole, totals, cohort_index.members(0), sound & known)
        thin_windows.merge(parts, fewest)
        hidden = totals[..., 0] - np.einsum("wcsb,sb->wcs", observed, self.signals.centres)
        units = observed.sum(axis=-1) * self.signals.deviations * (self.signals.sorts == SignalKind.COLUMN)
        beyond = ratio(hidden, units).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        return Comparison(observed, expected, self.signals, beyond), totals[..., 0]
