"""Plots two distributions against each other."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from daews.arrays import Floats
from daews.episodes.episode import Histogram
from daews.plots.spec import Plot, Series, rounded

_SLOTS = 24  # the bins of equal width
_MOST_BARS = 8
_BAR_HEIGHT, _AXIS_HEIGHT = 26, 34


def distribution_plot(
    histogram: Histogram | None, names: Sequence[str] = ("reference", "now"), title: str = ""
) -> Plot | None:
    """`names` are those of the histogram's `reference` and `live`."""
    if histogram is None:
        return None
    both = np.nan_to_num([histogram.reference, histogram.live])
    inner = np.array(histogram.edges[1:-1])
    is_ordered = (
        len(inner) == len(histogram.labels) - 1 > 1 and np.isfinite(inner).all() and inner[0] < inner[-1]
    )
    if is_ordered and both.any(axis=0).sum() > _MOST_BARS:
        return _along_values(both, inner, names, title)
    return _by_bin(both, histogram, names, title)


def _along_values(both: Floats, inner: Floats, names: Sequence[str], title: str) -> Plot:
    """The bins hold equal shares of the reference, which would look flat. So they get equal widths.

    The two outer bins have no known extent, and are drawn apart.
    """
    grid, width = np.linspace(inner[0], inner[-1], _SLOTS + 1, retstep=True)
    middle = [np.diff(np.interp(grid, inner, np.cumsum(shares)[:-1])) for shares in both]
    heights = np.column_stack([both[:, 0], middle, both[:, -1]])
    limits = [f"{limit:,.12g}" for limit in rounded(grid)]
    labels = [f"{low} to {high}" for low, high in pairwise(limits)]
    return Plot(
        title,
        _bars(heights, names),
        x=rounded([grid[0] - 1.5 * width, *(grid[:-1] + width / 2), grid[-1] + 1.5 * width]),
        x_labels=[f"up to {limits[0]}", *labels, f"over {limits[-1]}"],
        percent=True,
        from_zero=True,
        note=f"The outer bars hold all values up to {limits[0]}, and all over {limits[-1]}.",
    )


def _by_bin(both: Floats, histogram: Histogram, names: Sequence[str], title: str) -> Plot | None:
    """Shows the bins that changed most, and one bar for the rest."""
    used = np.flatnonzero(both.any(axis=0))
    if not len(used):
        return None
    shown = used[np.argsort(-np.abs(both[1] - both[0])[used], kind="stable")[:_MOST_BARS]]
    shown = np.sort(shown) if histogram.kind == "numeric" else shown
    labels, heights = [histogram.labels[position] for position in shown], both[:, shown]
    if len(rest := np.setdiff1d(used, shown)):
        labels.append(f"{len(rest)} more")
        heights = np.column_stack([heights, both[:, rest].sum(axis=1)])
    height = _BAR_HEIGHT * len(labels) + _AXIS_HEIGHT
    return Plot(title, _bars(heights, names), "categories", x_labels=labels, percent=True, height=height)


def _bars(heights: Floats, names: Sequence[str]) -> list[Series]:
    styled = zip(names, heights.round(4).tolist(), ("reference", "live"), strict=True)
    return [Series(name, values, style, "bars") for name, values, style in styled]
