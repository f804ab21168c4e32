"""The bins of each watched column, fixed by the reference so that all windows are comparable."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import cast

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, ratio, shares
from daews.checkpoint.record import Storable
from daews.windows import tuning
from daews.windows.records import CategoryBinsRecord, NumericBinsRecord

_MAX_KNOWN_CATEGORIES = 50_000
LARGEST = 1e30  # numbers are clipped to this, so that they fit single precision


@dataclass(frozen=True)
class NumericBins(Storable, record=NumericBinsRecord):
    """The bins of a numeric column, and how the reference's values fall into them."""

    edges: Floats  # between the bins; the outer two bins are open
    centres: Floats  # the mean of the reference's values in each bin
    shares: Floats
    span: tuple[float, float]  # the least and the greatest value, with glitches clipped
    deviation: float  # the standard deviation, likewise

    def place(self, values: Floats) -> Ints:
        # Counting edges runs in vector registers, and is three times as fast as a binary search.
        return cast(Ints, (values > self.edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8))

    def ranks(self) -> Floats:
        """Returns the reference's mid-rank of each bin, from 0 to 1."""
        return np.clip(np.cumsum(self.shares) - self.shares / 2, *tuning.RANK_RANGE)

    def normal_scores(self) -> Floats:
        """Returns the value that each bin would have if the column were standard normal."""
        scores = np.array([NormalDist().inv_cdf(rank) for rank in self.ranks()])
        scores -= scores @ self.shares
        return ratio(scores, np.sqrt(scores**2 @ self.shares))


@dataclass(frozen=True)
class CategoryBins(Storable, record=CategoryBinsRecord):
    """The bins of a categorical column, and the categories that the reference has."""

    names: tuple[str, ...]  # the most frequent categories; one more bin holds the rest
    shares: Floats
    known: tuple[str, ...] = ()  # the reference's categories, the most frequent first
    repeated: int = 0  # how many of them the reference has more than once
    rows: int = 0  # how many of the reference's rows have a value

    def place(self, values: pl.Series) -> Ints:
        codes = values.cast(pl.Enum(self.names), strict=False).to_physical()
        return codes.fill_null(len(self.names)).to_numpy()


Bins = NumericBins | CategoryBins


def numeric_bins(values: Floats, count: int) -> NumericBins:
    """Fits at most `count` bins of equal weight. No edge lies on a value, so ties stay together."""
    ordered = np.sort(values[~np.isnan(values)].clip(-LARGEST, LARGEST))
    if not len(ordered):
        return NumericBins(np.empty(0), np.zeros(1), np.zeros(1), (0.0, 0.0), 0.0)
    distinct = np.unique(ordered)
    if len(distinct) <= count - 2:
        # With few values, a bin on each side shows a move beyond them, also for a constant column.
        step = np.diff(distinct).min() if len(distinct) > 1 else max(abs(distinct[0]), 1) * 1e-6
        points = np.concatenate([[distinct[0] - step], distinct, [distinct[-1] + step]])
        edges = (points[1:] + points[:-1]) / 2
    else:
        cuts = np.searchsorted(distinct, ordered[np.arange(1, count) * len(ordered) // count])
        cuts = np.unique(np.minimum(cuts, len(distinct) - 2))
        edges = (distinct[cuts] + distinct[cuts + 1]) / 2
        points = np.zeros(len(edges) + 1)
    placed = np.searchsorted(edges, ordered)
    # One glitch must not set the column's scale.
    trimmed = len(ordered) // tuning.VALUES_PER_GLITCH
    low, high = ordered[[trimmed, -1 - trimmed]]
    if high > low:
        ordered = ordered.clip(min(2 * low - high, edges[0]), max(2 * high - low, edges[-1]))
    sizes = np.bincount(placed, minlength=len(points))
    centres = np.where(sizes > 0, ratio(np.bincount(placed, ordered, len(points)), sizes), points)
    span = float(ordered[0]), float(ordered[-1])
    return NumericBins(edges, centres, sizes / len(ordered), span, float(ordered.std()))


def category_bins(values: pl.Series, count: int) -> CategoryBins:
    """Fits at most `count` bins. Only a category that occurs more than once gets a bin of its own."""
    sizes = values.drop_nulls().rename("name").value_counts().sort("count", "name", descending=[True, False])
    known = tuple(sizes["name"].head(_MAX_KNOWN_CATEGORIES))
    counts = sizes["count"].to_numpy().astype(float)
    repeated = min(int((counts > 1).sum()), len(known))
    named = min(repeated, count - 1)
    binned = shares(np.append(counts[:named], counts[named:].sum()))
    return CategoryBins(known[:named], binned, known, repeated, int(counts.sum()))
