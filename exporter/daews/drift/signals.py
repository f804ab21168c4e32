"""The signals that are watched for drift: each column, and what no single column shows.

Every signal is a histogram, so all of them share the references, the detectors and the calibration.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, ratio, widen
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.records import DriftSignalRecord, SignalsRecord
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import Bins, CategoryBins, NumericBins
from daews.windows.summaries.summary import Summary

_UNUSED_BIN_COUNT = 1e-6  # keeps the logarithm finite in the bins that only pad a histogram


class SignalKind(IntEnum):
    """A model's signals begin with the first three kinds, in this order. The numbers are stored."""

    COLUMN = 0  # a column's values or, for an embedding, the distances from the reference's centroid
    REGIONS = 1  # an embedding's nearest cluster
    RECONSTRUCTION = 2  # the error with which the numeric columns predict each other
    DEPENDENCE = 3  # the correlations between numeric columns
    CENTROID = 4  # an embedding's mean
    MMD = 5  # an embedding's maximum mean discrepancy
    RANK = 6  # an embedding's effective rank
    MIX = 7  # the shares of a split's cohorts


# These are measured on a whole window and not on single rows; see multivariate.py.
DISCREPANCY_KINDS = (SignalKind.DEPENDENCE, SignalKind.CENTROID, SignalKind.MMD, SignalKind.RANK)


@dataclass(frozen=True)
class DriftSignal(Storable, record=DriftSignalRecord):
    name: str
    sort: SignalKind
    bins: Bins
    column: str | None = None  # the column that an episode names
    layer: str = "observable"
    cohorts: tuple[int, ...] = ()  # for a mix, the cohorts that have a bin of their own


@dataclass(frozen=True)
class Signals(Storable, record=SignalsRecord):
    """All of a model's signals, which are the third axis of drift arrays. Its columns come first."""

    each: tuple[DriftSignal, ...]
    width: int  # the number of bins to which every histogram is padded

    def __len__(self) -> int:
        return len(self.each)

    @cached_property
    def sorts(self) -> Ints:
        """The SignalKind of each signal."""
        return np.array([signal.sort for signal in self.each])

    @cached_property
    def layers(self) -> dict[str, Bools]:
        """Which signals belong to each layer."""
        names = [signal.layer for signal in self.each]
        return {layer: np.equal(names, layer) for layer in dict.fromkeys(names)}

    @cached_property
    def columns(self) -> int:
        """The number of signals that are columns."""
        return int((self.sorts == SignalKind.COLUMN).sum())

    @cached_property
    def joint(self) -> Bools:
        """Which signals belong to all numeric columns together."""
        return np.isin(self.sorts, (SignalKind.RECONSTRUCTION, SignalKind.DEPENDENCE))

    @cached_property
    def is_discrepancy(self) -> Bools:
        return np.isin(self.sorts, DISCREPANCY_KINDS)

    @cached_property
    def additive(self) -> Bools:
        """For which signals the histogram of `all` is the sum of its cohorts' histograms."""
        return self.sorts <= SignalKind.RECONSTRUCTION

    @cached_property
    def ordered(self) -> Bools:
        """Which signals have numeric bins."""
        return np.array([isinstance(signal.bins, NumericBins) for signal in self.each])

    @cached_property
    def centres(self) -> Floats:
        """The centres of the bins, [signal, bin], which are 0 for categories."""
        centres = np.zeros((len(self), self.width))
        for row, signal in zip(centres, self.each, strict=True):
            if isinstance(signal.bins, NumericBins):
                row[:] = widen(signal.bins.centres, self.width, fill=signal.bins.centres[-1])
        return centres

    @cached_property
    def deviations(self) -> Floats:
        """The standard deviation of each signal's values in the reference, which is 0 for categories."""
        all_bins = [signal.bins for signal in self.each]
        return np.array([bins.deviation if isinstance(bins, NumericBins) else 0 for bins in all_bins], float)

    @cached_property
    def bin_spacing(self) -> Floats:
        """The standard deviations from each bin's centre to the next, [signal, bin]."""
        spacing = np.diff(self.centres, append=self.centres[:, -1:])
        return ratio(spacing, self.deviations[:, None], 1.0).astype(np.float32) * (spacing > 0)

    @cached_property
    def pseudocounts(self) -> Floats:
        """What additive smoothing adds to each bin, [signal, bin]."""
        bin_counts = np.array([len(signal.bins.shares) for signal in self.each])
        in_use = np.arange(self.width) < bin_counts[:, None]
        return np.where(in_use, tuning.PSEUDOCOUNT, _UNUSED_BIN_COUNT).astype(np.float32)

    def block(self, signals: slice) -> "Signals":
        return Signals(self.each[signals], self.width)

    def implied_totals(self, counts: Floats) -> Floats:
        """Returns the sum of the values in each histogram, if each value lay at its bin's centre."""
        totals: Floats = np.einsum("wcsb,sb->wcs", counts, self.centres)
        return totals

    def fault_free(self, columns: Bools) -> Bools:
        """Returns the signals that are free of faults, given the columns that are, [window, cohort, ...]."""
        names = [signal.name for signal in self.each[: self.columns]]
        column_of = [names.index(signal.column) if signal.column in names else 0 for signal in self.each]
        cells = columns[..., column_of]
        cells[..., self.joint] = columns.all(axis=-1, keepdims=True)
        # A discrepancy of `all` is not summed from its cohorts, so a fault in any of them affects it.
        cells[:, 0, self.is_discrepancy] = cells[:, :, self.is_discrepancy].all(axis=1)
        # A cohort with a fault in every column has lost rows, which changes the mix.
        lost_rows = any_along(~any_along(columns, -1), 1)
        cells[..., self.sorts == SignalKind.MIX] = ~lost_rows[:, None, None]
        return cells

    def histograms(self, summary: Summary, discrepancies: list[Floats]) -> Floats:
        """Returns the counts, [window, cohort, signal, bin]. Each discrepancy is [window, cohort, 2]."""
        counts = np.zeros((*summary.rows.shape, len(self), self.width), np.float32)
        counts[:, :, self.additive] = summary.counts[:, :, : self.additive.sum()]
        for position, discrepancy in zip(np.flatnonzero(self.is_discrepancy), discrepancies, strict=True):
            counts[:, :, position, :2] = discrepancy
        for position in np.flatnonzero(self.sorts == SignalKind.MIX):
            cohorts = list(self.each[position].cohorts)
            mix = counts[:, 0, position]
            mix[:, : len(cohorts)] = summary.rows[:, cohorts]
            mix[:, len(cohorts)] = summary.rows[:, 0] - mix.sum(axis=-1)
        return counts


