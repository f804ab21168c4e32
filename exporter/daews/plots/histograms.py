"""Adds up a column's history into one histogram, beside what the reference expected of the same windows."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from daews.arrays import Floats, shares
from daews.episodes.episode import Histogram
from daews.history.layout import HistoryColumn
from daews.history.series import OTHER_CATEGORIES
from daews.history.table import HistoryTable


def period_histogram(of_column: Sequence[HistoryTable]) -> Histogram | None:
    """Takes the result of `column_tables`. Entries from under an earlier reference get the newest bins."""
    binned = [
        table for table in of_column if table.layout.columns[0].edges or table.layout.columns[0].categories
    ]
    if not binned:
        return None
    (newest,) = binned[-1].layout.columns
    both = sum(
        _rebinned(np.stack([table.expected_counts, table.counts]).sum(axis=(1, 2), dtype=float), old, newest)
        for table in binned
        if (old := table.layout.columns[0]).kind == newest.kind
    )
    if not np.any(both):
        return None
    reference, live = shares(np.asarray(both)).tolist()
    if newest.kind == "categorical":
        labels = [*newest.categories, OTHER_CATEGORIES]
        return Histogram(kind="categorical", labels=labels, reference=reference, live=live)
    edges = [newest.span[0], *newest.edges, newest.span[1]]
    return Histogram(kind="numeric", labels=_bin_names(newest), edges=edges, reference=reference, live=live)


def _rebinned(counts: Floats, old: HistoryColumn, new: HistoryColumn) -> Floats:
    """`counts` is [histogram, bin]."""
    if new.kind == "categorical":
        positions = {name: position for position, name in enumerate(new.categories)}
        moves = [positions.get(name, len(positions)) for name in old.categories] + [len(positions)]
        return np.array([np.bincount(moves, each[: len(moves)], len(positions) + 1) for each in counts])
    # An outer bin is open, so its values are taken to lie within the old reference's span.
    edges = [min(old.span[0], old.edges[0]), *old.edges, max(old.span[1], old.edges[-1])]
    cumulative = np.cumsum(np.pad(counts[:, : len(old.centres)], ((0, 0), (1, 0))), axis=1)
    below = [np.interp(new.edges, edges, each) for each in cumulative]
    return np.diff(below, prepend=0, append=cumulative[:, -1:])


def _bin_names(column: HistoryColumn) -> list[str]:
    if column.discrete:
        values = [f"{value:,.6g}" for value in column.centres[1:-1]]
        return [f"under {values[0]}", *values, f"over {values[-1]}"]
    edges = [f"{edge:,.4g}" for edge in column.edges]
    return [f"up to {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"over {edges[-1]}"]
