"""Splits a breach into the patterns by which one flaw differs from another."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats, Ints, shares
from daews.quality import tuning
from daews.quality.checks import Checklist
from daews.quality.limits import CheckResults
from daews.windows.summaries.basis import Basis


class Pattern(IntEnum):
    """A flaw has a size in each pattern, and is routine only if all its sizes are."""

    ANY = 0  # all its failures
    ISOLATED = 1  # missing values beyond those that any other column misses
    SELECTIVE = 2  # missing values that leave another distribution behind, as when the large ones are lost
    FROZEN = 3  # a flat line without a single change


@dataclass(frozen=True)
class CheckedWindows:
    """Some windows with the results of their checks."""

    basis: Basis
    checklist: Checklist
    starts: Ints
    histograms: Floats  # [window, cohort, column, bin]
    results: CheckResults
    echoes: Bools  # [window, check]: the breach in `all` only repeats those of a few cohorts

    @cached_property
    def flawed(self) -> Bools:
        """The breaches without the echoes, as [window, cohort, check]."""
        flawed = self.results.breached.copy()
        flawed[:, 0] &= ~self.echoes
        return flawed

    def excess_shares(self, window: int) -> Floats:
        """Returns each breach's share of failures beyond the usual one, as [pattern, cohort, check]."""
        results = self.results
        share, usual, breached = results.share[window], results.usual[window], self.flawed[window]
        rise = np.maximum(share - usual, 0)
        excess = np.zeros((len(Pattern), *share.shape), np.float32)
        excess[Pattern.ANY] = rise * breached
        excess[Pattern.FROZEN] = breached & (share >= 1) & self.checklist.named("flat_line")

        missing = np.flatnonzero(self.checklist.named("missing"))
        lost = excess[Pattern.ANY][:, missing]
        if not lost.any():
            return excess
        distance = _distance_beyond_noise(self.histograms[window], self.basis)
        selective = (lost >= tuning.MIN_SELECTIVE_SHARE) & (distance > tuning.SELECTIVE_DISTANCE * lost)
        excess[Pattern.SELECTIVE][:, missing] = lost * selective
        if len(missing) > 1:
            isolated = lost - np.sort(rise[:, missing])[:, -2:-1]  # less the second largest rise
            beyond_limit = isolated > (results.limit[window] - usual)[:, missing]
            excess[Pattern.ISOLATED][:, missing] = isolated * beyond_limit
        return excess


def _distance_beyond_noise(histograms: Floats, basis: Basis) -> Floats:
    """Returns the Kolmogorov-Smirnov distance from the reference, less its noise, as [cohort, column]."""
    counts = histograms[:, : len(basis.names)]
    expected = np.zeros(counts.shape[1:])
    for column, bins in enumerate(basis.bins):
        expected[column, : len(bins.shares)] = bins.shares
    distance = np.abs(np.cumsum(shares(counts) - expected, axis=-1)).max(axis=-1)
    values = counts.sum(axis=-1)
    noise = tuning.KS_NOISE / np.sqrt(np.maximum(values, 1))
    return np.where(values >= tuning.MIN_SELECTIVE_VALUES, distance - noise, 0)
