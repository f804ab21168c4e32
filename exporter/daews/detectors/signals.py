"""What is watched for drift: each column, and what no single column shows. Every signal is a histogram."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio, widen
from daews.summaries.basis import Basis
from daews.summaries.bins import Bins, CategoryBins, NumericBins
from daews.summaries.roster import Roster
from daews.summaries.summary import Summary


class Sort(IntEnum):
    COLUMN = 0
    RECONSTRUCTION = 1
    DEPENDENCE = 2
    MIX = 3


@dataclass(frozen=True)
class Signal:
    name: str
    sort: Sort
    bins: Bins
    column: str | None = None  # the column that an alert names
    cohorts: tuple[int, ...] = ()  # of a mix: those with a bin of their own


@dataclass(frozen=True)
class Signals:
    """The third axis of drift arrays. The model's columns come first."""

    each: tuple[Signal, ...]
    width: int

    def __len__(self) -> int:
        return len(self.each)

    @cached_property
    def sorts(self) -> Ints:
        return np.array([signal.sort for signal in self.each])

    @cached_property
    def columns(self) -> int:
        return int((self.sorts == Sort.COLUMN).sum())

    @cached_property
    def joint(self) -> Bools:
        return cast(Bools, (self.sorts == Sort.RECONSTRUCTION) | (self.sorts == Sort.DEPENDENCE))

    @cached_property
    def additive(self) -> Bools:
        """Whether the histogram of `all` is the sum of its cohorts'."""
        return self.sorts <= Sort.RECONSTRUCTION

    @cached_property
    def ordered(self) -> Bools:
        return np.array([isinstance(signal.bins, NumericBins) for signal in self.each])

    @cached_property
    def centres(self) -> Floats:
        """[signal, bin]; zero for categories."""
        centres = np.zeros((len(self), self.width))
        for row, signal in zip(centres, self.each, strict=True):
            if isinstance(signal.bins, NumericBins):
                row[:] = widen(signal.bins.centres, self.width, fill=signal.bins.centres[-1])
        return centres

    @cached_property
    def gaps(self) -> Floats:
        """[signal, bin]: standard deviations from each bin to the next."""
        deviations = [
            signal.bins.deviation if isinstance(signal.bins, NumericBins) else 0 for signal in self.each
        ]
        gaps = np.diff(self.centres, append=self.centres[:, -1:])
        return ratio(gaps, np.array(deviations)[:, None], 1.0).astype(np.float32) * (gaps > 0)

    @cached_property
    def prior(self) -> Floats:
        """[signal, bin]: half a row for each bin in use, so that an empty one gives a finite distance."""
        used = np.arange(self.width) < np.array([len(signal.bins.shares) for signal in self.each])[:, None]
        return np.where(used, 0.5, 1e-6).astype(np.float32)

    def histograms(self, summary: Summary, dependence: Floats) -> Floats:
        """[window, cohort, signal, bin]. `dependence` is [window, cohort, 2]."""
        counts = np.zeros((*summary.rows.shape, len(self), self.width), np.float32)
        counts[:, :, self.additive] = summary.counts[:, :, : self.additive.sum()]
        counts[:, :, self.sorts == Sort.DEPENDENCE, :2] = dependence[:, :, None]
        for position in np.flatnonzero(self.sorts == Sort.MIX):
            cohorts = list(self.each[position].cohorts)
            mix = counts[:, 0, position]
            mix[:, : len(cohorts)] = summary.rows[:, cohorts]
            mix[:, len(cohorts)] = summary.rows[:, 0] - mix.sum(axis=-1)
        return counts


def signals_of(basis: Basis, roster: Roster, splits: tuple[str, ...], rows: Floats) -> Signals:
    """`rows` counts the reference's rows by cohort, of which the largest come first."""
    each = [Signal(name, Sort.COLUMN, bins, name) for name, bins in zip(basis.names, basis.bins, strict=True)]
    if basis.joint:
        each.append(Signal("(reconstruction error)", Sort.RECONSTRUCTION, basis.joint.error_bins))
        each.append(Signal("(dependence)", Sort.DEPENDENCE, CategoryBins(("excess",), np.array([0.2, 0.8]))))
    for split, column in enumerate(splits):
        if len(cohorts := roster.members(split)[: basis.width - 1]):
            parts = rows[cohorts] / max(rows[0], 1)
            names = tuple(roster.names[cohort] for cohort in cohorts)
            bins = CategoryBins(names, np.append(parts, max(1 - parts.sum(), 0)))
            each.append(Signal(f"(mix of {column})", Sort.MIX, bins, column, tuple(cohorts.tolist())))
    return Signals(tuple(each), basis.width)
