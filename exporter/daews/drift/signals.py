"""What is watched for drift: each column, and what no single column shows. Every signal is a histogram."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, ratio, widen
from daews.checkpoint.record import Storable
from daews.drift.records import DriftSignalRecord, SignalsRecord
from daews.windows.cohorts import CohortIndex
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import Bins, CategoryBins, NumericBins
from daews.windows.summaries.summary import Summary


class SignalKind(IntEnum):
    """In the order of the signals."""

    COLUMN = 0  # of an embedding: the distance from the reference's centroid
    REGIONS = 1
    RECONSTRUCTION = 2
    DEPENDENCE = 3
    CENTROID = 4
    MMD = 5
    RANK = 6
    MIX = 7


@dataclass(frozen=True)
class DriftSignal(Storable, record=DriftSignalRecord):
    name: str
    sort: SignalKind
    bins: Bins
    column: str | None = None  # the column that an alert names
    layer: str = "observable"
    cohorts: tuple[int, ...] = ()  # of a mix: those with a bin of their own


@dataclass(frozen=True)
class Signals(Storable, record=SignalsRecord):
    """The third axis of drift arrays. The model's columns come first."""

    each: tuple[DriftSignal, ...]
    width: int

    def __len__(self) -> int:
        return len(self.each)

    @cached_property
    def sorts(self) -> Ints:
        return np.array([signal.sort for signal in self.each])

    @cached_property
    def layers(self) -> dict[str, Bools]:
        names = [signal.layer for signal in self.each]
        return {layer: np.equal(names, layer) for layer in dict.fromkeys(names)}

    @cached_property
    def columns(self) -> int:
        return int((self.sorts == SignalKind.COLUMN).sum())

    @cached_property
    def joint(self) -> Bools:
        """Whether it belongs to no single column."""
        return np.isin(self.sorts, (SignalKind.RECONSTRUCTION, SignalKind.DEPENDENCE))

    @cached_property
    def probed(self) -> Bools:
        """Whether it is the discrepancy of a probe."""
        return np.isin(
            self.sorts, (SignalKind.DEPENDENCE, SignalKind.CENTROID, SignalKind.MMD, SignalKind.RANK)
        )

    @cached_property
    def additive(self) -> Bools:
        """Whether the histogram of `all` is the sum of its cohorts'."""
        return self.sorts <= SignalKind.RECONSTRUCTION

    def sound(self, columns: Bools) -> Bools:
        """From the columns that no fault has spoilt to the signals, as [window, cohort, signal]."""
        names = [signal.name for signal in self.each[: self.columns]]
        sound = columns[..., [names.index(each.column) if each.column in names else 0 for each in self.each]]
        sound[..., self.joint] = columns.all(axis=-1, keepdims=True)
        sound[:, 0, self.probed] = sound[:, :, self.probed].all(axis=1)  # not summed from the sound cohorts
        lost_rows = any_along(~any_along(columns, -1), 1)
        sound[..., self.sorts == SignalKind.MIX] = ~lost_rows[:, None, None]
        return sound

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
    def deviations(self) -> Floats:
        """Of the reference's values; zero for categories."""
        return np.array(
            [each.bins.deviation if isinstance(each.bins, NumericBins) else 0 for each in self.each], float
        )

    @cached_property
    def gaps(self) -> Floats:
        """[signal, bin]: standard deviations from each bin to the next."""
        gaps = np.diff(self.centres, append=self.centres[:, -1:])
        return ratio(gaps, self.deviations[:, None], 1.0).astype(np.float32) * (gaps > 0)

    @cached_property
    def prior(self) -> Floats:
        """[signal, bin]: half a row for each bin in use, so that an empty one gives a finite distance."""
        used = np.arange(self.width) < np.array([len(signal.bins.shares) for signal in self.each])[:, None]
        return np.where(used, 0.5, 1e-6).astype(np.float32)

    def histograms(self, summary: Summary, discrepancies: list[Floats]) -> Floats:
        """[window, cohort, signal, bin]. Each probe's discrepancy is [window, cohort, 2]."""
        counts = np.zeros((*summary.rows.shape, len(self), self.width), np.float32)
        counts[:, :, self.additive] = summary.counts[:, :, : self.additive.sum()]
        for position, discrepancy in zip(np.flatnonzero(self.probed), discrepancies, strict=True):
            counts[:, :, position, :2] = discrepancy
        for position in np.flatnonzero(self.sorts == SignalKind.MIX):
            cohorts = list(self.each[position].cohorts)
            mix = counts[:, 0, position]
            mix[:, : len(cohorts)] = summary.rows[:, cohorts]
            mix[:, len(cohorts)] = summary.rows[:, 0] - mix.sum(axis=-1)
        return counts


def signals_of(basis: Basis, cohort_index: CohortIndex, splits: tuple[str, ...], rows: Floats) -> Signals:
    """`rows` counts the reference's rows by cohort, of which the largest come first. Releases have no mix."""
    embedded = {basis.names[space.column]: space for space in basis.spaces}
    each = [
        DriftSignal(name, SignalKind.COLUMN, bins, name, "latent" if name in embedded else "observable")
        for name, bins in zip(basis.names, basis.bins, strict=True)
    ]
    each += [
        DriftSignal(f"{name} (regions)", SignalKind.REGIONS, space.region_bins, name, "latent")
        for name, space in embedded.items()
    ]
    excess = CategoryBins(("excess",), np.array([0.2, 0.8]))
    if basis.joint:
        each.append(DriftSignal("(reconstruction error)", SignalKind.RECONSTRUCTION, basis.joint.error_bins))
        each.append(DriftSignal("(dependence)", SignalKind.DEPENDENCE, excess))
    each += [
        DriftSignal(f"{name} ({sort.name.lower()})", sort, excess, name, "latent")
        for name in embedded
        for sort in (SignalKind.CENTROID, SignalKind.MMD, SignalKind.RANK)
    ]
    for split, column in enumerate(splits):
        if split != cohort_index.release_split and len(
            cohorts := cohort_index.members(split)[: basis.width - 1]
        ):
            parts = rows[cohorts] / max(rows[0], 1)
            names = tuple(cohort_index.names[cohort] for cohort in cohorts)
            bins = CategoryBins(names, np.append(parts, max(1 - parts.sum(), 0)))
            each.append(
                DriftSignal(
                    f"(mix of {column})", SignalKind.MIX, bins, column, cohorts=tuple(cohorts.tolist())
                )
            )
    return Signals(tuple(each), basis.width)
