"""Carries a histogram from one release's scale to another's, so that one calibration serves them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, ratio, shares
from daews.windows.summaries.bins import Bins, NumericBins

_PARTS = 3  # that each of the reference's bins is cut into
_OUTWARD = np.sinh(np.linspace(-8, 8, 97))  # standard deviations, for a release that leaves the old range
_NEW_CLASSES = 32
_TRACE = 1e-9  # in every bin, so that a cumulative share names one place


@dataclass(frozen=True)
class ReleaseBins:
    """Finer and wider bins than the reference's, which suit only the release that it was made of."""

    bins: Bins
    width: int  # of the reference's histograms

    @cached_property
    def _edges(self) -> Floats:
        bins = self.bins
        assert isinstance(bins, NumericBins)
        known = np.sort([*bins.span, *bins.edges])
        inner = np.interp(np.arange(_PARTS * len(known)) / _PARTS, np.arange(len(known)), known)
        wide = bins.centres @ bins.shares + _OUTWARD * (bins.deviation or 1)
        return np.unique(np.concatenate([inner, wide]))

    @cached_property
    def _coarse(self) -> Floats:
        """[fine bin, reference's bin]"""
        if isinstance(self.bins, NumericBins):
            homes = np.append(0, np.searchsorted(self.bins.edges, self._edges, "right"))
        else:
            homes = np.arange(self.width + _NEW_CLASSES).clip(max=len(self.bins.names))
        return np.eye(self.width).take(homes, axis=0)

    @property
    def size(self) -> int:
        return len(self._coarse)

    def place(self, values: pl.Series) -> Ints:
        """Of values that are not null."""
        if isinstance(self.bins, NumericBins):
            return np.searchsorted(self._edges, values.to_numpy())
        known = self.bins.place(values).astype(np.int64)
        strangers = self.width + (values.hash() % _NEW_CLASSES).cast(pl.Int64).to_numpy()
        return np.where(known < len(self.bins.names), known, strangers)

    def coarse(self, counts: Floats) -> Floats:
        return counts @ self._coarse

    def carry(self, counts: Floats, source: Floats, target: Floats) -> Floats:
        """Moves `counts` by the map that turns `source` into `target`. Each is [cell, bin].

        Numbers keep their rank. A class keeps as many of its rows as the target has room for.
        """
        source, target = shares(source), shares(target)
        if isinstance(self.bins, NumericBins):
            return _in_order(counts, source, target)
        shared = np.zeros_like(source)
        shared[:, : self.width] = np.minimum(source[:, : self.width], target)
        staying = counts * ratio(shared, source)
        moved = _in_order(counts - staying, source - shared, target - shared[:, : self.width])
        return staying[:, : self.width] + moved


def _in_order(counts: Floats, source: Floats, target: Floats) -> Floats:
    """The monotone coupling. Cells are laid end to end, so that one interpolation does them all."""

    def summed(parts: Floats) -> Floats:
        return np.append(0, np.cumsum(parts, dtype=np.float64))

    origins, wanted = (shares(shares(each.astype(np.float64)) + _TRACE) for each in (source, target))
    ends = np.cumsum(wanted, axis=-1) + np.arange(len(wanted))[:, None]
    totals = np.cumsum(counts.sum(axis=-1, dtype=np.float64))
    reached = np.interp(ends, summed(origins), summed(counts))
    # Values beyond all that the source had belong to the outermost bins in use, and to no padding.
    last = wanted.shape[1] - 1 - np.argmax(target[:, ::-1] > 0, axis=-1)
    reached = np.where(np.arange(wanted.shape[1]) >= last[:, None], totals[:, None], reached)
    return np.diff(reached.ravel(), prepend=0).reshape(reached.shape).clip(0)
