"""Compares the distributions that two references have of one column in one cohort."""

from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel

from daews.arrays import Floats
from daews.config.schema import Model
from daews.episodes.episode import Histogram
from daews.episodes.wording import number, percent
from daews.ingest.batch import value_column
from daews.windows.sampling import in_cohorts

_BINS = 24
_TAIL_SHARE = 0.02  # of the rows at each end, which are counted in the outer bins
_MOST_CATEGORIES = 8  # those that changed most; the others are left out of the histogram


class Distributions(BaseModel):
    distance: float  # 0 to 1: Kolmogorov-Smirnov, or for categories the total variation
    shift: float | None  # of the mean, in standard deviations of the earlier rows
    text: str  # how they differ, in words
    histogram: Histogram  # `reference` has the earlier version's shares, and `live` the later one's


def compare_distributions(
    model: Model, before: pl.DataFrame, after: pl.DataFrame, cohort: str, column: str
) -> Distributions | None:
    """Gives None unless the column holds numbers or categories, and both references have values of it."""
    kind = model.columns[column].type if column in model.columns else None
    if kind not in ("numeric", "categorical"):
        return None
    values = pl.col(value_column(column)).filter(in_cohorts([cohort], model)).drop_nulls()
    old, new = (rows.select(values).to_series() for rows in (before, after))
    if old.is_empty() or new.is_empty():
        return None
    if kind == "numeric":
        return _of_numbers(old.sort().cast(pl.Float64).to_numpy(), new.sort().cast(pl.Float64).to_numpy())
    return _of_categories(_shares(old), _shares(new))


def _of_numbers(old: Floats, new: Floats) -> Distributions:
    """Both are sorted."""
    pooled = np.concatenate([old, new])
    below_old, below_new = (each.searchsorted(pooled, "right") / len(each) for each in (old, new))
    low = min(np.quantile(each, _TAIL_SHARE) for each in (old, new))
    high = max(np.quantile(each, 1 - _TAIL_SHARE) for each in (old, new))
    inner = np.unique(np.linspace(low, high, _BINS + 1))
    if high - low < 4 * _BINS and (pooled % 1 == 0).all():  # bins that split whole numbers look like a comb
        width = np.ceil((high - low + 1) / _BINS)
        inner = np.arange(np.floor(low) - 0.5, high + width, width)
    old_shares, new_shares = (
        np.bincount(inner.searchsorted(each), minlength=len(inner) + 1) / len(each) for each in (old, new)
    )
    between = [f"{number(start)} to {number(end)}" for start, end in pairwise(inner)]
    return Distributions(
        distance=float(np.abs(below_new - below_old).max()),
        shift=float((new.mean() - old.mean()) / old.std()) if old.std() else None,
        text=(
            f"the mean goes from {number(old.mean())} to {number(new.mean())}, "
            f"and the standard deviation from {number(old.std())} to {number(new.std())}"
        ),
        histogram=Histogram(
            kind="numeric",
            labels=[f"up to {number(inner[0])}", *between, f"above {number(inner[-1])}"],
            edges=[min(pooled.min(), inner[0]), *inner, max(pooled.max(), inner[-1])],
            reference=old_shares.round(5).tolist(),
            live=new_shares.round(5).tolist(),
        ),
    )


def _shares(values: pl.Series) -> dict[str, float]:
    return dict(values.cast(pl.String).rename("name").value_counts(normalize=True).iter_rows())


def _of_categories(old: dict[str, float], new: dict[str, float]) -> Distributions:
    pairs = {name: (old.get(name, 0.0), new.get(name, 0.0)) for name in sorted(old | new)}
    gaps = {name: abs(after - before) for name, (before, after) in pairs.items()}
    by_change = sorted(pairs, key=lambda name: -gaps[name])
    bars = [(name, *pairs[name]) for name in by_change[:_MOST_CATEGORIES]]
    name, before, after = bars[0]
    return Distributions(
        distance=sum(gaps.values()) / 2,
        shift=None,
        text=f"{name} goes from {percent(before)} to {percent(after)} of rows",
        histogram=Histogram(
            kind="categorical",
            labels=[bar[0] for bar in bars],
            reference=[round(bar[1], 5) for bar in bars],
            live=[round(bar[2], 5) for bar in bars],
        ),
    )
