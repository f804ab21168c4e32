"""Maps a histogram from one release's scale to another's, so that one calibration serves them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, ratio, shares
from daews.releases import tuning
from daews.windows.summaries.bins import Bins, NumericBins

# Further edges, in standard deviations from the mean, for a release that leaves the reference's range.
_OUTER_EDGES = np.sinh(np.linspace(-8, 8, 97))
_TINY_SHARE = 1e-9  # is added to every bin, so that cumulative shares rise strictly


@dataclass(frozen=True)
class ReleaseBins:
    """Fine bins for any release. The reference's own bins suit only the release that they were fitted on."""

    bins: Bins
    width: int  # of the reference's histograms

    @cached_property
    def _edges(self) -> Floats:
        bins = self.bins
        assert isinstance(bins, NumericBins)
        known = np.sort([*bins.span, *bins.edges])
        inner = np.interp(
            np.arange(tuning.PARTS_PER_BIN * len(known)) / tuning.PARTS_PER_BIN, np.arange(len(known)), known
        )
        wide = bins.centres @ bins.shares + _OUTER_EDGES * (bins.deviation or 1)
        return np.unique(np.concatenate([inner, wide]))

    @cached_property
    def _coarse(self) -> Floats:
        """A table of [fine bin, reference's bin], with 1 where the first lies in the second."""
        if isinstance(self.bins, NumericBins):
            coarse_bins = np.append(0, np.searchsorted(self.bins.edges, self._edges, "right"))
        else:
            coarse_bins = np.arange(self.width + tuning.NEW_CLASS_BINS).clip(max=len(self.bins.names))
        return np.eye(self.width).take(coarse_bins, axis=0)

    @property
    def size(self) -> int:
        return len(self._coarse)

    def place(self, values: pl.Series) -> Ints:
        """Returns each value's fine bin. No value may be null."""
        if isinstance(self.bins, NumericBins):
            return np.searchsorted(self._edges, values.to_numpy())
        known = self.bins.place(values).astype(np.int64)
        new_classes = self.width + (values.hash() % tuning.NEW_CLASS_BINS).cast(pl.Int64).to_numpy()
        return np.where(known < len(self.bins.names), known, new_classes)

    def coarse(self, counts: Floats) -> Floats:
        """Sums histograms of fine bins into the reference's bins."""
        return counts @ self._coarse

    def map_counts(self, counts: Floats, source: Floats, target: Floats) -> Floats:
        """Moves `counts` by the map that turns `source` into `target`. Each is [cell, bin].

        `target` and the result have the reference's bins, and the others have fine bins. Numbers keep their
        rank. A class keeps as many of its rows as the target has room for.
        """
        source, target = shares(source), shares(target)
        if isinstance(self.bins, NumericBins):
            return _match_quantiles(counts, source, target)
        shared = np.zeros_like(source)
        shared[:, : self.width] = np.minimum(source[:, : self.width], target)
        staying = counts * ratio(shared, source)
        moved = _match_quantiles(counts - staying, source - shared, target - shared[:, : self.width])
        return staying[:, : self.width] + moved


def _match_quantiles(counts: Floats, source: Floats, target: Floats) -> Floats:
    """Maps counts quantile by quantile. The cells are laid end to end, so that one interpolation does all."""

    def cumulative(parts: Floats) -> Floats:
        return np.append(0, np.cumsum(parts, dtype=np.float64))

    origins = shares(shares(source.astype(np.float64)) + _TINY_SHARE)
    wanted = shares(shares(target.astype(np.float64)) + _TINY_SHARE)
    ends = np.cumsum(wanted, axis=-1) + np.arange(len(wanted))[:, None]
    totals = np.cumsum(counts.sum(axis=-1, dtype=np.float64))
    reached = np.interp(ends, cumulative(origins), cumulative(counts))
    # Values beyond all that the source had belong to the outermost bin in use, and not to the padding.
    last = wanted.shape[1] - 1 - np.argmax(target[:, ::-1] > 0, axis=-1)
    reached = np.where(np.arange(wanted.shape[1]) >= last[:, None], totals[:, None], reached)
    return np.diff(reached.ravel(), prepend=0).reshape(reached.shape).clip(0)