def signals_of(basis: Basis, cohort_index: CohortIndex, splits: tuple[str, ...], rows: Floats) -> Signals:
    """Lists a model's signals. `rows` counts the reference's rows by cohort, with the largest first."""
    embeddings = {basis.names[space.column]: space for space in basis.spaces}
    signals = [
        DriftSignal(name, SignalKind.COLUMN, bins, name, "latent" if name in embeddings else "observable")
        for name, bins in zip(basis.names, basis.bins, strict=True)
    ]
    for name, space in embeddings.items():
        signals.append(
            DriftSignal(f"{name} (regions)", SignalKind.REGIONS, space.region_bins, name, "latent")
        )
    discrepancy_bins = CategoryBins(("excess",), np.array(tuning.DISCREPANCY_SHARES))
    if basis.joint:
        signals.append(
            DriftSignal("(reconstruction error)", SignalKind.RECONSTRUCTION, basis.joint.error_bins)
        )
        signals.append(DriftSignal("(dependence)", SignalKind.DEPENDENCE, discrepancy_bins))
    for name in embeddings:
        for kind in (SignalKind.CENTROID, SignalKind.MMD, SignalKind.RANK):
            signals.append(
                DriftSignal(f"{name} ({kind.name.lower()})", kind, discrepancy_bins, name, "latent")
            )
    for split, column in enumerate(splits):
        cohorts = cohort_index.members(split)[: basis.width - 1]
        # The mix of releases is meant to change, so it is not a signal.
        if len(cohorts) and split != cohort_index.release_split:
            signals.append(_mix_signal(column, cohorts, cohort_index, rows))
    return Signals(tuple(signals), basis.width)


def _mix_signal(column: str, cohorts: Ints, cohort_index: CohortIndex, rows: Floats) -> DriftSignal:
    shares = rows[cohorts] / max(rows[0], 1)
    names = tuple(cohort_index.names[cohort] for cohort in cohorts)
    bins = CategoryBins(names, np.append(shares, max(1 - shares.sum(), 0)))
    return DriftSignal(f"(mix of {column})", SignalKind.MIX, bins, column, cohorts=tuple(cohorts.tolist()))
